/* SPDX-License-Identifier: MIT */
/* The portable half of the SIMD splitter.  Each processor supplies range_fn. */
#ifndef BPE_TOK_MASKS_GENERIC_H
#define BPE_TOK_MASKS_GENERIC_H

#include <stddef.h>

#include "masks.h"

/* Returns a mask of the bytes b in a 64-byte block for which @lo <= (b | @set) <= @hi. */
typedef uint64_t range_fn(const uint8_t *block, uint8_t set, uint8_t lo, uint8_t hi);

static __always_inline void add_char(struct tok_masks *m, struct tok_char c, uint64_t bytes,
				     bool marks)
{
	m->class[marks && char_in(c, CATS_M) ? TOK_LETTER : c.class] |= bytes;
	if (!marks)
		return;
	m->upper |= char_in(c, CATS_UPPER) ? bytes : 0;
	m->lower |= c.category == TOK_LL ? bytes : 0;
	m->mark |= char_in(c, CATS_M) ? bytes : 0;
	m->control |= c.category >= TOK_CC && c.class == TOK_OTHER ? bytes : 0;
}

/* Adds the multibyte characters that start at @leads, which may reach into the next block. */
static __always_inline void classify_wide(const uint8_t *block, const uint8_t *end,
					  uint64_t leads, bool marks, struct tok_masks *m)
{
	size_t bit;

	for_each_bit(bit, leads) {
		struct tok_char c = char_at(block + bit, end);
		uint64_t bytes = (1U << c.len) - 1;

		add_char(m, c, bytes << bit, marks);
		m->tail |= (bytes - 1) << bit;
		if (unlikely(bit + c.len > 64)) {
			add_char(m + 1, c, bytes >> (64 - bit), marks);
			m[1].tail = bytes >> (64 - bit);
		}
	}
}

/* Finds the lead bytes of common caseless three-byte letters: most kana, ideographs and Hangul. */
static __always_inline uint64_t east_asian_letters(range_fn *range, const uint8_t *block,
						   uint64_t tail)
{
#define BYTE(n, lo, hi)	(range(block, 0, lo, hi) >> (n))
	uint64_t kana = (BYTE(1, 0x81, 0x81) & BYTE(2, 0x81, 0xbf)) |
			(BYTE(1, 0x82, 0x82) & (BYTE(2, 0x80, 0x96) | BYTE(2, 0xa1, 0xbf))) |
			(BYTE(1, 0x83, 0x83) & ~BYTE(2, 0xbb, 0xbb));
	uint64_t leads = (BYTE(0, 0xe3, 0xe3) & kana) |
			 (BYTE(0, 0xe4, 0xe4) & ~BYTE(1, 0xb7, 0xb7)) | BYTE(0, 0xe5, 0xe9) |
			 (BYTE(0, 0xea, 0xea) & BYTE(1, 0xb0, 0xbf)) | BYTE(0, 0xeb, 0xec) |
			 (BYTE(0, 0xed, 0xed) & BYTE(1, 0x80, 0x9d));
#undef BYTE
	return leads & tail >> 1 & tail >> 2;
}

/* Classifies the letters that need no table look-up, and returns the remaining lead bytes. */
static __always_inline uint64_t classify_common(range_fn *range, const uint8_t *block,
						uint64_t leads, bool marks, struct tok_masks *m)
{
	uint64_t tail = range(block, 0, 0x80, 0xbf), d0 = range(block, 0, 0xd0, 0xd0);
	/* Cyrillic, from U+0400 to U+045F */
	uint64_t upper = d0 & range(block, 0, 0x80, 0xaf) >> 1;
	uint64_t lower = (d0 & range(block, 0, 0xb0, 0xbf) >> 1) |
			 (range(block, 0, 0xd1, 0xd1) & range(block, 0, 0x80, 0x9f) >> 1);
	uint64_t three = range(block, 0, 0xe3, 0xed) ? east_asian_letters(range, block, tail) : 0;
	uint64_t known = upper | lower | three;

	tail = known << 1 | three << 2;
	m->class[TOK_LETTER] |= known | tail;
	m->tail |= tail;
	if (marks) {
		m->upper |= upper | upper << 1;
		m->lower |= lower | lower << 1;
	}
	return leads & ~known;
}

/* @block is the 64 bytes at @p, or a padded copy; @valid are those before @end. */
static __always_inline void classify(range_fn *range, const uint8_t *block, const uint8_t *p,
				     const uint8_t *end, uint64_t valid, bool marks,
				     struct tok_masks *m)
{
	uint64_t newline = range(block, 0, '\n', '\n') | range(block, 0, '\r', '\r');
	uint64_t leads = range(block, 0, 0xc2, 0xf4);

	m->space = range(block, 0, ' ', ' ');
	m->quote = range(block, 0, '\'', '\'');
	m->class[TOK_LETTER] |= range(block, 0x20, 'a', 'z');
	m->class[TOK_NUMBER] |= range(block, 0, '0', '9');
	m->class[TOK_BLANK] |= m->space | (range(block, 0, '\t', '\r') & ~newline);
	m->class[TOK_NEWLINE] = newline;
	if (marks) {
		m->upper |= range(block, 0, 'A', 'Z');
		m->lower |= range(block, 0, 'a', 'z');
		m->control |= valid & (range(block, 0, 0, '\t' - 1) | range(block, 0, 0x7f, 0x7f) |
				       range(block, 0, '\r' + 1, ' ' - 1));
		m->ascii = range(block, 0, 0, 0x7f);
		m->slash = range(block, 0, '/', '/');
	}
	memset(m + 1, 0, marks ? sizeof(*m) : offsetof(struct tok_masks, upper));
	if (leads)
		classify_wide(p, end, classify_common(range, block, leads, marks, m), marks, m);
	m->class[TOK_OTHER] = valid & ~(m->class[TOK_LETTER] | m->class[TOK_NUMBER] |
					m->class[TOK_BLANK] | newline);
}

static __always_inline void classify_all(range_fn *range, const uint8_t *p, const uint8_t *end,
					 bool marks, struct tok_masks *m)
{
	*m = (struct tok_masks){ 0 };
	for (; end - p >= 64; p += 64)
		classify(range, p, p, end, UINT64_MAX, marks, m++);
	if (p < end) {
		uint8_t block[64] = { 0 };

		memcpy(block, p, end - p);
		classify(range, block, p, end, (1ULL << (end - p)) - 1, marks, m);
	}
}

static __always_inline void mask_from(range_fn *range, const uint8_t *p, size_t len, uint8_t lowest,
				      uint64_t *masks)
{
	uint8_t block[64] = { 0 };

	for (; len >= 64; len -= 64, p += 64)
		*masks++ = range(p, 0, lowest, UINT8_MAX);
	if (len)
		*masks = range(memcpy(block, p, len), 0, lowest, UINT8_MAX);
}

#endif /* BPE_TOK_MASKS_GENERIC_H */
