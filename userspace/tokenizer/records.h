/* SPDX-License-Identifier: MIT */
/*
 * A text that holds many documents: JSON lines, plain text with a separator, or the
 * framed rows of a table.  The device and the host both use this, which is why they agree.
 *
 * The text is read by position and in pieces, so a record of any length takes
 * bounded memory.  Functions return 0 or a negative errno.
 */
#ifndef BPE_TOKENIZER_RECORDS_H
#define BPE_TOKENIZER_RECORDS_H

#include <endian.h>
#include <string.h>

#include "tokenizer.h"

#define TOK_MAX_KEY	128

enum tok_record_mode {
	/* The text is one document.  Only the two searches below take this mode. */
	TOK_RECORD_NONE = 0,
	/*
	 * The key ends a record.  Matches are taken from left to right and do
	 * not overlap.  The key also matches with CR before each of its LFs
	 * that has none.  An empty record is blank.
	 */
	TOK_RECORD_SEPARATOR = 1,
	/*
	 * LF ends a record, which is white space or a JSON object, after a BOM
	 * if it has one.  The document is the string value of the object's last
	 * member that has the key for its name.
	 */
	TOK_RECORD_JSONL = 2,
	/*
	 * Each record is one frame, and stands for a row of a table.  There is no
	 * key.  This mode is never on the wire.
	 */
	TOK_RECORD_FRAMED = 3,
};

/* A frame is a header, which gives its kind and the number of bytes that follow. */
#define TOK_FRAME_HEADER	8

enum tok_frame_kind {
	TOK_FRAME_STRING = 1,	/* The bytes are the text. */
	TOK_FRAME_LIST = 2,	/* The bytes are one frame for each item. */
	TOK_FRAME_NULL = 3,	/* There are no bytes. */
	TOK_FRAME_OTHER = 4,	/* A value of another type.  There are no bytes. */
};

/* Writes the header of a frame that has @len bytes after it. */
static inline void tok_put_frame(void *header, enum tok_frame_kind kind, uint64_t len)
{
	uint64_t word = htole64(len << 8 | kind);

	memcpy(header, &word, TOK_FRAME_HEADER);
}

/* Returns the kind in a header, which may be no enum tok_frame_kind, and sets @len. */
static inline unsigned int tok_get_frame(const void *header, uint64_t *len)
{
	uint64_t word;

	memcpy(&word, header, TOK_FRAME_HEADER);
	*len = le64toh(word) >> 8;
	return le64toh(word) & 0xff;
}

/* What a record is.  The order is that of BPE_NVME_ENTRY_*, which starts at blank. */
enum tok_record_kind {
	TOK_RECORD_DOCUMENT,
	TOK_RECORD_BLANK,
	/* The rest are errors.  Plain text has none, and a frame only NOT_STRING and NOT_UTF8. */
	TOK_RECORD_SYNTAX,
	TOK_RECORD_TRUNCATED,
	TOK_RECORD_TRAILING,
	TOK_RECORD_ARRAY,
	TOK_RECORD_NOT_OBJECT,
	TOK_RECORD_TOO_DEEP,
	TOK_RECORD_NO_FIELD,
	TOK_RECORD_NOT_STRING,
	TOK_RECORD_NOT_UTF8,
	TOK_RECORD_SURROGATE,
};

/**
 * struct tok_records - a text, how it divides, and where its ids go
 * @mode: how it divides
 * @key: the separator, or the field's name in UTF-8
 * @key_len: from 1 to TOK_MAX_KEY, except for frames
 * @flags: TOK_SPECIAL or TOK_STRICT, and TOK_NO_BOS, for each document.  With TOK_RECORD_NONE,
 *	TOK_FROM_CUT and TOK_TO_CUT say that there is text before and after this, and
 *	tok_find_part() also takes TOK_PARTS.
 * @before: an id to put before each document and its BOS, or TOK_NO_ID
 * @after: an id to put after each document, or TOK_NO_ID
 * @sequences: Megatron's rules apply.  A list of strings is a document too, and each of
 *	its items is encoded like a whole text.  Each text that has ids, a BOS included,
 *	is a sequence.  @after ends the last sequence and @before, if any, begins the
 *	first, so a document without sequences has no ids at all.
 * @max_span: as in struct tok_stream
 * @len: bytes that @read can give
 * @stored_at: where position 0 lies in what @read reads from.  Most reads are of whole, aligned
 *	blocks of that, into aligned memory, so that direct I/O needs no copy.
 * @read: fills @buf with exactly the @len bytes at @pos
 * @write: takes the next ids, in order.  A record that is no document has none.
 * @sequence: with @sequences, follows the ids of each sequence but a document's last
 * @record: follows the ids of each record, which began at @pos.  @nr_ids leaves out
 *	those that @sequence has counted.
 * @uncut: takes the place of @record for a document with a stretch of over
 *	@max_span, some of whose ids and sequences may have been passed on.  If it is
 *	NULL, such a document stops the work.
 * @arg: passed to all five; a negative return from any stops the work
 */
struct tok_records {
	enum tok_record_mode mode;
	const void *key;
	size_t key_len;
	unsigned int flags;
	uint32_t before;
	uint32_t after;
	bool sequences;
	size_t max_span;
	uint64_t len;
	uint64_t stored_at;
	int (*read)(void *arg, uint64_t pos, void *buf, size_t len);
	int (*write)(void *arg, const uint32_t *ids, size_t nr);
	int (*sequence)(void *arg, uint64_t nr_ids);
	int (*record)(void *arg, uint64_t pos, enum tok_record_kind kind, uint64_t nr_ids);
	int (*uncut)(void *arg, uint64_t pos);
	void *arg;
};

/**
 * tok_find_record() - find where the text can be split between records
 * @records: of which only @mode, the key, @len, @read and @arg are used
 * @from: where to start looking
 * @limit: where to stop, at most @records->len
 * @cut: gets the first cut in [@from, @limit), or else @limit
 *
 * Position 0 is a cut.  So is the position after each LF of JSON lines, and
 * after each match of a separator that does not begin inside another match.
 * Whether a position is a cut depends only on the TOK_CUT_CONTEXT bytes to
 * either side, so parties that see different windows agree.  Frames are the
 * exception: each record's start is a cut, found by reading the headers from 0 on.
 *
 * Return: 0, -EINVAL for a bad mode, key or range, -EPROTO for a frame that has an
 * unknown kind or does not fit, or what @records->read failed with.
 */
int tok_find_record(const struct tok_records *records, uint64_t from, uint64_t limit,
		    uint64_t *cut);

/* Counts the separators before @cut, which is a cut.  It fails as tok_find_record() does. */
int tok_count_separators(const struct tok_records *records, uint64_t cut, uint64_t *nr);

/* As tok_find_record(), but with TOK_RECORD_NONE it finds the cuts of tok_find_cut(). */
int tok_find_boundary(const struct tok_vocab *vocab, const struct tok_records *records,
		      uint64_t from, uint64_t limit, uint64_t *cut);

/*
 * Moves both ends of the part from *@start to *@end forward to cuts, so that adjacent
 * parts join to the ids of one pass.  A part that holds no cut becomes empty.  The
 * search for its end stops at @limit, to which *@end is set if there is no cut before.
 */
int tok_find_part(const struct tok_vocab *vocab, const struct tok_records *records,
		  uint64_t *start, uint64_t *end, uint64_t limit);

/*
 * Encodes the records from @start to @end, each of which is a cut or the end of
 * the text, on the calling thread.  What follows the last LF or separator is a
 * record unless it is empty.  Fails as tok_encode() or a callback does, or with
 * -EINVAL or -EPROTO as above.  A list is read twice.  So is a text of more than
 * 256 KiB, which is streamed: only there can @records->max_span give -E2BIG.  A text
 * that changes between two reads may give -EIO.
 */
int tok_encode_records(struct tok_encoder *enc, const struct tok_records *records, uint64_t start,
		       uint64_t end);

#endif /* BPE_TOKENIZER_RECORDS_H */
