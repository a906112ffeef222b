// SPDX-License-Identifier: MIT
#include "keys.h"

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2	__attribute__((target("avx2")))

static __always_inline AVX2 __m256i twice(__m128i half)
{
	return _mm256_broadcastsi128_si256(half);
}

/*
 * Makes the keys of pieces @i and @i + 1, and returns the terms of their hashes.  @lens has the
 * pieces' lengths as 16-bit numbers, in both halves.
 */
static __always_inline AVX2 __m256i two_keys(const uint8_t *text, const uint16_t *bound,
					     __m256i lens, int i, union short_key *key)
{
	__m256i bytes = _mm256_loadu2_m128i((const __m128i *)(text + bound[i + 1]),
					    (const __m128i *)(text + bound[i]));
	__m256i which = _mm256_set_m128i(_mm_set1_epi8((char)(2 * i + 2)),
					 _mm_set1_epi8((char)(2 * i)));
	__m256i pad = _mm256_shuffle_epi8(lens, which);
	__m256i keys = _mm256_blendv_epi8(pad, bytes,
					  _mm256_cmpgt_epi8(pad, twice((__m128i)KEY_POSITIONS)));

	_mm256_storeu_si256((__m256i *)(key + i), keys);
	return _mm256_mullo_epi32(keys, twice((__m128i)KEY_MULTIPLIERS));
}

/* Makes the keys of eight pieces, and returns their hashes. */
static __always_inline AVX2 __m256i eight_keys(const uint8_t *text, const uint16_t *bound,
					       union short_key *key)
{
	__m128i len = _mm_sub_epi16(_mm_loadu_si128((const __m128i *)(bound + 1)),
				    _mm_loadu_si128((const __m128i *)bound));
	__m256i lens = twice(_mm_min_epu16(len, _mm_set1_epi16(SHORT_KEY_SIZE)));
	__m256i low = _mm256_hadd_epi32(two_keys(text, bound, lens, 0, key),
					two_keys(text, bound, lens, 2, key));
	__m256i high = _mm256_hadd_epi32(two_keys(text, bound, lens, 4, key),
					 two_keys(text, bound, lens, 6, key));

	return _mm256_permutevar8x32_epi32(_mm256_hadd_epi32(low, high),
					   _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

/* @nr is at least 8.  The last round may do some pieces again. */
static AVX2 void make_keys_avx2(const uint8_t *text, const uint16_t *bound, size_t nr,
				unsigned int order, union short_key *key, uint32_t *offset)
{
	for (size_t next = 0; next < nr; next += 8) {
		size_t i = min_size(next, nr - 8);
		__m256i hash = eight_keys(text, bound + i, key + i);
		__m256i set = _mm256_srli_epi32(hash, (int)(32 - order));

		_mm256_storeu_si256((__m256i *)(offset + i), _mm256_slli_epi32(set, SET_SHIFT));
	}
}
#endif

void tok_make_keys(enum tok_isa isa __attribute__((unused)), const uint8_t *text,
		   const uint16_t *bound, size_t nr, unsigned int order, union short_key *key,
		   uint32_t *offset)
{
#ifdef __x86_64__
	if (isa != TOK_ISA_PLAIN && nr >= 8) {
		make_keys_avx2(text, bound, nr, order, key, offset);
		return;
	}
#endif
	for (size_t i = 0; i < nr; i++) {
		key[i] = short_key(text + bound[i], bound[i + 1] - bound[i]);
		offset[i] = short_hash(key[i]) >> (32 - order) << SET_SHIFT;
	}
}
