// SPDX-License-Identifier: MIT
#include "batch.h"

#define NO_PRIO	((int32_t)(NO_RANK << 8))

static inline struct batch_pair fetch_pair(const struct tok_pairs *pairs, uint64_t key,
					   size_t base, size_t at)
{
	size_t home = pair_home(pairs, key);

	__builtin_prefetch(&pairs->bucket[home]);
	return (struct batch_pair){ key, home, base, at };
}

size_t tok_batch_add(struct tok_batch *batch, const struct tok_merges *merges,
		     const struct tok_model *model, const uint8_t *piece, size_t len)
{
	static const uint8_t ramp[BATCH_STEP] = {
		0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15,
	};
	const struct tok_pairs pairs = merges->pairs;
	struct batch_pair *pair = batch->pair + batch->nr_pairs;
	size_t base = batch->nr_symbols, at;
	uint32_t *id = batch->id + base;
	size_t nr = tok_chars_start(merges->chars, model, piece, len, id);

	for (at = 0; at + 1 < nr; at++)
		pair[at] = fetch_pair(&pairs, pair_key(id[at], id[at + 1]), base, at);
	batch->nr_pairs += at;

	/* Include the symbol after the last, because its @prev link gets written. */
	for (at = 0; at <= nr; at += BATCH_STEP) {
		for (size_t i = 0; i < BATCH_STEP; i++)
			batch->prio[base + at + i] = NO_PRIO;
		for (size_t i = 0; i < BATCH_STEP; i++)
			batch->next[base + at + i] = (uint8_t)at + ramp[i] + 1;
		for (size_t i = 0; i < BATCH_STEP; i++)
			batch->prev[base + at + i] = (uint8_t)at + ramp[i] - 1;
	}
	batch->nr_symbols += at;
	batch->piece[batch->nr_pieces] = (struct batch_piece){ .base = base, .len = nr };
	return batch->nr_pieces++;
}

static __always_inline void set_prios(struct tok_batch *batch, const struct tok_pairs *pairs,
				      size_t nr)
{
	for (const struct batch_pair *pair = batch->pair; pair < batch->pair + nr; pair++) {
		uint32_t rank = pair_find(pairs, pair->key, pair->home);

		batch->prio[pair->base + pair->at] = (int32_t)(rank << 8 | pair->at);
	}
}

static __always_inline int32_t min_prio(const int32_t *prio, size_t len)
{
	int32_t best = NO_PRIO;

	for (const int32_t *end = prio + len; prio < end; prio += BATCH_STEP)
		for (size_t i = 0; i < BATCH_STEP; i++)
			best = prio[i] < best ? prio[i] : best;
	return best;
}

/* Drops the pieces that have no merge left, and returns how many remain. */
static __always_inline size_t choose_merges(const struct tok_batch *batch, const uint32_t *result,
					    struct batch_piece *active, size_t nr)
{
	size_t left = 0;

	for (size_t i = 0; i < nr; i++) {
		int32_t best = min_prio(batch->prio + active[i].base, active[i].len);
		bool merges = best < NO_PRIO;

		__builtin_prefetch(&result[merges ? best >> 8 : 0]);
		active[left] = active[i];
		active[left].best = best;
		left += merges;
	}
	return left;
}

/*
 * Returns the number of new pairs.  To avoid a branch, a pair that reaches outside its
 * piece is written too, but not counted.
 */
static __always_inline size_t do_merges(struct tok_batch *batch, const struct tok_pairs *pairs,
					const uint32_t *result, const struct batch_piece *active,
					size_t nr)
{
	struct batch_pair *pair = batch->pair;

	for (const struct batch_piece *piece = active; piece < active + nr; piece++) {
		size_t base = piece->base, at = piece->best & UINT8_MAX;
		uint8_t *next = batch->next + base, *prev = batch->prev + base;
		size_t gone = next[at], after = next[gone], before = prev[at];
		uint32_t *id = batch->id + base, made = result[piece->best >> 8];
		bool has_after = after < piece->len, has_before = at;

		id[at] = made;
		next[at] = after;
		prev[after] = at;
		batch->prio[base + at] = NO_PRIO;
		batch->prio[base + gone] = NO_PRIO;

		after &= -(size_t)has_after;
		before &= -(size_t)has_before;
		*pair = fetch_pair(pairs, pair_key(made, id[after]) & -(uint64_t)has_after, base,
				   at);
		pair += has_after;
		*pair = fetch_pair(pairs, pair_key(id[before], made) & -(uint64_t)has_before, base,
				   before);
		pair += has_before;
	}
	return pair - batch->pair;
}

static __always_inline void merge_rounds(struct tok_batch *batch, const struct tok_merges *merges)
{
	const struct tok_pairs pairs = merges->pairs;
	struct batch_piece active[BATCH_PIECES];
	size_t nr = batch->nr_pieces, nr_pairs = batch->nr_pairs;

	memcpy(active, batch->piece, nr * sizeof(*active));
	while (nr) {
		set_prios(batch, &pairs, nr_pairs);
		nr = choose_merges(batch, merges->result, active, nr);
		nr_pairs = do_merges(batch, &pairs, merges->result, active, nr);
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

void tok_batch_merge(struct tok_batch *batch, const struct tok_merges *merges)
{
#ifdef __x86_64__
	if (tok_best_isa() != TOK_ISA_PLAIN) {
		merge_rounds_avx2(batch, merges);
		return;
	}
#endif
	merge_rounds(batch, merges);
}

size_t tok_batch_ids(const struct tok_batch *batch, size_t nr, uint32_t *ids)
{
	const struct batch_piece *piece = &batch->piece[nr];
	size_t count = 0;

	for (size_t at = 0; at < piece->len; at = batch->next[piece->base + at])
		ids[count++] = batch->id[piece->base + at];
	return count;
}
