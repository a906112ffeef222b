// SPDX-License-Identifier: MIT
/*
 * Hugging Face's tokenizer.json.  Every setting that changes the ids is either
 * carried into the model or refused by name.
 */
#include "json.h"
#include "model.h"
#include "split.h"
#include "unicode.h"

struct reader {
	struct tok_model *model;
	struct tok_error *err;
	const struct json *vocab;
	const struct json *merges;
	const struct json *added;
	/* The keys of @vocab that spell no bytes, sorted.  Each is followed by its id. */
	const struct json **literal;
	size_t nr_literals;
	bool have_pattern;
	bool have_byte_level;
	bool have_template;
	/* Room for the two halves of a merge. */
	uint8_t buf[2 * MAX_TOKEN_LEN];
};

#define invalid(rd, ...)	tok_fail((rd)->err, -EINVAL, __VA_ARGS__)
#define unsupported(rd, fmt, ...) \
	tok_fail((rd)->err, -EOPNOTSUPP, fmt " is not supported", ##__VA_ARGS__)

static const struct json *type_of(const struct json *object)
{
	return tok_json_get(object, "type");
}

/* Anything but absent, null, false, "" and zero. */
static bool is_set(const struct json *object, const char *key)
{
	const struct json *value = tok_json_get(object, key);

	switch (value->type) {
	case JSON_NULL:
	case JSON_FALSE:
		return false;
	case JSON_STRING:
		return value->len;
	case JSON_NUMBER:
		return strspn(value->str, "0.") < value->len;
	default:
		return true;
	}
}

static int refuse_set(struct reader *rd, const struct json *object, const char *what,
		      const char *const *keys)
{
	for (; *keys; keys++)
		if (is_set(object, *keys))
			return unsupported(rd, "%s \"%s\"", what, *keys);
	return 0;
}

static int read_bool(struct reader *rd, const struct json *object, const char *key, bool absent,
		     bool *out)
{
	const struct json *value = tok_json_get(object, key);

	if (value->type > JSON_TRUE)
		return invalid(rd, "\"%s\" is neither true nor false", key);
	*out = value->type == JSON_NULL ? absent : value->type == JSON_TRUE;
	return 0;
}

/* Calls @read for each step of a stage, which is null, one step, or a Sequence in @list. */
static int read_steps(struct reader *rd, const struct json *stage, const char *list,
		      int (*read)(struct reader *rd, const struct json *step))
{
	const struct json *steps = tok_json_get(stage, list), *step;

	if (stage->type == JSON_NULL)
		return 0;
	if (!json_is(type_of(stage), "Sequence"))
		return read(rd, stage);
	if (steps->type != JSON_ARRAY)
		return invalid(rd, "a Sequence lacks its \"%s\"", list);
	json_for_each(step, steps) {
		int ret = read_steps(rd, step, list, read);

		if (ret)
			return ret;
	}
	return 0;
}

static int read_normalizer(struct reader *rd, const struct json *step)
{
	return unsupported(rd, "the normalizer \"%.64s\"", type_of(step)->str);
}

static int set_pattern(struct reader *rd, enum tok_pattern_id pattern)
{
	if (rd->have_pattern)
		return unsupported(rd, "a pre-tokenizer with several split patterns");
	rd->have_pattern = true;
	rd->model->pattern = pattern;
	return 0;
}

static int read_split(struct reader *rd, const struct json *step)
{
	const struct json *regex = tok_json_get(tok_json_get(step, "pattern"), "Regex");
	const struct json *behavior = tok_json_get(step, "behavior");

	if (!json_is(behavior, "Isolated"))
		return unsupported(rd, "the Split behavior \"%.64s\"", behavior->str);
	if (is_set(step, "invert"))
		return unsupported(rd, "the Split option \"invert\"");
	if (regex->type != JSON_STRING)
		return unsupported(rd, "a Split on anything but a Regex");
	for (int i = 0; i < TOK_NR_PATTERNS; i++)
		if (json_is(regex, tok_patterns[i].regex))
			return set_pattern(rd, i);
	return unsupported(rd, "the split pattern \"%.300s\"", regex->str);
}

static int read_pre_tokenizer(struct reader *rd, const struct json *step)
{
	const struct json *type = type_of(step);
	bool use_regex;
	int ret;

	if (rd->have_byte_level)
		return unsupported(rd, "the pre-tokenizer \"%.64s\" after ByteLevel", type->str);
	if (json_is(type, "Split"))
		return read_split(rd, step);
	if (!json_is(type, "ByteLevel"))
		return unsupported(rd, "the pre-tokenizer \"%.64s\"", type->str);
	if (tok_json_get(step, "add_prefix_space")->type != JSON_FALSE)
		return unsupported(rd, "the ByteLevel option \"add_prefix_space\"");

	rd->have_byte_level = true;
	ret = read_bool(rd, step, "use_regex", true, &use_regex);
	return ret || !use_regex ? ret : set_pattern(rd, TOK_PATTERN_GPT2);
}

static int read_bos(struct reader *rd, const struct json *step, const struct json *item)
{
	const struct json *name = tok_json_get(tok_json_get(item, "SpecialToken"), "id");
	const struct json *token = tok_json_get(tok_json_get(step, "special_tokens"), name->str);
	const struct json *ids = tok_json_get(token, "ids");

	if (ids->type != JSON_ARRAY || ids->len != 1 ||
	    !tok_json_index(ids + 1, MAX_IDS, &rd->model->bos))
		return unsupported(rd, "a template whose \"%.64s\" is not one id", name->str);
	return 0;
}

static bool is_the_text(const struct json *item)
{
	return json_is(tok_json_get(tok_json_get(item, "Sequence"), "id"), "A");
}

static int read_post_processor(struct reader *rd, const struct json *step)
{
	const struct json *single = tok_json_get(step, "single"), *first = single + 1;

	/* As a post-processor it only adjusts offsets. */
	if (json_is(type_of(step), "ByteLevel"))
		return 0;
	if (!json_is(type_of(step), "TemplateProcessing"))
		return unsupported(rd, "the post-processor \"%.64s\"", type_of(step)->str);
	if (rd->have_template)
		return unsupported(rd, "a second TemplateProcessing");

	rd->have_template = true;
	if (single->type == JSON_ARRAY && single->len == 1 && is_the_text(first))
		return 0;
	if (single->type == JSON_ARRAY && single->len == 2 && is_the_text(first + first->span))
		return read_bos(rd, step, first);
	return unsupported(rd, "a TemplateProcessing that adds more than a BOS");
}

/*
 * The file spells each byte as a printable character: its own Latin-1 one, or
 * for the 68 that have none, those from U+0100 on.  Returns -1 for any other.
 */
static int byte_of(uint32_t code)
{
	bool printable = (code > ' ' && code < 0x7f) || (code > 0xa0 && code != 0xad);

	if (code < 0x100)
		return printable ? (int)code : -1;
	code -= 0x100;
	if (code <= ' ')
		return (int)code;
	if (code < 67)
		return (int)code - 33 + 0x7f;
	return code == 67 ? 0xad : -1;
}

/* Returns how many bytes @str spells, or 0 if it is no such spelling or too long. */
static size_t unspell(const char *str, size_t len, uint8_t *out)
{
	const uint8_t *p = (const uint8_t *)str, *end = p + len;
	size_t nr = 0;

	while (p < end) {
		uint32_t code = *p;
		int byte;

		/* The parser has checked the UTF-8. */
		p += code < 0x80 ? 1 : utf8_decode(p, end - p, &code);
		byte = byte_of(code);
		if (byte < 0 || nr == MAX_TOKEN_LEN)
			return 0;
		out[nr++] = byte;
	}
	return nr;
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

/* alloc_model() has checked it. */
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

static int read_vocab(struct reader *rd)
{
	const struct json *key;
	int ret;

	rd->literal = calloc(rd->vocab->len + 1, sizeof(const struct json *));
	if (!rd->literal)
		return -ENOMEM;
	json_for_each_key(key, rd->vocab) {
		size_t len = unspell(key->str, key->len, rd->buf);

		if (len) {
			ret = tok_model_add_token(rd->model, id_of_key(key), rd->buf, len,
						  TOK_TOKEN_WORD, rd->err);
		} else {
			rd->literal[rd->nr_literals++] = key;
			ret = tok_model_add_token(rd->model, id_of_key(key), key->str, key->len,
						  TOK_TOKEN_LITERAL, rd->err);
		}
		if (ret)
			return ret;
	}
	return sort_literals(rd);
}

static int add_merge(struct reader *rd, const char *left, size_t left_len, const char *right,
		     size_t right_len)
{
	struct tok_model *model = rd->model;
	size_t mid = unspell(left, left_len, rd->buf);
	size_t rest = unspell(right, right_len, rd->buf + mid);
	struct tok_merge merge = {
		.left = word_id(model, rd->buf, mid),
		.right = word_id(model, rd->buf + mid, rest),
		.id = word_id(model, rd->buf, mid + rest),
	};

	if (merge.left == TOK_NO_ID || merge.right == TOK_NO_ID || merge.id == TOK_NO_ID)
		return invalid(rd, "the merge \"%.*s %.64s\" needs a token that \"vocab\" lacks",
			       (int)min_size(left_len, 64), left, right);
	model->merge[model->nr_merges++] = merge;
	return 0;
}

static int read_merge(struct reader *rd, const struct json *item)
{
	const char *space = item->type == JSON_STRING ? memchr(item->str, ' ', item->len) : NULL;

	if (item->type == JSON_ARRAY && item->len == 2 && item[1].type == JSON_STRING &&
	    item[2].type == JSON_STRING)
		return add_merge(rd, item[1].str, item[1].len, item[2].str, item[2].len);
	if (!space)
		return invalid(rd, "merge %u is not a pair of tokens", rd->model->nr_merges + 1);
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
	return 0;
}

/* The id that "vocab" has for the key @content, or TOK_NO_ID. */
static uint32_t vocab_id(struct reader *rd, const struct json *content)
{
	size_t len = unspell(content->str, content->len, rd->buf);
	const struct json **key;

	if (len)
		return word_id(rd->model, rd->buf, len);
	key = bsearch(&content, rd->literal, rd->nr_literals, sizeof(const struct json *),
		      compare_strings);
	return key ? id_of_key(*key) : TOK_NO_ID;
}

static int read_added_flags(struct reader *rd, const struct json *item, unsigned int *flags)
{
	static const char *const refused[] = { "single_word", "lstrip", "rstrip", NULL };
	bool special, normalized;
	int ret;

	ret = refuse_set(rd, item, "the added token flag", refused);
	if (ret)
		return ret;
	ret = read_bool(rd, item, "special", false, &special);
	if (ret)
		return ret;
	ret = read_bool(rd, item, "normalized", !special, &normalized);
	if (ret)
		return ret;
	*flags = (special ? TOK_ADDED_SPECIAL : 0) | (normalized ? TOK_ADDED_NORMALIZED : 0);
	return 0;
}

/*
 * The reference ignores the ids that added tokens state: each gets its id in
 * "vocab", or else the next free one.  A file where the two differ has no one
 * right reading.
 */
static int read_added(struct reader *rd)
{
	uint32_t next = rd->vocab->len, stated = 0;
	const struct json *item;

	json_for_each(item, rd->added) {
		const struct json *content = tok_json_get(item, "content");
		unsigned int flags;
		uint32_t id;
		int ret = read_added_flags(rd, item, &flags);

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
			return invalid(rd, "added token \"%.64s\" states id %u, but its place gives %u",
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
	static const char *const refused[] = {
		"byte_fallback", "dropout", "continuing_subword_prefix", "end_of_word_suffix", NULL
	};
	const struct json *model = tok_json_get(root, "model"), *type = type_of(model);
	int ret;

	if (model->type != JSON_OBJECT)
		return invalid(rd, "this JSON has no \"model\"; give the model's tokenizer.json");
	if (type->type != JSON_NULL && !json_is(type, "BPE"))
		return unsupported(rd, "the model type \"%.64s\"", type->str);
	ret = refuse_set(rd, model, "the model option", refused);
	if (ret)
		return ret;

	rd->vocab = tok_json_get(model, "vocab");
	rd->merges = tok_json_get(model, "merges");
	rd->added = tok_json_get(root, "added_tokens");
	if (rd->vocab->type != JSON_OBJECT || rd->merges->type != JSON_ARRAY)
		return invalid(rd, "the model is not BPE: it lacks \"vocab\" or \"merges\"");
	if (rd->added->type != JSON_ARRAY && rd->added->type != JSON_NULL)
		return invalid(rd, "\"added_tokens\" is not a list");
	ret = read_bool(rd, model, "ignore_merges", false, &rd->model->ignore_merges);
	return ret ? ret : alloc_model(rd);
}

static int read_pipeline(struct reader *rd, const struct json *root)
{
	static const char *const refused[] = { "truncation", "padding", NULL };
	int ret;

	for (const char *const *key = refused; *key; key++)
		if (is_set(root, *key))
			return tok_fail(rd->err, -EOPNOTSUPP,
					"\"%s\" is not supported; set it to null", *key);
	ret = read_steps(rd, tok_json_get(root, "normalizer"), "normalizers", read_normalizer);
	if (ret)
		return ret;
	ret = read_steps(rd, tok_json_get(root, "pre_tokenizer"), "pretokenizers",
			 read_pre_tokenizer);
	if (ret)
		return ret;
	if (!rd->have_byte_level)
		return unsupported(rd, "a model without the ByteLevel pre-tokenizer");
	if (!rd->have_pattern)
		return unsupported(rd, "a pre-tokenizer without a split pattern");
	return read_steps(rd, tok_json_get(root, "post_processor"), "processors",
			  read_post_processor);
}

static int read_root(struct reader *rd, const struct json *root)
{
	int ret = open_model(rd, root);

	if (!ret)
		ret = read_pipeline(rd, root);
	if (!ret)
		ret = read_vocab(rd);
	if (!ret)
		ret = read_merges(rd);
	if (!ret)
		ret = read_added(rd);
	return ret;
}

int tok_read_hf(struct tok_model *model, char *text, size_t len, struct tok_error *err)
{
	struct reader *rd;
	struct json *root;
	int ret = tok_json_parse(text, len, &root, err);

	if (ret)
		return ret;
	rd = calloc(1, sizeof(*rd));
	ret = -ENOMEM;
	if (rd) {
		rd->model = model;
		rd->err = err;
		ret = read_root(rd, root);
		free(rd->literal);
	}
	free(rd);
	free(root);
	return ret;
}
