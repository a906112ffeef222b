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
	int err = 0;

	/* Scratch files and parts are no help if the device cannot read the text. */
	if (desc->job.source.kind == SOURCE_FILE)
		err = module_query(queue->direct.fd, desc->job.source.fd, &query);
	if (err)
		request_device_failed(queue, desc, err);
	else
		request_to_device_worker(queue, desc);
}

static uint64_t max_tokens(const struct job *job)
{
	return job->source.kind == SOURCE_PROMPT ? job->source.prompt->max_tokens : UINT64_MAX;
}

/* Returns 0, a negative errno, or FIT_AGAIN if a prompt needs another pass. */
static int accept_answer(struct descriptor *desc, const struct bpe_cqe *cqe)
{
	int err = cqe->error ? fail_reason(cqe->error, cqe->reason, cqe->nvme_status) : 0;
	struct bpe_tokenize *args = &desc->args;
	struct job *job = &desc->job;

	args->nr_tokens = cqe->nr_tokens;
	args->out_bytes = cqe->out_bytes;
	args->reason = cqe->reason;
	if (desc->request.output != BPE_OUTPUT_FILE)
		err = staged_accept(job, args, err, job->sink.array, max_tokens(job));
	if (err)
		return err;
	if (desc->segments)
		return parts_device_accept(job, desc->segments, args->nr_tokens);
	job->result.nr_tokens = args->nr_tokens;
	return 0;
}

static void reap(struct bpe_queue *queue, const struct bpe_cqe *cqe)
{
	struct descriptor *desc = &queue->pool[cqe->tag];
	bool to_file;
	int ret;

	/* Pairs with direct_flush(), whose writes to @desc came here through the kernel. */
	if (!atomic_exchange(&claim_of(queue, desc)->in_module, false))
		return;
	to_file = desc->request.output == BPE_OUTPUT_FILE;
	ret = accept_answer(desc, cqe);
	if (ret == FIT_AGAIN) {
		request_to_device_worker(queue, desc);
	} else if (!ret || desc->job.too_long || cqe->reason == BPE_REASON_CANCELLED) {
		complete(queue, desc, ret);
	} else if (reason_has(bpe_error_reason(),
			      REASON_IS_REFUSAL | (to_file ? 0 : REASON_WANTS_LESS))) {
		handle_refusal(queue, desc);
	} else {
		desc->device_wrote = to_file;
		request_device_failed(queue, desc, ret);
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

/* Whether one request to the module is likely to do it all. */
bool direct_suits(const struct descriptor *desc)
{
	const struct source *source = &desc->job.source;

	if (source->kind == SOURCE_MEMORY)
		return false;
	if (desc->request.output == BPE_OUTPUT_COUNT)
		return true;
	return source->len <= (desc->job.sink.array ? MAX_FETCHED_LEN : MAX_STAGED_LEN);
}

/* Fills in desc->args, or returns false if the request needs a worker. */
static bool describe(struct descriptor *desc)
{
	struct job *job = &desc->job;

	if (job->source.kind == SOURCE_PROMPT) {
		desc->segments = segments_of_prompt(job->source.prompt);
		if (!desc->segments)
			return false;
		desc->args = segments_request(job, desc->segments);
	} else {
		desc->args = ioctl_request(job->ctx->vocab, &job->source, job->options.flags);
	}
	if (desc->request.output == BPE_OUTPUT_FILE)
		ioctl_set_output(&desc->args, desc->file.fd, desc->file.offset, 0);
	return !staged_prepare(job, &desc->args, job->sink.array, max_tokens(job));
}

/* Adds a request that direct_suits() to the batch.  Call with submit_lock held. */
void direct_add(struct bpe_queue *queue, struct descriptor *desc)
{
	struct direct *direct = &queue->direct;

	if (!describe(desc)) {
		request_to_device_worker(queue, desc);
		return;
	}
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
	direct->batch[direct->nr_batched++] = (struct bpe_sqe){ desc - queue->pool, desc->args };
}

/* Call with submit_lock held. */
void direct_flush(struct bpe_queue *queue)
{
	struct direct *direct = &queue->direct;
	unsigned int next = 0;

	for (unsigned int i = 0; i < direct->nr_batched; i++)
		queue->claims[direct->batch[i].tag].in_module = true;
	while (next < direct->nr_batched) {
		struct bpe_batch batch = {
			.entries = (uintptr_t)&direct->batch[next],
			.entry_size = sizeof(*direct->batch),
			.count = direct->nr_batched - next,
		};

		if (!module_call(direct->fd, BPE_IOC_SUBMIT, &batch) && batch.done) {
			next += batch.done;
			continue;
		}
		/* The module may be short of descriptors, or too old for this request. */
		queue->claims[direct->batch[next].tag].in_module = false;
		request_to_device_worker(queue, &queue->pool[direct->batch[next++].tag]);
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
