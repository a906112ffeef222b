/* SPDX-License-Identifier: MIT */
/* Writes a result to the output extents. */
#ifndef TARGET_RESULT_H
#define TARGET_RESULT_H

#include "job.h"
#include "medium.h"
#include "packed.h"

#define RESULT_BUFFER_SIZE	(256 * KiB)

struct result_writer {
	const struct job *job;
	struct medium *medium;
	uint8_t *buf;			/* of RESULT_BUFFER_SIZE bytes */
	size_t buffered;
	uint64_t offset;		/* of @buf in the output extents */
	uint64_t ids_left;		/* how many of the counted ids are still to come */
};

uint64_t result_size(const struct job *job, uint64_t nr_ids);
uint64_t result_capacity(const struct job *job);
int result_begin(struct result_writer *w, uint64_t nr_ids);
int result_append(struct result_writer *w, const uint32_t *ids, size_t nr);
int result_append_packed(struct result_writer *w, const struct packed *packed);
int result_end(struct result_writer *w);
int result_commit(struct result_writer *w, uint32_t nr_ids);

#endif /* TARGET_RESULT_H */
