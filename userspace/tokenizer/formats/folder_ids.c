// SPDX-License-Identifier: MIT
/* The ids of a folder's added tokens, and the flags that need not follow the side files. */
#include "folder.h"

/* Comparing tokens takes quadratic time, so a file with more changed flags keeps the changes. */
#define MAX_COMPARED	(1U << 20)

/* A token keeps the id that the vocabulary has for it, and the others take the next ones. */
int tok_folder_number_tokens(struct folder *f)
{
	struct folder_token *token, *end = f->added.token + f->added.nr;
	bool starts[UINT8_MAX + 1] = { false };
	const struct folder_token *far = NULL;
	uint32_t next = f->vocab->len;
	const struct json *key;

	for (token = f->added.token; token < end; token++) {
		starts[(uint8_t)token->str[0]] = true;
		token->id = TOK_NO_ID;
	}
	json_for_each_key(key, f->vocab) {
		token = starts[(uint8_t)key->str[0]] ? tok_list_find(&f->added, key->str, key->len) :
						       NULL;
		if (token)
			tok_json_index(key + 1, MAX_IDS, &token->id);
	}
	for (token = f->added.token; token < end; token++) {
		if (token->id != TOK_NO_ID) {
			if (!far && token->id >= f->vocab->len)
				far = token;
			continue;
		}
		/* The reference would go on after the highest id, and leave a gap. */
		if (far && far->batch < token->batch)
			return folder_unsupported(f, TOKENIZER_CONFIG,
						  "adding \"%.*s\" to a vocabulary with gaps in its ids",
						  (int)min_size(token->len, 64), token->str);
		token->id = next++;
	}
	return 0;
}

uint32_t tok_folder_id(const struct folder *f, const char *str)
{
	const struct folder_token *token = str ? tok_list_find(&f->added, str, strlen(str)) : NULL;
	uint32_t id = TOK_NO_ID;

	if (token)
		return token->id;
	if (str)
		tok_json_index(tok_json_get(f->vocab, str), MAX_IDS, &id);
	return id;
}

/* Whether a match of @b can start inside a match of @a. */
static bool starts_inside(const struct folder_token *a, const struct folder_token *b)
{
	for (size_t at = 0; at < a->len; at++)
		if (a->str[at] == *b->str &&
		    !memcmp(a->str + at, b->str, min_size(a->len - at, b->len)))
			return true;
	return false;
}

static bool stands_apart(const struct token_list *list, const struct folder_token *token)
{
	for (const struct folder_token *t = list->token; t < list->token + list->nr; t++)
		if ((t->flags & ~(TOK_ADDED_SPECIAL | TOK_ADDED_NORMALIZED)) ||
		    (t != token && (starts_inside(t, token) || starts_inside(token, t))))
			return false;
	return true;
}

static bool normalizes(const struct folder *f)
{
	const struct json *normalizer = tok_json_get(f->file, "normalizer");

	if (f->class->pipeline == PIPELINE_FILE)
		return normalizer->type != JSON_NULL &&
		       (!json_is(type_of(normalizer), "Sequence") ||
			tok_json_get(normalizer, "normalizers")->len);
	return f->class->pipeline != PIPELINE_BYTE_LEVEL || (f->class->flags & CLASS_NFC);
}

/*
 * Without a normalizer, "normalized" only decides which of two overlapping tokens wins, and side
 * files often disagree with tokenizer.json on it.  A class's default, such as Gemma's <mask>,
 * does not make a token special that all files call ordinary: it is matched either way.
 */
void tok_folder_keep_flags(struct folder *f)
{
	size_t compared = normalizes(f) ? MAX_COMPARED : 0;
	const struct json *item;

	json_for_each(item, tok_json_get(f->file, "added_tokens")) {
		const struct json *content = tok_json_get(item, "content");
		struct folder_token *token = tok_list_find(&f->added, content->str, content->len);
		unsigned int flags;

		if (!token || tok_hf_added_flags(item, &flags, f->err))
			continue;
		if (token->special_by_default && (flags ^ token->flags) == TOK_ADDED_SPECIAL)
			token->flags = flags;
		if ((flags ^ token->flags) != TOK_ADDED_NORMALIZED || compared >= MAX_COMPARED)
			continue;
		compared += f->added.nr;
		if (stands_apart(&f->added, token))
			token->flags = flags;
	}
}
