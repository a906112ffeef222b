// SPDX-License-Identifier: MIT
#include "range_lock.h"

void range_lock_init(struct range_lock *lock)
{
	pthread_mutex_init(&lock->mutex, NULL);
	pthread_cond_init(&lock->released, NULL);
	TAILQ_INIT(&lock->ranges);
}

static bool must_wait(const struct range_lock *lock, const struct block_range *range)
{
	const struct block_range *earlier = TAILQ_FIRST(&lock->ranges);

	for (; earlier != range; earlier = TAILQ_NEXT(earlier, link))
		if (!(earlier->shared && range->shared) &&
		    ranges_overlap(earlier->lba, earlier->nr_blocks, range->lba, range->nr_blocks))
			return true;
	return false;
}

void range_lock(struct range_lock *lock, struct block_range *range)
{
	pthread_mutex_lock(&lock->mutex);
	TAILQ_INSERT_TAIL(&lock->ranges, range, link);
	while (must_wait(lock, range))
		pthread_cond_wait(&lock->released, &lock->mutex);
	pthread_mutex_unlock(&lock->mutex);
}

void range_unlock(struct range_lock *lock, struct block_range *range)
{
	pthread_mutex_lock(&lock->mutex);
	TAILQ_REMOVE(&lock->ranges, range, link);
	pthread_cond_broadcast(&lock->released);
	pthread_mutex_unlock(&lock->mutex);
}
