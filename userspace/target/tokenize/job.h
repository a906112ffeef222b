/* SPDX-License-Identifier: MIT */
/* A validated Tokenize command, in the base or the extended form. */
#ifndef TARGET_JOB_H
#define TARGET_JOB_H

#include <errno.h>
#include <linux/bpe_nvme.h>

#include "extents.h"
#include "segments.h"
#include "vocab.h"
#include "tokenizer/records.h"

#define MAX_TEXT	(32 * MiB)
#define MAX_RECORD_TEXT	(256 * MiB)
#define MAX_DEADLINE_MS	600000
/* The most ids whose count fits an entry with BPE_NVME_ENTRY_MORE. */
#define MAX_SEQUENCE_IDS (BPE_NVME_ENTRY_BLANK - BPE_NVME_ENTRY_MORE - 1)

/* The properties of the device that the meaning of a command depends on. */
struct job_device {
	struct vocab_set *vocabs;
	uint64_t max_staged;
	uint32_t stream_features;	/* BPE_NVME_FEAT_STREAMS and BPE_NVME_FEAT_PARQUET */
	const uint8_t *fence_id;	/* NULL unless hosts must fence their lost writes */
	bool read_only;
	bool base_only;

	/* These describe the command's namespace, and only the parser reads them. */
	uint64_t ns;			/* a number that no other namespace ever has */
	uint64_t nr_blocks;
	unsigned int block_shift;
	const uint8_t *ns_uuid;
};

struct span {
	uint64_t offset;
	uint64_t len;
};

/* The fields of this and the next are those of struct bpe_nvme_params. */
struct job_stream {
	uint32_t codec, user;
	uint64_t file_size, file_offset;
	uint64_t start, stop;
	uint8_t previous[BPE_NVME_HANDLE_SIZE];
};

struct job {
	uint64_t ns;			/* as in struct job_device */
	struct extent_list in, out;
	bool extended;
	uint32_t flags;
	uint64_t deadline;
	struct vocab *vocab;		/* a reference; NULL in a Commit */
	struct span text, part, result, report;
	uint32_t record_mode;
	uint32_t eod;
	size_t key_len;
	uint8_t key[BPE_NVME_MAX_KEY];
	uint8_t handle[BPE_NVME_HANDLE_SIZE];
	struct segment_list segments;
	struct job_stream stream;
};

int job_parse(const struct job_device *dev, const struct bpe_nvme_cmd *cmd, const uint8_t *data,
	      size_t len, uint64_t clock, struct job *job);
void job_free(struct job *job);

/* Whether the command is a Stage that names a handle.  This holds even if it was refused. */
static inline bool job_is_stage(const struct job *job)
{
	return job->flags & BPE_NVME_F_STAGE && !all_zero(job->handle, sizeof(job->handle));
}

static inline bool job_opens_stream(const struct job *job)
{
	return all_zero(job->stream.previous, sizeof(job->stream.previous));
}

static inline bool job_writes(const struct job *job)
{
	return job->report.len || !(job->flags & BPE_NVME_F_COUNT_ONLY);
}

static inline bool job_is_live(const struct job *job, uint64_t clock)
{
	return !job->extended || job->deadline - clock - 1 < MAX_DEADLINE_MS;
}

/*
 * These are not counted as errors: a host gets them when it asks for the clock or for
 * the size of its output, for a result that has been forgotten, or for one stream too many.
 */
static inline bool job_is_query_answer(const struct job *job, int err)
{
	return job->extended && (err == -EMSGSIZE || err == -ENOBUFS || err == -EBADR ||
				 err == -EBUSY || (err == -ETIME && !job->deadline));
}

#endif /* TARGET_JOB_H */
