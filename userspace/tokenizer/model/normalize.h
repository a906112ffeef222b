/* SPDX-License-Identifier: MIT */
/* What is done to text before it is split.  Bytes that are not UTF-8 pass unchanged. */
#ifndef BPE_TOK_NORMALIZE_H
#define BPE_TOK_NORMALIZE_H

#include "tokenizer/base/util.h"

/* NFC makes a text at most this many times as long. */
#define NFC_GROWTH	3
/* The bytes of scratch that NFC needs for each byte of text. */
#define NFC_SCRATCH	16

enum tok_rewrite {
	REWRITE_NFC	= 1 << 0,
	REWRITE_UNMARK	= 1 << 1,	/* a space for each SPACE_MARK */
	REWRITE_PREFIX	= 1 << 2,	/* a space before the text */
};

struct tok_text {
	const uint8_t *p;
	const uint8_t *end;
};

/* Grows as needed, unless @fixed says that @data is not from malloc(). */
struct tok_buffer {
	void *data;
	size_t cap;
	bool fixed;
};

/* Start it zeroed. */
struct tok_normalizer {
	struct tok_buffer out;
	struct tok_buffer scratch;
};

int tok_buffer_reserve(struct tok_buffer *buf, size_t size);
/* Frees what has grown beyond @keep bytes. */
void tok_normalizer_trim(struct tok_normalizer *norm, size_t keep);

/*
 * Points @text at the result, which lasts until the next call.  The text is copied only
 * if it may change, which is rare.
 */
int tok_normalize(struct tok_normalizer *norm, struct tok_text *text, unsigned int how);

/* Whether a character starts at @p, and NFC treats the text on each side independently. */
bool tok_nfc_boundary(const uint8_t *p, const uint8_t *end);

#endif /* BPE_TOK_NORMALIZE_H */
