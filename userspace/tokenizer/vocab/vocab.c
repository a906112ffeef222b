// SPDX-License-Identifier: MIT
#include "batch.h"
#include "vocab.h"

/* Words that wait to be merged together. */
struct word_batch {
	struct tok_batch batch;
	struct tok_word *word[BATCH_PIECES];
	size_t bytes;
};

static void mark_batch(struct word_batch *wb, const struct tok_merges *merges)
{
	uint32_t ids[MERGE_SHORT];

	tok_batch_merge(&wb->batch, merges);
	for (size_t i = 0; i < wb->batch.nr_pieces; i++)
		wb->word[i]->whole = tok_batch_ids(&wb->batch, i, ids) == 1 &&
				     ids[0] == wb->word[i]->id;
	batch_clear(&wb->batch);
	wb->bytes = 0;
}

static void mark_word(struct word_batch *wb, const struct tok_vocab *vocab, struct tok_word *word)
{
	const struct tok_model *model = &vocab->model;
	const uint8_t *bytes = model->pool + word->offset;
	uint32_t ids[MERGE_SHORT];

	if (!batch_takes(model, bytes, word->len)) {
		word->whole = tok_merge(&vocab->merges, model, bytes, word->len, ids, NULL) == 1 &&
			      ids[0] == word->id;
		return;
	}
	if (wb->batch.nr_pieces == BATCH_PIECES || wb->bytes + word->len > BATCH_BYTES)
		mark_batch(wb, &vocab->merges);
	wb->word[tok_batch_add(&wb->batch, &vocab->merges, model, bytes, word->len)] = word;
	wb->bytes += word->len;
}

/*
 * Most pieces are one token, and looking that up is far quicker than merging.  But
 * without ignore_merges, the look-up is right only for the words that merging would have
 * produced.
 */
static int mark_whole_words(struct tok_vocab *vocab)
{
	const struct tok_model *model = &vocab->model;
	struct tok_word *word = model->word, *end = word + ((size_t)1 << model->word_order);
	struct word_batch *wb;

	if (model->ignore_merges) {
		for (; word < end; word++)
			word->whole = !!word->len;
		return 0;
	}
	wb = calloc(1, sizeof(*wb));
	if (!wb)
		return -ENOMEM;
	for (; word < end; word++) {
		if (end - word > FETCH_AHEAD)
			__builtin_prefetch(model->pool + word[FETCH_AHEAD].offset);
		if (word->len && word->len <= MERGE_SHORT)
			mark_word(wb, vocab, word);
	}
	mark_batch(wb, &vocab->merges);
	free(wb);
	return 0;
}

static int compile_splitting(struct tok_vocab *vocab, struct tok_error *err)
{
	struct tok_model rest = vocab->model;

	if (model_has_seams(&rest)) {
		vocab->words = tok_words_new(&vocab->model);
		if (!vocab->words)
			return -ENOMEM;
		rest.nr_steps -= vocab->words->at_spaces;
	}
	return tok_pretok_new(&rest, &vocab->pretok, err);
}

static int find_traits(struct tok_vocab *vocab)
{
	const struct tok_model *model = &vocab->model;
	const struct tok_decoding *decoding = &model->decoding;
	uint8_t *traits = calloc(model->nr_ids, sizeof(*traits));

	if (!traits)
		return -ENOMEM;
	for (const struct tok_added *a = model->added; a < model->added + model->nr_added; a++)
		traits[a->id] |= TRAIT_ADDED |
				 (a->flags & TOK_ADDED_SPECIAL ? TRAIT_SPECIAL | TRAIT_SKIPPED : 0);
	/* The reference skips tokens by name, and so misses one that the normalizer has changed. */
	for (uint32_t i = 0; i < decoding->nr_contents; i++) {
		traits[decoding->content[i].id] &= ~TRAIT_SKIPPED;
		traits[decoding->content[i].id] |= TRAIT_RENAMED;
	}
	for (uint32_t i = 0; i < decoding->nr_shown; i++)
		traits[decoding->shown[i].id] |= TRAIT_SHOWN;
	vocab->traits = traits;
	return 0;
}

int tok_vocab_prepare(struct tok_vocab *vocab, struct tok_error *err)
{
	const struct tok_model *model = &vocab->model;

	tok_added_build(vocab->pass, model, true);
	tok_added_build(vocab->strict_pass, model, false);
	vocab->info.nr_ids = model->nr_ids;
	vocab->info.bos = model->bos;
	vocab->info.eos = model->eos;
	return find_traits(vocab) ?: compile_splitting(vocab, err);
}

int tok_vocab_compile(struct tok_vocab *vocab, struct tok_error *err)
{
	struct tok_model *model = &vocab->model;
	int ret = tok_vocab_prepare(vocab, err);

	if (!ret)
		ret = tok_merges_build(&vocab->merges, model);
	if (!ret)
		ret = mark_whole_words(vocab);
	if (!ret)
		ret = tok_control_words_find(&vocab->control, &vocab->merges, model);
	if (ret)
		return ret;
	tok_model_fingerprint(model, vocab->info.fingerprint);
	if (model->origins)
		return 0;

	/* The tables have replaced the list, unless it is to be saved. */
	free(model->merge);
	model->merge = NULL;
	model->nr_merges = 0;
	return 0;
}

void tok_vocab_free(struct tok_vocab *vocab)
{
	if (!vocab)
		return;
	if (vocab->image.data) {
		vocab->model.pool = NULL;
		vocab->model.token = NULL;
		vocab->model.word = NULL;
		vocab->merges.pairs.bucket = NULL;
		tok_image_release(&vocab->image);
	}
	free(vocab->control.bits);
	free(vocab->traits);
	tok_table_free(vocab->snippets, vocab->model.nr_ids * sizeof(struct tok_snippet));
	free(vocab->words);
	tok_pretok_free(vocab->pretok);
	tok_merges_release(&vocab->merges);
	tok_model_release(&vocab->model);
	free(vocab);
}

const struct tok_vocab_info *tok_vocab_info(const struct tok_vocab *vocab)
{
	return &vocab->info;
}

const struct tok_declared *tok_vocab_declared(const struct tok_vocab *vocab)
{
	return &vocab->model.declared;
}
