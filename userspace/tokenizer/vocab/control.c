// SPDX-License-Identifier: MIT
#include "control.h"
#include "tokenizer/model/added.h"

/* A search tests this many ids at a time, in a loop that the compiler vectorizes. */
#define SEARCH_STEP	32

/* Whether the word is one or more symbols and then the model's suffix. */
static bool is_final(const struct tok_model *model, const struct tok_token *token)
{
	size_t len = model->suffix_len;

	return len && token->len > len &&
	       !memcmp(model->pool + token->offset + token->len - len, model->suffix, len);
}

/*
 * If merging makes a word anywhere, it also makes it from that word's bytes alone, and so the
 * word is whole.  Long words are not tried for that, and are taken to be in reach.
 */
static bool text_can_give(const struct tok_merges *merges, const struct tok_model *model,
			  const struct tok_added *added)
{
	const struct tok_control_words none = { 0 };
	const struct tok_token *token = &model->token[added->id];
	const uint8_t *bytes = model->pool + token->offset;
	uint32_t ids[MERGE_SHORT];

	if (token->kind != TOK_TOKEN_WORD || !tok_added_is_control(model, added))
		return false;
	/* A single symbol cannot be taken apart. */
	if (token->len == (model->chars ? rune_at(bytes, bytes + token->len).len : 1))
		return false;
	if (token->len > MERGE_SHORT || is_final(model, token) ||
	    word_is_piece(model, word_slot(model, bytes, token->len)))
		return true;
	/* Where pieces get a suffix, a word that is not whole can still be made inside one. */
	return model->suffix_len && tok_unmerge(&none, merges, model, added->id, ids) == 1 &&
	       ids[0] == added->id;
}

int tok_control_words_find(struct tok_control_words *control, const struct tok_merges *merges,
			   const struct tok_model *model)
{
	const struct tok_added *added, *end = model->added + model->nr_added;
	uint32_t first = UINT32_MAX, last = 0;

	for (added = model->added; added < end; added++) {
		if (text_can_give(merges, model, added)) {
			first = min_size(first, added->id);
			last = max_size(last, added->id);
		}
	}
	if (first > last)
		return 0;
	control->bits = calloc((last - first) / 64 + 1, sizeof(*control->bits));
	if (!control->bits)
		return -ENOMEM;
	control->first = first;
	control->span = last - first + 1;
	for (added = model->added; added < end; added++) {
		uint32_t bit = added->id - first;

		if (bit < control->span && text_can_give(merges, model, added))
			control->bits[bit / 64] |= 1ULL << bit % 64;
	}
	return 0;
}

static bool any_in_span(const struct tok_control_words *control, const uint32_t *ids)
{
	uint32_t found = 0;

	for (size_t i = 0; i < SEARCH_STEP; i++)
		found |= ids[i] - control->first < control->span;
	return found;
}

size_t tok_control_word_index(const struct tok_control_words *control, const uint32_t *ids,
			      size_t nr)
{
	for (size_t at = 0; at < nr; at += SEARCH_STEP) {
		if (nr - at >= SEARCH_STEP && !any_in_span(control, ids + at))
			continue;
		for (size_t i = at; i < min_size(at + SEARCH_STEP, nr); i++)
			if (is_control_word(control, ids[i]))
				return i;
	}
	return nr;
}

/* Makes the first merge among @nr @ids that gives no control word, if there is one. */
static bool merge_once(const struct tok_control_words *control, const struct tok_merges *merges,
		       uint32_t *ids, size_t nr)
{
	uint32_t best = NO_RANK;
	size_t at = 0;

	for (size_t i = 0; i + 1 < nr; i++) {
		uint32_t rank = pair_rank(&merges->pairs, ids[i], ids[i + 1]);

		if (rank < best && !is_control_word(control, merges->result[rank])) {
			best = rank;
			at = i;
		}
	}
	if (best == NO_RANK)
		return false;
	ids[at] = merges->result[best];
	memmove(ids + at + 1, ids + at + 2, (nr - at - 2) * sizeof(*ids));
	return true;
}

size_t tok_unmerge(const struct tok_control_words *control, const struct tok_merges *merges,
		   const struct tok_model *model, uint32_t id, uint32_t *ids)
{
	const uint8_t *p = model->pool + model->token[id].offset, *end = p + model->token[id].len;
	bool final = is_final(model, &model->token[id]);
	size_t nr = 0;

	if (final)
		end -= model->suffix_len;
	while (p < end) {
		struct symbol symbol = final ? piece_symbol(merges, model, p, end) :
					       symbol_at(merges, model, p, end);

		/* With ignore_merges, a word may hold a byte that has no token. */
		if (symbol.id != TOK_NO_ID)
			ids[nr++] = symbol.id;
		else if (model->unk != TOK_NO_ID)
			ids[nr++] = model->unk;
		p += symbol.len;
	}
	while (merge_once(control, merges, ids, nr))
		nr--;
	return nr;
}
