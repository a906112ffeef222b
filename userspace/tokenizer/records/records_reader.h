/* SPDX-License-Identifier: MIT */
/* A read buffer that slides over a text of records. */
#ifndef BPE_TOK_RECORDS_READER_H
#define BPE_TOK_RECORDS_READER_H

#include "records_blocks.h"
#include "tokenizer/records.h"

/* The data is followed by this many LFs, so a scan that stops at LF needs no bounds check. */
#define READER_PAD	16
/* The bytes that a reader needs, in order to hold @size and to read whole blocks. */
#define READER_AREA(size, block)	((size) + 2 * (block) + READER_PAD)

/**
 * struct tok_reader - a buffer that slides over a text
 * @records: the text
 * @isa: the instructions with which to scan it
 * @area: has room for READER_AREA(@size, @block) bytes
 * @size: how much sliding brings into memory, at the least
 * @block: the power of two to which reads are aligned
 * @buf: the start of what has been read
 * @p: the current position; sliding keeps the bytes from here to @end
 * @end: the end of what has been read
 * @next: the position of @end in the text
 * @limit: the position at which reading stops
 * @err: the error of a failed read.  The text then appears to end, so check this before using
 *	the result of a scan.
 */
struct tok_reader {
	const struct tok_records *records;
	enum tok_isa isa;
	uint8_t *area;
	size_t size;
	size_t block;
	uint8_t *buf;
	const uint8_t *p;
	const uint8_t *end;
	uint64_t next;
	uint64_t limit;
	int err;
};

static inline bool records_are_valid(const struct tok_records *records)
{
	if (records->mode == TOK_RECORD_FRAMED)
		return true;
	return (records->mode == TOK_RECORD_SEPARATOR || records->mode == TOK_RECORD_JSONL) &&
	       records->key_len && records->key_len <= TOK_MAX_KEY;
}

/* Starts, or starts again, at @pos. */
void tok_reader_seek(struct tok_reader *rd, uint64_t pos);

/* Moves to @pos, and keeps the buffer's contents if @pos lies in them. */
void tok_reader_move(struct tok_reader *rd, uint64_t pos);

/* Moves the bytes from @rd->p on to the front, and reads as many more as fit. */
void tok_reader_slide(struct tok_reader *rd);

/* Moves past the next LF.  Without one it moves to the limit, and returns false. */
bool tok_reader_next_line(struct tok_reader *rd);

static inline size_t reader_left(const struct tok_reader *rd)
{
	return rd->end - rd->p;
}

static inline uint64_t reader_pos(const struct tok_reader *rd)
{
	return rd->next - reader_left(rd);
}

static inline bool reader_is_last(const struct tok_reader *rd)
{
	return rd->next >= rd->limit || rd->err;
}

/* Brings the next @len bytes into memory, or as many as the text has. */
static inline void reader_want(struct tok_reader *rd, size_t len)
{
	if (unlikely(reader_left(rd) < len) && !reader_is_last(rd))
		tok_reader_slide(rd);
}

#endif /* BPE_TOK_RECORDS_READER_H */
