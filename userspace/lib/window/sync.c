// SPDX-License-Identifier: MIT
/* Time, and locks that outlive their holders. */
#include <errno.h>
#include <time.h>

#include "window.h"

uint64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * UINT64_C(1000) + now.tv_nsec / 1000000;
}

int fail_damaged(void)
{
	return fail(-EBADMSG, "a rank has overwritten the window's own records; make a new window");
}

int shared_lock_init(pthread_mutex_t *lock)
{
	pthread_mutexattr_t attr;
	int err;

	pthread_mutexattr_init(&attr);
	pthread_mutexattr_setpshared(&attr, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attr, PTHREAD_MUTEX_ROBUST);
	err = pthread_mutex_init(lock, &attr);
	pthread_mutexattr_destroy(&attr);
	return err ? fail_errno(-err, "cannot make a robust lock") : 0;
}

int shared_lock(pthread_mutex_t *lock)
{
	int err = pthread_mutex_trylock(lock);

	/* A waiter that is woken and then killed can take the wake-up with it. */
	while (err == EBUSY || err == ETIMEDOUT) {
		struct timespec until;

		clock_gettime(CLOCK_REALTIME, &until);
		until.tv_nsec += TICK_MS * 1000000L;
		until.tv_sec += until.tv_nsec / 1000000000;
		until.tv_nsec %= 1000000000;
		err = pthread_mutex_timedlock(lock, &until);
	}
	if (err == EOWNERDEAD)
		err = pthread_mutex_consistent(lock);
	return err ? fail_damaged() : 0;
}
