/* SPDX-License-Identifier: MIT */
/*
 * A SentencePiece-style model merges a whole text as one piece, which no cache
 * could hold.  But two neighbouring characters end up in one token only through a
 * merge whose left half ends with the one and whose right half starts with the
 * other.  Where there is none, the two sides never affect each other, and so can
 * be merged apart: as words.
 */
#ifndef BPE_TOK_WORDS_H
#define BPE_TOK_WORDS_H

#include "pretok.h"

#define WORDS_HASH_ORDER	21

/**
 * struct tok_words - which neighbours may not be parted.  It errs towards joining.
 * @ascii: 1 where two ASCII characters part
 * @hashed: a bit set for each other pair that a merge joins
 * @at_spaces: the model's last step starts a piece at each space; this does it instead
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

/* Whether words part between the characters of these codes. */
bool tok_words_part(const struct tok_words *words, uint32_t before, uint32_t after);

/* The first words from @p, which is before @end.  @bound is the room for their bounds. */
struct tok_pieces tok_words_next(const struct tok_words *words, const uint8_t *p,
				 const uint8_t *end, uint16_t bound[SPLIT_WINDOW + 2]);

#endif /* BPE_TOK_WORDS_H */
