// SPDX-License-Identifier: MIT
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "pool.h"

#define NSEC_PER_SEC	1000000000L

struct pool {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	TAILQ_HEAD(, work) queue;	/* sorted by due time, as the delay is fixed */
	bool stopping;
	unsigned int delay_ms;
	unsigned int nr_started;	/* gives each thread its number */
	unsigned int nr_threads;
	pthread_t threads[];
};

static bool is_due(const struct work *work)
{
	struct timespec now;

	if (!work->due.tv_sec)
		return true;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec > work->due.tv_sec ||
	       (now.tv_sec == work->due.tv_sec && now.tv_nsec >= work->due.tv_nsec);
}

/* Called with the lock held.  Returns NULL once the pool is empty and stopping. */
static struct work *next_work(struct pool *pool)
{
	for (;;) {
		struct work *work = TAILQ_FIRST(&pool->queue);

		if (work && is_due(work)) {
			TAILQ_REMOVE(&pool->queue, work, link);
			/* An idle thread takes over the wait for the next item. */
			if (!TAILQ_EMPTY(&pool->queue))
				pthread_cond_signal(&pool->changed);
			return work;
		}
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
struct pool *pool_new(const char *name, unsigned int nr_threads, unsigned int delay_ms)
{
	struct pool *pool = calloc(1, sizeof(*pool) + nr_threads * sizeof(pthread_t));
	pthread_condattr_t attr;

	if (!pool)
		return NULL;
	pthread_mutex_init(&pool->lock, NULL);
	pthread_condattr_init(&attr);
	pthread_condattr_setclock(&attr, CLOCK_MONOTONIC);
	pthread_cond_init(&pool->changed, &attr);
	pthread_condattr_destroy(&attr);
	TAILQ_INIT(&pool->queue);
	pool->delay_ms = delay_ms;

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

static struct timespec due_after(unsigned int delay_ms)
{
	struct timespec due = { 0 };

	if (delay_ms) {
		clock_gettime(CLOCK_MONOTONIC, &due);
		due.tv_nsec += delay_ms % 1000 * (NSEC_PER_SEC / 1000);
		due.tv_sec += delay_ms / 1000 + due.tv_nsec / NSEC_PER_SEC;
		due.tv_nsec %= NSEC_PER_SEC;
	}
	return due;
}

void pool_submit(struct pool *pool, struct work *work)
{
	pthread_mutex_lock(&pool->lock);
	work->due = due_after(pool->delay_ms);
	TAILQ_INSERT_TAIL(&pool->queue, work, link);
	pthread_cond_signal(&pool->changed);
	pthread_mutex_unlock(&pool->lock);
}

/* Moves the work of @owner, who is going away, to the front, and waives its delay. */
void pool_hurry(struct pool *pool, const void *owner)
{
	struct work *next;

	pthread_mutex_lock(&pool->lock);
	for (struct work *work = TAILQ_FIRST(&pool->queue); work; work = next) {
		next = TAILQ_NEXT(work, link);
		if (work->owner != owner)
			continue;
		work->due = due_after(0);
		TAILQ_REMOVE(&pool->queue, work, link);
		TAILQ_INSERT_HEAD(&pool->queue, work, link);
		pthread_cond_signal(&pool->changed);
	}
	pthread_mutex_unlock(&pool->lock);
}
