/* SPDX-License-Identifier: MIT */
#ifndef BPE_TOK_ENCODE_H
#define BPE_TOK_ENCODE_H

#include "pieces.h"

struct tok_encoder {
	const struct tok_vocab *vocab;
	struct tok_memory memory;

	/* One for the text that each pass of added tokens leaves. */
	struct tok_normalizer norm[TOK_NR_PASSES];
	struct tok_splitter *splitter;

	/* The bounds of a window of words. */
	uint16_t bound[SPLIT_WINDOW + 2];
	/* The last window of a text, where there is room to read a key past its end. */
	uint8_t padded[SPLIT_WINDOW + SHORT_KEY_SIZE];

	/* For records.c, which allocates it on first use. */
	uint8_t *scratch;
};

#endif /* BPE_TOK_ENCODE_H */
