// SPDX-License-Identifier: MIT
/*
 * Among pairs with equal scores, the reference merges the leftmost.  We merge the one of
 * lowest rank, which makes the longest word.  This file proves that the two orders give
 * the same ids for a vocabulary, or else refuses the vocabulary.
 *
 * If no tied word is part of one with a higher score, no other merge comes between the
 * merges of one score, so each score can be checked separately.
 */
#include "readers.h"

#define MAX_RUN		64

/**
 * struct tie - what is known of a word
 * @tied: another merge has the score of the one that makes it
 * @begun: the rank of the first merge with that score that leads to this word
 * @taken: the lowest rank in one group that uses this word as its left half
 * @taken_in: the end of that group.  @taken is valid only for the group that ends there.
 */
struct tie {
	bool tied;
	uint32_t begun;
	uint32_t taken;
	uint32_t taken_in;
};

/* The merges of ranks @from up to @to, which have one score. */
struct group {
	const struct tok_model *model;
	const float *score;
	struct tie *tie;
	uint32_t from;
	uint32_t to;
};

static float score_at(const struct group *g, uint32_t rank)
{
	return g->score[g->model->merge[rank].id];
}

static bool in_group(const struct group *g, uint32_t id)
{
	return g->tie[id].tied && g->score[id] == score_at(g, g->from);
}

static bool in_later_group(const struct group *g, uint32_t id)
{
	return g->tie[id].tied && g->score[id] < score_at(g, g->from);
}

static bool disturbs_later_group(const struct group *g)
{
	for (uint32_t rank = g->from; rank < g->to; rank++)
		if (in_later_group(g, g->model->merge[rank].left) ||
		    in_later_group(g, g->model->merge[rank].right))
			return true;
	return false;
}

/*
 * Whether words grow only to the right and, wherever two words compete for a part, the
 * left one starts merging no later than the right one.  The left one then gets the part
 * in both orders.
 */
static bool left_goes_first(const struct group *g)
{
	for (uint32_t rank = g->to; rank-- > g->from;) {
		const struct tok_merge *merge = &g->model->merge[rank];
		struct tie *left = &g->tie[merge->left];

		if (in_group(g, merge->right))
			return false;
		g->tie[merge->id].begun = in_group(g, merge->left) ? left->begun : rank;
		left->taken = rank;
		left->taken_in = g->to;
	}
	for (uint32_t rank = g->from; rank < g->to; rank++) {
		const struct tok_merge *merge = &g->model->merge[rank];
		const struct tie *right = &g->tie[merge->right];

		if (right->taken_in == g->to && right->taken < g->tie[merge->id].begun)
			return false;
	}
	return true;
}

/*
 * Merges a run of @nr equal bytes, and stores the lengths of the resulting parts in
 * @part, followed by zeros.  @left[n] is the length of the left half of the word of n
 * bytes.
 */
static void merge_run(const uint8_t *left, size_t nr, bool leftmost, uint8_t *part)
{
	memset(part, 1, nr);
	for (;; part[--nr] = 0) {
		size_t best = 0, best_len = 0;

		for (size_t i = 0; i + 1 < nr && !(leftmost && best_len); i++) {
			size_t len = part[i] + part[i + 1];

			if (left[len] == part[i] && len > best_len) {
				best = i;
				best_len = len;
			}
		}
		if (!best_len)
			return;
		part[best] = best_len;
		memmove(part + best + 1, part + best + 2, nr - best - 2);
	}
}

/*
 * Whether the words are runs of one byte, as SentencePiece's of spaces are, and both
 * orders divide every run alike.  A sequence of words is the result exactly if each pair
 * of neighbours is the result for its own bytes, so it is enough to check runs of up to
 * twice the longest word.
 */
static bool runs_agree(const struct group *g)
{
	const struct tok_model *model = g->model;
	const struct tok_token *token = model->token;
	uint32_t unit = model->merge[g->to - 1].left;
	size_t longest = token[model->merge[g->from].id].len;
	uint8_t left[2 * MAX_RUN + 1] = { 0 };

	if (token[unit].len != 1 || longest > MAX_RUN)
		return false;
	for (uint32_t rank = g->from; rank < g->to; rank++) {
		const struct tok_merge *merge = &model->merge[rank];

		if ((merge->left != unit && !in_group(g, merge->left)) ||
		    (merge->right != unit && !in_group(g, merge->right)))
			return false;
		left[token[merge->id].len] = token[merge->left].len;
	}
	for (size_t nr = 2; nr <= 2 * longest; nr++) {
		uint8_t theirs[2 * MAX_RUN], ours[2 * MAX_RUN];

		merge_run(left, nr, true, theirs);
		merge_run(left, nr, false, ours);
		if (memcmp(theirs, ours, nr) != 0)
			return false;
	}
	return true;
}

int tok_check_ties(const struct tok_model *model, const float *score, struct tok_error *err)
{
	struct group g = { model, score, calloc(model->nr_ids + 1, sizeof(*g.tie)), 0, 0 };

	if (!g.tie)
		return -ENOMEM;
	for (uint32_t rank = 1; rank < model->nr_merges; rank++) {
		if (score_at(&g, rank - 1) == score_at(&g, rank)) {
			g.tie[model->merge[rank - 1].id].tied = true;
			g.tie[model->merge[rank].id].tied = true;
		}
	}
	for (; g.from < model->nr_merges; g.from = g.to) {
		while (g.to < model->nr_merges && score_at(&g, g.to) == score_at(&g, g.from))
			g.to++;
		if (disturbs_later_group(&g) || !(left_goes_first(&g) || runs_agree(&g)))
			break;
	}
	free(g.tie);
	if (g.from == model->nr_merges)
		return 0;
	return tok_fail(err, -EOPNOTSUPP,
			"equal scores leave open when token %u is merged, which is not supported; give the model's tokenizer.json",
			model->merge[g.from].id);
}
