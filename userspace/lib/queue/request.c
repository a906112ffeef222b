// SPDX-License-Identifier: MIT
/* One request as a job: checking it, and running it on a worker. */
#include <errno.h>
#include <fcntl.h>

#include "private.h"

static int prepare_input(struct job *job, const struct bpe_request *req)
{
	struct source *source = &job->source;
	int err;

	if (req->input == BPE_FROM_PARTS && req->output == BPE_OUTPUT_FILE)
		return fail(-EINVAL, "a prompt's ids cannot go to a file; use BPE_OUTPUT_IDS");
	if (req->input == BPE_FROM_PARTS)
		return source_from_prompt(job, req->prompt);
	if (req->input == BPE_FROM_MEMORY) {
		if ((!req->text && req->len) || req->len > PTRDIFF_MAX)
			return fail(-EINVAL, "a request's text is null, or its length impossible");
		*source = source_from_memory(req->text, req->len);
		return 0;
	}
	if (req->input != BPE_FROM_FILE)
		return fail(-EINVAL, "unknown input %u", req->input);
	err = source_from_fd(source, req->in_fd);
	if (err)
		return err;
	/* A stream could hold a thread, and bpe_queue_close(), for ever. */
	if (source->kind != SOURCE_FILE)
		return fail(-EINVAL, "a queue reads only regular files; pass the text in memory");
	return source_set_range(source, req->in_offset, req->len);
}

static int check_output_file(const struct descriptor *desc, struct stat *st)
{
	int mode = result_file_check(&desc->job, desc->request.out_fd, st);

	if (mode < 0)
		return mode;
	if (!S_ISREG(st->st_mode))
		return fail(-EINVAL, "a queue writes only regular files; use BPE_OUTPUT_IDS");
	if (mode & O_APPEND)
		return fail_reason(-EPERM, BPE_REASON_APPEND, 0);
	if (desc->request.out_offset > INT64_MAX - HEADER_SIZE)
		return fail_reason(-EINVAL, BPE_REASON_RANGE, 0);
	return 0;
}

static void claim_output(struct bpe_queue *queue, struct claim *ours, const struct stat *st)
{
	ours->dev = st->st_dev;
	ours->ino = st->st_ino;
	ours->shared = false;
	for (struct claim *other = queue->claims; other < queue->claims + queue->depth; other++) {
		if (other->writing && other->dev == ours->dev && other->ino == ours->ino) {
			other->shared = true;
			ours->shared = true;
		}
	}
	ours->writing = true;
}

static int prepare_output_file(struct bpe_queue *queue, struct descriptor *desc)
{
	const struct bpe_request *req = &desc->request;
	struct stat st;
	int err = check_output_file(desc, &st);

	if (err)
		return err;
	claim_output(queue, claim_of(queue, desc), &st);
	/* Only now is every other request for this file either complete or known. */
	fstat(req->out_fd, &st);
	desc->old_size = st.st_size;
	desc->file = (struct result_file){ .fd = req->out_fd, .offset = req->out_offset };
	return 0;
}

static int prepare_output(struct bpe_queue *queue, struct descriptor *desc)
{
	switch (desc->request.output) {
	case BPE_OUTPUT_IDS:
		desc->job.sink = sink_to_array(&desc->ids);
		return 0;
	case BPE_OUTPUT_FILE:
		return prepare_output_file(queue, desc);
	case BPE_OUTPUT_COUNT:
		return 0;
	default:
		return fail(-EINVAL, "unknown output %u", desc->request.output);
	}
}

static int check_open(void *arg)
{
	const struct bpe_queue *queue = arg;

	return queue->closing ? -ECANCELED : 0;
}

/* The choice depends on where an output file lies, but that file is not begun yet. */
static void choose(struct descriptor *desc)
{
	struct sink sink = desc->job.sink;

	if (desc->request.output == BPE_OUTPUT_FILE)
		result_file_attach(&desc->job, &desc->file);
	job_choose(&desc->job);
	desc->job.sink = sink;
}

/* Call with submit_lock held.  A failure leaves no trace outside @desc. */
int request_prepare(struct bpe_queue *queue, struct descriptor *desc,
		    const struct bpe_request *request)
{
	struct bpe_encode_options options = {
		.size = sizeof(options),
		.check = check_open,
		.check_arg = queue,
	};
	struct bpe_request *req = &desc->request;
	int err;

	*desc = (struct descriptor){ .queue = queue };
	err = struct_import(req, sizeof(*req), request);
	if (err)
		return err;
	options.flags = req->flags;
	options.backend = req->backend;
	err = job_init(&desc->job, queue->ctx, &options, NULL) ?: counter_check(req);
	err = err ?: prepare_input(&desc->job, req) ?: prepare_output(queue, desc);
	if (err) {
		descriptor_release(desc);
		return err;
	}
	claim_of(queue, desc)->tag = req->tag;
	choose(desc);
	return 0;
}

static int begin_output(struct descriptor *desc)
{
	if (desc->request.output != BPE_OUTPUT_FILE || desc->job.sink.file)
		return 0;
	result_file_attach(&desc->job, &desc->file);
	return result_file_invalidate(&desc->file);
}

static int end_output(struct bpe_queue *queue, const struct descriptor *desc)
{
	int err;

	if (!desc->job.sink.file)
		return 0;
	err = result_file_end(&desc->job);
	if (err || !desc->job.result.reason)
		return err;

	/* In a shared file, what lies past this result may be another's. */
	pthread_mutex_lock(&queue->submit_lock);
	if (!claim_of(queue, desc)->shared)
		err = result_file_trim(&desc->job, desc->old_size);
	pthread_mutex_unlock(&queue->submit_lock);
	return err;
}

static void run_on_host(struct tok_task *task, unsigned int worker __attribute__((unused)))
{
	struct descriptor *desc = container_of(task, struct descriptor, task);
	int err = 0;

	if (desc->request.output == BPE_OUTPUT_FILE && desc->job.result.reason)
		err = module_await_fence(desc->file.fd, job_poll(&desc->job));
	err = err ?: begin_output(desc) ?: job_run_on_host(&desc->job);
	complete(desc->queue, desc, err ?: end_output(desc->queue, desc));
}

/* This cannot fail, since the host's pool has had a thread since the queue was opened. */
void request_to_host(struct bpe_queue *queue, struct descriptor *desc)
{
	desc->task.run = run_on_host;
	tok_workers_add(&queue->host, &desc->task);
}

/* This thread has recorded the failure @err. */
void request_device_failed(struct bpe_queue *queue, struct descriptor *desc, int err)
{
	err = job_fall_back(&desc->job, err);
	if (err)
		complete(queue, desc, err);
	else
		request_to_host(queue, desc);
}

static void run_on_device(struct tok_task *task, unsigned int worker __attribute__((unused)))
{
	struct descriptor *desc = container_of(task, struct descriptor, task);
	struct bpe_queue *queue = desc->queue;
	int err = begin_output(desc);

	if (err) {
		complete(queue, desc, err);
		return;
	}
	err = job_run_on_device(&desc->job);
	if (err)
		request_device_failed(queue, desc, err);
	else
		complete(queue, desc, end_output(queue, desc));
}

void request_to_device_worker(struct bpe_queue *queue, struct descriptor *desc)
{
	int err;

	desc->task.run = run_on_device;
	err = fail_thread(tok_workers_add(&queue->device, &desc->task));
	if (err)
		request_device_failed(queue, desc, err);
}
