/* SPDX-License-Identifier: MIT */
/* Hugging Face's character data, as gen_normalize.py writes it. */
#ifndef BPE_TOK_NORMALIZE_TABLE_H
#define BPE_TOK_NORMALIZE_TABLE_H

#include "util.h"

#define NFC_BLOCK	64
#define NFC_LIMIT	0x30000

/* In tok_nfc_info[]: the combining class, and whether NFC may replace the character. */
#define NFC_CLASS	0xff
#define NFC_UNSURE	0x100

/* @code decomposes into @first and @second, or into @first alone if @second is 0. */
struct nfc_pair {
	uint32_t code;
	uint32_t first;
	uint32_t second;
};

extern const uint8_t tok_nfc_index[];
extern const uint16_t tok_nfc_info[];

/* The first table is sorted by @code, the second by @first and @second.  Neither has Hangul. */
extern const struct nfc_pair tok_decompositions[];
extern const size_t tok_nr_decompositions;
extern const struct nfc_pair tok_compositions[];
extern const size_t tok_nr_compositions;

/* The starts and ends of the ranges of word characters, alternating. */
extern const uint32_t tok_word_edges[];
extern const size_t tok_nr_word_edges;

/* The class of characters that the Punctuation pre-tokenizer splits at. */
extern const char tok_punctuation_regex[];

#endif /* BPE_TOK_NORMALIZE_TABLE_H */
