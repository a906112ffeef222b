// SPDX-License-Identifier: MIT
/*
 * Derives a list of merges from the scores of tokens, for tiktoken and SentencePiece.
 *
 * Wherever merging produces a word, no merge has crossed the word's edges.  So the
 * merges inside it happened just as they do when the word is encoded alone.  Of all the
 * ways to split a word in two, only the last merge of that run can occur, and one merge
 * for each word is therefore exact.
 */
#include "readers.h"
#include "tokenizer/base/unicode.h"

/* The longest word that is accepted, since merging one takes quadratic time. */
#define MAX_LEN		1024

/* Part i is from @bound[i] to @bound[i + 1].  Joining it to the next scores @pair_score[i]. */
struct run {
	const struct tok_model *model;
	const float *score;
	const uint8_t *word;
	size_t nr;
	uint16_t bound[MAX_LEN + 1];
	float pair_score[MAX_LEN];
};

static uint32_t span_id(const struct run *run, size_t from, size_t to)
{
	return word_id(run->model, run->word + run->bound[from], run->bound[to] - run->bound[from]);
}

static void score_pair(struct run *run, size_t at)
{
	uint32_t id = at + 1 < run->nr ? span_id(run, at, at + 2) : TOK_NO_ID;

	run->pair_score[at] = id == TOK_NO_ID ? NO_SCORE : run->score[id];
}

/* Whether merging gets the word down to two parts. */
static bool run_word(struct run *run, const uint8_t *word, size_t len)
{
	run->word = word;
	run->nr = 0;
	for (size_t i = 0; i < len; i++)
		if (!i || !run->model->chars || !utf8_is_tail(word[i]))
			run->bound[run->nr++] = i;
	run->bound[run->nr] = len;
	for (size_t i = 0; run->nr > 2 && i < run->nr; i++)
		score_pair(run, i);

	while (run->nr > 2) {
		size_t best = 0;

		for (size_t i = 1; i + 1 < run->nr; i++)
			if (run->pair_score[i] > run->pair_score[best])
				best = i;
		if (run->pair_score[best] == NO_SCORE)
			return false;
		run->nr--;
		for (size_t i = best + 1; i <= run->nr; i++) {
			run->bound[i] = run->bound[i + 1];
			run->pair_score[i - 1] = run->pair_score[i];
		}
		if (run->nr == 2)
			break;
		score_pair(run, best);
		if (best)
			score_pair(run, best - 1);
	}
	return run->nr == 2;
}

static int find_merges(struct tok_model *model, struct run *run, struct tok_error *err)
{
	for (uint32_t id = 0; id < model->nr_ids; id++) {
		const struct tok_token *token = &model->token[id];
		struct tok_merge merge;

		if (token->kind != TOK_TOKEN_WORD || run->score[id] == NO_SCORE)
			continue;
		if (token->len > MAX_LEN)
			return tok_fail(err, -EOPNOTSUPP, "token %u is over %u bytes long", id,
					MAX_LEN);
		if (!run_word(run, model->pool + token->offset, token->len))
			continue;
		merge = (struct tok_merge){ span_id(run, 0, 1), span_id(run, 1, 2), id };
		if (merge.left == TOK_NO_ID || merge.right == TOK_NO_ID)
			return tok_fail(err, -EOPNOTSUPP,
					"token %u has a character without a token, which is not supported",
					id);
		model->merge[model->nr_merges++] = merge;
	}
	return 0;
}

/* Among equal scores the longer word goes first, so a partly merged word is completed first. */
static int compare_merges(const void *pa, const void *pb, void *arg)
{
	uint32_t a = ((const struct tok_merge *)pa)->id, b = ((const struct tok_merge *)pb)->id;
	const struct run *run = arg;
	const struct tok_token *token = run->model->token;

	if (run->score[a] != run->score[b])
		return run->score[a] > run->score[b] ? -1 : 1;
	if (token[a].len != token[b].len)
		return token[b].len - token[a].len;
	return a < b ? -1 : a > b;
}

int tok_derive_merges(struct tok_model *model, const float *score, struct tok_error *err)
{
	struct run run = { .model = model, .score = score };
	int ret = find_merges(model, &run, err);

	if (ret)
		return ret;
	qsort_r(model->merge, model->nr_merges, sizeof(*model->merge), compare_merges, &run);
	return tok_check_ties(model, score, err);
}
