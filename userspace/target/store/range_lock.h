/* SPDX-License-Identifier: MIT */
/* Locks on ranges of blocks, granted in FIFO order. */
#ifndef TARGET_RANGE_LOCK_H
#define TARGET_RANGE_LOCK_H

#include <pthread.h>
#include <sys/queue.h>

#include "target/base/util.h"

struct block_range {
	uint64_t lba;
	uint64_t nr_blocks;
	bool shared;
	TAILQ_ENTRY(block_range) link;
};

struct range_lock {
	pthread_mutex_t mutex;
	pthread_cond_t released;
	TAILQ_HEAD(, block_range) ranges;	/* held or awaited; at most one for each thread */
};

void range_lock_init(struct range_lock *lock);
void range_lock(struct range_lock *lock, struct block_range *range);
void range_unlock(struct range_lock *lock, struct block_range *range);

#endif /* TARGET_RANGE_LOCK_H */
