// SPDX-License-Identifier: MIT
/* Encoding into memory, or into the caller's sink. */
#include <errno.h>
#include <stdlib.h>

#include "parts.h"

/* Runs a job whose source is set.  With no @ids it only counts. */
static int encode_to_array(struct job *job, uint32_t **ids, struct bpe_result *result)
{
	struct tok_ids array = {};
	int err;

	if (ids)
		job->sink = sink_to_array(&array);
	err = job_run(job);
	job->sink = (struct sink){ 0 };
	if (!err && ids)
		*ids = array.id;
	else
		free(array.id);
	if (!err || job->too_long)
		struct_export(result, &job->result, sizeof(job->result));
	return err;
}

int bpe_encode(struct bpe_context *ctx, const void *text, size_t len,
	       const struct bpe_encode_options *options, uint32_t **ids, struct bpe_result *result)
{
	struct job job;
	int err;

	if (ids)
		*ids = NULL;
	if ((!text && len) || !result)
		return fail(-EINVAL, "bpe_encode() was passed a null pointer");
	err = job_init(&job, ctx, options, result);
	if (err)
		return err;
	job.source = source_from_memory(text, len);
	return encode_to_array(&job, ids, result);
}

int bpe_encode_parts(struct bpe_context *ctx, const struct bpe_prompt *prompt,
		     const struct bpe_encode_options *options, uint32_t **ids,
		     struct bpe_result *result)
{
	struct job job;
	int err;

	if (ids)
		*ids = NULL;
	if (!prompt || !result)
		return fail(-EINVAL, "bpe_encode_parts() was passed a null pointer");
	err = job_init(&job, ctx, options, result) ?: source_from_prompt(&job, prompt) ?:
	      encode_to_array(&job, ids, result);
	free(job.source.prompt);
	return err;
}

int bpe_encode_fd(struct bpe_context *ctx, int fd, const struct bpe_encode_options *options,
		  bpe_sink_fn sink, void *arg, struct bpe_result *result)
{
	struct job job;
	int err;

	err = job_init(&job, ctx, options, result) ?: source_from_fd(&job.source, fd);
	if (err)
		return err;
	job.sink = (struct sink){ .write = sink, .arg = arg };

	err = job_run(&job);
	if (job.sink_failed)
		return fail_errno(err, "cannot deliver the ids");
	if (!err)
		struct_export(result, &job.result, sizeof(job.result));
	return err;
}
