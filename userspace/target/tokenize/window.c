// SPDX-License-Identifier: MIT
#include <assert.h>
#include <errno.h>
#include <string.h>

#include "window.h"

static_assert(TOK_RECORD_NONE == BPE_NVME_RECORD_NONE &&
	      TOK_RECORD_SEPARATOR == BPE_NVME_RECORD_SEPARATOR &&
	      TOK_RECORD_JSONL == BPE_NVME_RECORD_JSONL, "the tokenizer's modes are the wire's");

static int gather_segments(struct gather *gather, const struct job *job, uint64_t position,
			   uint8_t *buf, size_t len)
{
	const struct segment *segment = &job->segments.at[segments_find(&job->segments, position)];
	int err = 0;

	for (size_t done = 0; !err && done < len; segment++) {
		uint64_t skip = position + done - segment->position;
		size_t step = MIN(len - done, segment->len - skip);

		if (segment->literal)
			memcpy(buf + done, job->segments.literals + segment->offset + skip, step);
		else
			err = gather_add(gather, &job->in, segment->offset + skip, buf + done,
					 step);
		done += step;
	}
	return err;
}

static int read_step(const struct window *window, uint64_t position, void *buf, size_t len)
{
	const struct job *job = window->job;
	struct gather gather;
	int err;

	gather_begin(&gather, window->medium);
	if (job->segments.nr)
		err = gather_segments(&gather, job, position, buf, len);
	else
		err = gather_add(&gather, &job->in, job->text.offset + position, buf, len);
	return err ?: gather_end(&gather);
}

int window_read(const struct window *window, uint64_t position, void *buf, size_t len)
{
	int err = range_within(position, len, window->job->text.len) ? 0 : -EFAULT;

	for (size_t done = 0; !err && done < len; done += MAX_READ)
		err = read_step(window, position + done, (uint8_t *)buf + done,
				MIN(len - done, MAX_READ));
	return err;
}

/* The tokenizer's flags for the bytes from @start to @end. */
unsigned int window_tok_flags(const struct window *window, uint64_t start, uint64_t end)
{
	const struct job *job = window->job;
	unsigned int flags = 0;

	if (job->flags & BPE_NVME_F_SPECIAL)
		flags |= TOK_SPECIAL;
	if (job->flags & BPE_NVME_F_STRICT)
		flags |= TOK_STRICT;
	if (job->flags & BPE_NVME_F_NO_BOS)
		flags |= TOK_NO_BOS;
	if (job->segments.nr)
		flags |= TOK_PARTS;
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

/* The caller adds max_span and the callbacks that take the output, whose argument is @window. */
struct tok_records window_records(struct window *window)
{
	const struct job *job = window->job;

	return (struct tok_records){
		.mode = job->record_mode,
		.key = job->key,
		.key_len = job->key_len,
		.flags = window_tok_flags(window, 0, job->text.len),
		.before = job->flags & BPE_NVME_F_EOD_BEFORE ? job->eod : TOK_NO_ID,
		.after = job->flags & BPE_NVME_F_EOD_AFTER ? job->eod : TOK_NO_ID,
		.sequences = job->flags & BPE_NVME_F_SEQUENCES,
		.len = job->text.len,
		.stored_at = job->text.offset,
		.read = read_records,
		.arg = window,
	};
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
	const struct tok_records text = window_records(window);
	int err;

	/* Position 0 is the start of the text, since with TEXT_BEFORE no part begins there. */
	window->start = job->part.offset;
	window->end = part_end;
	err = tok_find_part(window->vocab, &text, &window->start, &window->end,
			    MIN(limit, part_end + max_len));
	if (err || window->start == window->end)
		return err;
	if (window->end - window->start > max_len)
		return -EAGAIN;
	return open_end && window->end == limit ? -E2BIG : 0;
}
