// SPDX-License-Identifier: MIT
/* Builds the table of pairs.  Large groups are placed first, while most slots are still free. */
#include "pairs.h"

#define MAX_GROUP	32
#define NR_PILOTS	(1U << 15)
/* It is odd, so the first NR_PILOTS odd multiples of it are all different pilots. */
#define PILOT_STEP	40503
/* One multiplier in hundreds fails by chance. */
#define MAX_ATTEMPTS	16

/**
 * struct builder - the merges, sorted by group
 * @pairs: the table
 * @wanted: for each merge of the list, whether the table is to have it, or NULL for all
 * @nr_groups: a power of two
 * @entry: what the slots will hold, by group and then by rank
 * @start: the entries of group g are from @start[g] up to @start[g + 1]
 * @taken: a bit for each slot.  Unlike the slots, these fit in the processor's cache.
 */
struct builder {
	struct tok_pairs *pairs;
	const bool *wanted;
	size_t nr_groups;
	uint64_t *entry;
	uint32_t *start;
	uint64_t *taken;
};

struct pairs_shape tok_pairs_shape(size_t nr_merges, bool ranks_are_ids)
{
	return (struct pairs_shape){
		.multiplier = HASH_MUL_1,
		.nr_slots = nr_merges + nr_merges / 4 + MAX_GROUP,
		.group_shift = 64 - order_of(nr_merges / 4),
		.ranks_are_ids = ranks_are_ids,
	};
}

static size_t group_of(const struct builder *b, uint64_t key)
{
	return pair_hash(&b->pairs->shape, key) >> b->pairs->shape.group_shift;
}

static void sort_by_group(struct builder *b, const struct tok_model *model)
{
	const struct tok_merge *merge = model->merge;

	memset(b->start, 0, (b->nr_groups + 1) * sizeof(*b->start));
	for (uint32_t i = 0; i < model->nr_merges; i++)
		b->start[group_of(b, pair_key(merge[i].left, merge[i].right))] +=
			!b->wanted || b->wanted[i];
	for (size_t group = 1; group <= b->nr_groups; group++)
		b->start[group] += b->start[group - 1];
	for (uint32_t i = model->nr_merges; i--;) {
		uint64_t key = pair_key(merge[i].left, merge[i].right);

		if (!b->wanted || b->wanted[i])
			b->entry[--b->start[group_of(b, key)]] =
				key | (listed_rank(b->pairs, model, i) + 1);
	}
}

/* If a pair is listed twice, the later one counts.  Returns false if a group is too large. */
static bool drop_repeats(struct builder *b)
{
	uint32_t nr = 0;

	for (size_t group = 0; group < b->nr_groups; group++) {
		uint32_t first = nr;

		for (uint32_t i = b->start[group]; i < b->start[group + 1]; i++) {
			uint32_t at = first;

			while (at < nr && (b->entry[at] ^ b->entry[i]) >> RANK_BITS)
				at++;
			b->entry[at] = b->entry[i];
			nr += at == nr;
			if (nr - first > MAX_GROUP)
				return false;
		}
		b->start[group] = first;
	}
	b->start[b->nr_groups] = nr;
	return true;
}

static inline bool is_taken(const struct builder *b, size_t at)
{
	return b->taken[at / 64] >> at % 64 & 1;
}

static inline void flip(struct builder *b, size_t at)
{
	b->taken[at / 64] ^= 1ULL << at % 64;
}

/* Takes the slots that @pilot gives, if they are free and all different. */
static inline bool take_slots(struct builder *b, const uint32_t *spread, size_t nr, uint16_t pilot)
{
	const struct pairs_shape *shape = &b->pairs->shape;
	bool clash = false;
	size_t i;

	/* Most pilots fail here, and a branch for each slot would often be mispredicted. */
	for (i = 0; i < nr; i++)
		clash |= is_taken(b, pair_slot(shape, spread[i], pilot));
	if (clash)
		return false;
	for (i = 0; i < nr && !is_taken(b, pair_slot(shape, spread[i], pilot)); i++)
		flip(b, pair_slot(shape, spread[i], pilot));
	if (i == nr)
		return true;
	while (i--)
		flip(b, pair_slot(shape, spread[i], pilot));
	return false;
}

static bool find_pilot(struct builder *b, size_t group, size_t nr)
{
	const uint64_t *entry = b->entry + b->start[group];
	uint32_t spread[MAX_GROUP];

	for (size_t i = 0; i < nr; i++)
		spread[i] = pair_spread(pair_hash(&b->pairs->shape, entry[i]));
	for (uint32_t odd = 1; odd < 2 * NR_PILOTS; odd += 2) {
		uint16_t pilot = odd * PILOT_STEP;

		if (take_slots(b, spread, nr, pilot)) {
			b->pairs->pilot[group] = pilot;
			return true;
		}
	}
	return false;
}

static bool find_pilots(struct builder *b)
{
	size_t largest = 0;

	memset(b->taken, 0, (b->pairs->shape.nr_slots / 64 + 1) * sizeof(*b->taken));
	for (size_t group = 0; group < b->nr_groups; group++)
		largest = max_size(largest, b->start[group + 1] - b->start[group]);
	for (size_t nr = largest; nr; nr--)
		for (size_t group = 0; group < b->nr_groups; group++)
			if (b->start[group + 1] - b->start[group] == nr &&
			    !find_pilot(b, group, nr))
				return false;
	return true;
}

static int fill(struct builder *b, const struct tok_model *model, struct tok_error *err)
{
	struct tok_pairs *pairs = b->pairs;

	for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
		sort_by_group(b, model);
		if (drop_repeats(b) && find_pilots(b)) {
			for (uint32_t i = 0; i < b->start[b->nr_groups]; i++)
				pairs->slot[pair_home(pairs, b->entry[i])] = b->entry[i];
			return 0;
		}
		pairs->shape.multiplier *= HASH_MUL_2;
	}
	return tok_fail(err, -EOPNOTSUPP, "the merges collide in every hash table that was tried");
}

static int build(struct tok_pairs *pairs, const struct tok_model *model, const bool *wanted,
		 struct tok_error *err)
{
	size_t nr_groups = (size_t)1 << (64 - pairs->shape.group_shift);
	struct builder b = {
		.pairs = pairs,
		.wanted = wanted,
		.nr_groups = nr_groups,
		.entry = calloc(model->nr_merges + 1, sizeof(*b.entry)),
		.start = calloc(nr_groups + 1, sizeof(*b.start)),
		.taken = calloc(pairs->shape.nr_slots / 64 + 1, sizeof(*b.taken)),
	};
	int ret = b.entry && b.start && b.taken ? fill(&b, model, err) : -ENOMEM;

	free(b.taken);
	free(b.start);
	free(b.entry);
	return ret;
}

int tok_pairs_fill(struct tok_pairs *pairs, const struct tok_model *model, struct tok_error *err)
{
	return build(pairs, model, NULL, err);
}

int tok_pairs_trim(struct tok_pairs *pairs, const struct tok_model *model, const bool *wanted,
		   struct tok_error *err)
{
	size_t nr = 0;

	for (uint32_t i = 0; i < model->nr_merges; i++)
		nr += wanted[i];
	if (nr == model->nr_merges)
		return 0;
	*pairs = pairs_at(tok_pairs_shape(nr, pairs->shape.ranks_are_ids), pairs->slot);
	memset(pairs->slot, 0, pairs_size(&pairs->shape));
	return build(pairs, model, wanted, err);
}
