/* SPDX-License-Identifier: MIT */
/*
 * A worker pool that serves the hosts in round-robin order.  A host's cheap work
 * overtakes its costly work but never starves it, and work of equal cost runs in order
 * of arrival.
 */
#ifndef TARGET_POOL_H
#define TARGET_POOL_H

#include <sys/queue.h>

#include "histogram.h"

TAILQ_HEAD(work_list, work);

/* The work that one host has queued in one pool.  The pool's lock protects it. */
struct backlog {
	struct work_list items;		/* in the order of their ranks */
	size_t nr;
	uint64_t clock;			/* virtual time: each item's progress if all ran at once */
	TAILQ_ENTRY(backlog) link;
};

struct work {
	void (*run)(struct work *work, unsigned int thread);
	const void *owner;
	struct backlog *backlog;
	uint64_t cost;			/* in bytes of text, or 0 */

	/* The fields below are private to the pool. */
	uint64_t rank;
	uint64_t queued_us;
	struct timespec due;
	TAILQ_ENTRY(work) link;
};

/* Any thread may read these.  A delay does not count as waiting. */
struct pool_stats {
	const char *name;
	_Atomic uint64_t nr_queued;
	struct histogram waits;
};

struct pool;

void backlog_init(struct backlog *backlog);

/* @nice is added to the nice value of its threads, and so of the processes that they start. */
struct pool *pool_new(const char *name, unsigned int nr_threads, int nice);
void pool_free(struct pool *pool);
const struct pool_stats *pool_stats(const struct pool *pool);
/* @delay_ms is 0, or else the same in every call for one pool. */
void pool_submit(struct pool *pool, struct work *work, unsigned int delay_ms);
void pool_expedite(struct pool *pool, struct backlog *backlog, const void *owner);

#endif /* TARGET_POOL_H */
