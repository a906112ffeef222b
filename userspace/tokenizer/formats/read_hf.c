// SPDX-License-Identifier: MIT
/*
 * Hugging Face's tokenizer.json.  Every setting that changes the ids is either
 * carried into the model or refused by name.
 */
#include "read_hf.h"
#include "tokenizer/base/rune.h"

#define MERGES_AT_ONCE	32

/* Half of a merge, as the file spells it. */
struct half {
	const char *str;
	size_t len;
};

/* A look-up of a word whose slot is being prefetched.  Its bytes are in the reader's buffer. */
struct lookup {
	const uint8_t *bytes;
	size_t len;
	uint64_t hash;
};

struct pending_merge {
	struct half half[2];
	struct lookup left, right, both;
};

struct reader {
	struct tok_model *model;
	struct tok_error *err;
	const struct json *vocab;
	const struct json *merges;
	const struct json *added;
	/* The keys of @vocab that are not words, sorted.  Each is followed by its id. */
	const struct json **literal;
	size_t nr_literals;
	bool byte_fallback;
	struct pending_merge pending[MERGES_AT_ONCE];
	size_t nr_pending;
	/* The bytes of @buf that pending merges use.  There is always room for one more merge. */
	size_t buf_len;
	uint8_t buf[3 * MAX_TOKEN_LEN];
};

static int refuse_set(struct reader *rd, const struct json *object, const char *what,
		      const char *const *keys)
{
	for (; *keys; keys++)
		if (is_set(object, *keys))
			return unsupported(rd, "%s \"%s\"", what, *keys);
	return 0;
}

/* The byte that a token such as <0x0A> stands for in a model that falls back on them, or -1. */
static int fallback_byte(const struct reader *rd, const char *str, size_t len)
{
	return rd->byte_fallback ? parse_byte_token(str, len) : -1;
}

/* Decodes the token @str into @out.  Returns the number of bytes, or 0 if it is not a word. */
static size_t word_bytes(const struct reader *rd, const char *str, size_t len, uint8_t *out)
{
	if (rd->model->chars && fallback_byte(rd, str, len) >= 0)
		return 0;
	return decode_word(rd->model, str, len, out);
}

static int alloc_model(struct reader *rd)
{
	struct tok_model_size size = { .merges = rd->merges->len, .added = rd->added->len };
	const struct json *item;
	uint32_t id;

	json_for_each_key(item, rd->vocab) {
		if (!tok_json_index(item + 1, MAX_IDS, &id))
			return invalid(rd, "the id of \"%.64s\" is not a whole number below %u",
				       item->str, MAX_IDS);
		size.ids = max_size(size.ids, id + 1);
		size.bytes += item->len;
	}
	json_for_each(item, rd->added) {
		const struct json *content = tok_json_get(item, "content");

		if (content->type != JSON_STRING ||
		    !tok_json_index(tok_json_get(item, "id"), MAX_IDS, &id))
			return invalid(rd, "an added token lacks a valid \"id\" or \"content\"");
		size.ids = max_size(size.ids, id + 1);
		size.bytes += content->len;
	}
	return tok_model_alloc(rd->model, &size, rd->err);
}

/* alloc_model() has checked that the id is valid. */
static uint32_t id_of_key(const struct json *key)
{
	uint32_t id = 0;

	tok_json_index(key + 1, MAX_IDS, &id);
	return id;
}

static int compare_strings(const void *pa, const void *pb)
{
	const struct json *a = *(const struct json *const *)pa;
	const struct json *b = *(const struct json *const *)pb;

	if (a->len != b->len)
		return a->len < b->len ? -1 : 1;
	return memcmp(a->str, b->str, a->len);
}

/* The reference keeps only one of two equal keys, which shifts the ids of added tokens. */
static int sort_literals(struct reader *rd)
{
	const struct json **key = rd->literal;

	qsort(key, rd->nr_literals, sizeof(const struct json *), compare_strings);
	for (size_t i = 1; i < rd->nr_literals; i++)
		if (!compare_strings(&key[i - 1], &key[i]))
			return invalid(rd, "tokens %u and %u are the same", id_of_key(key[i - 1]),
				       id_of_key(key[i]));
	return 0;
}

static int read_token(struct reader *rd, const struct json *key)
{
	size_t len = word_bytes(rd, key->str, key->len, rd->buf);
	uint32_t id = id_of_key(key);
	int byte;

	if (len)
		return tok_model_put_token(rd->model, id, rd->buf, len, TOK_TOKEN_WORD, rd->err);
	rd->literal[rd->nr_literals++] = key;
	byte = fallback_byte(rd, key->str, key->len);
	if (byte >= 0 && rd->model->chars)
		return tok_model_add_token(rd->model, id, &(uint8_t){ byte }, 1, TOK_TOKEN_BYTE,
					   rd->err);
	return tok_model_add_token(rd->model, id, key->str, key->len, TOK_TOKEN_LITERAL, rd->err);
}

static int read_vocab(struct reader *rd)
{
	const struct json *key;
	int ret;

	rd->literal = calloc(rd->vocab->len + 1, sizeof(const struct json *));
	if (!rd->literal)
		return -ENOMEM;
	json_for_each_key(key, rd->vocab) {
		ret = read_token(rd, key);
		if (ret)
			return ret;
	}
	ret = tok_model_index_words(rd->model, rd->err);
	return ret ? ret : sort_literals(rd);
}

static __always_inline struct lookup start_lookup(const struct tok_model *model,
						  const uint8_t *bytes, size_t len)
{
	uint64_t hash = len ? hash_bytes(bytes, len) : 0;

	__builtin_prefetch(word_home(model, hash));
	return (struct lookup){ bytes, len, hash };
}

static __always_inline uint32_t end_lookup(const struct tok_model *model, const struct lookup *l)
{
	const struct tok_word *word = l->len ? word_find(model, l->hash, l->bytes, l->len) : NULL;

	return word && word->len ? (uint32_t)word->id : TOK_NO_ID;
}

static int end_merge(struct reader *rd, const struct pending_merge *pending)
{
	const struct half *left = &pending->half[0], *right = &pending->half[1];
	struct tok_model *model = rd->model;
	struct tok_merge merge = {
		.left = end_lookup(model, &pending->left),
		.right = end_lookup(model, &pending->right),
		.id = end_lookup(model, &pending->both),
	};

	if (merge.left != TOK_NO_ID && merge.right != TOK_NO_ID && merge.id != TOK_NO_ID) {
		model->merge[model->nr_merges++] = merge;
		return 0;
	}
	if (model_marks(model) &&
	    (memchr(left->str, ' ', left->len) || memchr(right->str, ' ', right->len)))
		return 0;
	if (model->chars && (fallback_byte(rd, left->str, left->len) >= 0 ||
			     fallback_byte(rd, right->str, right->len) >= 0))
		return unsupported(rd, "the merge \"%.*s %.64s\" of a byte token",
				   (int)min_size(left->len, 64), left->str, right->str);
	return invalid(rd, "the merge \"%.*s %.64s\" needs a token that \"vocab\" lacks",
		       (int)min_size(left->len, 64), left->str, right->str);
}

static int end_merges(struct reader *rd)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < rd->nr_pending; i++)
		ret = end_merge(rd, &rd->pending[i]);
	rd->nr_pending = 0;
	rd->buf_len = 0;
	return ret;
}

/* Each look-up waits for memory, so a batch of them is prefetched before any is completed. */
static int add_merge(struct reader *rd, const char *left, size_t left_len, const char *right,
		     size_t right_len)
{
	uint8_t *bytes = rd->buf + rd->buf_len;
	size_t mid = word_bytes(rd, left, left_len, bytes);
	size_t rest = word_bytes(rd, right, right_len, bytes + mid);

	rd->pending[rd->nr_pending++] = (struct pending_merge){
		.half = { { left, left_len }, { right, right_len } },
		.left = start_lookup(rd->model, bytes, mid),
		.right = start_lookup(rd->model, bytes + mid, rest),
		.both = start_lookup(rd->model, bytes, mid + rest),
	};
	rd->buf_len += mid + rest;
	return rd->nr_pending == MERGES_AT_ONCE || rd->buf_len > MAX_TOKEN_LEN ? end_merges(rd) : 0;
}

static int read_merge(struct reader *rd, const struct json *item)
{
	const char *space = item->type == JSON_STRING ? memchr(item->str, ' ', item->len) : NULL;

	if (item->type == JSON_ARRAY && item->len == 2 && item[1].type == JSON_STRING &&
	    item[2].type == JSON_STRING)
		return add_merge(rd, item[1].str, item[1].len, item[2].str, item[2].len);
	if (!space)
		return invalid(rd, "merge %u is not a pair of tokens",
			       rd->model->nr_merges + (uint32_t)rd->nr_pending + 1);
	/* The reference skips the header of a merges.txt, wherever it stands. */
	if (item->str[0] == '#' && !strncmp(item->str, "#version", strlen("#version")))
		return 0;
	return add_merge(rd, item->str, space - item->str, space + 1,
			 item->str + item->len - (space + 1));
}

static int read_merges(struct reader *rd)
{
	const struct json *item;

	json_for_each(item, rd->merges) {
		int ret = read_merge(rd, item);

		if (ret)
			return ret;
	}
	return end_merges(rd);
}

/* The id that "vocab" has for the key @content, or TOK_NO_ID. */
static uint32_t vocab_id(struct reader *rd, const struct json *content)
{
	size_t len = word_bytes(rd, content->str, content->len, rd->buf);
	const struct json **key;

	if (len)
		return word_id(rd->model, rd->buf, len);
	key = bsearch(&content, rd->literal, rd->nr_literals, sizeof(const struct json *),
		      compare_strings);
	return key ? id_of_key(*key) : TOK_NO_ID;
}

int tok_hf_added_flags(const struct json *item, unsigned int *flags, struct tok_error *err)
{
	static const struct {
		const char *key;
		unsigned int flag;
	} all[] = {
		{ "special", TOK_ADDED_SPECIAL }, { "normalized", TOK_ADDED_NORMALIZED },
		{ "lstrip", TOK_ADDED_LSTRIP }, { "rstrip", TOK_ADDED_RSTRIP },
		{ "single_word", TOK_ADDED_SINGLE_WORD },
	};

	*flags = 0;
	for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
		bool set = all[i].flag == TOK_ADDED_NORMALIZED && !(*flags & TOK_ADDED_SPECIAL);
		int ret = tok_hf_bool(item, all[i].key, set, &set, err);

		if (ret)
			return ret;
		*flags |= set ? all[i].flag : 0;
	}
	return 0;
}

/*
 * The reference ignores the ids that added tokens state: each gets its id in "vocab", or
 * else the next free one.  A file in which the two differ is ambiguous, and is refused.
 */
static int read_added(struct reader *rd)
{
	uint32_t next = rd->vocab->len, stated = 0;
	const struct json *item;

	json_for_each(item, rd->added) {
		const struct json *content = tok_json_get(item, "content");
		unsigned int flags;
		uint32_t id;
		int ret = tok_hf_added_flags(item, &flags, rd->err);

		if (ret)
			return ret;
		tok_json_index(tok_json_get(item, "id"), MAX_IDS, &stated);
		id = vocab_id(rd, content);
		if (id == TOK_NO_ID) {
			id = next++;
			if (id == stated && rd->model->token[id].kind != TOK_TOKEN_UNUSED)
				return invalid(rd, "two tokens have id %u", id);
		}
		if (id != stated)
			return invalid(rd,
				       "added token \"%.64s\" states id %u, but its position gives %u",
				       content->str, stated, id);
		ret = tok_model_add_added(rd->model, id, content->str, content->len, flags,
					  rd->err);
		if (ret)
			return ret;
	}
	return 0;
}

static int open_model(struct reader *rd, const struct json *root)
{
	static const char *const refused[] = { "dropout", "continuing_subword_prefix", NULL };
	const struct json *model = tok_json_get(root, "model"), *type = type_of(model);
	int ret;

	if (model->type != JSON_OBJECT)
		return invalid(rd, "this JSON has no \"model\"; give the model's tokenizer.json");
	if (type->type != JSON_NULL && !json_is(type, "BPE"))
		return unsupported(rd, "the model type \"%.64s\"", type->str);
	/* Older files do not state the type. */
	if (tok_json_get(model, "max_input_chars_per_word")->type != JSON_NULL)
		return unsupported(rd, "the model type \"%s\"", "WordPiece");
	if (tok_json_get(model, "vocab")->type == JSON_ARRAY)
		return unsupported(rd, "the model type \"%s\"", "Unigram");
	ret = refuse_set(rd, model, "the model option", refused);
	if (ret)
		return ret;

	rd->added = tok_json_get(root, "added_tokens");
	if (rd->vocab->type != JSON_OBJECT || rd->merges->type != JSON_ARRAY)
		return invalid(rd, "the model is not BPE: it lacks \"vocab\" or \"merges\"");
	if (rd->added->type != JSON_ARRAY && rd->added->type != JSON_NULL)
		return invalid(rd, "\"added_tokens\" is not a list");
	ret = tok_hf_bool(model, "ignore_merges", false, &rd->model->ignore_merges, rd->err);
	if (!ret)
		ret = tok_hf_bool(model, "byte_fallback", false, &rd->byte_fallback, rd->err);
	if (!ret)
		ret = tok_hf_bool(model, "fuse_unk", false, &rd->model->fuse_unk, rd->err);
	return ret ? ret : alloc_model(rd);
}

static int read_suffix(struct reader *rd, const struct json *root)
{
	const struct json *model = tok_json_get(root, "model");
	const struct json *suffix = tok_json_get(model, "end_of_word_suffix");
	size_t len;

	if (!is_set(model, "end_of_word_suffix"))
		return 0;
	if (suffix->type != JSON_STRING)
		return invalid(rd, "\"end_of_word_suffix\" is not a string");
	len = decode_word(rd->model, suffix->str, suffix->len, rd->buf);
	if (!len || len > MAX_SUFFIX)
		return unsupported(rd, "the end_of_word_suffix \"%.64s\"", suffix->str);
	memcpy(rd->model->suffix, rd->buf, len);
	rd->model->suffix_len = len;
	return 0;
}

/* Whether the model has a token for each byte that occurs in UTF-8. */
static bool covers_text(struct reader *rd)
{
	bool has[UINT8_MAX + 1] = { [0xc0] = true, [0xc1] = true };

	for (uint32_t id = 0; id < rd->model->nr_ids; id++) {
		const struct tok_token *token = &rd->model->token[id];

		if (token->len == 1 && token->kind != TOK_TOKEN_LITERAL)
			has[rd->model->pool[token->offset]] = true;
	}
	for (unsigned int i = 0; rd->model->suffix_len && i < 0xc0; i++)
		has[i] &= tok_final_word(rd->model, &(uint8_t){ i }, 1) != TOK_NO_ID;
	return !memchr(has, false, 0xf5);
}

/* These settings matter only if some character has no token. */
static int read_unknown(struct reader *rd, const struct json *root)
{
	const struct json *unk = tok_json_get(tok_json_get(root, "model"), "unk_token");

	if (rd->byte_fallback && !rd->model->chars && !covers_text(rd))
		return unsupported(rd, "\"byte_fallback\" with ByteLevel");
	if (unk->type != JSON_STRING)
		return 0;
	rd->model->unk = vocab_id(rd, unk);
	if (rd->model->unk == TOK_NO_ID && !covers_text(rd))
		return invalid(rd, "\"vocab\" lacks the unk_token \"%.64s\"", unk->str);
	return 0;
}

static int read_root(struct reader *rd, const struct json *root)
{
	struct pipeline pl = { .model = rd->model, .err = rd->err };
	int ret = open_model(rd, root);

	if (!ret)
		ret = tok_read_hf_pipeline(&pl, root) ?: read_suffix(rd, root);
	if (!ret)
		ret = read_vocab(rd);
	if (!ret)
		ret = read_unknown(rd, root);
	if (!ret)
		ret = read_merges(rd);
	if (!ret)
		ret = read_added(rd);
	return ret ? ret : tok_hf_check_added(&pl);
}

int tok_read_hf_parts(struct tok_model *model, const struct json *root, const struct json *vocab,
		      const struct json *merges, struct tok_error *err)
{
	struct reader *rd = calloc(1, sizeof(*rd));
	int ret;

	if (!rd)
		return -ENOMEM;
	rd->model = model;
	rd->err = err;
	rd->vocab = vocab;
	rd->merges = merges;
	ret = read_root(rd, root);
	free(rd->literal);
	free(rd);
	return ret;
}

int tok_read_hf(struct tok_model *model, char *text, size_t len, struct tok_error *err)
{
	const struct json *bpe;
	struct json *root;
	int ret = tok_json_parse(text, len, &root, err);

	if (ret)
		return ret;
	bpe = tok_json_get(root, "model");
	ret = tok_read_hf_parts(model, root, tok_json_get(bpe, "vocab"), tok_json_get(bpe, "merges"),
				err);
	free(root);
	return ret;
}
