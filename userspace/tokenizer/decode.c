// SPDX-License-Identifier: MIT
/* Ids to bytes. */
#include "vocab.h"

const void *tok_decode(const struct tok_vocab *vocab, struct tok_decoder *dec, uint32_t id,
		       size_t *len)
{
	dec->in_text = true;
	return tok_token_bytes(vocab, id, len);
}
