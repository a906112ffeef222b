// SPDX-License-Identifier: MIT
#include "model.h"
#include "tokenizer/base/unicode.h"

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
	model->declared.eos = TOK_NO_ID;
	model->pool_cap = size->bytes + 1;
	model->pool = malloc(model->pool_cap);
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
	free(model->charsmap);
	free(model->decoding.shown);
	free(model->decoding.content);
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

const uint8_t *tok_find_mark(const uint8_t *p, const uint8_t *end)
{
	for (; end - p >= SPACE_MARK_LEN; p++) {
		p = memchr(p, SPACE_MARK[0], end - p - (SPACE_MARK_LEN - 1));
		if (!p || !memcmp(p, SPACE_MARK, SPACE_MARK_LEN))
			return p;
	}
	return NULL;
}

int tok_model_pool_add(struct tok_model *model, const void *bytes, size_t len, uint32_t *offset,
		       struct tok_error *err)
{
	struct tok_buffer pool = { .data = model->pool, .cap = model->pool_cap };

	if (model->pool_len + len > MAX_POOL)
		return tok_fail(err, -EOPNOTSUPP, "more than %u bytes of tokens are not supported",
				MAX_POOL);
	if (tok_buffer_reserve(&pool, model->pool_len + len))
		return -ENOMEM;
	model->pool = pool.data;
	model->pool_cap = pool.cap;
	*offset = model->pool_len;
	memcpy(model->pool + *offset, bytes, len);
	model->pool_len += len;
	return 0;
}

int tok_model_put_token(struct tok_model *model, uint32_t id, const void *bytes, size_t len,
			enum tok_token_kind kind, struct tok_error *err)
{
	struct tok_token *token = &model->token[id];
	int ret;

	if (token->kind != TOK_TOKEN_UNUSED)
		return tok_fail(err, -EINVAL, "two tokens have id %u", id);
	if (len > MAX_TOKEN_LEN)
		return tok_fail(err, -EOPNOTSUPP, "token %u is over %u bytes long", id,
				MAX_TOKEN_LEN);

	ret = tok_model_pool_add(model, bytes, len, &token->offset, err);
	if (ret)
		return ret;
	token->len = len;
	token->kind = kind;
	if (id >= model->nr_ids)
		model->nr_ids = id + 1;
	return 0;
}

static int index_word(struct tok_model *model, uint32_t id, struct tok_error *err)
{
	const struct tok_token *token = &model->token[id];
	const uint8_t *bytes = model->pool + token->offset;
	struct tok_word *word;

	if (token->kind != TOK_TOKEN_WORD)
		return 0;
	word = word_slot(model, bytes, token->len);
	if (word->len)
		return tok_fail(err, -EINVAL, "tokens %u and %u are the same", (uint32_t)word->id,
				id);
	*word = (struct tok_word){
		.head = load_head(bytes, token->len),
		.offset = token->offset,
		.len = token->len,
		.id = id,
	};
	return 0;
}

int tok_model_index_words(struct tok_model *model, struct tok_error *err)
{
	int ret = 0;

	for (uint32_t id = 0; !ret && id < model->nr_ids; id++) {
		const struct tok_token *next =
			&model->token[min_size(id + FETCH_AHEAD, model->nr_ids - 1)];

		if (next->len)
			__builtin_prefetch(word_home(model, hash_bytes(model->pool + next->offset,
								       next->len)));
		ret = index_word(model, id, err);
	}
	return ret;
}

int tok_model_add_token(struct tok_model *model, uint32_t id, const void *bytes, size_t len,
			enum tok_token_kind kind, struct tok_error *err)
{
	int ret = tok_model_put_token(model, id, bytes, len, kind, err);

	return ret ? ret : index_word(model, id, err);
}

/* @text is what to match.  The id also decodes to it, unless it already has bytes. */
static int add_match(struct tok_model *model, uint32_t id, struct tok_text text, unsigned int flags,
		     struct tok_error *err)
{
	struct tok_added *added = &model->added[model->nr_added];
	size_t len = text.end - text.p;
	uint8_t shown[TOK_CUT_CONTEXT];
	int ret;

	/* tok_find_cut() must be able to see the whole of a token that spans a position. */
	if (!len || len > TOK_CUT_CONTEXT)
		return tok_fail(err, -EOPNOTSUPP,
				"added token %u has %zu bytes; 1 to %u are supported", id, len,
				TOK_CUT_CONTEXT);

	*added = (struct tok_added){ .len = len, .id = id, .flags = flags };
	ret = tok_model_pool_add(model, text.p, len, &added->offset, err);
	if (ret)
		return ret;
	model->nr_added++;
	if (model->token[id].kind != TOK_TOKEN_UNUSED)
		return 0;
	if (model_marks(model)) {
		len = tok_unmark(text.p, len, shown);
		text.p = shown;
	}
	return tok_model_add_token(model, id, text.p, len, TOK_TOKEN_LITERAL, err);
}

/* Keeps the content of the last added token, if that is not its name. */
static int keep_content(struct tok_model *model, const void *bytes, size_t len,
			struct tok_error *err)
{
	const struct tok_added *added = &model->added[model->nr_added - 1];
	struct tok_decoding *decoding = &model->decoding;
	char name[SPACE_MARK_LEN * TOK_CUT_CONTEXT];
	struct tok_content *content;

	if (tok_model_name(model, added->id, added, name, sizeof(name)) == len &&
	    !memcmp(name, bytes, len))
		return 0;
	content = reallocarray(decoding->content, 1UL << order_of(decoding->nr_contents + 1),
			       sizeof(*content));
	if (!content)
		return -ENOMEM;
	decoding->content = content;
	content += decoding->nr_contents++;
	*content = (struct tok_content){ .id = added->id, .len = len };
	return tok_model_pool_add(model, bytes, len, &content->offset, err);
}

int tok_model_add_added(struct tok_model *model, uint32_t id, const void *bytes, size_t len,
			unsigned int flags, struct tok_error *err)
{
	struct tok_text text = { bytes, (const uint8_t *)bytes + len };
	struct tok_normalizer norm = { 0 };
	int ret = 0;

	if (len && (flags & TOK_ADDED_NORMALIZED))
		ret = tok_normalize(&norm, &text, model_rewrites(model));
	if (!ret)
		ret = add_match(model, id, text, flags, err);
	if (!ret && (flags & TOK_ADDED_NORMALIZED))
		ret = keep_content(model, bytes, len, err);
	tok_normalizer_trim(&norm, 0);
	return ret;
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

uint32_t tok_final_word(const struct tok_model *model, const uint8_t *symbol, size_t len)
{
	uint8_t word[UTF8_MAX + MAX_SUFFIX];

	memcpy(mempcpy(word, symbol, len), model->suffix, model->suffix_len);
	return word_id(model, word, len + model->suffix_len);
}

static void find_bytes(struct tok_model *model)
{
	for (unsigned int i = 0; i <= UINT8_MAX; i++)
		model->byte_id[i] = model->chars ? TOK_NO_ID : word_id(model, &(uint8_t){ i }, 1);
	for (uint32_t id = 0; model->chars && id < model->nr_ids; id++)
		if (model->token[id].kind == TOK_TOKEN_BYTE && model->token[id].len == 1)
			model->byte_id[model->pool[model->token[id].offset]] = id;
	for (unsigned int i = 0; i <= UINT8_MAX; i++)
		if (model->byte_id[i] == TOK_NO_ID &&
		    (i >= 0x80 || word_id(model, &(uint8_t){ i }, 1) == TOK_NO_ID))
			model->lossy = true;
	for (unsigned int i = 0; model->suffix_len && i <= UINT8_MAX; i++)
		if (tok_final_word(model, &(uint8_t){ i }, 1) == TOK_NO_ID)
			model->lossy = true;

	/* A setting that never takes effect must not change the fingerprint. */
	if (!model->lossy)
		model->unk = TOK_NO_ID;
	if (model->unk == TOK_NO_ID)
		model->fuse_unk = false;
}

static int check_id(const struct tok_model *model, const char *what, uint32_t id,
		    struct tok_error *err)
{
	if (id == TOK_NO_ID || model_has_id(model, id))
		return 0;
	return tok_fail(err, -EINVAL, "the %s id %u is not in the vocabulary", what, id);
}

static int check_ids(const struct tok_model *model, struct tok_error *err)
{
	int ret = check_id(model, "BOS", model->bos, err);

	if (!ret)
		ret = check_id(model, "EOS", model->eos, err);
	if (!ret)
		ret = check_id(model, "unknown token's", model->unk, err);
	for (unsigned int i = 0; !ret && i < model->after_bos.nr; i++)
		ret = check_id(model, "template's", model->after_bos.id[i], err);
	for (unsigned int i = 0; !ret && i < model->after_eos.nr; i++)
		ret = check_id(model, "template's", model->after_eos.id[i], err);
	return ret;
}

static int check_merging(const struct tok_model *model, struct tok_error *err)
{
	if (!model->nr_ids)
		return tok_fail(err, -EINVAL, "the vocabulary has no tokens");
	if (model_marks(model) && word_id(model, (const uint8_t *)" ", 1) == TOK_NO_ID)
		return tok_fail(err, -EOPNOTSUPP,
				"a vocabulary without a token for U+2581 is not supported");
	if (model->chars && model->ignore_merges)
		return tok_fail(err, -EOPNOTSUPP,
				"\"ignore_merges\" without ByteLevel is not supported");
	if (model->suffix_len && model_marks(model))
		return tok_fail(err, -EOPNOTSUPP,
				"\"end_of_word_suffix\" with Metaspace or Replace is not supported");
	/* The reference would fall back on the bytes of the suffix too. */
	for (unsigned int i = 0; model->suffix_len && model->chars && i <= UINT8_MAX; i++)
		if (model->byte_id[i] != TOK_NO_ID)
			return tok_fail(err, -EOPNOTSUPP,
					"\"end_of_word_suffix\" with \"byte_fallback\" is not supported");
	for (uint32_t i = 0; model->unk != TOK_NO_ID && i < model->nr_merges; i++)
		if (model->merge[i].left == model->unk || model->merge[i].right == model->unk)
			return tok_fail(err, -EOPNOTSUPP,
					"a merge of the unknown token is not supported");
	return 0;
}

int tok_model_check(struct tok_model *model, struct tok_error *err)
{
	struct tok_added *added = model->added;
	int ret;

	find_bytes(model);
	if (!model->decoding.stated)
		model->decoding.strip = model_marks(model) && model->prefix != TOK_PREFIX_NONE;
	ret = check_ids(model, err);
	if (!ret)
		ret = check_merging(model, err);
	if (ret)
		return ret;

	qsort_r(added, model->nr_added, sizeof(*added), compare_bytes, model->pool);
	for (uint32_t i = 1; i < model->nr_added; i++)
		if (!compare_bytes(&added[i - 1], &added[i], model->pool))
			return tok_fail(err, -EINVAL, "added tokens %u and %u are the same",
					added[i - 1].id, added[i].id);
	qsort_r(added, model->nr_added, sizeof(*added), compare_pass, model->pool);
	return 0;
}

int tok_model_finish(struct tok_model *model, struct tok_error *err)
{
	const struct tok_added *added = model->added;
	int ret = tok_model_check(model, err);

	for (uint32_t i = 0; model->prefix == TOK_PREFIX_ALWAYS && i < model->nr_added; i++)
		model->token[added[i].id].before_prefix =
			!(added[i].flags & TOK_ADDED_NORMALIZED) && added[i].id != model->unk;
	return ret || !model->decoding.pending ? ret : tok_model_run_decoder(model, err);
}
