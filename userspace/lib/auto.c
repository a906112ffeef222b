// SPDX-License-Identifier: MIT
/*
 * What BPE_BACKEND_AUTO chooses.  Where the ids come to the host, the device gets the job
 * only if that puts fewer bytes on the link.  Documentation/offload.rst explains the rules.
 */
#include <unistd.h>

#include "parts.h"

/* Below this, a request costs the host as much CPU time as reading and tokenizing does. */
#define MIN_LEN			(16 * KiB)
/* An output has to be prepared, and a small one is pre-written over the link. */
#define MIN_WRITTEN_LEN		(64 * KiB)
/* The host reads no cached text, so the device must save it more work. */
#define MIN_CACHED_COUNTED_LEN	(256 * KiB)
#define MIN_CACHED_WRITTEN_LEN	MiB

/* Link bytes for a request's two commands, and for each segment, its extent and its start. */
#define REQUEST_COST		768
#define SEGMENT_COST		40
#define NR_SAMPLES		8

#define HOST(why)	((struct choice){ BPE_BACKEND_HOST, why })
#define DEVICE		((struct choice){ BPE_BACKEND_DEVICE, \
					  "the file lies on a device that has the vocabulary" })

/* The bytes in the pages that hold a range, which are what the host would read. */
static uint64_t page_span(const struct part *part)
{
	uint64_t page = getpagesize();

	return part->text || !part->len ? 0 : round_up(part->offset % page + part->len, page);
}

/* The text that the device could read: the ranges among @parts that lie on @dev. */
struct stored {
	const struct part *parts, *end;
	dev_t dev;
	uint64_t span;		/* the sum of their page_span() */
};

static uint64_t stored_span(const struct stored *stored, const struct part *part)
{
	return part->dev == stored->dev ? page_span(part) : 0;
}

static bool is_cached_at(const struct stored *stored, uint64_t pos)
{
	for (const struct part *part = stored->parts; part < stored->end; part++) {
		if (pos < stored_span(stored, part))
			return page_is_cached(part->fd,
					      part->offset - part->offset % getpagesize() + pos);
		pos -= stored_span(stored, part);
	}
	return false;
}

/* Whether the host would have to read more than @bytes, by a few samples. */
static bool would_read_more(struct bpe_context *ctx, const struct stored *stored, uint64_t bytes)
{
	uint64_t nr = min_u64(stored->span / getpagesize(), NR_SAMPLES);
	uint64_t needed = bytes * nr / stored->span + 1, stride = stored->span / nr;
	/* A look at a page may fetch it, so the next choice looks at other pages. */
	uint64_t shift = stride * ((ctx->nr_samplings++ * 3 + 4) % 8) / 8;

	/* The end is tried first, since even a glance at a file caches its start. */
	for (uint64_t left = nr; needed && needed <= left; left--)
		needed -= !is_cached_at(stored, (left - 1) * stride + shift);
	return !needed;
}

/* @sent is what has to go to the device besides the commands. */
static struct choice choose_by_link(const struct job *job, const struct stored *stored,
				    uint64_t sent, uint64_t max_ids)
{
	uint64_t nr_ids = min_u64(density_most_ids(job->ctx, job->source.len), max_ids);
	uint64_t cost = REQUEST_COST + sent + (job->sink.write ? packed_size(job->ctx, nr_ids) : 0);

	if (cost >= stored->span)
		return HOST("the device would put more bytes on the link than the host");
	if (!would_read_more(job->ctx, stored, cost))
		return HOST("the text is in the page cache");
	return DEVICE;
}

static struct choice choose_for_prompt(const struct job *job)
{
	const struct prompt *prompt = job->source.prompt;
	struct stored stored = { .parts = prompt->parts, .end = prompt->parts + prompt->nr_parts };
	uint64_t longest = 0, sent = 0;

	for (const struct part *part = stored.parts; part < stored.end; part++) {
		if (!part->text && part->len > longest) {
			longest = part->len;
			stored.dev = part->dev;
		}
	}
	if (!longest)
		return HOST("the text is not in a file");

	for (const struct part *part = stored.parts; part < stored.end; part++) {
		uint64_t span = stored_span(&stored, part);

		stored.span += span;
		sent += (span ? 0 : part->len) + (part->len ? SEGMENT_COST : 0);
	}
	if (stored.span < MIN_LEN)
		return HOST("the text is short");
	return choose_by_link(job, &stored, sent, prompt->max_tokens);
}

static bool ids_cross_the_link(const struct job *job)
{
	struct stat st;

	if (!job->sink.file)
		return job->sink.write;
	return fstat(job->sink.file->fd, &st) || !same_disk(st.st_dev, job->source.dev);
}

static struct choice choose_for_file(const struct job *job)
{
	const struct source *source = &job->source;
	const struct part text = { .fd = source->fd, .offset = source->offset, .len = source->len };
	const struct stored stored = { &text, &text + 1, text.dev, page_span(&text) };
	bool counted = !job->sink.write;

	if (source->len < MIN_LEN)
		return HOST("the text is short");
	if (ids_cross_the_link(job))
		return choose_by_link(job, &stored, 0, UINT64_MAX);
	if (!counted && source->len < MIN_WRITTEN_LEN)
		return HOST("the text is short");
	if (source->len < (counted ? MIN_CACHED_COUNTED_LEN : MIN_CACHED_WRITTEN_LEN) &&
	    !would_read_more(job->ctx, &stored, counted ? 0 : stored.span / 2))
		return HOST("the text is in the page cache");
	return DEVICE;
}

/* The back end to try first. */
struct choice choose_for_job(const struct job *job)
{
	if (job->options.backend != BPE_BACKEND_AUTO)
		return (struct choice){ job->options.backend, "it was asked for" };
	if (!job->ctx->vocab)
		return (struct choice){ BPE_BACKEND_DEVICE, "the host was given no vocabulary" };
	if (job->source.kind == SOURCE_PROMPT)
		return choose_for_prompt(job);
	if (job->source.kind == SOURCE_FILE)
		return choose_for_file(job);
	return HOST("the text is not in a file");
}

/* A corpus's file goes to the device whether or not it is cached, since its ids stay there. */
struct choice choose_for_corpus(enum bpe_backend asked, uint64_t len)
{
	if (asked != BPE_BACKEND_AUTO)
		return (struct choice){ asked, "it was asked for" };
	return len < MIN_WRITTEN_LEN ? HOST("files under 64 KiB are quicker on the host") : DEVICE;
}
