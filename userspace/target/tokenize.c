// SPDX-License-Identifier: MIT
/*
 * A result that does not fit must write nothing, so the text is counted before
 * anything is written.  The ids of that pass are kept if they are few enough;
 * otherwise the text is encoded a second time, straight into the output.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "result.h"
#include "tokenize.h"

#define MAX_KEPT_IDS	(4 * MiB)
#define MAX_READ	(256 * KiB)	/* between two checks that the command may go on */
#define CUT_STEP	(4 * KiB)	/* positions examined for each read */

struct tokenizer {
	const struct job_device *dev;
	uint32_t kept[MAX_KEPT_IDS];
	uint8_t buf[RESULT_BUFFER_SIZE];
	struct tok_encoder *encoders[];	/* one for each vocabulary, made on first use */
};

/* A job in progress.  Positions are bytes into the window. */
struct run {
	struct tokenizer *tokenizer;
	const struct job *job;
	struct medium *medium;
	struct result_writer writer;
	uint64_t start, end;		/* the text to encode */
	uint64_t position;
	uint64_t nr_ids;
};

struct tokenizer *tokenizer_new(const struct job_device *dev)
{
	struct tokenizer *tokenizer;

	tokenizer = calloc(1, sizeof(*tokenizer) + dev->nr_vocabs * sizeof(struct tok_encoder *));
	if (tokenizer)
		tokenizer->dev = dev;
	return tokenizer;
}

void tokenizer_free(struct tokenizer *tokenizer)
{
	if (!tokenizer)
		return;
	for (size_t i = 0; i < tokenizer->dev->nr_vocabs; i++)
		if (tokenizer->encoders[i])
			tok_encoder_free(tokenizer->encoders[i]);
	free(tokenizer);
}

static const struct tok_vocab *run_vocab(const struct run *run)
{
	return run->tokenizer->dev->vocabs[run->job->vocab].tok;
}

/* The tokenizer's flags for the bytes of the window from @start to @end. */
static unsigned int tok_flags(const struct job *job, uint64_t start, uint64_t end)
{
	unsigned int flags = 0;

	if (job->flags & BPE_NVME_F_SPECIAL)
		flags |= TOK_SPECIAL;
	if (start || job->flags & BPE_NVME_F_TEXT_BEFORE)
		flags |= TOK_FROM_CUT;
	if (end < job->text.len || job->flags & BPE_NVME_F_TEXT_AFTER)
		flags |= TOK_TO_CUT;
	return flags;
}

static int read_window(struct run *run, uint64_t position, void *buf, size_t len)
{
	return medium_read(run->medium, &run->job->in, run->job->text.offset + position, buf, len);
}

/* Sets @cut to the first cut in [@from, @limit), or else to @limit. */
static int search_cut(struct run *run, uint64_t from, uint64_t limit, uint64_t *cut)
{
	uint8_t text[TOK_CUT_CONTEXT + CUT_STEP + TOK_CUT_CONTEXT];

	*cut = limit;
	for (; from < limit; from += CUT_STEP) {
		uint64_t low = from - MIN(from, TOK_CUT_CONTEXT);
		uint64_t high = MIN(from + CUT_STEP + TOK_CUT_CONTEXT, run->job->text.len);
		int err = read_window(run, low, text, high - low);
		size_t found;

		if (err)
			return err;
		found = tok_find_cut(run_vocab(run), text, high - low, from - low,
				     tok_flags(run->job, low, high));
		if (found != TOK_NO_CUT) {
			*cut = MIN(low + found, limit);
			break;
		}
	}
	return 0;
}

/* Moves both ends of the part to cuts.  The range is left empty if the part holds none. */
static int find_range(struct run *run)
{
	const struct job *job = run->job;
	bool open_end = job->flags & BPE_NVME_F_TEXT_AFTER;
	uint64_t part_end = job->part.offset + job->part.len;
	uint64_t limit = job->text.len - (open_end ? TOK_CUT_CONTEXT : 0);
	int err;

	/* Position 0 is the start of the text: with TEXT_BEFORE no part begins there. */
	if (job->part.offset) {
		err = search_cut(run, job->part.offset, part_end, &run->start);
		if (err)
			return err;
	}
	run->end = part_end;
	if (run->start == part_end)
		return 0;

	err = search_cut(run, part_end, limit, &run->end);
	if (err)
		return err;
	return open_end && run->end == limit ? -E2BIG : 0;
}

static ssize_t read_text(void *arg, void *buf, size_t len)
{
	struct run *run = arg;
	const char *nul;
	int err;

	len = MIN(MIN(len, MAX_READ), run->end - run->position);
	err = read_window(run, run->position, buf, len);
	if (err)
		return err;

	nul = run->job->extended ? NULL : memchr(buf, 0, len);
	if (nul) {
		len = nul - (const char *)buf;
		run->end = run->position + len;
	}
	run->position += len;
	return (ssize_t)len;
}

static int count_ids(void *arg, const uint32_t *ids, size_t nr)
{
	struct run *run = arg;

	if (nr && !(run->job->flags & BPE_NVME_F_COUNT_ONLY) &&
	    range_within(run->nr_ids, nr, MAX_KEPT_IDS))
		memcpy(run->tokenizer->kept + run->nr_ids, ids, nr * sizeof(*ids));
	run->nr_ids += nr;
	return 0;
}

static int write_ids(void *arg, const uint32_t *ids, size_t nr)
{
	struct run *run = arg;

	return result_append(&run->writer, ids, nr);
}

static int encode(struct run *run, int (*take)(void *arg, const uint32_t *ids, size_t nr))
{
	const struct job *job = run->job;
	struct tok_encoder **encoder = &run->tokenizer->encoders[job->vocab];
	struct tok_stream stream = { .read = read_text, .write = take, .arg = run };

	if (job->extended) {
		/* Not even BOS belongs to an empty part, unless the whole text is empty. */
		if (run->start == run->end && job->text.len)
			return 0;
		stream.flags = tok_flags(job, run->start, run->end);
		if (job->flags & BPE_NVME_F_NO_BOS)
			stream.flags |= TOK_NO_BOS;
	} else {
		stream.flags = TOK_SPECIAL;
		stream.max_span = MAX_TEXT;
	}

	if (!*encoder)
		*encoder = tok_encoder_new(run_vocab(run));
	if (!*encoder)
		return -ENOMEM;
	run->position = run->start;
	return tok_encode_stream(encoder, 1, &stream);
}

static int write_report(struct run *run)
{
	const struct bpe_nvme_report report = {
		.nr_tokens = htole64(run->nr_ids),
		.text_start = htole64(run->start),
		.text_end = htole64(run->end),
	};

	if (!run->job->report.len)
		return 0;
	return medium_write(run->medium, &run->job->out, run->job->report.offset, &report,
			    sizeof(report));
}

static int write_result(struct run *run)
{
	int err;

	if (run->nr_ids >= BPE_NVME_NO_RESULT)
		return -EINVAL;
	if (result_size(run->job, run->nr_ids) > run->job->result.len)
		return -EMSGSIZE;

	err = result_begin(&run->writer, run->nr_ids);
	if (err)
		return err;
	if (run->nr_ids <= MAX_KEPT_IDS)
		err = write_ids(run, run->tokenizer->kept, run->nr_ids);
	else
		err = encode(run, write_ids);
	if (!err)
		err = result_end(&run->writer);
	if (!err)
		err = write_report(run);
	/* Last, so that a command that fails leaves nothing that looks like a result. */
	if (!err)
		err = result_commit(&run->writer, run->nr_ids);
	return err;
}

int tokenize(struct tokenizer *tokenizer, const struct job *job, struct medium *medium,
	     struct tokenize_outcome *outcome)
{
	struct run run = {
		.tokenizer = tokenizer,
		.job = job,
		.medium = medium,
		.writer = { .job = job, .medium = medium, .buf = tokenizer->buf },
	};
	int err = medium->ops->check(medium);

	if (!err)
		err = find_range(&run);
	if (!err)
		err = encode(&run, count_ids);
	if (!err)
		err = medium->ops->check(medium);
	if (err)
		return err;

	outcome->nr_tokens = run.nr_ids;
	outcome->text_bytes = run.end - run.start;
	return job->flags & BPE_NVME_F_COUNT_ONLY ? write_report(&run) : write_result(&run);
}
