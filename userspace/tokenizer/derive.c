// SPDX-License-Identifier: MIT
/*
 * Merges from scores, for tiktoken and SentencePiece.
 *
 * Wherever a word comes about, no merge has crossed its edges, so those within
 * it went as they do on the word alone.  Of all the ways to split a word, only
 * the last step of that run can therefore occur, and one merge a word is exact.
 */
#include "readers.h"

/* A run takes quadratic time. */
#define MAX_LEN		1024

/* Part i is from @bound[i] to @bound[i + 1], and @bid[i] the score of joining it to the next. */
struct run {
	const struct tok_model *model;
	const float *score;
	const uint8_t *word;
	size_t nr;
	uint16_t bound[MAX_LEN + 1];
	float bid[MAX_LEN];
};

static uint32_t span_id(const struct run *run, size_t from, size_t to)
{
	return word_id(run->model, run->word + run->bound[from], run->bound[to] - run->bound[from]);
}

static void set_bid(struct run *run, size_t at)
{
	uint32_t id = at + 1 < run->nr ? span_id(run, at, at + 2) : TOK_NO_ID;

	run->bid[at] = id == TOK_NO_ID ? NO_SCORE : run->score[id];
}

/* Whether merging gets the word down to two parts. */
static bool run_word(struct run *run, const uint8_t *word, size_t len)
{
	run->word = word;
	run->nr = 0;
	for (size_t i = 0; i < len; i++)
		if (!i || !run->model->chars || (word[i] & 0xc0) != 0x80)
			run->bound[run->nr++] = i;
	run->bound[run->nr] = len;
	for (size_t i = 0; run->nr > 2 && i < run->nr; i++)
		set_bid(run, i);

	while (run->nr > 2) {
		size_t best = 0;

		for (size_t i = 1; i + 1 < run->nr; i++)
			if (run->bid[i] > run->bid[best])
				best = i;
		if (run->bid[best] == NO_SCORE)
			return false;
		run->nr--;
		for (size_t i = best + 1; i <= run->nr; i++) {
			run->bound[i] = run->bound[i + 1];
			run->bid[i - 1] = run->bid[i];
		}
		if (run->nr == 2)
			break;
		set_bid(run, best);
		if (best)
			set_bid(run, best - 1);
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
					"token %u has a character that is no token, which is not supported",
					id);
		model->merge[model->nr_merges++] = merge;
	}
	return 0;
}

/* Of equal scores the longer word goes first, so a word that has begun grows to its end. */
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

/**
 * struct tie - what check_ties() knows of a word
 * @tied: another merge has the score of the one that makes it
 * @begun: the rank of the first merge of that score on the way to it
 * @taken: the first rank at which it is a left half, among the score at hand
 * @taken_in: where that score's ranks end; @taken is stale if that is another's
 */
struct tie {
	bool tied;
	uint32_t begun;
	uint32_t taken;
	uint32_t taken_in;
};

static uint32_t end_of_score(const struct tok_model *model, const float *score, uint32_t rank)
{
	float first = score[model->merge[rank].id];

	while (rank < model->nr_merges && score[model->merge[rank].id] == first)
		rank++;
	return rank;
}

/* Returns a word among ranks @from to @to, of one score, that may be made out of turn. */
static uint32_t find_clash(const struct tok_model *model, const float *score, struct tie *tie,
			   uint32_t from, uint32_t to)
{
	for (uint32_t rank = to; rank-- > from;) {
		const struct tok_merge *merge = &model->merge[rank];
		struct tie *left = &tie[merge->left];
		bool grows = left->tied && score[merge->left] == score[merge->id];

		if ((left->tied && score[merge->left] < score[merge->id]) ||
		    (tie[merge->right].tied && score[merge->right] <= score[merge->id]))
			return merge->id;
		tie[merge->id].begun = grows ? left->begun : rank;
		left->taken = rank;
		left->taken_in = to;
	}
	for (uint32_t rank = from; rank < to; rank++) {
		const struct tok_merge *merge = &model->merge[rank];
		const struct tie *right = &tie[merge->right];

		if (right->taken_in == to && right->taken < tie[merge->id].begun)
			return merge->id;
	}
	return TOK_NO_ID;
}

/*
 * Of equal scores the reference takes the leftmost, and we the lowest rank.  The
 * two agree if tied words lead on, at their score or above, only by growing to
 * the right at that score; and if, wherever two want the same part, the one on
 * the left is begun no later.  SentencePiece's runs of spaces are like that.
 */
static int check_ties(const struct tok_model *model, const float *score, struct tok_error *err)
{
	struct tie *tie = calloc(model->nr_ids + 1, sizeof(*tie));
	uint32_t clash = TOK_NO_ID;

	if (!tie)
		return -ENOMEM;
	for (uint32_t rank = 1; rank < model->nr_merges; rank++) {
		uint32_t a = model->merge[rank - 1].id, b = model->merge[rank].id;

		if (score[a] == score[b])
			tie[a].tied = tie[b].tied = true;
	}
	for (uint32_t from = 0, to; from < model->nr_merges && clash == TOK_NO_ID; from = to) {
		to = end_of_score(model, score, from);
		clash = find_clash(model, score, tie, from, to);
	}
	free(tie);
	if (clash == TOK_NO_ID)
		return 0;
	return tok_fail(err, -EOPNOTSUPP,
			"equal scores leave open when token %u is merged, which is not supported; give the model's tokenizer.json",
			clash);
}

int tok_derive_merges(struct tok_model *model, const float *score, struct tok_error *err)
{
	struct run run = { .model = model, .score = score };
	int ret = find_merges(model, &run, err);

	if (ret)
		return ret;
	qsort_r(model->merge, model->nr_merges, sizeof(*model->merge), compare_merges, &run);
	return check_ties(model, score, err);
}
