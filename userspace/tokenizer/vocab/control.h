/* SPDX-License-Identifier: MIT */
/*
 * A control word is a control token that is also a word, so that plain text can merge into
 * it.  Most vocabularies have none.  Where control tokens are not allowed, the encoder merges
 * as usual and then takes each control word apart again.  What replaces it depends on that
 * word alone, so the caches and the cuts need not know.
 */
#ifndef BPE_TOK_CONTROL_H
#define BPE_TOK_CONTROL_H

#include "merge.h"

/**
 * struct tok_control_words - the ids of a vocabulary's control words
 * @first: the lowest
 * @span: one more than the highest, less @first; 0 if there is none
 * @bits: a bit for each of the @span ids from @first on
 */
struct tok_control_words {
	uint32_t first;
	uint32_t span;
	uint64_t *bits;
};

static inline bool is_control_word(const struct tok_control_words *control, uint32_t id)
{
	uint32_t bit = id - control->first;

	return bit < control->span && (control->bits[bit / 64] >> bit % 64 & 1);
}

/* The model's whole words must have been marked.  free() @control->bits. */
int tok_control_words_find(struct tok_control_words *control, const struct tok_merges *merges,
			   const struct tok_model *model);

/* The index of the first control word among @nr @ids, or @nr. */
size_t tok_control_word_index(const struct tok_control_words *control, const uint32_t *ids,
			      size_t nr);

/*
 * Stores the ids that the bytes of @id merge into if no merge may make a control word, and
 * returns their number.  @ids has room for one for each byte.
 */
size_t tok_unmerge(const struct tok_control_words *control, const struct tok_merges *merges,
		   const struct tok_model *model, uint32_t id, uint32_t *ids);

#endif /* BPE_TOK_CONTROL_H */
