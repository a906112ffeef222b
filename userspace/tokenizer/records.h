/* SPDX-License-Identifier: MIT */
/*
 * A text that holds many documents: JSON lines, or plain text with a separator.
 * The device and the host both use this, which is why they agree.
 *
 * The text is read by position and in pieces, so a record of any length takes
 * bounded memory.  Functions return 0 or a negative errno.
 */
#ifndef BPE_TOKENIZER_RECORDS_H
#define BPE_TOKENIZER_RECORDS_H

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
};

/* What a record is.  The order is that of BPE_NVME_ENTRY_*, which starts at blank. */
enum tok_record_kind {
	TOK_RECORD_DOCUMENT,
	TOK_RECORD_BLANK,
	/* The rest are errors, which only JSON lines have. */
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
 * @key_len: from 1 to TOK_MAX_KEY
 * @flags: TOK_SPECIAL or TOK_STRICT, and TOK_NO_BOS, for each document.  With TOK_RECORD_NONE,
 *	TOK_FROM_CUT and TOK_TO_CUT say that there is text before and after this, and
 *	tok_find_part() also takes TOK_PARTS.
 * @before: an id to put before each document and its BOS, or TOK_NO_ID
 * @after: an id to put after each document, or TOK_NO_ID
 * @max_span: as in struct tok_stream
 * @len: bytes that @read can give
 * @read: fills @buf with exactly the @len bytes at @pos
 * @write: takes the next ids, in order.  A record that is no document has none.
 * @record: follows the ids of each record, which began at @pos
 * @uncut: takes the place of @record for a document with a stretch of over
 *	@max_span, some of whose ids may have been written.  If it is NULL, such a
 *	document stops the work.
 * @arg: passed to all four; a negative return from any stops the work
 */
struct tok_records {
	enum tok_record_mode mode;
	const void *key;
	size_t key_len;
	unsigned int flags;
	uint32_t before;
	uint32_t after;
	size_t max_span;
	uint64_t len;
	int (*read)(void *arg, uint64_t pos, void *buf, size_t len);
	int (*write)(void *arg, const uint32_t *ids, size_t nr);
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
 * either side, so parties that see different windows agree.
 *
 * Return: 0, -EINVAL for a bad mode, key or range, or what @records->read failed with.
 */
int tok_find_record(const struct tok_records *records, uint64_t from, uint64_t limit,
		    uint64_t *cut);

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
 * -EINVAL as above.  A document of more than 256 KiB is read twice and streamed:
 * only there can @records->max_span give -E2BIG, or a text that changes -EIO.
 */
int tok_encode_records(struct tok_encoder *enc, const struct tok_records *records, uint64_t start,
		       uint64_t end);

#endif /* BPE_TOKENIZER_RECORDS_H */
