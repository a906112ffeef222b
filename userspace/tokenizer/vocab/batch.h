/* SPDX-License-Identifier: MIT */
/*
 * Merges many pieces at once.  Each merge waits for a memory access, so every round does
 * one merge in each piece, which lets the waits overlap.  tok_merge() is the reference
 * implementation.
 */
#ifndef BPE_TOK_BATCH_H
#define BPE_TOK_BATCH_H

#include "merge.h"
#include "tokenizer/split/split.h"

#define BATCH_PIECES	128
#define BATCH_BYTES	((size_t)2 * SPLIT_SLICE)
#define BATCH_MAX_LEN	255
/* Each piece is padded to a multiple of this, the step of the search for the next merge. */
#define BATCH_STEP	16
#define BATCH_SYMBOLS	(BATCH_BYTES + (size_t)BATCH_PIECES * BATCH_STEP + 1)

/* A piece of @len symbols from @base on.  @best is the priority of this round's merge. */
struct batch_piece {
	uint16_t base;
	uint16_t len;
	uint32_t best;
};

/* A pair whose bucket is being prefetched.  Its left token is symbol @at of the piece at @base. */
struct batch_pair {
	uint64_t key;
	uint32_t home;
	uint16_t base;
	uint16_t at;
};

/* @id, @prio, @next and @prev are as in merge_short().  Links are relative to a piece's base. */
struct tok_batch {
	size_t nr_pieces;
	size_t nr_symbols;
	size_t nr_pairs;
	struct batch_piece piece[BATCH_PIECES];
	struct batch_pair pair[BATCH_BYTES + 1];
	uint32_t id[BATCH_SYMBOLS];
	int32_t prio[BATCH_SYMBOLS];
	uint8_t next[BATCH_SYMBOLS];
	uint8_t prev[BATCH_SYMBOLS];
};

static inline void batch_clear(struct tok_batch *batch)
{
	batch->nr_pieces = 0;
	batch->nr_symbols = 0;
	batch->nr_pairs = 0;
}

/*
 * Whether every part of the piece has a token that needs no suffix, and the table of characters
 * can hold its id.
 */
static inline bool batch_takes(const struct tok_model *model, const uint8_t *piece, size_t len)
{
	return len <= BATCH_MAX_LEN && model->nr_ids < MAX_IDS && !model->suffix_len &&
	       (!model->lossy || model_has_bytes(model, piece, len));
}

/* Adds a piece and returns its index.  A batch holds BATCH_PIECES, of BATCH_BYTES in all. */
size_t tok_batch_add(struct tok_batch *batch, const struct tok_merges *merges,
		     const struct tok_model *model, const uint8_t *piece, size_t len);
void tok_batch_merge(struct tok_batch *batch, const struct tok_merges *merges);
/* Stores the ids of piece number @nr, and returns how many there are. */
size_t tok_batch_ids(const struct tok_batch *batch, size_t nr, uint32_t *ids);

#endif /* BPE_TOK_BATCH_H */
