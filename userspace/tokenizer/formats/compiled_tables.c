// SPDX-License-Identifier: MIT
/*
 * The tables of a compiled vocabulary, which are used in place.  One pass over each
 * checks that its offsets, ids and ranks are in range and that every search terminates.
 * Whether they agree with the model is not checked, because that would cost as much as
 * rebuilding them.
 */
#include "compiled.h"

struct tables_head {
	uint8_t fingerprint[TOK_FINGERPRINT_SIZE];
	struct pairs_shape pairs;
	uint32_t word_order;
	uint32_t has_seams;
	uint32_t byte_id[256];
	uint32_t has_cache;
};

enum table {
	TABLE_HEAD,
	TABLE_WORDS,
	TABLE_PAIRS,
	TABLE_CHARS,
	TABLE_BYTE_RANKS,
	TABLE_RESULTS,
	TABLE_ASCII_BOUNDARIES,
	TABLE_HASHED_BOUNDARIES,
	TABLE_SEAMS,
	TABLE_CACHE,
	NR_TABLES,
};

struct layout {
	size_t offset[NR_TABLES];
	size_t size[NR_TABLES];
	size_t total;
};

static struct layout lay_out(const struct tables_head *head, size_t nr_merges,
			     const struct tok_model *model)
{
	bool chars = model_has_boundaries(model);
	const struct tok_words *words = NULL;
	struct layout layout = { .size = {
		[TABLE_HEAD] = sizeof(*head),
		[TABLE_WORDS] = sizeof(struct tok_word) << head->word_order,
		[TABLE_PAIRS] = pairs_size(&head->pairs),
		[TABLE_CHARS] = sizeof(struct tok_chars),
		[TABLE_BYTE_RANKS] = sizeof(uint32_t) * NR_BYTE_PAIRS,
		[TABLE_RESULTS] = sizeof(uint32_t) * nr_ranks(&head->pairs, model, nr_merges),
		[TABLE_ASCII_BOUNDARIES] = chars ? sizeof(words->ascii) : 0,
		[TABLE_HASHED_BOUNDARIES] = chars ? sizeof(words->hashed) : 0,
		[TABLE_SEAMS] = head->has_seams ? sizeof(struct tok_seams) : 0,
		[TABLE_CACHE] = head->has_cache ? STORED_CACHE_SIZE : 0,
	} };

	for (int i = 0; i < NR_TABLES; i++) {
		layout.offset[i] = layout.total;
		layout.total += compiled_align(layout.size[i]);
	}
	return layout;
}

size_t tok_tables_store(const struct tok_vocab *vocab, uint8_t *out)
{
	const struct tok_merges *merges = &vocab->merges;
	struct tables_head head = {
		.word_order = vocab->model.word_order,
		.pairs = merges->pairs.shape,
		.has_seams = !!vocab->seams,
		.has_cache = !!vocab->stored_cache,
	};
	const void *table[NR_TABLES] = {
		[TABLE_HEAD] = &head,
		[TABLE_WORDS] = vocab->model.word,
		[TABLE_PAIRS] = merges->pairs.slot,
		[TABLE_CHARS] = merges->chars,
		[TABLE_BYTE_RANKS] = merges->byte_rank,
		[TABLE_RESULTS] = merges->result,
		[TABLE_ASCII_BOUNDARIES] = vocab->words ? vocab->words->ascii : NULL,
		[TABLE_HASHED_BOUNDARIES] = vocab->words ? vocab->words->hashed : NULL,
		[TABLE_SEAMS] = vocab->seams,
		[TABLE_CACHE] = vocab->stored_cache,
	};
	struct layout layout = lay_out(&head, vocab->model.nr_merges, &vocab->model);

	memcpy(head.fingerprint, vocab->info.fingerprint, sizeof(head.fingerprint));
	memcpy(head.byte_id, merges->byte_id, sizeof(head.byte_id));
	for (int i = 0; out && i < NR_TABLES; i++)
		if (table[i])
			memcpy(out + layout.offset[i], table[i], layout.size[i]);
	return layout.total;
}

static bool head_ok(const struct tables_head *head)
{
	return head->word_order && head->word_order <= ID_BITS + 1 && head->pairs.nr_slots &&
	       head->pairs.nr_slots <= 2 * MAX_MERGES &&
	       head->pairs.group_shift >= 64 - RANK_BITS && head->pairs.group_shift < 64;
}

/* These loops have no branch: which slots are free cannot be predicted. */
static bool words_ok(const struct tok_model *model)
{
	const struct tok_word *end = model->word + ((size_t)1 << model->word_order);
	bool bad = false, any_free = false;

	for (const struct tok_word *word = model->word; word < end; word++) {
		bad |= ((size_t)word->offset + word->len > model->pool_len) |
		       ((uint32_t)word->id >= model->nr_ids) | (word->whole & !word->len);
		any_free |= !word->len;
	}
	return any_free && !bad;
}

static bool pairs_ok(const struct tok_pairs *pairs, size_t nr_results)
{
	uint32_t excess = 0;

	/* A rank that is too high makes the subtraction wrap, which sets bits above NO_RANK. */
	for (size_t i = 0; i < pairs->shape.nr_slots; i++)
		excess |= nr_results - (pairs->slot[i] & NO_RANK);
	return excess <= NO_RANK;
}

static bool all_below(const uint32_t *value, size_t nr, uint32_t limit, uint32_t none)
{
	bool bad = false;

	for (size_t i = 0; i < nr; i++)
		bad |= (value[i] >= limit) & (value[i] != none);
	return !bad;
}

static bool chars_ok(const struct tok_chars *chars, uint32_t nr_ids)
{
	bool bad = false;

	for (const struct char_start *c = chars->start; c < chars->start + CHARS_MAX; c++)
		bad |= ((uint32_t)c->first >= nr_ids) |
		       (((uint32_t)c->second >= nr_ids) & (c->second != CHAR_NO_ID));
	return !bad && all_below(chars->byte_id, ARRAY_SIZE(chars->byte_id), nr_ids, TOK_NO_ID);
}

static bool merges_ok(const struct tok_merges *merges, size_t nr_results, uint32_t nr_ids)
{
	return pairs_ok(&merges->pairs, nr_results) && chars_ok(merges->chars, nr_ids) &&
	       all_below(merges->byte_id, ARRAY_SIZE(merges->byte_id), nr_ids, TOK_NO_ID) &&
	       all_below(merges->byte_rank, NR_BYTE_PAIRS, nr_results, NO_RANK) &&
	       all_below(merges->result, nr_results, nr_ids, 0);
}

/*
 * No piece has more ids than bytes, and the encoder's buffers count on that.  The top byte of
 * the last id holds the number of ids, so it is masked off before that id is checked.
 */
static bool entry_ok(const struct short_entry *entry, uint32_t nr_ids)
{
	const uint32_t *id = entry->ids.id;
	size_t len = entry->key.bytes[SHORT_MAX_LEN], nr = short_nr_ids(entry);

	return (len <= SHORT_MAX_LEN) & (nr - 1 < SHORT_MAX_IDS) & (!len | (nr <= len)) &
	       (id[0] < nr_ids) & (id[1] < nr_ids) & (id[2] < nr_ids) &
	       (id[3] % (1 << 24) < nr_ids);
}

static bool cache_ok(const struct short_set *set, uint32_t nr_ids)
{
	bool bad = false;

	for (size_t i = 0; i < STORED_CACHE_SIZE / sizeof(*set); i++) {
		bad |= !entry_ok(&set[i].way[0], nr_ids);
		bad |= !entry_ok(&set[i].way[1], nr_ids);
	}
	return !bad;
}

/* These tables cannot be used in place, because struct tok_words also holds a pointer. */
static void copy_boundaries(struct tok_words *words, const uint8_t *ascii, const uint8_t *hashed)
{
	for (size_t i = 0; i < ARRAY_SIZE(words->ascii); i++)
		for (size_t j = 0; j < ARRAY_SIZE(words->ascii[i]); j++)
			words->ascii[i][j] = !!*ascii++;
	memcpy(words->hashed, hashed, sizeof(words->hashed));
}

int tok_tables_adopt(struct tok_vocab *vocab, struct compiled_span tables, size_t nr_merges,
		     struct tok_error *err)
{
	const struct tables_head *head = tables.data;
	struct tok_merges *merges = &vocab->merges;
	struct tok_model *model = &vocab->model;
	uint8_t *base = tables.data;
	struct layout layout;
	int ret;

	if (tables.size < sizeof(*head) || !head_ok(head))
		return compiled_damaged(err, "the size of its tables");
	layout = lay_out(head, nr_merges, model);
	if (layout.total != tables.size)
		return compiled_damaged(err, "the size of its tables");

	model->word = (struct tok_word *)(base + layout.offset[TABLE_WORDS]);
	model->word_order = head->word_order;
	merges->pairs = pairs_at(head->pairs, base + layout.offset[TABLE_PAIRS]);
	merges->chars = (struct tok_chars *)(base + layout.offset[TABLE_CHARS]);
	merges->byte_rank = (uint32_t *)(base + layout.offset[TABLE_BYTE_RANKS]);
	merges->result = (uint32_t *)(base + layout.offset[TABLE_RESULTS]);
	if (head->has_seams)
		vocab->seams = (struct tok_seams *)(base + layout.offset[TABLE_SEAMS]);
	if (head->has_cache)
		vocab->stored_cache = (struct short_set *)(base + layout.offset[TABLE_CACHE]);
	memcpy(merges->byte_id, head->byte_id, sizeof(merges->byte_id));
	memcpy(vocab->info.fingerprint, head->fingerprint, sizeof(head->fingerprint));
	if (!words_ok(model) ||
	    !merges_ok(merges, nr_ranks(&head->pairs, model, nr_merges), model->nr_ids) ||
	    (vocab->seams && !tok_seams_ok(vocab->seams)) ||
	    (vocab->stored_cache && !cache_ok(vocab->stored_cache, model->nr_ids)))
		return compiled_damaged(err, "its tables");

	ret = tok_model_check(model, err);
	if (!ret)
		ret = tok_vocab_prepare(vocab, err);
	if (!ret)
		ret = tok_control_words_find(&vocab->control, &vocab->merges, model);
	if (!ret)
		tok_vocab_mark_whole(vocab);
	if (!ret && vocab->words)
		copy_boundaries(vocab->words, base + layout.offset[TABLE_ASCII_BOUNDARIES],
				base + layout.offset[TABLE_HASHED_BOUNDARIES]);
	return ret;
}
