// SPDX-License-Identifier: MIT
/*
 * The fingerprint is part of the protocol: Documentation/fingerprint.rst defines
 * these bytes, and they never change.  A new feature gets a new tag, written
 * only by models that use it.
 */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "tokenizer/split/pretok.h"

enum tag {
	TAG_WORD = 1,
	TAG_MERGE,
	TAG_IGNORE_MERGES,
	TAG_SPLIT,
	TAG_ADDED,
	TAG_BOS,
	TAG_EOS,
	TAG_SPLIT_HOW,
	TAG_NFC,
	TAG_PREFIX,
	TAG_CHARS,
	TAG_BYTE,
	TAG_UNK,
	TAG_FORM,
	TAG_REAL_SPACES,
	TAG_SUFFIX,
	TAG_CHARSMAP,
};

/* Records are a few bytes each and the hash is fast only on long input, so they are buffered. */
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

static bool isolates(const struct tok_step *step)
{
	return step->behavior == TOK_SPLIT_ISOLATED && !step->invert;
}

static void put_patterns(struct hasher *h, const struct tok_model *model)
{
	for (unsigned int i = 0; i < model->nr_steps; i++) {
		const struct tok_step *step = &model->step[i];
		const char *regex = isolates(step) ? tok_canonical_regex(step->regex) : step->regex;

		put_u32(h, TAG_SPLIT);
		put_string(h, regex, strlen(regex));
	}
}

static void put_record(struct hasher *h, enum tag tag, uint32_t value)
{
	put_u32(h, tag);
	put_u32(h, value);
}

static void put_affix(struct hasher *h, enum tag tag, uint32_t id, const struct tok_affix *more)
{
	if (id != TOK_NO_ID)
		put_record(h, tag, id);
	for (unsigned int i = 0; i < more->nr; i++)
		put_record(h, tag, more->id[i]);
}

static void put_behaviors(struct hasher *h, const struct tok_model *model)
{
	for (unsigned int i = 0; i < model->nr_steps; i++) {
		const struct tok_step *step = &model->step[i];
		bool spelled = i >= model->nr_steps - model->nr_spelled;

		if (isolates(step) && !spelled)
			continue;
		put_record(h, TAG_SPLIT_HOW, i);
		put_u32(h, step->behavior);
		put_u32(h, step->invert | spelled << 1);
	}
}

static void put_chars(struct hasher *h, const struct tok_model *model)
{
	bool any_normalized = model->nr_added &&
			      (model->added[model->nr_added - 1].flags & TOK_ADDED_NORMALIZED);

	put_record(h, TAG_CHARS, model->marks_early && any_normalized);
	for (unsigned int byte = 0; byte <= UINT8_MAX; byte++) {
		if (model->byte_id[byte] == TOK_NO_ID)
			continue;
		put_record(h, TAG_BYTE, byte);
		put_u32(h, model->byte_id[byte]);
	}
}

static void put_model(struct hasher *h, const struct tok_model *model)
{
	put_bpe(h, model);
	put_patterns(h, model);
	put_added(h, model);
	put_affix(h, TAG_BOS, model->bos, &model->after_bos);
	put_affix(h, TAG_EOS, model->eos, &model->after_eos);
	put_behaviors(h, model);
	if (model->nfc)
		put_u32(h, TAG_NFC);
	if (model->prefix != TOK_PREFIX_NONE)
		put_record(h, TAG_PREFIX, model->prefix);
	if (model->chars)
		put_chars(h, model);
	if (model->unk != TOK_NO_ID) {
		put_record(h, TAG_UNK, model->unk);
		put_u32(h, model->fuse_unk);
	}
	for (uint32_t forms = model->forms; forms; forms >>= FORM_BITS)
		put_record(h, TAG_FORM, forms & FORM_MASK);
	if (model->real_spaces)
		put_u32(h, TAG_REAL_SPACES);
	if (model->suffix_len) {
		put_u32(h, TAG_SUFFIX);
		put_string(h, model->suffix, model->suffix_len);
	}
	if (model->charsmap) {
		put_u32(h, TAG_CHARSMAP);
		put_string(h, model->charsmap->stored, model->charsmap->size);
	}
}

void tok_model_fingerprint(const struct tok_model *model, uint8_t out[TOK_FINGERPRINT_SIZE])
{
	struct hasher h = { .len = 0 };
	XXH128_canonical_t canonical;
	XXH128_hash_t hash;

	XXH3_128bits_reset(&h.state);
	put_model(&h, model);
	flush(&h);

	hash = XXH3_128bits_digest(&h.state);
	if (!hash.high64 && !hash.low64)
		hash.low64 = 1;
	XXH128_canonicalFromHash(&canonical, hash);
	memcpy(out, canonical.digest, TOK_FINGERPRINT_SIZE);
}
