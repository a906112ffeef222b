/* SPDX-License-Identifier: MIT */
/* Reading UTF-8 forwards and backwards, and writing it.  A rune is one character. */
#ifndef BPE_TOK_RUNE_H
#define BPE_TOK_RUNE_H

#include "unicode.h"

/* An invalid byte is a rune whose code is this plus the byte's value. */
#define RUNE_INVALID	0x110000

struct rune {
	uint32_t code;
	unsigned int len;
};

/* @p is before @end. */
static inline struct rune rune_at(const uint8_t *p, const uint8_t *end)
{
	struct rune c = { *p, 1 };

	if (*p < 0x80)
		return c;
	c.len = utf8_decode(p, end - p, &c.code);
	return c.len ? c : (struct rune){ RUNE_INVALID + *p, 1 };
}

/* The last character before @p.  @start must be less than @p. */
static inline struct rune rune_before(const uint8_t *start, const uint8_t *p)
{
	const uint8_t *lead = p - 1;
	struct rune c;

	while (lead > start && p - lead < UTF8_MAX && utf8_is_tail(*lead))
		lead--;
	c = rune_at(lead, p);
	return lead + c.len == p ? c : (struct rune){ RUNE_INVALID + p[-1], 1 };
}

/* Writes a valid @code as UTF-8, and returns its length. */
static inline unsigned int rune_put(uint32_t code, uint8_t *out)
{
	unsigned int len = 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

	for (unsigned int i = len - 1; i; i--, code >>= 6)
		out[i] = 0x80 | (code & 0x3f);
	out[0] = len == 1 ? code : (0xff00 >> len & 0xff) | code;
	return len;
}

/* Unicode's White_Space. */
static inline bool rune_is_white(uint32_t code)
{
	if (code < 0x1680)
		return code == ' ' || code - '\t' < 5 || code == 0x85 || code == 0xa0;
	return code == 0x1680 || code - 0x2000 < 11 || code - 0x2028 < 2 || code == 0x202f ||
	       code == 0x205f || code == 0x3000;
}

#endif /* BPE_TOK_RUNE_H */
