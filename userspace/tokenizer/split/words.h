/* SPDX-License-Identifier: MIT */
/*
 * A SentencePiece-style model merges a whole text as one piece, which no cache could
 * hold.  But two neighbouring characters end up in one token only through a merge whose
 * left half ends with the first and whose right half starts with the second.  If there
 * is no such merge, the two sides never affect each other and can be merged separately.
 * The stretches between such boundaries are called words here.
 */
#ifndef BPE_TOK_WORDS_H
#define BPE_TOK_WORDS_H

#include "pretok.h"

#define WORDS_HASH_ORDER	21

/**
 * struct tok_words - where word boundaries are.  It may miss some, but never invents one.
 * @ascii: 1 if there is a boundary between two ASCII characters
 * @hashed: a bit set for each other pair that a merge joins
 * @at_spaces: the model's last step starts a piece at each space, and is applied here instead
 * @lossy: the model, if some characters have no ids of their own
 */
struct tok_words {
	uint8_t ascii[128][128];
	uint64_t hashed[(1 << WORDS_HASH_ORDER) / 64];
	bool at_spaces;
	const struct tok_model *lossy;
};

/* NULL when out of memory; free() it. */
struct tok_words *tok_words_new(const struct tok_model *model);

/* Whether there is a word boundary between these two characters. */
bool tok_words_boundary(const struct tok_words *words, uint32_t before, uint32_t after);

/* Whether there is a word boundary at @p, between two ASCII characters. */
static inline bool is_ascii_boundary(const struct tok_words *words, const uint8_t *p)
{
	return (p[-1] | *p) < 0x80 && words->ascii[p[-1]][*p];
}

/* Returns the first words from @p, which is before @end, and stores their bounds in @bound. */
struct tok_pieces tok_words_next(const struct tok_words *words, const uint8_t *p,
				 const uint8_t *end, uint16_t bound[SPLIT_SLICE + 2]);

#endif /* BPE_TOK_WORDS_H */
