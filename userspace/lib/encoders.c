// SPDX-License-Identifier: MIT
/* The encoders that a context keeps between calls. */
#include <stdatomic.h>

#include "internal.h"

struct tok_encoder *encoder_get(struct bpe_context *ctx)
{
	for (size_t i = 0; i < ARRAY_SIZE(ctx->encoders); i++) {
		struct tok_encoder *enc;

		if (!atomic_load_explicit(&ctx->encoders[i], memory_order_relaxed))
			continue;
		enc = atomic_exchange(&ctx->encoders[i], NULL);
		if (enc)
			return enc;
	}
	return tok_encoder_new(ctx->vocab);
}

void encoder_put(struct bpe_context *ctx, struct tok_encoder *enc)
{
	for (size_t i = 0; i < ARRAY_SIZE(ctx->encoders); i++) {
		struct tok_encoder *none = NULL;

		if (atomic_compare_exchange_strong(&ctx->encoders[i], &none, enc))
			return;
	}
	tok_encoder_free(enc);
}
