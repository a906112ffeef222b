/* SPDX-License-Identifier: MIT */
/*
 * What merging starts from, for characters of two and three bytes.
 *
 * A model of bytes spends most merges of such text on putting characters
 * together.  A character's own merges may be done in advance if nothing could
 * have come between them, which takes two things.  No merge of lower rank joins a
 * part of the character to the byte beside it: until its own merges are done,
 * one of them is always waiting, and beats any of higher rank.  And no merge of
 * lower rank uses what they make, so that having it early lets none jump ahead.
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
 * @rank: the highest of the merges that made them, or NO_RANK if it starts as bytes
 */
struct char_start {
	uint64_t first : ID_BITS;
	uint64_t second : ID_BITS;
	uint64_t rank : RANK_BITS;
};

/**
 * struct tok_chars - a flat table
 * @start: by code
 * @before: for a byte and a lead byte, the least rank that joins the one to the
 *	beginning of a character, and no more, that starts with the other
 * @after: the same for the last byte of a character's end, and any byte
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

/* As merging @piece may start.  @ids has room for @len + 1.  Returns their number. */
size_t tok_chars_start(const struct tok_chars *chars, const struct tok_model *model,
		       const uint8_t *piece, size_t len, uint32_t *ids);

#endif /* BPE_TOK_CHARS_H */
