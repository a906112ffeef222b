// SPDX-License-Identifier: MIT
/*
 * Where a text may be cut.  It is enough that the two parts have the same added
 * tokens, the same normalized text between those, and the same pieces as the
 * whole, since pieces are merged one by one.
 *
 * Added tokens.  If none spans the position, then a pass reaches it between two matches,
 * whatever came before, and finds the same matches on either side.  It also keeps the
 * same ones and strips the same white space, unless a token's flags make a match depend
 * on the other side: see flags_reach().
 *
 * The position is then at the start of a match, where the text is divided anyway; or at
 * the end of one; or inside plain text.  TOK_FROM_CUT withholds the prefix space, so the
 * end of a match is not a cut if the model puts one there.
 *
 * With TOK_STRICT the control tokens are left out of all this.  With TOK_PARTS each may match
 * or not.  So none may span the position, and only a white-space token is certain to start
 * there.  Undoing the merge of a control token depends on that token alone: see control.h.
 *
 * Plain text.  Normalizers must treat the two sides independently, and the remaining
 * checks apply to the normalized text.  There the characters around the position decide: see
 * tok_pretok_cuts(), or words.h for a model that merges characters.  Such a model's
 * steps match single characters, so they split both parts as they do the whole.  With
 * real spaces the steps may be any patterns, so they are asked first.
 *
 * With TOK_AT_SEAMS, a piece may also be cut in two where its fragments are merged apart anyway.
 */
#include "vocab.h"
#include "tokenizer/base/rune.h"

/* The most text that is normalized on either side, leaving room to read a character. */
#define MAX_REACH	(TOK_CUT_CONTEXT - UTF8_MAX)
/* Normalizing rarely shrinks a text by more than this factor.  Where it does, cuts are lost. */
#define MAX_SHRINK	4

_Static_assert(FORMS_GROWTH >= NFC_GROWTH && FORMS_SCRATCH >= NFC_SCRATCH,
	       "the buffers for a sequence of forms also serve NFC");

struct text_window {
	const struct tok_vocab *vocab;
	const uint8_t *start;
	const uint8_t *end;
	unsigned int flags;
};

/* Whether the character at @p is a letter, and has the same ids as a piece and as a fragment. */
static bool is_plain_letter(const struct text_window *w, const uint8_t *p)
{
	const struct tok_model *model = &w->vocab->model;
	const struct tok_word *word = word_slot(model, p, SEAM_CHAR_LEN);
	struct tok_char c = char_at(p, w->end);

	return c.class == TOK_LETTER && c.len == SEAM_CHAR_LEN &&
	       word->whole == word_is_piece(model, word);
}

/*
 * The two halves become pieces, which ignore_merges would look up as words.  But with a further
 * seam on each side, a half is either no word or a single character.
 */
static bool seam_allows_cut(const struct text_window *w, const uint8_t *p)
{
	const struct tok_seams *seams = w->vocab->seams;

	if (!seams || p - w->start < PRETOK_CUT_CONTEXT || w->end - p < PRETOK_CUT_CONTEXT)
		return false;
	return tok_is_seam(seams, p) && tok_is_seam(seams, p - SEAM_CHAR_LEN) &&
	       tok_is_seam(seams, p + SEAM_CHAR_LEN) && is_plain_letter(w, p - SEAM_CHAR_LEN) &&
	       is_plain_letter(w, p) && tok_pretok_divides_letters(w->vocab->pretok);
}

static bool pieces_allow_cut(const struct text_window *w, const uint8_t *p)
{
	const struct tok_vocab *vocab = w->vocab;
	uint32_t before, after;

	if (!vocab->words)
		return tok_pretok_cuts(vocab->pretok, w->start, p, w->end) ||
		       ((w->flags & TOK_AT_SEAMS) && seam_allows_cut(w, p));
	if (utf8_is_tail(*p))
		return false;
	before = rune_before(w->start, p).code;
	after = rune_at(p, w->end).code;
	if (vocab->model.real_spaces) {
		enum tok_verdict verdict = tok_pretok_judge(vocab->pretok, w->start, p, w->end);

		return verdict == CUT ||
		       (verdict == CUT_OR_GAP && tok_words_boundary(vocab->words, before, after));
	}
	return tok_words_boundary(vocab->words, before == SPACE_MARK_CODE ? ' ' : before,
				  after == SPACE_MARK_CODE ? ' ' : after);
}

static const struct tok_added_pass *pass_of(const struct text_window *w, int pass)
{
	return vocab_pass(w->vocab, pass, w->flags);
}

/* The longest token that may match, of those that are @first and then the bytes at @p. */
static const struct tok_added *added_from(const struct text_window *w, int pass, uint8_t first,
					  const uint8_t *p)
{
	return tok_added_at(pass_of(w, pass), &w->vocab->model, first, p, w->end,
			    w->flags & TOK_STRICT ? 0 : SIZE_MAX);
}

static const struct tok_added *added_at(const struct text_window *w, int pass, const uint8_t *p)
{
	return added_from(w, pass, *p, p + 1);
}

/*
 * Returns the end of the longest token at @p, or @p if there is none.  A stretch of text
 * may start anywhere, so tokens that begin with its prefix space count too.
 */
static const uint8_t *added_end(const struct text_window *w, int pass, const uint8_t *p)
{
	const struct tok_vocab *vocab = w->vocab;
	const struct tok_added *added = added_at(w, pass, p);
	size_t len = added ? added->len : 0;

	if (pass == PASS_NORMALIZED && vocab->model.prefix == TOK_PREFIX_ALWAYS) {
		added = added_from(w, pass, ' ', p);
		len = max_size(len, added ? added->len - 1 : 0);
	}
	return p + len;
}

/* Whether a token that starts before @p ends at or after @least. */
static bool added_reaches(const struct text_window *w, int pass, const uint8_t *p,
			  const uint8_t *least)
{
	const uint8_t *from = least - min_size(least - w->start, pass_of(w, pass)->max_len);

	for (; p > from; p--) {
		const uint8_t *end = added_end(w, pass, p - 1);

		if (end >= p && end >= least)
			return true;
	}
	return false;
}

/*
 * Whether the flags of some token could make a match depend on text across @p.
 * Stripping stops at a character that is not white space, so it crosses @p only after
 * white space or from a token that ends there.
 */
static bool flags_reach(const struct text_window *w, int pass, const uint8_t *p)
{
	unsigned int flags = pass_of(w, pass)->flags;

	if ((flags & (TOK_ADDED_LSTRIP | TOK_ADDED_RSTRIP)) &&
	    rune_is_white(rune_before(w->start, p).code))
		return true;
	if ((flags & TOK_ADDED_RSTRIP) && rune_is_white(rune_at(p, w->end).code) &&
	    added_reaches(w, pass, p, p))
		return true;
	return (flags & TOK_ADDED_SINGLE_WORD) &&
	       (added_at(w, pass, p) || added_reaches(w, pass, p, p));
}

static bool pass_active(const struct text_window *w, int pass)
{
	return added_pass_active(pass_of(w, pass), w->flags);
}

/*
 * Whether @pass does the same to the parts as to the whole.  With @inside, it is also
 * required that no token ends at @p.
 */
static bool pass_allows_cut(const struct text_window *w, int pass, const uint8_t *p, bool inside)
{
	return !pass_active(w, pass) ||
	       (!added_reaches(w, pass, p, inside ? p : p + 1) && !flags_reach(w, pass, p));
}

/*
 * Whether an added token is certain to start at @p.  That is known only for the first
 * active pass, and only if it sees text that has not been normalized.
 */
static bool added_starts(const struct text_window *w, const uint8_t *p)
{
	int pass = pass_active(w, PASS_RAW) ? PASS_RAW : PASS_NORMALIZED;
	const struct tok_added *added;

	if (!pass_active(w, pass) ||
	    (pass == PASS_NORMALIZED && (model_rewrites(&w->vocab->model) & ~REWRITE_MARKED)))
		return false;
	added = tok_added_at(pass_of(w, pass), &w->vocab->model, *p, p + 1, w->end,
			     w->flags & (TOK_STRICT | TOK_PARTS) ? 0 : SIZE_MAX);
	return added && added_yields_id(added, w->flags) && pass_allows_cut(w, pass, p, false);
}

static bool prefixes_after_added(const struct tok_model *model)
{
	return model->prefix == TOK_PREFIX_ALWAYS || model->prefix == TOK_PREFIX_MISSING;
}

/* Whether a character starts at @p, and each side is normalized independently. */
static bool is_boundary(const struct text_window *w, const uint8_t *p)
{
	uint32_t forms = w->vocab->model.forms;

	return forms ? tok_forms_boundary(forms, p, w->end) : tok_nfc_boundary(p, w->end);
}

/* The text within @reach of @p that normalizes the same alone as in its context. */
static struct tok_text surroundings(const struct text_window *w, const uint8_t *p, size_t reach)
{
	struct tok_text s = { p - min_size(reach, p - w->start), p + min_size(reach, w->end - p) };

	while (s.p > w->start && s.p < p && !is_boundary(w, s.p))
		s.p++;
	while (s.end < w->end && s.end > p && !is_boundary(w, s.end))
		s.end--;
	return s;
}

/* Appends @text to the @len bytes at @out, and returns the new length.  Needs no allocation. */
static size_t append_normalized(const struct tok_model *model, struct tok_text text, uint8_t *out,
				size_t len)
{
	uint32_t scratch[FORMS_SCRATCH * MAX_REACH / sizeof(uint32_t)];
	struct tok_normalizer norm = {
		.out = { out + len, (size_t)FORMS_GROWTH * MAX_REACH, true },
		.scratch = { scratch, sizeof(scratch), true },
	};

	tok_normalize(&norm, &text, model_rewrites(model) & ~REWRITE_PREFIX);
	memmove(out + len, text.p, text.end - text.p);
	return len + (text.end - text.p);
}

/* A first-pass token may end a stretch inside a run of marks, which then composes differently. */
static bool may_be_one_stretch(const struct text_window *w, struct tok_text s, size_t reach)
{
	return !pass_active(w, PASS_RAW) ||
	       (reach + pass_of(w, PASS_RAW)->max_len <= TOK_CUT_CONTEXT &&
		!added_reaches(w, PASS_RAW, s.end, s.p + 1));
}

/*
 * Whether @s, which became the @len bytes at @made, comes out alike wherever a stretch ends in it.
 * That holds if it did not change, or if each character is normalized alone.
 */
static bool stretches_agree(const struct text_window *w, struct tok_text s, const uint8_t *made,
			    size_t len)
{
	const struct tok_model *model = &w->vocab->model;

	if (model->forms)
		return tok_forms_charwise(model->forms, s);
	return !model->nfc || (len == (size_t)(s.end - s.p) && !memcmp(made, s.p, len));
}

static bool normalized_allows_cut(const struct text_window *w, const uint8_t *p)
{
	const struct tok_model *model = &w->vocab->model;
	size_t need = UTF8_MAX + (pass_active(w, PASS_NORMALIZED) ?
				  pass_of(w, PASS_NORMALIZED)->max_len : 0);
	size_t reach = min_size(MAX_SHRINK * (need + PRETOK_CUT_CONTEXT), MAX_REACH), mid, len;
	struct tok_text s = surroundings(w, p, reach);
	uint8_t text[2 * FORMS_GROWTH * MAX_REACH];
	struct text_window local = { w->vocab, text, text, w->flags };

	need = max_size(need, PRETOK_CUT_CONTEXT);
	mid = append_normalized(model, (struct tok_text){ s.p, p }, text, 0);
	len = append_normalized(model, (struct tok_text){ p, s.end }, text, mid);
	if ((mid < need && s.p > w->start) || (len - mid < need && s.end < w->end))
		return false;
	if (!stretches_agree(w, s, text, len) && !may_be_one_stretch(w, s, reach))
		return false;
	local.end = text + len;
	return pieces_allow_cut(&local, text + mid) &&
	       pass_allows_cut(&local, PASS_NORMALIZED, text + mid, prefixes_after_added(model));
}

/* The normalized tokens of such a model are its user-defined symbols, which the map knows. */
static bool charsmap_allows_cut(const struct text_window *w, const uint8_t *p)
{
	const struct tok_vocab *vocab = w->vocab;
	uint32_t after;

	return tok_charsmap_cuts(vocab->model.charsmap, (struct tok_text){ w->start, w->end }, p,
				 &after) &&
	       tok_words_boundary(vocab->words, rune_before(w->start, p).code, after) &&
	       pass_allows_cut(w, PASS_RAW, p, true);
}

static bool plain_text_allows_cut(const struct text_window *w, const uint8_t *p)
{
	const struct tok_model *model = &w->vocab->model;
	bool inside = prefixes_after_added(model), normalizes = model->nfc || model->forms;

	if (model->charsmap)
		return charsmap_allows_cut(w, p);
	/* Checking the raw text first avoids most of the normalizing, and loses few cuts. */
	if (!pieces_allow_cut(w, p) || (normalizes && !is_boundary(w, p)) ||
	    !pass_allows_cut(w, PASS_RAW, p, inside))
		return false;
	if (normalizes || (model->marks_early && pass_active(w, PASS_NORMALIZED)))
		return normalized_allows_cut(w, p);
	return pass_allows_cut(w, PASS_NORMALIZED, p, inside);
}

static bool is_cut(const struct text_window *w, size_t at)
{
	return plain_text_allows_cut(w, w->start + at) || added_starts(w, w->start + at);
}

/* The first position that is too near the end to be checked. */
static size_t search_end(size_t len, unsigned int flags)
{
	return flags & TOK_TO_CUT ? len - min_size(len, TOK_CUT_CONTEXT) : len;
}

size_t tok_find_cut(const struct tok_vocab *vocab, const void *text, size_t len, size_t from,
		    unsigned int flags)
{
	size_t stop = search_end(len, flags);
	struct text_window w = { vocab, text, len ? (const uint8_t *)text + len : text, flags };

	from = max_size(from, flags & TOK_FROM_CUT ? TOK_CUT_CONTEXT : 1);
	for (size_t at = from; at < stop; at++)
		if (is_cut(&w, at))
			return at;
	return TOK_NO_CUT;
}

size_t tok_find_last_cut(const struct tok_vocab *vocab, const void *text, size_t len, size_t after,
			 size_t upto, unsigned int flags)
{
	size_t stop = search_end(len, flags);
	struct text_window w = { vocab, text, (const uint8_t *)text + len, flags };

	for (size_t at = stop ? min_size(upto, stop - 1) : 0; at > after; at--)
		if (is_cut(&w, at))
			return at;
	return TOK_NO_CUT;
}
