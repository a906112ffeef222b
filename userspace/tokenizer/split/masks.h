/* SPDX-License-Identifier: MIT */
/* The SIMD splitter: classify bytes into masks, mark where pieces start, list the marks. */
#ifndef BPE_TOK_MASKS_H
#define BPE_TOK_MASKS_H

#include "split.h"

#if defined(__x86_64__) || defined(HAVE_NEON)
#define HAVE_MASKS	1
#else
#define HAVE_MASKS	0
#endif

/**
 * struct tok_masks - 64 bytes of text, the first in bit 0
 * @class: each byte has the class of its character.  Past the end all are 0.
 * @tail: UTF-8 continuation bytes
 * @space: U+0020
 * @quote: U+0027
 *
 * The rest are filled in only for a pattern that counts marks as letters.
 * @upper: capitals
 * @lower: small letters
 * @mark: \p{M}
 * @control: \p{C}, except white space
 * @ascii: the bytes below 0x80
 * @slash: U+002F
 *
 * The struct is aligned, so that most patterns touch one cache line and indexing is a shift.
 */
struct tok_masks {
	uint64_t class[TOK_NR_CLASSES];
	uint64_t tail;
	uint64_t space;
	uint64_t quote;
	uint64_t upper;
	uint64_t lower;
	uint64_t mark;
	uint64_t control;
	uint64_t ascii;
	uint64_t slash;
} __attribute__((aligned(64)));

/*
 * Stores the end of each piece of @text, which is no longer than SPLIT_SLICE.  Returns
 * their number, or 0 if @pattern->mark gives up.
 */
size_t tok_split_masks(const struct tok_pattern *pattern, enum tok_isa isa, const uint8_t *text,
		       size_t len, uint16_t *ends);

/* The SIMD version of tok_mask_from(). */
void tok_mask_from_simd(const uint8_t *text, size_t len, uint8_t lowest, uint64_t *masks);

/* Both arrays have one element more than the text needs, and @starts is zeroed. */
bool tok_mark_gpt2(const struct tok_pattern *pattern, const uint8_t *text, size_t len,
		   const struct tok_masks *masks, uint64_t *starts);
bool tok_mark_llama3(const struct tok_pattern *pattern, const uint8_t *text, size_t len,
		     const struct tok_masks *masks, uint64_t *starts);
bool tok_mark_o200k(const struct tok_pattern *pattern, const uint8_t *text, size_t len,
		    const struct tok_masks *masks, uint64_t *starts);
bool tok_mark_deepseek(const struct tok_pattern *pattern, const uint8_t *text, size_t len,
		       const struct tok_masks *masks, uint64_t *starts);

#define for_each_bit(bit, mask) \
	for (uint64_t rest_ = (mask); rest_ && ((bit) = __builtin_ctzll(rest_), true); \
	     rest_ &= rest_ - 1)

#endif /* BPE_TOK_MASKS_H */
