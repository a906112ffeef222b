// SPDX-License-Identifier: MIT
/* Ids back to bytes. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

int bpe_token_bytes(const struct bpe_context *ctx, uint32_t id, const char **bytes, size_t *len)
{
	int err = need_vocab(ctx);

	if (err)
		return err;
	if (!bytes || !len)
		return fail(-EINVAL, "bpe_token_bytes() was passed a null pointer");
	*bytes = tok_token_bytes(ctx->vocab, id, len);
	return *bytes ? 0 : fail(-ERANGE, "id %u is not in the vocabulary", id);
}

static int measure(const struct tok_vocab *vocab, const uint32_t *ids, size_t nr, size_t *total)
{
	struct tok_decoder dec = {};

	*total = 0;
	for (size_t i = 0; i < nr; i++) {
		size_t len;

		if (!tok_decode(vocab, &dec, ids[i], &len))
			return fail(-ERANGE, "id %u, at index %zu, is not in the vocabulary",
				    ids[i], i);
		if (len >= SIZE_MAX - *total)
			return fail_no_memory();
		*total += len;
	}
	return 0;
}

int bpe_decode(const struct bpe_context *ctx, const uint32_t *ids, size_t nr_ids,
	       unsigned int flags, char **text, size_t *len)
{
	struct tok_decoder dec = {};
	size_t total;
	char *end;
	int err;

	if ((!ids && nr_ids) || !text || !len)
		return fail(-EINVAL, "bpe_decode() was passed a null pointer");
	*text = NULL;
	*len = 0;
	if (flags)
		return fail(-EINVAL, "unknown flags %#x", flags);
	err = need_vocab(ctx) ?: measure(ctx->vocab, ids, nr_ids, &total);
	if (err)
		return err;

	end = malloc(total + 1);
	if (!end)
		return fail_no_memory();
	*text = end;
	*len = total;
	for (size_t i = 0; i < nr_ids; i++) {
		size_t n;
		const void *bytes = tok_decode(ctx->vocab, &dec, ids[i], &n);

		end = mempcpy(end, bytes, n);
	}
	*end = '\0';
	return 0;
}
