// SPDX-License-Identifier: MIT
/* Opening and closing a queue. */
#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "private.h"

#define DEFAULT_DEPTH	64
/* These threads mostly sleep in the module, which by default runs 64 of a user's requests. */
#define DEVICE_THREADS	64

static int queue_init(struct bpe_queue *queue, const struct bpe_queue_options *opts)
{
	queue->pid = getpid();
	queue->direct = (struct direct){ .fd = -1, .stop_fd = -1 };
	pthread_mutex_init(&queue->submit_lock, NULL);
	pthread_mutex_init(&queue->lock, NULL);
	TAILQ_INIT(&queue->free);
	TAILQ_INIT(&queue->done);
	tok_workers_init(&queue->host, opts->threads ?: nr_cpus(), false);
	tok_workers_init(&queue->device, DEVICE_THREADS, false);

	queue->event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (queue->event_fd < 0)
		return fail_errno(-errno, "cannot make the queue's fd");
	queue->pool = calloc(opts->depth, sizeof(*queue->pool));
	queue->claims = calloc(opts->depth, sizeof(*queue->claims));
	if (!queue->pool || !queue->claims)
		return fail_no_memory();
	queue->depth = opts->depth;
	for (unsigned int i = 0; i < queue->depth; i++)
		TAILQ_INSERT_TAIL(&queue->free, &queue->pool[i], node);
	return fail_thread(tok_workers_start(&queue->host));
}

int bpe_queue_open(struct bpe_context *ctx, const struct bpe_queue_options *options,
		   struct bpe_queue **queue)
{
	struct bpe_queue_options opts;
	struct bpe_queue *new;
	int err;

	if (queue)
		*queue = NULL;
	if (!ctx || !queue)
		return fail(-EINVAL, "bpe_queue_open() was passed a null pointer");
	err = struct_import(&opts, sizeof(opts), options);
	if (err)
		return err;
	opts.depth = opts.depth ?: DEFAULT_DEPTH;
	if (opts.depth > BPE_QUEUE_MAX_DEPTH)
		return fail(-EINVAL, "a queue's depth is at most %d", BPE_QUEUE_MAX_DEPTH);

	new = calloc(1, sizeof(*new));
	if (!new)
		return fail_no_memory();
	new->ctx = ctx;
	err = queue_init(new, &opts);
	if (err) {
		bpe_queue_close(new);
		return err;
	}
	*queue = new;
	return 0;
}

int bpe_queue_fd(const struct bpe_queue *queue)
{
	return queue_check(queue) ?: queue->event_fd;
}

static void queue_stop(struct bpe_queue *queue)
{
	queue->closing = true;
	tok_workers_halt(&queue->host);
	tok_workers_halt(&queue->device);
	/* In this order, since each of the three may pass a request on to the next. */
	direct_stop(queue);
	tok_workers_close(&queue->device);
	tok_workers_close(&queue->host);

	for (unsigned int i = 0; i < queue->depth; i++) {
		descriptor_release(&queue->pool[i]);
		free(queue->pool[i].ids.id);
	}
	pthread_mutex_destroy(&queue->lock);
	pthread_mutex_destroy(&queue->submit_lock);
}

void bpe_queue_close(struct bpe_queue *queue)
{
	if (!queue)
		return;
	/* A forked child has none of the threads, and finds locks and ids in any state. */
	if (queue->pid == getpid())
		queue_stop(queue);
	direct_release(&queue->direct);
	if (queue->event_fd >= 0)
		close(queue->event_fd);
	free(queue->claims);
	free(queue->pool);
	free(queue);
}
