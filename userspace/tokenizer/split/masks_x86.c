// SPDX-License-Identifier: MIT
/* The SIMD splitter with AVX2 or AVX-512, chosen at run time. */
#include "masks_generic.h"

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2	__attribute__((target("avx2,bmi,bmi2,popcnt")))
#define AVX512	__attribute__((target("avx512f,avx512bw,bmi,bmi2,popcnt")))

enum tok_isa tok_best_isa(void)
{
	if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi") ||
	    !__builtin_cpu_supports("bmi2") || !__builtin_cpu_supports("popcnt"))
		return TOK_ISA_PLAIN;
	if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw"))
		return TOK_ISA_AVX2;
	return TOK_ISA_AVX512;
}

static inline AVX2 uint64_t range_avx2(const uint8_t *block, uint8_t set, uint8_t lo, uint8_t hi)
{
	uint64_t mask = 0;

	for (int i = 0; i < 64; i += 32) {
		__m256i v = _mm256_loadu_si256((const __m256i *)(block + i));

		v = _mm256_or_si256(v, _mm256_set1_epi8((char)set));
		v = _mm256_sub_epi8(v, _mm256_set1_epi8((char)lo));
		v = _mm256_cmpeq_epi8(v, _mm256_min_epu8(v, _mm256_set1_epi8((char)(hi - lo))));
		mask |= (uint64_t)(uint32_t)_mm256_movemask_epi8(v) << i;
	}
	return mask;
}

static inline AVX512 uint64_t range_avx512(const uint8_t *block, uint8_t set, uint8_t lo,
					   uint8_t hi)
{
	__m512i v = _mm512_or_si512(_mm512_loadu_si512(block), _mm512_set1_epi8((char)set));

	v = _mm512_sub_epi8(v, _mm512_set1_epi8((char)lo));
	return _mm512_cmple_epu8_mask(v, _mm512_set1_epi8((char)(hi - lo)));
}

static AVX2 void classify_avx2(const uint8_t *text, size_t len, bool marks, struct tok_masks *m)
{
	if (marks)
		classify_all(range_avx2, text, text + len, true, m);
	else
		classify_all(range_avx2, text, text + len, false, m);
}

static AVX512 void classify_avx512(const uint8_t *text, size_t len, bool marks, struct tok_masks *m)
{
	if (marks)
		classify_all(range_avx512, text, text + len, true, m);
	else
		classify_all(range_avx512, text, text + len, false, m);
}

static inline AVX2 size_t lowest_bmi(uint64_t mask)
{
	return _tzcnt_u64(mask);
}

static AVX2 size_t list_ends_bmi(uint64_t *starts, size_t len, uint16_t *ends)
{
	return list_ends(lowest_bmi, starts, len, ends);
}

size_t tok_split_masks(const struct tok_pattern *pattern, enum tok_isa isa, const uint8_t *text,
		       size_t len, uint16_t *ends)
{
	struct tok_masks masks[SPLIT_BLOCKS + 1];
	uint64_t starts[SPLIT_BLOCKS + 1] = { 0 };

	if (isa == TOK_ISA_AVX512)
		classify_avx512(text, len, pattern->marks, masks);
	else
		classify_avx2(text, len, pattern->marks, masks);
	if (!pattern->mark(pattern, text, len, masks, starts))
		return 0;
	return list_ends_bmi(starts, len, ends);
}

#endif /* __x86_64__ */
