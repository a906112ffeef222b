// SPDX-License-Identifier: MIT
/* Where a text can be split between records. */
#include "records_separator.h"

/* Most records are short, and what is read beyond the cut is wasted. */
#define SEARCH_SIZE	(32UL << 10)

_Static_assert(2 * MAX_SEPARATOR <= TOK_CUT_CONTEXT, "a match and one that reaches into it");

static uint64_t find_line(struct tok_window *win, uint64_t from, uint64_t limit)
{
	win->limit = limit;
	tok_window_seek(win, from - 1);
	return tok_window_next_line(win) ? window_pos(win) : limit;
}

/*
 * A pass from the left misses a match only by taking an earlier one that reaches into it.  So
 * every pass takes a match that none reaches into, and is in step after it.  Such matches do
 * not overlap, and hence end in the order in which they begin.
 */
static uint64_t find_separator(struct tok_window *win, uint64_t from, uint64_t limit)
{
	const struct tok_records *records = win->records;
	struct tok_separator sep;
	uint64_t reach = 0;

	tok_separator_init(&sep, records->key, records->key_len);
	win->limit = records->len - limit > sep.crlf_len ? limit + sep.crlf_len : records->len;
	tok_window_seek(win, from > 2 * sep.crlf_len ? from - 2 * sep.crlf_len : 0);
	for (;;) {
		size_t len;
		const uint8_t *match = tok_separator_next(&sep, win, 0, &len);
		uint64_t start, end;

		if (!match)
			return limit;
		win->p = match;
		start = window_pos(win);
		end = start + len;
		if (start >= reach && end >= from)
			return end < limit ? end : limit;
		if (end > reach)
			reach = end;
		win->p++;
	}
}

int tok_find_record(const struct tok_records *records, uint64_t from, uint64_t limit,
		    uint64_t *cut)
{
	uint8_t buf[SEARCH_SIZE + WINDOW_PAD];
	struct tok_window win = { .records = records, .buf = buf, .size = SEARCH_SIZE };

	if (!records_are_valid(records) || limit > records->len)
		return -EINVAL;
	if (from >= limit)
		*cut = limit;
	else if (!from)
		*cut = 0;
	else if (records->mode == TOK_RECORD_JSONL)
		*cut = find_line(&win, from, limit);
	else
		*cut = find_separator(&win, from, limit);
	return win.err;
}
