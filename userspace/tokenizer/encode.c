// SPDX-License-Identifier: MIT
/* Text to ids: take out added tokens, normalize and split the rest, and encode each piece. */
#include "encode.h"
#include "rune.h"

/* Pieces whose cache lines are fetched together. */
#define BATCH		128
/* The largest buffer that an idle encoder keeps. */
#define MAX_IDLE	(1UL << 20)

struct tok_encoder *tok_encoder_new(const struct tok_vocab *vocab)
{
	struct tok_encoder *enc = calloc(1, sizeof(*enc));

	if (!enc)
		return NULL;
	enc->vocab = vocab;
	enc->splitter = tok_splitter_new(vocab->pretok);
	if (tok_short_init(&enc->shorts) || !enc->splitter) {
		tok_encoder_free(enc);
		return NULL;
	}
	return enc;
}

void tok_encoder_limit(struct tok_encoder *enc, size_t size)
{
	enc->shorts.max_size = size - size / 4;
	enc->longs.max_size = size / 4;
}

static void trim_buffers(struct tok_encoder *enc, size_t keep)
{
	for (int i = 0; i < TOK_NR_PASSES; i++)
		tok_normalizer_trim(&enc->norm[i], keep);
}

void tok_encoder_free(struct tok_encoder *enc)
{
	if (!enc)
		return;
	trim_buffers(enc, 0);
	tok_splitter_free(enc->splitter);
	tok_short_release(&enc->shorts);
	tok_long_release(&enc->longs);
	free(enc->scratch);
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

/* Here and below, @ids has room for @len, and the result is their number or an error. */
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
	if (nr <= 0)
		return nr;
	if (len <= SHORT_MAX_LEN && nr <= SHORT_MAX_IDS)
		short_put(&enc->shorts, set, probe->key, ids, nr);
	else
		tok_long_put(&enc->longs, hash, piece, len, ids, nr);
	return nr;
}

static ssize_t encode_batch(struct tok_encoder *enc, const uint8_t *text, const uint16_t *bound,
			    size_t nr, uint32_t *ids)
{
	const uint32_t *first = ids;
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
			return got;
		ids += got;
	}
	return ids - first;
}

/* @pieces are from a text that may be read up to @end. */
static int encode_pieces(struct tok_encoder *enc, const struct tok_pieces *pieces,
			 const uint8_t *end, struct tok_ids *out)
{
	const uint8_t *text = pieces->text;
	ssize_t got;

	if (reserve(out, pieces->len + SHORT_MAX_IDS))
		return -ENOMEM;
	if (!pieces->nr) {
		got = encode_uncached(enc->vocab, text, pieces->len, out->id + out->nr);
		if (got < 0)
			return (int)got;
		out->nr += got;
		return 0;
	}

	if ((size_t)(end - text) < pieces->len + SHORT_KEY_SIZE)
		text = memcpy(enc->padded, text, pieces->len);
	for (size_t i = 0; i < pieces->nr; i += BATCH) {
		tok_short_tend(&enc->shorts);
		got = encode_batch(enc, text, pieces->bound + i, min_size(pieces->nr - i, BATCH),
				   out->id + out->nr);
		if (got < 0)
			return (int)got;
		out->nr += got;
	}
	return 0;
}

static struct tok_text piece_of(const struct tok_pieces *pieces, size_t i)
{
	const uint8_t *text = pieces->text;

	if (!pieces->nr)
		return (struct tok_text){ text, text + pieces->len };
	return (struct tok_text){ text + pieces->bound[i], text + pieces->bound[i + 1] };
}

static int encode_as_words(struct tok_encoder *enc, const struct tok_pieces *pieces,
			   const uint8_t *end, struct tok_ids *out)
{
	int ret = 0;

	for (size_t i = 0; i < max_size(pieces->nr, 1) && !ret; i++) {
		struct tok_text rest = piece_of(pieces, i);

		while (rest.p < rest.end && !ret) {
			struct tok_pieces words = tok_words_next(enc->vocab->words, rest.p,
								 rest.end, enc->bound);

			ret = encode_pieces(enc, &words, end, out);
			rest.p += words.len;
		}
	}
	return ret;
}

/* Normalized text that holds no added token. */
static int encode_segment(struct tok_encoder *enc, struct tok_text text, struct tok_ids *out)
{
	struct tok_pieces pieces;
	int ret;

	tok_splitter_start(enc->splitter, text.p, text.end);
	while ((ret = tok_splitter_next(enc->splitter, &pieces)) > 0) {
		ret = enc->vocab->words ? encode_as_words(enc, &pieces, text.end, out) :
					  encode_pieces(enc, &pieces, text.end, out);
		if (ret)
			break;
	}
	return ret;
}

/* Where a stretch of text stands in the whole. */
enum place {
	AT_START,
	AT_CUT,
	AFTER_ADDED,
};

/* What the normalizer does to the text of the first pass, and the pre-tokenizer to the second's. */
static unsigned int rewrites(const struct tok_model *model, int pass, struct tok_text text,
			     enum place place)
{
	unsigned int how = model->chars && !model->marks_early ? REWRITE_UNMARK : 0;
	uint32_t first;

	if (pass == PASS_RAW)
		return model_rewrites(model) & ~(place == AT_CUT ? REWRITE_PREFIX : 0);
	if (!(model->prefix == TOK_PREFIX_MISSING && place != AT_CUT) &&
	    !(model->prefix == TOK_PREFIX_FIRST && place == AT_START))
		return how;
	first = rune_at(text.p, text.end).code;
	return first == ' ' || (model->chars && first == SPACE_MARK_CODE) ? how :
									    how | REWRITE_PREFIX;
}

static int encode_pass(struct tok_encoder *enc, int pass, struct tok_text text, enum place place,
		       unsigned int flags, struct tok_ids *out)
{
	const struct tok_vocab *vocab = enc->vocab;
	struct tok_added_scan scan = added_scan(text);

	if (pass == TOK_NR_PASSES)
		return encode_segment(enc, text, out);

	for (;; place = AFTER_ADDED) {
		const struct tok_added *added = tok_added_next(&vocab->pass[pass], &vocab->model,
							       &scan, flags, &text);
		int ret = 0;

		if (text.p < text.end) {
			ret = tok_normalize(&enc->norm[pass], &text,
					    rewrites(&vocab->model, pass, text, place));
			if (!ret)
				ret = encode_pass(enc, pass + 1, text, place, flags, out);
		}
		if (ret || !added)
			return ret;
		ret = append(out, added->id);
		if (ret)
			return ret;
	}
}

static int append_affix(struct tok_ids *out, uint32_t id, const struct tok_affix *more)
{
	int ret = id == TOK_NO_ID ? 0 : append(out, id);

	for (unsigned int i = 0; i < more->nr && !ret; i++)
		ret = append(out, more->id[i]);
	return ret;
}

int tok_encode(struct tok_encoder *enc, const void *text, size_t len, unsigned int flags,
	       struct tok_ids *out)
{
	const struct tok_model *model = &enc->vocab->model;
	const uint8_t *bytes = text;
	size_t nr = out->nr;
	/* Few texts need more, and pages that stay untouched cost nothing. */
	int ret = reserve(out, len / 2);

	if (!ret && !(flags & (TOK_NO_BOS | TOK_FROM_CUT)))
		ret = append_affix(out, model->bos, &model->after_bos);
	if (!ret && len)
		ret = encode_pass(enc, PASS_RAW, (struct tok_text){ bytes, bytes + len },
				  flags & TOK_FROM_CUT ? AT_CUT : AT_START, flags, out);
	if (!ret && !(flags & (TOK_NO_BOS | TOK_TO_CUT)))
		ret = append_affix(out, model->eos, &model->after_eos);
	if (ret)
		out->nr = nr;
	trim_buffers(enc, MAX_IDLE);
	return ret;
}
