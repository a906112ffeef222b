/* SPDX-License-Identifier: MIT */
/* The writes that are under way, so that a host can wait for those that began earlier. */
#ifndef TARGET_FENCE_H
#define TARGET_FENCE_H

#include <pthread.h>
#include <sys/queue.h>

#include "target/base/util.h"

struct request;

struct fenced_write {
	LIST_ENTRY(fenced_write) link;
	uint64_t number;
	uint64_t began_ms;
};

/* It starts zeroed. */
struct fence {
	pthread_mutex_t lock;
	pthread_cond_t ended;
	LIST_HEAD(, fenced_write) writes;
	uint64_t nr_begun;
};

/*
 * A writer enters before it checks its deadline, and leaves after the write.  A Fence
 * that arrives after the deadline thus either waits for the writer, or precedes its check.
 */
void fence_enter(struct fence *fence, struct fenced_write *write);
void fence_leave(struct fence *fence, struct fenced_write *write);

/* For how long the oldest write has been under way, or 0 if there is none. */
uint64_t fence_longest_write_ms(struct fence *fence);

int fence_execute(struct request *req);

#endif /* TARGET_FENCE_H */
