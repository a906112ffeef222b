// SPDX-License-Identifier: MIT
/* Reading ids, in the text or the bin format. */
#include <endian.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "cli.h"

/* The count and one id: enough to tell the formats apart. */
#define HEAD_SIZE	8
#define UNFINISHED	UINT32_MAX
#define WRONG_VOCAB	"is not in the vocabulary; was it made with another one?"

enum encoding {
	UTF8,
	UTF16LE,
	UTF16BE,
};

struct reader {
	const struct input *in;
	id_fn take;
	void *arg;
	bool at_end;
	int status;		/* non-zero after a read error, which has been reported */
	size_t pos, len;
	unsigned char buffer[64 << 10];

	/* For text: the character under the cursor, or EOF, and where it is. */
	enum encoding encoding;
	int c;
	uint64_t line, column;
};

/* Reads until the buffer holds @need bytes.  Returns false if the input ends first. */
static bool refill(struct reader *r, size_t need)
{
	memmove(r->buffer, r->buffer + r->pos, r->len - r->pos);
	r->len -= r->pos;
	r->pos = 0;
	while (r->len < need && !r->at_end) {
		ssize_t n = input_read(r->in->fd, r->buffer + r->len, sizeof(r->buffer) - r->len);

		if (n > 0) {
			r->len += n;
		} else {
			r->status = n ? errno_failure(r->in->name) : 0;
			r->at_end = true;
		}
	}
	return r->len >= need;
}

static bool have(struct reader *r, size_t need)
{
	return r->len - r->pos >= need || refill(r, need);
}

static bool next_u32(struct reader *r, uint32_t *value)
{
	if (!have(r, sizeof(*value)))
		return false;
	memcpy(value, r->buffer + r->pos, sizeof(*value));
	*value = le32toh(*value);
	r->pos += sizeof(*value);
	return true;
}

static int read_bin(struct reader *r)
{
	const char *name = r->in->name;
	uint32_t count, id;

	if (!next_u32(r, &count))
		return r->status ?: failure("%s: too short for the bin format's count", name);
	if (count == UNFINISHED)
		return failure("%s: this result was never finished; encode the text again", name);
	for (uint32_t i = 0; i < count; i++) {
		int status;

		if (!next_u32(r, &id))
			return r->status ?:
			       failure("%s: ends after %u of %u ids: cut short, or not in the bin format",
				       name, i, count);
		status = r->take(r->arg, id);
		if (status == ID_UNKNOWN)
			return failure("%s: byte %" PRIu64 ": id %u " WRONG_VOCAB, name,
				       (i + UINT64_C(1)) * sizeof(id), id);
		if (status)
			return status;
	}
	if (have(r, 1))
		return failure("%s: has more data after its %u ids: not a single result in the bin format",
			       name, count);
	return r->status;
}

static int unit_at(const unsigned char *p, enum encoding encoding)
{
	if (encoding == UTF8)
		return p[0];
	return encoding == UTF16LE ? p[0] | p[1] << 8 : p[0] << 8 | p[1];
}

static void advance(struct reader *r)
{
	size_t width = r->encoding == UTF8 ? 1 : 2;

	if (r->c == '\n') {
		r->line++;
		r->column = 0;
	}
	r->column++;
	if (have(r, width)) {
		r->c = unit_at(r->buffer + r->pos, r->encoding);
		r->pos += width;
	} else {
		/* An incomplete character must not be mistaken for the end of the input. */
		r->c = r->pos < r->len ? 0xfffd : EOF;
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

static void skip_space(struct reader *r)
{
	while (is_space(r->c))
		advance(r);
}

static int unexpected(const struct reader *r)
{
	char what[16] = "end of input";

	if (r->status)
		return EXIT_FAILURE;
	if (r->c != EOF)
		snprintf(what, sizeof(what), is_graphic(r->c) ? "'%c'" : "character %#x", r->c);
	return failure("%s:%" PRIu64 ":%" PRIu64
		       ": unexpected %s; ids are decimal numbers between white space, or a list such as [1, 2]",
		       r->in->name, r->line, r->column, what);
}

static int read_number(struct reader *r)
{
	uint64_t id = 0, column = r->column;
	int status;

	for (; r->c >= '0' && r->c <= '9'; advance(r)) {
		id = id * 10 + (r->c - '0');
		if (id > UINT32_MAX)
			return failure("%s:%" PRIu64 ":%" PRIu64 ": number too large for an id",
				       r->in->name, r->line, column);
	}
	if (r->column == column)
		return unexpected(r);
	status = r->take(r->arg, id);
	if (status == ID_UNKNOWN)
		return failure("%s:%" PRIu64 ":%" PRIu64 ": id %" PRIu64 " " WRONG_VOCAB,
			       r->in->name, r->line, column, id);
	return status;
}

/*
 * Reads a list as Python, JSON and NumPy print it.  Commas are allowed only inside
 * brackets, because elsewhere 1,234 could be one id or two.
 */
static int read_list(struct reader *r)
{
	advance(r);
	for (skip_space(r); r->c != ']'; skip_space(r)) {
		if (read_number(r))
			return EXIT_FAILURE;
		skip_space(r);
		if (r->c == ',')
			advance(r);
	}
	advance(r);
	return 0;
}

static int read_text(struct reader *r)
{
	r->line = 1;
	advance(r);
	for (skip_space(r); r->c != EOF; skip_space(r))
		if (r->c == '[' ? read_list(r) : read_number(r))
			return EXIT_FAILURE;
	return r->status;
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

static void detect_encoding(struct reader *r)
{
	if (is_utf16(r, UTF16LE))
		r->encoding = UTF16LE;
	else if (is_utf16(r, UTF16BE))
		r->encoding = UTF16BE;
}

static void skip_bom(struct reader *r)
{
	if (r->encoding != UTF8 && unit_at(r->buffer, r->encoding) == 0xfeff)
		r->pos = 2;
	else if (r->len >= 3 && !memcmp(r->buffer, "\xef\xbb\xbf", 3))
		r->pos = 3;
}

/*
 * The bin format's count can look like digits, but its first 8 bytes always hold a NUL:
 * the top byte of the first id, or a count of 0.
 */
static bool is_bin(const struct reader *r)
{
	return r->encoding == UTF8 && memchr(r->buffer, 0, MIN(r->len, HEAD_SIZE));
}

int read_ids(const struct input *in, enum format format, id_fn take, void *arg)
{
	struct reader r = { .in = in, .take = take, .arg = arg };

	refill(&r, HEAD_SIZE);
	detect_encoding(&r);
	if (format == FORMAT_BIN || (format == FORMAT_DETECT && is_bin(&r)))
		return read_bin(&r);
	skip_bom(&r);
	return read_text(&r);
}
