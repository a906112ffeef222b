// SPDX-License-Identifier: MIT
/* The library's own threads, and the clock by which they wait. */
#include <sched.h>
#include <time.h>
#include <unistd.h>

#include "internal.h"

unsigned int nr_cpus(void)
{
	cpu_set_t set;
	long nr = sched_getaffinity(0, sizeof(set), &set) ? sysconf(_SC_NPROCESSORS_ONLN) :
							    CPU_COUNT(&set);

	return nr > 0 ? nr : 1;
}

int fail_thread(int err)
{
	return err ? fail_errno(err, "cannot start a thread") : 0;
}

int thread_start(pthread_t *thread, void *(*fn)(void *arg), void *arg)
{
	return fail_thread(tok_thread_start(thread, fn, arg));
}

uint64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
