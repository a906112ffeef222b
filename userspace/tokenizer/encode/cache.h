/* SPDX-License-Identifier: MIT */
/*
 * An encoder's two caches of pieces and their ids.  Both start small, so that a short
 * prompt costs little, and grow with use to 32 and 10 MiB.  They compare whole keys and
 * may drop any entry, so a failure to grow costs only time.
 */
#ifndef BPE_TOK_CACHE_H
#define BPE_TOK_CACHE_H

#include "tokenizer/base/util.h"

#define SHORT_MAX_LEN	15
#define SHORT_MAX_IDS	4
#define SHORT_KEY_SIZE	16
#define SHORT_NR_SHIFT	24
#define SHORT_LEN_BYTE	(0xffULL << 56)
#define LONG_MAX_LEN	255

typedef uint32_t u32x4 __attribute__((vector_size(16)));

/* The bytes of a piece, padded with zeros, and its length in the last byte. */
struct short_key {
	uint64_t lo;
	uint64_t hi;
};

/* The last element of @id also holds the number of ids, from bit SHORT_NR_SHIFT up. */
struct short_entry {
	struct short_key key;
	u32x4 id;
};

/* One cache line, with the most recently used entry first. */
struct short_set {
	struct short_entry way[2];
};

struct short_cache {
	struct short_set *set;
	unsigned int order;
	unsigned int shift;	/* 64 - @order */
	size_t nr_added;
	size_t max_size;	/* in bytes, or 0 for no limit */
};

/*
 * @at is the offset of a record in the log.  A record is one word with the piece's
 * length and number of ids, then the ids, then the piece's bytes.
 */
struct long_slot {
	uint32_t tag;
	uint32_t at;
};

/* Pieces too long for the short cache, or with too many ids: a log, and an index to it. */
struct long_cache {
	struct long_slot *slot;
	uint32_t *log;
	unsigned int order;
	size_t log_len;
	size_t max_size;	/* as in struct short_cache */
};

int tok_short_init(struct short_cache *cache);
void tok_short_release(struct short_cache *cache);
/* Grows the cache if it is crowded.  That invalidates all pointers to its sets. */
void tok_short_maybe_grow(struct short_cache *cache);

void tok_long_release(struct long_cache *cache);
/* Returns how many ids it stored in @ids, or 0 for a piece that it does not have. */
size_t tok_long_get(const struct long_cache *cache, uint64_t hash, const uint8_t *piece,
		    size_t len, uint32_t *ids);
void tok_long_put(struct long_cache *cache, uint64_t hash, const uint8_t *piece, size_t len,
		  const uint32_t *ids, size_t nr);

/* For each length, a mask that keeps that many bytes of text and sets the length byte. */
extern const struct short_key tok_short_mask[SHORT_MAX_LEN + 2];

/* Reads SHORT_KEY_SIZE bytes.  All pieces that are too long get one key, which no entry has. */
static inline struct short_key short_key(const uint8_t *piece, size_t len)
{
	const struct short_key *mask = &tok_short_mask[min_size(len, SHORT_MAX_LEN + 1)];

	return (struct short_key){
		load_le64(piece) & mask->lo,
		(load_le64(piece + 8) | SHORT_LEN_BYTE) & mask->hi,
	};
}

static inline struct short_set *short_set(const struct short_cache *cache, struct short_key key)
{
	return &cache->set[(key.lo + (key.hi << 29 | key.hi >> 35)) * HASH_MUL_1 >> cache->shift];
}

static inline bool short_matches(const struct short_entry *entry, struct short_key key)
{
	return !((entry->key.lo ^ key.lo) | (entry->key.hi ^ key.hi));
}

/* Writes SHORT_MAX_IDS ids, and returns how many of them are valid. */
static inline size_t short_copy(const struct short_entry *entry, uint32_t *ids)
{
	u32x4 id = entry->id & ((1U << SHORT_NR_SHIFT) - 1);

	memcpy(ids, &id, sizeof(id));
	return entry->id[SHORT_MAX_IDS - 1] >> SHORT_NR_SHIFT;
}

static inline void short_push(struct short_set *set, struct short_entry entry)
{
	set->way[1] = set->way[0];
	set->way[0] = entry;
}

/* Reads SHORT_MAX_IDS ids. */
static inline void short_put(struct short_cache *cache, struct short_key key, const uint32_t *ids,
			     size_t nr)
{
	struct short_set *set = short_set(cache, key);
	u32x4 id;

	if (short_matches(&set->way[0], key))
		return;
	memcpy(&id, ids, sizeof(id));
	id &= (1U << SHORT_NR_SHIFT) - 1;
	id[SHORT_MAX_IDS - 1] |= (uint32_t)nr << SHORT_NR_SHIFT;
	short_push(set, (struct short_entry){ key, id });
	cache->nr_added++;
}

static inline struct long_slot *long_slot(const struct long_cache *cache, uint64_t hash)
{
	return &cache->slot[hash >> (64 - cache->order)];
}

/* A tag is never 0, because 0 marks a free slot. */
static inline uint32_t long_tag(uint64_t hash)
{
	return (uint32_t)(hash >> 16) | 1;
}

static inline void long_fetch_slot(const struct long_cache *cache, uint64_t hash)
{
	if (cache->slot)
		__builtin_prefetch(long_slot(cache, hash));
}

static inline void long_fetch_record(const struct long_cache *cache, uint64_t hash)
{
	if (cache->slot) {
		const struct long_slot *slot = long_slot(cache, hash);

		__builtin_prefetch(cache->log + (slot->tag == long_tag(hash) ? slot->at : 0));
	}
}

#endif /* BPE_TOK_CACHE_H */
