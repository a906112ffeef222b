/* SPDX-License-Identifier: MIT */
/* Sequences of normalizers.  NFC alone is by far the most common, and has its own faster path. */
#ifndef BPE_TOK_FORMS_H
#define BPE_TOK_FORMS_H

#include "normalize.h"

/* These values are hashed into the fingerprint, and stored in compiled vocabularies. */
enum tok_form {
	FORM_NFC = 1,
	FORM_NFD,
	FORM_NFKC,
	FORM_NFKD,
	FORM_LOWERCASE,
	FORM_MARK,	/* SPACE_MARK for each space; only before any NFKC or NFKD */
};

/* A sequence is packed into an integer, with its first normalizer in the lowest bits. */
#define FORM_BITS	4
#define FORM_MASK	((1U << FORM_BITS) - 1)
#define MAX_FORMS	7
#define COMPAT_FORMS	(1U << FORM_NFKC | 1U << FORM_NFKD)

/* For each byte of text, any sequence makes at most this many bytes, and this many characters. */
#define FORMS_GROWTH	11
#define FORMS_CODES	6
/* The bytes of scratch that a sequence needs for each byte of text. */
#define FORMS_SCRATCH	(2 * FORMS_CODES * sizeof(uint32_t))

/* Bit n is set if @forms includes value n of enum tok_form. */
static inline unsigned int forms_used(uint32_t forms)
{
	unsigned int used = 0;

	for (; forms; forms >>= FORM_BITS)
		used |= 1U << (forms & FORM_MASK);
	return used;
}

/* Whether @forms is a sequence that keeps to the limits above. */
bool tok_forms_valid(uint32_t forms);

/* Whether some normalizer of @forms changes the character @code when it stands alone. */
bool tok_forms_change(uint32_t forms, uint32_t code);

/* As tok_nfc_boundary(), for a sequence. */
bool tok_forms_boundary(uint32_t forms, const uint8_t *p, const uint8_t *end);

/* Whether every character of @text is normalized independently of the one before it. */
bool tok_forms_charwise(uint32_t forms, struct tok_text text);

/* Copies @text to offset @len of the output, normalized.  Returns the new length or -ENOMEM. */
ssize_t tok_forms_copy(struct tok_normalizer *norm, size_t len, struct tok_text text,
		       uint32_t forms);

/*
 * Rewrites the @nr characters at @c, and returns their new number.  @spare has as much room as
 * @c.  Unless it is NULL, @change gets a number for each new character: 1 if it is an insertion,
 * or else minus the number of further characters that it has absorbed.
 */
size_t tok_apply_form(enum tok_form form, uint32_t *c, size_t nr, uint32_t *spare, int *change);

/* align.c: records where each character comes from that @forms made of @text, at offset @at. */
int tok_align_run(struct tok_normalizer *norm, uint32_t forms, struct tok_text text, size_t at);

/* While changes are wanted, this marks each character but the first that one has become. */
#define INSERTED	(1U << 23)

static inline void mark_inserted(uint32_t *first, const uint32_t *end)
{
	while (++first < end)
		*first |= INSERTED;
}

static inline void take_changes(uint32_t *c, size_t nr, int *change)
{
	for (size_t i = 0; i < nr; i++) {
		change[i] = !!(c[i] & INSERTED);
		c[i] &= ~INSERTED;
	}
}

/*
 * normalize.c: stores the NFD of @nr characters, or with @composed their NFC, and returns its
 * length.  @in is overwritten, and must have as much room as @out needs.  @change is as above.
 */
size_t tok_canonical_form(uint32_t *in, size_t nr, uint32_t *out, bool composed, int *change);
int tok_add_edit(struct tok_edits *edits, struct tok_edit edit);
/* normalize.c: records that @run became the @len bytes at offset @at of the output. */
int tok_track_run(struct tok_normalizer *norm, struct tok_text run, size_t at, size_t len);

#endif /* BPE_TOK_FORMS_H */
