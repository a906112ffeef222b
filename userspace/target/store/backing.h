/* SPDX-License-Identifier: MIT */
/* The file or block device that holds the namespace. */
#ifndef TARGET_BACKING_H
#define TARGET_BACKING_H

#include <stdatomic.h>

#include "range_lock.h"
#include "target/base/block_read.h"

#define BACKING_ID_SIZE	16

struct backing {
	const char *path;
	int fd;
	bool is_device;
	bool read_only;
	bool direct;			/* I/O bypasses the page cache */
	bool has_write_cache;		/* a write may be lost until a flush */
	bool discard_zeroes;		/* deallocated blocks read as zeros */
	unsigned int block_shift;
	uint64_t nr_blocks;
	uint8_t id[BACKING_ID_SIZE];	/* a UUID, the same at every start */
	struct range_lock lock;		/* callers hold it over the blocks that they change */

	_Atomic uint64_t last_ticket;
	uint64_t flushed_ticket;
	bool flush_failed;
};

int backing_open(struct backing *backing, const char *path, unsigned int block_shift,
		 bool read_only, bool buffered);
void backing_close(struct backing *backing);
void backing_identify(struct backing *backing);

/*
 * These fail with -ENODATA for a read, and -ENOSPC or -EIO for a write.  A buffer
 * is aligned to the size of a block.
 */
int backing_read(struct backing *backing, uint64_t lba, size_t nr_blocks, void *buf);
/* Reads up to MAX_PARALLEL_READS ranges at once. */
int backing_read_many(struct backing *backing, const struct block_read *reads, size_t nr);
int backing_write(struct backing *backing, uint64_t lba, size_t nr_blocks, const void *buf);
int backing_zero(struct backing *backing, uint64_t lba, uint64_t nr_blocks, bool deallocate);
int backing_discard(struct backing *backing, uint64_t lba, uint64_t nr_blocks);

/* A ticket covers everything written before it was taken.  Only one thread may flush. */
uint64_t backing_flush_ticket(struct backing *backing);
int backing_flush(struct backing *backing, uint64_t ticket);

#endif /* TARGET_BACKING_H */
