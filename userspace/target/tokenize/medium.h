/* SPDX-License-Identifier: MIT */
/* All that the Tokenize handler sees of a device, and byte access to extents on top of it. */
#ifndef TARGET_MEDIUM_H
#define TARGET_MEDIUM_H

#include "extents.h"
#include "target/base/block_read.h"

#define MAX_BLOCK_SIZE		4096
/* Room for 256 KiB that begin anywhere in a block. */
#define MEDIUM_BUFFER_SIZE	(256 * KiB + MAX_BLOCK_SIZE)

struct medium;

/**
 * struct medium_ops - what a device provides, for one command
 * @read: read up to MAX_PARALLEL_READS ranges of blocks, all at once
 * @write: write blocks, which are locked, from a buffer that is aligned to their size
 * @lock: keep every other command from these blocks; one range at a time
 * @unlock: release them
 * @check: 0 while the command may go on, or the error with which it must end
 */
struct medium_ops {
	int (*read)(struct medium *medium, const struct block_read *reads, size_t nr);
	int (*write)(struct medium *medium, uint64_t lba, size_t nr_blocks, const void *buf);
	void (*lock)(struct medium *medium, uint64_t lba, size_t nr_blocks);
	void (*unlock)(struct medium *medium);
	int (*check)(struct medium *medium);
};

struct medium {
	const struct medium_ops *ops;
	unsigned int block_shift;
	uint8_t *buf;			/* of MEDIUM_BUFFER_SIZE bytes; tokenize() sets it */
};

/* The check of the medium @arg, in the form that struct tok_poll takes. */
int medium_check(void *arg);

/* Reads that are collected so that they run in parallel.  Start with gather_begin(). */
struct gather {
	struct medium *medium;
	size_t nr;
	size_t buffered;		/* bytes of the medium's buffer that the reads take */
	struct block_read reads[MAX_PARALLEL_READS];
	struct {
		void *to;
		const void *from;
		size_t len;
	} copies[MAX_PARALLEL_READS];	/* what to do after each read */
};

void gather_begin(struct gather *gather, struct medium *medium);
/* @buf is complete only after gather_end(). */
int gather_add(struct gather *gather, const struct extent_list *list, uint64_t offset, void *buf,
	       size_t len);
int gather_end(struct gather *gather);

int medium_write(struct medium *medium, const struct extent_list *list, uint64_t offset,
		 const void *buf, size_t len);

#endif /* TARGET_MEDIUM_H */
