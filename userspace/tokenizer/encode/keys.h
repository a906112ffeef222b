/* SPDX-License-Identifier: MIT */
/* The keys of the short cache, and their hashes. */
#ifndef BPE_TOK_KEYS_H
#define BPE_TOK_KEYS_H

#include "tokenizer/split/split.h"
#include "tokenizer/vocab/shorts.h"

typedef int8_t s8x16 __attribute__((vector_size(16)));

/* A byte of the key is text if the length exceeds its position here.  The last byte never is. */
#define KEY_POSITIONS	((s8x16){ 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, INT8_MAX })
#define KEY_MULTIPLIERS	((u32x4){ 0x7f4a7c15, 0x9e3779b9, 0x6659fd93, 0xd6e8feb9 })

/* Reads SHORT_KEY_SIZE bytes.  A piece that is too long gets a key that no entry has. */
static inline union short_key short_key(const uint8_t *piece, size_t len)
{
	s8x16 pad = (s8x16){ 0 } + (int8_t)min_size(len, SHORT_KEY_SIZE);
	u8x16 is_text = (u8x16)(pad > KEY_POSITIONS);

	return (union short_key){ (bytes_load(piece) & is_text) | ((u8x16)pad & ~is_text) };
}

static inline bool same_key(const union short_key *a, const union short_key *b)
{
	return !((a->half[0] ^ b->half[0]) | (a->half[1] ^ b->half[1]));
}

/* Use the high bits. */
static inline uint32_t short_hash(union short_key key)
{
	u32x4 term = key.quarter * KEY_MULTIPLIERS;

	return term[0] + term[1] + term[2] + term[3];
}

/*
 * Stores the key of each of @nr pieces, and the offset in bytes of its set in a cache of
 * 1 << @order sets.  The functions above are the reference implementation.
 */
void tok_make_keys(enum tok_isa isa, const uint8_t *text, const uint16_t *bound, size_t nr,
		   unsigned int order, union short_key *key, uint32_t *offset);

#endif /* BPE_TOK_KEYS_H */
