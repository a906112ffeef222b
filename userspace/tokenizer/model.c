// SPDX-License-Identifier: MIT
#include "model.h"

static size_t word_table_size(const struct tok_model *model)
{
	return sizeof(*model->word) << model->word_order;
}

int tok_model_alloc(struct tok_model *model, const struct tok_model_size *size,
		    struct tok_error *err)
{
	if (size->ids > MAX_IDS || size->merges > MAX_MERGES || size->bytes > MAX_POOL)
		return tok_fail(err, -EOPNOTSUPP,
				"more than %u ids, %u merges or %u bytes of tokens are not supported",
				MAX_IDS, MAX_MERGES, MAX_POOL);

	model->unk = TOK_NO_ID;
	model->bos = TOK_NO_ID;
	model->eos = TOK_NO_ID;
	model->pool = malloc(size->bytes + 1);
	model->token = calloc(size->ids + 1, sizeof(*model->token));
	model->word_order = order_of(size->ids * 3 / 2 + 1);
	model->word = tok_table_alloc(word_table_size(model));
	model->merge = calloc(size->merges + 1, sizeof(*model->merge));
	model->added = calloc(size->added + 1, sizeof(*model->added));
	if (!model->pool || !model->token || !model->word || !model->merge || !model->added)
		return -ENOMEM;
	return 0;
}

void tok_model_release(struct tok_model *model)
{
	free(model->pool);
	free(model->token);
	tok_table_free(model->word, word_table_size(model));
	free(model->merge);
	free(model->added);
	for (unsigned int i = 0; i < model->nr_steps; i++)
		free(model->step[i].regex);
}

int tok_model_add_step(struct tok_model *model, const char *regex, enum tok_behavior behavior,
		       bool invert, struct tok_error *err)
{
	char *copy;

	if (model->nr_steps == MAX_STEPS)
		return tok_fail(err, -EOPNOTSUPP, "more than %u split patterns are not supported",
				MAX_STEPS);
	copy = strdup(regex);
	if (!copy)
		return -ENOMEM;
	model->step[model->nr_steps++] = (struct tok_step){ copy, behavior, invert };
	return 0;
}

size_t tok_unmark(const void *in, size_t len, void *out)
{
	const uint8_t *p = in, *end = p + len;
	uint8_t *to = out;

	while (p < end) {
		bool mark = end - p >= SPACE_MARK_LEN && !memcmp(p, SPACE_MARK, SPACE_MARK_LEN);

		*to++ = mark ? ' ' : *p;
		p += mark ? SPACE_MARK_LEN : 1;
	}
	return to - (uint8_t *)out;
}

static uint32_t pool_add(struct tok_model *model, const void *bytes, size_t len)
{
	size_t offset = model->pool_len;

	memcpy(model->pool + offset, bytes, len);
	model->pool_len += len;
	return offset;
}

int tok_model_add_token(struct tok_model *model, uint32_t id, const void *bytes, size_t len,
			enum tok_token_kind kind, struct tok_error *err)
{
	struct tok_token *token = &model->token[id];
	struct tok_word *word;

	if (token->kind != TOK_TOKEN_UNUSED)
		return tok_fail(err, -EINVAL, "two tokens have id %u", id);
	if (len > MAX_TOKEN_LEN)
		return tok_fail(err, -EOPNOTSUPP, "token %u is over %u bytes long", id,
				MAX_TOKEN_LEN);

	*token = (struct tok_token){ pool_add(model, bytes, len), len, kind };
	if (id >= model->nr_ids)
		model->nr_ids = id + 1;
	if (kind != TOK_TOKEN_WORD)
		return 0;

	word = word_slot(model, bytes, len);
	if (word->len)
		return tok_fail(err, -EINVAL, "tokens %u and %u are the same", (uint32_t)word->id,
				id);
	*word = (struct tok_word){
		.head = load_head(bytes, len), .offset = token->offset, .len = len, .id = id,
	};
	return 0;
}

int tok_model_add_added(struct tok_model *model, uint32_t id, const void *bytes, size_t len,
			unsigned int flags, struct tok_error *err)
{
	uint32_t offset;

	/* tok_find_cut() must be able to see all of any that spans a position. */
	if (!len || len > TOK_CUT_CONTEXT)
		return tok_fail(err, -EOPNOTSUPP,
				"added token %u has %zu bytes; 1 to %u are supported", id, len,
				TOK_CUT_CONTEXT);

	if (model->token[id].kind == TOK_TOKEN_UNUSED) {
		int ret = tok_model_add_token(model, id, bytes, len, TOK_TOKEN_LITERAL, err);

		if (ret)
			return ret;
		offset = model->token[id].offset;
	} else {
		offset = pool_add(model, bytes, len);
	}
	model->added[model->nr_added++] = (struct tok_added){ offset, len, id, flags };
	return 0;
}

static int compare_bytes(const void *pa, const void *pb, void *pool)
{
	const struct tok_added *a = pa, *b = pb;
	int diff = memcmp((uint8_t *)pool + a->offset, (uint8_t *)pool + b->offset,
			  min_size(a->len, b->len));

	return diff ? diff : (int)a->len - (int)b->len;
}

static int compare_pass(const void *pa, const void *pb, void *pool)
{
	const struct tok_added *a = pa, *b = pb;
	int diff = !!(a->flags & TOK_ADDED_NORMALIZED) - !!(b->flags & TOK_ADDED_NORMALIZED);

	return diff ? diff : compare_bytes(a, b, pool);
}

int tok_model_finish(struct tok_model *model, struct tok_error *err)
{
	struct tok_added *added = model->added;

	for (unsigned int i = 0; i <= UINT8_MAX; i++)
		if (word_id(model, &(uint8_t){ i }, 1) == TOK_NO_ID)
			return tok_fail(err, -EOPNOTSUPP,
					"a vocabulary without a token for byte 0x%02x is not supported",
					i);

	if (model->bos != TOK_NO_ID &&
	    (model->bos >= model->nr_ids || model->token[model->bos].kind == TOK_TOKEN_UNUSED))
		return tok_fail(err, -EINVAL, "the BOS id %u is not in the vocabulary", model->bos);

	qsort_r(added, model->nr_added, sizeof(*added), compare_bytes, model->pool);
	for (uint32_t i = 1; i < model->nr_added; i++)
		if (!compare_bytes(&added[i - 1], &added[i], model->pool))
			return tok_fail(err, -EINVAL, "added tokens %u and %u are the same",
					added[i - 1].id, added[i].id);
	qsort_r(added, model->nr_added, sizeof(*added), compare_pass, model->pool);
	return 0;
}
