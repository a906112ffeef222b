/* SPDX-License-Identifier: MIT */
/* Finds a separator, in either of its spellings. */
#ifndef BPE_TOK_RECORDS_SEPARATOR_H
#define BPE_TOK_RECORDS_SEPARATOR_H

#include "records_window.h"

#define MAX_SEPARATOR	(2UL * TOK_MAX_KEY)

/**
 * struct tok_separator - two spellings, which are the same or never match at one position
 * @key: as it was given
 * @key_len: its length
 * @crlf: with CR before each LF that had none
 * @crlf_len: its length
 */
struct tok_separator {
	const uint8_t *key;
	size_t key_len;
	uint8_t crlf[MAX_SEPARATOR];
	size_t crlf_len;
};

void tok_separator_init(struct tok_separator *sep, const uint8_t *key, size_t len);

/*
 * Returns the first match from the place of @win on and sets @len, or returns NULL once the
 * window holds the end of the text.  The bytes from that place to the match or the end stay in
 * the window if they are at most @keep, which leaves room for MAX_SEPARATOR * 2 more.
 */
const uint8_t *tok_separator_next(const struct tok_separator *sep, struct tok_window *win,
				  size_t keep, size_t *len);

#endif /* BPE_TOK_RECORDS_SEPARATOR_H */
