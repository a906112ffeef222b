/* SPDX-License-Identifier: MIT */
/*
 * Merging many pieces at once.  Each merge of one piece must wait for memory,
 * so every round does one merge in each piece, and their waits overlap.
 * tok_merge() is the plain twin.
 */
#ifndef BPE_TOK_BATCH_H
#define BPE_TOK_BATCH_H

#include "merge.h"
#include "tokenizer/split/split.h"

#define BATCH_PIECES	128
#define BATCH_BYTES	((size_t)2 * SPLIT_WINDOW)
#define BATCH_MAX_LEN	255
/* Each piece's symbols are padded to whole steps of the search for the best bid. */
#define BATCH_STEP	16
#define BATCH_SYMBOLS	(BATCH_BYTES + (size_t)BATCH_PIECES * BATCH_STEP + 1)

/* Its symbols are @len from @base on.  @best is the bid that won this round. */
struct batch_piece {
	uint16_t base;
	uint16_t len;
	uint32_t best;
};

/* A pair whose bucket is on its way.  Its left token is symbol @at of the piece at @base. */
struct batch_pair {
	uint64_t key;
	uint32_t home;
	uint16_t base;
	uint16_t at;
};

/* @id, @bid, @next and @prev are as in merge_short(), with links that count from a base. */
struct tok_batch {
	size_t nr_pieces;
	size_t nr_symbols;
	size_t nr_pairs;
	struct batch_piece piece[BATCH_PIECES];
	struct batch_pair pair[BATCH_BYTES + 1];
	uint32_t id[BATCH_SYMBOLS];
	int32_t bid[BATCH_SYMBOLS];
	uint8_t next[BATCH_SYMBOLS];
	uint8_t prev[BATCH_SYMBOLS];
};

static inline void batch_clear(struct tok_batch *batch)
{
	batch->nr_pieces = 0;
	batch->nr_symbols = 0;
	batch->nr_pairs = 0;
}

/* Whether every part of the piece has a token, and the table of characters can hold its id. */
static inline bool batch_takes(const struct tok_model *model, const uint8_t *piece, size_t len)
{
	return len <= BATCH_MAX_LEN && model->nr_ids < MAX_IDS &&
	       (!model->lossy || model_has_bytes(model, piece, len));
}

/* Up to BATCH_PIECES pieces of BATCH_BYTES in all.  Returns the number of this one. */
size_t tok_batch_add(struct tok_batch *batch, const struct tok_merges *merges,
		     const struct tok_model *model, const uint8_t *piece, size_t len);
void tok_batch_merge(struct tok_batch *batch, const struct tok_merges *merges);
/* Returns how many ids piece number @nr has become. */
size_t tok_batch_ids(const struct tok_batch *batch, size_t nr, uint32_t *ids);

#endif /* BPE_TOK_BATCH_H */
