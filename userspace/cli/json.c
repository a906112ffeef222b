// SPDX-License-Identifier: MIT
/* Any bytes as a JSON string. */
#include "corpus.h"

/* The length of the UTF-8 character beyond ASCII at @s, or 0 if there is none. */
static size_t multibyte_len(const unsigned char *s)
{
	size_t len = s[0] < 0xe0 ? 2 : s[0] < 0xf0 ? 3 : 4;
	unsigned char low = s[0] == 0xe0 ? 0xa0 : s[0] == 0xf0 ? 0x90 : 0x80;
	unsigned char high = s[0] == 0xed ? 0x9f : s[0] == 0xf4 ? 0x8f : 0xbf;

	if (s[0] < 0xc2 || s[0] > 0xf4 || s[1] < low || s[1] > high)
		return 0;
	for (size_t i = 2; i < len; i++)
		if ((s[i] & 0xc0) != 0x80)
			return 0;
	return len;
}

/* A byte that is no UTF-8 becomes U+DC80 to U+DCFF, which Python turns back in a path. */
void print_json_string(const char *string)
{
	const unsigned char *s = (const unsigned char *)string;

	putchar('"');
	while (*s) {
		size_t len = multibyte_len(s);

		if (len)
			fwrite(s, 1, len, stdout);
		else if (*s >= 0x80)
			printf("\\udc%02x", *s);
		else if (*s < ' ')
			printf("\\u%04x", *s);
		else if (*s == '"' || *s == '\\')
			printf("\\%c", *s);
		else
			putchar(*s);
		s += len ?: 1;
	}
	putchar('"');
}
