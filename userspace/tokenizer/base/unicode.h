/* SPDX-License-Identifier: MIT */
/*
 * UTF-8 and character classes.  A byte that is not part of a well-formed
 * sequence is one character of class TOK_OTHER.  No lead byte can continue a
 * sequence, so the characters of a text do not depend on where reading began.
 */
#ifndef BPE_TOK_UNICODE_H
#define BPE_TOK_UNICODE_H

#include "util.h"

#define UNICODE_BLOCK	128
#define UTF8_MAX	4
#define UTF8_BOM	"\xef\xbb\xbf"
#define CLASS_BITS	3
#define UNICODE_END	0x110000
/* What an invalid byte counts as: the replacement character, which is a symbol. */
#define UNICODE_INVALID	0xfffd

enum tok_class {
	TOK_OTHER,
	TOK_LETTER,	/* \p{L} */
	TOK_NUMBER,	/* \p{N} */
	TOK_BLANK,	/* \s, except \r and \n */
	TOK_NEWLINE,	/* \r and \n */
	TOK_NR_CLASSES,
};

/* Unicode's general categories */
enum tok_category {
	TOK_LU, TOK_LT, TOK_LL, TOK_LM, TOK_LO,
	TOK_MN, TOK_MC, TOK_ME,
	TOK_ND, TOK_NL, TOK_NO,
	TOK_PC, TOK_PD, TOK_PS, TOK_PE, TOK_PI, TOK_PF, TOK_PO,
	TOK_SM, TOK_SC, TOK_SK, TOK_SO,
	TOK_ZS, TOK_ZL, TOK_ZP,
	TOK_CC, TOK_CF, TOK_CS, TOK_CO, TOK_CN,
	TOK_NR_CATEGORIES,
};

/* Sets of categories */
#define CATS(first, last)	((2U << (last)) - (1U << (first)))
#define CAT(category)		(1U << (category))
#define CATS_ALL		CATS(TOK_LU, TOK_CN)
#define CATS_L			CATS(TOK_LU, TOK_LO)
#define CATS_M			CATS(TOK_MN, TOK_ME)
#define CATS_N			CATS(TOK_ND, TOK_NO)
#define CATS_P			CATS(TOK_PC, TOK_PO)
#define CATS_S			CATS(TOK_SM, TOK_SO)
#define CATS_Z			CATS(TOK_ZS, TOK_ZP)
#define CATS_UPPER		CATS(TOK_LU, TOK_LT)

struct tok_char {
	enum tok_class class;
	unsigned int len;
	enum tok_category category;
	uint32_t code;
};

extern const uint16_t tok_unicode_index[];
/* Each entry has the class in its low CLASS_BITS bits, and the category above them. */
extern const uint8_t tok_unicode_props[];

static inline bool char_in(struct tok_char c, uint32_t categories)
{
	return categories >> c.category & 1;
}

static inline bool is_space(enum tok_class class)
{
	return class == TOK_BLANK || class == TOK_NEWLINE;
}

static inline bool utf8_is_tail(uint8_t byte)
{
	return (byte & 0xc0) == 0x80;
}

/* The length of the multibyte sequence at @p, or 0 if it is not well formed. */
static inline unsigned int utf8_decode(const uint8_t *p, size_t avail, uint32_t *code)
{
	if (p[0] < 0xc2 || avail < 2 || !utf8_is_tail(p[1]))
		return 0;
	*code = (p[0] & 0x1f) << 6 | (p[1] & 0x3f);
	if (p[0] < 0xe0)
		return 2;
	if (avail < 3 || !utf8_is_tail(p[2]))
		return 0;
	*code = *code << 6 | (p[2] & 0x3f);
	if (p[0] < 0xf0)
		return *code >= 0x800 && (*code & 0xf800) != 0xd800 ? 3 : 0;
	if (avail < 4 || !utf8_is_tail(p[3]))
		return 0;
	*code = (*code & 0xffff) << 6 | (p[3] & 0x3f);
	return *code >= 0x10000 && *code <= 0x10ffff ? 4 : 0;
}

static inline struct tok_char char_of(uint32_t code, unsigned int len)
{
	size_t block = code < UNICODE_BLOCK ? 0 : tok_unicode_index[code / UNICODE_BLOCK];
	uint8_t props = tok_unicode_props[block * UNICODE_BLOCK + code % UNICODE_BLOCK];

	return (struct tok_char){ props % (1 << CLASS_BITS), len, props >> CLASS_BITS, code };
}

/* The character that starts at @p, which is before @end. */
static __always_inline struct tok_char char_at(const uint8_t *p, const uint8_t *end)
{
	unsigned int len;
	uint32_t code;

	if (*p < 0x80)
		return char_of(*p, 1);
	len = utf8_decode(p, end - p, &code);
	return len ? char_of(code, len) : char_of(UNICODE_INVALID, 1);
}

#endif /* BPE_TOK_UNICODE_H */
