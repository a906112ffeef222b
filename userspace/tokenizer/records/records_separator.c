// SPDX-License-Identifier: MIT
#include "records_separator.h"

void tok_separator_init(struct tok_separator *sep, const uint8_t *key, size_t len)
{
	sep->key = key;
	sep->key_len = len;
	sep->crlf_len = 0;
	for (size_t i = 0; i < len; i++) {
		if (key[i] == '\n' && (!i || key[i - 1] != '\r'))
			sep->crlf[sep->crlf_len++] = '\r';
		sep->crlf[sep->crlf_len++] = key[i];
	}
}

static bool spells(const uint8_t *p, const uint8_t *end, const uint8_t *spelling, size_t len)
{
	return (size_t)(end - p) >= len && p[len - 1] == spelling[len - 1] &&
	       !memcmp(p, spelling, len);
}

/* The leftmost match that lies between @p and @end. */
static const uint8_t *find(const struct tok_separator *sep, const uint8_t *p, const uint8_t *end,
			   size_t *len)
{
	/* Where the key's first byte is in the CR LF spelling. */
	ptrdiff_t lead = sep->key[0] == '\n';
	const uint8_t *hit = memchr(p, sep->key[0], end - p);

	for (; hit; hit = memchr(hit + 1, sep->key[0], end - hit - 1)) {
		if (sep->crlf_len > sep->key_len && hit - p >= lead &&
		    spells(hit - lead, end, sep->crlf, sep->crlf_len)) {
			*len = sep->crlf_len;
			return hit - lead;
		}
		if (spells(hit, end, sep->key, sep->key_len)) {
			*len = sep->key_len;
			return hit;
		}
	}
	return NULL;
}

const uint8_t *tok_separator_next(const struct tok_separator *sep, struct tok_reader *rd,
				  size_t keep, size_t *len)
{
	size_t clear = 0;

	for (;;) {
		size_t left = reader_left(rd), match_len;
		const uint8_t *match = find(sep, rd->p + clear, rd->end, &match_len);

		/* Near the end of the buffer, a longer match that began earlier may be cut off. */
		if (match && (reader_is_last(rd) || (size_t)(rd->end - match) >= sep->crlf_len)) {
			*len = match_len;
			return match;
		}
		if (reader_is_last(rd))
			return NULL;
		clear = left - min_size(left, sep->crlf_len - 1);
		if (clear > keep) {
			rd->p += clear;
			clear = 0;
			keep = 0;
		}
		tok_reader_slide(rd);
	}
}
