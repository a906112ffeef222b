// SPDX-License-Identifier: MIT
#include "vocab.h"

/*
 * Most pieces are one token, and looking that up is far quicker than merging.
 * But unless the model says so, it is right only for the words that merging
 * would have produced.
 */
static void mark_whole_words(struct tok_vocab *vocab)
{
	struct tok_model *model = &vocab->model;
	uint32_t ids[MERGE_SHORT];

	for (size_t i = 0; i < (size_t)1 << model->word_order; i++) {
		struct tok_word *word = &model->word[i];

		if (!word->len)
			continue;
		word->whole = model->ignore_merges ||
			      (word->len <= MERGE_SHORT &&
			       tok_merge(&vocab->merges, model, model->pool + word->offset,
					 word->len, ids) == 1 && ids[0] == word->id);
	}
}

static int compile_splitting(struct tok_vocab *vocab, struct tok_error *err)
{
	struct tok_model rest = vocab->model;

	if (rest.chars) {
		vocab->words = tok_words_new(&vocab->model);
		if (!vocab->words)
			return -ENOMEM;
		rest.nr_steps -= vocab->words->at_spaces;
	}
	return tok_pretok_new(&rest, &vocab->pretok, err);
}

int tok_vocab_prepare(struct tok_vocab *vocab, struct tok_error *err)
{
	const struct tok_model *model = &vocab->model;

	tok_added_build(vocab->pass, model);
	vocab->info.nr_ids = model->nr_ids;
	vocab->info.bos = model->bos;
	vocab->info.eos = model->eos;
	return compile_splitting(vocab, err);
}

int tok_vocab_compile(struct tok_vocab *vocab, struct tok_error *err)
{
	struct tok_model *model = &vocab->model;
	int ret = tok_vocab_prepare(vocab, err);

	if (!ret)
		ret = tok_merges_build(&vocab->merges, model);
	if (ret)
		return ret;
	mark_whole_words(vocab);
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
