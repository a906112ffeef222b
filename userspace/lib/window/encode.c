// SPDX-License-Identifier: MIT
/* Encoding into a segment. */
#include <errno.h>
#include <stdlib.h>

#include "window.h"

/* Ids that are being written past a segment's size. */
struct tail {
	const struct segment *seg;
	bool locked;
	uint64_t start;
	uint64_t nr;
};

/* The lock is taken late, so that nobody waits while a device works. */
static int extend_tail(void *arg, const uint32_t *ids, size_t nr)
{
	struct tail *tail = arg;
	int err = tail->locked ? 0 : segment_lock(tail->seg, &tail->start);

	if (err)
		return err;
	tail->locked = true;
	err = segment_write(tail->seg, tail->start + tail->nr, ids, nr);
	tail->nr += nr;
	return err;
}

static int encode_in_place(struct job *job, const struct segment *seg, uint64_t *position)
{
	struct tail tail = { .seg = seg };
	int err;

	job->sink = (struct sink){ .write = extend_tail, .arg = &tail };
	err = job_run(job);
	if (!tail.locked)
		return err ?: segment_append(seg, NULL, 0, position);
	segment_unlock(seg, err ? tail.start : tail.start + tail.nr);
	if (!err && position)
		*position = tail.start;
	return err;
}

/* The lock is held only for the copy, since a stream may stall and many prompts come at once. */
static int encode_and_append(struct job *job, const struct segment *seg, uint64_t *position)
{
	struct tok_ids array = {};
	int err;

	job->sink = sink_to_array(&array);
	err = job_run(job) ?: segment_append(seg, array.id, array.nr, position);
	free(array.id);
	return err;
}

static int encode(struct job *job, const struct segment *seg, uint64_t *position,
		  struct bpe_result *result)
{
	int err;

	if (seg->element_size != ID_SIZE)
		return fail(-EINVAL, "ids need a segment of 4-byte elements, and this one's have %u",
			    seg->element_size);
	if (job->source.kind == SOURCE_FILE)
		err = encode_in_place(job, seg, position);
	else
		err = encode_and_append(job, seg, position);
	if (!err)
		struct_export(result, &job->result, sizeof(job->result));
	return err;
}

int bpe_window_encode(struct bpe_window *window, uint64_t rank, unsigned int segment,
		      struct bpe_context *ctx, const void *text, size_t len,
		      const struct bpe_encode_options *options, uint64_t *position,
		      struct bpe_result *result)
{
	struct segment seg;
	struct job job;
	int err;

	if (!text && len)
		return fail(-EINVAL, "bpe_window_encode() was passed a null pointer");
	err = segment_find(window, rank, segment, &seg) ?: job_init(&job, ctx, options, result);
	if (err)
		return err;
	job.source = source_from_memory(text, len);
	return encode(&job, &seg, position, result);
}

int bpe_window_encode_fd(struct bpe_window *window, uint64_t rank, unsigned int segment,
			 struct bpe_context *ctx, int fd, const struct bpe_encode_options *options,
			 uint64_t *position, struct bpe_result *result)
{
	struct segment seg;
	struct job job;

	return segment_find(window, rank, segment, &seg) ?: job_init(&job, ctx, options, result) ?:
	       source_from_fd(&job.source, fd) ?: encode(&job, &seg, position, result);
}
