// SPDX-License-Identifier: MIT
/* Completing a request, and handing its completion to the caller. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <time.h>

#include "private.h"

/* The struct as it was first released.  A smaller one would lose the ids. */
#define COMPLETION_MIN_SIZE	(offsetof(struct bpe_completion, message) + 256)

static void record_failure(struct descriptor *desc, int err)
{
	struct bpe_result *result = &desc->job.result;

	desc->error = err;
	if (!desc->job.too_long)
		result->nr_tokens = 0;
	result->reason = bpe_error_reason();
	snprintf(result->why, sizeof(result->why), "%s", bpe_error_message());
	free(desc->ids.id);
	desc->ids.id = NULL;
}

/* Frees all that a request holds but its ids. */
void descriptor_release(struct descriptor *desc)
{
	free(desc->job.source.prompt);
	free(desc->segments);
	desc->job.source.prompt = NULL;
	desc->segments = NULL;
}

/* Every request comes here once.  If @err is a failure, this thread has recorded it. */
void complete(struct bpe_queue *queue, struct descriptor *desc, int err)
{
	err = err ?: counter_add(&desc->request, desc->job.result.nr_tokens);
	if (err)
		record_failure(desc, err);
	descriptor_release(desc);
	claim_of(queue, desc)->writing = false;

	pthread_mutex_lock(&queue->lock);
	if (TAILQ_EMPTY(&queue->done))
		eventfd_write(queue->event_fd, 1);
	TAILQ_INSERT_TAIL(&queue->done, desc, node);
	pthread_mutex_unlock(&queue->lock);
}

static void hand_over(struct descriptor *desc, struct bpe_completion *theirs, size_t size)
{
	const struct bpe_result *result = &desc->job.result;
	struct bpe_completion ours = {
		.tag = desc->request.tag,
		.error = desc->error,
		.reason = result->reason,
		.nr_tokens = result->nr_tokens,
		.ids = desc->ids.id,
		.backend = result->backend,
	};

	_Static_assert(sizeof(ours.message) == sizeof(result->why), "one is copied to the other");
	memcpy(ours.message, result->why, sizeof(ours.message));
	desc->ids.id = NULL;
	theirs->size = size;
	struct_export(theirs, &ours, sizeof(ours));
}

static int take_done(struct bpe_queue *queue, char *array, size_t size, size_t nr)
{
	struct descriptor *desc;
	eventfd_t value;
	size_t taken;

	pthread_mutex_lock(&queue->lock);
	for (taken = 0; taken < nr && (desc = TAILQ_FIRST(&queue->done)); taken++) {
		hand_over(desc, (struct bpe_completion *)(array + taken * size), size);
		TAILQ_REMOVE(&queue->done, desc, node);
		TAILQ_INSERT_HEAD(&queue->free, desc, node);
	}
	if (taken && TAILQ_EMPTY(&queue->done))
		eventfd_read(queue->event_fd, &value);
	pthread_mutex_unlock(&queue->lock);
	return (int)taken;
}

int bpe_queue_collect(struct bpe_queue *queue, struct bpe_completion *completions, size_t nr,
		      int timeout_ms)
{
	int64_t deadline = (int64_t)now_ms() + timeout_ms;
	int ret = queue_check(queue);

	if (ret || !nr)
		return ret;
	if (!completions || struct_check(completions) || completions->size < COMPLETION_MIN_SIZE ||
	    completions->size % _Alignof(struct bpe_completion))
		return fail(-EINVAL, "pass completions, with the first's size set to sizeof one");

	/* Another collector may take what woke this one. */
	for (;;) {
		struct pollfd fd = { .fd = queue->event_fd, .events = POLLIN };

		ret = take_done(queue, (char *)completions, completions->size, nr);
		if (ret || !timeout_ms)
			return ret;
		ret = poll(&fd, 1, timeout_ms);
		if (ret < 0)
			return fail_errno(-errno, "cannot wait for a completion");
		if (fd.revents & POLLNVAL)
			return fail(-EBADF, "the queue's fd was closed; leave that to the queue");
		if (timeout_ms > 0) {
			int64_t left = deadline - (int64_t)now_ms();

			timeout_ms = ret && left > 0 ? (int)left : 0;
		}
	}
}
