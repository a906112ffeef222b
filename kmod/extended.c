// SPDX-License-Identifier: GPL-2.0
/*
 * Tokenizing with the extended form.
 *
 * A text that fits goes as one command, which gets whatever output is ready and
 * says how much it needs if that is too little.  A larger or more fragmented
 * text is cut into strides: one pass counts them, so that each knows where its
 * ids go, and a second writes them.  Either way no more of the output is readied
 * than the result takes, and a result that does not fit changes nothing.
 */
#include <linux/sizes.h>
#include <linux/slab.h>

#include "internal.h"

#define BPE_MAX_STRIDE	SZ_2M
#define BPE_DEPTH	8	/* commands in flight for one request */

/* Options pass from the ioctl to the wire as they are. */
#define BPE_F_WIRE	(BPE_F_SPECIAL | BPE_F_NO_BOS | BPE_F_COUNT_ONLY | BPE_F_NO_HEADER | \
			 BPE_F_U16)
static_assert(BPE_F_SPECIAL == BPE_NVME_F_SPECIAL);
static_assert(BPE_F_NO_BOS == BPE_NVME_F_NO_BOS);
static_assert(BPE_F_COUNT_ONLY == BPE_NVME_F_COUNT_ONLY);
static_assert(BPE_F_NO_HEADER == BPE_NVME_F_NO_HEADER);
static_assert(BPE_F_U16 == BPE_NVME_F_U16);
static_assert(BPE_VOCAB_SIZE == BPE_NVME_VOCAB_SIZE);
static_assert(sizeof(struct bpe_nvme_params) == BPE_NVME_PARAMS_SIZE_V1);

static unsigned int bpe_id_size(u32 flags)
{
	return flags & BPE_F_U16 ? sizeof(u16) : sizeof(u32);
}

static u64 bpe_result_size(u32 flags, u64 nr_tokens)
{
	if (flags & BPE_F_COUNT_ONLY)
		return 0;
	return (flags & BPE_F_NO_HEADER ? 0 : BPE_NVME_HEADER_SIZE) +
	       nr_tokens * bpe_id_size(flags);
}

/* Builds the command for @part, with as long a window and as much of @out as it holds. */
static int bpe_build(struct bpe_cmd *cmd, const struct bpe_request *req, struct bpe_range part,
		     struct bpe_range *out, u32 flags)
{
	const struct bpe_ns *ns = req->link.ns;
	u64 block_mask = (1U << ns->block_shift) - 1;
	struct bpe_range window;
	int err;

	window.pos = max_t(loff_t, req->window.pos, part.pos - ns->cut_context);
	window.len = min_t(u64, bpe_range_end(req->window) - window.pos, ns->max_text);
	err = bpe_cmd_build(cmd, req, &window, out);
	if (err)
		return err;

	if (window.pos > req->text.pos)
		flags |= BPE_NVME_F_TEXT_BEFORE;
	if (bpe_range_end(window) < bpe_range_end(req->text)) {
		flags |= BPE_NVME_F_TEXT_AFTER;
		if (bpe_range_end(window) - bpe_range_end(part) < (loff_t)ns->cut_context) {
			bpe_cmd_free(cmd);
			return BPE_REASON_FRAGMENTED;
		}
	}

	cmd->params->flags = cpu_to_le32(flags);
	memcpy(cmd->params->vocab, req->args.vocab, BPE_VOCAB_SIZE);
	cmd->params->text_offset = cpu_to_le64(window.len ? window.pos & block_mask : 0);
	cmd->params->text_len = cpu_to_le64(window.len);
	cmd->params->part_offset = cpu_to_le64(part.pos - window.pos);
	cmd->params->part_len = cpu_to_le64(part.len);
	cmd->params->out_offset = cpu_to_le64(out->len ? out->pos & block_mask : 0);
	cmd->params->out_len = cpu_to_le64(out->len);
	return 0;
}

/*
 * Waits for @cmd and believes its answer only if it can be true.  @count is set
 * on success, and with BPE_REASON_TOO_SMALL.
 */
static int bpe_finish(struct bpe_request *req, struct bpe_cmd *cmd, bool retry, u64 *count)
{
	u32 flags = le32_to_cpu(cmd->params->flags);
	int err = bpe_link_wait(req, cmd, retry);
	bool fits;

	if (!err && (cmd->result & BPE_NVME_RESULT_VALID))
		*count = cmd->result & ~BPE_NVME_RESULT_VALID;
	else if (err == BPE_REASON_TOO_SMALL)
		*count = div_u64(cmd->result - bpe_result_size(flags, 0), bpe_id_size(flags));
	else
		return err ?: BPE_REASON_BAD_RESULT;

	if (*count > bpe_max_tokens(le64_to_cpu(cmd->params->text_len)))
		return BPE_REASON_BAD_RESULT;
	fits = bpe_result_size(flags, *count) <= le64_to_cpu(cmd->params->out_len);
	return fits == !err ? err : BPE_REASON_BAD_RESULT;
}

/* Records the result's size, and says what stands between it and the output. */
static int bpe_set_count(struct bpe_request *req, u64 nr_tokens, u64 ready)
{
	u32 flags = req->args.flags;

	req->nr_tokens = nr_tokens;
	req->out_bytes = bpe_result_size(flags, nr_tokens);

	if (nr_tokens > bpe_max_tokens(req->window.len))
		return BPE_REASON_BAD_RESULT;
	if (bpe_result_size(flags, 0) && nr_tokens >= BPE_NVME_NO_RESULT)
		return BPE_REASON_TOO_LARGE;
	if (req->out_bytes > req->args.out_len)
		return BPE_REASON_TOO_SMALL;
	if (req->out_bytes > req->room.len)
		return BPE_REASON_FILE_LIMIT;
	return req->out_bytes > ready ? BPE_NOT_READY : 0;
}

/* Returns BPE_REASON_FRAGMENTED, with nothing written, if one command is not enough. */
static int bpe_run_whole(struct bpe_request *req, u64 ready)
{
	struct bpe_range out = { req->room.pos, ready };
	u32 flags = req->args.flags & BPE_F_WIRE;
	struct bpe_cmd cmd;
	u64 count = 0;
	int err;

	err = bpe_build(&cmd, req, req->part, &out, flags);
	if (err)
		return err;
	err = bpe_link_connect(&req->link) ?:
	      bpe_pin_write(req, out.len) ?:
	      bpe_link_send(&req->link, &cmd) ?:
	      bpe_finish(req, &cmd, true, &count);
	bpe_cmd_free(&cmd);

	if (!err)
		return bpe_set_count(req, count, ready);
	if (err == BPE_REASON_TOO_SMALL)
		return bpe_set_count(req, count, ready) ?: BPE_REASON_FRAGMENTED;
	return err;
}

/* Short enough that its text and its ids fit the lists even if no two blocks are adjacent. */
static u32 bpe_stride(const struct bpe_request *req)
{
	const struct bpe_ns *ns = req->link.ns;
	u32 block_size = i_blocksize(req->in.inode);

	if (req->out.inode)
		block_size = min(block_size, i_blocksize(req->out.inode));
	return min3((u32)BPE_MAX_STRIDE, ns->max_text / 4, ns->max_extents * (block_size / 8));
}

static u32 bpe_nr_strides(const struct bpe_request *req)
{
	return DIV_ROUND_UP_ULL(req->part.len, bpe_stride(req)) ?: 1;
}

/**
 * struct bpe_pass - one pass over the strides
 * @flags: of its commands; without BPE_F_COUNT_ONLY they write
 * @out_pos: where the next stride's ids go
 * @cmds: a ring of those in flight
 */
struct bpe_pass {
	u32		flags;
	loff_t		out_pos;
	struct bpe_cmd	cmds[BPE_DEPTH];
};

static int bpe_stride_start(struct bpe_request *req, struct bpe_pass *pass, u32 i)
{
	u64 skip = (u64)i * bpe_stride(req), slot = bpe_result_size(pass->flags, req->counts[i]);
	struct bpe_range part = { req->part.pos + skip,
				  min_t(u64, bpe_stride(req), req->part.len - skip) };
	struct bpe_range out = { pass->out_pos, slot };
	struct bpe_cmd *cmd = &pass->cmds[i % BPE_DEPTH];
	int err;

	err = bpe_build(cmd, req, part, &out, pass->flags);
	if (err)
		return err;
	pass->out_pos += slot;

	err = out.len < slot ? BPE_REASON_FRAGMENTED : bpe_link_send(&req->link, cmd);
	if (err)
		bpe_cmd_free(cmd);
	return err;
}

static int bpe_stride_finish(struct bpe_request *req, struct bpe_pass *pass, u32 i, bool retry)
{
	struct bpe_cmd *cmd = &pass->cmds[i % BPE_DEPTH];
	u64 count = 0;
	int err;

	err = bpe_finish(req, cmd, retry, &count);
	bpe_cmd_free(cmd);
	if (err && err != BPE_REASON_TOO_SMALL)
		return err;

	if (pass->flags & BPE_F_COUNT_ONLY)
		req->counts[i] = count;
	return count == req->counts[i] ? 0 : BPE_REASON_CHANGED;
}

/* Returns only when no command is in flight any more, also on failure. */
static int bpe_run_pass(struct bpe_request *req, u32 flags)
{
	u32 nr = bpe_nr_strides(req), sent = 0, done = 0;
	struct bpe_pass *pass;
	int err = 0;

	pass = kzalloc(sizeof(*pass), GFP_KERNEL_ACCOUNT);
	if (!pass)
		return -ENOMEM;
	pass->flags = (req->args.flags & BPE_F_WIRE) | BPE_F_NO_HEADER | flags;
	pass->out_pos = req->room.pos + bpe_result_size(req->args.flags, 0);

	while (done < sent || (!err && sent < nr)) {
		if (!err && sent < nr && sent - done < BPE_DEPTH) {
			err = bpe_stride_start(req, pass, sent);
			sent += !err;
		} else {
			int ret = bpe_stride_finish(req, pass, done++, !err);

			err = err ?: ret;
		}
	}
	kfree(pass);
	return err;
}

static int bpe_count_strides(struct bpe_request *req)
{
	req->counts = kvcalloc(bpe_nr_strides(req), sizeof(*req->counts), GFP_KERNEL_ACCOUNT);
	return req->counts ? bpe_run_pass(req, BPE_F_COUNT_ONLY) : -ENOMEM;
}

static int bpe_write_strides(struct bpe_request *req, u64 ready)
{
	bool header = bpe_result_size(req->args.flags, 0);
	u32 i, nr = bpe_nr_strides(req);
	u64 total = 0;
	int err;

	for (i = 0; i < nr; i++)
		total += req->counts[i];
	err = bpe_set_count(req, total, ready);
	if (err || (req->args.flags & BPE_F_COUNT_ONLY))
		return err;

	err = bpe_pin_write(req, req->out_bytes);
	if (!err && header)
		err = bpe_extent_set_count(&req->out, req->room.pos, BPE_NVME_NO_RESULT);
	if (!err)
		err = bpe_run_pass(req, 0);
	if (!err && header)
		err = bpe_extent_set_count(&req->out, req->room.pos, total);
	return err;
}

static int bpe_run_strides(struct bpe_request *req, u64 ready)
{
	int err;

	/* Counts from an earlier pin hold unless the text has changed since. */
	if (req->counts) {
		err = bpe_write_strides(req, ready);
		if (err != BPE_REASON_CHANGED || !bpe_link_settled(&req->link))
			return err;
		kvfree(req->counts);
	}
	return bpe_count_strides(req) ?: bpe_write_strides(req, ready);
}

int bpe_extended_run(struct bpe_request *req)
{
	u32 max_text = req->link.ns->max_text;
	u64 ready = 0;
	int err;

	if (req->out.file) {
		err = bpe_ready_len(req, &ready);
		if (err)
			return err;
	}

	if (!req->counts && (req->window.len <= max_text || req->part.len <= max_text / 2)) {
		err = bpe_run_whole(req, ready);
		if (err != BPE_REASON_FRAGMENTED)
			return err;
	}
	return bpe_run_strides(req, ready);
}
