// SPDX-License-Identifier: MIT
/* Text to ids: take out added tokens, normalize and split the rest, and encode each piece. */
#include "encode.h"
#include "tokenizer/base/rune.h"

#define CHUNK_LEN	(1UL << 18)
/* The largest buffer that an idle encoder keeps. */
#define MAX_IDLE	(1UL << 20)

struct tok_encoder *tok_encoder_new(const struct tok_vocab *vocab)
{
	struct tok_encoder *enc = calloc(1, sizeof(*enc));

	if (!enc)
		return NULL;
	enc->vocab = vocab;
	enc->memory.isa = tok_best_isa();
	tok_parts_init(&enc->parts, vocab, &enc->memory, enc->norm);
	enc->splitter = tok_splitter_new(vocab->pretok);
	if (tok_short_init(&enc->memory.shorts) || !enc->splitter) {
		tok_encoder_free(enc);
		return NULL;
	}
	return enc;
}

void tok_encoder_limit(struct tok_encoder *enc, size_t size)
{
	enc->memory.shorts.max_size = size - size / 4;
	enc->memory.longs.max_size = size / 4;
}

void tok_encoder_set_poll(struct tok_encoder *enc, struct tok_poll poll)
{
	enc->memory.poll = poll;
}

static void trim_buffers(struct tok_encoder *enc, size_t keep)
{
	for (int i = 0; i < TOK_NR_PASSES; i++)
		tok_normalizer_trim(&enc->norm[i], keep);
	tok_buffer_trim(&enc->parts.spare, keep);
}

void tok_encoder_free(struct tok_encoder *enc)
{
	if (!enc)
		return;
	trim_buffers(enc, 0);
	tok_splitter_free(enc->splitter);
	tok_short_release(&enc->memory.shorts);
	tok_long_release(&enc->memory.longs);
	free(enc->scratch);
	free(enc);
}

/* @pieces are from a text that may be read up to @end. */
static int encode_pieces(struct tok_encoder *enc, const struct tok_pieces *pieces,
			 const uint8_t *end, struct tok_ids *out)
{
	struct tok_pieces slice = *pieces;

	if (slice.nr && (size_t)(end - slice.text) < slice.len + SHORT_KEY_SIZE)
		slice.text = memcpy(enc->padded, slice.text, slice.len);
	if (!parts_idle(&enc->parts, enc->norm[PASS_RAW].source.end))
		return tok_parts_put_pieces(&enc->parts, &slice, pieces->text);
	return tok_put_pieces(&enc->memory, enc->vocab, &slice, out);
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

static int encode_as_fragments(struct tok_encoder *enc, struct tok_pieces rest, const uint8_t *end,
			       struct tok_ids *out)
{
	int ret = 0;

	while (rest.len && !ret) {
		struct tok_pieces first = rest;

		tok_divide(enc->vocab->seams, enc->memory.isa, &first, &enc->fragments);
		ret = encode_pieces(enc, &first, end, out);
		rest.text += first.len;
		rest.len -= first.len;
		rest.seams = first.seams;
	}
	return ret;
}

/* A dropped character moves the offsets up to the end of its piece, which must not be divided. */
static bool keeps_pieces_whole(const struct tok_encoder *enc)
{
	const struct tok_model *model = &enc->vocab->model;

	return enc->parts.offsets && model->chars && model->lossy && model->unk == TOK_NO_ID;
}

/* Normalized text that holds no added token. */
static int encode_segment(struct tok_encoder *enc, struct tok_text text, struct tok_ids *out)
{
	bool as_words = enc->vocab->words && !keeps_pieces_whole(enc);
	struct tok_pieces pieces;
	int ret;

	tok_splitter_start(enc->splitter, text.p, text.end);
	while ((ret = tok_splitter_next(enc->splitter, &pieces)) > 0) {
		if (enc->vocab->seams)
			ret = encode_as_fragments(enc, pieces, text.end, out);
		else if (as_words)
			ret = encode_as_words(enc, &pieces, text.end, out);
		else
			ret = encode_pieces(enc, &pieces, text.end, out);
		if (ret)
			break;
	}
	return ret;
}

/* What comes just before a stretch of text. */
enum place {
	AT_START,
	AT_CUT,
	AFTER_ADDED,
};

/*
 * The REWRITE_* bits for the text that @pass leaves: the normalizer's changes after the
 * first pass, and the pre-tokenizer's after the second.
 */
static unsigned int rewrites(const struct tok_model *model, int pass, struct tok_text text,
			     enum place place)
{
	unsigned int how = model_marks(model) && !model->marks_early ? REWRITE_UNMARK : 0;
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

/* Offsets depend on each normalizer that the file lists, even if fewer give the same text. */
static int normalize(struct tok_encoder *enc, int pass, struct tok_text *text, enum place place)
{
	const struct tok_model *model = &enc->vocab->model;
	unsigned int how = rewrites(model, pass, *text, place);

	if (unlikely(model->written_forms) && pass == PASS_RAW && enc->parts.offsets) {
		how &= ((1U << REWRITE_FORMS_SHIFT) - 1) & ~REWRITE_NFC;
		how |= model->written_forms << REWRITE_FORMS_SHIFT;
	}
	if (pass == PASS_RAW && model->charsmap)
		return tok_charsmap_normalize(model->charsmap, &enc->norm[pass], text, how,
					      place == AT_CUT);
	return tok_normalize(&enc->norm[pass], text, how);
}

/* The token has taken @match, in the text of @pass. */
static int put_added(struct tok_encoder *enc, int pass, uint32_t id, struct tok_text match,
		     struct tok_ids *out)
{
	const uint8_t *end = pass == PASS_RAW ? match.end : enc->norm[PASS_RAW].source.end;

	if (parts_idle(&enc->parts, end) &&
	    !(enc->parts.active && is_control_word(&enc->vocab->control, id)))
		return tok_put_id(&enc->memory, enc->vocab, id, out);
	return tok_parts_put_added(&enc->parts, id, pass, match);
}

/*
 * Some models make every run of newlines an added token, which would divide code into tiny
 * segments.  Such a match can stay in the text if it comes out as a word of its own anyway.
 */
static bool is_word_anyway(const struct tok_encoder *enc, const struct tok_added *added,
			   struct tok_text all, struct tok_text match)
{
	const struct tok_vocab *vocab = enc->vocab;

	return (vocab->traits[added->id] & TRAIT_OPTIONAL) && !enc->parts.active &&
	       (match.p == all.p || is_ascii_boundary(vocab->words, match.p)) &&
	       (match.end == all.end || is_ascii_boundary(vocab->words, match.end));
}

/* As tok_added_next(). */
static const struct tok_added *next_added(const struct tok_encoder *enc, int pass,
					  struct tok_added_scan *scan, unsigned int flags,
					  struct tok_text *before)
{
	const struct tok_added_pass *tokens = vocab_pass(enc->vocab, pass, flags);
	const uint8_t *taken = scan->taken;

	for (;; scan->taken = taken) {
		const struct tok_added *added = tok_added_next(tokens, &enc->vocab->model, scan,
							       flags, before);

		if (!added || !is_word_anyway(enc, added, scan->text,
					      (struct tok_text){ before->end, scan->taken }))
			return added;
	}
}

static int encode_pass(struct tok_encoder *enc, int pass, struct tok_text text, enum place place,
		       unsigned int flags, struct tok_ids *out)
{
	struct tok_added_scan scan = added_scan(text);

	if (pass == TOK_NR_PASSES)
		return encode_segment(enc, text, out);
	scan.markup_len = tok_parts_markup_len;
	scan.arg = &enc->parts.cursor[pass];

	for (;; place = AFTER_ADDED) {
		const struct tok_added *added = next_added(enc, pass, &scan, flags, &text);
		const struct tok_text match = { text.end, scan.taken };
		int ret = 0;

		if (text.p < text.end) {
			ret = normalize(enc, pass, &text, place);
			if (!ret)
				ret = encode_pass(enc, pass + 1, text, place, flags, out);
		}
		if (ret || !added)
			return ret;
		ret = put_added(enc, pass, added->id, match, out);
		if (ret)
			return ret;
	}
}

/* Sets @end to the first cut at or after @from, or else to @len.  A long search can be stopped. */
static int find_chunk_end(struct tok_encoder *enc, const uint8_t *text, size_t len, size_t from,
			  unsigned int flags, size_t *end)
{
	for (; len - from > CHUNK_LEN + TOK_CUT_CONTEXT; from += CHUNK_LEN) {
		int ret = tok_poll(&enc->memory.poll);

		if (ret)
			return ret;
		*end = tok_find_cut(enc->vocab, text, from + CHUNK_LEN + TOK_CUT_CONTEXT, from,
				    flags | TOK_TO_CUT);
		if (*end != TOK_NO_CUT)
			return 0;
	}
	*end = min_size(tok_find_cut(enc->vocab, text, len, from, flags), len);
	return 0;
}

struct chunk {
	struct tok_encoder *enc;
	struct tok_text text;
	enum place place;
	unsigned int flags;
	struct tok_ids *out;
};

static int encode_chunk(void *arg)
{
	const struct chunk *chunk = arg;

	return encode_pass(chunk->enc, PASS_RAW, chunk->text, chunk->place, chunk->flags,
			   chunk->out);
}

/*
 * Encodes a long text in chunks, so that each pass finds its chunk in the processor's
 * cache and normalizing copies only one chunk at a time.
 */
static int encode_chunks(struct tok_encoder *enc, const uint8_t *text, size_t len,
			 unsigned int flags, struct tok_ids *out)
{
	struct chunk chunk = { enc, { 0 }, flags & TOK_FROM_CUT ? AT_CUT : AT_START, flags, out };
	size_t at, end;
	int ret = 0;

	for (at = 0; at < len && !ret; at = end, chunk.place = AT_CUT) {
		end = len;
		if (len - at > 2 * CHUNK_LEN && !keeps_pieces_whole(enc))
			ret = find_chunk_end(enc, text, len, at + CHUNK_LEN, flags | TOK_AT_SEAMS,
					     &end);
		if (ret)
			break;
		chunk.text = (struct tok_text){ text + at, text + end };
		ret = enc->parts.active ? tok_parts_run(&enc->parts, encode_chunk, &chunk) :
					  encode_chunk(&chunk);
	}
	return ret;
}

static int put_affix(struct tok_encoder *enc, uint32_t id, const struct tok_affix *more)
{
	int ret = id == TOK_NO_ID ? 0 : tok_parts_put_affix(&enc->parts, id);

	for (unsigned int i = 0; i < more->nr && !ret; i++)
		ret = tok_parts_put_affix(&enc->parts, more->id[i]);
	return ret;
}

static int encode_text(struct tok_encoder *enc, const void *text, size_t len, unsigned int flags,
		       struct tok_ids *out)
{
	const struct tok_model *model = &enc->vocab->model;
	size_t nr = out->nr;
	/* Few texts have more ids than this, and pages that stay untouched cost nothing. */
	int flushed, ret = tok_ids_reserve(out, len / 2);

	for (int i = 0; i < TOK_NR_PASSES; i++) {
		enc->norm[i].aligns = enc->parts.offsets;
		enc->norm[i].tracks = (flags & TOK_PARTS) || enc->parts.offsets;
	}
	if (!ret && !(flags & (TOK_NO_BOS | TOK_FROM_CUT)))
		ret = put_affix(enc, model->bos, &model->after_bos);
	if (!ret)
		ret = encode_chunks(enc, text, len, flags, out);
	if (!ret && (flags & TOK_PARTS))
		ret = tok_parts_finish(&enc->parts);
	if (!ret && !(flags & (TOK_NO_BOS | TOK_TO_CUT)))
		ret = put_affix(enc, model->eos, &model->after_eos);
	flushed = tok_flush(&enc->memory, enc->vocab, out);
	ret = ret ?: flushed;
	if (ret)
		out->nr = nr;
	trim_buffers(enc, MAX_IDLE);
	return ret;
}

static bool suits_plain_text(unsigned int flags)
{
	return !(flags & TOK_PARTS) && !((flags & TOK_STRICT) && (flags & TOK_SPECIAL));
}

int tok_encode(struct tok_encoder *enc, const void *text, size_t len, unsigned int flags,
	       struct tok_ids *out)
{
	if (!suits_plain_text(flags))
		return -EINVAL;
	tok_parts_start(&enc->parts, text, len, NULL, 0, flags, out);
	return encode_text(enc, text, len, flags, out);
}

int tok_encode_offsets(struct tok_encoder *enc, const void *text, size_t len, unsigned int flags,
		       struct tok_ids *out, struct tok_range **spans)
{
	struct tok_offsets offsets;
	int ret;

	if (!suits_plain_text(flags))
		return -EINVAL;
	tok_parts_start(&enc->parts, text, len, NULL, 0, flags, out);
	tok_parts_want_offsets(&enc->parts, &offsets);
	ret = tok_buffer_reserve(&offsets.spans, (len / 4 + 1) * sizeof(**spans)) ?:
	      encode_text(enc, text, len, flags, out);
	enc->parts.offsets = NULL;
	if (ret)
		tok_buffer_trim(&offsets.spans, 0);
	*spans = offsets.spans.data;
	return ret;
}

static bool parts_cover(const struct tok_part *parts, size_t nr, size_t len)
{
	for (size_t i = 1; i < nr; i++)
		if (parts[i].offset < parts[i - 1].offset)
			return false;
	return nr ? !parts[0].offset && parts[nr - 1].offset <= len : !len;
}

int tok_encode_parts(struct tok_encoder *enc, const void *text, size_t len, struct tok_part *parts,
		     size_t nr_parts, unsigned int flags, struct tok_ids *out)
{
	if ((flags & (TOK_SPECIAL | TOK_STRICT)) || !parts_cover(parts, nr_parts, len))
		return -EINVAL;
	flags |= TOK_PARTS;
	tok_parts_start(&enc->parts, text, len, parts, nr_parts, flags, out);
	return encode_text(enc, text, len, flags, out);
}
