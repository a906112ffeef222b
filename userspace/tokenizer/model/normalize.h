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
	REWRITE_MARKED	= 1 << 3,	/* that space is written as SPACE_MARK */
};

/* From this bit on, a set of rewrites holds a sequence of normalizers: see forms.h. */
#define REWRITE_FORMS_SHIFT	4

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

/* The bytes from @in to @in_end have become those from @out to @out_end. */
struct tok_edit {
	size_t in;
	size_t in_end;
	size_t out;
	size_t out_end;
};

/* The changes that one step made, in order.  It copied the text between them. */
struct tok_edits {
	struct tok_buffer list;
	size_t nr;
};

/**
 * struct tok_normalizer - buffers, and a record of the last call.  Start it zeroed.
 * @out: holds the result, if that is a copy
 * @scratch: for NFC and the other forms
 * @tracks: set by the owner to have @nfc and @unmark filled in
 * @aligns: set with @tracks to have an edit for each character that comes of a changed run.  Its
 *	@in is the character that it belongs to, and its @in_end is the end of the run.  Such
 *	edits serve offsets, and not normalized_position().
 * @source: the text that was given
 * @result: the text that it became
 * @nfc: the first step: NFC or a sequence of forms.  It also puts the prefix space there.
 * @unmark: the second step
 */
struct tok_normalizer {
	struct tok_buffer out;
	struct tok_buffer scratch;
	bool tracks;
	bool aligns;
	struct tok_text source;
	struct tok_text result;
	struct tok_edits nfc;
	struct tok_edits unmark;
};

int tok_buffer_reserve(struct tok_buffer *buf, size_t size);
/* These free what has grown beyond @keep bytes. */
void tok_buffer_trim(struct tok_buffer *buf, size_t keep);
void tok_normalizer_trim(struct tok_normalizer *norm, size_t keep);

/*
 * Points @text at the result, which lasts until the next call.  Unless @how has a sequence of
 * forms, the text is copied only if it may change, which is rare.
 */
int tok_normalize(struct tok_normalizer *norm, struct tok_text *text, unsigned int how);

size_t tok_apply_edits(const struct tok_edits *edits, size_t at, bool round_up);

/*
 * Where position @p is in the result of the last call, which @norm tracked.  A position
 * outside the source gives the nearer end, and a prefix space goes with the first byte.
 * A position inside an edit gives the start of the edit, or with @round_up its end.
 */
static inline const uint8_t *normalized_position(const struct tok_normalizer *norm,
						 const uint8_t *p, bool round_up)
{
	size_t at;

	if (p >= norm->source.end)
		return norm->result.end;
	if (p <= norm->source.p)
		return norm->result.p;
	at = p - norm->source.p;
	if (norm->nfc.nr)
		at = tok_apply_edits(&norm->nfc, at, round_up);
	if (norm->unmark.nr)
		at = tok_apply_edits(&norm->unmark, at, round_up);
	return norm->result.p + at;
}

/* Whether a character starts at @p, and NFC treats the text on each side independently. */
bool tok_nfc_boundary(const uint8_t *p, const uint8_t *end);

#endif /* BPE_TOK_NORMALIZE_H */
