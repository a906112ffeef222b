// SPDX-License-Identifier: MIT
#include "records_frame.h"
#include "tokenizer/base/bytes.h"
#include "tokenizer/base/unicode.h"

bool tok_read_frame(struct tok_reader *rd, uint64_t limit, struct tok_frame *frame)
{
	unsigned int kind;
	uint64_t len;

	reader_want(rd, TOK_FRAME_HEADER);
	if (rd->err)
		return false;
	/* A header that is cut short runs into the buffer's padding, and is refused below. */
	kind = tok_get_frame(rd->p, &len);
	frame->start = reader_pos(rd) + TOK_FRAME_HEADER;
	if (kind < TOK_FRAME_STRING || kind > TOK_FRAME_OTHER || frame->start > limit ||
	    len > limit - frame->start) {
		rd->err = -EPROTO;
		return false;
	}
	frame->kind = kind;
	frame->end = frame->start + len;
	rd->p += TOK_FRAME_HEADER;
	return true;
}

static bool has_high_bit(u8x16 bytes)
{
	return bytes_first(bytes & 0x80) < sizeof(bytes);
}

/* Whether each of the 16 bytes at @p may follow the three before it in UTF-8. */
static bool block_is_valid(const uint8_t *p)
{
	u8x16 byte = bytes_load(p), third = bytes_load(p - 3), first, second, bad;

	if (!has_high_bit(byte | third))
		return true;
	first = bytes_load(p - 1);
	second = bytes_load(p - 2);
	bad = (u8x16)(((first >= 0xc0) | (second >= 0xe0) | (third >= 0xf0)) ^
		      ((byte & 0xc0) == 0x80));
	/* These are spellings that are too long, surrogates, and codes above U+10FFFF. */
	bad |= (u8x16)(((byte & 0xfe) == 0xc0) | ((first == 0xe0) & (byte <= 0x9f)) |
		       ((first == 0xf0) & (byte <= 0x8f)) | ((first == 0xed) & (byte >= 0xa0)) |
		       ((first == 0xf4) & (byte >= 0x90)) | (byte >= 0xf5));
	return !has_high_bit(bad);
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

/* Returns how many of the @len bytes at @text are whole, valid characters. */
static size_t valid_prefix(const uint8_t *text, size_t len)
{
	size_t at = pass_characters(text, len, 0, min_size(UTF8_MAX - 1, len));

	if (at < UTF8_MAX - 1)
		return at;
	while (len - at >= sizeof(u8x16) && block_is_valid(text + at))
		at += sizeof(u8x16);
	/* The blocks may have ended inside a character. */
	do
		at--;
	while (utf8_is_tail(text[at]));
	return pass_characters(text, len, at, len);
}

static enum tok_record_kind scan_string(struct tok_reader *rd, const struct tok_frame *frame)
{
	if (frame->kind != TOK_FRAME_STRING)
		return TOK_RECORD_NOT_STRING;
	while (reader_pos(rd) < frame->end) {
		uint64_t left = frame->end - reader_pos(rd);
		size_t want = left < rd->size ? left : rd->size, valid;

		/* A character that the buffer's end cuts in two is whole in the next round. */
		reader_want(rd, want);
		valid = valid_prefix(rd->p, min_size(want, reader_left(rd)));
		if (!valid)
			return TOK_RECORD_NOT_UTF8;
		rd->p += valid;
	}
	return TOK_RECORD_DOCUMENT;
}

enum tok_record_kind tok_scan_frame(struct tok_reader *rd, const struct tok_frame *frame)
{
	enum tok_record_kind kind = TOK_RECORD_DOCUMENT;
	struct tok_frame item;

	if (frame->kind != TOK_FRAME_LIST || !rd->records->sequences)
		return scan_string(rd, frame);
	while (!kind && reader_pos(rd) < frame->end && tok_read_frame(rd, frame->end, &item))
		kind = scan_string(rd, &item);
	return kind;
}
