// SPDX-License-Identifier: MIT
/*
 * Blocks of 32 bytes, with AVX2.  Code has an escape in every twenty bytes, so no branch depends
 * on them: each backslash is replaced by what its escape means, and the byte after it is dropped.
 */
#include "records_blocks.h"

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2	__attribute__((target("avx2,bmi,bmi2,popcnt")))
#define ODD_BITS	0xaaaaaaaaU

typedef uint8_t u8x32 __attribute__((vector_size(32)));

/* For each mask of bytes to drop from eight, the indexes of the others, a byte for each. */
#define KEEP(drop, i)	((uint64_t)((drop) >> (i) & 1 ? 0 : (i)) << \
			 8 * ((i) - __builtin_popcount((drop) & ((1 << (i)) - 1))))
#define KEPT(m)		(KEEP(m, 1) | KEEP(m, 2) | KEEP(m, 3) | KEEP(m, 4) | KEEP(m, 5) | \
			 KEEP(m, 6) | KEEP(m, 7))
#define KEPT_4(m)	KEPT(m), KEPT((m) + 1), KEPT((m) + 2), KEPT((m) + 3)
#define KEPT_16(m)	KEPT_4(m), KEPT_4((m) + 4), KEPT_4((m) + 8), KEPT_4((m) + 12)
#define KEPT_64(m)	KEPT_16(m), KEPT_16((m) + 16), KEPT_16((m) + 32), KEPT_16((m) + 48)

static const uint64_t kept[256] = { KEPT_64(0), KEPT_64(64), KEPT_64(128), KEPT_64(192) };

/* The simple escapes by a hash of their second byte.  That of 'f' is taken, so it is left out. */
#define SLOT(c)	(((c) ^ (c) >> 4) & 15)

static const uint8_t escape_keys[16] = {
	[SLOT('"')] = '"', [SLOT('\\')] = '\\', [SLOT('/')] = '/', [SLOT('b')] = 'b',
	[SLOT('n')] = 'n', [SLOT('r')] = 'r', [SLOT('t')] = 't',
};

static const uint8_t escape_values[16] = {
	[SLOT('"')] = '"', [SLOT('\\')] = '\\', [SLOT('/')] = '/', [SLOT('b')] = '\b',
	[SLOT('n')] = '\n', [SLOT('r')] = '\r', [SLOT('t')] = '\t',
};

static inline AVX2 u8x32 load(const uint8_t *p)
{
	return (u8x32)_mm256_loadu_si256((const __m256i *)p);
}

static inline AVX2 uint32_t high_bits(u8x32 bytes)
{
	return _mm256_movemask_epi8((__m256i)bytes);
}

static inline AVX2 u8x32 look_up(const uint8_t table[16], u8x32 slots)
{
	__m256i both = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)table));

	return (u8x32)_mm256_shuffle_epi8(both, (__m256i)slots);
}

/* Of a run of backslashes, every other one begins an escape, from the first on. */
static inline uint32_t escape_starts(uint32_t backslashes)
{
	return (((backslashes << 1 | ODD_BITS) - backslashes) ^ ODD_BITS) & backslashes;
}

/* Stores the bytes of @half that are not in the low 16 bits of @drop. */
static inline AVX2 uint8_t *store_kept(uint8_t *out, __m128i half, uint32_t drop)
{
	for (int i = 0; i < 2; i++, drop >>= 8, half = _mm_srli_si128(half, 8)) {
		__m128i order = _mm_loadl_epi64((const __m128i *)&kept[drop & 0xff]);

		_mm_storel_epi64((__m128i *)out, _mm_shuffle_epi8(half, order));
		out += __builtin_popcount(~drop & 0xff);
	}
	return out;
}

AVX2 void tok_copy_blocks_avx2(struct tok_copy *copy, const uint8_t *stop)
{
	const uint8_t *p = copy->p;
	uint8_t *out = copy->out;
	uint32_t carry = 0;	/* 1 if the block begins inside an escape */
	u8x32 seen = { 0 };

	while (stop - p > (ptrdiff_t)sizeof(u8x32)) {
		u8x32 bytes = load(p), next = load(p + 1), slots = SLOT(next);
		u8x32 is_backslash = (u8x32)(bytes == '\\');
		uint32_t starts = escape_starts(high_bits(is_backslash) & ~carry);
		uint32_t drop = starts << 1 | carry;
		/* Flipping bit 1 puts the quote just above the control characters. */
		uint32_t ends = (high_bits((u8x32)((bytes ^ 2) <= 0x20)) & ~drop) |
				(starts & ~high_bits((u8x32)(look_up(escape_keys, slots) == next)));
		__m256i text = _mm256_blendv_epi8((__m256i)bytes,
						  (__m256i)look_up(escape_values, slots),
						  (__m256i)is_backslash);

		seen |= bytes;
		out = store_kept(out, _mm256_castsi256_si128(text), drop);
		out = store_kept(out, _mm256_extracti128_si256(text, 1), drop >> 16);
		if (ends) {
			p += __builtin_ctz(ends);
			out -= __builtin_popcount(~drop >> __builtin_ctz(ends));
			carry = 0;
			break;
		}
		p += sizeof(bytes);
		carry = starts >> 31;
	}
	*copy = (struct tok_copy){ p + carry, out, high_bits(seen) };
}

AVX2 size_t tok_valid_blocks_avx2(const uint8_t *text, size_t len, size_t at)
{
	for (; len - at >= sizeof(u8x32); at += sizeof(u8x32)) {
		u8x32 byte = load(text + at), third = load(text + at - 3), first, second;

		if (!high_bits(byte | third))
			continue;
		first = load(text + at - 1);
		second = load(text + at - 2);
		if (high_bits((u8x32)UTF8_ERRORS(byte, first, second, third)))
			break;
	}
	return at;
}
#endif
