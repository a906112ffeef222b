// SPDX-License-Identifier: MIT
/* Where a text that is read by position can be split: between records, or inside a document. */
#include <sys/param.h>

#include "records_frame.h"
#include "records_separator.h"

/* Most records are short, and what is read beyond the cut is wasted. */
#define SEARCH_SIZE	(32UL << 10)
/* Positions examined for each read.  A cut is usually near, so the first read is the shortest. */
#define MIN_CUT_STEP	(4UL << 10)
#define MAX_CUT_STEP	(64UL << 10)

_Static_assert(2 * MAX_SEPARATOR <= TOK_CUT_CONTEXT, "a match and one that reaches into it");

static uint64_t find_line(struct tok_reader *rd, uint64_t from, uint64_t limit)
{
	rd->limit = limit;
	tok_reader_seek(rd, from - 1);
	return tok_reader_next_line(rd) ? reader_pos(rd) : limit;
}

/*
 * A scan from the left skips a match only if it took an earlier match that overlaps it.  So
 * every scan takes a match that no earlier one overlaps, wherever it began, and all scans agree
 * after it.  Such matches do not overlap each other, so they end in the order in which they begin.
 */
static uint64_t find_separator(struct tok_reader *rd, uint64_t from, uint64_t limit)
{
	const struct tok_records *records = rd->records;
	struct tok_separator sep;
	uint64_t reach = 0;

	tok_separator_init(&sep, records->key, records->key_len);
	rd->limit = records->len - limit > sep.crlf_len ? limit + sep.crlf_len : records->len;
	tok_reader_seek(rd, from > 2 * sep.crlf_len ? from - 2 * sep.crlf_len : 0);
	for (;;) {
		size_t len;
		const uint8_t *match = tok_separator_next(&sep, rd, 0, &len);
		uint64_t start, end;

		if (!match)
			return limit;
		rd->p = match;
		start = reader_pos(rd);
		end = start + len;
		if (start >= reach && end >= from)
			return end < limit ? end : limit;
		if (end > reach)
			reach = end;
		rd->p++;
	}
}

static uint64_t find_frame(struct tok_reader *rd, uint64_t from, uint64_t limit)
{
	struct tok_frame frame;

	rd->limit = rd->records->len;
	tok_reader_seek(rd, 0);
	while (reader_pos(rd) < from && tok_read_frame(rd, rd->limit, &frame))
		tok_reader_move(rd, frame.end);
	return MIN(reader_pos(rd), limit);
}

int tok_find_record(const struct tok_records *records, uint64_t from, uint64_t limit,
		    uint64_t *cut)
{
	uint8_t area[READER_AREA(SEARCH_SIZE, 1)];
	struct tok_reader rd = { .records = records, .area = area, .size = SEARCH_SIZE, .block = 1 };

	if (!records_are_valid(records) || limit > records->len)
		return -EINVAL;
	if (from >= limit)
		*cut = limit;
	else if (!from)
		*cut = 0;
	else if (records->mode == TOK_RECORD_JSONL)
		*cut = find_line(&rd, from, limit);
	else if (records->mode == TOK_RECORD_FRAMED)
		*cut = find_frame(&rd, from, limit);
	else
		*cut = find_separator(&rd, from, limit);
	return rd.err;
}

int tok_count_separators(const struct tok_records *records, uint64_t cut, uint64_t *nr)
{
	uint8_t area[READER_AREA(SEARCH_SIZE, 1)];
	struct tok_reader rd = {
		.records = records, .area = area, .size = SEARCH_SIZE, .block = 1, .limit = cut,
	};
	struct tok_separator sep;
	const uint8_t *match;
	size_t len;

	if (records->mode != TOK_RECORD_SEPARATOR || !records_are_valid(records) ||
	    cut > records->len)
		return -EINVAL;
	tok_separator_init(&sep, records->key, records->key_len);
	tok_reader_seek(&rd, 0);
	for (*nr = 0; (match = tok_separator_next(&sep, &rd, 0, &len)); ++*nr)
		rd.p = match + len;
	return rd.err;
}

static int find_cut(const struct tok_vocab *vocab, const struct tok_records *records, uint64_t from,
		    uint64_t limit, uint64_t *cut)
{
	uint8_t text[TOK_CUT_CONTEXT + MAX_CUT_STEP + TOK_CUT_CONTEXT];

	*cut = from ? limit : 0;
	for (size_t step = MIN_CUT_STEP; from && from < limit; from += step, step = MAX_CUT_STEP) {
		uint64_t low = from - MIN(from, TOK_CUT_CONTEXT);
		uint64_t high = MIN(from + step + TOK_CUT_CONTEXT, records->len);
		int ret = records->read(records->arg, low, text, high - low);
		size_t found;

		if (ret < 0)
			return ret;
		found = tok_find_cut(vocab, text, high - low, from - low,
				     (records->flags & ~TOK_NO_BOS) | (low ? TOK_FROM_CUT : 0) |
				     (high < records->len ? TOK_TO_CUT : 0));
		if (found != TOK_NO_CUT) {
			*cut = MIN(low + found, limit);
			break;
		}
	}
	return 0;
}

int tok_find_boundary(const struct tok_vocab *vocab, const struct tok_records *records,
		      uint64_t from, uint64_t limit, uint64_t *cut)
{
	if (records->mode == TOK_RECORD_NONE)
		return find_cut(vocab, records, from, limit, cut);
	return tok_find_record(records, from, limit, cut);
}

/* A part that holds no cut looks no further, so the parts of a huge record take linear time. */
int tok_find_part(const struct tok_vocab *vocab, const struct tok_records *records,
		  uint64_t *start, uint64_t *end, uint64_t limit)
{
	int ret = tok_find_boundary(vocab, records, *start, *end, start);

	return ret || *start == *end ? ret : tok_find_boundary(vocab, records, *end, limit, end);
}
