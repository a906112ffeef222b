// SPDX-License-Identifier: MIT
#include "batch.h"

/* A priority is a rank, and below it the symbol's index in its piece. */
#define PLACE_BITS	8
#define NO_PRIO		((int32_t)(NO_RANK << PLACE_BITS))

typedef uint16_t u16x8 __attribute__((vector_size(16), aligned(2), may_alias));
typedef int32_t s32x4 __attribute__((vector_size(16), aligned(4), may_alias));

/* Links the symbols from @base on, and gives them no merge. */
static inline void clear_step(struct tok_batch *batch, size_t base)
{
	const u16x8 ramp = { 0, 1, 2, 3, 4, 5, 6, 7 };

#pragma GCC unroll 4
	for (size_t i = 0; i < BATCH_STEP; i += 4)
		*(s32x4 *)&batch->prio[base + i] = (s32x4){ 0 } + NO_PRIO;
#pragma GCC unroll 2
	for (size_t i = 0; i < BATCH_STEP; i += 8) {
		*(u16x8 *)&batch->next[base + i] = ramp + (uint16_t)(base + i + 1);
		*(u16x8 *)&batch->prev[base + i] = ramp + (uint16_t)(base + i - 1);
	}
}

/*
 * The ranks of ASCII pairs have a table of their own, which is quicker.  Returns false if the
 * piece has another byte.
 */
static inline bool start_ascii(struct tok_batch *batch, const struct tok_merges *merges,
			       const uint8_t *piece, size_t len, size_t base)
{
	const uint32_t *byte_id = merges->chars->byte_id, *byte_rank = merges->byte_rank;
	uint32_t *id = batch->id + base;
	int32_t *prio = batch->prio + base;
	uint8_t all = piece[len - 1];

	if (all >= 0x80)
		return false;
	for (size_t i = 0; i + 1 < len; i++) {
		all |= piece[i];
		id[i] = byte_id[piece[i]];
		prio[i] = (int32_t)(byte_rank[byte_pair(piece + i)] << PLACE_BITS | i);
	}
	id[len - 1] = byte_id[piece[len - 1]];
	return all < 0x80;
}

static size_t start_chars(struct tok_batch *batch, const struct tok_merges *merges,
			  const struct tok_model *model, const uint8_t *piece, size_t len,
			  size_t base)
{
	struct batch_pair *pair = batch->pair + batch->nr_pairs;
	uint32_t *id = batch->id + base;
	size_t nr = tok_chars_start(merges->chars, model, piece, len, id);

	for (size_t at = 0; at <= nr; at += BATCH_STEP)
		clear_step(batch, base + at);
	for (size_t at = 0; at + 1 < nr; at++) {
		pair[at].key = pair_key(id[at], id[at + 1]);
		pair[at].at = (base + at) << PLACE_BITS | at;
	}
	batch->nr_pairs += nr - 1;
	return nr;
}

size_t tok_batch_add(struct tok_batch *batch, const struct tok_merges *merges,
		     const struct tok_model *model, const uint8_t *piece, size_t len)
{
	size_t base = batch->nr_symbols, nr = len;

	for (size_t at = 0; at <= len; at += BATCH_STEP)
		clear_step(batch, base + at);
	if (!start_ascii(batch, merges, piece, len, base))
		nr = start_chars(batch, merges, model, piece, len, base);
	batch->id[base - 1] = TOK_NO_ID;
	batch->id[base + nr] = TOK_NO_ID;
	batch->nr_symbols = base + nr / BATCH_STEP * BATCH_STEP + BATCH_STEP;
	batch->piece[batch->nr_pieces] = (struct batch_piece){ .base = base, .end = base + nr };
	return batch->nr_pieces++;
}

static __always_inline void fetch_ranks(struct batch_pair *pair, const struct batch_pair *end,
					const struct tok_pairs *pairs)
{
	for (; pair < end; pair++) {
		size_t home = pair_home(pairs, pair->key);

		pair->home = home;
		__builtin_prefetch(&pairs->slot[home]);
	}
}

static __always_inline void set_prios(struct tok_batch *batch, const struct batch_pair *end,
				      const struct tok_pairs *pairs)
{
	for (const struct batch_pair *pair = batch->pair; pair < end; pair++) {
		uint32_t rank = pair_find(pairs, pair->key, pair->home), at = pair->at;

		batch->prio[at >> PLACE_BITS] = (int32_t)(rank << PLACE_BITS | (uint8_t)at);
	}
}

static __always_inline int32_t min_of_step(const int32_t *prio)
{
	int32_t best = INT32_MAX;

	for (size_t i = 0; i < BATCH_STEP; i++)
		best = prio[i] < best ? prio[i] : best;
	return best;
}

/* Drops the pieces that have no merge left, and returns the end of those that remain. */
static __always_inline struct batch_piece *choose_merges(const struct tok_batch *batch,
							 const uint32_t *result,
							 struct batch_piece *piece,
							 const struct batch_piece *end)
{
	struct batch_piece *left = piece;

	for (; piece < end; piece++) {
		size_t at = piece->base, stop = piece->end;
		int32_t best = min_of_step(batch->prio + at);
		bool merges;

		while (unlikely((at += BATCH_STEP) < stop)) {
			int32_t more = min_of_step(batch->prio + at);

			best = more < best ? more : best;
		}
		merges = best < NO_PRIO;
		if (result)
			__builtin_prefetch(&result[best >> PLACE_BITS & -(int32_t)merges]);
		*left = *piece;
		left->best = best;
		left += merges;
	}
	return left;
}

/*
 * Returns the end of the new pairs.  To avoid a branch, a pair that reaches outside its
 * piece is written too, but not counted.
 */
static __always_inline struct batch_pair *do_merges(struct tok_batch *batch, const uint32_t *result,
						    const struct batch_piece *piece,
						    const struct batch_piece *end)
{
	struct batch_pair *pair = batch->pair;

	for (; piece < end; piece++) {
		size_t base = piece->base, at = base + (uint8_t)piece->best;
		size_t gone = batch->next[at], after = batch->next[gone], before = batch->prev[at];
		uint32_t rank = piece->best >> PLACE_BITS, made = result ? result[rank] : rank;
		uint32_t left = batch->id[before], right = batch->id[after];

		batch->id[at] = made;
		batch->next[at] = after;
		batch->prev[after] = at;
		batch->prio[at] = NO_PRIO;
		batch->prio[gone] = NO_PRIO;

		pair->key = pair_key(made, right);
		pair->at = at * ((1 << PLACE_BITS) + 1) - base;
		pair += right != TOK_NO_ID;
		pair->key = pair_key(left, made);
		pair->at = before * ((1 << PLACE_BITS) + 1) - base;
		pair += left != TOK_NO_ID;
	}
	return pair;
}

static __always_inline void merge_rounds(struct tok_batch *batch, const struct tok_merges *merges)
{
	struct batch_piece active[BATCH_PIECES], *active_end = active + batch->nr_pieces;
	struct batch_pair *pairs_end = batch->pair + batch->nr_pairs;
	const struct tok_pairs pairs = merges->pairs;
	const uint32_t *result = pairs.shape.ranks_are_ids ? NULL : merges->result;

	memcpy(active, batch->piece, batch->nr_pieces * sizeof(*active));
	while (active_end > active) {
		fetch_ranks(batch->pair, pairs_end, &pairs);
		set_prios(batch, pairs_end, &pairs);
		active_end = choose_merges(batch, result, active, active_end);
		pairs_end = do_merges(batch, result, active, active_end);
	}
}

#ifdef __x86_64__
/* The baseline instruction set has no minimum of 32-bit lanes. */
static __attribute__((target("avx2,bmi,bmi2"))) void
merge_rounds_avx2(struct tok_batch *batch, const struct tok_merges *merges)
{
	merge_rounds(batch, merges);
}
#endif

void tok_batch_merge(struct tok_batch *batch, const struct tok_merges *merges,
		     enum tok_isa isa __attribute__((unused)))
{
#ifdef __x86_64__
	if (isa != TOK_ISA_PLAIN) {
		merge_rounds_avx2(batch, merges);
		return;
	}
#endif
	merge_rounds(batch, merges);
}
