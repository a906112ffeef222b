// SPDX-License-Identifier: MIT
/*
 * Requests that the module's queue can do in one step, without a thread each.  One
 * thread, the reaper, takes the module's completions.  Some of those lead to more
 * work, such as a fall-back, so the caller cannot poll the module's fd itself.
 */
#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "private.h"

/* A quarter of a user's max_descriptors, by default.  Any more wait for a worker. */
#define MODULE_DEPTH	1024
#define REAP_BATCH	64

static void handle_refusal(struct bpe_queue *queue, struct descriptor *desc)
{
	struct bpe_query query;
	int err = module_query(queue->direct.fd, desc->job.source.fd, &query);

	/* Scratch files and parts are no help if the device cannot read the text. */
	if (err)
		request_device_failed(queue, desc, err);
	else
		request_to_device_worker(queue, desc);
}

static void reap(struct bpe_queue *queue, const struct bpe_cqe *cqe)
{
	struct descriptor *desc = &queue->pool[cqe->tag];

	/* Pairs with direct_flush(), whose writes to @desc came here through the kernel. */
	if (!atomic_exchange(&claim_of(queue, desc)->in_module, false))
		return;
	if (!cqe->error) {
		desc->job.result.nr_tokens = cqe->nr_tokens;
		complete(queue, desc, 0);
	} else if (cqe->reason == BPE_REASON_CANCELLED) {
		complete(queue, desc, fail_reason(cqe->error, cqe->reason, 0));
	} else if (reason_has(cqe->reason, REASON_IS_REFUSAL)) {
		handle_refusal(queue, desc);
	} else {
		desc->device_wrote = desc->request.output == BPE_OUTPUT_FILE;
		request_device_failed(queue, desc,
				      fail_reason(cqe->error, cqe->reason, cqe->nvme_status));
	}
}

static void *reaper_main(void *arg)
{
	struct bpe_queue *queue = arg;
	struct pollfd fds[] = {
		{ .fd = queue->direct.fd, .events = POLLIN },
		{ .fd = queue->direct.stop_fd, .events = POLLIN },
	};

	while (!queue->closing) {
		struct bpe_cqe cqes[REAP_BATCH] = {};
		struct bpe_batch batch = {
			.entries = (uintptr_t)cqes,
			.entry_size = sizeof(*cqes),
			.count = ARRAY_SIZE(cqes),
		};

		poll(fds, ARRAY_SIZE(fds), -1);
		module_call(queue->direct.fd, BPE_IOC_COLLECT, &batch);
		for (unsigned int i = 0; i < batch.done; i++)
			reap(queue, &cqes[i]);
	}
	return NULL;
}

void direct_release(struct direct *direct)
{
	if (direct->fd >= 0)
		close(direct->fd);
	if (direct->stop_fd >= 0)
		close(direct->stop_fd);
	free(direct->batch);
	*direct = (struct direct){ .fd = -1, .stop_fd = -1 };
}

/* Takes over @module. */
static bool direct_start(struct bpe_queue *queue, int module)
{
	struct bpe_queue_setup setup = { .depth = min_u64(queue->depth, MODULE_DEPTH) };
	struct direct *direct = &queue->direct;

	direct->fd = module;
	direct->stop_fd = eventfd(0, EFD_CLOEXEC);
	direct->batch = calloc(queue->depth, sizeof(*direct->batch));
	if (direct->stop_fd >= 0 && direct->batch &&
	    !module_call(module, BPE_IOC_QUEUE_SETUP, &setup) &&
	    !thread_start(&direct->reaper, reaper_main, queue))
		return true;
	direct_release(direct);
	return false;
}

static void describe(const struct descriptor *desc, struct bpe_tokenize *args)
{
	*args = ioctl_request(desc->job.ctx->vocab, &desc->job.source, desc->job.options.flags);
	if (desc->request.output == BPE_OUTPUT_FILE)
		ioctl_set_output(args, desc->file.fd, desc->file.offset, 0);
}

/* Adds a file-to-file or count-only request to the batch.  Call with submit_lock held. */
void direct_add(struct bpe_queue *queue, struct descriptor *desc)
{
	struct direct *direct = &queue->direct;
	struct bpe_sqe *sqe;

	if (direct->fd < 0) {
		int module = module_open();

		if (module < 0) {
			request_device_failed(queue, desc, module);
			return;
		}
		if (!direct_start(queue, module)) {
			request_to_device_worker(queue, desc);
			return;
		}
	}
	sqe = &direct->batch[direct->nr_batched++];
	sqe->tag = desc - queue->pool;
	describe(desc, &sqe->args);
}

/* Call with submit_lock held. */
void direct_flush(struct bpe_queue *queue)
{
	struct direct *direct = &queue->direct;
	struct bpe_batch batch = {
		.entries = (uintptr_t)direct->batch,
		.entry_size = sizeof(*direct->batch),
		.count = direct->nr_batched,
	};

	if (!batch.count)
		return;
	for (unsigned int i = 0; i < direct->nr_batched; i++)
		queue->claims[direct->batch[i].tag].in_module = true;
	module_call(direct->fd, BPE_IOC_SUBMIT, &batch);

	/* The module can be short of descriptors: a lost command keeps one for a time. */
	for (unsigned int i = batch.done; i < direct->nr_batched; i++) {
		queue->claims[direct->batch[i].tag].in_module = false;
		request_to_device_worker(queue, &queue->pool[direct->batch[i].tag]);
	}
	direct->nr_batched = 0;
}

static int cancel(const struct direct *direct, struct bpe_cancel args)
{
	module_call(direct->fd, BPE_IOC_CANCEL, &args);
	return (int)args.cancelled;
}

/* Returns how many it cancelled, of those with @tag or all.  Call with submit_lock held. */
int direct_cancel(struct bpe_queue *queue, const uint64_t *tag)
{
	int nr = 0;

	if (queue->direct.fd < 0)
		return 0;
	if (!tag)
		return cancel(&queue->direct, (struct bpe_cancel){ .flags = BPE_CANCEL_ALL });
	for (unsigned int i = 0; i < queue->depth; i++)
		if (queue->claims[i].in_module && queue->claims[i].tag == *tag)
			nr += cancel(&queue->direct, (struct bpe_cancel){ .tag = i });
	return nr;
}

void direct_stop(struct bpe_queue *queue)
{
	if (queue->direct.fd < 0)
		return;
	/* Closing the fd would not do this while a forked child holds it too. */
	direct_cancel(queue, NULL);
	eventfd_write(queue->direct.stop_fd, 1);
	pthread_join(queue->direct.reaper, NULL);
}
