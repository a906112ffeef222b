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

#define BATCH_PIECES	192
#define BATCH_BYTES	((size_t)2 * SPLIT_SLICE)
#define BATCH_MAX_LEN	255
/* Each piece is padded to a multiple of this, the step of the search for the next merge. */
#define BATCH_STEP	16
#define BATCH_SYMBOLS	(BATCH_BYTES + (size_t)(BATCH_PIECES + 1) * BATCH_STEP)

/* A piece has the symbols from @base up to @end.  @best is the priority of this round's merge. */
struct batch_piece {
	uint16_t base;
	uint16_t end;
	uint32_t best;
};

/*
 * A pair whose rank is wanted, and its slot.  @at is the index of its left symbol in the batch, and
 * in the low byte that in its piece.
 */
struct batch_pair {
	uint64_t key;
	uint32_t at;
	uint32_t home;
};

/*
 * @id, @prio, @next and @prev are as in merge_short(), but links are indexes into these arrays.
 * The symbols just before and after a piece have TOK_NO_ID.
 */
struct tok_batch {
	int32_t prio[BATCH_SYMBOLS];
	uint32_t id[BATCH_SYMBOLS];
	uint16_t next[BATCH_SYMBOLS];
	uint16_t prev[BATCH_SYMBOLS];
	struct batch_piece piece[BATCH_PIECES];
	struct batch_pair pair[BATCH_BYTES + 1];
	size_t nr_pieces;
	size_t nr_symbols;
	size_t nr_pairs;
};

static inline void batch_clear(struct tok_batch *batch)
{
	batch->nr_pieces = 0;
	batch->nr_symbols = BATCH_STEP;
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
void tok_batch_merge(struct tok_batch *batch, const struct tok_merges *merges, enum tok_isa isa);

/* Stores the ids of piece number @nr, and returns how many there are. */
static inline size_t batch_ids(const struct tok_batch *batch, size_t nr, uint32_t *ids)
{
	const struct batch_piece piece = batch->piece[nr];
	size_t count = 0;

	for (size_t at = piece.base; at < piece.end; at = batch->next[at])
		ids[count++] = batch->id[at];
	return count;
}

/*
 * For a piece that has become one token, the right token of its last merge, or TOK_NO_ID if it
 * started as one.  A symbol keeps its links when it is merged into the one before it.
 */
static inline uint32_t batch_last_right(const struct tok_batch *batch, size_t nr)
{
	const struct batch_piece piece = batch->piece[nr];
	size_t at = piece.end - 1;

	while (at > piece.base && batch->prev[at] != piece.base)
		at = batch->prev[at];
	return at > piece.base ? batch->id[at] : TOK_NO_ID;
}

#endif /* BPE_TOK_BATCH_H */
