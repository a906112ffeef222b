// SPDX-License-Identifier: MIT
/* The host back end. */
#include <errno.h>

#include "team.h"

/* A stream starts threads of its own, which is not worth it for less text than this. */
#define TEXT_PER_THREAD	MiB

struct stream {
	struct job *job;
	uint64_t pos;
	uint64_t skip;		/* ids that a device delivered before it failed */
	bool read_failed;
};

static ssize_t stream_read(void *arg, void *buf, size_t len)
{
	struct stream *stream = arg;
	ssize_t n = job_read(stream->job, buf, len, stream->pos);

	if (n < 0)
		stream->read_failed = true;
	else
		stream->pos += n;
	return n;
}

static int stream_write(void *arg, const uint32_t *ids, size_t nr)
{
	struct stream *stream = arg;
	size_t skip = min_u64(stream->skip, nr);

	stream->skip -= skip;
	return skip == nr ? 0 : job_deliver(stream->job, ids + skip, nr - skip);
}

static int encode_stream(struct job *job, struct tok_encoder *const *enc, unsigned int nr_enc)
{
	struct stream stream = { .job = job, .skip = job->result.nr_tokens };
	const struct tok_stream ops = {
		.read = stream_read,
		.write = stream_write,
		.arg = &stream,
		.flags = tok_flags_of(job->options.flags),
	};
	int err;

	err = tok_encode_stream(enc, nr_enc, &ops);
	if (err && !stream.read_failed && !job->sink_failed && !job->stopped)
		return fail_tokenizer(err);
	if (!err && stream.skip)
		return fail_reason(-EBUSY, BPE_REASON_CHANGED, 0);
	if (!err && job->source.kind == SOURCE_FILE)
		density_learn(job->ctx, stream.pos, job->result.nr_tokens);
	return err;
}

/* This is the path of a short text, on which neither the text nor the ids are copied. */
static int encode_array(struct job *job, struct tok_encoder *enc)
{
	int err = tok_encode(enc, job->source.data, job->source.len,
			     tok_flags_of(job->options.flags), job->sink.array);

	job->result.nr_tokens = job->sink.array->nr;
	return err && !job->stopped ? fail_tokenizer(err) : err;
}

static unsigned int nr_threads(const struct job *job)
{
	uint64_t nr = min_u64(job->options.threads, TOK_MAX_THREADS);

	if (job->source.kind != SOURCE_STREAM)
		nr = min_u64(nr, job->source.len / TEXT_PER_THREAD);
	return nr ?: 1;
}

static int encode_on_team(struct job *job)
{
	struct spread_text text = {
		.text = job->source.data, .len = job->source.len, .out = job->sink.array,
	};
	int err = spread_encode(job, &text);

	job->result.nr_tokens = text.nr_ids;
	return err;
}

static int encode_with(struct job *job, struct tok_encoder *const *enc, unsigned int nr)
{
	int err;

	tok_encoder_set_poll(enc[0], job_poll(job));
	if (job->sink.array && job->source.kind == SOURCE_MEMORY)
		err = encode_array(job, enc[0]);
	else
		err = encode_stream(job, enc, nr);
	tok_encoder_set_poll(enc[0], (struct tok_poll){ 0 });
	return err;
}

int host_encode(struct job *job)
{
	unsigned int nr, wanted = nr_threads(job);
	struct tok_encoder *enc[TOK_MAX_THREADS];
	int err;

	if (job->source.kind == SOURCE_MEMORY && (job->sink.array || !job->sink.write) &&
	    team_size(job, job->source.len) > 1)
		return encode_on_team(job);
	if (job->encoder)
		return encode_with(job, &job->encoder, 1);

	for (nr = 0; nr < wanted; nr++) {
		enc[nr] = encoder_get(job->ctx);
		if (!enc[nr])
			break;
	}
	if (!nr)
		return fail_no_memory();
	err = encode_with(job, enc, nr);
	for (unsigned int i = 0; i < nr; i++)
		encoder_put(job->ctx, enc[i]);
	return err;
}
