// SPDX-License-Identifier: MIT
#include "offsets.h"

/* Makes room for @nr more spans, and returns the first. */
static struct tok_range *add_spans(struct tok_offsets *offsets, size_t nr)
{
	if (tok_buffer_reserve(&offsets->spans, (offsets->nr + nr + 1) * sizeof(struct tok_range)))
		return NULL;
	offsets->nr += nr;
	return (struct tok_range *)offsets->spans.data + offsets->nr - nr;
}

/* A byte of the input from which byte @at of the output was made. */
static size_t undo_edits(const struct tok_edits *edits, size_t at)
{
	const struct tok_edit *edit = edits->list.data;
	size_t lo = 0, hi = edits->nr;

	while (lo < hi) {
		size_t mid = lo + (hi - lo) / 2;

		if (edit[mid].out <= at)
			lo = mid + 1;
		else
			hi = mid;
	}
	if (!lo)
		return at;
	edit += lo - 1;
	return at < edit->out_end ? edit->in : edit->in_end + (at - edit->out_end);
}

/* A byte of the caller's text from which the byte at @p, at @level, was made. */
static inline const uint8_t *origin(const struct tok_offsets *offsets, int level, const uint8_t *p)
{
	while (level--) {
		const struct tok_normalizer *norm = &offsets->norm[level];

		if (norm->result.p != norm->source.p)
			p = norm->source.p +
			    undo_edits(&norm->nfc, undo_edits(&norm->unmark, p - norm->result.p));
	}
	return p;
}

/* The character of @text that holds the byte at @p.  An invalid byte is a character. */
static inline struct tok_text char_around(struct tok_text text, const uint8_t *p)
{
	const uint8_t *lead = p, *end;

	if (*p < 0x80)
		return (struct tok_text){ p, p + 1 };
	while (lead > text.p && p - lead < UTF8_MAX - 1 && utf8_is_tail(*lead))
		lead--;
	end = lead + rune_at(lead, text.end).len;
	return end > p ? (struct tok_text){ lead, end } : (struct tok_text){ p, p + 1 };
}

/* The span of an id that holds the bytes from @first to @last, both included. */
static inline struct tok_range span_of(const struct tok_offsets *offsets, int level,
				      const uint8_t *first, const uint8_t *last)
{
	const struct tok_text text = offsets->text;

	return (struct tok_range){ char_around(text, origin(offsets, level, first)).p - text.p,
				  char_around(text, origin(offsets, level, last)).end - text.p };
}

int tok_offsets_put_empty(struct tok_offsets *offsets)
{
	struct tok_range *span = add_spans(offsets, 1);

	if (!span)
		return -ENOMEM;
	*span = (struct tok_range){ 0, 0 };
	return 0;
}

int tok_offsets_put_added(struct tok_offsets *offsets, int level, struct tok_text match)
{
	struct tok_range *span = add_spans(offsets, 1);

	if (!span)
		return -ENOMEM;
	*span = span_of(offsets, level, match.p, match.end - 1);
	return 0;
}

bool tok_offsets_add_up(const struct tok_model *model, struct tok_text text)
{
	return !model->suffix_len &&
	       (!model->lossy || model_has_bytes(model, text.p, text.end - text.p));
}

/* How many bytes tokenizer.json takes to spell the @len bytes at @p. */
static size_t spelled_len(const struct tok_model *model, const uint8_t *p, size_t len)
{
	size_t sum = len;

	for (size_t i = 0; i < len; i++) {
		if (model->chars)
			sum += p[i] == ' ' && !model->real_spaces ? SPACE_MARK_LEN - 1 : 0;
		else
			sum += p[i] <= ' ' || p[i] > '~';
	}
	return sum;
}

/* Takes the symbols for which the next unknown token stands from @rest, and gives their length. */
static size_t take_unknown(const struct tok_vocab *vocab, struct tok_text *rest)
{
	const struct tok_model *model = &vocab->model;
	size_t len = 0;

	while (rest->p < rest->end) {
		struct symbol symbol = piece_symbol(&vocab->merges, model, rest->p, rest->end);

		if (len && (!model->fuse_unk || symbol.id != TOK_NO_ID))
			break;
		if (symbol_is_unknown(model, symbol, rest->p))
			len += spelled_len(model, rest->p, symbol.len);
		rest->p += symbol.len;
	}
	return len;
}

/* A place in a piece.  @spelled is the length of the spelling of the bytes before @p. */
struct place {
	const uint8_t *p;
	size_t spelled;
};

/* Moves on to the byte that position @at of the spelling belongs to. */
static const uint8_t *seek(const struct tok_model *model, struct place *place, const uint8_t *end,
			   size_t at)
{
	while (place->p + 1 < end && place->spelled + spelled_len(model, place->p, 1) <= at)
		place->spelled += spelled_len(model, place->p++, 1);
	return place->p;
}

/* Whether the last token of @piece ends in the model's suffix, which holds none of the text. */
static bool has_suffix(const struct tok_model *model, struct tok_text piece)
{
	size_t len = model->chars ? rune_before(piece.p, piece.end).len : 1;

	return model->suffix_len && tok_final_word(model, piece.end - len, len) != TOK_NO_ID;
}

/*
 * For a piece with a suffix, or with symbols that have no token.  Hugging Face lays the spelled
 * tokens end to end from the start of the piece, even if it has dropped a symbol or moved an
 * unknown token.
 */
static void locate_lossy(const struct tok_offsets *offsets, struct tok_text piece,
			 const uint32_t *ids, size_t nr, struct tok_range *span)
{
	const struct tok_vocab *vocab = offsets->vocab;
	const struct tok_model *model = &vocab->model;
	struct tok_walk walk = walk_start(piece);
	struct place place = { piece.p, 0 };
	struct tok_text unknown = piece;
	size_t at = 0;

	for (size_t i = 0; i < nr; i++) {
		const struct tok_token *token = &model->token[ids[i]];
		const uint8_t *first = seek(model, &place, piece.end, at);

		if (walk_id(&vocab->merges, model, &walk, ids[i]))
			at += spelled_len(model, model->pool + token->offset, token->len);
		else
			at += take_unknown(vocab, &unknown);
		if (i + 1 == nr && has_suffix(model, piece))
			at -= spelled_len(model, model->suffix, model->suffix_len);
		span[i] = span_of(offsets, LEVEL_PIECES, first,
				  seek(model, &place, piece.end, at - 1));
	}
}

int tok_offsets_put_pieces(struct tok_offsets *offsets, struct tok_text text, const uint32_t *ids,
			   size_t nr)
{
	const struct tok_model *model = &offsets->vocab->model;
	struct tok_range *span = add_spans(offsets, nr);

	if (!span)
		return -ENOMEM;
	if (!tok_offsets_add_up(model, text)) {
		locate_lossy(offsets, text, ids, nr, span);
		return 0;
	}
	for (size_t i = 0; i < nr; i++) {
		const uint8_t *first = text.p;

		text.p += model->token[ids[i]].len;
		span[i] = span_of(offsets, LEVEL_PIECES, first, text.p - 1);
	}
	return 0;
}
