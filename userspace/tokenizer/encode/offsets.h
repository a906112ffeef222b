/* SPDX-License-Identifier: MIT */
/*
 * Finds the characters of the caller's text that each id stands for.  parts.c hands over the
 * ids as soon as they are final, with the text that they were made from, at one of its levels.
 */
#ifndef BPE_TOK_OFFSETS_H
#define BPE_TOK_OFFSETS_H

#include "pieces.h"

/* The level of the text that is split into pieces. */
#define LEVEL_PIECES	TOK_NR_PASSES

/**
 * struct tok_offsets - the state of one call
 * @vocab: the encoder's vocabulary
 * @norm: the encoder's normalizers
 * @text: the caller's text
 * @spans: a struct tok_range for each id
 * @nr: their number
 */
struct tok_offsets {
	const struct tok_vocab *vocab;
	const struct tok_normalizer *norm;
	struct tok_text text;
	struct tok_buffer spans;
	size_t nr;
};

/* Adds the span of an id that stands for no text, such as the BOS. */
int tok_offsets_put_empty(struct tok_offsets *offsets);
/* Adds the span of an added token that has taken @match, which is at @level. */
int tok_offsets_put_added(struct tok_offsets *offsets, int level, struct tok_text match);
/* Whether the bytes of the ids that @text gives will add up to @text. */
bool tok_offsets_add_up(const struct tok_model *model, struct tok_text text);
/* Adds the spans of the ids of @text, which is adjacent pieces that add up, or else one piece. */
int tok_offsets_put_pieces(struct tok_offsets *offsets, struct tok_text text, const uint32_t *ids,
			   size_t nr);

#endif /* BPE_TOK_OFFSETS_H */
