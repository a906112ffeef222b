// SPDX-License-Identifier: MIT
/* The choice between the device and the host, and falling back from the one to the other. */
#include <errno.h>
#include <stdio.h>

#include "internal.h"

/* Below this, a trip to the device takes longer than the host does. */
#define AUTO_MIN_LEN		(64 * KiB)
/* Text in the page cache costs the host no trip either, so the device must have more to do. */
#define AUTO_MIN_CACHED_LEN	(256 * KiB)
/* A count takes one command and no output, so it pays sooner. */
#define AUTO_MIN_COUNT_LEN	(16 * KiB)

static bool ids_cross_the_link(const struct source *source, const struct sink *sink)
{
	struct stat st;

	if (!sink->file)
		return sink->write;
	return fstat(sink->file->fd, &st) || !same_disk(st.st_dev, source->dev);
}

/* Ids are about as large as their text, so fetching them is no faster than making them here. */
static bool cache_favours_host(const struct source *source, const struct sink *sink)
{
	return (source->len < AUTO_MIN_CACHED_LEN || ids_cross_the_link(source, sink)) &&
	       source_is_cached(source);
}

/*
 * The back end to try first.  @sink is NULL for a corpus, which goes to the device
 * whether or not it is cached, since its ids stay there.
 */
struct choice backend_choose(enum bpe_backend asked, const struct tok_vocab *vocab,
			     const struct source *source, const struct sink *sink)
{
	if (asked != BPE_BACKEND_AUTO)
		return (struct choice){ asked, "it was asked for" };
	if (!vocab)
		return (struct choice){ BPE_BACKEND_DEVICE, "the host was given no vocabulary" };
	if (source->kind != SOURCE_FILE)
		return (struct choice){ BPE_BACKEND_HOST, "the text is not in a file" };
	if (!sink && source->len < AUTO_MIN_LEN)
		return (struct choice){ BPE_BACKEND_HOST,
					"files under 64 KiB are quicker on the host" };
	if (sink && source->len < (sink->write ? AUTO_MIN_LEN : AUTO_MIN_COUNT_LEN))
		return (struct choice){ BPE_BACKEND_HOST, "the text is short" };
	if (sink && cache_favours_host(source, sink))
		return (struct choice){ BPE_BACKEND_HOST, "the text is in the page cache" };
	return (struct choice){ BPE_BACKEND_DEVICE,
				"the file lies on a device that has the vocabulary" };
}

static void assign(struct job *job, struct choice choice)
{
	job->result.backend = choice.backend;
	snprintf(job->result.why, sizeof(job->result.why), "%s", choice.why);
}

/* Sets result.backend to the one to try first. */
void job_choose(struct job *job)
{
	assign(job, backend_choose(job->options.backend, job->ctx->vocab, &job->source,
				   &job->sink));
}

/* This thread has recorded the device's failure @err.  Returns 0 if the host is to go on. */
int job_fall_back(struct job *job, int err)
{
	if (!job_may_fall_back(job) || job->sink_failed || job->stopped)
		return err;
	/* The host goes on from the ids already delivered, which must be of the same text. */
	if (job->result.nr_tokens && source_has_changed(&job->source))
		return fail_reason(-EBUSY, BPE_REASON_CHANGED, 0);
	job->result.reason = bpe_error_reason();
	assign(job, (struct choice){ BPE_BACKEND_HOST, bpe_error_message() });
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
