// SPDX-License-Identifier: MIT
/* Appends the deferred ids to the output, with those of the misses among those of the hits. */
#include "pieces.h"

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
	ret = tok_ids_reserve(out, memory->nr_hits + memory->nr_bytes + COPY_STEP) ?:
	      tok_resolve_misses(memory, vocab);
	if (!ret) {
		splice(memory, out);
		answer_queries(memory, &vocab->model, out, first);
	}
	memory->nr_queries = 0;
	memory->nr_hits = 0;
	memory->nr_misses = 0;
	memory->nr_bytes = 0;
	tok_short_maybe_grow(&memory->shorts, vocab);
	return ret;
}
