// SPDX-License-Identifier: MIT
/* The split patterns and their plain matchers. */
#include "masks.h"

static const uint8_t *skip_class(const uint8_t *p, const uint8_t *end, enum tok_class class,
				 size_t max_chars)
{
	while (p < end && max_chars--) {
		struct tok_char c = char_at(p, end);

		if (c.class != class)
			break;
		p += c.len;
	}
	return p;
}

static const uint8_t *skip_all(const uint8_t *p, const uint8_t *end, enum tok_class class)
{
	return skip_class(p, end, class, SIZE_MAX);
}

/* \s+(?!\S)|\s+, and if @lines then \s*[\r\n]+ before them */
static const uint8_t *match_space(const uint8_t *start, const uint8_t *end, bool lines)
{
	const uint8_t *p = start, *last = start, *line_end = NULL;

	while (p < end) {
		struct tok_char c = char_at(p, end);

		if (!is_space(c.class))
			break;
		last = p;
		p += c.len;
		if (c.class == TOK_NEWLINE)
			line_end = p;
	}
	if (lines && line_end)
		return line_end;
	return p == end || last == start ? p : last;
}

static const uint8_t *match_gpt2(const uint8_t *p, const uint8_t *end)
{
	const uint8_t *body = p + (*p == ' ' && p + 1 < end);
	enum tok_class class = char_at(body, end).class;
	size_t len = contraction_len(p, end, false);

	if (len)
		return p + len;
	return is_space(class) ? match_space(p, end, false) : skip_all(body, end, class);
}

static const uint8_t *match_llama3(const uint8_t *p, const uint8_t *end)
{
	struct tok_char c = char_at(p, end);
	const uint8_t *second = p + c.len;
	enum tok_class next = second < end ? char_at(second, end).class : TOK_NR_CLASSES;
	size_t len = contraction_len(p, end, true);

	if (len)
		return p + len;
	if (c.class == TOK_NUMBER)
		return skip_class(p, end, TOK_NUMBER, 3);
	if (c.class == TOK_LETTER || (c.class != TOK_NEWLINE && next == TOK_LETTER))
		return skip_all(second, end, TOK_LETTER);
	if (c.class == TOK_OTHER || (*p == ' ' && next == TOK_OTHER))
		return skip_all(skip_all(second, end, TOK_OTHER), end, TOK_NEWLINE);
	return match_space(p, end, true);
}

#define OTHER	(1U << TOK_OTHER)
#define LETTER	(1U << TOK_LETTER)
#define NUMBER	(1U << TOK_NUMBER)
#define BLANK	(1U << TOK_BLANK)
#define NEWLINE	(1U << TOK_NEWLINE)

/*
 * Two adjacent characters a and b make a cut if
 *
 *  1. no alternative of the pattern can match a string that contains ab, and
 *  2. a match that ends at or before a cannot tell b from the end of the text.
 *
 * Every character is in some match, so by 1 a piece starts at b, and as nothing
 * looks behind, the pieces from there on are those of that text alone.  By 2
 * the pieces before are those of the text that stops at a.
 *
 * Given 1, only the look-ahead of \s+(?!\S) can break 2, and only when a is
 * white space.  Llama 3 never tries it on a run that ends in a newline, because
 * \s*[\r\n]+ comes first and takes the run.
 */
const struct tok_pattern tok_patterns[TOK_NR_PATTERNS] = {
	[TOK_PATTERN_GPT2] = {
		.regex = "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+"
			 "|\\s+(?!\\S)|\\s+",
		.match = match_gpt2,
		.mark = tok_mark_gpt2,
		.cuts = {
			[TOK_LETTER] = OTHER | NUMBER | BLANK | NEWLINE,
			[TOK_NUMBER] = OTHER | LETTER | BLANK | NEWLINE,
			[TOK_OTHER] = NUMBER | BLANK | NEWLINE,
		},
	},
	[TOK_PATTERN_LLAMA3] = {
		.regex = "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|\\p{N}{1,3}"
			 "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+",
		.match = match_llama3,
		.mark = tok_mark_llama3,
		.cuts = {
			[TOK_LETTER] = OTHER | NUMBER | BLANK | NEWLINE,
			[TOK_NUMBER] = OTHER | LETTER | BLANK | NEWLINE,
			[TOK_OTHER] = NUMBER | BLANK,
			[TOK_NEWLINE] = OTHER | LETTER | NUMBER,
		},
	},
};

static size_t split_plain(const struct tok_pattern *pattern, const uint8_t *text, size_t len,
			  uint16_t *ends)
{
	size_t nr = 0;

	for (const uint8_t *p = text; p < text + len;) {
		p = pattern->match(p, text + len);
		ends[nr++] = p - text;
	}
	return nr;
}

/*
 * The last offset in a full window whose boundaries the text after it cannot
 * move: one that is not in white space, and a contraction and a character short
 * of the edge.
 */
static size_t last_certain(const uint8_t *text)
{
	size_t at = SPLIT_WINDOW - 2 * UTF8_MAX;

	while (at && (utf8_is_tail(text[at]) ||
		      is_space(char_at(text + at, text + SPLIT_WINDOW).class)))
		at--;
	return at;
}

size_t tok_split(const struct tok_pattern *pattern, enum tok_isa isa, const uint8_t *text,
		 size_t len, uint16_t ends[SPLIT_MAX_ENDS])
{
	size_t window = min_size(len, SPLIT_WINDOW);
	size_t limit = window == len ? len : last_certain(text);
	size_t nr;

	if (HAVE_MASKS && isa != TOK_ISA_PLAIN)
		nr = tok_split_masks(pattern, isa, text, window, ends);
	else
		nr = split_plain(pattern, text, window, ends);
	while (nr && ends[nr - 1] > limit)
		nr--;
	return nr;
}
