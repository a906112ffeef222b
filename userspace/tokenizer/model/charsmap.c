// SPDX-License-Identifier: MIT
/* Applies SentencePiece's normalizer.  Bytes that are not UTF-8 pass unchanged. */
#include "charsmap.h"
#include "model.h"
#include "tokenizer/base/rune.h"

/* @len bytes of the text become the @made bytes at @result. */
struct match {
	size_t len;
	const uint8_t *result;
	size_t made;
};

/* The first of the symbols from @lo to @hi whose byte at @i is at least @byte. */
static size_t first_symbol(const struct tok_charsmap *map, size_t lo, size_t hi, size_t i,
			   unsigned int byte)
{
	while (lo < hi) {
		size_t mid = lo + (hi - lo) / 2;

		if ((uint8_t)map->symbol[mid][i] < byte)
			lo = mid + 1;
		else
			hi = mid;
	}
	return lo;
}

static size_t symbol_len(const struct tok_charsmap *map, const uint8_t *p, const uint8_t *end)
{
	size_t lo = 0, hi = map->nr_symbols, len = 0;

	for (size_t i = 0; lo < hi && p + i < end && p[i]; i++) {
		lo = first_symbol(map, lo, hi, i, p[i]);
		hi = first_symbol(map, lo, hi, i, p[i] + 1U);
		if (lo < hi && !map->symbol[lo][i + 1])
			len = i + 1;
	}
	return len;
}

/* The symbol or the rule that applies at @p.  Its @len is 0 if there is none. */
static struct match match_at(const struct tok_charsmap *map, const uint8_t *p, const uint8_t *end)
{
	uint32_t at = unit_offset(charsmap_unit(map, 0));
	size_t len = symbol_len(map, p, end);
	const char *result = NULL;

	if (len)
		return (struct match){ len, p, len };
	for (size_t i = 0; p + i < end && p[i]; i++) {
		uint32_t unit = charsmap_unit(map, at ^ p[i]);

		if (unit_label(unit) != p[i])
			break;
		at ^= p[i] ^ unit_offset(unit);
		if (unit & UNIT_ENDS_RULE) {
			len = i + 1;
			result = map->results + (charsmap_unit(map, at) & ~UNIT_IS_RESULT);
		}
	}
	return (struct match){ len, (const uint8_t *)result, result ? strlen(result) : 0 };
}

/* The output so far.  @after_space says that a space which comes next is dropped. */
struct writer {
	const struct tok_charsmap *map;
	struct tok_normalizer *norm;
	size_t len;
	bool after_space;
};

/* Copies most of an ASCII text, and returns where it stopped.  The output has room for it. */
static const uint8_t *copy_plain(struct writer *w, const uint8_t *p, const uint8_t *end)
{
	uint8_t *start = (uint8_t *)w->norm->out.data + w->len, *out = start;
	bool after_space = w->after_space, squeezes = w->map->squeezes;
	const bool *plain = w->map->plain;

	for (; end - p > 1 && plain[*p] && p[1] < 0x80 && !(after_space & (*p == ' ')); p++) {
		after_space = squeezes & (*p == ' ');
		*out++ = *p;
	}
	w->len += out - start;
	w->after_space = after_space;
	return p;
}

/* Writes what the text at *@p becomes, and leaves room for the rest of the text. */
static int put_next(struct writer *w, const uint8_t **p, const uint8_t *end)
{
	struct match m = match_at(w->map, *p, end);
	struct tok_normalizer *norm = w->norm;
	struct tok_text run = { *p, *p };
	size_t at = w->len;

	if (!m.len)
		m = (struct match){ rune_at(*p, end).len, *p, rune_at(*p, end).len };
	for (; w->after_space && m.made && *m.result == ' '; m.made--)
		m.result++;
	if (tok_buffer_reserve(&norm->out, at + m.made + (end - *p)))
		return -ENOMEM;
	if (m.made)
		w->after_space = w->map->squeezes && m.result[m.made - 1] == ' ';
	w->len += tok_unmark(m.result, m.made, (uint8_t *)norm->out.data + at);
	run.end += m.len;
	*p = run.end;
	return norm->tracks ? tok_track_run(norm, run, at, w->len - at) : 0;
}

/* Drops the spaces at the end, even the prefix space and those that were SPACE_MARK. */
static int trim_end(struct writer *w)
{
	struct tok_normalizer *norm = w->norm;
	struct tok_edit *edit = norm->nfc.list.data;
	struct tok_text rest = norm->source;
	size_t len = w->len;

	while (w->len && ((uint8_t *)norm->out.data)[w->len - 1] == ' ')
		w->len--;
	if (!norm->tracks || w->len == len)
		return 0;
	while (norm->nfc.nr && edit[norm->nfc.nr - 1].out >= w->len)
		norm->nfc.nr--;
	if (norm->nfc.nr) {
		edit += norm->nfc.nr - 1;
		edit->out_end = min_size(edit->out_end, w->len);
		rest.p += edit->in_end + (w->len - edit->out_end);
	} else {
		rest.p += w->len;
	}
	return tok_track_run(norm, rest, w->len, 0);
}

int tok_charsmap_normalize(const struct tok_charsmap *map, struct tok_normalizer *norm,
			   struct tok_text *text, unsigned int how, bool at_cut)
{
	struct writer w = { map, norm, 0, map->squeezes && !at_cut };
	const uint8_t *p = text->p, *end = text->end;
	int ret = tok_buffer_reserve(&norm->out, 1 + (end - p));

	norm->source = *text;
	norm->nfc.nr = 0;
	norm->unmark.nr = 0;
	if (!ret && (how & REWRITE_PREFIX)) {
		((uint8_t *)norm->out.data)[w.len++] = ' ';
		ret = norm->tracks ? tok_track_run(norm, (struct tok_text){ p, p }, 0, 1) : 0;
	}
	while (!ret && p < end) {
		p = copy_plain(&w, p, end);
		ret = put_next(&w, &p, end);
	}
	if (!ret && map->squeezes)
		ret = trim_end(&w);
	if (ret)
		return ret;
	*text = (struct tok_text){ norm->out.data, (uint8_t *)norm->out.data + w.len };
	norm->result = *text;
	return 0;
}

/*
 * If no symbol or rule can reach the character before @p, wherever it starts, then that
 * character is copied and the next match starts at @p.  It is no space, so the spaces on each
 * side are squeezed independently.  A match at @p must be of one character, because an added
 * token could cut a longer one short.
 */
bool tok_charsmap_cuts(const struct tok_charsmap *map, struct tok_text text, const uint8_t *p,
		       uint32_t *after)
{
	struct rune before = rune_before(text.p, p), next = rune_at(p, text.end);
	struct match m = match_at(map, p, text.end);
	const uint8_t *last = p - before.len;
	uint8_t first = m.made ? *m.result : *p;

	if (utf8_is_tail(*p) || before.code == ' ' || before.code == SPACE_MARK_CODE ||
	    (m.len && (m.len != next.len || !m.made)))
		return false;
	*after = m.len ? rune_at(m.result, m.result + m.made).code : next.code;
	if (*after == SPACE_MARK_CODE)
		*after = first = ' ';
	if (map->joined[p[-1]][first / 8] >> first % 8 & 1)
		return false;
	for (const uint8_t *q = last - min_size(map->reach, last - text.p); q < p; q++)
		if (q + match_at(map, q, text.end).len > (q < last ? last : q))
			return false;
	return true;
}
