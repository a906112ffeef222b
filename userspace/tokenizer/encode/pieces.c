// SPDX-License-Identifier: MIT
/* Looks pieces up in the caches that answer at once, and defers the others. */
#include "pieces.h"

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

static bool at_seam(const uint64_t *seams, size_t at)
{
	return seams && seams[at / 64] >> at % 64 & 1;
}

static void defer_miss(struct tok_memory *memory, const struct tok_pieces *pieces, size_t start,
		       size_t len, size_t nr_hits)
{
	uint8_t *to = memory->bytes + memory->nr_bytes;

	for (size_t i = 0; i < len; i += SHORT_KEY_SIZE)
		memcpy(to + i, pieces->text + start + i, SHORT_KEY_SIZE);
	memory->miss[memory->nr_misses++] = (struct tok_miss){
		.nr_hits = nr_hits,
		.at = memory->nr_bytes,
		.len = len,
		.is_fragment = at_seam(pieces->seams, start) || at_seam(pieces->seams, start + len),
	};
	memory->nr_bytes += len;
}

/* Piece @i is not the first of its @set.  Returns the end of the ids that were hits. */
static noinline uint32_t *probe_further(struct tok_memory *memory, const struct tok_pieces *pieces,
					size_t i, struct short_set *set, const union short_key *key,
					uint32_t *ids)
{
	size_t start = pieces->bound[i], len = pieces->bound[i + 1] - start;
	uint32_t *end;

	if (same_key(&set->way[1].key, key)) {
		short_push(set, set->way[1]);
		return short_copy(&set->way[0], ids);
	}
	end = recent_get(&memory->recent, key, pieces->text + start, len, ids);
	if (end)
		return end;
	defer_miss(memory, pieces, start, len, ids - memory->hits);
	return ids;
}

static __always_inline uint32_t *probe(struct tok_memory *memory, const struct tok_pieces *pieces,
				       size_t i, uint8_t *place, const union short_key *key,
				       uint32_t *ids)
{
	struct short_set *set = (struct short_set *)place;

	if (likely(same_key(&set->way[0].key, key)))
		return short_copy(&set->way[0], ids);
	return probe_further(memory, pieces, i, set, key, ids);
}

/* Takes @nr pieces from number @first on.  It is not inlined, to have the registers to itself. */
static noinline void probe_pieces(struct tok_memory *memory, const struct tok_pieces *pieces,
				  size_t first, size_t nr)
{
	uint32_t *ids = memory->hits + memory->nr_hits, offset[PROBES];
	uint8_t *sets = (uint8_t *)memory->shorts.set;
	size_t ahead = min_size(nr, PROBES_AHEAD), i;
	union short_key key[PROBES];

	tok_make_keys(memory->isa, pieces->text, pieces->bound + first, nr, memory->shorts.order,
		      key, offset);
#pragma GCC unroll 4
	for (i = 0; i < ahead; i++)
		__builtin_prefetch(sets + offset[i]);
#pragma GCC unroll 4
	for (i = 0; i < nr - ahead; i++) {
		__builtin_prefetch(sets + offset[i + PROBES_AHEAD]);
		ids = probe(memory, pieces, first + i, sets + offset[i], &key[i], ids);
	}
	for (; i < nr; i++)
		ids = probe(memory, pieces, first + i, sets + offset[i], &key[i], ids);
	memory->nr_hits = ids - memory->hits;
}

static int put_long(struct tok_memory *memory, const struct tok_vocab *vocab,
		    const struct tok_pieces *pieces, struct tok_ids *out)
{
	const uint8_t *piece = pieces->text;
	size_t len = pieces->len;
	const struct tok_word *word = word_slot(&vocab->model, piece, len);
	ssize_t nr;

	if (pieces->seams ? word->whole : word_is_piece(&vocab->model, word))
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
		return put_long(memory, vocab, pieces, out);
	for (size_t i = 0; i < pieces->nr && !ret; i += PROBES) {
		probe_pieces(memory, pieces, i, min_size(pieces->nr - i, PROBES));
		ret = flush_if_enough(memory, vocab, out);
	}
	return ret;
}
