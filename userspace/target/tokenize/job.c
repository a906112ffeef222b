// SPDX-License-Identifier: MIT
#include <assert.h>
#include <errno.h>
#include <string.h>

#include "job.h"

#define EOD_FLAGS	(BPE_NVME_F_EOD_BEFORE | BPE_NVME_F_EOD_AFTER)
#define RECORD_FLAGS	(EOD_FLAGS | BPE_NVME_F_SKIP_BAD | BPE_NVME_F_SEQUENCES)
#define MATCH_FLAGS	(BPE_NVME_F_SPECIAL | BPE_NVME_F_STRICT)
#define HANDLE_FLAGS	(BPE_NVME_F_STAGE | BPE_NVME_F_COMMIT)
#define WINDOW_FLAGS	(BPE_NVME_F_TEXT_BEFORE | BPE_NVME_F_TEXT_AFTER)
#define KNOWN_FLAGS	(BPE_NVME_F_NO_BOS | BPE_NVME_F_COUNT_ONLY | BPE_NVME_F_NO_HEADER | \
			 BPE_NVME_F_U16 | WINDOW_FLAGS | RECORD_FLAGS | MATCH_FLAGS | \
			 HANDLE_FLAGS | BPE_NVME_F_WILL_FENCE)
#define COMMIT_FLAGS	(BPE_NVME_F_COMMIT | BPE_NVME_F_NO_HEADER | BPE_NVME_F_U16 | \
			 BPE_NVME_F_WILL_FENCE)
#define SEGMENT_FLAGS	(BPE_NVME_F_STAGE | BPE_NVME_F_COUNT_ONLY)
#define STEP_FLAGS	(BPE_NVME_F_STAGE | BPE_NVME_F_COUNT_ONLY | BPE_NVME_F_SKIP_BAD)

static_assert(BPE_NVME_MAX_KEY <= TOK_MAX_KEY, "the tokenizer takes every key");

static int parse_lists(const struct job_device *dev, const struct bpe_nvme_cmd *cmd,
		       const uint8_t *data, size_t len, struct job *job)
{
	const struct extent_claim in = {
		.nr_extents = le32toh(cmd->in_extents),
		.nr_blocks = le32toh(cmd->in_blocks),
	};
	const struct extent_claim out = {
		.offset = le32toh(cmd->out_list_offset),
		.nr_extents = le32toh(cmd->out_extents),
		.nr_blocks = le32toh(cmd->out_blocks),
	};
	int err;

	if (cmd->in_list_offset)
		return -EINVAL;
	err = extents_parse(data, len, &in, dev->nr_blocks, &job->in);
	if (err)
		return err;
	err = extents_parse(data, len, &out, dev->nr_blocks, &job->out);
	if (err)
		return err;
	return extents_check_overlap(&job->in, &job->out);
}

static int parse_base(const struct job_device *dev, const struct bpe_nvme_cmd *cmd,
		      const uint8_t *data, size_t len, struct job *job)
{
	/* A base-only device keeps its byte totals in 32 bits. */
	uint64_t mask = dev->base_only ? UINT32_MAX : UINT64_MAX;
	int err = parse_lists(dev, cmd, data, len, job);

	if (err)
		return err;
	job->flags = BPE_NVME_F_SPECIAL;
	job->text.len = (job->in.nr_blocks << dev->block_shift) & mask;
	job->part.len = job->text.len;
	job->result.len = (job->out.nr_blocks << dev->block_shift) & mask;
	return dev->read_only || (dev->fence_id && job->out.nr) ? -EROFS : 0;
}

/* @params starts zeroed, which is the value of the fields that an older host leaves out. */
static int copy_params(const uint8_t *data, size_t len, size_t offset,
		       struct bpe_nvme_params *params)
{
	size_t size, known;

	if (offset % 8 || !range_within(offset, BPE_NVME_PARAMS_SIZE_V1, len))
		return -EINVAL;
	memcpy(&params->size, data + offset, sizeof(params->size));
	size = le32toh(params->size);
	if (size < BPE_NVME_PARAMS_SIZE_V1 || !range_within(offset, size, len))
		return -EINVAL;

	known = MIN(size, sizeof(*params));
	memcpy(params, data + offset, known);
	return all_zero(data + offset + known, size - known) ? 0 : -EINVAL;
}

static bool span_within(struct span span, uint64_t size)
{
	return range_within(span.offset, span.len, size);
}

static bool input_is_valid(const struct job *job, uint64_t size)
{
	if (job->flags & BPE_NVME_F_COMMIT && size)
		return false;
	if (job->segments.nr ? job->text.offset || job->text.len != job->segments.len :
			       !span_within(job->text, size))
		return false;
	if (job->stream.codec)
		return range_within(job->stream.file_offset, job->text.len, job->stream.file_size) &&
		       job->text.len <= MAX_TEXT && !job->part.offset && job->part.len &&
		       job->part.len <= MAX_TEXT;
	if (!span_within(job->part, job->text.len))
		return false;
	if (job->text.len > (job->record_mode ? MAX_RECORD_TEXT : MAX_TEXT) ||
	    job->part.len > MAX_TEXT)
		return false;
	if (job->flags & BPE_NVME_F_TEXT_BEFORE && job->part.offset < TOK_CUT_CONTEXT)
		return false;
	return !(job->flags & BPE_NVME_F_TEXT_AFTER) ||
	       job->text.len - job->part.offset - job->part.len >= TOK_CUT_CONTEXT;
}

static bool output_is_valid(const struct job *job, uint64_t size)
{
	if (job->flags & BPE_NVME_F_COUNT_ONLY && (job->result.offset || job->result.len))
		return false;
	return span_within(job->result, size) && span_within(job->report, size) &&
	       !ranges_overlap(job->result.offset, job->result.len,
			       job->report.offset, job->report.len);
}

/* A stream that is open goes on with its vocabulary, even if that has been withdrawn. */
static int choose_vocab(const struct job_device *dev, const uint8_t *fingerprint, struct job *job)
{
	uint32_t nr_ids;

	job->vocab = vocab_find(dev->vocabs, fingerprint, !job_opens_stream(job));
	if (!job->vocab)
		return -ENOKEY;
	job->vocab->nr_commands++;
	nr_ids = job->vocab->info.nr_ids;
	if (job->flags & BPE_NVME_F_U16 && nr_ids > UINT16_MAX + 1)
		return -EOVERFLOW;
	return job->flags & EOD_FLAGS && job->eod >= nr_ids ? -EINVAL : 0;
}

static void decode_params(const struct bpe_nvme_params *p, struct job *job)
{
	job->extended = true;
	job->flags = le32toh(p->flags);
	job->deadline = le64toh(p->deadline);
	job->text = (struct span){ le64toh(p->text_offset), le64toh(p->text_len) };
	job->part = (struct span){ le64toh(p->part_offset), le64toh(p->part_len) };
	job->result = (struct span){ le64toh(p->out_offset), le64toh(p->out_len) };
	job->report = (struct span){ le64toh(p->report_offset), le64toh(p->report_len) };
	job->record_mode = le32toh(p->record_mode);
	job->eod = le32toh(p->eod);
	memcpy(job->handle, p->handle, sizeof(job->handle));
	job->stream = (struct job_stream){
		.codec = le32toh(p->codec),
		.user = le32toh(p->user),
		.file_size = le64toh(p->file_size),
		.file_offset = le64toh(p->file_offset),
		.start = le64toh(p->start),
		.stop = le64toh(p->stop),
	};
	memcpy(job->stream.previous, p->previous, sizeof(p->previous));
}

static bool flags_are_valid(const struct bpe_nvme_params *p, const struct job *job)
{
	bool has_handle = !all_zero(job->handle, sizeof(job->handle));

	if (job->flags & ~KNOWN_FLAGS || (job->flags & MATCH_FLAGS) == MATCH_FLAGS ||
	    has_handle != !!(job->flags & HANDLE_FLAGS))
		return false;
	if (job->flags & BPE_NVME_F_STAGE && job->report.len)
		return false;
	if (p->nr_segments &&
	    ((job->flags & (SEGMENT_FLAGS | MATCH_FLAGS)) != SEGMENT_FLAGS || job->record_mode))
		return false;
	return !(job->flags & BPE_NVME_F_COMMIT) ||
	       (!(job->flags & ~COMMIT_FLAGS) && !job->record_mode &&
		all_zero(p->vocab, sizeof(p->vocab)));
}

/* SKIP_BAD implies a record mode, which rules out segments. */
static bool stream_is_valid(const struct job_device *dev, const struct job *job)
{
	const struct job_stream *stream = &job->stream;

	if (!stream->codec)
		return all_zero((const uint8_t *)stream, sizeof(*stream));
	if ((job->flags & (STEP_FLAGS | WINDOW_FLAGS)) != STEP_FLAGS)
		return false;
	if (stream->codec == BPE_NVME_CODEC_PARQUET)
		return dev->stream_features & BPE_NVME_FEAT_PARQUET &&
		       job->record_mode == BPE_NVME_RECORD_JSONL;
	return dev->stream_features & BPE_NVME_FEAT_STREAMS && !stream->stop &&
	       (stream->codec == BPE_NVME_CODEC_GZIP || stream->codec == BPE_NVME_CODEC_ZSTD);
}

static int check_fence(const struct job_device *dev, const struct bpe_nvme_params *p,
		       const struct job *job)
{
	bool will_fence = job->flags & BPE_NVME_F_WILL_FENCE;
	bool names_ns = !all_zero(p->ns_uuid, sizeof(p->ns_uuid));

	if (!dev->fence_id)
		return will_fence || names_ns || !all_zero(p->fence_id, sizeof(p->fence_id)) ?
		       -EINVAL : 0;
	if (!job->out.nr)
		return 0;
	if (!will_fence || memcmp(p->fence_id, dev->fence_id, sizeof(p->fence_id)) != 0)
		return -EROFS;
	/* A host that has just reconnected may still mean the disk that had this nsid before. */
	return names_ns && memcmp(p->ns_uuid, dev->ns_uuid, sizeof(p->ns_uuid)) != 0 ? -ENXIO : 0;
}

static int parse_records(const struct bpe_nvme_params *p, const uint8_t *data, size_t len,
			 struct job *job)
{
	struct span key = { le32toh(p->key_offset), le32toh(p->key_len) };

	if (job->eod && !(job->flags & EOD_FLAGS))
		return -EINVAL;
	if (job->record_mode == BPE_NVME_RECORD_NONE)
		return job->flags & RECORD_FLAGS || key.offset || key.len ? -EINVAL : 0;
	if (job->record_mode != BPE_NVME_RECORD_SEPARATOR &&
	    job->record_mode != BPE_NVME_RECORD_JSONL)
		return -EINVAL;
	if (!key.len || key.len > sizeof(job->key) || !span_within(key, len))
		return -EINVAL;
	memcpy(job->key, data + key.offset, key.len);
	job->key_len = key.len;
	return 0;
}

static int parse_extended(const struct job_device *dev, const struct bpe_nvme_cmd *cmd,
			  const uint8_t *data, size_t len, uint64_t clock, struct job *job)
{
	struct bpe_nvme_params params = { 0 };
	int err = copy_params(data, len, le32toh(cmd->params_offset), &params);

	/* Even a Stage that is refused must give its handle, so that its Fetch can be ended. */
	decode_params(&params, job);
	if (err || !flags_are_valid(&params, job) || !stream_is_valid(dev, job))
		return -EINVAL;
	err = parse_records(&params, data, len, job);
	if (err)
		return err;
	if (!job_is_live(job, clock))
		return -ETIME;

	err = parse_lists(dev, cmd, data, len, job);
	if (!err)
		err = segments_parse(data, len, le32toh(params.segments_offset),
				     le32toh(params.nr_segments),
				     job->in.nr_blocks << dev->block_shift, &job->segments);
	if (err)
		return err;
	if (!input_is_valid(job, job->in.nr_blocks << dev->block_shift) ||
	    !output_is_valid(job, job->out.nr_blocks << dev->block_shift))
		return -EINVAL;
	err = check_fence(dev, &params, job);
	if (err)
		return err;
	if (dev->read_only && job_writes(job))
		return -EROFS;
	/* The rest depends on the staged result. */
	if (job->flags & BPE_NVME_F_COMMIT)
		return 0;
	if (!job->record_mode && job->report.len &&
	    job->report.len < sizeof(struct bpe_nvme_report))
		return -ENOBUFS;
	return choose_vocab(dev, params.vocab, job);
}

/* @job keeps no pointer into @data.  Call job_free() whatever this returns. */
int job_parse(const struct job_device *dev, const struct bpe_nvme_cmd *cmd, const uint8_t *data,
	      size_t len, uint64_t clock, struct job *job)
{
	*job = (struct job){ .ns = dev->ns };
	if (dev->base_only || (!cmd->form && !cmd->params_offset))
		return parse_base(dev, cmd, data, len, job) ?: choose_vocab(dev, NULL, job);
	if (le32toh(cmd->form) == BPE_NVME_EXTENDED)
		return parse_extended(dev, cmd, data, len, clock, job);
	return -EINVAL;
}

void job_free(struct job *job)
{
	extents_free(&job->in);
	extents_free(&job->out);
	segments_free(&job->segments);
	vocab_put(job->vocab);
	job->vocab = NULL;
}
