// SPDX-License-Identifier: MIT
/* The SIMD splitter with NEON, which every arm64 processor that runs Linux has. */
#include "masks_generic.h"

#ifdef HAVE_NEON
#include <arm_neon.h>

enum tok_isa tok_best_isa(void)
{
	return TOK_ISA_NEON;
}

/* NEON has no movemask, so each matching byte keeps one distinct bit, and the bytes are added. */
static __always_inline uint8x16_t range_bits(const uint8_t *p, uint8_t set, uint8_t lo, uint8_t hi)
{
	uint8x16_t bit = vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201));
	uint8x16_t v = vld1q_u8(p);

	if (set)
		v = vorrq_u8(v, vdupq_n_u8(set));
	if (lo == hi)
		return vandq_u8(bit, vceqq_u8(v, vdupq_n_u8(lo)));
	return vandq_u8(bit, vcleq_u8(vsubq_u8(v, vdupq_n_u8(lo)), vdupq_n_u8(hi - lo)));
}

static inline uint64_t range_neon(const uint8_t *block, uint8_t set, uint8_t lo, uint8_t hi)
{
	uint8x16_t low = vpaddq_u8(range_bits(block, set, lo, hi),
				   range_bits(block + 16, set, lo, hi));
	uint8x16_t high = vpaddq_u8(range_bits(block + 32, set, lo, hi),
				    range_bits(block + 48, set, lo, hi));
	uint8x16_t sum = vpaddq_u8(low, high);

	return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sum, sum)), 0);
}

void tok_mask_from_simd(const uint8_t *text, size_t len, uint8_t lowest, uint64_t *masks)
{
	mask_from(range_neon, text, len, lowest, masks);
}

size_t tok_split_masks(const struct tok_pattern *pattern, enum tok_isa isa __attribute__((unused)),
		       const uint8_t *text, size_t len, uint16_t *ends)
{
	struct tok_masks masks[SPLIT_BLOCKS + 1];
	uint64_t starts[SPLIT_BLOCKS + 1] = { 0 };

	if (pattern->marks)
		classify_all(range_neon, text, text + len, true, masks);
	else
		classify_all(range_neon, text, text + len, false, masks);
	if (!pattern->mark(pattern, text, len, masks, starts))
		return 0;
	return tok_list_ends(starts, len, ends);
}

#endif /* HAVE_NEON */
