// SPDX-License-Identifier: MIT
/*
 * The Fence command.  It also vouches for earlier processes: a sidecar starts only with the
 * lock that the kernel took from them when they exited, which was after their I/O had ended.
 */
#include <errno.h>
#include <string.h>

#include "controller.h"
#include "fence.h"

void fence_enter(struct fence *fence, struct fenced_write *write)
{
	write->began_ms = boottime_ms();
	pthread_mutex_lock(&fence->lock);
	write->number = ++fence->nr_begun;
	LIST_INSERT_HEAD(&fence->writes, write, link);
	pthread_mutex_unlock(&fence->lock);
}

void fence_leave(struct fence *fence, struct fenced_write *write)
{
	pthread_mutex_lock(&fence->lock);
	LIST_REMOVE(write, link);
	pthread_cond_broadcast(&fence->ended);
	pthread_mutex_unlock(&fence->lock);
}

/* Called with the lock held. */
static const struct fenced_write *oldest_write(const struct fence *fence)
{
	const struct fenced_write *write, *oldest = NULL;

	LIST_FOREACH(write, &fence->writes, link)
		oldest = write;
	return oldest;
}

uint64_t fence_longest_write_ms(struct fence *fence)
{
	const struct fenced_write *oldest;
	uint64_t ms;

	pthread_mutex_lock(&fence->lock);
	oldest = oldest_write(fence);
	ms = oldest ? boottime_ms() - oldest->began_ms : 0;
	pthread_mutex_unlock(&fence->lock);
	return ms;
}

/* Waits for the writes that have begun, but not for those that begin meanwhile. */
static int await_writes(struct fence *fence, unsigned int timeout_s)
{
	const struct fenced_write *oldest;
	struct timespec give_up;
	uint64_t last;
	int err = 0;

	clock_gettime(CLOCK_MONOTONIC, &give_up);
	give_up.tv_sec += timeout_s;
	pthread_mutex_lock(&fence->lock);
	last = fence->nr_begun;
	while (!err && (oldest = oldest_write(fence)) && oldest->number <= last)
		err = pthread_cond_clockwait(&fence->ended, &fence->lock, CLOCK_MONOTONIC, &give_up);
	pthread_mutex_unlock(&fence->lock);
	return err ? -EBUSY : 0;
}

static int fence_step(struct request *req, unsigned int thread __attribute__((unused)))
{
	return queue_check(req->queue) ?:
	       await_writes(&req->queue->target->sidecar.fence, BPE_NVME_FENCE_WAIT_MS / 1000);
}

/* A sidecar serves no ordinary I/O, so the threads for that are free to wait. */
int fence_execute(struct request *req)
{
	const struct target *target = req->queue->target;
	struct bpe_nvme_fence cmd;

	if (!target->options->beside_nvmet)
		return -EOPNOTSUPP;
	memcpy(&cmd, &req->cmd, sizeof(cmd));
	if (req->len || memcmp(cmd.fence_id, target->sidecar.fence_id, sizeof(cmd.fence_id)) != 0)
		return -EINVAL;
	return request_defer(req, POOL_IO, fence_step);
}
