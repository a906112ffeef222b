// SPDX-License-Identifier: MIT
/* Tokens by name.  No table of names is kept, because they follow from the tokens' bytes. */
#include "vocab.h"

bool tok_token_is_special(const struct tok_vocab *vocab, uint32_t id)
{
	return id < vocab->model.nr_ids && (vocab->traits[id] & TRAIT_SPECIAL);
}

ssize_t tok_token_name(const struct tok_vocab *vocab, uint32_t id, char *name, size_t size)
{
	const struct tok_model *model = &vocab->model;
	const struct tok_added *added = NULL;

	if (!model_has_id(model, id))
		return -ENOENT;
	if (vocab->traits[id] & TRAIT_ADDED)
		for (added = model->added; added->id != id;)
			added++;
	return (ssize_t)tok_model_name(model, id, added, name, size);
}

/* A name that is being looked up.  @scratch has room for it. */
struct query {
	const struct tok_vocab *vocab;
	const char *name;
	size_t len;
	char *scratch;
};

static bool is_named(const struct query *q, uint32_t id, const struct tok_added *added)
{
	return tok_model_name(&q->vocab->model, id, added, q->scratch, q->len) == q->len &&
	       !memcmp(q->scratch, q->name, q->len);
}

static uint32_t find_word(const struct query *q)
{
	const struct tok_model *model = &q->vocab->model;
	uint8_t *bytes = (uint8_t *)q->scratch;
	uint32_t id;

	if (model->real_spaces)
		return word_id(model, (const uint8_t *)q->name, q->len);
	id = word_id(model, bytes, model->chars ? tok_unmark(q->name, q->len, bytes) :
						  tok_unspell(q->name, q->len, bytes));
	return model_has_id(model, id) && is_named(q, id, NULL) ? id : TOK_NO_ID;
}

static uint32_t find_added(const struct query *q)
{
	const struct tok_model *model = &q->vocab->model;
	const struct tok_content *content = model->decoding.content;

	for (uint32_t i = 0; i < model->decoding.nr_contents; i++)
		if (content[i].len == q->len &&
		    !memcmp(model->pool + content[i].offset, q->name, q->len))
			return content[i].id;
	for (const struct tok_added *a = model->added; a < model->added + model->nr_added; a++)
		if (!(q->vocab->traits[a->id] & TRAIT_RENAMED) && is_named(q, a->id, a))
			return a->id;
	return TOK_NO_ID;
}

static uint32_t find_other(const struct query *q)
{
	const struct tok_model *model = &q->vocab->model;

	for (uint32_t id = 0; id < model->nr_ids; id++)
		if (model->token[id].kind > TOK_TOKEN_WORD &&
		    !(q->vocab->traits[id] & TRAIT_ADDED) && is_named(q, id, NULL))
			return id;
	return TOK_NO_ID;
}

uint32_t tok_token_id(const struct tok_vocab *vocab, const char *name, size_t len)
{
	char scratch[MAX_TOKEN_LEN];
	const struct query q = { vocab, name, len, scratch };
	uint32_t id;

	if (len > sizeof(scratch))
		return TOK_NO_ID;
	id = find_word(&q);
	if (id == TOK_NO_ID)
		id = find_added(&q);
	return id == TOK_NO_ID ? find_other(&q) : id;
}
