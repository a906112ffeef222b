// SPDX-License-Identifier: MIT
/* The parts of the SIMD splitter that depend on the processor. */
#include <stddef.h>

#include "masks.h"

#if HAVE_MASKS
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

/* The bytes of a block that, with the bits of @set added, are from @lo to @hi. */
typedef uint64_t range_fn(const uint8_t *block, uint8_t set, uint8_t lo, uint8_t hi);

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

static __always_inline void add_char(struct tok_masks *m, struct tok_char c, uint64_t bytes,
				     bool marks)
{
	m->class[marks && char_in(c, CATS_M) ? TOK_LETTER : c.class] |= bytes;
	if (!marks)
		return;
	m->upper |= char_in(c, CATS_UPPER) ? bytes : 0;
	m->lower |= c.category == TOK_LL ? bytes : 0;
	m->mark |= char_in(c, CATS_M) ? bytes : 0;
	m->control |= c.category >= TOK_CC && c.class == TOK_OTHER ? bytes : 0;
}

/* Adds the multibyte characters that start at @leads, which may reach into the next block. */
static __always_inline void classify_wide(const uint8_t *block, const uint8_t *end,
					  uint64_t leads, bool marks, struct tok_masks *m)
{
	size_t bit;

	for_each_bit(bit, leads) {
		struct tok_char c = char_at(block + bit, end);
		uint64_t bytes = (1U << c.len) - 1;

		add_char(m, c, bytes << bit, marks);
		m->tail |= (bytes - 1) << bit;
		if (unlikely(bit + c.len > 64)) {
			add_char(m + 1, c, bytes >> (64 - bit), marks);
			m[1].tail = bytes >> (64 - bit);
		}
	}
}

/* @block is the 64 bytes at @p, or a padded copy; @valid are those before @end. */
static __always_inline void classify(range_fn *range, const uint8_t *block, const uint8_t *p,
				     const uint8_t *end, uint64_t valid, bool marks,
				     struct tok_masks *m)
{
	uint64_t newline = range(block, 0, '\n', '\n') | range(block, 0, '\r', '\r');

	m->space = range(block, 0, ' ', ' ');
	m->quote = range(block, 0, '\'', '\'');
	m->class[TOK_LETTER] |= range(block, 0x20, 'a', 'z');
	m->class[TOK_NUMBER] |= range(block, 0, '0', '9');
	m->class[TOK_BLANK] |= m->space | (range(block, 0, '\t', '\r') & ~newline);
	m->class[TOK_NEWLINE] = newline;
	if (marks) {
		m->upper |= range(block, 0, 'A', 'Z');
		m->lower |= range(block, 0, 'a', 'z');
		m->control |= valid & (range(block, 0, 0, '\t' - 1) | range(block, 0, 0x7f, 0x7f) |
				       range(block, 0, '\r' + 1, ' ' - 1));
		m->ascii = range(block, 0, 0, 0x7f);
		m->slash = range(block, 0, '/', '/');
	}
	memset(m + 1, 0, marks ? sizeof(*m) : offsetof(struct tok_masks, upper));
	classify_wide(p, end, range(block, 0, 0xc2, 0xf4), marks, m);
	m->class[TOK_OTHER] = valid & ~(m->class[TOK_LETTER] | m->class[TOK_NUMBER] |
					m->class[TOK_BLANK] | newline);
}

/* Eight at a time and past the last, since a branch for each would be mispredicted. */
static inline AVX2 size_t list_bits(uint64_t mask, size_t base, uint16_t *out)
{
	size_t nr = _mm_popcnt_u64(mask);

	for (size_t i = 0; i < 16 || i < nr; i += 8) {
#pragma GCC unroll 8
		for (size_t j = 0; j < 8; j++) {
			out[i + j] = base + _tzcnt_u64(mask);
			mask = _blsr_u64(mask);
		}
	}
	return nr;
}

static AVX2 size_t list_ends(uint64_t *starts, size_t len, uint16_t *ends)
{
	size_t nr = 0;

	starts[0] &= ~1ULL;
	starts[len / 64] |= 1ULL << len % 64;
	for (size_t base = 0; base <= len; base += 64)
		nr += list_bits(starts[base / 64], base, ends + nr);
	return nr;
}

static __always_inline void classify_all(range_fn *range, const uint8_t *p, const uint8_t *end,
					 bool marks, struct tok_masks *m)
{
	*m = (struct tok_masks){ 0 };
	for (; end - p >= 64; p += 64)
		classify(range, p, p, end, UINT64_MAX, marks, m++);
	if (p < end) {
		uint8_t block[64] = { 0 };

		memcpy(block, p, end - p);
		classify(range, block, p, end, (1ULL << (end - p)) - 1, marks, m);
	}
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

size_t tok_split_masks(const struct tok_pattern *pattern, enum tok_isa isa, const uint8_t *text,
		       size_t len, uint16_t *ends)
{
	struct tok_masks masks[SPLIT_BLOCKS + 1];
	uint64_t starts[SPLIT_BLOCKS + 1] = { 0 };

	if (isa == TOK_ISA_AVX512)
		classify_avx512(text, len, pattern->marks, masks);
	else
		classify_avx2(text, len, pattern->marks, masks);
	return pattern->mark(pattern, text, len, masks, starts) ? list_ends(starts, len, ends) : 0;
}

#else /* !HAVE_MASKS */

enum tok_isa tok_best_isa(void)
{
	return TOK_ISA_PLAIN;
}

#endif
