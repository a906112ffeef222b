// SPDX-License-Identifier: MIT
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "pool.h"

#define NSEC_PER_SEC	1000000000L

struct pool {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	TAILQ_HEAD(, backlog) turns;	/* non-empty backlogs, the next to be served first */
	struct work_list delayed;	/* sorted by due time, as the delay is fixed */
	struct work_list expedited;
	struct pool_stats stats;
	bool stopping;
	int nice;
	unsigned int nr_started;	/* gives each thread its number */
	unsigned int nr_threads;
	pthread_t threads[];
};

void backlog_init(struct backlog *backlog)
{
	*backlog = (struct backlog){ 0 };
	TAILQ_INIT(&backlog->items);
}

/* An item's rank is when it would finish if all the host's items ran at once, at equal speed. */
static void enqueue(struct pool *pool, struct work *work)
{
	struct backlog *backlog = work->backlog;
	struct work *before = TAILQ_LAST(&backlog->items, work_list);

	work->queued_us = monotonic_us();
	pool->stats.nr_queued++;
	work->rank = backlog->clock + work->cost;
	while (before && before->rank > work->rank)
		before = TAILQ_PREV(before, work_list, link);
	if (before)
		TAILQ_INSERT_AFTER(&backlog->items, before, work, link);
	else
		TAILQ_INSERT_HEAD(&backlog->items, work, link);
	if (!backlog->nr++)
		TAILQ_INSERT_TAIL(&pool->turns, backlog, link);
}

/* Removes @work, and moves its host to the end of the round-robin order. */
static void dequeue(struct pool *pool, struct work *work)
{
	struct backlog *backlog = work->backlog;

	histogram_add_since(&pool->stats.waits, work->queued_us);
	pool->stats.nr_queued--;
	backlog->clock += work->cost / backlog->nr;
	TAILQ_REMOVE(&backlog->items, work, link);
	TAILQ_REMOVE(&pool->turns, backlog, link);
	if (--backlog->nr)
		TAILQ_INSERT_TAIL(&pool->turns, backlog, link);
}

static bool is_due(const struct work *work)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec > work->due.tv_sec ||
	       (now.tv_sec == work->due.tv_sec && now.tv_nsec >= work->due.tv_nsec);
}

static struct work *take_work(struct pool *pool)
{
	struct work *work;

	while ((work = TAILQ_FIRST(&pool->delayed)) && is_due(work)) {
		TAILQ_REMOVE(&pool->delayed, work, link);
		enqueue(pool, work);
	}
	work = TAILQ_FIRST(&pool->expedited);
	if (work) {
		TAILQ_REMOVE(&pool->expedited, work, link);
	} else if (!TAILQ_EMPTY(&pool->turns)) {
		work = TAILQ_FIRST(&TAILQ_FIRST(&pool->turns)->items);
		dequeue(pool, work);
	}
	return work;
}

/* Called with the lock held.  Returns NULL once the pool is empty and stopping. */
static struct work *next_work(struct pool *pool)
{
	for (;;) {
		struct work *work = take_work(pool);

		if (work) {
			/* Wake another thread, to take the next item or to wait for its delay. */
			if (!TAILQ_EMPTY(&pool->turns) || !TAILQ_EMPTY(&pool->delayed))
				pthread_cond_signal(&pool->changed);
			return work;
		}
		work = TAILQ_FIRST(&pool->delayed);
		if (work) {
			struct timespec due = work->due;

			pthread_cond_timedwait(&pool->changed, &pool->lock, &due);
		} else if (pool->stopping) {
			return NULL;
		} else {
			pthread_cond_wait(&pool->changed, &pool->lock);
		}
	}
}

static void *pool_thread(void *arg)
{
	struct pool *pool = arg;
	unsigned int thread;
	struct work *work;

	/* On Linux each thread has a nice value of its own. */
	if (pool->nice)
		setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + pool->nice);
	pthread_mutex_lock(&pool->lock);
	thread = pool->nr_started++;
	while ((work = next_work(pool))) {
		pthread_mutex_unlock(&pool->lock);
		work->run(work, thread);
		pthread_mutex_lock(&pool->lock);
	}
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

/* Returns NULL and sets errno on failure. */
struct pool *pool_new(const char *name, unsigned int nr_threads, int nice)
{
	struct pool *pool = calloc(1, sizeof(*pool) + nr_threads * sizeof(pthread_t));
	pthread_condattr_t attr;

	if (!pool)
		return NULL;
	pool->nice = nice;
	pool->stats.name = name;
	pthread_mutex_init(&pool->lock, NULL);
	pthread_condattr_init(&attr);
	pthread_condattr_setclock(&attr, CLOCK_MONOTONIC);
	pthread_cond_init(&pool->changed, &attr);
	pthread_condattr_destroy(&attr);
	TAILQ_INIT(&pool->turns);
	TAILQ_INIT(&pool->delayed);
	TAILQ_INIT(&pool->expedited);

	for (; pool->nr_threads < nr_threads; pool->nr_threads++) {
		int err = pthread_create(&pool->threads[pool->nr_threads], NULL, pool_thread, pool);

		if (err) {
			pool_free(pool);
			errno = err;
			return NULL;
		}
		pthread_setname_np(pool->threads[pool->nr_threads], name);
	}
	return pool;
}

void pool_free(struct pool *pool)
{
	if (!pool)
		return;
	pthread_mutex_lock(&pool->lock);
	pool->stopping = true;
	pthread_cond_broadcast(&pool->changed);
	pthread_mutex_unlock(&pool->lock);
	for (unsigned int i = 0; i < pool->nr_threads; i++)
		pthread_join(pool->threads[i], NULL);
	free(pool);
}

const struct pool_stats *pool_stats(const struct pool *pool)
{
	return &pool->stats;
}

static struct timespec due_after(unsigned int delay_ms)
{
	struct timespec due;

	clock_gettime(CLOCK_MONOTONIC, &due);
	due.tv_nsec += delay_ms % 1000 * (NSEC_PER_SEC / 1000);
	due.tv_sec += delay_ms / 1000 + due.tv_nsec / NSEC_PER_SEC;
	due.tv_nsec %= NSEC_PER_SEC;
	return due;
}

void pool_submit(struct pool *pool, struct work *work, unsigned int delay_ms)
{
	pthread_mutex_lock(&pool->lock);
	if (delay_ms) {
		work->due = due_after(delay_ms);
		TAILQ_INSERT_TAIL(&pool->delayed, work, link);
	} else {
		enqueue(pool, work);
	}
	pthread_cond_signal(&pool->changed);
	pthread_mutex_unlock(&pool->lock);
}

/* Moves the work of @owner, which is shutting down, to the front, and cancels its delay. */
void pool_expedite(struct pool *pool, struct backlog *backlog, const void *owner)
{
	struct work *work, *next;

	pthread_mutex_lock(&pool->lock);
	for (work = TAILQ_FIRST(&pool->delayed); work; work = next) {
		next = TAILQ_NEXT(work, link);
		if (work->owner != owner)
			continue;
		TAILQ_REMOVE(&pool->delayed, work, link);
		TAILQ_INSERT_TAIL(&pool->expedited, work, link);
	}
	for (work = TAILQ_FIRST(&backlog->items); work; work = next) {
		next = TAILQ_NEXT(work, link);
		if (work->owner != owner)
			continue;
		dequeue(pool, work);
		TAILQ_INSERT_TAIL(&pool->expedited, work, link);
	}
	if (!TAILQ_EMPTY(&pool->expedited))
		pthread_cond_broadcast(&pool->changed);
	pthread_mutex_unlock(&pool->lock);
}
