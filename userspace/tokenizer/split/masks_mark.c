// SPDX-License-Identifier: MIT
/*
 * Finds where pieces start, by arithmetic on the masks of 64-byte blocks.  Cases that
 * are rare, or that shifts cannot express, are corrected one bit at a time.  A "sign" is
 * a character that is not a letter, a number or white space.
 */
#include "masks.h"

/* This runs only where tok_best_isa() has found these instructions. */
#if defined(__x86_64__) && !defined(__clang__)
#pragma GCC target("bmi,bmi2")
#endif

/* The bytes that come just after a byte of @mask.  @carry links each block to the next. */
static inline uint64_t after(uint64_t mask, uint64_t *carry)
{
	uint64_t shifted = mask << 1 | *carry;

	*carry = mask >> 63;
	return shifted;
}

/* The bytes that come @n positions before a byte of @mask. */
static inline uint64_t before(uint64_t mask, uint64_t next_block, unsigned int n)
{
	return mask >> n | next_block << (64 - n);
}

/* Moves each bit of @from up to the first byte that is not in @run. */
static inline uint64_t skip_run(uint64_t from, uint64_t run, uint64_t *carry)
{
	uint64_t sum;

	*carry = __builtin_add_overflow(from | *carry, run, &sum);
	return sum & ~run;
}

static inline void set_start(uint64_t *starts, size_t at)
{
	starts[at / 64] |= 1ULL << at % 64;
}

static inline uint64_t visible(const struct tok_masks *m)
{
	return m->class[TOK_LETTER] | m->class[TOK_NUMBER] | m->class[TOK_OTHER];
}

/* \s+(?!\S) leaves the last character of @space to start the next piece. */
static __always_inline void mark_last_space(const uint8_t *text, size_t base,
					    const struct tok_masks *m, uint64_t space,
					    uint64_t *starts)
{
	uint64_t last = space & before(visible(m), visible(m + 1), 1);
	size_t bit;

	starts[base / 64] |= last & ~m->tail;
	for_each_bit(bit, last & m->tail) {
		size_t at = base + bit;

		while (utf8_is_tail(text[at]))
			at--;
		set_start(starts, at);
	}
}

/* An apostrophe that starts a piece may be a contraction, which is then the whole piece. */
static void mark_contractions(const uint8_t *text, size_t len, const struct tok_masks *masks,
			      uint64_t *starts, enum tok_contractions how)
{
	size_t bit;

	for (size_t base = 0; base < len; base += 64) {
		for_each_bit(bit, masks[base / 64].quote & starts[base / 64]) {
			size_t at = base + bit;
			size_t n = contraction_len(text + at, text + len, how);

			if (!n)
				continue;
			starts[(at + 1) / 64] &= ~(1ULL << (at + 1) % 64);
			set_start(starts, at + n);
		}
	}
}

bool tok_mark_gpt2(const struct tok_pattern *pattern, const uint8_t *text, size_t len,
		   const struct tok_masks *masks, uint64_t *starts)
{
	struct { uint64_t letter, number, other, white, space; } carry = { 0 };

	for (size_t base = 0; base < len; base += 64) {
		const struct tok_masks *m = &masks[base / 64];
		uint64_t letter = m->class[TOK_LETTER], number = m->class[TOK_NUMBER];
		uint64_t other = m->class[TOK_OTHER];
		uint64_t white = m->class[TOK_BLANK] | m->class[TOK_NEWLINE];
		uint64_t runs = (letter & ~after(letter, &carry.letter)) |
				(number & ~after(number, &carry.number)) |
				(other & ~after(other, &carry.other));

		starts[base / 64] = (runs & ~after(m->space, &carry.space)) |
				    (white & ~after(white, &carry.white));
		mark_last_space(text, base, m, white, starts);
	}
	mark_contractions(text, len, masks, starts, pattern->contractions);
	return true;
}

struct llama3_carry {
	uint64_t letter, number, other, blank, space, sign, sign_tail;
	uint64_t trailer_slash, trailer, white, newline, indent;
};

/* \p{N}{1,3}, from the start of a run */
static void mark_digits(const uint8_t *text, size_t len, size_t at, uint64_t *starts)
{
	for (unsigned int nr = 0; at < len; nr++) {
		struct tok_char c = char_at(text + at, text + len);

		if (c.class != TOK_NUMBER)
			break;
		if (nr % 3 == 0)
			set_start(starts, at);
		at += c.len;
	}
}

static __always_inline void mark_llama3_numbers(const uint8_t *text, size_t len, size_t base,
						const struct tok_masks *m,
						struct llama3_carry *carry, uint64_t *starts)
{
	uint64_t number = m->class[TOK_NUMBER];
	uint64_t first = number & ~after(number, &carry->number);
	size_t bit;

	starts[base / 64] |= first;
	for_each_bit(bit, first & before(number, m[1].class[TOK_NUMBER], 3))
		mark_digits(text, len, base + bit, starts);
}

/* Clears the nearest start below @at.  There must be one. */
static void clear_start_before(uint64_t *starts, size_t at)
{
	uint64_t *word = &starts[at / 64], below = *word & ((1ULL << at % 64) - 1);

	while (!below)
		below = *--word;
	*word &= ~(1ULL << (63 - __builtin_clzll(below)));
}

static __always_inline void mark_llama3_white(const uint8_t *text, size_t base,
					      const struct tok_masks *m, uint64_t trailer,
					      struct llama3_carry *carry, uint64_t *starts)
{
	uint64_t blank = m->class[TOK_BLANK], newline = m->class[TOK_NEWLINE];
	uint64_t white = blank | (newline & ~trailer);
	/*
	 * \s*[\r\n]+ ends at the run's last newline.  Assume that each newline is the
	 * last, and undo that where another follows.
	 */
	uint64_t indent = blank & after(newline & ~trailer, &carry->newline);
	size_t bit;

	starts[base / 64] |= (white & ~after(white, &carry->white)) | indent;
	for_each_bit(bit, skip_run(indent, blank, &carry->indent) & newline)
		clear_start_before(starts, base + bit);
	mark_last_space(text, base, m, blank, starts);
}

/* Finds the bytes that join the punctuation before them: a newline, and then any of @run. */
static inline uint64_t find_trailer(uint64_t after_other, uint64_t newline, uint64_t run,
				    uint64_t *carry)
{
	uint64_t from = (after_other & newline) | (*carry & run);
	uint64_t trailer = (run & ~(run + from)) | from;

	*carry = trailer >> 63;
	return trailer;
}

/*
 * The rules that Llama 3 and o200k share.  Returns the bytes that follow punctuation
 * which cannot be the first character of a word.
 */
static __always_inline uint64_t mark_llama3_block(const struct tok_pattern *pattern,
						  const uint8_t *text, size_t len, size_t base,
						  const struct tok_masks *m, bool slashes,
						  struct llama3_carry *carry, uint64_t *starts)
{
	uint64_t letter = m->class[TOK_LETTER], other = m->class[TOK_OTHER];
	uint64_t after_other = after(other, &carry->other), newline = m->class[TOK_NEWLINE];
	uint64_t trailer = find_trailer(after_other, newline, newline | (slashes ? m->slash : 0),
					&carry->trailer);
	uint64_t sign, prefixed;

	if (slashes) {
		other &= ~trailer;
		after_other &= ~after(trailer, &carry->trailer_slash);
	}
	sign = other & ~after_other & ~after(m->space, &carry->space);
	/* A word takes the blank before it, or a sign that would start a piece. */
	prefixed = after(m->class[TOK_BLANK], &carry->blank) |
		   skip_run(after(sign, &carry->sign), m->tail, &carry->sign_tail);
	starts[base / 64] |= sign | (letter & ~after(letter, &carry->letter) & ~prefixed);
	mark_llama3_white(text, base, m, trailer, carry, starts);
	if (pattern->digits == 1)
		starts[base / 64] |= m->class[TOK_NUMBER] & ~m->tail;
	else
		mark_llama3_numbers(text, len, base, m, carry, starts);
	return after_other & ~prefixed;
}

bool tok_mark_llama3(const struct tok_pattern *pattern, const uint8_t *text, size_t len,
		     const struct tok_masks *masks, uint64_t *starts)
{
	struct llama3_carry carry = { 0 };

	for (size_t base = 0; base < len; base += 64)
		mark_llama3_block(pattern, text, len, base, &masks[base / 64], false, &carry,
				  starts);
	mark_contractions(text, len, masks, starts, pattern->contractions);
	return true;
}

struct case_carry {
	uint64_t lower, small_run, caseless;
};

static inline bool is_letter_at(const struct tok_masks *masks, size_t at)
{
	return masks[at / 64].class[TOK_LETTER] >> at % 64 & 1;
}

/*
 * A capital starts a new word if the current word already has a small letter.  A run of
 * capitals after a caseless letter also does, if no other letter follows the run.
 */
static inline void mark_capitals(const struct tok_masks *masks, size_t base,
				 struct case_carry *carry, uint64_t *starts)
{
	const struct tok_masks *m = &masks[base / 64];
	uint64_t caseless = m->class[TOK_LETTER] & ~m->upper & ~m->lower;
	size_t bit;

	starts[base / 64] |= m->upper & skip_run(after(m->lower, &carry->lower), caseless,
						 &carry->small_run);
	for_each_bit(bit, m->upper & after(caseless, &carry->caseless)) {
		size_t at = base + bit;

		while (masks[at / 64].upper >> at % 64 & 1)
			at++;
		if (!is_letter_at(masks, at))
			set_start(starts, base + bit);
	}
}

/* A contraction ends the word before it.  Gives up if a letter comes next. */
static bool mark_suffixes(const uint8_t *text, size_t len, const struct tok_masks *masks,
			  uint64_t *starts, enum tok_contractions how)
{
	size_t bit, last_end = 0;
	uint64_t carry = 0;

	for (size_t base = 0; base < len; base += 64) {
		const struct tok_masks *m = &masks[base / 64];

		for_each_bit(bit, m->quote & after(m->class[TOK_LETTER], &carry)) {
			size_t at = base + bit, n = contraction_len(text + at, text + len, how);

			if (!n || at == last_end)
				continue;
			last_end = at + n;
			if (is_letter_at(masks, last_end))
				return false;
			for (; at < last_end; at++)
				starts[at / 64] &= ~(1ULL << at % 64);
		}
	}
	return true;
}

bool tok_mark_o200k(const struct tok_pattern *pattern, const uint8_t *text, size_t len,
		    const struct tok_masks *masks, uint64_t *starts)
{
	struct llama3_carry carry = { 0 };
	struct case_carry cases = { 0 };

	for (size_t base = 0; base < len; base += 64) {
		const struct tok_masks *m = &masks[base / 64];

		/* A mark that follows punctuation counts as punctuation, and not as a letter. */
		if (mark_llama3_block(pattern, text, len, base, m, true, &carry, starts) & m->mark)
			return false;
		mark_capitals(masks, base, &cases, starts);
	}
	return mark_suffixes(text, len, masks, starts, pattern->contractions);
}

/* Gives up on numbers, which an earlier step takes out, and on control characters. */
bool tok_mark_deepseek(const struct tok_pattern *pattern, const uint8_t *text, size_t len,
		       const struct tok_masks *masks, uint64_t *starts)
{
	struct llama3_carry carry = { 0 };

	(void)pattern;
	for (size_t base = 0; base < len; base += 64) {
		const struct tok_masks *m = &masks[base / 64];
		uint64_t letter = m->class[TOK_LETTER], other = m->class[TOK_OTHER];
		uint64_t after_other = after(other, &carry.other), newline = m->class[TOK_NEWLINE];
		uint64_t trailer = find_trailer(after_other, newline, newline, &carry.trailer);
		uint64_t sign = other & ~after_other & ~after(m->space, &carry.space);
		/* An ASCII sign that starts a piece takes the ASCII letters after it. */
		uint64_t signed_word = after(sign & m->ascii, &carry.sign) & letter & m->ascii;
		uint64_t prefixed = after(m->class[TOK_BLANK], &carry.blank) | signed_word;

		if (m->class[TOK_NUMBER] | m->control)
			return false;
		starts[base / 64] |= sign | (letter & ~after(letter, &carry.letter) & ~prefixed) |
				     (letter & skip_run(signed_word, letter & m->ascii,
							&carry.sign_tail));
		mark_llama3_white(text, base, m, trailer, &carry, starts);
	}
	return true;
}
