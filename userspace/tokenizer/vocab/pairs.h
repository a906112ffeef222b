/* SPDX-License-Identifier: MIT */
/* The rank of each pair of tokens: a hash table that is searched with hardly a branch. */
#ifndef BPE_TOK_PAIRS_H
#define BPE_TOK_PAIRS_H

#include "tokenizer/model/model.h"

#define NO_RANK		MAX_MERGES
#define PAIR_WAYS	4

/* A slot holds key + rank + 1, or 0 if it is free.  A full bucket overflows into the next. */
struct pair_bucket {
	uint64_t slot[PAIR_WAYS];
};

struct tok_pairs {
	struct pair_bucket *bucket;
	size_t nr_buckets;
};

static inline uint64_t pair_key(uint32_t left, uint32_t right)
{
	return ((uint64_t)left << ID_BITS | right) << RANK_BITS;
}

static inline size_t pair_home(const struct tok_pairs *pairs, uint64_t key)
{
	return ((key >> RANK_BITS) * HASH_MUL_1 >> 32) * pairs->nr_buckets >> 32;
}

static inline size_t pair_overflow(const struct tok_pairs *pairs, size_t at)
{
	return at + 1 < pairs->nr_buckets ? at + 1 : 0;
}

/* @at is the bucket that pair_home() gives for @key. */
static inline uint32_t pair_find(const struct tok_pairs *pairs, uint64_t key, size_t at)
{
	for (;; at = pair_overflow(pairs, at)) {
		const uint64_t *slot = pairs->bucket[at].slot;
		uint64_t rank = NO_RANK;

		/* Any other slot, a free one too, comes out larger than NO_RANK. */
#pragma GCC unroll 4
		for (int i = 0; i < PAIR_WAYS; i++) {
			uint64_t found = (slot[i] ^ key) - 1;

			rank = found < rank ? found : rank;
		}
		if (likely(!slot[PAIR_WAYS - 1]) || rank != NO_RANK)
			return rank;
	}
}

static inline uint32_t pair_rank(const struct tok_pairs *pairs, uint32_t left, uint32_t right)
{
	uint64_t key = pair_key(left, right);

	return pair_find(pairs, key, pair_home(pairs, key));
}

#endif /* BPE_TOK_PAIRS_H */
