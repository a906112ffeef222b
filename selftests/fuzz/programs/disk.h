/* SPDX-License-Identifier: MIT */
/* A medium in memory, which aborts on any access that its job does not allow. */
#ifndef FUZZ_DISK_H
#define FUZZ_DISK_H

#include "target/tokenize/job.h"
#include "target/tokenize/medium.h"

struct disk {
	struct medium medium;
	const struct job *job;
	uint8_t *bytes;
	unsigned int fail_at;		/* calls from this one on fail with -EIO; 0 for none */
	unsigned int nr_calls;
	struct extent locked;
	bool checked;			/* since the lock was taken */
};

extern const struct medium_ops disk_ops;

/* The bytes of the blocks of @list, in its order.  The caller frees them. */
uint8_t *disk_gather(const struct disk *disk, const struct extent_list *list);

#endif /* FUZZ_DISK_H */
