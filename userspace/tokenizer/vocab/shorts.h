/* SPDX-License-Identifier: MIT */
/*
 * The entries of the short cache (encode/cache.h).  A compiled vocabulary may hold such a cache,
 * so see COMPILED_TABLES before changing them or their hash.
 */
#ifndef BPE_TOK_SHORTS_H
#define BPE_TOK_SHORTS_H

#include "tokenizer/base/bytes.h"
#include "tokenizer/base/util.h"

#define SHORT_MAX_LEN		15
#define SHORT_MAX_IDS		4
#define SHORT_KEY_SIZE		16
/* A set takes 1 << SET_SHIFT bytes. */
#define SET_SHIFT		6
/* With 1 << this many sets a cache fills one huge page.  A stored cache has that size. */
#define SHORT_HUGE_ORDER	15
#define STORED_CACHE_SIZE	(1UL << (SHORT_HUGE_ORDER + SET_SHIFT))

typedef uint32_t u32x4 __attribute__((vector_size(16)));

/* The bytes of a piece, padded with copies of its length.  So the second half is never 0. */
union short_key {
	u8x16 bytes;
	u32x4 quarter;
	uint64_t half[2];
};

/* The last byte is the number of ids minus SHORT_MAX_IDS.  So it is 0 if it is part of an id. */
union short_ids {
	uint32_t id[SHORT_MAX_IDS];
	int8_t byte[SHORT_MAX_IDS * sizeof(uint32_t)];
};

#define SHORT_NR_BYTE	(__BYTE_ORDER == __LITTLE_ENDIAN ? 15 : 12)

/* A free entry is all zeros. */
struct short_entry {
	union short_key key;
	union short_ids ids;
};

/* One cache line, with the most recently used entry first. */
struct short_set {
	struct short_entry way[2];
};

_Static_assert(sizeof(struct short_set) == 1 << SET_SHIFT, "offsets of sets are made by a shift");

static inline ptrdiff_t short_nr_ids(const struct short_entry *entry)
{
	return SHORT_MAX_IDS + (ptrdiff_t)entry->ids.byte[SHORT_NR_BYTE];
}

#endif /* BPE_TOK_SHORTS_H */
