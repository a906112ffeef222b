// SPDX-License-Identifier: MIT
/* Requests whose ids the module puts in memory, at the end of an array. */
#include <errno.h>

#include "internal.h"

/* BOS, EOS and a prefix space come on top of the ids of the bytes. */
#define EXTRA_IDS		16
/* No normalizer makes a text this much longer, so a device that says so is wrong. */
#define MAX_IDS_PER_BYTE	64

/* Returns 0 if the context's vocabulary, if it has one, has every id that a device gave. */
int check_ids(const struct bpe_context *ctx, const uint32_t *ids, size_t nr)
{
	uint32_t limit = ctx->vocab ? tok_vocab_info(ctx->vocab)->nr_ids : BPE_NO_ID, bad = 0;
	size_t i = 0;

	/* A loop of fixed length is one that the compiler turns into vector instructions. */
	for (; i + 16 <= nr; i += 16)
		for (size_t k = 0; k < 16; k++)
			bad |= ids[i + k] >= limit;
	for (; i < nr; i++)
		bad |= ids[i] >= limit;
	return bad ? fail_bad_result() : 0;
}

static uint64_t text_len(const struct bpe_tokenize *req)
{
	return req->flags & BPE_F_PART ? req->part_len : req->in_len;
}

static int set_room(const struct job *job, struct bpe_tokenize *req, struct tok_ids *array,
		    uint64_t room, uint64_t guess)
{
	if (tok_ids_reserve(array, room))
		return fail_no_memory();
	req->flags = (req->flags & ~BPE_F_COUNT_ONLY) | BPE_F_TO_MEMORY;
	req->out_addr = (uintptr_t)(array->id + array->nr);
	req->out_len = room * ID_SIZE;
	req->packed_hint = min_u64(packed_size(job->ctx, min_u64(guess, room)), UINT32_MAX);
	return 0;
}

/*
 * Makes @req, which counts, append up to @limit ids to @array.  With no @array or no
 * room it is left to count.  Room that stays unused is never touched, so it costs little.
 */
int staged_prepare(const struct job *job, struct bpe_tokenize *req, struct tok_ids *array,
		   uint64_t limit)
{
	uint64_t len = text_len(req), guess = density_most_ids(job->ctx, len);

	if (!array || !limit)
		return 0;
	/* Ids that will hardly fit are not worth fetching before their number is known. */
	if (density_likely_ids(job->ctx, len) * 3 / 4 > limit)
		guess = 1;
	return set_room(job, req, array, min_u64(max_u64(len + EXTRA_IDS, guess), limit), guess);
}

/*
 * Takes the answer to a request from staged_prepare(), which ended with @err.  Sets
 * req->nr_tokens also if the ids are over @limit, which is no failure.
 */
int staged_accept(const struct job *job, struct bpe_tokenize *req, int err, struct tok_ids *array,
		  uint64_t limit)
{
	bool too_small = err && req->reason == BPE_REASON_TOO_SMALL;

	if (err && !too_small)
		return err;
	if (too_small)
		req->nr_tokens = req->out_bytes / ID_SIZE;
	if (req->nr_tokens > (req->in_len + EXTRA_IDS) * MAX_IDS_PER_BYTE)
		return fail_bad_result();
	if (too_small && req->nr_tokens <= limit)
		return err;
	if (!too_small && (req->flags & BPE_F_TO_MEMORY)) {
		if (req->nr_tokens > req->out_len / ID_SIZE)
			return fail_bad_result();
		err = check_ids(job->ctx, array->id + array->nr, req->nr_tokens);
		if (err)
			return err;
		array->nr += req->nr_tokens;
	}
	density_learn(job->ctx, text_len(req), req->nr_tokens);
	return 0;
}

/* Both of the above, with the ioctl between them. */
int staged_request(struct job *job, int module, struct bpe_tokenize *req, struct tok_ids *array,
		   uint64_t limit)
{
	struct bpe_tokenize again = *req;
	int err = staged_prepare(job, req, array, limit);

	err = err ?: staged_accept(job, req, job_tokenize(job, module, req), array, limit);
	if (!err || !array || bpe_error_reason() != BPE_REASON_TOO_SMALL)
		return err;

	/* This is the rare text with more ids than bytes. */
	err = set_room(job, &again, array, req->nr_tokens, req->nr_tokens);
	*req = again;
	return err ?: staged_accept(job, req, job_tokenize(job, module, req), array, limit);
}
