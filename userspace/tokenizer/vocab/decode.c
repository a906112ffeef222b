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

static int compare_shown(const void *id, const void *shown)
{
	return (int)*(const uint32_t *)id - (int)((const struct tok_shown *)shown)->id;
}

static const uint8_t *decode_shown(const struct tok_model *model, struct tok_decoder *dec,
				   uint32_t id, size_t *len)
{
	const struct tok_shown *shown = bsearch(&id, model->decoding.shown,
						model->decoding.nr_shown, sizeof(*shown),
						compare_shown);
	const uint8_t *text = model->pool + shown->offset + 1;
	bool space = dec->owes_space;

	dec->owes_space = shown->flags & SHOWN_SPACE_AFTER;
	*len = dec->has_token ? space + shown->len : shown->first_len;
	return dec->has_token ? text - space : text + shown->len;
}

static noinline const void *decode_rare(const struct tok_vocab *vocab, struct tok_decoder *dec,
					uint32_t id, size_t *len)
{
	const struct tok_model *model = &vocab->model;
	const uint8_t *bytes = tok_token_bytes(vocab, id, len);
	size_t skip = 0, spaces;

	if (!bytes || (dec->skip_special && (vocab->traits[id] & TRAIT_SKIPPED))) {
		*len = 0;
		return id < max_size(model->nr_ids, model->declared.nr_ids) ? "" : NULL;
	}
	if (vocab->traits[id] & TRAIT_SHOWN)
		bytes = decode_shown(model, dec, id, len);
	else if (!dec->has_token && model->decoding.bare_first)
		skip = leading_spaces(bytes, *len);
	dec->has_token = true;
	if (!dec->in_text) {
		spaces = min_size(leading_spaces(bytes + skip, *len - skip),
				  model->decoding.strip - dec->nr_stripped);
		dec->nr_stripped += spaces;
		skip += spaces;
		dec->in_text = skip < *len;
	}
	*len -= skip;
	return bytes + skip;
}

const void *tok_decode(const struct tok_vocab *vocab, struct tok_decoder *dec, uint32_t id,
		       size_t *len)
{
	if (likely(dec->in_text && model_has_id(&vocab->model, id) && !vocab->traits[id]))
		return tok_token_bytes(vocab, id, len);
	return decode_rare(vocab, dec, id, len);
}
