// SPDX-License-Identifier: MIT
/* Posting requests, and taking back those that have not started. */
#include <errno.h>

#include "private.h"

static struct descriptor *take_free(struct bpe_queue *queue)
{
	struct descriptor *desc;

	pthread_mutex_lock(&queue->lock);
	desc = TAILQ_FIRST(&queue->free);
	if (desc)
		TAILQ_REMOVE(&queue->free, desc, node);
	pthread_mutex_unlock(&queue->lock);
	return desc;
}

static void put_back(struct bpe_queue *queue, struct descriptor *desc)
{
	pthread_mutex_lock(&queue->lock);
	TAILQ_INSERT_HEAD(&queue->free, desc, node);
	pthread_mutex_unlock(&queue->lock);
}

static void route(struct bpe_queue *queue, struct descriptor *desc)
{
	if (desc->job.result.backend == BPE_BACKEND_HOST)
		request_to_host(queue, desc);
	else if (direct_suits(desc))
		direct_add(queue, desc);
	else
		request_to_device_worker(queue, desc);
}

static int submit_one(struct bpe_queue *queue, const struct bpe_request *request, size_t size)
{
	struct descriptor *desc = take_free(queue);
	int err;

	if (!desc)
		return fail_reason(-EAGAIN, BPE_REASON_QUEUE_FULL, 0);
	if (request->size != size || size % _Alignof(struct bpe_request))
		err = fail(-EINVAL, "a request's size field is %zu; set each to sizeof the struct",
			   request->size);
	else
		err = request_prepare(queue, desc, request);
	if (err)
		put_back(queue, desc);
	else
		route(queue, desc);
	return err;
}

int bpe_queue_submit(struct bpe_queue *queue, const struct bpe_request *requests, size_t nr)
{
	const char *next = (const char *)requests;
	int err = queue_check(queue), posted = 0;

	if (err || !nr)
		return err;
	if (!requests)
		return fail(-EINVAL, "bpe_queue_submit() was passed a null pointer");

	/* Collectors could keep a longer batch going for ever. */
	nr = min_u64(nr, queue->depth);
	pthread_mutex_lock(&queue->submit_lock);
	for (; (size_t)posted < nr; posted++, next += requests->size) {
		err = submit_one(queue, (const struct bpe_request *)next, requests->size);
		if (err)
			break;
	}
	direct_flush(queue);
	pthread_mutex_unlock(&queue->submit_lock);
	return posted ?: err;
}

/* Accepts a request that has not touched its output, and has @tag unless that is NULL. */
static bool may_withdraw(struct tok_task *task, const void *tag)
{
	const struct descriptor *desc = container_of(task, struct descriptor, task);

	return (!tag || desc->request.tag == *(const uint64_t *)tag) && !desc->job.sink.file &&
	       !desc->device_wrote;
}

int bpe_queue_cancel(struct bpe_queue *queue, uint64_t tag, unsigned int flags)
{
	struct tok_task_list withdrawn = TAILQ_HEAD_INITIALIZER(withdrawn);
	const uint64_t *which = flags ? NULL : &tag;
	struct tok_task *task;
	int nr = queue_check(queue);

	if (nr)
		return nr;
	if ((flags & ~BPE_QUEUE_CANCEL_ALL) || (flags && tag))
		return fail(-EINVAL, "pass a tag and no flags, or 0 and BPE_QUEUE_CANCEL_ALL");

	pthread_mutex_lock(&queue->submit_lock);
	nr = direct_cancel(queue, which);
	tok_workers_withdraw(&queue->device, may_withdraw, which, &withdrawn);
	tok_workers_withdraw(&queue->host, may_withdraw, which, &withdrawn);
	pthread_mutex_unlock(&queue->submit_lock);

	for (; (task = TAILQ_FIRST(&withdrawn)); nr++) {
		TAILQ_REMOVE(&withdrawn, task, link);
		complete(queue, container_of(task, struct descriptor, task),
			 fail_reason(-ECANCELED, BPE_REASON_CANCELLED, 0));
	}
	return nr;
}
