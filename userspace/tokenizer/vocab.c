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
					 word->len, ids) == 1);
	}
}

int tok_vocab_compile(struct tok_vocab *vocab)
{
	struct tok_model *model = &vocab->model;
	int ret = tok_merges_build(&vocab->merges, model);

	if (ret)
		return ret;
	mark_whole_words(vocab);
	tok_added_build(vocab->pass, model);
	tok_model_fingerprint(model, vocab->info.fingerprint);
	vocab->info.nr_ids = model->nr_ids;
	vocab->info.bos = model->bos;
	vocab->info.eos = model->eos;

	/* The tables have replaced the list. */
	free(model->merge);
	model->merge = NULL;
	model->nr_merges = 0;
	return 0;
}

void tok_vocab_free(struct tok_vocab *vocab)
{
	if (!vocab)
		return;
	tok_merges_release(&vocab->merges);
	tok_model_release(&vocab->model);
	free(vocab);
}

const struct tok_vocab_info *tok_vocab_info(const struct tok_vocab *vocab)
{
	return &vocab->info;
}

const void *tok_token_bytes(const struct tok_vocab *vocab, uint32_t id, size_t *len)
{
	const struct tok_model *model = &vocab->model;

	if (id >= model->nr_ids || model->token[id].kind == TOK_TOKEN_UNUSED)
		return NULL;
	*len = model->token[id].len;
	return model->pool + model->token[id].offset;
}
