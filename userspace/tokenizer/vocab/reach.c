// SPDX-License-Identifier: MIT
#include "batch.h"
#include "reach.h"

/**
 * struct survey - words that wait to be merged together, and what earlier ones have shown
 * @batch: the words' symbols
 * @word: the word of each piece of @batch
 * @bytes: their total length
 * @last_right: by id, the right token of the merge that makes it, or TOK_NO_ID if unknown
 */
struct survey {
	struct tok_batch batch;
	struct tok_word *word[BATCH_PIECES];
	size_t bytes;
	uint32_t last_right[];
};

static void try_batch(struct survey *survey, const struct tok_merges *merges)
{
	struct tok_batch *batch = &survey->batch;
	uint32_t ids[MERGE_SHORT];

	tok_batch_merge(batch, merges, tok_best_isa());
	for (size_t i = 0; i < batch->nr_pieces; i++) {
		struct tok_word *word = survey->word[i];

		word->whole = batch_ids(batch, i, ids) == 1 && ids[0] == word->id;
		if (word->whole)
			survey->last_right[word->id] = batch_last_right(batch, i);
	}
	batch_clear(batch);
	survey->bytes = 0;
}

static void try_word(struct survey *survey, const struct tok_merges *merges,
		     const struct tok_model *model, struct tok_word *word)
{
	const uint8_t *bytes = model->pool + word->offset;
	uint32_t ids[MERGE_SHORT];

	if (!batch_takes(model, bytes, word->len)) {
		word->whole = tok_merge(merges, model, bytes, word->len, ids, NULL) == 1 &&
			      ids[0] == word->id;
		return;
	}
	if (survey->batch.nr_pieces == BATCH_PIECES || survey->bytes + word->len > BATCH_BYTES)
		try_batch(survey, merges);
	survey->word[tok_batch_add(&survey->batch, merges, model, bytes, word->len)] = word;
	survey->bytes += word->len;
}

int tok_find_reach(const struct tok_merges *merges, struct tok_model *model, bool *is_used)
{
	struct tok_word *word = model->word, *end = word + ((size_t)1 << model->word_order);
	size_t size = model->nr_ids * sizeof(uint32_t);
	struct survey *survey = calloc(1, sizeof(*survey) + size);

	if (!survey)
		return -ENOMEM;
	memset(survey->last_right, 0xff, size);
	batch_clear(&survey->batch);
	for (; word < end; word++) {
		if (end - word > FETCH_AHEAD)
			__builtin_prefetch(model->pool + word[FETCH_AHEAD].offset);
		if (word->len && word->len <= MERGE_SHORT)
			try_word(survey, merges, model, word);
	}
	try_batch(survey, merges);

	for (uint32_t i = 0; i < model->nr_merges; i++) {
		uint32_t right = survey->last_right[model->merge[i].id];

		is_used[i] = (right == TOK_NO_ID) | (right == model->merge[i].right);
	}
	free(survey);
	return 0;
}

bool tok_ids_can_rank(const struct tok_model *model)
{
	for (uint32_t i = 1; i < model->nr_merges; i++)
		if (model->merge[i].id < model->merge[i - 1].id)
			return false;
	/* A word that ends like the suffix can be made from two sequences of symbols. */
	return !model->suffix_len;
}
