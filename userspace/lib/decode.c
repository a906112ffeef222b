// SPDX-License-Identifier: MIT
/* Ids back to bytes. */
#include <errno.h>
#include <stdlib.h>

#include "internal.h"

int decode_append(const struct tok_vocab *vocab, struct tok_decoder *dec, const uint32_t *ids,
		  size_t nr_ids, struct tok_bytes *out)
{
	ssize_t nr = tok_decode_many(vocab, dec, ids, nr_ids, out);

	if (nr < 0)
		return fail_no_memory();
	if ((size_t)nr < nr_ids)
		return fail(-ERANGE, "id %u, at index %zd, is not in the vocabulary", ids[nr], nr);
	return 0;
}

int bpe_decode(const struct bpe_context *ctx, const uint32_t *ids, size_t nr_ids,
	       unsigned int flags, char **text, size_t *len)
{
	struct tok_decoder dec = { .skip_special = flags & BPE_DECODE_SKIP_SPECIAL };
	struct tok_bytes out = {};
	int err;

	if ((!ids && nr_ids) || !text || !len)
		return fail(-EINVAL, "bpe_decode() was passed a null pointer");
	*text = NULL;
	*len = 0;
	if (flags & ~BPE_DECODE_SKIP_SPECIAL)
		return fail(-EINVAL, "unknown flags %#x", flags);
	err = need_vocab(ctx) ?: decode_append(ctx->vocab, &dec, ids, nr_ids, &out);
	if (err) {
		free(out.data);
		return err;
	}
	*text = out.data;
	*len = out.len;
	return 0;
}
