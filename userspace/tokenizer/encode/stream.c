// SPDX-License-Identifier: MIT
/*
 * A text of any size, on several threads.  The calling thread reads it into a
 * ring of jobs that end at cuts, writes their ids in order, and encodes when it
 * has nothing else to do.
 */
#include <pthread.h>
#include <signal.h>
#include <time.h>

#include "encode.h"

#define JOB_SIZE	(256UL << 10)
#define JOBS_PER_THREAD	4
/* The most that is read at a time in search of a cut. */
#define MAX_SEARCH	(4UL << 20)

struct buffer {
	uint8_t *data;
	size_t len;
	size_t cap;
};

struct job {
	struct buffer text;
	unsigned int flags;
	struct tok_ids ids;
	int ret;
	bool done;
};

struct worker {
	struct run *run;
	struct tok_encoder *enc;
	pthread_t thread;
};

/*
 * Jobs are numbered from 0, and written <= claimed <= queued.  @lock guards
 * @claimed, @queued, @stop and each job's @done.  A job belongs to the thread
 * that claimed it until it is done; all else belongs to the calling thread.
 */
struct run {
	const struct tok_stream *stream;
	struct tok_encoder *const *enc;
	unsigned int nr_enc;
	struct buffer ahead;
	bool eof;

	struct worker *worker;
	unsigned int nr_workers;
	struct job *ring;
	size_t ring_size;
	uint64_t written;

	pthread_mutex_t lock;
	pthread_cond_t job_queued;
	pthread_cond_t job_done;
	uint64_t claimed;
	uint64_t queued;
	_Atomic bool stop;	/* a worker's poll reads it without the lock */
};

static int buffer_reserve(struct buffer *buf, size_t cap)
{
	uint8_t *data;

	if (cap <= buf->cap)
		return 0;
	data = realloc(buf->data, cap);
	if (!data)
		return -ENOMEM;
	buf->data = data;
	buf->cap = cap;
	return 0;
}

static int read_ahead(struct run *run, size_t want)
{
	struct buffer *buf = &run->ahead;
	int ret = buffer_reserve(buf, want);

	while (!ret && !run->eof && buf->len < want) {
		ssize_t got = run->stream->read(run->stream->arg, buf->data + buf->len,
						want - buf->len);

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
	size_t searched = 0;

	do {
		size_t want = max_size(JOB_SIZE, buf->len + min_size(buf->len, MAX_SEARCH));
		int ret = poll_caller(run) ?: read_ahead(run, min_size(want, max_len));

		if (ret)
			return ret;
		if (run->eof && buf->len <= max_span)
			*cut = buf->len;
		else
			*cut = tok_find_last_cut(run->enc[0]->vocab, buf->data, buf->len, searched,
						 max_span, (stream->flags & TOK_SPECIAL) |
						 (run->eof ? 0 : TOK_TO_CUT));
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

/* The job trades its old buffer for the one read ahead, so only the overhang is copied. */
static int fill_job(struct run *run, struct job *job)
{
	struct buffer spare;
	size_t cut;
	int ret = read_to_cut(run, &cut);

	if (!ret)
		ret = buffer_reserve(&job->text, run->ahead.len - cut);
	if (ret)
		return ret;

	spare = job->text;
	spare.len = run->ahead.len - cut;
	if (spare.len)
		memcpy(spare.data, run->ahead.data + cut, spare.len);
	job->text = run->ahead;
	job->text.len = cut;
	run->ahead = spare;

	job->flags = run->stream->flags | (run->queued ? TOK_FROM_CUT : 0) |
		     (all_read(run) ? 0 : TOK_TO_CUT);
	job->ids.nr = 0;
	job->done = false;
	return 0;
}

/* Encodes the oldest job that nobody has claimed.  Drops @run->lock meanwhile. */
static void encode_job(struct run *run, struct tok_encoder *enc)
{
	struct job *job = &run->ring[run->claimed++ % run->ring_size];

	pthread_mutex_unlock(&run->lock);
	job->ret = tok_encode(enc, job->text.data, job->text.len, job->flags, &job->ids);
	pthread_mutex_lock(&run->lock);
	job->done = true;
	pthread_cond_signal(&run->job_done);
}

static int poll_worker(void *arg)
{
	const struct run *run = arg;

	return run->stop ? -ECANCELED : 0;
}

static void *worker_main(void *arg)
{
	struct worker *worker = arg;
	struct run *run = worker->run;

	tok_encoder_set_poll(worker->enc, (struct tok_poll){ poll_worker, run });
	pthread_mutex_lock(&run->lock);
	while (!run->stop) {
		if (run->claimed < run->queued)
			encode_job(run, worker->enc);
		else
			pthread_cond_wait(&run->job_queued, &run->lock);
	}
	pthread_mutex_unlock(&run->lock);
	tok_encoder_set_poll(worker->enc, (struct tok_poll){ 0 });
	return NULL;
}

/* If a thread cannot be had, those that exist do the work. */
static void start_worker(struct run *run)
{
	struct worker *worker = &run->worker[run->nr_workers];
	sigset_t all, old;

	worker->run = run;
	worker->enc = run->enc[run->nr_workers + 1];
	/* Signals are for the application's own threads. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	if (!pthread_create(&worker->thread, NULL, worker_main, worker))
		run->nr_workers++;
	pthread_sigmask(SIG_SETMASK, &old, NULL);
}

static void stop_workers(struct run *run)
{
	pthread_mutex_lock(&run->lock);
	run->stop = true;
	pthread_cond_broadcast(&run->job_queued);
	pthread_mutex_unlock(&run->lock);
	for (unsigned int i = 0; i < run->nr_workers; i++)
		pthread_join(run->worker[i].thread, NULL);
}

static int queue_job(struct run *run)
{
	int ret = fill_job(run, &run->ring[run->queued % run->ring_size]);

	if (ret)
		return ret;
	pthread_mutex_lock(&run->lock);
	run->queued++;
	pthread_cond_signal(&run->job_queued);
	pthread_mutex_unlock(&run->lock);
	if (!all_read(run) && run->nr_workers + 1 < run->nr_enc)
		start_worker(run);
	return 0;
}

/* Waits for a worker to end a job, or for the time to poll.  Drops @run->lock meanwhile. */
static void await_worker(struct run *run)
{
	struct timespec until;

	clock_gettime(CLOCK_MONOTONIC, &until);
	until.tv_nsec += TOK_POLL_MS * 1000000L;
	until.tv_sec += until.tv_nsec / 1000000000;
	until.tv_nsec %= 1000000000;
	pthread_cond_clockwait(&run->job_done, &run->lock, CLOCK_MONOTONIC, &until);
}

/* Works or waits for a while, unless @job is done.  Returns whether it is. */
static bool advance(struct run *run, const struct job *job)
{
	bool done;

	pthread_mutex_lock(&run->lock);
	if (!job->done && run->claimed < run->queued)
		encode_job(run, run->enc[0]);
	else if (!job->done)
		await_worker(run);
	done = job->done;
	pthread_mutex_unlock(&run->lock);
	return done;
}

static int write_job(struct run *run)
{
	struct job *job = &run->ring[run->written++ % run->ring_size];
	int ret;

	while (!advance(run, job)) {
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
	free(job->text.data);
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
		if (!ret && oldest->text.cap > JOB_SIZE)
			release_job(oldest);
	}
	stop_workers(run);
	return ret;
}

int tok_encode_stream(struct tok_encoder *const *enc, unsigned int nr_enc,
		      const struct tok_stream *stream)
{
	struct run run = {
		.stream = stream,
		.enc = enc,
		.nr_enc = nr_enc,
		.ring_size = nr_enc > 1 ? (size_t)nr_enc * JOBS_PER_THREAD : 1,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.job_queued = PTHREAD_COND_INITIALIZER,
		.job_done = PTHREAD_COND_INITIALIZER,
	};
	int ret;

	if (!nr_enc)
		return -EINVAL;
	run.ring = calloc(run.ring_size, sizeof(*run.ring));
	run.worker = calloc(nr_enc, sizeof(*run.worker));
	ret = run.ring && run.worker ? pump(&run) : -ENOMEM;

	for (size_t i = 0; run.ring && i < run.ring_size; i++)
		release_job(&run.ring[i]);
	free(run.ahead.data);
	free(run.ring);
	free(run.worker);
	return ret;
}
