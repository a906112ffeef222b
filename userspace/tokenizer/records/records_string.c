// SPDX-License-Identifier: MIT
/* JSON strings.  Nearly every byte of a corpus passes through here. */
#include "records_json.h"
#include "tokenizer/base/rune.h"

#define ESCAPE_LEN	6
/* The longest spelling of one character: a surrogate pair. */
#define MAX_SPELLING	(2 * ESCAPE_LEN)

/* Each digit's value plus one, so that 0 means "not a hex digit". */
static const uint8_t hex_digit[256] = {
	['0'] = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10,
	['A'] = 11, 12, 13, 14, 15, 16,
	['a'] = 11, 12, 13, 14, 15, 16,
};

/* The code that the \uXXXX at @p spells, or a negative number if that is not there. */
static inline int32_t escaped_code(const uint8_t *p)
{
	int32_t code = (hex_digit[p[2]] - 1) * 0x1000 | (hex_digit[p[3]] - 1) * 0x100 |
		       (hex_digit[p[4]] - 1) * 0x10 | (hex_digit[p[5]] - 1);

	return p[0] == '\\' && p[1] == 'u' ? code : -1;
}

static void note_flaw(struct tok_string *str, enum tok_record_kind flaw)
{
	if (!str->flaw)
		str->flaw = flaw;
}

/* Each take_*() reads at @p, writes at *@out, advances *@out and returns the bytes read. */
static inline size_t take_escape(struct tok_string *str, const uint8_t *p, uint8_t **out)
{
	int32_t code, low;

	if (tok_simple_escape[p[1]]) {
		*(*out)++ = tok_simple_escape[p[1]];
		return 2;
	}
	code = escaped_code(p);
	if (code < 0)
		return 0;
	if (likely((code & 0xf800) != 0xd800)) {
		*out += rune_put(code, *out);
		return ESCAPE_LEN;
	}
	low = escaped_code(p + ESCAPE_LEN);
	if (code >= 0xdc00 || low < 0xdc00 || low > 0xdfff) {
		note_flaw(str, TOK_RECORD_SURROGATE);
		return ESCAPE_LEN;
	}
	*out += rune_put(0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff)), *out);
	return MAX_SPELLING;
}

static inline size_t take_utf8(struct tok_string *str, const uint8_t *p, uint8_t **out)
{
	uint32_t code;
	size_t len = utf8_decode(p, UTF8_MAX, &code);

	if (unlikely(!len)) {
		note_flaw(str, TOK_RECORD_NOT_UTF8);
		return 1;
	}
	memcpy(*out, p, UTF8_MAX);
	*out += len;
	return len;
}

static inline size_t take_ascii(const uint8_t *p, uint8_t **out)
{
	if (*p < ' ' || *p == '"')
		return 0;
	*(*out)++ = *p;
	return 1;
}

/* The other take_*() do the same a character at a time, and take what this one leaves. */
static size_t take_blocks(const struct tok_reader *rd, struct tok_string *str, const uint8_t *p,
			  const uint8_t *stop, uint8_t **out)
{
	struct tok_copy copy = { .p = p, .out = *out };
	size_t len;

	tok_copy_blocks(rd->isa, &copy, stop);
	len = copy.p - p;
	*out = copy.out;
	if (!copy.not_ascii)
		return len;
	/* Give back the start of a character that the last block divides. */
	for (int i = 1; i < UTF8_MAX && len && utf8_is_tail(p[len]) && p[len - 1] >= 0x80; i++) {
		len--;
		--*out;
	}
	if (tok_valid_prefix(rd->isa, p, len) < len)
		note_flaw(str, TOK_RECORD_NOT_UTF8);
	return len;
}

/*
 * Copies the characters that begin before @stop.  The output is never longer than the input.
 * Returns false at a quote, a control character or a bad escape.
 */
static bool take_characters(struct tok_reader *rd, const uint8_t *stop, struct tok_string *str)
{
	uint8_t *out = str->buf + str->len;
	const uint8_t *p = rd->p;
	size_t len;

	do {
		if (*p == '\\')
			len = take_escape(str, p, &out);
		else if (*p < 0x80 && p[1] == '\\')
			len = take_ascii(p, &out);
		else
			len = take_blocks(rd, str, p, stop, &out) ?:
			      *p < 0x80 ? take_ascii(p, &out) : take_utf8(str, p, &out);
		p += len;
	} while (len && p < stop);
	rd->p = p;
	str->len = out - str->buf;
	return len;
}

/* Advances to the first invalid byte of the escape at @rd. */
static void enter_bad_escape(struct tok_reader *rd)
{
	if (*++rd->p != 'u')
		return;
	do
		rd->p++;
	while (hex_digit[*rd->p]);
}

enum tok_record_kind tok_read_string(struct tok_reader *rd, struct tok_string *str)
{
	for (str->len = 0; str->len <= str->room;) {
		size_t safe;

		/* Do not start a character that may extend past the end of the buffer. */
		reader_want(rd, MAX_SPELLING);
		safe = reader_left(rd) - (reader_is_last(rd) ? 0 : MAX_SPELLING - 1);
		if (take_characters(rd, rd->p + min_size(safe, str->room + 1 - str->len), str))
			continue;
		if (*rd->p == '"') {
			rd->p++;
			str->closed = true;
			break;
		}
		if (*rd->p == '\\')
			enter_bad_escape(rd);
		return json_error(rd);
	}
	return TOK_RECORD_DOCUMENT;
}
