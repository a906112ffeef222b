// SPDX-License-Identifier: MIT
#include "pieces.h"

#define SEEN_ORDER	8

_Static_assert(BATCH_MAX_LEN == LONG_MAX_LEN, "whatever a batch merges is cached");

/* A cache miss that is being resolved.  Up to BATCH_PIECES go through each step together. */
struct lookup {
	struct tok_miss *miss;
	const uint8_t *text;
	size_t len;
	uint64_t hash;
	const struct lookup *first;	/* the first lookup with these bytes, maybe this one */
	size_t in_batch;
};

int tok_ids_reserve(struct tok_ids *out, size_t more)
{
	size_t cap = max_size(out->nr + more, out->cap * 2);
	uint32_t *id;

	if (likely(out->cap - out->nr >= more))
		return 0;
	id = reallocarray(out->id, cap, sizeof(*id));
	if (!id)
		return -ENOMEM;
	tok_advise_huge(id, cap * sizeof(*id));
	out->id = id;
	out->cap = cap;
	return 0;
}

static void remember(struct tok_memory *memory, const struct lookup *look)
{
	const uint32_t *ids = memory->ids + look->miss->at;
	size_t nr = look->miss->nr_ids;

	if (look->len <= SHORT_MAX_LEN && nr <= SHORT_MAX_IDS)
		short_put(&memory->shorts, short_key(look->text, look->len), ids, nr);
	else
		tok_long_put(&memory->longs, look->hash, look->text, look->len, ids, nr);
}

static void start_lookups(struct tok_memory *memory, const struct tok_model *model,
			  struct tok_miss *miss, struct lookup *look, size_t nr)
{
	for (size_t i = 0; i < nr; i++) {
		look[i].miss = &miss[i];
		look[i].text = memory->bytes + miss[i].at;
		look[i].len = miss[i].len;
		look[i].hash = hash_bytes(look[i].text, look[i].len);
		__builtin_prefetch(word_home(model, look[i].hash));
		long_fetch_slot(&memory->longs, look[i].hash);
	}
	for (size_t i = 0; i < nr; i++)
		long_fetch_record(&memory->longs, look[i].hash);
}

/* Whether the long cache or the vocabulary has the piece's ids. */
static bool look_up(struct tok_memory *memory, const struct tok_model *model,
		    const struct lookup *look)
{
	uint32_t *ids = memory->ids + look->miss->at;
	const struct tok_word *word;

	look->miss->nr_ids = tok_long_get(&memory->longs, look->hash, look->text, look->len, ids);
	if (look->miss->nr_ids)
		return true;
	word = word_find(model, look->hash, look->text, look->len);
	if (!word->whole)
		return false;
	*ids = word->id;
	look->miss->nr_ids = 1;
	if (look->len <= LONG_MAX_LEN)
		remember(memory, look);
	return true;
}

static bool same_piece(const struct lookup *a, const struct lookup *b)
{
	return a->hash == b->hash && a->len == b->len && !memcmp(a->text, b->text, a->len);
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

static void merge_together(struct tok_memory *memory, const struct tok_vocab *vocab,
			   struct lookup *const *unknown, size_t nr)
{
	tok_batch_merge(&memory->batch, &vocab->merges);
	for (size_t i = 0; i < nr; i++) {
		const struct lookup *look = unknown[i];

		look->miss->nr_ids = tok_batch_ids(&memory->batch, look->first->in_batch,
						   memory->ids + look->miss->at);
		if (look->first == look)
			remember(memory, look);
	}
}

static int resolve(struct tok_memory *memory, const struct tok_vocab *vocab, struct tok_miss *miss,
		   size_t nr)
{
	struct lookup look[BATCH_PIECES], *unknown[BATCH_PIECES];
	const struct tok_model *model = &vocab->model;
	uint8_t seen[1 << SEEN_ORDER] = { 0 };
	size_t nr_unknown = 0;

	start_lookups(memory, model, miss, look, nr);
	batch_clear(&memory->batch);
	for (struct lookup *l = look; l < look + nr; l++) {
		uint8_t *first = &seen[l->hash >> (64 - SEEN_ORDER)];

		if (look_up(memory, model, l))
			continue;
		if (unlikely(!batch_takes(model, l->text, l->len))) {
			int ret = merge_alone(memory, vocab, l);

			if (ret)
				return ret;
			continue;
		}
		unknown[nr_unknown++] = l;
		if (!*first || !same_piece(unknown[*first - 1], l)) {
			*first = nr_unknown;
			l->in_batch = tok_batch_add(&memory->batch, &vocab->merges, model, l->text,
						    l->len);
		}
		l->first = unknown[*first - 1];
	}
	if (nr_unknown)
		merge_together(memory, vocab, unknown, nr_unknown);
	return 0;
}

/* Most runs are a few ids, for which a call to memcpy() would cost more than the copying. */
static uint32_t *copy_ids(uint32_t *to, const uint32_t *from, size_t nr)
{
	size_t i = 0;

	do
		memcpy(to + i, from + i, COPY_STEP * sizeof(*to));
	while ((i += COPY_STEP) < nr);
	return to + nr;
}

static void splice(const struct tok_memory *memory, struct tok_ids *out)
{
	const struct tok_miss *miss = memory->miss, *last = miss + memory->nr_misses;
	uint32_t *to = out->id + out->nr;
	size_t done = 0;

	for (; miss < last; miss++) {
		to = copy_ids(to, memory->hits + done, miss->nr_hits - done);
		to = copy_ids(to, memory->ids + miss->at, miss->nr_ids);
		done = miss->nr_hits;
	}
	out->nr = (uint32_t *)mempcpy(to, memory->hits + done,
				      (memory->nr_hits - done) * sizeof(*to)) - out->id;
}

/* The deferred ids have just been appended to @out, from index @first on. */
static void answer_queries(const struct tok_memory *memory, const struct tok_model *model,
			   const struct tok_ids *out, size_t first)
{
	const struct tok_query *query = memory->query;

	for (size_t nr_misses = 0; query < memory->query + memory->nr_queries; query++) {
		size_t at, skip = query->skip;

		while (nr_misses < query->nr_misses)
			first += memory->miss[nr_misses++].nr_ids;
		at = first + query->nr_hits;
		while (skip && at + 1 < out->nr && skip >= model->token[out->id[at]].len)
			skip -= model->token[out->id[at++]].len;
		*query->index = at;
	}
}

int tok_flush(struct tok_memory *memory, const struct tok_vocab *vocab, struct tok_ids *out)
{
	size_t first = out->nr;
	int ret;

	if (!memory->nr_hits && !memory->nr_misses && !memory->nr_queries)
		return 0;
	ret = tok_ids_reserve(out, memory->nr_hits + memory->nr_bytes + COPY_STEP);
	for (size_t i = 0; i < memory->nr_misses && !ret; i += BATCH_PIECES)
		ret = resolve(memory, vocab, memory->miss + i,
			      min_size(memory->nr_misses - i, BATCH_PIECES));
	if (!ret) {
		splice(memory, out);
		answer_queries(memory, &vocab->model, out, first);
	}
	memory->nr_queries = 0;
	memory->nr_hits = 0;
	memory->nr_misses = 0;
	memory->nr_bytes = 0;
	tok_short_maybe_grow(&memory->shorts);
	return ret;
}

static int flush_if_enough(struct tok_memory *memory, const struct tok_vocab *vocab,
			   struct tok_ids *out)
{
	if (memory->nr_hits < ENOUGH_HITS && memory->nr_misses < ENOUGH_MISSES &&
	    memory->nr_bytes < ENOUGH_BYTES)
		return 0;
	return tok_flush(memory, vocab, out) ?: tok_poll(&memory->poll);
}

int tok_put_id(struct tok_memory *memory, const struct tok_vocab *vocab, uint32_t id,
	       struct tok_ids *out)
{
	memory->hits[memory->nr_hits++] = id;
	return flush_if_enough(memory, vocab, out);
}

struct probe {
	struct short_key key;
	struct short_set *set;
};

/* This is not inlined, so that the loop has all the registers to itself. */
static noinline void start_probes(const struct short_cache *cache, const uint8_t *text,
				  const uint16_t *bound, struct probe *probe, size_t nr)
{
	const struct short_cache shorts = *cache;
	size_t start = *bound++;

#pragma GCC unroll 2
	for (const struct probe *last = probe + nr; probe < last; probe++) {
		size_t end = *bound++;
		struct short_key key = short_key(text + start, end - start);
		struct short_set *set = short_set(&shorts, key);

		__builtin_prefetch(set);
		*probe = (struct probe){ key, set };
		start = end;
	}
}

static void defer_miss(struct tok_memory *memory, const uint8_t *piece, size_t len, size_t nr_hits)
{
	uint8_t *to = memory->bytes + memory->nr_bytes;

	for (size_t i = 0; i < len; i += SHORT_KEY_SIZE)
		memcpy(to + i, piece + i, SHORT_KEY_SIZE);
	memory->miss[memory->nr_misses++] = (struct tok_miss){ nr_hits, memory->nr_bytes, len, 0 };
	memory->nr_bytes += len;
}

static void probe_pieces(struct tok_memory *memory, const uint8_t *text, const uint16_t *bound,
			 size_t nr)
{
	uint32_t *ids = memory->hits + memory->nr_hits;
	struct probe probe[PROBES];

	start_probes(&memory->shorts, text, bound, probe, nr);
	for (size_t i = 0; i < nr; i++) {
		struct short_set *set = probe[i].set;

		if (unlikely(!short_matches(&set->way[0], probe[i].key))) {
			if (!short_matches(&set->way[1], probe[i].key)) {
				defer_miss(memory, text + bound[i], bound[i + 1] - bound[i],
					   ids - memory->hits);
				continue;
			}
			short_push(set, set->way[1]);
		}
		ids += short_copy(&set->way[0], ids);
	}
	memory->nr_hits = ids - memory->hits;
}

static int put_long(struct tok_memory *memory, const struct tok_vocab *vocab, const uint8_t *piece,
		    size_t len, struct tok_ids *out)
{
	const struct tok_word *word = word_slot(&vocab->model, piece, len);
	ssize_t nr;

	if (word->whole)
		return tok_put_id(memory, vocab, word->id, out);
	nr = tok_flush(memory, vocab, out) ?: tok_poll(&memory->poll) ?: tok_ids_reserve(out, len);
	if (!nr)
		nr = tok_merge(&vocab->merges, &vocab->model, piece, len, out->id + out->nr,
			       &memory->poll);
	if (nr < 0)
		return (int)nr;
	out->nr += nr;
	return 0;
}

int tok_put_pieces(struct tok_memory *memory, const struct tok_vocab *vocab,
		   const struct tok_pieces *pieces, struct tok_ids *out)
{
	int ret = 0;

	if (!pieces->nr)
		return put_long(memory, vocab, pieces->text, pieces->len, out);
	for (size_t i = 0; i < pieces->nr && !ret; i += PROBES) {
		probe_pieces(memory, pieces->text, pieces->bound + i,
			     min_size(pieces->nr - i, PROBES));
		ret = flush_if_enough(memory, vocab, out);
	}
	return ret;
}
