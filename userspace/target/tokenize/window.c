// SPDX-License-Identifier: MIT
#include <errno.h>

#include "window.h"

/* Positions examined for each read.  A cut is usually near, so the first read is the shortest. */
#define MIN_CUT_STEP	(4 * KiB)
#define MAX_CUT_STEP	(64 * KiB)

int window_read(const struct window *window, uint64_t position, void *buf, size_t len)
{
	const struct job *job = window->job;
	int err = 0;

	for (size_t done = 0; !err && done < len; done += MAX_READ)
		err = medium_read(window->medium, &job->in, job->text.offset + position + done,
				  (uint8_t *)buf + done, MIN(len - done, MAX_READ));
	return err;
}

/* The tokenizer's flags for the bytes from @start to @end. */
unsigned int window_tok_flags(const struct window *window, uint64_t start, uint64_t end)
{
	const struct job *job = window->job;
	unsigned int flags = 0;

	if (job->flags & BPE_NVME_F_SPECIAL)
		flags |= TOK_SPECIAL;
	if (start || job->flags & BPE_NVME_F_TEXT_BEFORE)
		flags |= TOK_FROM_CUT;
	if (end < job->text.len || job->flags & BPE_NVME_F_TEXT_AFTER)
		flags |= TOK_TO_CUT;
	return flags;
}

static int read_records(void *window, uint64_t position, void *buf, size_t len)
{
	return window_read(window, position, buf, len);
}

/* Lacks only max_span and the callbacks that take the output, whose argument is @window. */
struct tok_records window_records(struct window *window)
{
	const struct job *job = window->job;

	return (struct tok_records){
		.mode = job->record_mode == BPE_NVME_RECORD_JSONL ? TOK_RECORD_JSONL :
								    TOK_RECORD_SEPARATOR,
		.key = job->key,
		.key_len = job->key_len,
		.flags = (job->flags & BPE_NVME_F_SPECIAL ? TOK_SPECIAL : 0) |
			 (job->flags & BPE_NVME_F_NO_BOS ? TOK_NO_BOS : 0),
		.before = job->flags & BPE_NVME_F_EOD_BEFORE ? job->eod : TOK_NO_ID,
		.after = job->flags & BPE_NVME_F_EOD_AFTER ? job->eod : TOK_NO_ID,
		.len = job->text.len,
		.read = read_records,
		.arg = window,
	};
}

static int search_text(const struct window *window, uint64_t from, uint64_t limit, uint64_t *cut)
{
	uint8_t text[TOK_CUT_CONTEXT + MAX_CUT_STEP + TOK_CUT_CONTEXT];

	*cut = limit;
	for (size_t step = MIN_CUT_STEP; from < limit; from += step, step = MAX_CUT_STEP) {
		uint64_t low = from - MIN(from, TOK_CUT_CONTEXT);
		uint64_t high = MIN(from + step + TOK_CUT_CONTEXT, window->job->text.len);
		int err = window_read(window, low, text, high - low);
		size_t found;

		if (err)
			return err;
		found = tok_find_cut(window->vocab, text, high - low, from - low,
				     window_tok_flags(window, low, high));
		if (found != TOK_NO_CUT) {
			*cut = MIN(low + found, limit);
			break;
		}
	}
	return 0;
}

/* Sets @cut to the first cut in [@from, @limit), or else to @limit. */
static int search_cut(struct window *window, uint64_t from, uint64_t limit, uint64_t *cut)
{
	struct tok_records records;

	if (!window->job->record_mode)
		return search_text(window, from, limit, cut);
	records = window_records(window);
	return tok_find_record(&records, from, limit, cut);
}

/*
 * Moves both ends of the part to cuts.  The range is left empty if the part holds
 * none.  Gives up with -EAGAIN once the range is known to be over @max_len bytes.
 */
int window_find_range(struct window *window, uint64_t max_len)
{
	const struct job *job = window->job;
	bool open_end = job->flags & BPE_NVME_F_TEXT_AFTER;
	uint64_t part_end = job->part.offset + job->part.len;
	uint64_t limit = job->text.len - (open_end ? TOK_CUT_CONTEXT : 0);
	uint64_t too_far;
	int err;

	/* Position 0 is the start of the text: with TEXT_BEFORE no part begins there. */
	window->start = 0;
	if (job->part.offset) {
		err = search_cut(window, job->part.offset, part_end, &window->start);
		if (err)
			return err;
	}
	window->end = part_end;
	if (window->start == part_end)
		return 0;

	too_far = MAX(window->start + max_len + 1, part_end);
	err = search_cut(window, part_end, MIN(limit, too_far), &window->end);
	if (err)
		return err;
	if (window->end - window->start > max_len)
		return -EAGAIN;
	return open_end && window->end == limit ? -E2BIG : 0;
}
