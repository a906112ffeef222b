// SPDX-License-Identifier: MIT
/* Looking up one token. */
#include <errno.h>
#include <stdlib.h>

#include "internal.h"

int fail_unknown_id(uint32_t id)
{
	return fail(-ERANGE, "id %u is not in the vocabulary", id);
}

int bpe_token_bytes(const struct bpe_context *ctx, uint32_t id, const char **bytes, size_t *len)
{
	int err = need_vocab(ctx);

	if (err)
		return err;
	if (!bytes || !len)
		return fail(-EINVAL, "bpe_token_bytes() was passed a null pointer");
	*bytes = tok_token_bytes(ctx->vocab, id, len);
	return *bytes ? 0 : fail_unknown_id(id);
}

int bpe_id_to_token(const struct bpe_context *ctx, uint32_t id, char **token, size_t *len)
{
	int err = need_vocab(ctx);
	ssize_t size;

	if (err)
		return err;
	if (!token || !len)
		return fail(-EINVAL, "bpe_id_to_token() was passed a null pointer");
	*token = NULL;
	size = tok_token_name(ctx->vocab, id, &(char){ 0 }, 0);
	if (size < 0)
		return fail_unknown_id(id);
	*token = calloc(1, size + 1);
	if (!*token)
		return fail_no_memory();
	*len = tok_token_name(ctx->vocab, id, *token, size);
	return 0;
}

int bpe_token_to_id(const struct bpe_context *ctx, const char *token, size_t len, uint32_t *id)
{
	int err = need_vocab(ctx);

	if (err)
		return err;
	if (!token || !id)
		return fail(-EINVAL, "bpe_token_to_id() was passed a null pointer");
	*id = tok_token_id(ctx->vocab, token, len);
	return *id == TOK_NO_ID ? fail(-ENOENT, "the vocabulary has no such token") : 0;
}
