/* SPDX-License-Identifier: MIT */
/* The text that a job may look at, and which of it is the job's.  Positions are bytes into it. */
#ifndef TARGET_WINDOW_H
#define TARGET_WINDOW_H

#include "job.h"
#include "medium.h"

#define MAX_READ	(256 * KiB)	/* between two checks that the command may go on */

struct window {
	const struct job *job;
	struct medium *medium;
	const struct tok_vocab *vocab;
	uint64_t start, end;		/* the text to encode */
};

int window_read(const struct window *window, uint64_t position, void *buf, size_t len);
unsigned int window_tok_flags(const struct window *window, uint64_t start, uint64_t end);
struct tok_records window_records(struct window *window);
int window_find_range(struct window *window, uint64_t max_len);

#endif /* TARGET_WINDOW_H */
