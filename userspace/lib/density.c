// SPDX-License-Identifier: MIT
/*
 * How many ids a context's stored texts have given for each byte, as a running mean and
 * mean deviation.  It is only a guess, so threads may overwrite one another's updates.
 */
#include <stdatomic.h>
#include <stdlib.h>

#include "internal.h"

/* The fixed-point value of one id for each byte. */
#define ONE		65536
/* English prose has 3.7 to 4.5 bytes for each id. */
#define FIRST_MEAN	(ONE / 4)
#define FIRST_DEVIATION	(ONE / 100)
/* A text this long moves the mean a quarter of the way, and a shorter one less. */
#define FULL_WEIGHT_LEN	(8 * KiB)
#define MIN_LEN		256
/* Short texts vary more, which these further ids allow for. */
#define SPARE_IDS	64
/* Without a vocabulary, the device's is taken to have up to 262,144 ids. */
#define UNKNOWN_ID_BITS	18

void density_learn(struct bpe_context *ctx, uint64_t len, uint64_t nr_ids)
{
	int64_t mean = atomic_load_explicit(&ctx->density, memory_order_relaxed);
	int64_t deviation = atomic_load_explicit(&ctx->deviation, memory_order_relaxed);
	int64_t weight = (int64_t)min_u64(len, FULL_WEIGHT_LEN), full = 4 * FULL_WEIGHT_LEN, seen;

	if (len < MIN_LEN)
		return;
	seen = (int64_t)(min_u64(nr_ids, 4 * len) * ONE / len);
	if (mean) {
		deviation += (llabs(seen - mean) - deviation) * weight / (2 * full);
		mean += (seen - mean) * weight / full;
	} else {
		deviation = seen / 40;
		mean = seen;
	}
	atomic_store_explicit(&ctx->density, mean, memory_order_relaxed);
	atomic_store_explicit(&ctx->deviation, deviation, memory_order_relaxed);
}

/* The ids that @len bytes are likely to give. */
uint64_t density_likely_ids(const struct bpe_context *ctx, uint64_t len)
{
	return len * (atomic_load_explicit(&ctx->density, memory_order_relaxed) ?: FIRST_MEAN) / ONE;
}

/* A number of ids that @len bytes seldom exceed. */
uint64_t density_most_ids(const struct bpe_context *ctx, uint64_t len)
{
	uint64_t deviation = atomic_load_explicit(&ctx->deviation, memory_order_relaxed);

	return density_likely_ids(ctx, len) + len * 3 * (deviation ?: FIRST_DEVIATION) / ONE +
	       SPARE_IDS;
}

/* The bytes that @nr_ids take on the link. */
uint64_t packed_size(const struct bpe_context *ctx, uint64_t nr_ids)
{
	unsigned int bits = UNKNOWN_ID_BITS;

	if (ctx->vocab)
		bits = 32 - __builtin_clz((tok_vocab_info(ctx->vocab)->nr_ids - 1) | 1);
	return (nr_ids * bits + 7) / 8;
}
