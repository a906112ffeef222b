// SPDX-License-Identifier: MIT
/* Text to ids: take out the added tokens, split the rest, and look up or merge each piece. */
#include "encode.h"

/* Pieces whose cache lines are fetched together. */
#define BATCH	128

struct tok_encoder *tok_encoder_new(const struct tok_vocab *vocab)
{
	struct tok_encoder *enc = calloc(1, sizeof(*enc));

	if (!enc)
		return NULL;
	enc->vocab = vocab;
	enc->pattern = &tok_patterns[vocab->model.pattern];
	enc->isa = tok_best_isa();
	if (tok_short_init(&enc->shorts)) {
		free(enc);
		return NULL;
	}
	return enc;
}

void tok_encoder_free(struct tok_encoder *enc)
{
	if (!enc)
		return;
	tok_short_release(&enc->shorts);
	tok_long_release(&enc->longs);
	free(enc);
}

static int reserve(struct tok_ids *out, size_t more)
{
	size_t cap = max_size(out->nr + more, out->cap * 2);
	uint32_t *id;

	if (likely(out->cap - out->nr >= more))
		return 0;
	id = reallocarray(out->id, cap, sizeof(*id));
	if (!id)
		return -ENOMEM;
	tok_advise_huge(id, cap * sizeof(*id));
	out->id = id;
	out->cap = cap;
	return 0;
}

static int append(struct tok_ids *out, uint32_t id)
{
	int ret = reserve(out, 1);

	if (!ret)
		out->id[out->nr++] = id;
	return ret;
}

/* Here and below, @ids has room for @len, and the result is their number or -ENOMEM. */
static ssize_t encode_uncached(const struct tok_vocab *vocab, const uint8_t *piece, size_t len,
			       uint32_t *ids)
{
	const struct tok_word *word = word_slot(&vocab->model, piece, len);

	if (!word->whole)
		return tok_merge(&vocab->merges, &vocab->model, piece, len, ids);
	*ids = word->id;
	return 1;
}

/* A piece that was not at the front of its set. */
static noinline ssize_t encode_miss(struct tok_encoder *enc, const struct tok_probe *probe,
				    const uint8_t *piece, size_t len, uint32_t *ids)
{
	struct short_set *set = probe->set;
	uint64_t hash;
	ssize_t nr;

	if (short_matches(&set->way[1], probe->key)) {
		short_push(set, set->way[1]);
		return (ssize_t)short_copy(&set->way[0], ids);
	}
	if (len > LONG_MAX_LEN)
		return encode_uncached(enc->vocab, piece, len, ids);

	hash = hash_bytes(piece, len);
	nr = (ssize_t)tok_long_get(&enc->longs, hash, piece, len, ids);
	if (nr)
		return nr;
	nr = encode_uncached(enc->vocab, piece, len, ids);
	if (nr < 0)
		return nr;
	if (len <= SHORT_MAX_LEN && nr <= SHORT_MAX_IDS)
		short_put(&enc->shorts, set, probe->key, ids, nr);
	else
		tok_long_put(&enc->longs, hash, piece, len, ids, nr);
	return nr;
}

/* Returns the end of the ids, or NULL when out of memory. */
static uint32_t *encode_batch(struct tok_encoder *enc, const uint8_t *text, const uint16_t *bound,
			      size_t nr, uint32_t *ids)
{
	const struct short_cache shorts = enc->shorts;
	struct tok_probe probe[BATCH];

	for (size_t i = 0; i < nr; i++) {
		struct short_key key = short_key(text + bound[i], bound[i + 1] - bound[i]);

		probe[i] = (struct tok_probe){ key, short_set(&shorts, key) };
		__builtin_prefetch(probe[i].set);
	}
	for (size_t i = 0; i < nr; i++) {
		const struct short_entry *entry = &probe[i].set->way[0];
		ssize_t got;

		if (likely(short_matches(entry, probe[i].key))) {
			ids += short_copy(entry, ids);
			continue;
		}
		got = encode_miss(enc, &probe[i], text + bound[i], bound[i + 1] - bound[i], ids);
		if (got < 0)
			return NULL;
		ids += got;
	}
	return ids;
}

/* The @nr pieces of @enc->bound, from a text of which @avail bytes may be read. */
static int encode_window(struct tok_encoder *enc, const uint8_t *text, size_t avail, size_t nr,
			 struct tok_ids *out)
{
	size_t len = enc->bound[nr];
	uint32_t *ids;

	if (reserve(out, len + SHORT_MAX_IDS))
		return -ENOMEM;
	if (avail < len + SHORT_KEY_SIZE)
		text = memcpy(enc->padded, text, len);

	ids = out->id + out->nr;
	for (size_t i = 0; i < nr; i += BATCH) {
		tok_short_tend(&enc->shorts);
		ids = encode_batch(enc, text, enc->bound + i, min_size(nr - i, BATCH), ids);
		if (!ids)
			return -ENOMEM;
	}
	out->nr = ids - out->id;
	return 0;
}

static int encode_piece(struct tok_encoder *enc, const uint8_t *piece, size_t len,
			struct tok_ids *out)
{
	ssize_t nr = reserve(out, len);

	if (!nr)
		nr = encode_uncached(enc->vocab, piece, len, out->id + out->nr);
	if (nr < 0)
		return (int)nr;
	out->nr += nr;
	return 0;
}

/* Text that holds no added token. */
static int encode_segment(struct tok_encoder *enc, const uint8_t *p, const uint8_t *end,
			  struct tok_ids *out)
{
	int ret = 0;

	while (p < end && !ret) {
		size_t nr = tok_split(enc->pattern, enc->isa, p, end - p, enc->bound + 1);
		size_t len = nr ? enc->bound[nr] : enc->pattern->match(p, end) - p;

		ret = nr ? encode_window(enc, p, end - p, nr, out) : encode_piece(enc, p, len, out);
		p += len;
	}
	return ret;
}

static int encode_pass(struct tok_encoder *enc, unsigned int pass, const uint8_t *p,
		       const uint8_t *end, unsigned int flags, struct tok_ids *out)
{
	const struct tok_vocab *vocab = enc->vocab;

	if (pass == TOK_NR_PASSES)
		return encode_segment(enc, p, end, out);

	while (p < end) {
		const uint8_t *at = p;
		const struct tok_added *added = tok_added_next(&vocab->pass[pass], &vocab->model,
							       &at, end, flags);
		int ret = encode_pass(enc, pass + 1, p, added ? at : end, flags, out);

		if (ret || !added)
			return ret;
		ret = append(out, added->id);
		if (ret)
			return ret;
		p = at + added->len;
	}
	return 0;
}

int tok_encode(struct tok_encoder *enc, const void *text, size_t len, unsigned int flags,
	       struct tok_ids *out)
{
	uint32_t bos = enc->vocab->info.bos;
	size_t nr = out->nr;
	/* Few texts need more, and pages that stay untouched cost nothing. */
	int ret = reserve(out, len / 2);

	if (!ret && bos != TOK_NO_ID && !(flags & (TOK_NO_BOS | TOK_FROM_CUT)))
		ret = append(out, bos);
	if (!ret && len)
		ret = encode_pass(enc, 0, text, (const uint8_t *)text + len, flags, out);
	if (ret)
		out->nr = nr;
	return ret;
}
