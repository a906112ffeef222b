/* SPDX-License-Identifier: MIT */
/*
 * A model and the tables that the encoder derives from it.  Each large table is
 * a flat array that holds no pointer, so it can be mapped from a file: see
 * COMPILED_TABLES before changing one.
 */
#ifndef BPE_TOK_VOCAB_H
#define BPE_TOK_VOCAB_H

#include "control.h"
#include "tokenizer/base/source.h"
#include "tokenizer/model/added.h"
#include "tokenizer/split/words.h"

struct tok_vocab {
	struct tok_vocab_info info;
	struct tok_model model;
	struct tok_merges merges;
	struct tok_added_pass pass[TOK_NR_PASSES];
	struct tok_added_pass strict_pass[TOK_NR_PASSES];	/* without the control tokens */
	struct tok_control_words control;
	uint64_t *special;		/* a bit for each id */
	struct tok_pretok *pretok;
	struct tok_words *words;	/* NULL unless model_has_seams() */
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

#endif /* BPE_TOK_VOCAB_H */
