/* SPDX-License-Identifier: MIT */
/* Sixteen bytes at a time, in the vectors that every processor we run on has. */
#ifndef BPE_TOK_BYTES_H
#define BPE_TOK_BYTES_H

#include "util.h"

typedef uint8_t u8x16 __attribute__((vector_size(16)));

static inline u8x16 bytes_load(const uint8_t *p)
{
	u8x16 bytes;

	memcpy(&bytes, p, sizeof(bytes));
	return bytes;
}

/* All ones for each byte from @lo to @hi. */
static inline u8x16 bytes_between(u8x16 bytes, uint8_t lo, uint8_t hi)
{
	return (u8x16)((u8x16)(bytes - lo) <= (uint8_t)(hi - lo));
}

/* The place of the first byte that is not zero, or 16. */
static inline size_t bytes_first(u8x16 bytes)
{
	uint64_t lo = load_le64((const uint8_t *)&bytes);
	uint64_t hi = load_le64((const uint8_t *)&bytes + 8);

	if (!(lo | hi))
		return sizeof(bytes);
	return lo ? __builtin_ctzll(lo) / 8 : 8 + __builtin_ctzll(hi) / 8;
}

#endif /* BPE_TOK_BYTES_H */
