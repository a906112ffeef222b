// SPDX-License-Identifier: MIT
/* The choice of back end for one text. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>

#include "internal.h"

/* Text in the page cache costs the host no trip either, so the device needs more to gain. */
#define AUTO_MIN_CACHED_LEN	(256 * KiB)
/* A count takes one command and no output. */
#define AUTO_MIN_COUNT_LEN	(16 * KiB)

int job_init(struct job *job, struct bpe_context *ctx, const struct bpe_encode_options *options,
	     const struct bpe_result *result)
{
	const struct bpe_encode_options *opts = &job->options;
	int err;

	*job = (struct job){ .ctx = ctx };
	if (!ctx)
		return fail(-EINVAL, "the context is null; make one with bpe_open()");
	job->spool_dir = ctx->scratch_dir;

	err = struct_import(&job->options, sizeof(job->options), options) ?: struct_check(result);
	if (err)
		return err;
	if (opts->reserved)
		return fail(-E2BIG, "the reserved option is not zero");
	if (opts->flags & ~(BPE_SPECIAL | BPE_NO_BOS))
		return fail(-EINVAL, "unknown flags %#x", opts->flags);
	if (opts->backend > BPE_BACKEND_HOST)
		return fail(-EINVAL, "unknown back end %u", opts->backend);
	return opts->backend == BPE_BACKEND_HOST ? need_vocab(ctx) : 0;
}

/* Asks the caller whether to go on, if it is time to.  A short job never asks. */
int job_check(struct job *job)
{
	uint64_t now;

	if (job->options.check && !job->stopped) {
		now = now_ms();
		job->checked_ms = job->checked_ms ?: now;
		if (now - job->checked_ms < TOK_POLL_MS)
			return 0;
		job->checked_ms = now;
		job->stopped = job->options.check(job->options.check_arg);
		job->stopped = job->stopped < 0 ? job->stopped : 0;
	}
	return job->stopped ? fail_errno(job->stopped, "the call was stopped") : 0;
}

static int poll_job(void *job)
{
	return job_check(job);
}

struct tok_poll job_poll(struct job *job)
{
	return (struct tok_poll){ job->options.check ? poll_job : NULL, job };
}

/* As text_read(), but the caller can stop the job while a stream is silent. */
ssize_t job_read(struct job *job, void *buf, size_t len, uint64_t pos)
{
	struct pollfd input = { .fd = job->text.fd, .events = POLLIN };
	bool watched = job->options.check && job->text.kind == TEXT_STREAM;
	int ready;

	do {
		int err = job_check(job);

		if (err)
			return err;
		ready = watched ? poll(&input, 1, TOK_POLL_MS) : 1;
	} while (!ready || (ready < 0 && errno == EINTR));
	return text_read(&job->text, buf, len, pos);
}

int job_deliver(struct job *job, const uint32_t *ids, size_t nr)
{
	int err = job_check(job);

	if (err)
		return err;
	if (nr && job->sink)
		err = job->sink(job->arg, ids, nr);
	if (err < 0) {
		job->sink_failed = true;
		return err;
	}
	job->result.nr_tokens += nr;
	return 0;
}

static void assign(struct job *job, enum bpe_backend backend, const char *why)
{
	job->result.backend = backend;
	snprintf(job->result.why, sizeof(job->result.why), "%s", why);
}

static bool ids_cross_the_link(const struct job *job)
{
	struct stat st;

	if (!job->file)
		return job->sink;
	return fstat(job->file->fd, &st) || !same_disk(st.st_dev, job->text.dev);
}

/* Ids are about as large as their text, and take as long to fetch as the host does to make them. */
static bool cache_favours_host(const struct job *job)
{
	return (job->text.len < AUTO_MIN_CACHED_LEN || ids_cross_the_link(job)) &&
	       text_is_cached(&job->text);
}

/* Sets result.backend to the one to try first. */
void job_choose(struct job *job)
{
	if (job->options.backend != BPE_BACKEND_AUTO)
		assign(job, job->options.backend, "it was asked for");
	else if (!job->ctx->vocab)
		assign(job, BPE_BACKEND_DEVICE, "the host was given no vocabulary");
	else if (job->text.kind != TEXT_FILE)
		assign(job, BPE_BACKEND_HOST, "the text is not in a file");
	else if (job->text.len < (job->sink ? AUTO_MIN_LEN : AUTO_MIN_COUNT_LEN))
		assign(job, BPE_BACKEND_HOST, "the text is short");
	else if (cache_favours_host(job))
		assign(job, BPE_BACKEND_HOST, "the text is in the page cache");
	else
		assign(job, BPE_BACKEND_DEVICE,
		       "the file lies on a device that has the vocabulary");
}

bool job_host_can_stand_in(const struct job *job)
{
	return job->options.backend == BPE_BACKEND_AUTO && job->ctx->vocab;
}

/* After the device's failure @err, which this thread recorded: returns 0 if the host goes on. */
int job_fall_back(struct job *job, int err)
{
	if (!job_host_can_stand_in(job) || job->sink_failed || job->stopped)
		return err;
	/* The host goes on from the ids already delivered, which must be of the same text. */
	if (job->result.nr_tokens && text_has_changed(&job->text))
		return fail_reason(-EBUSY, BPE_REASON_CHANGED, 0);
	job->result.reason = bpe_error_reason();
	assign(job, BPE_BACKEND_HOST, bpe_error_message());
	return 0;
}

int job_run(struct job *job)
{
	int err;

	job_choose(job);
	if (job->result.backend == BPE_BACKEND_HOST)
		return host_encode(job);
	err = device_encode(job);
	return err ? job_fall_back(job, err) ?: host_encode(job) : 0;
}
