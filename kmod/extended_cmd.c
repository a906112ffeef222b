// SPDX-License-Identifier: GPL-2.0
/* One command in the extended form: building it, checking its answer, and sizing the result. */
#include "internal.h"

/* Reading one more extent costs the device about as much as tokenizing this many bytes. */
#define BPE_EXTENT_COST	SZ_1K

static_assert(BPE_F_SPECIAL == BPE_NVME_F_SPECIAL);
static_assert(BPE_F_NO_BOS == BPE_NVME_F_NO_BOS);
static_assert(BPE_F_COUNT_ONLY == BPE_NVME_F_COUNT_ONLY);
static_assert(BPE_F_NO_HEADER == BPE_NVME_F_NO_HEADER);
static_assert(BPE_F_U16 == BPE_NVME_F_U16);
static_assert(BPE_F_EOD_BEFORE == BPE_NVME_F_EOD_BEFORE);
static_assert(BPE_F_EOD_AFTER == BPE_NVME_F_EOD_AFTER);
static_assert(BPE_F_SKIP_BAD == BPE_NVME_F_SKIP_BAD);
static_assert(BPE_F_STRICT == BPE_NVME_F_STRICT);
static_assert(BPE_F_SEQUENCES == BPE_NVME_F_SEQUENCES);
static_assert(BPE_MAX_SEGMENTS == BPE_NVME_MAX_SEGMENTS);
static_assert(BPE_NO_START == BPE_NVME_NO_START);
static_assert(BPE_KEY_SIZE == BPE_NVME_MAX_KEY);
static_assert(BPE_VOCAB_SIZE == BPE_NVME_VOCAB_SIZE);
static_assert(sizeof(struct bpe_nvme_params) == BPE_NVME_PARAMS_SIZE_V4);

static unsigned int bpe_id_size(u32 flags)
{
	return flags & BPE_F_U16 ? sizeof(u16) : sizeof(u32);
}

/* The bytes of a result before its table. */
u64 bpe_ids_size(u32 flags, u64 nr_tokens)
{
	if (flags & BPE_F_COUNT_ONLY)
		return 0;
	return (flags & BPE_F_NO_HEADER ? 0 : BPE_NVME_HEADER_SIZE) +
	       nr_tokens * bpe_id_size(flags);
}

loff_t bpe_table_pos(const struct bpe_request *req)
{
	return round_up(req->room.pos + bpe_ids_size(req->args.flags, req->count.tokens),
			BPE_TABLE_ALIGN);
}

/* Where @range starts in its first block. */
static __le64 bpe_block_offset(const struct bpe_request *req, struct bpe_range range)
{
	return cpu_to_le64(range.len ? range.pos & ((1U << req->link.ns->block_shift) - 1) : 0);
}

static void bpe_set_text(struct bpe_cmd *cmd, const struct bpe_request *req,
			 struct bpe_range window, struct bpe_range part, u32 flags)
{
	cmd->slot.bytes = part.len;
	cmd->params->flags = cpu_to_le32(flags);
	memcpy(cmd->params->vocab, req->args.vocab, BPE_VOCAB_SIZE);
	cmd->params->text_offset = bpe_block_offset(req, window);
	cmd->params->text_len = cpu_to_le64(window.len);
	cmd->params->part_offset = cpu_to_le64(part.pos - window.pos);
	cmd->params->part_len = cpu_to_le64(part.len);
}

static void bpe_set_output(struct bpe_cmd *cmd, const struct bpe_request *req, struct bpe_range out)
{
	cmd->params->out_offset = bpe_block_offset(req, out);
	cmd->params->out_len = cpu_to_le64(out.len);
}

/* The key follows the parameters. */
static void bpe_set_records(struct bpe_cmd *cmd, const struct bpe_tokenize *args)
{
	u32 key_offset = le32_to_cpu(cmd->sqe.params_offset) + sizeof(*cmd->params);

	if (!args->record_mode)
		return;
	memcpy(cmd->data + key_offset, args->key, args->key_len);
	cmd->params->key_offset = cpu_to_le32(key_offset);
	cmd->params->key_len = cpu_to_le32(args->key_len);
	cmd->params->record_mode = cpu_to_le32(args->record_mode);
	cmd->params->eod = cpu_to_le32(args->eod);
}

/* Builds the command for @part, with as long a text window and as much of @out as it holds. */
int bpe_extended_build(struct bpe_cmd *cmd, const struct bpe_request *req, struct bpe_range part,
		       struct bpe_range *out, struct bpe_range table, u32 flags,
		       enum bpe_reason *why)
{
	const struct bpe_ns *ns = req->link.ns;
	struct bpe_range window;
	int err;

	window.pos = max_t(loff_t, req->window.pos, part.pos - ns->cut_context);
	window.len = min_t(u64, bpe_range_end(req->window) - window.pos, bpe_max_window(req));
	err = bpe_cmd_build(cmd, req, &window, out, table, req->args.key_len, why);
	if (err)
		return err;

	if (window.pos > req->text.pos)
		flags |= BPE_NVME_F_TEXT_BEFORE;
	if (bpe_range_end(window) < bpe_range_end(req->text)) {
		flags |= BPE_NVME_F_TEXT_AFTER;
		if (bpe_range_end(window) - bpe_range_end(part) < (loff_t)ns->cut_context) {
			bpe_cmd_free(cmd);
			return bpe_fail(why, BPE_REASON_FRAGMENTED);
		}
	}

	bpe_set_text(cmd, req, window, part, flags);
	bpe_set_output(cmd, req, *out);
	bpe_set_records(cmd, &req->args);
	return 0;
}

/* Builds the command for a text that is made of segments. */
int bpe_segments_build(struct bpe_cmd *cmd, const struct bpe_request *req, u32 flags,
		       enum bpe_reason *why)
{
	int err = bpe_cmd_build_segments(cmd, req, why);

	if (err)
		return err;
	if (req->args.flags & BPE_F_TEXT_AFTER)
		flags |= BPE_NVME_F_TEXT_AFTER;
	bpe_set_text(cmd, req, req->window, req->part, flags);
	/* The device reads every segment, however short the part is. */
	cmd->slot.bytes = max_t(u64, req->window.len,
				le32_to_cpu(cmd->sqe.in_extents) * BPE_EXTENT_COST);
	return 0;
}

/* Builds a command that asks for @wanted bytes of text from the stored bytes in the window. */
int bpe_stored_build(struct bpe_cmd *cmd, const struct bpe_request *req, u64 wanted, u32 flags,
		     enum bpe_reason *why)
{
	struct bpe_range window = req->window, none = {};
	int err = bpe_cmd_build(cmd, req, &window, &none, none, req->args.key_len, why);

	if (err)
		return err;
	bpe_set_text(cmd, req, window, (struct bpe_range){ window.pos, wanted }, flags);
	bpe_set_records(cmd, &req->args);
	return 0;
}

/* Builds the command that reads @len bytes into @data. */
void bpe_fetch_build(struct bpe_cmd *cmd, const struct bpe_ns *ns, const struct bpe_handle *handle,
		     void *data, u32 offset, u32 len, u32 flags)
{
	*cmd = (struct bpe_cmd){
		.fetch.opcode		= BPE_NVME_FETCH_OPCODE,
		.fetch.nsid		= cpu_to_le32(ns->nsid),
		.fetch.fetch_flags	= cpu_to_le32(flags),
		.fetch.offset		= cpu_to_le32(offset),
		.fetch.len		= cpu_to_le32(len),
		.data			= data,
		.data_len		= len,
		.slot.bytes		= len,
	};
	memcpy(cmd->fetch.handle, handle, sizeof(cmd->fetch.handle));
}

/* Builds the command that writes a staged result, with as much of @out as it holds. */
int bpe_commit_build(struct bpe_cmd *cmd, const struct bpe_request *req,
		     const struct bpe_handle *handle, struct bpe_range *out,
		     struct bpe_range table, u32 flags, enum bpe_reason *why)
{
	int err = bpe_cmd_build(cmd, req, &(struct bpe_range){}, out, table, 0, why);

	if (err)
		return err;
	flags &= BPE_NVME_F_NO_HEADER | BPE_NVME_F_U16;
	/* A short text's commands are all short, even if its ids are larger than it. */
	cmd->slot.bytes = min(out->len + table.len,
			      req->decode.codec ? bpe_max_text(req) : req->part.len);
	cmd->params->flags = cpu_to_le32(flags | BPE_NVME_F_COMMIT);
	*bpe_cmd_handle(cmd) = *handle;
	bpe_set_output(cmd, req, *out);
	return 0;
}

/* Whether the device should keep a result that does not fit in @prepared bytes. */
bool bpe_should_stage(const struct bpe_request *req, u64 prepared)
{
	const struct bpe_ns *ns = req->link.ns;

	return (ns->features & BPE_QUERY_STAGE) && req->room.len > prepared &&
	       req->part.len <= ns->max_staged_text;
}

/*
 * Waits for @cmd, checks that its answer is possible, and sets @count.  This also
 * succeeds with BPE_NVME_SC_TOO_SMALL, for which the device wrote nothing.
 */
int bpe_extended_finish(struct bpe_request *req, struct bpe_cmd *cmd, bool retry,
			struct bpe_count *count, enum bpe_reason *why)
{
	u32 flags = le32_to_cpu(cmd->params->flags);
	bool has_text = !(flags & BPE_NVME_F_COMMIT) && !bpe_cmd_is_step(cmd);
	u64 text_len = has_text ? le64_to_cpu(cmd->params->text_len) : bpe_max_text(req);
	int err = bpe_link_wait(&req->link, cmd, retry, why);
	bool too_small, fits;

	if (err)
		return err;
	too_small = cmd->status == BPE_NVME_SC_TOO_SMALL;
	if (too_small)
		count->tokens = div_u64(cmd->result - bpe_ids_size(flags, 0), bpe_id_size(flags));
	else if (cmd->result & BPE_NVME_RESULT_VALID)
		count->tokens = cmd->result & ~BPE_NVME_RESULT_VALID;
	else
		return bpe_fail(why, BPE_REASON_BAD_RESULT);

	if (!too_small && req->args.record_mode) {
		count->records = count->tokens >> BPE_NVME_RESULT_RECORDS_SHIFT;
		count->tokens = lower_32_bits(count->tokens);
	}
	if (count->tokens > bpe_max_tokens(text_len) || count->records > text_len)
		return bpe_fail(why, BPE_REASON_BAD_RESULT);
	fits = bpe_ids_size(flags, count->tokens) <= le64_to_cpu(cmd->params->out_len);
	return fits == too_small ? bpe_fail(why, BPE_REASON_BAD_RESULT) : 0;
}

/*
 * Records the result's size, and fails if the output cannot hold it.  If it
 * needs more than the @prepared bytes, this sets req->pin.must_prepare.
 */
int bpe_extended_count(struct bpe_request *req, struct bpe_count count, u64 prepared,
		       enum bpe_reason *why)
{
	u32 flags = req->args.flags;

	if (count.tokens > bpe_max_tokens(bpe_max_text(req)) || count.records > bpe_max_text(req))
		return bpe_fail(why, BPE_REASON_BAD_RESULT);
	if (bpe_ids_size(flags, 0) && count.tokens >= BPE_NVME_NO_RESULT)
		return bpe_fail(why, BPE_REASON_TOO_LARGE);

	req->count = count;
	req->out_bytes = bpe_ids_size(flags, count.tokens);
	if (count.records && !(flags & BPE_F_COUNT_ONLY))
		req->out_bytes = bpe_table_pos(req) - req->room.pos +
				 count.records * sizeof(__le32);

	if (req->out_bytes > req->args.out_len)
		return bpe_fail(why, BPE_REASON_TOO_SMALL);
	if (req->out_bytes > req->room.len)
		return bpe_fail(why, BPE_REASON_FILE_LIMIT);
	if (req->out_bytes > prepared)
		return bpe_prepare_later(req, prepared, why);
	return 0;
}
