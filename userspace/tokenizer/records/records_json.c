// SPDX-License-Identifier: MIT
/*
 * Checks a JSON line against the grammar of Python's json module.  Functions return the
 * kind of error, or TOK_RECORD_DOCUMENT, which is 0, if there is none.
 */
#include "records_json.h"
#include "tokenizer/base/unicode.h"

#define MAX_DEPTH	1024
/* The size of the buffer for strings that are skipped. */
#define SPARE_ROOM	1024

/**
 * struct scan - the state of scanning one line
 * @win: the text
 * @text: the first part of the field's last value, if that is a string
 * @pos: where that string began
 * @verdict: the kind of the record, if the line turns out to be valid JSON
 * @is_field: the next value is the field's
 * @depth: the number of open objects and arrays
 * @closer: the closing bracket that each of them needs
 */
struct scan {
	struct tok_window *win;
	struct tok_string *text;
	uint64_t pos;
	enum tok_record_kind verdict;
	bool is_field;
	unsigned int depth;
	uint8_t *closer;
};

/* The end of the text reads as LF. */
static uint8_t peek(struct tok_window *win)
{
	window_want(win, 2);
	return *win->p;
}

static bool take(struct tok_window *win, uint8_t c)
{
	if (peek(win) != c)
		return false;
	win->p++;
	return true;
}

static uint8_t skip_space(struct tok_window *win)
{
	uint8_t c;

	for (c = peek(win); c == ' ' || c == '\t' || c == '\r'; c = peek(win))
		win->p++;
	return c;
}

static enum tok_record_kind scan_word(struct tok_window *win, const char *word)
{
	for (; *word; word++)
		if (!take(win, *word))
			return json_error(win);
	return 0;
}

static bool take_digits(struct tok_window *win)
{
	bool any = false;

	for (; (uint8_t)(peek(win) - '0') < 10; win->p++)
		any = true;
	return any;
}

static enum tok_record_kind scan_number(struct tok_window *win)
{
	take(win, '-');
	if (peek(win) == 'I')
		return scan_word(win, "Infinity");
	if (!take(win, '0') && !take_digits(win))
		return json_error(win);
	if (take(win, '.') && !take_digits(win))
		return json_error(win);
	if (!take(win, 'e') && !take(win, 'E'))
		return 0;
	if (!take(win, '+'))
		take(win, '-');
	return take_digits(win) ? 0 : json_error(win);
}

/* Skips the rest of an open string.  Sets *@flaw to its first flaw, unless that is set. */
static enum tok_record_kind skip_string(struct tok_window *win, enum tok_record_kind *flaw)
{
	uint8_t spare[SPARE_ROOM + STRING_SLACK];
	struct tok_string str = { .buf = spare, .room = SPARE_ROOM, .flaw = *flaw };
	enum tok_record_kind error;

	do
		error = tok_read_string(win, &str);
	while (!error && !str.closed);
	*flaw = str.flaw;
	return error;
}

/* Keeps the first part of an open string in @str, and skips the rest. */
static enum tok_record_kind scan_string(struct tok_window *win, struct tok_string *str)
{
	enum tok_record_kind error;

	str->closed = false;
	str->flaw = 0;
	error = tok_read_string(win, str);
	return error || str->closed ? error : skip_string(win, &str->flaw);
}

static enum tok_record_kind scan_name(struct scan *scan)
{
	struct tok_window *win = scan->win;
	const struct tok_records *records = win->records;
	uint8_t buf[TOK_MAX_KEY + STRING_SLACK];
	struct tok_string name = { .buf = buf, .room = TOK_MAX_KEY };
	enum tok_record_kind error;

	skip_space(win);
	if (!take(win, '"'))
		return json_error(win);
	error = scan_string(win, &name);
	if (error)
		return error;
	scan->is_field = scan->depth == 1 && !name.flaw && name.len == records->key_len &&
			 !memcmp(buf, records->key, name.len);
	if (scan->is_field)
		scan->verdict = TOK_RECORD_NOT_STRING;
	skip_space(win);
	return scan_word(win, ":");
}

static enum tok_record_kind scan_scalar(struct scan *scan)
{
	struct tok_window *win = scan->win;
	enum tok_record_kind error, flaw = 0;

	switch (peek(win)) {
	case '"':
		win->p++;
		if (!scan->is_field)
			return skip_string(win, &flaw);
		scan->pos = window_pos(win);
		error = scan_string(win, scan->text);
		scan->verdict = scan->text->flaw;
		return error;
	case 't':
		return scan_word(win, "true");
	case 'f':
		return scan_word(win, "false");
	case 'n':
		return scan_word(win, "null");
	case 'N':
		return scan_word(win, "NaN");
	default:
		return scan_number(win);
	}
}

/* Scans the name before a value, if the innermost container is an object. */
static enum tok_record_kind begin_item(struct scan *scan)
{
	scan->is_field = false;
	return scan->closer[scan->depth - 1] == '}' ? scan_name(scan) : 0;
}

/* Opens objects and arrays until it has scanned a scalar or found an empty one. */
static enum tok_record_kind descend(struct scan *scan)
{
	for (;;) {
		uint8_t c = skip_space(scan->win), closer = c == '{' ? '}' : ']';
		enum tok_record_kind error;

		if (c != '{' && c != '[')
			return scan_scalar(scan);
		if (scan->depth == MAX_DEPTH)
			return TOK_RECORD_TOO_DEEP;
		scan->win->p++;
		scan->closer[scan->depth++] = closer;
		if (skip_space(scan->win) == closer)
			return 0;
		error = begin_item(scan);
		if (error)
			return error;
	}
}

/* Closes objects and arrays until another value is expected, or all are closed. */
static enum tok_record_kind ascend(struct scan *scan)
{
	for (; scan->depth; scan->depth--) {
		skip_space(scan->win);
		if (take(scan->win, ','))
			return begin_item(scan);
		if (!take(scan->win, scan->closer[scan->depth - 1]))
			return json_error(scan->win);
	}
	return 0;
}

static enum tok_record_kind scan_object(struct scan *scan)
{
	enum tok_record_kind error;

	do {
		error = descend(scan);
		if (!error)
			error = ascend(scan);
		if (error)
			return error;
	} while (scan->depth);
	return skip_space(scan->win) == '\n' ? scan->verdict : TOK_RECORD_TRAILING;
}

static enum tok_record_kind scan_line(struct scan *scan)
{
	struct tok_window *win = scan->win;

	window_want(win, strlen(UTF8_BOM));
	if (!memcmp(win->p, UTF8_BOM, strlen(UTF8_BOM)))
		win->p += strlen(UTF8_BOM);
	switch (skip_space(win)) {
	case '{':
		return scan_object(scan);
	case '\n':
		return TOK_RECORD_BLANK;
	case '[':
		/* The array need not end on this line: the whole file may be one array. */
		return TOK_RECORD_ARRAY;
	default:
		if (scan_scalar(scan) || skip_space(win) != '\n')
			return TOK_RECORD_SYNTAX;
		return TOK_RECORD_NOT_OBJECT;
	}
}

enum tok_record_kind tok_scan_line(struct tok_window *win, struct tok_string *text, uint64_t *pos)
{
	uint8_t closer[MAX_DEPTH];
	struct scan scan = {
		.win = win,
		.text = text,
		.verdict = TOK_RECORD_NO_FIELD,
		.closer = closer,
	};
	enum tok_record_kind kind = scan_line(&scan);

	*pos = scan.pos;
	return kind;
}
