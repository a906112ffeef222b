// SPDX-License-Identifier: MIT
/* Futexes, and locks that survive the death of their holder. */
#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "window.h"

/* Sleeps for a tick at most, since the rank that should wake us may have died. */
void futex_wait_tick(_Atomic uint32_t *word, uint32_t value, uint64_t ms)
{
	const struct timespec timeout = { .tv_nsec = min_u64(ms, TICK_MS) * 1000000 };

	syscall(SYS_futex, word, FUTEX_WAIT, value, &timeout, NULL, 0);
}

void futex_wake(_Atomic uint32_t *word, int nr)
{
	syscall(SYS_futex, word, FUTEX_WAKE, nr, NULL, NULL, 0);
}

int fail_damaged(void)
{
	return fail(-EBADMSG, "a rank has overwritten the window's metadata; make a new window");
}

int shared_lock_init(struct shared_lock *lock)
{
	pthread_mutexattr_t attr;
	int err;

	pthread_mutexattr_init(&attr);
	pthread_mutexattr_setpshared(&attr, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attr, PTHREAD_MUTEX_ROBUST);
	err = pthread_mutex_init(&lock->mutex, &attr);
	pthread_mutexattr_destroy(&attr);
	return err ? fail_errno(-err, "cannot make a robust lock") : 0;
}

/* Returns 0, -EBUSY, or another negative errno if the lock is damaged.  Sets no message. */
int shared_trylock(struct shared_lock *lock)
{
	int err = pthread_mutex_trylock(&lock->mutex);

	return -(err == EOWNERDEAD ? pthread_mutex_consistent(&lock->mutex) : err);
}

/*
 * This never sleeps in pthread_mutex_lock().  If a thread dies there, the kernel releases
 * the mutex when it holds that thread's id, and the live owner may have the same id in
 * another pid namespace.
 */
int shared_lock(struct shared_lock *lock)
{
	int err = shared_trylock(lock);

	while (err == -EBUSY) {
		atomic_exchange(&lock->contended, true);
		err = shared_trylock(lock);
		if (err == -EBUSY)
			futex_wait_tick(&lock->contended, true, TICK_MS);
	}
	return err ? fail_damaged() : 0;
}

/* The waiter that wakes sets @contended again, so that the other waiters are woken in turn. */
void shared_unlock(struct shared_lock *lock)
{
	pthread_mutex_unlock(&lock->mutex);
	if (atomic_exchange(&lock->contended, false))
		futex_wake(&lock->contended, 1);
}
