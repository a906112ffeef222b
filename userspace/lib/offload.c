// SPDX-License-Identifier: MIT
/* The interface of existing llama.cpp integrations, on the device back end. */
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>

#include <bpe/offload.h>

#include "internal.h"

/* The interface has no handle, so the process has one context, which is never freed. */
static int get_context(struct bpe_context **ctx)
{
	static _Atomic(struct bpe_context *) shared;
	struct bpe_context *new;
	int err;

	*ctx = shared;
	if (*ctx)
		return 0;
	err = bpe_open(NULL, &new);
	if (err)
		return err;
	if (atomic_compare_exchange_strong(&shared, ctx, new))
		*ctx = new;
	else
		bpe_close(new);
	return 0;
}

static int check_device(const char *nvme_dev, const char *mount_path)
{
	struct stat node, dir;

	if (stat(nvme_dev, &node))
		return fail_errno(-errno, "%s", nvme_dev);
	if (stat(mount_path, &dir))
		return fail_errno(-errno, "%s", mount_path);
	if (!S_ISDIR(dir.st_mode))
		return fail_errno(-ENOTDIR, "%s", mount_path);
	if (S_ISBLK(node.st_mode) && same_disk(node.st_rdev, dir.st_dev))
		return 0;
	if (S_ISCHR(node.st_mode) && nvme_node_serves(node.st_rdev, dir.st_dev))
		return 0;
	return fail(-EXDEV, "%s is not the NVMe device under %s; findmnt shows which is", nvme_dev,
		    mount_path);
}

/* Builds the result as an array whose first element is the count. */
static int tokenize(const char *dir, const char *text, size_t len, struct tok_ids *array)
{
	const struct bpe_encode_options options = {
		.size = sizeof(options),
		.flags = BPE_SPECIAL,
		.backend = BPE_BACKEND_DEVICE,
	};
	struct bpe_context *ctx;
	struct job job;
	int err;

	err = get_context(&ctx) ?: job_init(&job, ctx, &options, NULL);
	if (err)
		return err;
	job.source = source_from_memory(text, len);
	job.spool_dir = dir;
	job.sink = sink_to_array(array);

	err = append_ids(array, &(uint32_t){ 0 }, 1) ?: job_run(&job);
	if (err)
		return err;
	if (job.result.nr_tokens > UINT32_MAX)
		return fail(-EOVERFLOW, "too many ids for a 32-bit count; split the text");
	array->id[0] = job.result.nr_tokens;
	return 0;
}

struct llama_tokenization_offload_result *offload_tokenization(const char *nvme_dev,
							       const char *mount_path,
							       const char *input_str,
							       size_t input_len)
{
	struct tok_ids array = {};
	int err;

	if (!nvme_dev || !mount_path || (!input_str && input_len))
		err = fail(-EINVAL, "offload_tokenization() was passed a null pointer");
	else
		err = check_device(nvme_dev, mount_path) ?:
		      tokenize(mount_path, input_str, input_len, &array);
	if (err) {
		free(array.id);
		errno = -err;
		return NULL;
	}
	return (struct llama_tokenization_offload_result *)array.id;
}

void llama_tokenization_offload_free(struct llama_tokenization_offload_result *result)
{
	free(result);
}
