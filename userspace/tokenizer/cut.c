// SPDX-License-Identifier: MIT
/*
 * Where a text may be cut.  Pieces are merged one by one, so it is enough that
 * the two parts have the same added tokens and the same pieces as the whole.
 *
 * If no added token occurs across the position, then each pass arrives there
 * between two matches, whatever came before, and finds the same matches on
 * either side.  The position is then either at the edge of a match, where the
 * text is divided anyway, or inside a stretch of plain text, where the two
 * characters around it decide: see tok_patterns[].
 */
#include "cut.h"
#include "split.h"
#include "vocab.h"

struct window {
	const struct tok_vocab *vocab;
	const uint8_t *start;
	const uint8_t *end;
	unsigned int flags;
};

/* The class of the character that ends at @p, or TOK_NR_CLASSES if @p is inside one. */
static enum tok_class class_before(const struct window *w, const uint8_t *p)
{
	const uint8_t *lead = p - 1;
	struct tok_char c;

	while (lead > w->start && p - lead < UTF8_MAX && utf8_is_tail(*lead))
		lead--;
	c = char_at(lead, w->end);
	if (c.len > p - lead)
		return TOK_NR_CLASSES;
	return c.len == p - lead ? c.class : TOK_OTHER;
}

static bool pieces_part(const struct window *w, const uint8_t *p)
{
	const struct tok_pattern *pattern = &tok_patterns[w->vocab->model.pattern];
	enum tok_class before = class_before(w, p);

	return before != TOK_NR_CLASSES && (pattern->cuts[before] >> char_at(p, w->end).class & 1);
}

/* Only the first pass that runs is sure of its matches; it may take those of the next. */
static bool added_starts(const struct window *w, const uint8_t *p)
{
	for (int i = 0; i < TOK_NR_PASSES; i++) {
		const struct tok_added_pass *pass = &w->vocab->pass[i];
		const struct tok_added *added;

		if (!added_pass_active(pass, w->flags))
			continue;
		added = tok_added_at(pass, &w->vocab->model, p, w->end);
		return added && added_yields_id(added, w->flags);
	}
	return false;
}

static bool added_spans(const struct window *w, const uint8_t *p)
{
	for (int i = 0; i < TOK_NR_PASSES; i++) {
		const struct tok_added_pass *pass = &w->vocab->pass[i];

		if (!added_pass_active(pass, w->flags))
			continue;
		for (size_t back = 1; back < pass->max_len && back <= (size_t)(p - w->start);
		     back++) {
			const struct tok_added *added = tok_added_at(pass, &w->vocab->model,
								     p - back, w->end);

			if (added && added->len > back)
				return true;
		}
	}
	return false;
}

static bool is_cut(const struct window *w, size_t at)
{
	const uint8_t *p = w->start + at;

	return (pieces_part(w, p) || added_starts(w, p)) && !added_spans(w, p);
}

/* The first position that is too near the end to be judged. */
static size_t search_end(size_t len, unsigned int flags)
{
	return flags & TOK_TO_CUT ? len - min_size(len, TOK_CUT_CONTEXT) : len;
}

size_t tok_find_cut(const struct tok_vocab *vocab, const void *text, size_t len, size_t from,
		    unsigned int flags)
{
	size_t stop = search_end(len, flags);
	struct window w = { vocab, text, len ? (const uint8_t *)text + len : text, flags };

	from = max_size(from, flags & TOK_FROM_CUT ? TOK_CUT_CONTEXT : 1);
	for (size_t at = from; at < stop; at++)
		if (is_cut(&w, at))
			return at;
	return TOK_NO_CUT;
}

size_t tok_find_last_cut(const struct tok_vocab *vocab, const void *text, size_t len, size_t upto,
			 unsigned int flags)
{
	size_t stop = search_end(len, flags);
	struct window w = { vocab, text, (const uint8_t *)text + len, flags };

	for (size_t at = stop ? min_size(upto, stop - 1) : 0; at; at--)
		if (is_cut(&w, at))
			return at;
	return TOK_NO_CUT;
}
