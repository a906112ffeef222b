// SPDX-License-Identifier: MIT
/*
 * A text of any size, on several threads.  The calling thread reads it into a
 * ring of jobs that end at cuts, writes their ids in order, and encodes when it
 * has nothing else to do.
 */
#include "encode.h"
#include "tokenizer/workers.h"

#define JOB_SIZE	(256UL << 10)
#define JOBS_PER_THREAD	4
/* The most that is read at a time in search of a cut. */
#define MAX_SEARCH	(4UL << 20)

/* The first @len bytes of @mem are text. */
struct buffer {
	struct tok_buffer mem;
	size_t len;
};

struct job {
	struct tok_task task;	/* first, for encode_job() */
	struct run *run;
	struct buffer text;
	unsigned int flags;
	struct tok_ids ids;
	int ret;
};

/*
 * Jobs are numbered from 0, and those from @written up to @queued are in the ring.
 * A job belongs to the workers until it is done.  All else is the calling thread's.
 */
struct run {
	const struct tok_stream *stream;
	struct tok_encoder *const *enc;
	struct buffer ahead;
	bool eof;

	struct job *ring;
	size_t ring_size;
	uint64_t written;
	uint64_t queued;
	struct tok_workers workers;
};

static int read_ahead(struct run *run, size_t want)
{
	struct buffer *buf = &run->ahead;
	int ret = tok_buffer_reserve(&buf->mem, want);

	while (!ret && !run->eof && buf->len < want) {
		uint8_t *to = (uint8_t *)buf->mem.data + buf->len;
		ssize_t got = run->stream->read(run->stream->arg, to, want - buf->len);

		if (got < 0)
			return (int)got;
		buf->len += got;
		run->eof = !got;
	}
	return ret;
}

static int poll_caller(const struct run *run)
{
	return tok_poll(&run->enc[0]->memory.poll);
}

/* Reads until @run->ahead holds a cut or the rest of the text, and says where that is. */
static int read_to_cut(struct run *run, size_t *cut)
{
	const struct tok_stream *stream = run->stream;
	size_t max_span = min_size(stream->max_span ? stream->max_span : SIZE_MAX, SIZE_MAX / 4);
	size_t max_len = max_span + TOK_CUT_CONTEXT + 1;
	struct buffer *buf = &run->ahead;
	/* A limit counts only the protocol's cuts, so that every release and path agrees on it. */
	unsigned int flags = (stream->flags & ADDED_MODES) | (stream->max_span ? 0 : TOK_AT_SEAMS);
	size_t searched = 0;

	do {
		size_t want = max_size(JOB_SIZE, buf->len + min_size(buf->len, MAX_SEARCH));
		int ret = poll_caller(run) ?: read_ahead(run, min_size(want, max_len));

		if (ret)
			return ret;
		if (run->eof && buf->len <= max_span)
			*cut = buf->len;
		else
			*cut = tok_find_last_cut(run->enc[0]->vocab, buf->mem.data, buf->len,
						 searched, max_span,
						 flags | (run->eof ? 0 : TOK_TO_CUT));
		if (*cut != TOK_NO_CUT)
			return 0;
		searched = buf->len - min_size(buf->len, TOK_CUT_CONTEXT + 1);
	} while (!run->eof && buf->len < max_len);
	if (stream->span_exceeded)
		*stream->span_exceeded = true;
	return -E2BIG;
}

static bool all_read(const struct run *run)
{
	return run->eof && !run->ahead.len;
}

/* The job swaps buffers with the read-ahead, so only the text after the cut is copied. */
static int fill_job(struct run *run, struct job *job)
{
	struct buffer spare;
	size_t cut;
	int ret = read_to_cut(run, &cut);

	if (!ret)
		ret = tok_buffer_reserve(&job->text.mem, run->ahead.len - cut);
	if (ret)
		return ret;

	spare = job->text;
	spare.len = run->ahead.len - cut;
	if (spare.len)
		memcpy(spare.mem.data, (uint8_t *)run->ahead.mem.data + cut, spare.len);
	job->text = run->ahead;
	job->text.len = cut;
	run->ahead = spare;

	job->flags = run->stream->flags | (run->queued ? TOK_FROM_CUT : 0) |
		     (all_read(run) ? 0 : TOK_TO_CUT);
	job->ids.nr = 0;
	return 0;
}

static void encode_job(struct tok_task *task, unsigned int worker)
{
	struct job *job = (struct job *)task;

	job->ret = tok_encode(job->run->enc[worker], job->text.mem.data, job->text.len,
			      job->flags, &job->ids);
	tok_task_done(&job->run->workers, task);
}

static int queue_job(struct run *run)
{
	struct job *job = &run->ring[run->queued % run->ring_size];
	int ret = fill_job(run, job);

	if (ret)
		return ret;
	job->run = run;
	job->task.run = encode_job;
	run->queued++;
	return tok_workers_add(&run->workers, &job->task);
}

static int write_job(struct run *run)
{
	struct job *job = &run->ring[run->written++ % run->ring_size];
	int ret;

	while (tok_task_wait(&run->workers, &job->task) != TOK_TASK_DONE) {
		ret = poll_caller(run);
		if (ret)
			return ret;
	}
	ret = job->ret;
	if (!ret && job->ids.nr)
		ret = run->stream->write(run->stream->arg, job->ids.id, job->ids.nr);
	return ret < 0 ? ret : 0;
}

static void release_job(struct job *job)
{
	free(job->text.mem.data);
	free(job->ids.id);
	*job = (struct job){ 0 };
}

/* Long stretches must not fill the ring: the limit is on bytes as well as on jobs. */
static bool has_room(const struct run *run)
{
	size_t bytes = 0;

	for (uint64_t i = run->written; i < run->queued; i++)
		bytes += run->ring[i % run->ring_size].text.len;
	return run->queued - run->written < run->ring_size && bytes < run->ring_size * JOB_SIZE;
}

static int pump(struct run *run)
{
	int ret = 0;

	while (!ret && (!all_read(run) || run->written < run->queued)) {
		struct job *oldest = &run->ring[run->written % run->ring_size];

		if (!all_read(run) && has_room(run)) {
			ret = queue_job(run);
			continue;
		}
		ret = write_job(run);
		/* After a failure a worker may still have the job. */
		if (!ret && oldest->text.mem.cap > JOB_SIZE)
			release_job(oldest);
	}
	return ret;
}

/* The first encoder is the calling thread's, and keeps the caller's poll. */
static void set_worker_polls(struct tok_encoder *const *enc, unsigned int nr, struct tok_poll poll)
{
	for (unsigned int i = 1; i < nr; i++)
		tok_encoder_set_poll(enc[i], poll);
}

int tok_encode_stream(struct tok_encoder *const *enc, unsigned int nr_enc,
		      const struct tok_stream *stream)
{
	struct run run = {
		.stream = stream,
		.enc = enc,
		.ring_size = nr_enc > 1 ? (size_t)nr_enc * JOBS_PER_THREAD : 1,
	};
	int ret;

	if (!nr_enc)
		return -EINVAL;
	run.ring = calloc(run.ring_size, sizeof(*run.ring));
	if (!run.ring)
		return -ENOMEM;
	tok_workers_init(&run.workers, nr_enc - 1, true);
	set_worker_polls(enc, nr_enc, tok_workers_poll(&run.workers));
	ret = pump(&run);
	tok_workers_close(&run.workers);
	set_worker_polls(enc, nr_enc, (struct tok_poll){ 0 });

	for (size_t i = 0; i < run.ring_size; i++)
		release_job(&run.ring[i]);
	free(run.ahead.mem.data);
	free(run.ring);
	return ret;
}
