/* SPDX-License-Identifier: MIT */
/* Operations on sixteen bytes at a time, a vector size that every supported processor has. */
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

/* Returns 0xff for each byte in the range @lo to @hi, and 0 for the others. */
static inline u8x16 bytes_between(u8x16 bytes, uint8_t lo, uint8_t hi)
{
	return (u8x16)((u8x16)(bytes - lo) <= (uint8_t)(hi - lo));
}

/* The index of the first byte that is not zero, or 16. */
static inline size_t bytes_first(u8x16 bytes)
{
	uint64_t lo = load_le64((const uint8_t *)&bytes);
	uint64_t hi = load_le64((const uint8_t *)&bytes + 8);

	if (!(lo | hi))
		return sizeof(bytes);
	return lo ? __builtin_ctzll(lo) / 8 : 8 + __builtin_ctzll(hi) / 8;
}

#endif /* BPE_TOK_BYTES_H */
