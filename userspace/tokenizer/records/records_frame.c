// SPDX-License-Identifier: MIT
#include "records_frame.h"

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

static enum tok_record_kind scan_string(struct tok_reader *rd, const struct tok_frame *frame)
{
	if (frame->kind != TOK_FRAME_STRING)
		return TOK_RECORD_NOT_STRING;
	while (reader_pos(rd) < frame->end) {
		uint64_t left = frame->end - reader_pos(rd);
		size_t want = left < rd->size ? left : rd->size, valid;

		/* A character that the buffer's end cuts in two is whole in the next round. */
		reader_want(rd, want);
		valid = tok_valid_prefix(rd->isa, rd->p, min_size(want, reader_left(rd)));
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
