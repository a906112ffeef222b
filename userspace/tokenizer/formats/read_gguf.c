// SPDX-License-Identifier: MIT
/* The vocabulary of a GGUF, with llama.cpp's defaults for what the file leaves out. */
#include "gguf.h"

enum token_type {
	NORMAL = 1,
	UNKNOWN,
	CONTROL,
	USER_DEFINED,
	UNUSED,
	BYTE,
};

struct reader {
	struct gguf gguf;
	struct tok_model *model;
	struct tok_error *err;
	uint32_t nr_tokens;
	/* Tokens from here on were appended to the trained ones. */
	uint32_t nr_trained;
	/* The file has scores instead of merges, as SentencePiece models do. */
	bool scored;
	bool add_bos;
	bool phi3;
	/* The token that takes the white space before it, or NULL. */
	const char *mask;
	/* Room for the two halves of a merge. */
	uint8_t buf[2 * MAX_TOKEN_LEN];
};

#define unsupported(rd, fmt, ...) \
	tok_fail((rd)->err, -EOPNOTSUPP, fmt " is not supported; give the model's tokenizer.json", \
		 ##__VA_ARGS__)

static bool flag(const struct reader *rd, enum gguf_key key, bool absent)
{
	return tok_gguf_number(&rd->gguf, key, 0, absent) != 0;
}

static int64_t type_of(const struct reader *rd, uint32_t id)
{
	return (int64_t)tok_gguf_number(&rd->gguf, GGUF_TYPES, id, NORMAL);
}

static bool is_added(int64_t type)
{
	return type == UNKNOWN || type == CONTROL || type == USER_DEFINED;
}

static bool contains(struct gguf_string s, const char *lower)
{
	for (size_t i = 0, len = strlen(lower); i + len <= s.len; i++)
		if (!strncasecmp(s.str + i, lower, len))
			return true;
	return false;
}

static int read_pre(struct reader *rd)
{
	struct gguf_string name = gguf_string(&rd->gguf, GGUF_PRE);
	const struct gguf_pre *pre = tok_gguf_pre(name);
	int ret = 0;

	/* llama.cpp then guesses a pattern, and warns that the output will suffer. */
	if (!name.len)
		return unsupported(rd, "a GGUF without \"tokenizer.ggml.pre\"");
	if (!pre)
		return unsupported(rd, "the GGUF's pre-tokenizer \"%.*s\"", GGUF_QUOTE(name));

	rd->model->ignore_merges = pre->ignore_merges;
	rd->add_bos = flag(rd, GGUF_ADD_BOS, pre->add_bos);
	if (contains(name, "jina-v2-"))
		rd->mask = "<mask>";
	for (const char *const *regex = pre->regex; *regex && !ret; regex++)
		ret = tok_model_add_step(rd->model, *regex, TOK_SPLIT_ISOLATED, false, rd->err);
	return ret;
}

static int read_settings(struct reader *rd)
{
	struct gguf_string kind = gguf_string(&rd->gguf, GGUF_MODEL);
	struct gguf_string name = gguf_string(&rd->gguf, GGUF_NAME);
	struct gguf_string prepend = gguf_string(&rd->gguf, GGUF_PREPEND);

	/* The format has no flags for added tokens, so llama.cpp goes by the model's name. */
	rd->phi3 = contains(name, "phi-3") || contains(name, "phi3");
	rd->mask = contains(name, "modern-bert") ? "[MASK]" : NULL;

	if (gguf_is(kind, "llama")) {
		rd->model->chars = true;
		rd->scored = true;
		rd->add_bos = flag(rd, GGUF_ADD_BOS, true);
		if (flag(rd, GGUF_ADD_SPACE, true))
			rd->model->prefix = TOK_PREFIX_ALWAYS;
		return 0;
	}
	if (!gguf_is(kind, "gpt2") && !gguf_is(kind, "gemma4"))
		return unsupported(rd, "the GGUF's tokenizer model \"%.*s\"", GGUF_QUOTE(kind));
	if (prepend.len && !gguf_is(prepend, "never"))
		return unsupported(rd, "the GGUF's prepend_scheme \"%.*s\"", GGUF_QUOTE(prepend));
	if (!rd->gguf.value[GGUF_MERGES].offset)
		return invalid(rd, "the GGUF lacks \"tokenizer.ggml.merges\"");
	if (gguf_is(kind, "gpt2"))
		return read_pre(rd);

	/* The first Gemma 4 files wrongly ask for no BOS. */
	rd->add_bos = true;
	rd->model->chars = true;
	return 0;
}

static int alloc_model(struct reader *rd)
{
	const struct gguf_value *value = rd->gguf.value;
	size_t offset = value[GGUF_TOKENS].offset;
	struct tok_model_size size = {
		.ids = rd->nr_tokens,
		.merges = rd->scored ? rd->nr_tokens : value[GGUF_MERGES].nr,
	};

	if ((value[GGUF_TYPES].offset && value[GGUF_TYPES].nr < size.ids) ||
	    (value[GGUF_SCORES].offset && value[GGUF_SCORES].nr < size.ids))
		return invalid(rd, "the GGUF has fewer token types or scores than tokens");
	for (uint32_t id = 0; id < rd->nr_tokens; id++) {
		int64_t type = type_of(rd, id);

		size.bytes += gguf_next(&rd->gguf, &offset).len * (1 + is_added(type));
		size.added += is_added(type);
		if (type == NORMAL)
			rd->nr_trained = id + 1;
	}
	return tok_model_alloc(rd->model, &size, rd->err);
}

static int add_token(struct reader *rd, uint32_t id, struct gguf_string s)
{
	struct tok_model *model = rd->model;
	int byte = model->chars ? parse_byte_token(s.str, s.len) : -1;
	size_t len = decode_word(model, s.str, s.len, rd->buf);

	if (byte >= 0)
		return tok_model_add_token(model, id, &(uint8_t){ byte }, 1, TOK_TOKEN_BYTE,
					   rd->err);
	if (len && (id < rd->nr_trained || model->chars))
		return tok_model_add_token(model, id, rd->buf, len, TOK_TOKEN_WORD, rd->err);
	return tok_model_add_token(model, id, s.str, s.len, TOK_TOKEN_LITERAL, rd->err);
}

static unsigned int added_flags(const struct reader *rd, uint32_t id, struct gguf_string s)
{
	unsigned int flags = type_of(rd, id) == USER_DEFINED ? 0 : TOK_ADDED_SPECIAL;

	if (rd->mask && gguf_is(s, rd->mask))
		flags |= TOK_ADDED_LSTRIP;
	if (rd->phi3 && !gguf_is(s, "<unk>") && !gguf_is(s, "<s>") && !gguf_is(s, "<|endoftext|>"))
		flags |= TOK_ADDED_RSTRIP;
	return flags;
}

static int read_tokens(struct reader *rd)
{
	size_t offset = rd->gguf.value[GGUF_TOKENS].offset;
	int ret = 0;

	for (uint32_t id = 0; id < rd->nr_tokens && !ret; id++) {
		struct gguf_string s = gguf_next(&rd->gguf, &offset);

		ret = add_token(rd, id, s);
		if (!ret && s.len && is_added(type_of(rd, id)))
			ret = tok_model_add_added(rd->model, id, s.str, s.len,
						  added_flags(rd, id, s), rd->err);
	}
	return ret;
}

static int parse_merge(struct reader *rd, struct gguf_string s, struct tok_merge *merge)
{
	const char *space = memchr(s.str, ' ', s.len);
	size_t cut, mid, rest;

	if (!space)
		return invalid(rd, "the merge \"%.*s\" is not a pair of tokens", GGUF_QUOTE(s));
	cut = space - s.str;
	mid = decode_word(rd->model, s.str, cut, rd->buf);
	rest = decode_word(rd->model, space + 1, s.len - cut - 1, rd->buf + mid);
	merge->left = word_id(rd->model, rd->buf, mid);
	merge->right = word_id(rd->model, rd->buf + mid, rest);
	merge->id = word_id(rd->model, rd->buf, mid + rest);
	if (merge->left == TOK_NO_ID || merge->right == TOK_NO_ID || merge->id == TOK_NO_ID)
		return invalid(rd, "the merge \"%.*s\" needs a token that the GGUF lacks",
			       GGUF_QUOTE(s));
	return 0;
}

/*
 * If a pair is listed twice, the first merge counts in a GGUF but the last in struct
 * tok_model, so repeats are dropped here.
 */
static int read_merges(struct reader *rd)
{
	const struct gguf_value *list = &rd->gguf.value[GGUF_MERGES];
	struct tok_model *model = rd->model;
	/* A bit for each byte of the pool: whether a merge has joined its word there. */
	uint8_t *joined = calloc(model->pool_len / 8 + 1, 1);
	size_t offset = list->offset;
	int ret = joined ? 0 : -ENOMEM;

	for (size_t i = 0; i < list->nr && !ret; i++) {
		struct tok_merge merge;
		size_t at;

		ret = parse_merge(rd, gguf_next(&rd->gguf, &offset), &merge);
		if (ret)
			break;
		at = model->token[merge.id].offset + model->token[merge.left].len;
		if (!(joined[at / 8] >> at % 8 & 1))
			model->merge[model->nr_merges++] = merge;
		joined[at / 8] |= 1 << at % 8;
	}
	free(joined);
	return ret;
}

/*
 * Merging must never produce a special token from plain text.  A user-defined token is
 * matched before merging could produce it, unless it contains a space.
 */
static bool may_be_merged(const struct reader *rd, uint32_t id)
{
	const struct tok_token *token = &rd->model->token[id];

	if (type_of(rd, id) == USER_DEFINED)
		return memchr(rd->model->pool + token->offset, ' ', token->len);
	return !is_added(type_of(rd, id));
}

static int read_scores(struct reader *rd)
{
	float *score = calloc(rd->nr_tokens, sizeof(*score));
	int ret = score ? 0 : -ENOMEM;

	for (uint32_t id = 0; id < rd->nr_tokens && !ret; id++) {
		score[id] = (float)tok_gguf_number(&rd->gguf, GGUF_SCORES, id, 0);
		if (!isfinite(score[id]))
			ret = invalid(rd, "the score of token %u is not a number", id);
		if (!may_be_merged(rd, id))
			score[id] = NO_SCORE;
	}
	if (!ret)
		ret = tok_derive_merges(rd->model, score, rd->err);
	free(score);
	return ret;
}

/* Only SentencePiece models have default ids for these tokens. */
static uint32_t special_id(const struct reader *rd, enum gguf_key key, uint32_t usual)
{
	double id = tok_gguf_number(&rd->gguf, key, 0, -1);

	if (id >= 0 && id < rd->nr_tokens)
		return (uint32_t)id;
	return rd->scored && usual < rd->nr_tokens ? usual : TOK_NO_ID;
}

static void read_stop_ids(struct reader *rd)
{
	uint32_t stop[] = {
		special_id(rd, GGUF_EOS, 2),
		special_id(rd, GGUF_EOT, TOK_NO_ID),
		special_id(rd, GGUF_EOM, TOK_NO_ID),
	};

	rd->model->declared.eos = stop[0];
	for (size_t i = 0; i < ARRAY_SIZE(stop); i++)
		if (stop[i] != TOK_NO_ID)
			declare_stop_id(rd->model, stop[i]);
}

static int read_special_ids(struct reader *rd)
{
	struct tok_model *model = rd->model;
	bool add_eos = flag(rd, GGUF_ADD_EOS, false);

	read_stop_ids(rd);
	if (model->chars)
		model->unk = special_id(rd, GGUF_UNK, 0);
	if (rd->add_bos)
		model->bos = special_id(rd, GGUF_BOS, 1);
	if (add_eos)
		model->eos = special_id(rd, GGUF_EOS, 2);
	if (rd->add_bos && model->bos == TOK_NO_ID)
		return invalid(rd, "the GGUF asks for a BOS, but has no valid \"bos_token_id\"");
	if (add_eos && model->eos == TOK_NO_ID)
		return invalid(rd, "the GGUF asks for an EOS, but has no valid \"eos_token_id\"");
	return 0;
}

static int read_vocab(struct reader *rd)
{
	int ret;

	/* Each token takes at least eight bytes of the metadata, so the count fits in 32 bits. */
	rd->nr_tokens = rd->gguf.value[GGUF_TOKENS].nr;
	if (!rd->nr_tokens && flag(rd, GGUF_SPLIT_NO, false))
		return tok_fail(rd->err, -ENODATA,
				"this is a later part of a split GGUF; give the first, which has the vocabulary");
	if (!rd->nr_tokens)
		return invalid(rd, "this GGUF has no vocabulary; give the language model's own");

	ret = read_settings(rd);
	if (!ret)
		ret = alloc_model(rd);
	if (!ret)
		ret = read_tokens(rd);
	if (!ret)
		ret = rd->scored ? read_scores(rd) : read_merges(rd);
	return ret ? ret : read_special_ids(rd);
}

int tok_read_gguf(struct tok_model *model, struct tok_source *src, struct tok_error *err)
{
	struct reader *rd = calloc(1, sizeof(*rd));
	int ret;

	if (!rd)
		return -ENOMEM;
	rd->model = model;
	rd->err = err;
	ret = tok_gguf_parse(&rd->gguf, src, err);
	if (!ret)
		ret = read_vocab(rd);
	free(rd);
	return ret;
}
