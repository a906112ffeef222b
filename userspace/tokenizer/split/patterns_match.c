// SPDX-License-Identifier: MIT
/* The scalar matchers of the tuned patterns, which are the reference for the SIMD code. */
#include "split.h"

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

static enum tok_class class_at(const uint8_t *p, const uint8_t *end)
{
	return p < end ? char_at(p, end).class : TOK_NR_CLASSES;
}

/* Matches \s+(?!\S)|\s+, after trying \s++$ and \s*[\r\n]+ if the pattern has them. */
static const uint8_t *match_space(const struct tok_pattern *pattern, const uint8_t *start,
				  const uint8_t *end)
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
	if (pattern->lines && line_end && !(pattern->whole_tail && p == end))
		return line_end;
	return p == end || last == start ? p : last;
}

const uint8_t *tok_match_gpt2(const struct tok_pattern *pattern, const uint8_t *p,
			      const uint8_t *end)
{
	const uint8_t *body = p + (*p == ' ' && p + 1 < end);
	enum tok_class class = char_at(body, end).class;
	size_t len = contraction_len(p, end, pattern->contractions);

	if (len)
		return p + len;
	return is_space(class) ? match_space(pattern, p, end) : skip_all(body, end, class);
}

const uint8_t *tok_match_llama3(const struct tok_pattern *pattern, const uint8_t *p,
				const uint8_t *end)
{
	struct tok_char c = char_at(p, end);
	const uint8_t *second = p + c.len;
	enum tok_class next = class_at(second, end);
	size_t len = contraction_len(p, end, pattern->contractions);

	if (len)
		return p + len;
	if (c.class == TOK_NUMBER)
		return skip_class(p, end, TOK_NUMBER, pattern->digits);
	if (c.class == TOK_LETTER || (c.class != TOK_NEWLINE && next == TOK_LETTER))
		return skip_all(second, end, TOK_LETTER);
	if (c.class == TOK_OTHER || (*p == ' ' && next == TOK_OTHER))
		return skip_all(skip_all(second, end, TOK_OTHER), end, TOK_NEWLINE);
	return match_space(pattern, p, end);
}

static const uint8_t *skip_categories(const uint8_t *p, const uint8_t *end, uint32_t categories)
{
	while (p < end) {
		struct tok_char c = char_at(p, end);

		if (!char_in(c, categories))
			break;
		p += c.len;
	}
	return p;
}

static bool next_in(const uint8_t *p, const uint8_t *end, uint32_t categories)
{
	return p < end && char_in(char_at(p, end), categories);
}

static const uint8_t *skip_signs(const uint8_t *p, const uint8_t *end)
{
	while (p < end) {
		struct tok_char c = char_at(p, end);

		if (c.class != TOK_OTHER || char_in(c, CATS_M))
			break;
		p += c.len;
	}
	return p;
}

/* As Llama 3, but marks count as letters. */
const uint8_t *tok_match_qwen35(const struct tok_pattern *pattern, const uint8_t *p,
				const uint8_t *end)
{
	const uint32_t word = CATS_L | CATS_M;
	struct tok_char c = char_at(p, end);
	const uint8_t *second = p + c.len;
	size_t len = contraction_len(p, end, pattern->contractions);

	if (len)
		return p + len;
	if (c.class == TOK_NUMBER)
		return skip_class(p, end, TOK_NUMBER, pattern->digits);
	if (char_in(c, word) || (c.class != TOK_NEWLINE && next_in(second, end, word)))
		return skip_categories(second, end, word);
	if (c.class == TOK_OTHER || (*p == ' ' && class_at(second, end) == TOK_OTHER))
		return skip_all(skip_signs(second, end), end, TOK_NEWLINE);
	return match_space(pattern, p, end);
}

/* U*W+|U+, where U is a letter or mark that is not small, and W one that is not a capital */
static const uint8_t *match_cased_word(const uint8_t *p, const uint8_t *end)
{
	const uint8_t *caseless_end = NULL;

	while (p < end) {
		struct tok_char c = char_at(p, end);

		if (c.category == TOK_LL)
			return skip_categories(p, end, (CATS_L | CATS_M) & ~CATS_UPPER);
		if (!char_in(c, CATS_L | CATS_M))
			break;
		p += c.len;
		if (!char_in(c, CATS_UPPER))
			caseless_end = p;
	}
	return caseless_end ? caseless_end : p;
}

const uint8_t *tok_match_o200k(const struct tok_pattern *pattern, const uint8_t *p,
			       const uint8_t *end)
{
	struct tok_char c = char_at(p, end);
	const uint8_t *second = p + c.len;
	bool in_word = char_in(c, CATS_L | CATS_M);

	if (c.class == TOK_NUMBER)
		return skip_class(p, end, TOK_NUMBER, pattern->digits);
	if (in_word || (c.class != TOK_NEWLINE && next_in(second, end, CATS_L | CATS_M))) {
		p = match_cased_word(in_word ? p : second, end);
		return p + contraction_len(p, end, pattern->contractions);
	}
	if (c.class != TOK_OTHER && (*p != ' ' || class_at(second, end) != TOK_OTHER))
		return match_space(pattern, p, end);
	p = skip_all(second, end, TOK_OTHER);
	while (p < end && (*p == '\r' || *p == '\n' || *p == '/'))
		p++;
	return p;
}

static bool is_ascii_letter(const uint8_t *p, const uint8_t *end)
{
	return p < end && (*p | 0x20) >= 'a' && (*p | 0x20) <= 'z';
}

/* Numbers and control characters match only as the first character of a word. */
static const uint8_t *skip_deepseek_gap(const uint8_t *p, const uint8_t *end)
{
	while (p < end) {
		struct tok_char c = char_at(p, end);

		if (is_space(c.class) || char_in(c, CATS_L | CATS_M | CATS_P | CATS_S) ||
		    next_in(p + c.len, end, CATS_L | CATS_M))
			break;
		p += c.len;
	}
	return p;
}

const uint8_t *tok_match_deepseek(const struct tok_pattern *pattern, const uint8_t *p,
				  const uint8_t *end)
{
	const uint32_t word = CATS_L | CATS_M, sign = CATS_P | CATS_S;
	struct tok_char c = char_at(p, end);
	const uint8_t *second = p + c.len;

	if (char_in(c, sign) && *p < 0x80 && is_ascii_letter(second, end)) {
		while (is_ascii_letter(second, end))
			second++;
		return second;
	}
	if (char_in(c, sign) || (*p == ' ' && next_in(second, end, sign)))
		return skip_all(skip_categories(second, end, sign), end, TOK_NEWLINE);
	if (char_in(c, word) || (c.class != TOK_NEWLINE && next_in(second, end, word)))
		return skip_categories(second, end, word);
	return is_space(c.class) ? match_space(pattern, p, end) : skip_deepseek_gap(second, end);
}
