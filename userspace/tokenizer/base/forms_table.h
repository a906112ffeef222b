/* SPDX-License-Identifier: MIT */
/* Hugging Face's data for the normalizers other than NFC, as gen_forms.py writes it. */
#ifndef BPE_TOK_FORMS_TABLE_H
#define BPE_TOK_FORMS_TABLE_H

#include "normalize_table.h"

/*
 * tok_form_info[] is laid out as tok_nfc_info[] is.  Bit n is set if value n of enum tok_form
 * changes the character when it stands alone.  The two bits below say that some sequence of
 * normalizers, without or with NFKC and NFKD, lets it combine or swap with what precedes it.
 */
#define FORM_JOINS		0x01
#define FORM_JOINS_COMPAT	0x80

extern const uint8_t tok_form_index[];
extern const uint8_t tok_form_info[];

/* @code becomes the @len characters from index @start on.  The entries are sorted by @code. */
struct form_entry {
	uint32_t code;
	uint16_t start;
	uint16_t len;
};

/* The whole NFKD of each character for which that is not its NFD. */
extern const struct form_entry tok_compat_entries[];
extern const size_t tok_nr_compat_entries;
extern const uint32_t tok_compat_codes[];

extern const struct form_entry tok_lower_entries[];
extern const size_t tok_nr_lower_entries;
extern const uint32_t tok_lower_codes[];

#endif /* BPE_TOK_FORMS_TABLE_H */
