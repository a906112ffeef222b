/* SPDX-License-Identifier: MIT */
/* Threads that run work in order of arrival, each item after a fixed delay. */
#ifndef TARGET_POOL_H
#define TARGET_POOL_H

#include <sys/queue.h>

#include "util.h"

struct work {
	void (*run)(struct work *work, unsigned int thread);
	const void *owner;
	struct timespec due;
	TAILQ_ENTRY(work) link;
};

struct pool;

struct pool *pool_new(const char *name, unsigned int nr_threads, unsigned int delay_ms);
void pool_free(struct pool *pool);
void pool_submit(struct pool *pool, struct work *work);
void pool_hurry(struct pool *pool, const void *owner);

#endif /* TARGET_POOL_H */
