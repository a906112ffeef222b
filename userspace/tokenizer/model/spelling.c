// SPDX-License-Identifier: MIT
/*
 * How tokenizer.json spells tokens.  Byte-level vocabularies spell bytes as characters: a
 * printable byte stands for itself, and the others take the code points from U+0100 on, in order.
 */
#include <stdio.h>

#include "model.h"
#include "tokenizer/base/rune.h"

static int byte_of(unsigned int code)
{
	bool prints = (code > ' ' && code < 0x7f) || (code > 0xa0 && code != 0xad);

	if (code < 0x100)
		return prints ? (int)code : -1;
	if (code <= 0x120)
		return (int)code - 0x100;
	if (code < 0x143)
		return (int)code - 0x121 + 0x7f;
	return code == 0x143 ? 0xad : -1;
}

static uint32_t code_of(uint8_t byte)
{
	if (byte <= ' ')
		return 0x100 + byte;
	if (byte >= 0x7f && byte <= 0xa0)
		return 0x121 + byte - 0x7f;
	return byte == 0xad ? 0x143 : byte;
}

size_t tok_unspell(const char *str, size_t len, uint8_t *out)
{
	const uint8_t *p = (const uint8_t *)str, *end = p + len;
	size_t nr = 0;

	while (p < end) {
		unsigned int code = *p++;
		int byte;

		if (code >= 0x80) {
			if (code < 0xc2 || code > 0xdf || p == end || (*p & 0xc0) != 0x80)
				return 0;
			code = (code & 0x1f) << 6 | (*p++ & 0x3f);
		}
		byte = byte_of(code);
		if (byte < 0 || nr == MAX_TOKEN_LEN)
			return 0;
		out[nr++] = byte;
	}
	return nr;
}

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

static void put_spelled(struct sink *sink, const uint8_t *p, size_t len)
{
	uint8_t spelled[UTF8_MAX];

	for (size_t i = 0; i < len; i++)
		put(sink, spelled, rune_put(code_of(p[i]), spelled));
}

/* With @marks, each space becomes SPACE_MARK. */
static void put_text(struct sink *sink, const uint8_t *p, size_t len, bool marks)
{
	for (size_t i = 0; i < len; i++) {
		if (marks && p[i] == ' ')
			put(sink, SPACE_MARK, SPACE_MARK_LEN);
		else
			put(sink, p + i, 1);
	}
}

size_t tok_model_name(const struct tok_model *model, uint32_t id, const struct tok_added *added,
		      char *name, size_t size)
{
	const struct tok_token *token = &model->token[id];
	const uint8_t *bytes = model->pool + token->offset;
	struct sink sink = { name, size, 0 };
	char hex[sizeof("<0x00>")];

	if (added)
		put_text(&sink, model->pool + added->offset, added->len,
			 model->marks_early && (added->flags & TOK_ADDED_NORMALIZED));
	else if (token->kind == TOK_TOKEN_BYTE && token->len == 1)
		put(&sink, hex, snprintf(hex, sizeof(hex), "<0x%02X>", *bytes));
	else if (token->kind == TOK_TOKEN_WORD && !model->chars)
		put_spelled(&sink, bytes, token->len);
	else
		put_text(&sink, bytes, token->len,
			 token->kind == TOK_TOKEN_WORD && model_marks(model));
	return sink.len;
}
