// SPDX-License-Identifier: MIT
/*
 * How byte-level vocabularies spell bytes as characters: a printable byte stands for
 * itself, and the others take the code points from U+0100 on, in order.
 */
#include "model.h"

static int byte_of(unsigned int code)
{
	bool prints = (code > ' ' && code < 0x7f) || (code > 0xa0 && code != 0xad);

	if (code < 0x100)
		return prints ? (int)code : -1;
	if (code <= 0x120)
		return (int)code - 0x100;
	if (code < 0x143)
		return (int)code - 0x121 + 0x7f;
	return code == 0x143 ? 0xad : -1;
}

uint32_t tok_spell(uint8_t byte)
{
	if (byte <= ' ')
		return 0x100 + byte;
	if (byte >= 0x7f && byte <= 0xa0)
		return 0x121 + byte - 0x7f;
	return byte == 0xad ? 0x143 : byte;
}

size_t tok_unspell(const char *str, size_t len, uint8_t *out)
{
	const uint8_t *p = (const uint8_t *)str, *end = p + len;
	size_t nr = 0;

	while (p < end) {
		unsigned int code = *p++;
		int byte;

		if (code >= 0x80) {
			if (code < 0xc2 || code > 0xdf || p == end || (*p & 0xc0) != 0x80)
				return 0;
			code = (code & 0x1f) << 6 | (*p++ & 0x3f);
		}
		byte = byte_of(code);
		if (byte < 0 || nr == MAX_TOKEN_LEN)
			return 0;
		out[nr++] = byte;
	}
	return nr;
}
