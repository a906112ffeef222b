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

enum tok_class {
	TOK_OTHER,
	TOK_LETTER,	/* \p{L} */
	TOK_NUMBER,	/* \p{N} */
	TOK_BLANK,	/* \s, less the next */
	TOK_NEWLINE,	/* \r and \n */
	TOK_NR_CLASSES,
};

struct tok_char {
	enum tok_class class;
	unsigned int len;
};

extern const uint8_t tok_unicode_index[];
extern const uint8_t tok_unicode_class[];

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

/* The character that starts at @p, which is before @end. */
static inline struct tok_char char_at(const uint8_t *p, const uint8_t *end)
{
	unsigned int len;
	uint32_t code;
	size_t block;

	if (*p < 0x80)
		return (struct tok_char){ tok_unicode_class[*p], 1 };
	len = utf8_decode(p, end - p, &code);
	if (!len)
		return (struct tok_char){ TOK_OTHER, 1 };
	block = tok_unicode_index[code / UNICODE_BLOCK];
	return (struct tok_char){
		tok_unicode_class[block * UNICODE_BLOCK + code % UNICODE_BLOCK], len
	};
}

#endif /* BPE_TOK_UNICODE_H */
