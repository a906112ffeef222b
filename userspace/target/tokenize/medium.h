/* SPDX-License-Identifier: MIT */
/* All that the Tokenize handler sees of a device, and byte access to extents on top of it. */
#ifndef TARGET_MEDIUM_H
#define TARGET_MEDIUM_H

#include "extents.h"

#define MAX_BLOCK_SIZE		4096
/* Room for 256 KiB that begin anywhere in a block. */
#define MEDIUM_BUFFER_SIZE	(256 * KiB + MAX_BLOCK_SIZE)

struct medium;

/**
 * struct medium_ops - what a device provides, for one command
 * @read: read blocks into a buffer that is aligned to their size
 * @write: write blocks, which are locked, from such a buffer
 * @lock: keep every other command from these blocks; one range at a time
 * @unlock: release them
 * @check: 0 while the command may go on, or the error with which it must end
 */
struct medium_ops {
	int (*read)(struct medium *medium, uint64_t lba, size_t nr_blocks, void *buf);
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

int medium_read(struct medium *medium, const struct extent_list *list, uint64_t offset,
		void *buf, size_t len);
int medium_write(struct medium *medium, const struct extent_list *list, uint64_t offset,
		 const void *buf, size_t len);

#endif /* TARGET_MEDIUM_H */
