// SPDX-License-Identifier: MIT
/* Reading ids that are written as text: plain numbers, or what Python and JSON print. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "ids.h"

/* The bin format's count and one id: enough to tell it from text. */
#define HEAD_SIZE	8
#define MAX_DEPTH	16
#define NAME_SIZE	32
#define PLACE		"%s:%" PRIu64 ":%" PRIu64 ": "
#define EXPECTED	"ids are decimal numbers between white space, or a list such as [1, 2]"

enum encoding {
	UTF8,
	UTF16LE,
	UTF16BE,
};

/* The character under the cursor, or EOF, and where it is. */
struct cursor {
	struct reader *r;
	enum encoding encoding;
	bool seems_binary;
	int c;
	uint64_t line, column;
};

static int unit_at(const unsigned char *p, enum encoding encoding)
{
	if (encoding == UTF8)
		return p[0];
	return encoding == UTF16LE ? p[0] | p[1] << 8 : p[0] << 8 | p[1];
}

static void advance(struct cursor *at)
{
	size_t width = at->encoding == UTF8 ? 1 : 2;
	struct reader *r = at->r;

	if (at->c == '\n') {
		at->line++;
		at->column = 0;
	}
	at->column++;
	if (reader_has(r, width)) {
		at->c = unit_at(r->buffer + r->pos, at->encoding);
		r->pos += width;
	} else {
		/* An incomplete character must not be mistaken for the end of the input. */
		at->c = r->pos < r->len ? 0xfffd : EOF;
		r->pos = r->len;
	}
}

static bool is_space(int c)
{
	return c == ' ' || (c >= '\t' && c <= '\r');
}

static bool is_graphic(int c)
{
	return c > ' ' && c <= '~';
}

static bool is_letter(int c)
{
	return is_graphic(c) && isalpha(c);
}

static void skip_space(struct cursor *at)
{
	while (is_space(at->c))
		advance(at);
}

static int unexpected(const struct cursor *at)
{
	char what[24] = "end of input";

	if (at->r->status)
		return EXIT_FAILURE;
	if (at->c != EOF)
		snprintf(what, sizeof(what), is_graphic(at->c) ? "'%c'" : "character %#x", at->c);
	return failure(PLACE "unexpected %s; " EXPECTED "%s", at->r->in->name, at->line, at->column,
		       what, at->seems_binary ? MAYBE_RAW : "");
}

static int read_number(struct cursor *at)
{
	uint64_t id = 0, column = at->column;
	const struct reader *r = at->r;
	int status;

	for (; at->c >= '0' && at->c <= '9'; advance(at)) {
		id = id * 10 + (at->c - '0');
		if (id > UINT32_MAX)
			return failure(PLACE "number too large for an id", r->in->name, at->line,
				       column);
	}
	if (at->column == column)
		return unexpected(at);
	status = r->take(r->arg, &(uint32_t){ id }, 1);
	if (status == ID_UNKNOWN)
		return failure(PLACE "id %" PRIu64 " " WRONG_VOCAB, r->in->name, at->line, column, id);
	return status;
}

static int read_value(struct cursor *at, unsigned int depth);

/* NumPy and torch print "..." in place of the middle of a long array. */
static int refuse_dot(struct cursor *at)
{
	const struct cursor dot = *at;

	advance(at);
	if (at->c != '.')
		return unexpected(&dot);
	return failure(PLACE "\"...\" stands for ids that were not printed; print tolist() instead",
		       at->r->in->name, dot.line, dot.column);
}

/*
 * Reads a list or a tuple as Python, JSON and NumPy print it.  Commas are allowed only inside
 * brackets, because elsewhere 1,234 could be one id or two.
 */
static int read_list(struct cursor *at, unsigned int depth)
{
	int close = at->c == '[' ? ']' : ')';

	advance(at);
	for (skip_space(at); at->c != close; skip_space(at)) {
		if (at->c == '.' ? refuse_dot(at) : read_value(at, depth + 1))
			return EXIT_FAILURE;
		skip_space(at);
		if (at->c == ',')
			advance(at);
	}
	advance(at);
	return 0;
}

/* Moves past a dotted name, and keeps the start of its last word. */
static void read_name(struct cursor *at, char name[NAME_SIZE])
{
	size_t len = 0;

	for (; is_graphic(at->c) && (isalnum(at->c) || strchr("._", at->c)); advance(at)) {
		if (at->c == '.')
			len = 0;
		else if (len < NAME_SIZE - 1)
			name[len++] = (char)at->c;
	}
	name[len] = '\0';
}

/* Other calls, such as torch.Size([1, 3]) or range(3), hold numbers that are not ids. */
static bool holds_ids(const char *name)
{
	static const char *const names[] = {
		"Ids", "array", "asarray", "memmap", "tensor", "Tensor", "IntTensor", "LongTensor",
		"int16", "int32", "int64", "uint16", "uint32", "uint64",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcmp(name, names[i]))
			return true;
	return false;
}

/* Moves past an argument such as dtype=uint16, device='cuda:0' or shape=(1, 3). */
static int skip_keyword(struct cursor *at)
{
	char name[NAME_SIZE];
	uint64_t open = 0;

	if (!is_letter(at->c))
		return unexpected(at);
	read_name(at, name);
	if (at->c != '=')
		return unexpected(at);
	for (; open || (at->c != ',' && at->c != ')'); advance(at)) {
		if (at->c == EOF || at->c == '[')
			return unexpected(at);
		open += (at->c == '(') - (at->c == ')');
	}
	return 0;
}

/* Reads such as tensor([1, 2], device='cuda:0') or np.int64(1). */
static int read_call(struct cursor *at, unsigned int depth)
{
	const struct cursor start = *at;
	char name[NAME_SIZE];

	read_name(at, name);
	if (at->c != '(' || !holds_ids(name))
		return unexpected(&start);
	advance(at);
	skip_space(at);
	if (read_value(at, depth + 1))
		return EXIT_FAILURE;
	for (skip_space(at); at->c == ',';) {
		advance(at);
		skip_space(at);
		if (at->c != ')' && skip_keyword(at))
			return EXIT_FAILURE;
	}
	if (at->c != ')')
		return unexpected(at);
	advance(at);
	return 0;
}

static int read_value(struct cursor *at, unsigned int depth)
{
	if (depth > MAX_DEPTH)
		return failure(PLACE "lists are nested too deeply", at->r->in->name, at->line,
			       at->column);
	if (at->c == '[' || at->c == '(')
		return read_list(at, depth);
	return is_letter(at->c) ? read_call(at, depth) : read_number(at);
}

/*
 * Windows shells write redirected output as UTF-16.  The bin format cannot be mistaken
 * for it: the upper half of an id below 9 << 16 is neither white space nor a printable
 * character.
 */
static bool is_utf16(const struct reader *r, enum encoding encoding)
{
	size_t len = MIN(r->len, HEAD_SIZE);

	for (size_t i = 0; i + 1 < len; i += 2) {
		int c = unit_at(r->buffer + i, encoding);

		if (!is_space(c) && !is_graphic(c) && (i || c != 0xfeff))
			return false;
	}
	return len >= 2;
}

static enum encoding encoding_of(const struct reader *r)
{
	if (is_utf16(r, UTF16LE))
		return UTF16LE;
	return is_utf16(r, UTF16BE) ? UTF16BE : UTF8;
}

static void skip_bom(struct reader *r, enum encoding encoding)
{
	if (encoding != UTF8 && unit_at(r->buffer, encoding) == 0xfeff)
		r->pos = 2;
	else if (r->len >= 3 && !memcmp(r->buffer, "\xef\xbb\xbf", 3))
		r->pos = 3;
}

/*
 * The bin format's count can look like digits, but its first 8 bytes always hold a NUL:
 * the top byte of the first id, or a count of 0.
 */
bool looks_like_text(const struct reader *r)
{
	return encoding_of(r) != UTF8 || !memchr(r->buffer, 0, MIN(r->len, HEAD_SIZE));
}

/* Whether the buffer has a control code, or does not begin with ASCII. */
static bool seems_binary(const struct reader *r)
{
	for (size_t i = 0; i < r->len; i++)
		if ((r->buffer[i] < ' ' && !is_space(r->buffer[i])) ||
		    (i < HEAD_SIZE && r->buffer[i] > '~'))
			return true;
	return false;
}

int read_text(struct reader *r)
{
	struct cursor at = { .r = r, .encoding = encoding_of(r), .line = 1 };

	skip_bom(r, at.encoding);
	at.seems_binary = !r->pos && seems_binary(r);
	advance(&at);
	for (skip_space(&at); at.c != EOF; skip_space(&at))
		if (read_value(&at, 0))
			return EXIT_FAILURE;
	return r->status;
}
