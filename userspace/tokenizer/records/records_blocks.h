/* SPDX-License-Identifier: MIT */
/* What is done to nearly every byte of a corpus, a block of bytes at a time. */
#ifndef BPE_TOK_RECORDS_BLOCKS_H
#define BPE_TOK_RECORDS_BLOCKS_H

#include "tokenizer/base/util.h"
#include "tokenizer/split/split.h"

/* What a backslash and this byte stand for in JSON, or 0. */
extern const uint8_t tok_simple_escape[256];

/**
 * struct tok_copy - a JSON string that is being unescaped
 * @p: where to read next; never inside an escape, but perhaps inside a character
 * @out: where to write next
 * @not_ascii: set if there may be other bytes than ASCII among those that were copied
 */
struct tok_copy {
	const uint8_t *p;
	uint8_t *out;
	bool not_ascii;
};

/*
 * Copies unescaped bytes and simple escapes, but may end before any of them.  It reads nothing
 * from @stop on, and the output needs room for as many bytes as lie before @stop.
 */
void tok_copy_blocks(enum tok_isa isa, struct tok_copy *copy, const uint8_t *stop);

/* Returns how many of the @len bytes at @text are whole, valid characters of UTF-8. */
size_t tok_valid_prefix(enum tok_isa isa, const uint8_t *text, size_t len);

/*
 * Marks each of the vector @byte that may not follow the three bytes before it, of which @first
 * is the nearest.  The last three lines are for spellings that are too long, surrogates, and
 * codes above U+10FFFF.
 */
#define UTF8_ERRORS(byte, first, second, third)						\
	(((((first) >= 0xc0) | ((second) >= 0xe0) | ((third) >= 0xf0)) ^		\
	  (((byte) & 0xc0) == 0x80)) |							\
	 (((byte) & 0xfe) == 0xc0) | (((first) == 0xe0) & ((byte) <= 0x9f)) |		\
	 (((first) == 0xf0) & ((byte) <= 0x8f)) | (((first) == 0xed) & ((byte) >= 0xa0)) | \
	 (((first) == 0xf4) & ((byte) >= 0x90)) | ((byte) >= 0xf5))

/* records_x86.c.  The second returns the end of the valid blocks from @at, which is at least 3. */
void tok_copy_blocks_avx2(struct tok_copy *copy, const uint8_t *stop);
size_t tok_valid_blocks_avx2(const uint8_t *text, size_t len, size_t at);

#endif /* BPE_TOK_RECORDS_BLOCKS_H */
