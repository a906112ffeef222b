/* SPDX-License-Identifier: MIT */
/* The file or block device that holds a namespace. */
#ifndef TARGET_BACKING_H
#define TARGET_BACKING_H

#include <stdatomic.h>

#include "range_lock.h"
#include "target/base/block_read.h"
#include "target/base/volume.h"

#define NOT_A_BACKING	"the backing must be a regular file or a block device"

struct backing {
	char *path;
	int fd;
	bool is_device;
	bool read_only;
	bool shared;			/* as in struct volume */
	bool direct;			/* I/O bypasses the page cache */
	bool has_write_cache;		/* a write may be lost until a flush */
	bool discard_zeroes;		/* deallocated blocks read as zeros */
	unsigned int block_shift;
	_Atomic uint64_t nr_blocks;
	struct range_lock lock;		/* callers hold it over the blocks that they change */

	_Atomic uint64_t last_ticket;
	pthread_mutex_t flush_lock;	/* protects the fields below */
	uint64_t flushed_ticket;
	bool flush_failed;
};

/* Logs why and returns -1 if it fails.  Call backing_close() either way. */
int backing_open(struct backing *backing, const struct volume *volume);
void backing_close(struct backing *backing);
/* Whether @path is a name of the backing's file or device. */
bool backing_is_at(const struct backing *backing, const char *path);
/* Measures the backing again, and returns whether it has taken a new size. */
bool backing_resize(struct backing *backing);

/* The UUID of the storage that @fd has open, which is the same at every start. */
void backing_identify(int fd, const char *path, uint8_t uuid[UUID_SIZE]);
/* Prints the UUID and path of each volume, even while it is served.  Returns 0 or -1. */
int volumes_print_uuids(const struct volume_list *volumes);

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

/* A ticket covers everything written before it was taken. */
uint64_t backing_flush_ticket(struct backing *backing);
int backing_flush(struct backing *backing, uint64_t ticket);

#endif /* TARGET_BACKING_H */
