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
 * @rd: the text
 * @text: the first part of the field's last value, if that is a string
 * @field: where that value is
 * @verdict: the kind of the record, if the line turns out to be valid JSON
 * @is_field: the next value is the field's
 * @in_list: the field's value is a list, which is still open
 * @depth: the number of open objects and arrays
 * @closer: the closing bracket that each of them needs
 */
struct scan {
	struct tok_reader *rd;
	struct tok_string *text;
	struct tok_field *field;
	enum tok_record_kind verdict;
	bool is_field;
	bool in_list;
	unsigned int depth;
	uint8_t *closer;
};

/* The end of the text reads as LF. */
static uint8_t peek(struct tok_reader *rd)
{
	reader_want(rd, 2);
	return *rd->p;
}

static bool take(struct tok_reader *rd, uint8_t c)
{
	if (peek(rd) != c)
		return false;
	rd->p++;
	return true;
}

static uint8_t skip_space(struct tok_reader *rd)
{
	uint8_t c;

	for (c = peek(rd); c == ' ' || c == '\t' || c == '\r'; c = peek(rd))
		rd->p++;
	return c;
}

static enum tok_record_kind scan_word(struct tok_reader *rd, const char *word)
{
	for (; *word; word++)
		if (!take(rd, *word))
			return json_error(rd);
	return 0;
}

static bool take_digits(struct tok_reader *rd)
{
	bool any = false;

	for (; (uint8_t)(peek(rd) - '0') < 10; rd->p++)
		any = true;
	return any;
}

static enum tok_record_kind scan_number(struct tok_reader *rd)
{
	take(rd, '-');
	if (peek(rd) == 'I')
		return scan_word(rd, "Infinity");
	if (!take(rd, '0') && !take_digits(rd))
		return json_error(rd);
	if (take(rd, '.') && !take_digits(rd))
		return json_error(rd);
	if (!take(rd, 'e') && !take(rd, 'E'))
		return 0;
	if (!take(rd, '+'))
		take(rd, '-');
	return take_digits(rd) ? 0 : json_error(rd);
}

/* Skips the rest of an open string.  Sets *@flaw to its first flaw, unless that is set. */
static enum tok_record_kind skip_string(struct tok_reader *rd, enum tok_record_kind *flaw)
{
	uint8_t spare[SPARE_ROOM + STRING_SLACK];
	struct tok_string str = { .buf = spare, .room = SPARE_ROOM, .flaw = *flaw };
	enum tok_record_kind error;

	do
		error = tok_read_string(rd, &str);
	while (!error && !str.closed);
	*flaw = str.flaw;
	return error;
}

/* Keeps the first part of an open string in @str, and skips the rest. */
static enum tok_record_kind scan_string(struct tok_reader *rd, struct tok_string *str)
{
	enum tok_record_kind error;

	str->closed = false;
	str->flaw = 0;
	error = tok_read_string(rd, str);
	return error || str->closed ? error : skip_string(rd, &str->flaw);
}

static enum tok_record_kind scan_name(struct scan *scan)
{
	struct tok_reader *rd = scan->rd;
	const struct tok_records *records = rd->records;
	uint8_t buf[TOK_MAX_KEY + STRING_SLACK];
	struct tok_string name = { .buf = buf, .room = TOK_MAX_KEY };
	enum tok_record_kind error;

	skip_space(rd);
	if (!take(rd, '"'))
		return json_error(rd);
	error = scan_string(rd, &name);
	if (error)
		return error;
	scan->is_field = scan->depth == 1 && !name.flaw && name.len == records->key_len &&
			 !memcmp(buf, records->key, name.len);
	if (scan->is_field)
		scan->verdict = TOK_RECORD_NOT_STRING;
	skip_space(rd);
	return scan_word(rd, ":");
}

static enum tok_record_kind scan_scalar(struct scan *scan)
{
	struct tok_reader *rd = scan->rd;
	enum tok_record_kind error, flaw = 0;

	switch (peek(rd)) {
	case '"':
		rd->p++;
		if (!scan->is_field)
			return skip_string(rd, scan->in_list ? &scan->verdict : &flaw);
		*scan->field = (struct tok_field){ .pos = reader_pos(rd) };
		error = scan_string(rd, scan->text);
		scan->verdict = scan->text->flaw;
		return error;
	case 't':
		return scan_word(rd, "true");
	case 'f':
		return scan_word(rd, "false");
	case 'n':
		return scan_word(rd, "null");
	case 'N':
		return scan_word(rd, "NaN");
	default:
		return scan_number(rd);
	}
}

/* Scans the name before a value, if the innermost container is an object. */
static enum tok_record_kind begin_item(struct scan *scan)
{
	scan->is_field = false;
	scan->in_list &= scan->depth > 1;
	return scan->closer[scan->depth - 1] == '}' ? scan_name(scan) : 0;
}

/* Until an item shows otherwise, the list that has just been opened is a document. */
static void begin_list(struct scan *scan)
{
	*scan->field = (struct tok_field){ .pos = reader_pos(scan->rd), .is_list = true };
	scan->verdict = TOK_RECORD_DOCUMENT;
	scan->in_list = true;
}

/* Opens objects and arrays until it has scanned a scalar or found an empty one. */
static enum tok_record_kind descend(struct scan *scan)
{
	for (;;) {
		uint8_t c = skip_space(scan->rd), closer = c == '{' ? '}' : ']';
		enum tok_record_kind error;

		if (scan->in_list && c != '"' && !scan->verdict)
			scan->verdict = TOK_RECORD_NOT_STRING;
		if (c != '{' && c != '[')
			return scan_scalar(scan);
		if (scan->depth == MAX_DEPTH)
			return TOK_RECORD_TOO_DEEP;
		scan->rd->p++;
		scan->closer[scan->depth++] = closer;
		if (c == '[' && scan->is_field && scan->rd->records->sequences)
			begin_list(scan);
		if (skip_space(scan->rd) == closer)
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
		skip_space(scan->rd);
		if (take(scan->rd, ','))
			return begin_item(scan);
		if (!take(scan->rd, scan->closer[scan->depth - 1]))
			return json_error(scan->rd);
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
	return skip_space(scan->rd) == '\n' ? scan->verdict : TOK_RECORD_TRAILING;
}

static enum tok_record_kind scan_line(struct scan *scan)
{
	struct tok_reader *rd = scan->rd;

	reader_want(rd, strlen(UTF8_BOM));
	if (!memcmp(rd->p, UTF8_BOM, strlen(UTF8_BOM)))
		rd->p += strlen(UTF8_BOM);
	switch (skip_space(rd)) {
	case '{':
		return scan_object(scan);
	case '\n':
		return TOK_RECORD_BLANK;
	case '[':
		/* The array need not end on this line: the whole file may be one array. */
		return TOK_RECORD_ARRAY;
	default:
		if (scan_scalar(scan) || skip_space(rd) != '\n')
			return TOK_RECORD_SYNTAX;
		return TOK_RECORD_NOT_OBJECT;
	}
}

enum tok_record_kind tok_scan_line(struct tok_reader *rd, struct tok_string *text,
				   struct tok_field *field)
{
	uint8_t closer[MAX_DEPTH];
	struct scan scan = {
		.rd = rd,
		.text = text,
		.field = field,
		.verdict = TOK_RECORD_NO_FIELD,
		.closer = closer,
	};

	return scan_line(&scan);
}

int tok_next_item(struct tok_reader *rd)
{
	if (skip_space(rd) == ']')
		return 0;
	take(rd, ',');
	skip_space(rd);
	return take(rd, '"') ? 1 : -EIO;
}
