/* SPDX-License-Identifier: MIT */
#ifndef BPE_TOK_ENCODE_H
#define BPE_TOK_ENCODE_H

#include "cache.h"
#include "split.h"
#include "vocab.h"

/* A piece on its way through the short cache. */
struct tok_probe {
	struct short_key key;
	struct short_set *set;
};

struct tok_encoder {
	const struct tok_vocab *vocab;
	const struct tok_pattern *pattern;
	enum tok_isa isa;
	struct short_cache shorts;
	struct long_cache longs;

	/* Piece i of the window is from bound[i] to bound[i + 1]. */
	uint16_t bound[1 + SPLIT_MAX_ENDS];
	/* The last window of a text, where there is room to read a key past its end. */
	uint8_t padded[SPLIT_WINDOW + SHORT_KEY_SIZE];
};

#endif /* BPE_TOK_ENCODE_H */
