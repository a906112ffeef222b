/* SPDX-License-Identifier: MIT */
/*
 * An encoder's caches of pieces and their ids.  The short and the long cache start small, so that
 * a short prompt costs little, and grow with use to 32 and 10 MiB.  All compare whole keys and
 * may drop any entry, so a failure to grow costs only time.
 */
#ifndef BPE_TOK_CACHE_H
#define BPE_TOK_CACHE_H

#include "keys.h"
#include "tokenizer/vocab/vocab.h"

#define LONG_MAX_LEN	255
#define RECENT_MAX_LEN	(2 * SHORT_MAX_LEN)
#define RECENT_MAX_IDS	23
#define RECENT_ORDER	9

struct short_cache {
	struct short_set *set;
	unsigned int order;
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

/*
 * A piece that was lately found in the long cache.  Some, such as indentation, come back so often
 * that they are worth a table which is small enough to ask at once, with no prefetching.
 */
struct recent_entry {
	union short_key head;
	union short_key tail;
	uint16_t len;
	uint16_t nr_ids;
	uint32_t id[RECENT_MAX_IDS];
};

/* A miss reads only @tag, a byte of each entry's hash. */
struct recent_cache {
	uint8_t tag[1 << RECENT_ORDER];
	struct recent_entry entry[1 << RECENT_ORDER];
};

int tok_short_init(struct short_cache *cache);
void tok_short_release(struct short_cache *cache);
/* Grows a new cache to STORED_CACHE_SIZE, and keeps it from growing further. */
int tok_short_fix_size(struct short_cache *cache, const struct tok_vocab *vocab);
void tok_short_enter_all(struct short_cache *cache, const struct short_entry *entry, size_t nr);
/* Grows the cache if it is crowded.  That invalidates all pointers to its sets. */
void tok_short_maybe_grow(struct short_cache *cache, const struct tok_vocab *vocab);

void tok_long_release(struct long_cache *cache);
/* Returns how many ids it stored in @ids, or 0 for a piece that it does not have. */
size_t tok_long_get(const struct long_cache *cache, uint64_t hash, const uint8_t *piece,
		    size_t len, uint32_t *ids);
void tok_long_put(struct long_cache *cache, uint64_t hash, const uint8_t *piece, size_t len,
		  const uint32_t *ids, size_t nr);

static inline struct short_set *short_set(const struct short_cache *cache, union short_key key)
{
	return &cache->set[short_hash(key) >> (32 - cache->order)];
}

/* Writes SHORT_MAX_IDS ids, and returns the end of those that are valid. */
static inline uint32_t *short_copy(const struct short_entry *entry, uint32_t *ids)
{
	uint32_t *end = ids + short_nr_ids(entry);

	memcpy(ids, &entry->ids, sizeof(entry->ids));
	return end;
}

static inline void short_push(struct short_set *set, struct short_entry entry)
{
	set->way[1] = set->way[0];
	set->way[0] = entry;
}

static inline void short_enter(struct short_cache *cache, const struct short_entry *entry)
{
	struct short_set *set = short_set(cache, entry->key);

	if (same_key(&set->way[0].key, &entry->key))
		return;
	short_push(set, *entry);
	cache->nr_added++;
}

/* Reads SHORT_MAX_IDS ids. */
static inline struct short_entry short_entry(union short_key key, const uint32_t *ids, size_t nr)
{
	const u32x4 last = { 0, 0, 0, 1 << 24 };
	struct short_entry entry = { .key = key };
	u32x4 id;

	memcpy(&id, ids, sizeof(id));
	id = (id & (last - 1)) | last * (uint32_t)(nr - SHORT_MAX_IDS);
	memcpy(&entry.ids, &id, sizeof(id));
	return entry;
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

/* Returns false if the cache is certain not to have the piece. */
static inline bool long_fetch_record(const struct long_cache *cache, uint64_t hash)
{
	const uint32_t *record;

	if (!cache->slot || long_slot(cache, hash)->tag != long_tag(hash))
		return false;
	record = cache->log + long_slot(cache, hash)->at;
	__builtin_prefetch(record);
	__builtin_prefetch(record + 12);
	return true;
}

/* The key of a piece's last bytes.  With that of its first bytes, it covers RECENT_MAX_LEN. */
static inline union short_key tail_key(const uint8_t *piece, size_t len)
{
	size_t tail = min_size(len, SHORT_MAX_LEN);

	return short_key(piece + len - tail, tail);
}

/* The index of the piece's entry, and below it eight bits for the tag. */
static inline size_t recent_hash(union short_key tail, size_t len)
{
	uint64_t hash = (tail.half[0] * HASH_MUL_2 + tail.half[1] + len) * HASH_MUL_1;

	return hash >> (64 - RECENT_ORDER - 8);
}

/* Returns the end of the valid ids, of which it writes RECENT_MAX_IDS, or NULL for a miss. */
static inline uint32_t *recent_get(const struct recent_cache *cache, const union short_key *head,
				   const uint8_t *piece, size_t len, uint32_t *ids)
{
	const union short_key tail = tail_key(piece, len);
	size_t hash = recent_hash(tail, len);
	const struct recent_entry *entry = &cache->entry[hash >> 8];

	if (cache->tag[hash >> 8] != (uint8_t)hash || entry->len != len ||
	    !same_key(&entry->head, head) || !same_key(&entry->tail, &tail))
		return NULL;
	memcpy(ids, entry->id, sizeof(entry->id));
	return ids + entry->nr_ids;
}

/* Reads RECENT_MAX_IDS ids. */
static inline void recent_put(struct recent_cache *cache, const uint8_t *piece, size_t len,
			      const uint32_t *ids, size_t nr)
{
	const union short_key tail = tail_key(piece, len);
	size_t hash = recent_hash(tail, len);
	struct recent_entry *entry = &cache->entry[hash >> 8];

	if (len > RECENT_MAX_LEN || nr > RECENT_MAX_IDS)
		return;
	cache->tag[hash >> 8] = (uint8_t)hash;
	entry->head = short_key(piece, len);
	entry->tail = tail;
	entry->len = len;
	entry->nr_ids = nr;
	memcpy(entry->id, ids, sizeof(entry->id));
}

#endif /* BPE_TOK_CACHE_H */
