// SPDX-License-Identifier: MIT
/* The SIMD splitter with AVX2 or AVX-512, chosen at run time. */
#include "masks_generic.h"

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2	__attribute__((target("avx2,bmi,bmi2,popcnt")))
#define AVX512	__attribute__((target("avx512f,avx512bw,bmi,bmi2,popcnt")))

/* BPE_SIMD=avx2 keeps a processor that has AVX-512 from using it. */
static bool wants_avx2(void)
{
	const char *name = secure_getenv("BPE_SIMD");

	return name && !strcmp(name, "avx2");
}

enum tok_isa tok_best_isa(void)
{
	if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi") ||
	    !__builtin_cpu_supports("bmi2") || !__builtin_cpu_supports("popcnt"))
		return TOK_ISA_PLAIN;
	if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
	    wants_avx2())
		return TOK_ISA_AVX2;
	return TOK_ISA_AVX512;
}

static __always_inline AVX2 __m256i in_range(__m256i v, uint8_t lo, uint8_t hi)
{
	if (lo == hi)
		return _mm256_cmpeq_epi8(v, _mm256_set1_epi8((char)lo));
	/* There is only a signed comparison, so the range is moved to the lowest signed bytes. */
	v = _mm256_add_epi8(v, _mm256_set1_epi8((char)(0x80 - lo)));
	return _mm256_cmpgt_epi8(_mm256_set1_epi8((char)(0x80 + hi - lo + 1)), v);
}

static __always_inline AVX2 uint64_t range_avx2(const uint8_t *block, uint8_t set, uint8_t lo,
						uint8_t hi)
{
	uint64_t mask = 0;

#pragma GCC unroll 2
	for (int i = 0; i < 64; i += 32) {
		__m256i v = _mm256_loadu_si256((const __m256i *)(block + i));

		v = in_range(_mm256_or_si256(v, _mm256_set1_epi8((char)set)), lo, hi);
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

AVX2 void tok_mask_from_simd(const uint8_t *text, size_t len, uint8_t lowest, uint64_t *masks)
{
	mask_from(range_avx2, text, len, lowest, masks);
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
	return tok_list_ends(starts, len, ends);
}

#endif /* __x86_64__ */
