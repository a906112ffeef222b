// SPDX-License-Identifier: MIT
/* Any bytes as a JSON string. */
#include <iconv.h>
#include <string.h>

#include "corpus.h"

/* Returns the length of the UTF-8 character at @s, or 0 if the bytes there are not valid. */
static size_t char_len(iconv_t from_utf8, const char *s)
{
	wchar_t code;
	char *in = (char *)s, *out = (char *)&code;
	size_t in_left = strnlen(s, 4), out_left = sizeof(code);

	/* The output has room for one character.  glibc accepts codes beyond Unicode's last. */
	iconv(from_utf8, &in, &in_left, &out, &out_left);
	return !out_left && code <= 0x10ffff ? in - s : 0;
}

/*
 * A byte that is not valid UTF-8 becomes U+DC80 to U+DCFF, which Python turns back into
 * that byte when it uses the string as a path.
 */
void print_json_string(const char *s)
{
	iconv_t from_utf8 = iconv_open("WCHAR_T", "UTF-8");

	putchar('"');
	while (*s) {
		unsigned char byte = *s;
		size_t len = byte < 0x80 ? 0 : char_len(from_utf8, s);

		if (len)
			fwrite(s, 1, len, stdout);
		else if (byte >= 0x80)
			printf("\\udc%02x", byte);
		else if (byte < ' ')
			printf("\\u%04x", byte);
		else if (byte == '"' || byte == '\\')
			printf("\\%c", byte);
		else
			putchar(byte);
		s += len ?: 1;
	}
	putchar('"');
	iconv_close(from_utf8);
}
