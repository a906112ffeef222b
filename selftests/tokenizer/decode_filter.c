// SPDX-License-Identifier: MIT
/*
 * Decoding and the names of tokens as a filter, for the Python tests.
 *
 * A request is a u32 enum question, a u32 length and that many bytes.  The answer is
 * a u32 length and that many bytes, or the length UINT32_MAX if there is none.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tokenizer/tokenizer.h"

#define MAX_SIZE	(1 << 20)

enum question {
	DECODE,		/* u32 ids to their bytes */
	DECODE_SKIPPING,
	NAME_OF,	/* a u32 id to its name */
	ID_OF,		/* a name to its u32 id */
};

/* Decodes in bulk, and exits unless that gives what one id at a time does. */
static bool decode(const struct tok_vocab *vocab, const uint32_t *ids, size_t nr, bool skip,
		   FILE *out)
{
	struct tok_decoder each = { .skip_special = skip }, all = each;
	struct tok_bytes text = {};
	ssize_t taken = tok_decode_many(vocab, &all, ids, nr, &text);
	size_t i, len, pos = 0;

	if (taken < 0)
		errx(3, "out of memory");
	for (i = 0; i < nr; i++, pos += len) {
		const void *bytes = tok_decode(vocab, &each, ids[i], &len);

		if (!bytes)
			break;
		if (len > text.len - pos || memcmp(text.data + pos, bytes, len))
			errx(4, "the id at index %zu decodes to other bytes in bulk", i);
	}
	if (i != (size_t)taken || pos != text.len)
		errx(4, "decoding in bulk ends at another place");
	fwrite(text.data, 1, text.len, out);
	free(text.data);
	return i == nr;
}

static bool answer(const struct tok_vocab *vocab, enum question question, const uint32_t *data,
		   size_t size, FILE *out)
{
	static char name[MAX_SIZE];
	ssize_t len;
	uint32_t id;

	switch (question) {
	case NAME_OF:
		len = tok_token_name(vocab, *data, name, sizeof(name));
		return len >= 0 && fwrite(name, 1, len, out) == (size_t)len;
	case ID_OF:
		id = tok_token_id(vocab, (const char *)data, size);
		return id != TOK_NO_ID && fwrite(&id, sizeof(id), 1, out);
	default:
		return decode(vocab, data, size / sizeof(*data), question == DECODE_SKIPPING, out);
	}
}

int main(int argc, char **argv)
{
	static uint32_t data[MAX_SIZE / sizeof(uint32_t)];
	struct tok_vocab *vocab;
	struct tok_error error;
	uint32_t head[2];

	if (argc != 2)
		errx(2, "usage: decode_filter VOCAB < REQUESTS");
	if (tok_vocab_load(argv[1], &vocab, &error))
		errx(1, "%s", error.msg);
	while (fread(head, sizeof(head), 1, stdin) == 1) {
		char *reply;
		size_t size;
		FILE *out = open_memstream(&reply, &size);
		bool found;

		if (!out || head[1] > sizeof(data) || fread(data, 1, head[1], stdin) != head[1])
			errx(3, "cannot read %u bytes", head[1]);
		found = answer(vocab, head[0], data, head[1], out);
		if (fclose(out))
			err(3, "cannot answer");
		fwrite(&(uint32_t){ found ? size : UINT32_MAX }, sizeof(uint32_t), 1, stdout);
		fwrite(reply, 1, found ? size : 0, stdout);
		free(reply);
	}
	tok_vocab_free(vocab);
	return 0;
}
