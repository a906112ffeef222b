// SPDX-License-Identifier: MIT
/* Ids to bytes. */
#include "vocab.h"

const void *tok_token_bytes(const struct tok_vocab *vocab, uint32_t id, size_t *len)
{
	const struct tok_model *model = &vocab->model;

	if (!model_has_id(model, id))
		return NULL;
	*len = model->token[id].len;
	return model->pool + model->token[id].offset;
}

const void *tok_decode(const struct tok_vocab *vocab, struct tok_decoder *dec, uint32_t id,
		       size_t *len)
{
	const struct tok_model *model = &vocab->model;
	const uint8_t *bytes = tok_token_bytes(vocab, id, len);
	bool first = !dec->in_text;

	if (!bytes || (dec->skip_special && tok_token_is_special(vocab, id))) {
		*len = 0;
		return id < max_size(model->nr_ids, model->declared.nr_ids) ? "" : NULL;
	}
	/* As in the reference, the space that ByteLevel puts before a text stays. */
	if (!model->chars || model->prefix == TOK_PREFIX_NONE)
		return bytes;
	dec->in_text = !model->token[id].before_prefix && !(first && id == model->bos);
	if (!first || !dec->in_text || !*len || *bytes != ' ')
		return bytes;
	--*len;
	return bytes + 1;
}
