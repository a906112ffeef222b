// SPDX-License-Identifier: MIT
/*
 * The fingerprint is part of the protocol: Documentation/tokenizer.rst defines
 * these bytes, and they never change.  A new feature gets a new tag, written
 * only by models that use it.
 */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "model.h"
#include "split.h"

enum tag {
	TAG_WORD = 1,
	TAG_MERGE,
	TAG_IGNORE_MERGES,
	TAG_SPLIT,
	TAG_ADDED,
	TAG_BOS,
};

/* Records are a few bytes each, and the hash is quick only on long runs. */
struct hasher {
	XXH3_state_t state;
	uint8_t buf[4096];
	size_t len;
};

static void flush(struct hasher *h)
{
	XXH3_128bits_update(&h->state, h->buf, h->len);
	h->len = 0;
}

static void put_u32(struct hasher *h, uint32_t value)
{
	value = htole32(value);
	if (h->len + sizeof(value) > sizeof(h->buf))
		flush(h);
	memcpy(h->buf + h->len, &value, sizeof(value));
	h->len += sizeof(value);
}

static void put_string(struct hasher *h, const void *bytes, size_t len)
{
	put_u32(h, len);
	if (h->len + len > sizeof(h->buf)) {
		flush(h);
		XXH3_128bits_update(&h->state, bytes, len);
		return;
	}
	memcpy(h->buf + h->len, bytes, len);
	h->len += len;
}

static void put_bpe(struct hasher *h, const struct tok_model *model)
{
	for (uint32_t id = 0; id < model->nr_ids; id++) {
		const struct tok_token *token = &model->token[id];

		if (token->kind != TOK_TOKEN_WORD)
			continue;
		put_u32(h, TAG_WORD);
		put_u32(h, id);
		put_string(h, model->pool + token->offset, token->len);
	}
	for (uint32_t rank = 0; rank < model->nr_merges; rank++) {
		put_u32(h, TAG_MERGE);
		put_u32(h, model->merge[rank].left);
		put_u32(h, model->merge[rank].right);
	}
	if (model->ignore_merges)
		put_u32(h, TAG_IGNORE_MERGES);
}

static void put_added(struct hasher *h, const struct tok_model *model)
{
	for (uint32_t i = 0; i < model->nr_added; i++) {
		const struct tok_added *added = &model->added[i];

		put_u32(h, TAG_ADDED);
		put_u32(h, added->id);
		put_u32(h, added->flags);
		put_string(h, model->pool + added->offset, added->len);
	}
}

void tok_model_fingerprint(const struct tok_model *model, uint8_t out[TOK_FINGERPRINT_SIZE])
{
	const char *regex = tok_patterns[model->pattern].regex;
	struct hasher h = { .len = 0 };
	XXH128_canonical_t canonical;
	XXH128_hash_t hash;

	XXH3_128bits_reset(&h.state);
	put_bpe(&h, model);
	put_u32(&h, TAG_SPLIT);
	put_string(&h, regex, strlen(regex));
	put_added(&h, model);
	if (model->bos != TOK_NO_ID) {
		put_u32(&h, TAG_BOS);
		put_u32(&h, model->bos);
	}
	flush(&h);

	hash = XXH3_128bits_digest(&h.state);
	if (!hash.high64 && !hash.low64)
		hash.low64 = 1;
	XXH128_canonicalFromHash(&canonical, hash);
	memcpy(out, canonical.digest, TOK_FINGERPRINT_SIZE);
}
