// SPDX-License-Identifier: MIT
/* The names of tokens, as tokenizer.json spells them.  They are derived from the tokens' bytes. */
#include <stdio.h>

#include "vocab.h"

/* Takes a name bit by bit, and counts what does not fit. */
struct sink {
	char *out;
	size_t size;
	size_t len;
};

static void put(struct sink *sink, const void *bytes, size_t len)
{
	if (sink->len < sink->size)
		memcpy(sink->out + sink->len, bytes, min_size(len, sink->size - sink->len));
	sink->len += len;
}

static void put_word(struct sink *sink, const struct tok_model *model, const uint8_t *p, size_t len)
{
	uint8_t spelled[UTF8_MAX];

	for (const uint8_t *end = p + len; p < end; p++) {
		if (!model->chars)
			put(sink, spelled, rune_put(tok_spell(*p), spelled));
		else if (*p == ' ')
			put(sink, SPACE_MARK, SPACE_MARK_LEN);
		else
			put(sink, p, 1);
	}
}

ssize_t tok_token_name(const struct tok_vocab *vocab, uint32_t id, char *name, size_t size)
{
	const struct tok_model *model = &vocab->model;
	struct sink sink = { name, size, 0 };
	char hex[sizeof("<0x00>")];
	size_t len;
	const uint8_t *bytes = tok_token_bytes(vocab, id, &len);

	if (!bytes)
		return -ENOENT;
	if (model->token[id].kind == TOK_TOKEN_WORD)
		put_word(&sink, model, bytes, len);
	else if (model->token[id].kind == TOK_TOKEN_BYTE && len == 1)
		put(&sink, hex, snprintf(hex, sizeof(hex), "<0x%02X>", *bytes));
	else
		put(&sink, bytes, len);
	return (ssize_t)sink.len;
}

static bool has_name(const struct tok_vocab *vocab, uint32_t id, const char *name, size_t len,
		     char *scratch)
{
	return tok_token_name(vocab, id, scratch, len) == (ssize_t)len &&
	       !memcmp(scratch, name, len);
}

uint32_t tok_token_id(const struct tok_vocab *vocab, const char *name, size_t len)
{
	const struct tok_model *model = &vocab->model;
	uint8_t bytes[MAX_TOKEN_LEN];
	uint32_t id;

	if (len > sizeof(bytes))
		return TOK_NO_ID;
	id = word_id(model, bytes, model->chars ? tok_unmark(name, len, bytes) :
						  tok_unspell(name, len, bytes));
	if (has_name(vocab, id, name, len, (char *)bytes))
		return id;
	for (id = model->nr_ids; id--;)
		if (model->token[id].kind != TOK_TOKEN_WORD &&
		    has_name(vocab, id, name, len, (char *)bytes))
			return id;
	return TOK_NO_ID;
}
