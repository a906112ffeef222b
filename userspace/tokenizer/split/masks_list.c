// SPDX-License-Identifier: MIT
/* Lists the bits of a mask.  A table does eight bits at a time, with no branch to mispredict. */
#include "split.h"

typedef uint16_t u16x8 __attribute__((vector_size(16)));

/* For each byte, the positions of its bits and their number. */
static u16x8 bit_positions[256];
static uint8_t nr_bits[256];

static __attribute__((constructor(101))) void fill_tables(void)
{
	for (unsigned int byte = 0; byte <= UINT8_MAX; byte++)
		for (unsigned int bit = 0; bit < 8; bit++)
			if (byte >> bit & 1)
				bit_positions[byte][nr_bits[byte]++] = bit;
}

size_t tok_list_ends(uint64_t *starts, size_t len, uint16_t ends[SPLIT_MAX_ENDS])
{
	u16x8 base = { 0 };
	size_t nr = 0;

	starts[0] &= ~1ULL;
	starts[len / 64] |= 1ULL << len % 64;
	for (size_t i = 0; i <= len / 64; i++) {
		const uint8_t *bytes = (const uint8_t *)&starts[i];

#pragma GCC unroll 8
		for (int j = 0; j < 8; j++) {
			size_t byte = bytes[__BYTE_ORDER == __LITTLE_ENDIAN ? j : 7 - j];
			u16x8 at = bit_positions[byte] + base;

			memcpy(ends + nr, &at, sizeof(at));
			nr += nr_bits[byte];
			base += 8;
		}
	}
	return nr;
}
