// SPDX-License-Identifier: MIT
/* What a tokenizer.json does before and after its model. */
#include "read_hf.h"
#include "tokenizer/base/normalize_table.h"
#include "tokenizer/base/rune.h"

/*
 * The characters that the Digits pre-tokenizer treats as digits.  The reference uses a
 * newer Unicode table for these than for its regular expressions.
 */
#define DIGIT		"[\\p{N}\\x{11DE0}-\\x{11DE9}\\x{16FF4}-\\x{16FF6}]"
#define MAX_LITERAL	256

/* The word characters of the Whitespace pre-tokenizer, which are not those of Oniguruma's \w. */
#define WORD		"\\p{L}\\p{M}\\p{Nd}\\p{Nl}\\p{Pc}\\x{200C}\\x{200D}\\x{24B6}-\\x{24E9}" \
			"\\x{1F130}-\\x{1F149}\\x{1F150}-\\x{1F169}\\x{1F170}-\\x{1F189}"
#define WHITESPACE	"[" WORD "]+|[^\\s" WORD "]+"
#define WHITE		"\\s"
#define CLIP		"'s|'t|'re|'ve|'m|'ll|'d|[\\p{L}]+|[\\p{N}]|[^\\s\\p{L}\\p{N}]+"

int tok_hf_bool(const struct json *object, const char *key, bool absent, bool *out,
		struct tok_error *err)
{
	const struct json *value = tok_json_get(object, key);

	if (value->type > JSON_TRUE)
		return tok_fail(err, -EINVAL, "\"%s\" is neither true nor false", key);
	*out = value->type == JSON_NULL ? absent : value->type == JSON_TRUE;
	return 0;
}

int tok_hf_steps(struct pipeline *pl, const struct json *stage, const char *list,
		 int (*read)(struct pipeline *pl, const struct json *step))
{
	const struct json *steps = tok_json_get(stage, list), *step;

	if (stage->type == JSON_NULL)
		return 0;
	if (!json_is(type_of(stage), "Sequence"))
		return read(pl, stage);
	if (steps->type != JSON_ARRAY)
		return invalid(pl, "a Sequence lacks its \"%s\"", list);
	json_for_each(step, steps) {
		int ret = tok_hf_steps(pl, step, list, read);

		if (ret)
			return ret;
	}
	return 0;
}

static int add_step(struct pipeline *pl, const char *regex, enum tok_behavior behavior, bool invert)
{
	int ret = tok_model_add_step(pl->model, regex, behavior, invert, pl->err);

	if (!ret && pl->byte_level)
		pl->model->nr_spelled++;
	return ret;
}

static int read_behavior(struct pipeline *pl, const struct json *step, enum tok_behavior *behavior)
{
	static const char *const names[] = {
		[TOK_SPLIT_ISOLATED] = "Isolated",
		[TOK_SPLIT_REMOVED] = "Removed",
		[TOK_SPLIT_MERGED_WITH_PREVIOUS] = "MergedWithPrevious",
		[TOK_SPLIT_MERGED_WITH_NEXT] = "MergedWithNext",
		[TOK_SPLIT_CONTIGUOUS] = "Contiguous",
	};
	const struct json *name = tok_json_get(step, "behavior");

	for (*behavior = 0; *behavior < ARRAY_SIZE(names); ++*behavior)
		if (name->type == JSON_NULL || json_is(name, names[*behavior]))
			return 0;
	return unsupported(pl, "the behavior \"%.64s\"", name->str);
}

/* A pattern for just the @len bytes of @text, which is no longer than MAX_LITERAL. */
static void quote(const char *text, size_t len, char regex[2 * MAX_LITERAL + 1])
{
	for (size_t i = 0; i < len; i++) {
		if (strchr(REGEX_SYNTAX, text[i]))
			*regex++ = '\\';
		*regex++ = text[i];
	}
	*regex = '\0';
}

static int read_literal(struct pipeline *pl, const struct json *text, enum tok_behavior behavior,
			bool invert)
{
	const uint8_t *p = (const uint8_t *)text->str;
	char regex[2 * MAX_LITERAL + 1];

	if (!text->len || text->len > MAX_LITERAL || strlen(text->str) != text->len)
		return unsupported(pl, "a Split on the String \"%.64s\"", text->str);
	/* Every space has been replaced by U+2581, so this step can never match. */
	if (model_marks(pl->model) && strchr(text->str, ' ') && !invert)
		return 0;
	if (model_marks(pl->model) && json_is(text, SPACE_MARK))
		return add_step(pl, " ", behavior, invert);
	if (rune_at(p, p + text->len).len != text->len || *p == ' ' || json_is(text, SPACE_MARK))
		pl->has_pattern = true;
	quote(text->str, text->len, regex);
	return add_step(pl, regex, behavior, invert);
}

static int read_split(struct pipeline *pl, const struct json *step)
{
	const struct json *regex = pattern_of(step, "Regex"), *text = pattern_of(step, "String");
	enum tok_behavior behavior;
	bool invert;
	int ret = read_behavior(pl, step, &behavior);

	if (!ret)
		ret = tok_hf_bool(step, "invert", false, &invert, pl->err);
	if (ret)
		return ret;
	if (text->type == JSON_STRING)
		return read_literal(pl, text, behavior, invert);
	if (regex->type != JSON_STRING)
		return invalid(pl, "a Split has neither a Regex nor a String");
	if (strlen(regex->str) != regex->len)
		return unsupported(pl, "a NUL in a split pattern");
	pl->has_pattern = true;
	return add_step(pl, regex->str, behavior, invert);
}

static int read_digits(struct pipeline *pl, const struct json *step)
{
	bool each;
	int ret = tok_hf_bool(step, "individual_digits", false, &each, pl->err);

	return ret ? ret : add_step(pl, each ? DIGIT : DIGIT "+", TOK_SPLIT_ISOLATED, false);
}

static int read_punctuation(struct pipeline *pl, const struct json *step)
{
	enum tok_behavior behavior;
	int ret = read_behavior(pl, step, &behavior);

	return ret ? ret : add_step(pl, tok_punctuation_regex, behavior, false);
}

/* With @invert, the step keeps the matches of @regex and removes the rest. */
static int add_removal(struct pipeline *pl, const char *regex, bool invert)
{
	pl->has_pattern = true;
	return add_step(pl, regex, TOK_SPLIT_REMOVED, invert);
}

static int read_byte_level(struct pipeline *pl, const struct json *step)
{
	bool prefix, use_regex;
	int ret = tok_hf_bool(step, "add_prefix_space", true, &prefix, pl->err);

	if (!ret)
		ret = tok_hf_bool(step, "use_regex", true, &use_regex, pl->err);
	if (ret)
		return ret;
	if (pl->byte_level || pl->model->chars)
		return unsupported(pl, "ByteLevel after ByteLevel, Metaspace or Replace");
	if (prefix && pl->model->nr_steps)
		return unsupported(pl, "the ByteLevel option \"add_prefix_space\" after a split");
	if (prefix)
		pl->model->prefix = TOK_PREFIX_MISSING;
	if (use_regex)
		ret = add_step(pl, BYTE_LEVEL_REGEX, TOK_SPLIT_ISOLATED, false);
	pl->byte_level = true;
	return ret;
}

static int read_prepend_scheme(struct pipeline *pl, const struct json *step)
{
	const struct json *scheme = tok_json_get(step, "prepend_scheme");
	struct tok_model *model = pl->model;

	if (!metaspace_prepends(step))
		return 0;
	if (scheme->type != JSON_NULL && !json_is(scheme, "always") && !json_is(scheme, "first"))
		return unsupported(pl, "the prepend_scheme \"%.64s\"", scheme->str);
	if (model->nr_steps)
		return unsupported(pl, "a Metaspace that prepends after a split");
	/* The normalizer has already put a space at the start. */
	if (model->prefix == TOK_PREFIX_ALWAYS && json_is(scheme, "first"))
		return 0;
	if (model->prefix != TOK_PREFIX_NONE)
		return unsupported(pl, "a Metaspace that prepends after Prepend or Metaspace");
	model->prefix = json_is(scheme, "first") ? TOK_PREFIX_FIRST : TOK_PREFIX_MISSING;
	return 0;
}

static int read_metaspace(struct pipeline *pl, const struct json *step)
{
	const struct json *mark = tok_json_get(step, "replacement");
	bool split;
	int ret;

	if (pl->byte_level)
		return unsupported(pl, "Metaspace after ByteLevel");
	if (pl->model->real_spaces)
		return unsupported(pl, "Metaspace after NFKC or NFKD that follows Replace");
	if (!json_is(mark, SPACE_MARK))
		return unsupported(pl, "the Metaspace replacement \"%.64s\"", mark->str);
	pl->model->chars = true;
	ret = read_prepend_scheme(pl, step);
	if (!ret)
		ret = tok_hf_bool(step, "split", true, &split, pl->err);
	return ret || !split ? ret : add_step(pl, " ", TOK_SPLIT_MERGED_WITH_NEXT, false);
}

static int read_pre_tokenizer(struct pipeline *pl, const struct json *step)
{
	const struct json *type = type_of(step);

	if (json_is(type, "Split"))
		return read_split(pl, step);
	if (json_is(type, "ByteLevel"))
		return read_byte_level(pl, step);
	if (json_is(type, "Metaspace"))
		return read_metaspace(pl, step);
	if (json_is(type, "Digits"))
		return read_digits(pl, step);
	if (json_is(type, "Punctuation"))
		return read_punctuation(pl, step);
	if (json_is(type, "Whitespace"))
		return add_removal(pl, WHITESPACE, true);
	if (json_is(type, "WhitespaceSplit"))
		return add_removal(pl, WHITE, false);
	return unsupported(pl, "the pre-tokenizer \"%.64s\"", type->str);
}

static int add_affix(struct pipeline *pl, const struct json *value, bool after_text)
{
	struct tok_model *model = pl->model;
	struct tok_affix *more = after_text ? &model->after_eos : &model->after_bos;
	uint32_t *id = after_text ? &model->eos : &model->bos;

	if (more->nr == MAX_AFFIX)
		return unsupported(pl, "a template of more than %u ids on one side", MAX_AFFIX + 1);
	if (*id != TOK_NO_ID)
		id = &more->id[more->nr++];
	if (!tok_json_index(value, MAX_IDS, id))
		return invalid(pl, "an id of the post-processor is not a whole number below %u",
			       MAX_IDS);
	return 0;
}

static int read_template_token(struct pipeline *pl, const struct json *step,
			       const struct json *item, bool after_text)
{
	const struct json *name = tok_json_get(tok_json_get(item, "SpecialToken"), "id");
	const struct json *token = tok_json_get(tok_json_get(step, "special_tokens"), name->str);
	const struct json *ids = tok_json_get(token, "ids"), *id;

	if (ids->type != JSON_ARRAY)
		return invalid(pl, "the template has no ids for \"%.64s\"", name->str);
	json_for_each(id, ids) {
		int ret = add_affix(pl, id, after_text);

		if (ret)
			return ret;
	}
	return 0;
}

static int read_template(struct pipeline *pl, const struct json *step)
{
	const struct json *single = tok_json_get(step, "single"), *item;
	unsigned int nr_texts = 0;

	if (single->type != JSON_ARRAY)
		return invalid(pl, "a TemplateProcessing lacks its \"single\"");
	json_for_each(item, single) {
		int ret = 0;

		if (json_is(tok_json_get(tok_json_get(item, "Sequence"), "id"), "A"))
			nr_texts++;
		else
			ret = read_template_token(pl, step, item, nr_texts);
		if (ret)
			return ret;
	}
	return nr_texts == 1 ? 0 : unsupported(pl, "a template without exactly one $A");
}

/* "cls" and "sep" are each a pair of a token and its id. */
static int read_cls_sep(struct pipeline *pl, const struct json *step)
{
	for (int after_text = 0; after_text <= 1; after_text++) {
		const struct json *pair = tok_json_get(step, after_text ? "sep" : "cls");
		int ret;

		if (pair->type != JSON_ARRAY || pair->len != 2 || pair[1].type != JSON_STRING)
			return invalid(pl, "%s lacks its \"cls\" or \"sep\"", type_of(step)->str);
		ret = add_affix(pl, pair + 2, after_text);
		if (ret)
			return ret;
	}
	return 0;
}

static int read_post_processor(struct pipeline *pl, const struct json *step)
{
	const struct json *type = type_of(step);
	bool template = json_is(type, "TemplateProcessing");

	/* As a post-processor it only adjusts offsets. */
	if (json_is(type, "ByteLevel"))
		return 0;
	if (!template && !json_is(type, "RobertaProcessing") && !json_is(type, "BertProcessing"))
		return unsupported(pl, "the post-processor \"%.64s\"", type->str);
	if (pl->has_template)
		return unsupported(pl, "a %s after another that adds tokens", type->str);
	pl->has_template = true;
	return template ? read_template(pl, step) : read_cls_sep(pl, step);
}

/* Whether the first step drops all white space, so that it cannot matter how much there was. */
static bool drops_white_space(const struct tok_model *model)
{
	static const char *const known[] = {
		WHITESPACE, CLIP, ("<\\|startoftext\\|>|<\\|endoftext\\|>|" CLIP),
	};
	const struct tok_step *step = model->step;

	if (model->chars || model->nr_steps == model->nr_spelled ||
	    step->behavior != TOK_SPLIT_REMOVED)
		return false;
	if (!step->invert)
		return !strcmp(step->regex, WHITE);
	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		if (!strcmp(step->regex, known[i]))
			return true;
	return false;
}

/* Saved truncation and padding are not read: transformers does not apply them either. */
int tok_read_hf_pipeline(struct pipeline *pl, const struct json *root)
{
	struct tok_model *model = pl->model;
	int ret = tok_read_hf_normalizer(pl, root);

	if (!ret)
		ret = tok_hf_steps(pl, tok_json_get(root, "pre_tokenizer"), "pretokenizers",
				   read_pre_tokenizer);
	if (ret)
		return ret;
	if (pl->squeezes && !drops_white_space(model))
		return unsupported(pl, "a \"Replace\" of white space that the pre-tokenizer keeps");
	if (!pl->byte_level && !model->chars) {
		model->chars = true;
		model->real_spaces = true;
	}
	if (model_marks(model) && pl->has_pattern)
		return unsupported(pl,
				   "Whitespace or a Split on a pattern, with Metaspace or Replace,");
	tok_read_hf_decoder(pl, root);
	return tok_hf_steps(pl, tok_json_get(root, "post_processor"), "processors",
			    read_post_processor);
}
