/* SPDX-License-Identifier: MIT */
/* A read buffer that slides over a text of records. */
#ifndef BPE_TOK_RECORDS_WINDOW_H
#define BPE_TOK_RECORDS_WINDOW_H

#include "tokenizer/base/util.h"
#include "tokenizer/records.h"

/* The data is followed by this many LFs, so a scan that stops at LF needs no bounds check. */
#define WINDOW_PAD	16

/**
 * struct tok_window - a buffer that slides over a text
 * @records: the text
 * @buf: has room for @size + WINDOW_PAD bytes
 * @size: the most that it holds
 * @p: the current position; sliding keeps the bytes from here to @end
 * @end: the end of what has been read
 * @next: the position of @end in the text
 * @limit: the position at which reading stops
 * @err: the error of a failed read.  The text then appears to end, so check this before using
 *	the result of a scan.
 */
struct tok_window {
	const struct tok_records *records;
	uint8_t *buf;
	size_t size;
	const uint8_t *p;
	const uint8_t *end;
	uint64_t next;
	uint64_t limit;
	int err;
};

static inline bool records_are_valid(const struct tok_records *records)
{
	return (records->mode == TOK_RECORD_SEPARATOR || records->mode == TOK_RECORD_JSONL) &&
	       records->key_len && records->key_len <= TOK_MAX_KEY;
}

/* Starts, or starts again, at @pos. */
void tok_window_seek(struct tok_window *win, uint64_t pos);

/* Moves the bytes from @win->p on to the front, and reads as many more as fit. */
void tok_window_slide(struct tok_window *win);

/* Moves past the next LF.  Without one it moves to the limit, and returns false. */
bool tok_window_next_line(struct tok_window *win);

static inline size_t window_left(const struct tok_window *win)
{
	return win->end - win->p;
}

static inline uint64_t window_pos(const struct tok_window *win)
{
	return win->next - window_left(win);
}

static inline bool window_is_last(const struct tok_window *win)
{
	return win->next >= win->limit || win->err;
}

/* Brings the next @len bytes into memory, or as many as the text has. */
static inline void window_want(struct tok_window *win, size_t len)
{
	if (unlikely(window_left(win) < len) && !window_is_last(win))
		tok_window_slide(win);
}

#endif /* BPE_TOK_RECORDS_WINDOW_H */
