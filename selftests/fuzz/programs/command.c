// SPDX-License-Identifier: MIT
#include <errno.h>

#include "command.h"

static const uint8_t fence_id[BPE_NVME_FENCE_ID_SIZE] = { 1 };
static const uint8_t ns_uuid[16] = { 2 };

static struct vocab_set *generated_vocabs(void)
{
	static struct vocab_set set;
	struct vocab_list list = { .nr = NR_VOCABS };

	if (set.offered.nr)
		return &set;
	vocab_set_init(&set);
	for (unsigned int i = 0; i < NR_VOCABS; i++) {
		struct vocab *vocab = vocab_set_add(&set, generated_vocab(i));

		/* Use a fingerprint that is simple enough for a mutation to hit. */
		memset(vocab->info.fingerprint, 0, TOK_FINGERPRINT_SIZE);
		vocab->info.fingerprint[0] = i + 1;
		list.at[i].vocab = vocab;
	}
	vocab_set_offer(&set, &list);
	return &set;
}

static void set_up_device(const struct setup *setup, struct job_device *dev)
{
	uint32_t flags = le32toh(setup->flags);

	*dev = (struct job_device){
		.vocabs = generated_vocabs(),
		.nr_blocks = le64toh(setup->nr_blocks),
		.block_shift = flags & SETUP_4K ? 12 : 9,
		.max_staged = flags & SETUP_LITTLE_MEMORY ? 512 : MiB,
		.read_only = flags & SETUP_READ_ONLY,
		.fence_id = flags & SETUP_FENCE ? fence_id : NULL,
		.ns_uuid = ns_uuid,
		.base_only = flags & SETUP_BASE_ONLY,
	};
	if (flags & SETUP_STREAMS)
		dev->stream_features = BPE_NVME_FEAT_STREAMS |
				       (flags & SETUP_PARQUET ? BPE_NVME_FEAT_PARQUET : 0);
}

static size_t entry_offset(size_t list, size_t index)
{
	return list + sizeof(struct bpe_nvme_list) + index * sizeof(struct bpe_nvme_extent);
}

static struct bpe_nvme_extent entry(const uint8_t *data, size_t list, size_t index)
{
	struct bpe_nvme_extent wire;

	memcpy(&wire, data + entry_offset(list, index), sizeof(wire));
	return wire;
}

/* A total appears in three places, which mutations would seldom change together. */
static void fix_totals(uint8_t *data, size_t len, size_t offset, size_t nr, __le32 *claimed)
{
	struct bpe_nvme_list head = { .nr_extents = htole64(nr) };
	uint64_t total = 0;

	if (entry_offset(offset, nr) > len)
		return;
	for (size_t i = 0; i < nr; i++)
		total += le64toh(entry(data, offset, i).nr_blocks);
	head.nr_blocks = htole64(total);
	*claimed = htole32(total);
	memcpy(data + offset, &head, sizeof(head));
}

/* The list is the one that was sent, lies on the device, and is searched correctly. */
static void check_list(const struct job_device *dev, const struct extent_list *list,
		       const uint8_t *data, size_t offset)
{
	u128 position = 0;

	REQUIRE(list->nr <= BPE_NVME_MAX_EXTENTS);
	for (size_t i = 0; i < list->nr; i++) {
		const struct extent *e = &list->extents[i];
		struct bpe_nvme_extent wire = entry(data, offset, i);
		struct extent last;

		REQUIRE(e->lba == le64toh(wire.start) && e->nr_blocks == le64toh(wire.nr_blocks));
		REQUIRE(e->nr_blocks && (u128)e->lba + e->nr_blocks <= dev->nr_blocks);
		REQUIRE(extents_from(list, position).lba == e->lba);
		position += e->nr_blocks;
		last = extents_from(list, position - 1);
		REQUIRE(last.lba == e->lba + e->nr_blocks - 1 && last.nr_blocks == 1);
	}
	REQUIRE(position == list->nr_blocks);
}

static bool apart(u128 a, u128 a_len, u128 b, u128 b_len)
{
	return !a_len || !b_len || a + a_len <= b || b + b_len <= a;
}

static void check_apart(const struct extent *e, const struct extent *others, size_t nr)
{
	for (size_t i = 0; i < nr; i++)
		REQUIRE(apart(e->lba, e->nr_blocks, others[i].lba, others[i].nr_blocks));
}

static u128 span_end(struct span span)
{
	return (u128)span.offset + span.len;
}

static void check_records(const struct job *job, const struct bpe_nvme_params *p,
			  const uint8_t *data, size_t len)
{
	bool has_eod = job->flags & (BPE_NVME_F_EOD_BEFORE | BPE_NVME_F_EOD_AFTER);
	struct span key = { le32toh(p->key_offset), le32toh(p->key_len) };

	REQUIRE(job->record_mode == le32toh(p->record_mode) && job->eod == le32toh(p->eod));
	REQUIRE(job->eod < (has_eod ? job->vocab->info.nr_ids : 1));
	if (!job->record_mode) {
		REQUIRE(!(job->flags & (BPE_NVME_F_SKIP_BAD | BPE_NVME_F_SEQUENCES)));
		REQUIRE(!has_eod && !key.offset && !key.len);
		return;
	}
	REQUIRE(job->record_mode <= BPE_NVME_RECORD_JSONL);
	REQUIRE(key.len && key.len <= BPE_NVME_MAX_KEY && span_end(key) <= len);
	REQUIRE(job->key_len == key.len && !memcmp(job->key, data + key.offset, key.len));
}

/* The segments are those that were sent, lie in their sources, and are searched correctly. */
static void check_segments(const struct job *job, const struct bpe_nvme_params *p,
			   const uint8_t *data, size_t len, u128 in_size)
{
	const struct segment_list *list = &job->segments;
	u128 position = 0;

	REQUIRE(list->nr == le32toh(p->nr_segments) && list->nr <= BPE_NVME_MAX_SEGMENTS);
	if (!list->nr) {
		REQUIRE(!p->segments_offset && span_end(job->text) <= in_size);
		return;
	}
	for (size_t i = 0; i < list->nr; i++) {
		const struct segment *s = &list->at[i];
		struct bpe_nvme_segment wire;

		memcpy(&wire, data + le32toh(p->segments_offset) + i * sizeof(wire), sizeof(wire));
		REQUIRE(s->offset == le64toh(wire.offset) && s->len == le32toh(wire.len));
		REQUIRE(le32toh(wire.flags) ==
			s->literal * BPE_NVME_SEG_LITERAL + s->markup * BPE_NVME_SEG_MARKUP);
		REQUIRE(s->len && (u128)s->offset + s->len <= (s->literal ? len : in_size));
		REQUIRE(!s->literal ||
			!memcmp(list->literals + s->offset, data + s->offset, s->len));
		REQUIRE(s->position == position && segments_find(list, position) == i);
		position += s->len;
		REQUIRE(segments_find(list, position - 1) == i);
	}
	REQUIRE(!job->text.offset && job->text.len == position && !job->record_mode);
	REQUIRE(job->flags & BPE_NVME_F_STAGE && job->flags & BPE_NVME_F_COUNT_ONLY);
	REQUIRE(!(job->flags & (BPE_NVME_F_SPECIAL | BPE_NVME_F_STRICT)));
}

static void check_handle(const struct job *job, const struct bpe_nvme_params *p)
{
	REQUIRE(!memcmp(job->handle, p->handle, sizeof(p->handle)));
	REQUIRE(all_zero(p->handle, sizeof(p->handle)) ==
		!(job->flags & (BPE_NVME_F_STAGE | BPE_NVME_F_COMMIT)));
	REQUIRE(!(job->flags & BPE_NVME_F_STAGE) || !job->report.len);
	if (!(job->flags & BPE_NVME_F_COMMIT))
		return;
	REQUIRE((job->flags & ~(BPE_NVME_F_NO_HEADER | BPE_NVME_F_U16 | BPE_NVME_F_WILL_FENCE)) ==
		BPE_NVME_F_COMMIT);
	REQUIRE(!job->in.nr && !job->text.len && !job->record_mode && !job->segments.nr);
	REQUIRE(all_zero(p->vocab, sizeof(p->vocab)));
}

/* A step is the one that was sent, has a codec that is offered, and lies within its file. */
static void check_stream(const struct job_device *dev, const struct job *job,
			 const struct bpe_nvme_params *p)
{
	const uint32_t needed = BPE_NVME_F_STAGE | BPE_NVME_F_COUNT_ONLY | BPE_NVME_F_SKIP_BAD;
	const struct job_stream *s = &job->stream;

	REQUIRE(s->codec == le32toh(p->codec) && s->user == le32toh(p->user));
	REQUIRE(s->file_size == le64toh(p->file_size) && s->file_offset == le64toh(p->file_offset));
	REQUIRE(s->start == le64toh(p->start) && s->stop == le64toh(p->stop));
	REQUIRE(!memcmp(s->previous, p->previous, sizeof(p->previous)));
	if (!s->codec) {
		REQUIRE(all_zero((const uint8_t *)p + BPE_NVME_PARAMS_SIZE_V2,
				 BPE_NVME_PARAMS_SIZE_V3 - BPE_NVME_PARAMS_SIZE_V2));
		return;
	}
	REQUIRE(dev->stream_features && s->codec <= BPE_NVME_CODEC_PARQUET);
	if (s->codec == BPE_NVME_CODEC_PARQUET)
		REQUIRE(dev->stream_features & BPE_NVME_FEAT_PARQUET &&
			job->record_mode == BPE_NVME_RECORD_JSONL);
	else
		REQUIRE(!s->stop);
	REQUIRE((job->flags & needed) == needed && job->record_mode && !job->segments.nr);
	REQUIRE(!(job->flags & (BPE_NVME_F_TEXT_BEFORE | BPE_NVME_F_TEXT_AFTER)));
	REQUIRE((u128)s->file_offset + job->text.len <= s->file_size && job->text.len <= MAX_TEXT);
	REQUIRE(!job->part.offset && job->part.len && !job_writes(job));
}

/* The parameter block lies at @offset in the @len bytes of @data. */
static void check_params(const struct job_device *dev, const struct job *job, const uint8_t *data,
			 size_t len, size_t offset)
{
	struct bpe_nvme_params params = { 0 };

	memcpy(&params.size, data + offset, sizeof(params.size));
	REQUIRE(le32toh(params.size) >= BPE_NVME_PARAMS_SIZE_V1);
	memcpy(&params, data + offset, MIN(le32toh(params.size), sizeof(params)));
	check_records(job, &params, data, len);
	check_segments(job, &params, data, len, (u128)job->in.nr_blocks << dev->block_shift);
	check_handle(job, &params);
	check_stream(dev, job, &params);
	if (!all_zero(params.ns_uuid, sizeof(ns_uuid)))
		REQUIRE(dev->fence_id &&
			(!job->out.nr || !memcmp(params.ns_uuid, ns_uuid, sizeof(ns_uuid))));
	if (dev->fence_id)
		REQUIRE(!job->out.nr || !memcmp(params.fence_id, fence_id, sizeof(fence_id)));
	else
		REQUIRE(all_zero(params.fence_id, sizeof(params.fence_id)));
}

static void check_job(const struct job_device *dev, const struct job *job)
{
	u128 out_size = (u128)job->out.nr_blocks << dev->block_shift;

	for (size_t i = 0; i < job->out.nr; i++) {
		check_apart(&job->out.extents[i], job->out.extents, i);
		check_apart(&job->out.extents[i], job->in.extents, job->in.nr);
	}
	REQUIRE(job->segments.nr ||
		span_end(job->text) <= (u128)job->in.nr_blocks << dev->block_shift);
	REQUIRE(job->stream.codec || span_end(job->part) <= job->text.len);
	REQUIRE(span_end(job->result) <= out_size && span_end(job->report) <= out_size);
	REQUIRE(apart(job->result.offset, job->result.len, job->report.offset, job->report.len));
	REQUIRE(job->record_mode || job->flags & BPE_NVME_F_COMMIT || !job->report.len ||
		job->report.len >= sizeof(struct bpe_nvme_report));
	if (job->flags & BPE_NVME_F_WILL_FENCE)
		REQUIRE(dev->fence_id);
	else
		REQUIRE(!dev->fence_id || !job->out.nr);
	REQUIRE(!dev->read_only || (job->flags & BPE_NVME_F_COUNT_ONLY && !job->report.len));
	REQUIRE(!job->vocab == !!(job->flags & BPE_NVME_F_COMMIT));
	REQUIRE(!(job->flags & BPE_NVME_F_U16) || !job->vocab || job->vocab->info.nr_ids <= 1 << 16);
	if (job->extended) {
		REQUIRE(!dev->base_only && job->part.len <= MAX_TEXT);
		REQUIRE(job->text.len <= (job->record_mode ? MAX_RECORD_TEXT : MAX_TEXT));
		REQUIRE(job->deadline > DEVICE_CLOCK &&
			job->deadline <= DEVICE_CLOCK + MAX_DEADLINE_MS);
	}
}

bool parse_command(struct setup *setup, struct input *in, struct job_device *dev, struct job *job)
{
	struct bpe_nvme_cmd *cmd = &setup->cmd;
	size_t len = MIN(le16toh(setup->data_len), in->len);
	size_t out_list = le32toh(cmd->out_list_offset);
	uint8_t *data = repeat(*in, len);
	int err;

	*in = (struct input){ in->data + len, in->len - len };
	set_up_device(setup, dev);
	if (le32toh(setup->flags) & SETUP_FIX_TOTALS) {
		fix_totals(data, len, 0, le32toh(cmd->in_extents), &cmd->in_blocks);
		fix_totals(data, len, out_list, le32toh(cmd->out_extents), &cmd->out_blocks);
	}

	err = job_parse(dev, cmd, data, len, DEVICE_CLOCK, job);
	if (err) {
		REQUIRE(err < 0 && err != -ENOMEM);
		job_free(job);
	} else {
		check_list(dev, &job->in, data, 0);
		check_list(dev, &job->out, data, out_list);
		check_job(dev, job);
		if (job->extended)
			check_params(dev, job, data, len, le32toh(cmd->params_offset));
	}
	free(data);
	return !err;
}
