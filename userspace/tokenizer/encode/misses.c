// SPDX-License-Identifier: MIT
/* Finds the ids of the pieces that missed: in the long cache, in the vocabulary, or by merging. */
#include "pieces.h"

#define SEEN_ORDER	10

_Static_assert(BATCH_MAX_LEN == LONG_MAX_LEN, "whatever a batch merges is cached");

/* A miss that is being resolved.  Up to BATCH_PIECES go through each step together. */
struct lookup {
	struct tok_miss *miss;
	const uint8_t *text;
	size_t len;
	uint64_t hash;
	bool may_be_long;	/* the long cache may have it */
	bool is_ambiguous;	/* as a piece it has other ids than as a fragment */
};

/* A miss that has the same bytes as an earlier one.  A new name in code often comes many times. */
struct repeat {
	struct tok_miss *miss;
	const struct tok_miss *first;
};

struct lookups {
	size_t nr;
	size_t nr_repeats;
	struct lookup look[BATCH_PIECES];
	struct repeat repeat[BATCH_PIECES];
};

static void remember(struct tok_memory *memory, const struct lookup *look)
{
	const uint32_t *ids = memory->ids + look->miss->at;
	size_t nr = look->miss->nr_ids;

	if (unlikely(look->is_ambiguous))
		return;
	if (look->len <= SHORT_MAX_LEN && nr <= SHORT_MAX_IDS) {
		struct short_entry entry = short_entry(short_key(look->text, look->len), ids, nr);

		short_enter(&memory->shorts, &entry);
		if (memory->nr_news < MAX_NEWS)
			memory->news[memory->nr_news++] = entry;
	} else {
		tok_long_put(&memory->longs, look->hash, look->text, look->len, ids, nr);
	}
}

static bool same_piece(const struct lookup *a, const struct lookup *b)
{
	return a->hash == b->hash && a->len == b->len &&
	       a->miss->is_fragment == b->miss->is_fragment && !memcmp(a->text, b->text, a->len);
}

static void start_lookups(struct lookups *all, struct tok_memory *memory,
			  const struct tok_model *model, struct tok_miss *miss, size_t nr)
{
	struct lookup *look = all->look;
	struct repeat *repeat = all->repeat;
	uint8_t seen[1 << SEEN_ORDER] = { 0 };

	for (const struct tok_miss *end = miss + nr; miss < end; miss++) {
		const uint8_t *text = memory->bytes + miss->at;
		uint64_t hash = hash_padded(text, miss->len);
		uint8_t *first = &seen[hash >> (64 - SEEN_ORDER)];
		const struct tok_word *home = word_home(model, hash);

		*look = (struct lookup){ miss, text, miss->len, hash, false, false };
		if (*first && same_piece(&all->look[*first - 1], look)) {
			*repeat++ = (struct repeat){ miss, all->look[*first - 1].miss };
			continue;
		}
		*first = ++look - all->look;
		/* A search often goes on into the next cache line. */
		__builtin_prefetch(home);
		__builtin_prefetch(home + 2);
		long_fetch_slot(&memory->longs, hash);
	}
	all->nr = look - all->look;
	all->nr_repeats = repeat - all->repeat;
}

/* Prefetches what the slots point to.  Only a word of over eight bytes needs the pool. */
static void fetch_bytes(struct lookups *all, const struct tok_memory *memory,
			const struct tok_model *model)
{
	for (struct lookup *look = all->look; look < all->look + all->nr; look++) {
		const struct tok_word *home = word_home(model, look->hash);
		size_t matches = home->head == load_le64(look->text);

		look->may_be_long = long_fetch_record(&memory->longs, look->hash);
		__builtin_prefetch(model->pool + ((home->offset + sizeof(home->head)) & -matches));
	}
}

static bool find_long(struct tok_memory *memory, const struct lookup *look)
{
	uint32_t *ids = memory->ids + look->miss->at;
	size_t nr = tok_long_get(&memory->longs, look->hash, look->text, look->len, ids);

	if (nr)
		recent_put(&memory->recent, look->text, look->len, ids, nr);
	look->miss->nr_ids = nr;
	return nr;
}

static bool find_word(struct tok_memory *memory, const struct tok_vocab *vocab, struct lookup *look)
{
	const struct tok_word *word = word_find(&vocab->model, look->hash, look->text, look->len);

	if (!word_is_piece(&vocab->model, word))
		return false;
	if (unlikely(!word->whole)) {
		look->is_ambiguous = vocab->seams && may_be_fragment(look->text, look->len);
		if (look->miss->is_fragment)
			return false;
	}
	memory->ids[look->miss->at] = word->id;
	look->miss->nr_ids = 1;
	if (look->len <= LONG_MAX_LEN)
		remember(memory, look);
	return true;
}

static int merge_alone(struct tok_memory *memory, const struct tok_vocab *vocab,
		       const struct lookup *look)
{
	ssize_t nr = tok_merge(&vocab->merges, &vocab->model, look->text, look->len,
			       memory->ids + look->miss->at, NULL);

	if (nr < 0)
		return (int)nr;
	look->miss->nr_ids = nr;
	if (nr && look->len <= LONG_MAX_LEN)
		remember(memory, look);
	return 0;
}

/* @unknown has the lookup of each piece in the batch. */
static void merge_together(struct tok_memory *memory, const struct tok_vocab *vocab,
			   const struct lookup *const *unknown, size_t nr)
{
	tok_batch_merge(&memory->batch, &vocab->merges, memory->isa);
	for (size_t i = 0; i < nr; i++) {
		struct tok_miss *miss = unknown[i]->miss;

		miss->nr_ids = batch_ids(&memory->batch, i, memory->ids + miss->at);
		remember(memory, unknown[i]);
	}
}

static int resolve(struct tok_memory *memory, const struct tok_vocab *vocab, struct tok_miss *miss,
		   size_t nr)
{
	const struct tok_model *model = &vocab->model;
	const struct lookup *unknown[BATCH_PIECES];
	size_t nr_unknown = 0;
	struct lookups all;
	int ret = 0;

	start_lookups(&all, memory, model, miss, nr);
	fetch_bytes(&all, memory, model);
	batch_clear(&memory->batch);
	for (struct lookup *look = all.look; look < all.look + all.nr && !ret; look++) {
		if ((look->may_be_long && find_long(memory, look)) ||
		    find_word(memory, vocab, look))
			continue;
		if (unlikely(!batch_takes(model, look->text, look->len))) {
			ret = merge_alone(memory, vocab, look);
			continue;
		}
		tok_batch_add(&memory->batch, &vocab->merges, model, look->text, look->len);
		unknown[nr_unknown++] = look;
	}
	merge_together(memory, vocab, unknown, nr_unknown);
	for (const struct repeat *r = all.repeat; r < all.repeat + all.nr_repeats; r++) {
		r->miss->at = r->first->at;
		r->miss->nr_ids = r->first->nr_ids;
	}
	return ret;
}

int tok_resolve_misses(struct tok_memory *memory, const struct tok_vocab *vocab)
{
	int ret = 0;

	for (size_t i = 0; i < memory->nr_misses && !ret; i += BATCH_PIECES)
		ret = resolve(memory, vocab, memory->miss + i,
			      min_size(memory->nr_misses - i, BATCH_PIECES));
	return ret;
}
