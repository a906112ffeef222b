/* SPDX-License-Identifier: MIT */
/* One of several reads that the Tokenize handler asks the backing to run at once. */
#ifndef TARGET_BLOCK_READ_H
#define TARGET_BLOCK_READ_H

#include "util.h"

#define MAX_PARALLEL_READS	128

struct block_read {
	uint64_t lba;
	size_t nr_blocks;
	void *buf;			/* aligned to the size of a block */
};

#endif /* TARGET_BLOCK_READ_H */
