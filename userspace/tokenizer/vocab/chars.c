// SPDX-License-Identifier: MIT
#include "merge.h"
#include "tokenizer/base/rune.h"

static const struct char_start as_bytes = { .rank = NO_RANK };

/* What find_edges() and merge_char() need to know about a token. */
struct edges {
	uint32_t first_use;	/* the lowest rank of a merge that uses it */
	uint8_t first, last;
	bool is_beginning;	/* it is only the first bytes of one character */
	bool is_end;
};

static struct edges edges_of(const struct tok_model *model, uint32_t id)
{
	const uint8_t *p = model->pool + model->token[id].offset;
	size_t len = model->token[id].len;

	if (!len)
		return (struct edges){ .first_use = NO_RANK };
	return (struct edges){
		.first_use = NO_RANK,
		.first = p[0],
		.last = p[len - 1],
		.is_beginning = p[0] >= 0xc0 && len < (p[0] < 0xe0 ? 2 : 3),
		.is_end = len < 3 && utf8_is_tail(p[0]) && utf8_is_tail(p[len - 1]),
	};
}

static void find_edges(struct tok_chars *chars, const struct tok_pairs *pairs,
		       const struct tok_model *model, struct edges *edges)
{
	for (uint32_t i = model->nr_merges; i--;) {
		struct edges *left = &edges[model->merge[i].left];
		struct edges *right = &edges[model->merge[i].right];
		uint32_t rank = listed_rank(pairs, model, i);

		left->first_use = rank;
		right->first_use = rank;
		if (right->is_beginning)
			chars->before[left->last][right->first & UTF8_PAYLOAD] = rank;
		if (left->is_end)
			chars->after[left->last & UTF8_PAYLOAD][right->first] = rank;
	}
}

static struct char_start merge_char(const struct tok_merges *merges, const struct edges *edges,
				    const uint8_t *p, size_t len)
{
	uint32_t rank = byte_rank(merges, p), other = len > 2 ? byte_rank(merges, p + 1) : NO_RANK;
	uint32_t id[2] = { merges->byte_id[p[0]], len > 2 ? merges->byte_id[p[2]] : TOK_NO_ID };
	int made = other < rank;

	rank = made ? other : rank;
	if (rank == NO_RANK)
		return as_bytes;
	id[made] = merges->result[rank];

	other = len > 2 ? pair_rank(&merges->pairs, id[0], id[1]) : NO_RANK;
	if (other != NO_RANK) {
		made = 0;
		id[0] = merges->result[other];
		id[1] = TOK_NO_ID;
		rank = other > rank ? other : rank;
	}
	if (edges[id[made]].first_use <= rank)
		return as_bytes;
	return (struct char_start){ id[0], id[1] & CHAR_NO_ID, rank };
}

static int build_for_bytes(struct tok_chars *chars, const struct tok_merges *merges,
			   const struct tok_model *model)
{
	struct edges *edges = reallocarray(NULL, model->nr_ids, sizeof(*edges));
	uint8_t bytes[UTF8_MAX];

	if (!edges)
		return -ENOMEM;
	for (uint32_t id = 0; id < model->nr_ids; id++)
		edges[id] = edges_of(model, id);
	find_edges(chars, &merges->pairs, model, edges);

	for (uint32_t code = 0x80; code < CHARS_MAX; code++) {
		size_t len = rune_put(code, bytes);

		if (model_has_bytes(model, bytes, len))
			chars->start[code] = merge_char(merges, edges, bytes, len);
	}
	free(edges);
	return 0;
}

static void build_for_chars(struct tok_chars *chars, const struct tok_model *model)
{
	for (uint32_t id = 0; id < model->nr_ids; id++) {
		const struct tok_token *token = &model->token[id];
		const uint8_t *p = model->pool + token->offset;
		struct rune c;

		if (token->kind != TOK_TOKEN_WORD || token->len < 2 || token->len > 3)
			continue;
		c = rune_at(p, p + token->len);
		if (c.len == token->len)
			chars->start[c.code] =
				(struct char_start){ word_id(model, p, c.len), CHAR_NO_ID, 0 };
	}
}

int tok_chars_build(struct tok_chars *chars, const struct tok_merges *merges,
		    const struct tok_model *model)
{
	for (size_t code = 0; code < CHARS_MAX; code++)
		chars->start[code] = as_bytes;
	for (unsigned int i = 0; i <= UINT8_MAX; i++) {
		bool is_word = merges->byte_id[i] != TOK_NO_ID && (i < 0x80 || !model->chars);

		for (size_t j = 0; j <= UTF8_PAYLOAD; j++) {
			chars->before[i][j] = NO_RANK;
			chars->after[j][i] = NO_RANK;
		}
		chars->byte_id[i] = is_word ? merges->byte_id[i] : model->byte_id[i];
	}
	if (!model->chars)
		return build_for_bytes(chars, merges, model);
	build_for_chars(chars, model);
	return 0;
}

/*
 * Whether a character starts merged or as bytes is unpredictable, so both results are
 * computed and one is selected without a branch.
 */
static __always_inline size_t start_char(const struct tok_chars *chars, const uint8_t *piece,
					 const uint8_t *p, size_t len, const uint8_t *end,
					 uint32_t code, uint32_t *ids)
{
	uint32_t before = p > piece ? chars->before[p[-1]][*p & UTF8_PAYLOAD] : NO_RANK;
	uint32_t after = p + len < end ? chars->after[p[len - 1] & UTF8_PAYLOAD][p[len]] : NO_RANK;
	struct char_start start = chars->start[code];
	uint32_t early = -(uint32_t)(start.rank < (before < after ? before : after));

	ids[0] = (start.first & early) | (chars->byte_id[p[0]] & ~early);
	ids[1] = (start.second & early) | (chars->byte_id[p[1]] & ~early);
	ids[2] = chars->byte_id[p[len - 1]];
	return len - (early & (len - 1 - (start.second != CHAR_NO_ID)));
}

static noinline size_t start_rare(const struct tok_chars *chars, const struct tok_model *model,
				  const uint8_t *p, size_t len, uint32_t *ids)
{
	*ids = model->chars && len > 1 ? word_id(model, p, len) : TOK_NO_ID;
	if (*ids != TOK_NO_ID)
		return 1;
	for (size_t i = 0; i < len; i++)
		ids[i] = chars->byte_id[p[i]];
	return len;
}

size_t tok_chars_start(const struct tok_chars *chars, const struct tok_model *model,
		       const uint8_t *piece, size_t len, uint32_t *ids)
{
	const uint8_t *p = piece, *end = piece + len;
	uint32_t *to = ids;

	while (p < end) {
		struct rune c;

		if (*p < 0x80) {
			*to++ = chars->byte_id[*p++];
			continue;
		}
		/* With its length known, each call folds to a few instructions. */
		c = rune_at(p, end);
		if (c.len == 3)
			to += start_char(chars, piece, p, 3, end, c.code, to);
		else if (c.len == 2)
			to += start_char(chars, piece, p, 2, end, c.code, to);
		else
			to += start_rare(chars, model, p, c.len, to);
		p += c.len;
	}
	return to - ids;
}
