/* SPDX-License-Identifier: MIT */
/* Finds a separator, either as it was given or with CR LF line ends. */
#ifndef BPE_TOK_RECORDS_SEPARATOR_H
#define BPE_TOK_RECORDS_SEPARATOR_H

#include "records_reader.h"

#define MAX_SEPARATOR	(2UL * TOK_MAX_KEY)

/**
 * struct tok_separator - two spellings of a separator; if they differ, at most one matches at
 * any position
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
 * Returns the first match at or after @rd->p and sets @len.  Returns NULL if there is
 * none up to the end of the text.  The bytes from @rd->p to the match, or to the end,
 * stay in the buffer if there are at most @keep of them.  The buffer must have room for
 * @keep + MAX_SEPARATOR * 2 bytes.
 */
const uint8_t *tok_separator_next(const struct tok_separator *sep, struct tok_reader *rd,
				  size_t keep, size_t *len);

#endif /* BPE_TOK_RECORDS_SEPARATOR_H */
