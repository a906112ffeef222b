// SPDX-License-Identifier: MIT
/* Splitting by a tuned pattern, one slice of text at a time. */
#include "masks.h"

#if !HAVE_MASKS
enum tok_isa tok_best_isa(void)
{
	return TOK_ISA_PLAIN;
}
#endif

void tok_mask_from(enum tok_isa isa, const uint8_t *text, size_t len, uint8_t lowest,
		   uint64_t *masks)
{
	if (HAVE_MASKS && isa != TOK_ISA_PLAIN) {
		tok_mask_from_simd(text, len, lowest, masks);
		return;
	}
	memset(masks, 0, (len + 63) / 64 * sizeof(*masks));
	for (size_t i = 0; i < len; i++)
		masks[i / 64] |= (uint64_t)(text[i] >= lowest) << i % 64;
}

static size_t split_plain(const struct tok_pattern *pattern, const uint8_t *text, size_t len,
			  uint16_t *ends)
{
	size_t nr = 0;

	for (const uint8_t *p = text; p < text + len;) {
		p = pattern->match(pattern, p, text + len);
		ends[nr++] = p - text;
	}
	return nr;
}

/*
 * Returns the last offset in a full slice up to which the following text cannot move any
 * boundary.  It is not in white space or in capitals whose word may continue, and it
 * leaves room for a contraction and one character before the end of the slice.
 */
static size_t last_certain(const struct tok_pattern *pattern, const uint8_t *text)
{
	size_t at = SPLIT_SLICE - 2 * UTF8_MAX;

	for (; at; at--) {
		struct tok_char c = char_at(text + at, text + SPLIT_SLICE);

		if (!utf8_is_tail(text[at]) && !is_space(c.class) &&
		    !(pattern->cased && char_in(c, CATS_UPPER)))
			break;
	}
	return at;
}

size_t tok_split(const struct tok_pattern *pattern, enum tok_isa isa, const uint8_t *text,
		 size_t len, uint16_t ends[SPLIT_MAX_ENDS])
{
	size_t slice = min_size(len, SPLIT_SLICE);
	size_t limit = slice == len ? len : last_certain(pattern, text);
	size_t nr = 0;

	if (HAVE_MASKS && isa != TOK_ISA_PLAIN && pattern->mark)
		nr = tok_split_masks(pattern, isa, text, slice, ends);
	if (!nr)
		nr = split_plain(pattern, text, slice, ends);
	while (nr && ends[nr - 1] > limit)
		nr--;
	/* The SIMD code splits white space at the end of the text like any other, so rejoin it. */
	if (pattern->whole_tail && slice == len && nr > 1 &&
	    pattern->match(pattern, text + (nr > 2 ? ends[nr - 3] : 0), text + len) == text + len)
		ends[--nr - 1] = len;
	return nr;
}
