// SPDX-License-Identifier: MIT
/*
 * The tokenizer as a filter, for the Python tests.
 *
 * Prints the fingerprint, nr_ids and the BOS on one line.  Then, for each
 * request (u32 flags, u32 length, text), writes a u32 count and the ids.  It
 * fails if the ids of a text do not decode to that text.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tokenizer/tokenizer.h"

static void check_decode(const struct tok_vocab *vocab, const struct tok_ids *ids,
			 unsigned int flags, const char *text, size_t len)
{
	size_t at = 0, n = 0;

	for (size_t i = tok_vocab_info(vocab)->bos != TOK_NO_ID && !(flags & TOK_NO_BOS);
	     i < ids->nr; i++, at += n) {
		const void *bytes = tok_token_bytes(vocab, ids->id[i], &n);

		if (!bytes || n > len - at || memcmp(bytes, text + at, n) != 0)
			errx(3, "id %zu does not decode to the text", i);
	}
	if (at != len)
		errx(3, "the ids decode to %zu of %zu bytes", at, len);
}

static void serve(const struct tok_vocab *vocab, struct tok_encoder *enc, unsigned int flags,
		  size_t len)
{
	/* Of the exact size, so that the sanitizer sees a read past the end. */
	char *text = malloc(len ? len : 1);
	struct tok_ids ids = { 0 };
	uint32_t nr;

	if (!text || fread(text, 1, len, stdin) != len || tok_encode(enc, text, len, flags, &ids))
		errx(3, "cannot encode %zu bytes", len);
	check_decode(vocab, &ids, flags, text, len);
	nr = ids.nr;
	if (fwrite(&nr, sizeof(nr), 1, stdout) != 1 ||
	    (nr && fwrite(ids.id, sizeof(*ids.id), nr, stdout) != nr))
		err(3, "write");
	free(ids.id);
	free(text);
}

int main(int argc, char **argv)
{
	const struct tok_vocab_info *info;
	struct tok_encoder *enc;
	struct tok_vocab *vocab;
	struct tok_error error;
	uint32_t request[2];

	if (argc != 2)
		errx(2, "usage: tokenize VOCAB < REQUESTS");
	if (tok_vocab_load(argv[1], &vocab, &error))
		errx(1, "%s", error.msg);
	enc = tok_encoder_new(vocab);
	if (!enc)
		errx(3, "out of memory");

	info = tok_vocab_info(vocab);
	for (int i = 0; i < TOK_FINGERPRINT_SIZE; i++)
		printf("%02x", info->fingerprint[i]);
	printf(" %u %u\n", info->nr_ids, info->bos);
	while (fread(request, sizeof(request), 1, stdin) == 1)
		serve(vocab, enc, request[0], request[1]);

	tok_encoder_free(enc);
	tok_vocab_free(vocab);
	return 0;
}
