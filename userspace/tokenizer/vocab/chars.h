/* SPDX-License-Identifier: MIT */
/*
 * The tokens that merging starts from, for characters of two and three bytes.
 *
 * On such text, a byte-level model spends most of its merges on assembling characters.
 * The merges inside a character can be done in advance if no other merge could have come
 * between them, which needs two conditions.
 *
 * First, no merge of lower rank joins a part of the character to the byte beside it.
 * Merges of higher rank do not matter, because one of the character's own is always
 * available and wins.  Second, no merge of lower rank uses the token that they produce,
 * so producing it early does not let any merge happen sooner.
 */
#ifndef BPE_TOK_CHARS_H
#define BPE_TOK_CHARS_H

#include "pairs.h"

#define CHARS_MAX	0x10000
#define CHAR_NO_ID	(MAX_IDS - 1)
#define UTF8_PAYLOAD	0x3f

/**
 * struct char_start - a character's tokens
 * @first: an id
 * @second: another, or CHAR_NO_ID
 * @rank: the highest rank of the merges that made them, or NO_RANK if it starts as bytes
 */
struct char_start {
	uint64_t first : ID_BITS;
	uint64_t second : ID_BITS;
	uint64_t rank : RANK_BITS;
};

/**
 * struct tok_chars - the precomputed merges, with no pointers
 * @start: indexed by code point
 * @before: for any byte and a lead byte, the lowest rank that joins a token which ends with
 *	that byte to an incomplete character which starts with that lead byte
 * @after: the same for the last byte of a character's incomplete end, and any byte after it
 * @byte_id: the token that each byte starts as
 */
struct tok_chars {
	struct char_start start[CHARS_MAX];
	uint32_t before[256][UTF8_PAYLOAD + 1];
	uint32_t after[UTF8_PAYLOAD + 1][256];
	uint32_t byte_id[256];
};

struct tok_merges;

/* Fills in @chars from the rest of @merges. */
int tok_chars_build(struct tok_chars *chars, const struct tok_merges *merges,
		    const struct tok_model *model);

/*
 * Stores the tokens from which merging of @piece can start, and returns their number.
 * @ids has room for @len + 1.
 */
size_t tok_chars_start(const struct tok_chars *chars, const struct tok_model *model,
		       const uint8_t *piece, size_t len, uint32_t *ids);

#endif /* BPE_TOK_CHARS_H */
