// SPDX-License-Identifier: MIT
/* The device back end for prompts.  A pass is one request, unless the module refuses that. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "parts.h"

/* Ends a pass that was the one request for @segments.  Returns as fit_prompt() does. */
int parts_device_accept(struct job *job, const struct segments *segments, uint64_t nr_ids)
{
	starts_forget(job->source.prompt);
	return starts_enter(job->source.prompt, segments, 0, nr_ids) ?:
	       starts_finish(job, nr_ids) ?: fit_prompt(job, nr_ids);
}

/* A module of release 0.1.0 refuses the new fields with E2BIG and no reason. */
static bool is_worth_splitting(int err)
{
	unsigned int reason = bpe_error_reason();

	if (reason == BPE_REASON_NONE)
		return err == -E2BIG;
	if (reason == BPE_REASON_TOO_MANY || reason == BPE_REASON_HOLE)
		return false;
	return reason_has(reason, REASON_IS_REFUSAL | REASON_WANTS_LESS);
}

/* Nothing is asked beforehand, since a request that the module cannot take costs no more. */
static int pass(struct job *job, int module)
{
	struct prompt *prompt = job->source.prompt;
	struct segments *segments = segments_of_prompt(prompt);
	uint64_t nr_ids;

	if (segments) {
		struct bpe_tokenize req = segments_request(job, segments);
		int err = staged_request(job, module, &req, job->sink.array, prompt->max_tokens);
		int ret = err ?: parts_device_accept(job, segments, req.nr_tokens);

		free(segments);
		if (!err || job->stopped || !is_worth_splitting(err))
			return ret;
	}
	return parts_split_pass(job, module, &nr_ids) ?: fit_prompt(job, nr_ids);
}

/* The module does not say which segment has the hole, so each range is tried alone. */
static int name_hole(struct job *job, int module, int err)
{
	const struct prompt *prompt = job->source.prompt;

	for (size_t i = 0; i < prompt->nr_parts; i++) {
		const struct part *part = &prompt->parts[i];
		struct source range = { .fd = part->fd, .offset = part->offset, .len = part->len };
		struct bpe_tokenize req = ioctl_request(job->ctx->vocab, &range, 0);

		if (!part->text && job_tokenize(job, module, &req) && req.reason == BPE_REASON_HOLE)
			return fail_in_part(err, i);
	}
	return fail_reason(err, BPE_REASON_HOLE, 0);
}

static int name_part(struct job *job, int module, int err)
{
	unsigned int reason = bpe_error_reason();

	if (reason == BPE_REASON_PAST_EOF || reason == BPE_REASON_IN_FD)
		return parts_check_ranges(job->source.prompt) ?: err;
	if (reason == BPE_REASON_HOLE && !job_may_fall_back(job))
		return name_hole(job, module, err);
	return err;
}

int parts_device_encode(struct job *job)
{
	int ret, module;

	if (!job->source.prompt->stored_len)
		return fail(-EINVAL,
			    "the device needs a range of a file, and the prompt has none; use the host back end");
	module = module_open();
	if (module < 0)
		return module;
	do {
		ret = pass(job, module);
	} while (ret == FIT_AGAIN);
	if (ret)
		ret = name_part(job, module, ret);
	close(module);
	return ret;
}
