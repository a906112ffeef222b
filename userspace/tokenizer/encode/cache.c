// SPDX-License-Identifier: MIT
#include "cache.h"

/* 16 KiB, 128 KiB, then whole huge pages: 2, 8 and 32 MiB. */
static const uint8_t short_orders[] = { 8, 11, SHORT_HUGE_ORDER, 17, 19 };
/* 10 KiB, 160 KiB, 2.5 MiB and 10 MiB. */
static const uint8_t long_orders[] = { 8, 12, 16, 18 };

#define NR_COMMON_WORDS		32768
#define COMMON_GROUP		512
#define FETCH_AHEAD		16
#define LOG_WORDS_PER_SLOT	8

/* The size after @order, or @order if it is the last. */
static unsigned int next_order(const uint8_t *orders, size_t nr, unsigned int order)
{
	for (size_t i = 0; i < nr; i++)
		if (orders[i] > order)
			return orders[i];
	return order;
}

static int short_alloc(struct short_cache *cache, unsigned int order)
{
	*cache = (struct short_cache){
		.set = tok_table_alloc(sizeof(*cache->set) << order),
		.order = order,
	};
	return cache->set ? 0 : -ENOMEM;
}

int tok_short_init(struct short_cache *cache)
{
	return short_alloc(cache, short_orders[0]);
}

void tok_short_release(struct short_cache *cache)
{
	tok_table_free(cache->set, sizeof(*cache->set) << cache->order);
}

void tok_short_enter_all(struct short_cache *cache, const struct short_entry *entry, size_t nr)
{
	for (size_t i = 0; i < nr + FETCH_AHEAD; i++) {
		if (i < nr)
			__builtin_prefetch(short_set(cache, entry[i].key));
		if (i >= FETCH_AHEAD)
			short_enter(cache, &entry[i - FETCH_AHEAD]);
	}
}

/*
 * A vocabulary lists its words roughly from the most common to the least.  Entering the first ones
 * now costs less than letting each miss once.  The most common are entered last, so that they
 * are the first entries of their sets.
 */
static void add_common_words(struct short_cache *cache, const struct tok_vocab *vocab)
{
	const struct tok_model *model = &vocab->model;
	uint32_t id = min_size(model->nr_ids, NR_COMMON_WORDS);
	struct short_entry entry[COMMON_GROUP];

	while (id) {
		size_t nr = 0;

		while (id && nr < COMMON_GROUP) {
			const struct tok_token *token = &model->token[--id];

			if (!(vocab->traits[id] & TRAIT_WHOLE) || token->len > SHORT_MAX_LEN ||
			    model->pool_len - token->offset < SHORT_KEY_SIZE)
				continue;
			entry[nr++] = short_entry(short_key(model->pool + token->offset, token->len),
						  (uint32_t[SHORT_MAX_IDS]){ id }, 1);
		}
		tok_short_enter_all(cache, entry, nr);
	}
}

static int short_grow(struct short_cache *cache, const struct tok_vocab *vocab, unsigned int order)
{
	struct short_cache grown;

	if (short_alloc(&grown, order))
		return -ENOMEM;
	grown.max_size = cache->max_size;

	if (order == SHORT_HUGE_ORDER && vocab->stored_cache) {
		memcpy(grown.set, vocab->stored_cache, STORED_CACHE_SIZE);
		/* To decide when to grow again, assume one stored entry in each set. */
		grown.nr_added = (size_t)1 << order;
	} else if (order == SHORT_HUGE_ORDER) {
		add_common_words(&grown, vocab);
	}
	for (size_t i = 0; i < (size_t)1 << cache->order; i++)
		for (int way = 1; way >= 0; way--)
			if (cache->set[i].way[way].key.half[1])
				short_enter(&grown, &cache->set[i].way[way]);
	tok_short_release(cache);
	*cache = grown;
	return 0;
}

int tok_short_fix_size(struct short_cache *cache, const struct tok_vocab *vocab)
{
	cache->max_size = STORED_CACHE_SIZE;
	return short_grow(cache, vocab, SHORT_HUGE_ORDER);
}

static bool may_have_order(const struct short_cache *cache, unsigned int order)
{
	return order > cache->order &&
	       (!cache->max_size || sizeof(*cache->set) << order <= cache->max_size);
}

void tok_short_maybe_grow(struct short_cache *cache, const struct tok_vocab *vocab)
{
	size_t nr_sets = (size_t)1 << cache->order;
	unsigned int order;

	if (likely(cache->nr_added < nr_sets + nr_sets / 2))
		return;
	cache->nr_added = 0;
	order = next_order(short_orders, ARRAY_SIZE(short_orders), cache->order);
	if (vocab->stored_cache && may_have_order(cache, SHORT_HUGE_ORDER))
		order = SHORT_HUGE_ORDER;
	if (may_have_order(cache, order))
		short_grow(cache, vocab, order);
}

static size_t long_size(unsigned int order)
{
	return (sizeof(struct long_slot) + LOG_WORDS_PER_SLOT * sizeof(uint32_t)) << order;
}

void tok_long_release(struct long_cache *cache)
{
	tok_table_free(cache->slot, long_size(cache->order));
}

/* Empties the cache, and enlarges it if the limit allows. */
static void long_reset(struct long_cache *cache)
{
	unsigned int order = next_order(long_orders, ARRAY_SIZE(long_orders), cache->order);

	if (cache->slot && cache->max_size && long_size(order) > cache->max_size)
		order = cache->order;
	if (cache->slot && order == cache->order) {
		memset(cache->slot, 0, sizeof(*cache->slot) << order);
	} else {
		tok_long_release(cache);
		cache->order = order;
		cache->slot = tok_table_alloc(long_size(order));
		cache->log = cache->slot ? (uint32_t *)(cache->slot + ((size_t)1 << order)) : NULL;
	}
	cache->log_len = 0;
}

size_t tok_long_get(const struct long_cache *cache, uint64_t hash, const uint8_t *piece,
		    size_t len, uint32_t *ids)
{
	const uint32_t *record;
	size_t nr;

	if (!cache->slot || long_slot(cache, hash)->tag != long_tag(hash))
		return 0;
	record = cache->log + long_slot(cache, hash)->at;
	nr = record[0] & UINT16_MAX;
	if (record[0] >> 16 != len || memcmp(record + 1 + nr, piece, len) != 0)
		return 0;
	memcpy(ids, record + 1, nr * sizeof(*ids));
	return nr;
}

void tok_long_put(struct long_cache *cache, uint64_t hash, const uint8_t *piece, size_t len,
		  const uint32_t *ids, size_t nr)
{
	size_t words = 1 + nr + (len + 3) / 4;
	uint32_t *record;

	if (!cache->slot || cache->log_len + words > (size_t)LOG_WORDS_PER_SLOT << cache->order)
		long_reset(cache);
	if (!cache->slot)
		return;
	record = cache->log + cache->log_len;
	record[0] = len << 16 | nr;
	memcpy(record + 1, ids, nr * sizeof(*ids));
	memcpy(record + 1 + nr, piece, len);
	*long_slot(cache, hash) = (struct long_slot){ long_tag(hash), cache->log_len };
	cache->log_len += words;
}
