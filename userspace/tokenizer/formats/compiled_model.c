// SPDX-License-Identifier: MIT
/* Reads the model of a compiled vocabulary, and validates every field. */
#include "compiled.h"

#define ALL_ADDED_FLAGS	(2 * TOK_ADDED_SINGLE_WORD - 1)

#define SAME_FIELD(f)	(offsetof(struct tok_token, f) == offsetof(struct compiled_token, f))
_Static_assert(sizeof(struct tok_token) == sizeof(struct compiled_token) && SAME_FIELD(len) &&
	       SAME_FIELD(kind) && SAME_FIELD(before_prefix), "tokens are used in place");

static bool get_affix(struct tok_affix *affix, const struct compiled_affix *in)
{
	affix->nr = le32toh(in->nr);
	if (affix->nr > MAX_AFFIX)
		return false;
	for (unsigned int i = 0; i < affix->nr; i++) {
		affix->id[i] = le32toh(in->id[i]);
		if (affix->id[i] == TOK_NO_ID)
			return false;
	}
	return true;
}

static int get_steps(struct tok_model *model, const struct compiled_settings *in,
		     struct compiled_span patterns, struct tok_error *err)
{
	const char *regex = patterns.data, *end = regex + patterns.size;
	uint32_t nr = le32toh(in->nr_steps);

	model->nr_spelled = le32toh(in->nr_spelled);
	if (nr > MAX_STEPS || model->nr_spelled > (model->chars ? 0 : nr))
		return compiled_damaged(err, "its split patterns");
	for (uint32_t i = 0; i < nr; i++, regex += strlen(regex) + 1) {
		int ret;

		if (!memchr(regex, 0, end - regex) || in->step[i].behavior > TOK_SPLIT_CONTIGUOUS)
			return compiled_damaged(err, "its split patterns");
		ret = tok_model_add_step(model, regex, in->step[i].behavior, in->step[i].invert,
					 err);
		if (ret)
			return ret;
	}
	return 0;
}

static int get_settings(struct tok_model *model, const struct compiled_span *part,
			struct tok_error *err)
{
	const struct compiled_settings *in = part[PART_SETTINGS].data;
	uint32_t flags;

	if (part[PART_SETTINGS].size != sizeof(*in))
		return compiled_damaged(err, "its settings");
	flags = le32toh(in->flags);
	if (flags > COMPILED_ALL_FLAGS || le32toh(in->prefix) > TOK_PREFIX_FIRST ||
	    !get_affix(&model->after_bos, &in->after_bos) ||
	    !get_affix(&model->after_eos, &in->after_eos))
		return compiled_damaged(err, "its settings");
	model->chars = flags & COMPILED_CHARS;
	model->nfc = flags & COMPILED_NFC;
	model->marks_early = flags & COMPILED_MARKS_EARLY;
	model->ignore_merges = flags & COMPILED_IGNORE_MERGES;
	model->fuse_unk = flags & COMPILED_FUSE_UNK;
	model->prefix = le32toh(in->prefix);
	model->unk = le32toh(in->unk);
	model->bos = le32toh(in->bos);
	model->eos = le32toh(in->eos);
	return get_steps(model, in, part[PART_PATTERNS], err);
}

static int get_charsmap(struct tok_model *model, struct compiled_span stored, struct tok_error *err)
{
	if (!stored.size)
		return 0;
	if (!model_has_boundaries(model) || !model->marks_early || model->nfc || model->forms ||
	    model->nr_steps || model->prefix > TOK_PREFIX_ALWAYS)
		return compiled_damaged(err, "its settings");
	return tok_charsmap_new(stored.data, stored.size, &model->charsmap, err);
}

static bool tokens_ok(const struct compiled_token *token, const struct tok_model_size *size)
{
	bool bad = !size->ids || token[size->ids - 1].kind == TOK_TOKEN_UNUSED;

	for (const struct compiled_token *t = token; t < token + size->ids; t++)
		bad |= ((uint64_t)le32toh(t->offset) + le16toh(t->len) > size->bytes) |
		       (t->kind > TOK_TOKEN_BYTE) | (t->before_prefix > 1) |
		       ((t->kind == TOK_TOKEN_WORD) & !t->len);
	return !bad;
}

static bool is_word(const struct tok_model *model, uint32_t id)
{
	return id < model->nr_ids && model->token[id].kind == TOK_TOKEN_WORD;
}

static bool merge_ok(const struct tok_model *model, const struct tok_merge *merge)
{
	const struct tok_token *left, *right, *both;
	const uint8_t *pool = model->pool;

	if (!is_word(model, merge->left) || !is_word(model, merge->right) ||
	    !is_word(model, merge->id))
		return false;
	left = &model->token[merge->left];
	right = &model->token[merge->right];
	both = &model->token[merge->id];
	return both->len == left->len + right->len &&
	       !memcmp(pool + both->offset, pool + left->offset, left->len) &&
	       !memcmp(pool + both->offset + left->len, pool + right->offset, right->len);
}

static int copy_lists(struct tok_model *model, const struct compiled_span *part,
		      const struct tok_model_size *size, struct tok_error *err)
{
	const struct compiled_token *token = part[PART_TOKENS].data;
	const struct compiled_merge *merge = part[PART_MERGES].data;
	int ret = tok_model_alloc(model, size, err);

	if (ret)
		return ret;
	memcpy(model->pool, part[PART_POOL].data, size->bytes);
	for (size_t i = 0; i < size->ids; i++, token++)
		model->token[i] = (struct tok_token){ le32toh(token->offset), le16toh(token->len),
						      token->kind, token->before_prefix };
	for (size_t i = 0; i < size->merges; i++, merge++) {
		model->merge[i] = (struct tok_merge){ le32toh(merge->left), le32toh(merge->right),
						      le32toh(merge->id) };
		if (!merge_ok(model, &model->merge[i]))
			return compiled_damaged(err, "its merges");
	}
	model->nr_merges = size->merges;
	return tok_model_index_words(model, err);
}

static int borrow_lists(struct tok_model *model, const struct compiled_span *part,
			const struct tok_model_size *size)
{
	model->pool = part[PART_POOL].data;
	model->token = part[PART_TOKENS].data;
	model->added = calloc(size->added + 1, sizeof(*model->added));
	return model->added ? 0 : -ENOMEM;
}

static int get_added(struct tok_model *model, const struct compiled_added *in, size_t nr,
		     struct tok_error *err)
{
	for (; model->nr_added < nr; in++) {
		struct tok_added added = { le32toh(in->offset), le32toh(in->len), le32toh(in->id),
					   le32toh(in->flags) };

		if (!added.len || added.len > TOK_CUT_CONTEXT || added.flags > ALL_ADDED_FLAGS ||
		    (uint64_t)added.offset + added.len > model->pool_len ||
		    !model_has_id(model, added.id))
			return compiled_damaged(err, "its added tokens");
		model->added[model->nr_added++] = added;
	}
	return 0;
}

int tok_compiled_model(struct tok_model *model, const struct compiled_span *part, bool borrow,
		       struct tok_error *err)
{
	const struct tok_model_size size = {
		.ids = part[PART_TOKENS].size / sizeof(struct compiled_token),
		.bytes = part[PART_POOL].size,
		.merges = part[PART_MERGES].size / sizeof(struct compiled_merge),
		.added = part[PART_ADDED].size / sizeof(struct compiled_added),
	};
	int ret;

	if (size.ids > MAX_IDS || size.bytes > MAX_POOL || size.merges > MAX_MERGES ||
	    !tokens_ok(part[PART_TOKENS].data, &size))
		return compiled_damaged(err, "its tokens");
	model->nr_ids = size.ids;
	model->pool_len = size.bytes;
	ret = borrow ? borrow_lists(model, part, &size) : copy_lists(model, part, &size, err);
	if (!ret)
		ret = get_settings(model, part, err) ?:
		      tok_extras_read(model, part[PART_EXTRAS], err) ?:
		      get_charsmap(model, part[PART_CHARSMAP], err);
	return ret ? ret : get_added(model, part[PART_ADDED].data, size.added, err);
}
