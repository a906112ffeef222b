/* SPDX-License-Identifier: MIT */
#ifndef BPE_TOK_ENCODE_H
#define BPE_TOK_ENCODE_H

#include "parts.h"

struct tok_encoder {
	const struct tok_vocab *vocab;
	struct tok_memory memory;

	/* A normalizer for the text that remains after each pass of added tokens. */
	struct tok_normalizer norm[TOK_NR_PASSES];
	struct tok_splitter *splitter;
	struct tok_parts parts;

	/* The word boundaries in one slice of text. */
	uint16_t bound[SPLIT_SLICE + 2];
	struct tok_fragments fragments;
	/* A copy of a text's last slice, padded so that a cache key can be read past its end. */
	uint8_t padded[SPLIT_SLICE + SHORT_KEY_SIZE];

	/* For records.c, which allocates it on first use. */
	uint8_t *scratch;
};

#endif /* BPE_TOK_ENCODE_H */
