/* SPDX-License-Identifier: MIT */
/*
 * The rank of each pair of tokens.  Merging waits for this table more than for anything else, so
 * it is a perfect hash table: nearly full, and searched with one load and no branch.
 *
 * A pair's hash puts it in a group of a few pairs.  Each group has a "pilot", a multiplier that
 * was chosen because it sends all the group's pairs to slots of their own.
 */
#ifndef BPE_TOK_PAIRS_H
#define BPE_TOK_PAIRS_H

#include "tokenizer/model/model.h"

#define NO_RANK		MAX_MERGES

/**
 * struct pairs_shape - all of a table that is not an array
 * @multiplier: of the hash
 * @nr_slots: at least 1
 * @group_shift: 64 minus the order of the number of groups
 * @ranks_are_ids: a merge's rank is the id that it makes, and not its place in the model's list
 */
struct pairs_shape {
	uint64_t multiplier;
	uint32_t nr_slots;
	uint16_t group_shift;
	uint16_t ranks_are_ids;
};

/* A slot holds key + rank + 1, or 0 if it is free.  The pilots follow the slots. */
struct tok_pairs {
	struct pairs_shape shape;
	uint64_t *slot;
	uint16_t *pilot;
};

static inline size_t pairs_size(const struct pairs_shape *shape)
{
	return sizeof(uint64_t) * shape->nr_slots + (sizeof(uint16_t) << (64 - shape->group_shift));
}

/* The table in the pairs_size() bytes at @memory. */
static inline struct tok_pairs pairs_at(struct pairs_shape shape, void *memory)
{
	uint64_t *slot = memory;

	return (struct tok_pairs){ shape, slot, (uint16_t *)(slot + shape.nr_slots) };
}

/* The rank of the merge at @index in the model's list. */
static inline uint32_t listed_rank(const struct tok_pairs *pairs, const struct tok_model *model,
				   uint32_t index)
{
	return pairs->shape.ranks_are_ids ? model->merge[index].id : index;
}

static inline uint64_t pair_key(uint32_t left, uint32_t right)
{
	return ((uint64_t)left << ID_BITS | right) << RANK_BITS;
}

static inline uint64_t pair_hash(const struct pairs_shape *shape, uint64_t key)
{
	return ((key >> RANK_BITS) + 1) * shape->multiplier;
}

/* The bits of a hash that, with a pilot, decide the slot. */
static inline uint32_t pair_spread(uint64_t hash)
{
	return hash >> 16;
}

static inline size_t pair_slot(const struct pairs_shape *shape, uint32_t spread, uint32_t pilot)
{
	return (uint64_t)(uint32_t)(spread * pilot) * shape->nr_slots >> 32;
}

static inline size_t pair_home(const struct tok_pairs *pairs, uint64_t key)
{
	uint64_t hash = pair_hash(&pairs->shape, key);

	return pair_slot(&pairs->shape, pair_spread(hash),
			 pairs->pilot[hash >> pairs->shape.group_shift]);
}

/* @at is the slot that pair_home() gives for @key. */
static inline uint32_t pair_find(const struct tok_pairs *pairs, uint64_t key, size_t at)
{
	/* Another pair's slot, or a free one, comes out larger than NO_RANK. */
	uint64_t rank = (pairs->slot[at] ^ key) - 1;

	return rank < NO_RANK ? rank : NO_RANK;
}

static inline uint32_t pair_rank(const struct tok_pairs *pairs, uint32_t left, uint32_t right)
{
	uint64_t key = pair_key(left, right);

	return pair_find(pairs, key, pair_home(pairs, key));
}

/* The size of the table for @nr_merges.  tok_pairs_fill() may change its multiplier. */
struct pairs_shape tok_pairs_shape(size_t nr_merges, bool ranks_are_ids);
/* @pairs is zeroed, and has the shape for the model's merges. */
int tok_pairs_fill(struct tok_pairs *pairs, const struct tok_model *model, struct tok_error *err);
/* Rebuilds the table in the same memory, with only the merges of the list that are @wanted. */
int tok_pairs_trim(struct tok_pairs *pairs, const struct tok_model *model, const bool *wanted,
		   struct tok_error *err);

#endif /* BPE_TOK_PAIRS_H */
