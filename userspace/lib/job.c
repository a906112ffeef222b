// SPDX-License-Identifier: MIT
/* A job's options, and how a back end reads its source and writes to its sink. */
#include <errno.h>
#include <poll.h>

#include "internal.h"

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
	if (opts->flags & ~(BPE_SPECIAL | BPE_NO_BOS | BPE_STRICT))
		return fail(-EINVAL, "unknown flags %#x", opts->flags);
	if ((opts->flags & BPE_SPECIAL) && (opts->flags & BPE_STRICT))
		return fail(-EINVAL, "BPE_SPECIAL matches control tokens and BPE_STRICT forbids that; choose one");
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

/* As source_read(), but the caller can stop the job while a stream is silent. */
ssize_t job_read(struct job *job, void *buf, size_t len, uint64_t pos)
{
	struct pollfd input = { .fd = job->source.fd, .events = POLLIN };
	bool watched = job->options.check && job->source.kind == SOURCE_STREAM;
	int ready;

	do {
		int err = job_check(job);

		if (err)
			return err;
		ready = watched ? poll(&input, 1, TOK_POLL_MS) : 1;
	} while (!ready || (ready < 0 && errno == EINTR));
	return source_read(&job->source, buf, len, pos);
}

int job_deliver(struct job *job, const uint32_t *ids, size_t nr)
{
	int err = job_check(job);

	if (err)
		return err;
	if (nr && job->sink.write)
		err = job->sink.write(job->sink.arg, ids, nr);
	if (err < 0) {
		job->sink_failed = true;
		return err;
	}
	job->result.nr_tokens += nr;
	return 0;
}

bool job_may_fall_back(const struct job *job)
{
	return job->options.backend == BPE_BACKEND_AUTO && job->ctx->vocab;
}

/* A job that has no other back end waits for its turn in the module. */
int job_tokenize(struct job *job, int module, struct bpe_tokenize *req)
{
	return module_tokenize(module, req, !job_may_fall_back(job), job_poll(job));
}

/* The tokenizer's flags for libbpe's. */
unsigned int tok_flags_of(unsigned int flags)
{
	return (flags & BPE_SPECIAL ? TOK_SPECIAL : 0) | (flags & BPE_NO_BOS ? TOK_NO_BOS : 0) |
	       (flags & BPE_STRICT ? TOK_STRICT : 0);
}

/* A caller that sets a max_span reports that case itself, so -E2BIG means one thing here. */
int fail_tokenizer(int err)
{
	if (err == -E2BIG)
		return fail(err,
			    "the vocabulary's split pattern backtracks too much on this text; simplify the pattern, or divide the text");
	if (err == -EILSEQ)
		return fail_reason(err, BPE_REASON_BAD_BYTE, 0);
	return fail_errno(err, "cannot tokenize the text");
}
