// SPDX-License-Identifier: MIT
/* Encoding a text in memory, and finding where each id lies in it. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "internal.h"

_Static_assert(sizeof(struct bpe_span) == sizeof(struct tok_range), "the array is handed on");

static int encode_with_offsets(struct job *job, const void *text, size_t len, struct tok_ids *ids,
			       struct tok_range **spans)
{
	struct tok_encoder *enc = encoder_get(job->ctx);
	int err;

	if (!enc)
		return fail_no_memory();
	tok_encoder_set_poll(enc, job_poll(job));
	err = tok_encode_offsets(enc, text, len, tok_flags_of(job->options.flags), ids, spans);
	tok_encoder_set_poll(enc, (struct tok_poll){ 0 });
	encoder_put(job->ctx, enc);
	return err && !job->stopped ? fail_tokenizer(err) : err;
}

int bpe_encode_offsets(struct bpe_context *ctx, const void *text, size_t len,
		       const struct bpe_encode_options *options, uint32_t **ids,
		       struct bpe_span **offsets, struct bpe_result *result)
{
	struct tok_range *spans = NULL;
	struct tok_ids array = {};
	struct job job;
	int err;

	if ((!text && len) || !ids || !offsets || !result)
		return fail(-EINVAL, "bpe_encode_offsets() was passed a null pointer");
	*ids = NULL;
	*offsets = NULL;
	err = job_init(&job, ctx, options, result) ?: need_vocab(ctx);
	if (err)
		return err;
	if (job.options.backend == BPE_BACKEND_DEVICE)
		return fail(-EINVAL, "a device gives no offsets; use the host back end");
	err = encode_with_offsets(&job, text, len, &array, &spans);
	if (err) {
		free(array.id);
		return err;
	}

	*ids = array.id;
	*offsets = (struct bpe_span *)spans;
	job.result.nr_tokens = array.nr;
	job.result.backend = BPE_BACKEND_HOST;
	snprintf(job.result.why, sizeof(job.result.why), "only the host gives offsets");
	struct_export(result, &job.result, sizeof(job.result));
	return 0;
}
