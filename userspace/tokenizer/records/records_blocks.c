// SPDX-License-Identifier: MIT
/* Blocks of sixteen bytes, for any processor. */
#include "records_blocks.h"
#include "tokenizer/base/bytes.h"
#include "tokenizer/base/unicode.h"

const uint8_t tok_simple_escape[256] = {
	['"'] = '"', ['\\'] = '\\', ['/'] = '/', ['b'] = '\b',
	['f'] = '\f', ['n'] = '\n', ['r'] = '\r', ['t'] = '\t',
};

static bool has_high_bit(u8x16 bytes)
{
	return bytes_first(bytes & 0x80) < sizeof(bytes);
}

/* Marks control characters, quotes and backslashes.  Flipping bit 1 makes a quote 0x20. */
static u8x16 special_bytes(u8x16 bytes)
{
	return (u8x16)(((u8x16)(bytes ^ 2) <= 0x20) | (bytes == '\\'));
}

static void copy_blocks(struct tok_copy *copy, const uint8_t *stop)
{
	const uint8_t *p = copy->p;
	uint8_t *out = copy->out;
	u8x16 seen = { 0 };

	while (stop - p > (ptrdiff_t)sizeof(u8x16)) {
		u8x16 bytes = bytes_load(p);
		size_t len = bytes_first(special_bytes(bytes));

		memcpy(out, &bytes, sizeof(bytes));
		seen |= bytes;
		p += len;
		out += len;
		if (len == sizeof(bytes))
			continue;
		if (*p != '\\' || !tok_simple_escape[p[1]])
			break;
		*out++ = tok_simple_escape[p[1]];
		p += 2;
	}
	*copy = (struct tok_copy){ p, out, has_high_bit(seen) };
}

void tok_copy_blocks(enum tok_isa isa __attribute__((unused)), struct tok_copy *copy,
		     const uint8_t *stop)
{
#ifdef __x86_64__
	if (isa != TOK_ISA_PLAIN) {
		tok_copy_blocks_avx2(copy, stop);
		return;
	}
#endif
	copy_blocks(copy, stop);
}

/* Whether each of the 16 bytes at @p may follow the three before it in UTF-8. */
static bool block_is_valid(const uint8_t *p)
{
	u8x16 byte = bytes_load(p), third = bytes_load(p - 3), first, second;

	if (!has_high_bit(byte | third))
		return true;
	first = bytes_load(p - 1);
	second = bytes_load(p - 2);
	return !has_high_bit((u8x16)UTF8_ERRORS(byte, first, second, third));
}

/* Passes the whole, valid characters that begin from @at up to @stop. */
static size_t pass_characters(const uint8_t *text, size_t len, size_t at, size_t stop)
{
	while (at < stop) {
		uint32_t code;
		size_t size = text[at] < 0x80 ? 1 : utf8_decode(text + at, len - at, &code);

		if (!size)
			break;
		at += size;
	}
	return at;
}

size_t tok_valid_prefix(enum tok_isa isa __attribute__((unused)), const uint8_t *text, size_t len)
{
	size_t at = pass_characters(text, len, 0, min_size(UTF8_MAX - 1, len));

	if (at < UTF8_MAX - 1)
		return at;
#ifdef __x86_64__
	if (isa != TOK_ISA_PLAIN)
		at = tok_valid_blocks_avx2(text, len, at);
#endif
	while (len - at >= sizeof(u8x16) && block_is_valid(text + at))
		at += sizeof(u8x16);
	/* The blocks may have ended inside a character. */
	do
		at--;
	while (utf8_is_tail(text[at]));
	return pass_characters(text, len, at, len);
}
