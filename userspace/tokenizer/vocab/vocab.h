/* SPDX-License-Identifier: MIT */
/*
 * A model and the tables that the encoder derives from it.  Each large table is
 * a flat array that holds no pointer, so it can be mapped from a file: see
 * COMPILED_TABLES before changing one.
 */
#ifndef BPE_TOK_VOCAB_H
#define BPE_TOK_VOCAB_H

#include "control.h"
#include "shorts.h"
#include "tokenizer/base/source.h"
#include "tokenizer/model/added.h"
#include "tokenizer/split/seams.h"
#include "tokenizer/split/words.h"

enum tok_trait {
	TRAIT_ADDED	= 1 << 0,
	TRAIT_SPECIAL	= 1 << 1,
	TRAIT_SKIPPED	= 1 << 2,	/* a decoder that skips special tokens skips it */
	TRAIT_RENAMED	= 1 << 3,	/* it has a struct tok_content */
	TRAIT_SHOWN	= 1 << 4,	/* it has a struct tok_shown */
	TRAIT_WHOLE	= 1 << 5,	/* its struct tok_word is whole */
	TRAIT_OPTIONAL	= 1 << 6,	/* between word boundaries, it need not be matched */
};

/* What an id decodes to inside a text.  @len is 0 if that is long or not always the same. */
struct tok_snippet {
	uint8_t bytes[15];
	uint8_t len : 7;
	uint8_t opens : 1;	/* it decodes to the same at the start of a text */
};

struct tok_vocab {
	struct tok_vocab_info info;
	struct tok_model model;
	struct tok_merges merges;
	struct tok_added_pass pass[TOK_NR_PASSES];
	struct tok_added_pass strict_pass[TOK_NR_PASSES];	/* without the control tokens */
	struct tok_control_words control;
	uint8_t *traits;		/* the bits of enum tok_trait, by id */
	_Atomic(struct tok_snippet *) snippets;	/* by id; NULL until something is decoded */
	struct tok_pretok *pretok;
	struct tok_words *words;	/* NULL unless model_has_boundaries() */
	struct tok_seams *seams;	/* NULL unless model_has_seams() */
	const struct short_set *stored_cache;	/* NULL unless compiled with a sample */
	struct tok_image image;		/* a compiled file that holds the large tables, if any */
};

static inline const struct tok_added_pass *vocab_pass(const struct tok_vocab *vocab, int pass,
						      unsigned int flags)
{
	return flags & TOK_STRICT ? &vocab->strict_pass[pass] : &vocab->pass[pass];
}

/* Fills in the rest from a finished @vocab->model. */
int tok_vocab_compile(struct tok_vocab *vocab, struct tok_error *err);
/* Builds what a compiled vocabulary does not store, except for @vocab->control. */
int tok_vocab_prepare(struct tok_vocab *vocab, struct tok_error *err);
/* Sets the traits that depend on which words are whole. */
void tok_vocab_mark_whole(struct tok_vocab *vocab);

#endif /* BPE_TOK_VOCAB_H */
