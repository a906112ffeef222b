// SPDX-License-Identifier: MIT
/*
 * Which tokens a folder adds to its vocabulary, with which flags and in which order.  The
 * steps are those of transformers: first the tokens that are listed with ids, then the named
 * ones such as "eos_token", then the extra special ones.  Only the order of the stated ids counts.
 */
#include "folder.h"

#define EXTRA		"extra_special_tokens"
#define ADDITIONAL	"additional_special_tokens"
/* The most tokens that may have a name.  Models have a few dozen. */
#define MAX_NAMES	1024

static const char *const named_keys[NR_NAMED] = {
	"bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token",
};

static const char *const infill_tokens[][2] = {
	{ "prefix_token", SPACE_MARK "<PRE>" },
	{ "middle_token", SPACE_MARK "<MID>" },
	{ "suffix_token", SPACE_MARK "<SUF>" },
	{ "eot_token", SPACE_MARK "<EOT>" },
	{ "fill_token", "<FILL_ME>" },
};

/**
 * struct gathered - the tokens that the files ask for
 * @f: the folder
 * @room: no list gets longer than this
 * @key: the name of each of @named, which starts with those of enum named_token
 * @named: the tokens that have a name
 * @nr_named: how many there are
 * @stated: which of enum named_token a side file gives
 * @extra: the special tokens that have no name
 * @extra_is_set: the side files have a list of those, which hides "additional_special_tokens"
 * @listed: the tokens that are listed with an id
 */
struct gathered {
	struct folder *f;
	size_t room;
	const char *key[MAX_NAMES];
	struct folder_token named[MAX_NAMES];
	size_t nr_named;
	bool stated[NR_NAMED];
	struct token_list extra;
	bool extra_is_set;
	struct token_list listed;
};

static struct folder_token plain_token(const char *str, size_t len)
{
	return (struct folder_token){ len ? str : NULL, len, TOK_ADDED_SPECIAL, .plain = true };
}

static void make_special(struct folder_token *token)
{
	token->flags |= TOK_ADDED_SPECIAL;
	if (!token->states_normalized)
		token->flags &= ~TOK_ADDED_NORMALIZED;
}

/* @value is null, a string, or an object with "content" and flags. */
static int parse_token(struct folder *f, enum side_file file, const char *key,
		       const struct json *value, struct folder_token *token)
{
	const struct json *content = tok_json_get(value, "content");
	int ret;

	*token = plain_token(value->str, value->type == JSON_STRING ? value->len : 0);
	if (value->type == JSON_NULL || value->type == JSON_STRING)
		return 0;
	if (content->type != JSON_STRING)
		return folder_invalid(f, file, "\"%.64s\" has a token without \"content\"", key);
	*token = plain_token(content->str, content->len);
	token->plain = false;
	token->config_object = file == TOKENIZER_CONFIG;
	token->states_normalized = tok_json_get(value, "normalized")->type != JSON_NULL;
	ret = tok_hf_added_flags(value, &token->flags, f->err);
	if (file == SPECIAL_TOKENS_MAP)
		make_special(token);
	return ret ? tok_folder_blame(f, file, ret) : 0;
}

/* As in a Python dictionary, a name keeps its first place and its last value. */
static int set_named(struct gathered *g, enum side_file file, const struct json *key)
{
	size_t i = 0;

	while (i < g->nr_named && strcmp(g->key[i], key->str) != 0)
		i++;
	if (i == MAX_NAMES)
		return folder_unsupported(g->f, file, "naming more than %u tokens", MAX_NAMES);
	g->key[i] = key->str;
	g->nr_named += i == g->nr_named;
	if (i < NR_NAMED)
		g->stated[i] = true;
	return parse_token(g->f, file, key->str, key + 1, &g->named[i]);
}

static bool is_standard(const struct json *key)
{
	for (size_t i = 0; i < NR_NAMED; i++)
		if (json_is(key, named_keys[i]))
			return true;
	return false;
}

static bool is_own_string(const struct json *key)
{
	return ends_with(key->str, "_token") && !is_standard(key) && key[1].type == JSON_STRING;
}

static int set_all_named(struct gathered *g, enum side_file file, const struct json *object)
{
	const struct json *key;
	int ret = 0;

	if (object->type == JSON_OBJECT)
		json_for_each_key(key, object)
			ret = ret ?: set_named(g, file, key);
	return ret;
}

static void set_defaults(struct gathered *g)
{
	const struct folder *f = g->f;
	const struct json *pad = tok_json_get(tok_json_get(f->file, "padding"), "pad_token");

	for (g->nr_named = 0; g->nr_named < NR_NAMED; g->nr_named++) {
		size_t i = g->nr_named;
		const char *str = f->class->token[i];

		g->key[i] = named_keys[i];
		if (str)
			g->named[i] = plain_token(str, strlen(str));
		else if (i == PAD_TOKEN && pad->type == JSON_STRING)
			g->named[i] = plain_token(pad->str, pad->len);
		else if (i <= UNK_TOKEN && f->spm && f->class->pipeline == PIPELINE_FILE)
			g->named[i] = plain_token(f->spm->named[i].str, f->spm->named[i].len);
	}
	for (size_t i = 0; (f->class->flags & CLASS_INFILLS) && i < ARRAY_SIZE(infill_tokens); i++) {
		const char *str = infill_tokens[i][1];

		g->key[g->nr_named] = infill_tokens[i][0];
		g->named[g->nr_named++] = plain_token(str, strlen(str));
	}
}

static int read_tokens_map(struct gathered *g)
{
	const struct json *key;
	int ret = 0;

	json_for_each_key(key, g->f->side[SPECIAL_TOKENS_MAP]) {
		if (json_is(key, EXTRA) || json_is(key, ADDITIONAL))
			continue;
		/* Any member of this file overrides the setting of the same name. */
		if (!ends_with(key->str, "_token") || key[1].type == JSON_TRUE)
			return folder_unsupported(g->f, SPECIAL_TOKENS_MAP, "\"%.64s\" in this file",
						  key->str);
		ret = set_named(g, SPECIAL_TOKENS_MAP, key);
		if (ret)
			break;
	}
	return ret;
}

static int read_named(struct gathered *g)
{
	const struct json *config = g->f->side[TOKENIZER_CONFIG], *key;
	const struct json *extra = tok_json_get(config, EXTRA);
	bool has_own = extra->type == JSON_OBJECT && extra->len;
	int ret = 0;

	set_defaults(g);
	json_for_each_key(key, config)
		if (is_standard(key) || (ends_with(key->str, "_token") &&
					 json_is(tok_json_get(key + 1, "__type"), "AddedToken")))
			ret = ret ?: set_named(g, TOKENIZER_CONFIG, key);
	ret = ret ?: read_tokens_map(g);
	json_for_each_key(key, config) {
		if (is_own_string(key)) {
			has_own = true;
			ret = ret ?: set_named(g, TOKENIZER_CONFIG, key);
		}
	}
	if (!has_own)
		extra = tok_json_get(config, "model_specific_special_tokens");
	ret = ret ?: set_all_named(g, TOKENIZER_CONFIG, extra);
	return ret ?: set_all_named(g, SPECIAL_TOKENS_MAP,
				    tok_json_get(g->f->side[SPECIAL_TOKENS_MAP], EXTRA));
}

static int add_extras(struct gathered *g, enum side_file file, const char *key)
{
	const struct json *list = tok_json_get(g->f->side[file], key), *item;
	struct folder_token token;

	if (list->type == JSON_NULL || list->type == JSON_OBJECT)
		return 0;
	if (list->type != JSON_ARRAY)
		return folder_invalid(g->f, file, "\"%s\" is not a list", key);
	json_for_each(item, list) {
		int ret = parse_token(g->f, file, key, item, &token);

		if (ret)
			return ret;
		if (token.str)
			tok_list_add(&g->extra, &token);
	}
	return 0;
}

static int read_extras(struct gathered *g)
{
	const struct json *config = g->f->side[TOKENIZER_CONFIG];
	const struct json *map = tok_json_get(g->f->side[SPECIAL_TOKENS_MAP], EXTRA);
	const char *key = has_member(config, ADDITIONAL) && !tok_json_get(config, EXTRA)->len ?
			  ADDITIONAL : EXTRA;

	if (map->type == JSON_OBJECT)
		return 0;
	g->extra_is_set = map->type == JSON_ARRAY ||
			  (has_member(config, key) && tok_json_get(config, key)->type != JSON_OBJECT);
	return add_extras(g, TOKENIZER_CONFIG, key) ?: add_extras(g, SPECIAL_TOKENS_MAP, EXTRA);
}

/* The older list counts only in the absence of the newer.  A SentencePiece model replaces it. */
static int read_additional(struct gathered *g)
{
	const struct folder *f = g->f;

	if (g->extra_is_set)
		return 0;
	if (!f->spm && has_member(f->side[SPECIAL_TOKENS_MAP], ADDITIONAL))
		return add_extras(g, SPECIAL_TOKENS_MAP, ADDITIONAL);
	if (!f->spm)
		return is_set(f->side[TOKENIZER_CONFIG], EXTRA) ?
		       add_extras(g, TOKENIZER_CONFIG, ADDITIONAL) : 0;
	for (const struct spm_piece *p = f->spm->piece; p < f->spm->piece + f->spm->nr; p++) {
		struct folder_token token = { p->text.str, p->text.len, .states_normalized = true };

		token.flags = p->type == SPM_CONTROL ? TOK_ADDED_SPECIAL : 0;
		if (p->type == SPM_CONTROL || p->type == SPM_USER_DEFINED)
			tok_list_add(&g->extra, &token);
	}
	return 0;
}

static bool same_text(const struct folder_token *a, const struct folder_token *b)
{
	return a->str && b->str && a->len == b->len && !memcmp(a->str, b->str, a->len);
}

static bool is_named(const struct gathered *g, const struct folder_token *token, bool stated)
{
	for (size_t i = 0; i < (stated ? NR_NAMED : g->nr_named); i++)
		if ((!stated || g->stated[i]) && same_text(&g->named[i], token))
			return true;
	return false;
}

static int list_decoder(struct gathered *g, const struct json *decoder)
{
	const struct json *key;
	struct folder_token token;

	if (decoder->type != JSON_OBJECT)
		return folder_invalid(g->f, TOKENIZER_CONFIG,
				      "\"added_tokens_decoder\" is not an object");
	json_for_each_key(key, decoder) {
		struct json id = { key->str, key->len, JSON_NUMBER, 1 };
		int ret = parse_token(g->f, TOKENIZER_CONFIG, "added_tokens_decoder", key + 1,
				      &token);

		if (ret)
			return ret;
		if (token.plain || !key->len || !tok_json_index(&id, UINT32_MAX, &token.id))
			return folder_invalid(g->f, TOKENIZER_CONFIG,
					      "\"%.64s\" in \"added_tokens_decoder\" is not an id with a token",
					      key->str);
		if (token.str)
			tok_list_add(&g->listed, &token);
	}
	return 0;
}

/* When transformers reads added_tokens.json, it has not yet looked into the config's objects. */
static bool seems_special(const struct gathered *g, const struct folder_token *token)
{
	const struct folder_token *extra = tok_list_find(&g->extra, token->str, token->len);

	for (size_t i = 0; i < NR_NAMED; i++)
		if (g->stated[i] && !g->named[i].config_object && same_text(&g->named[i], token))
			return true;
	for (size_t i = extra ? extra + 1 - g->extra.token : 0; i--;)
		if (!g->extra.token[i].config_object && same_text(&g->extra.token[i], token))
			return true;
	return false;
}

static int list_added_tokens_json(struct gathered *g)
{
	const struct json *key;

	json_for_each_key(key, g->f->side[ADDED_TOKENS]) {
		struct folder_token token = { key->str, key->len, .states_normalized = true };

		if (!tok_json_index(key + 1, UINT32_MAX, &token.id))
			return folder_invalid(g->f, ADDED_TOKENS,
					      "the id of \"%.64s\" is not a whole number", key->str);
		token.flags = seems_special(g, &token) ? TOK_ADDED_SPECIAL : TOK_ADDED_NORMALIZED;
		if (token.len)
			tok_list_add(&g->listed, &token);
	}
	return 0;
}

/* A token that is added again keeps its id and takes the new flags, but it stays special. */
static void add_token(struct folder *f, struct folder_token token, unsigned int batch)
{
	struct folder_token *old = tok_list_find(&f->added, token.str, token.len);

	token.batch = batch;
	if (old)
		old->flags = token.flags | (old->flags & TOK_ADDED_SPECIAL);
	else
		tok_list_add(&f->added, &token);
}

/* The generic class starts with the file's own added tokens.  The others start with none. */
static int list_file(struct gathered *g, bool listed)
{
	const struct json *list = tok_json_get(g->f->file, "added_tokens"), *item;

	if (list->type != JSON_ARRAY && list->type != JSON_NULL)
		return invalid(g->f, "\"added_tokens\" is not a list");
	json_for_each(item, list) {
		const struct json *content = tok_json_get(item, "content");
		struct folder_token token = { .str = content->str, .len = content->len };
		int ret = tok_hf_added_flags(item, &token.flags, g->f->err);

		if (ret)
			return ret;
		if (content->type != JSON_STRING ||
		    !tok_json_index(tok_json_get(item, "id"), MAX_IDS, &token.id))
			return invalid(g->f, "an added token lacks a valid \"id\" or \"content\"");
		token.states_normalized = true;
		if (token.len && listed)
			tok_list_add(&g->listed, &token);
		if (token.len && g->f->class->pipeline == PIPELINE_FILE)
			add_token(g->f, token, 0);
	}
	return 0;
}

static int read_listed(struct gathered *g)
{
	if (has_member(g->f->side[TOKENIZER_CONFIG], "added_tokens_decoder"))
		return list_decoder(g, folder_setting(g->f, "added_tokens_decoder")) ?:
		       list_file(g, false);
	return list_added_tokens_json(g) ?: list_file(g, true);
}

/* A named token that a side file states takes the flags with which it is listed. */
static void settle_named(struct gathered *g)
{
	struct folder_token *mask = &g->named[MASK_TOKEN];

	for (size_t i = 0; i < NR_NAMED; i++) {
		struct folder_token *named = &g->named[i], *listed;

		listed = named->str ? tok_list_find(&g->listed, named->str, named->len) : NULL;
		if (listed && g->stated[i])
			*named = *listed;
		if ((g->f->class->flags & CLASS_WRAPS_NAMED) && i <= UNK_TOKEN)
			named->plain = false;
	}
	if ((g->f->class->flags & CLASS_MASK_LSTRIP) && mask->plain) {
		mask->flags |= TOK_ADDED_LSTRIP;
		mask->plain = false;
	}
	memcpy(g->f->named, g->named, sizeof(g->f->named));
}

static int compare_ids(const void *pa, const void *pb)
{
	const struct folder_token *a = *(const struct folder_token *const *)pa;
	const struct folder_token *b = *(const struct folder_token *const *)pb;

	if (a->id != b->id)
		return a->id < b->id ? -1 : 1;
	return a < b ? -1 : a > b;
}

/* The generic class gives a piece the name that its id is listed with. */
static int adapt_to_spm(struct folder *f, struct folder_token *token)
{
	const struct spm_text *piece = token->id < f->spm->nr ? &f->spm->piece[token->id].text : NULL;

	if (piece && (piece->len != token->len || memcmp(piece->str, token->str, token->len) != 0))
		return folder_unsupported(f, TOKENIZER_CONFIG, "a new name for piece %u", token->id);
	if (f->spm->add_dummy_prefix)
		token->flags &= ~TOK_ADDED_NORMALIZED;
	return 0;
}

/* Puts the listed tokens in @wanted by their stated ids.  Of two with one id, the later counts. */
static int want_listed(struct gathered *g, struct token_list *wanted)
{
	struct folder *f = g->f;
	size_t nr = g->listed.nr, size = sizeof(struct folder_token *);
	struct folder_token **sorted = tok_folder_alloc(f, nr, size);

	if (!sorted)
		return -ENOMEM;
	for (size_t i = 0; i < nr; i++)
		sorted[i] = &g->listed.token[i];
	qsort(sorted, nr, size, compare_ids);
	for (size_t i = 0; i < nr; i++) {
		struct folder_token token = *sorted[i];
		const struct folder_token *old = tok_list_find(&f->added, token.str, token.len);

		if (f->spm && f->class->pipeline == PIPELINE_FILE && adapt_to_spm(f, &token))
			return -EOPNOTSUPP;
		if ((i + 1 == nr || sorted[i + 1]->id != token.id) &&
		    (!old || old->flags != token.flags))
			tok_list_add(wanted, &token);
	}
	return 0;
}

/* The first @nr_listed of @wanted keep their flags, but a repeat of another may change them. */
static void want_special(const struct folder *f, struct token_list *wanted, size_t nr_listed,
			 const struct folder_token *token)
{
	const struct folder_token *old;

	if (!token->str || tok_list_find(&f->added, token->str, token->len))
		return;
	old = tok_list_find(wanted, token->str, token->len);
	if (old && old < wanted->token + nr_listed)
		return;
	for (; old && old >= wanted->token + nr_listed; old--) {
		if (same_text(old, token) && old->plain == token->plain &&
		    old->flags == token->flags)
			return;
		if (old == wanted->token)
			break;
	}
	tok_list_add(wanted, token);
}

static void add_again(struct folder *f, struct folder_token token)
{
	if (f->class->flags & CLASS_RESETS_SPECIAL)
		token = plain_token(token.str, token.len);
	make_special(&token);
	if (token.str)
		add_token(f, token, 2);
}

static int add_wanted(struct gathered *g)
{
	struct folder *f = g->f;
	struct token_list wanted;
	size_t nr_listed;
	int ret = tok_list_init(f, &wanted, g->room) ?: want_listed(g, &wanted);

	if (ret)
		return ret;
	nr_listed = wanted.nr;
	settle_named(g);
	for (size_t i = 0; i < g->nr_named; i++)
		want_special(f, &wanted, nr_listed, &g->named[i]);
	for (size_t i = 0; i < g->extra.nr; i++)
		want_special(f, &wanted, nr_listed, &g->extra.token[i]);
	for (size_t i = 0; i < wanted.nr; i++) {
		struct folder_token token = wanted.token[i];

		if (!(token.flags & TOK_ADDED_SPECIAL) && is_named(g, &token, false)) {
			make_special(&token);
			token.special_by_default = !is_named(g, &token, true);
		}
		add_token(f, token, 1);
	}
	if (!(f->class->flags & (CLASS_RESETS_SPECIAL | CLASS_READDS_SPECIAL)))
		return 0;
	for (size_t i = 0; i < g->nr_named; i++)
		add_again(f, g->named[i]);
	for (size_t i = 0; i < g->extra.nr; i++)
		add_again(f, g->extra.token[i]);
	return 0;
}

/* A bound on the number of tokens that the members of @object and their members can hold. */
static size_t count_values(const struct json *object)
{
	const struct json *key;
	size_t nr = object->len;

	json_for_each_key(key, object)
		if (key[1].type >= JSON_ARRAY)
			nr += key[1].len;
	return nr;
}

int tok_folder_add_tokens(struct folder *f)
{
	struct gathered *g = tok_folder_alloc(f, 1, sizeof(*g));
	size_t room = NR_NAMED + ARRAY_SIZE(infill_tokens) +
		      tok_json_get(f->file, "added_tokens")->len;

	if (!g)
		return -ENOMEM;
	room += count_values(f->side[TOKENIZER_CONFIG]) + count_values(f->side[ADDED_TOKENS]) +
		count_values(f->side[SPECIAL_TOKENS_MAP]) + (f->spm ? f->spm->nr : 0);
	g->f = f;
	g->room = room;
	if (tok_list_init(f, &f->added, room) || tok_list_init(f, &g->extra, room) ||
	    tok_list_init(f, &g->listed, room))
		return -ENOMEM;
	return read_named(g) ?: read_extras(g) ?: read_listed(g) ?: read_additional(g) ?:
	       add_wanted(g);
}
