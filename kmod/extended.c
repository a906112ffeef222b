// SPDX-License-Identifier: GPL-2.0
/*
 * Tokenizing with the extended form.
 *
 * A text that fits is sent as one command.  That command gets as much of the output
 * as is prepared.  If that is too little, the device says how much it needs, and stages
 * the result if it can, so that the next attempt only has to commit it.  Any other text
 * is sent in chunks (chunks.c).  Either way no more of the output is prepared than the
 * result takes, and a result that does not fit changes nothing.
 */
#include "internal.h"

static int bpe_build_whole(struct bpe_cmd *cmd, const struct bpe_request *req,
			   struct bpe_range *out, enum bpe_reason *why)
{
	u32 flags = req->args.flags & BPE_F_WIRE;
	const struct bpe_range no_table = {};

	if (req->staged)
		return bpe_commit_build(cmd, req, &req->handle, out, no_table, flags, why);
	if (bpe_should_stage(req, out->len))
		flags |= BPE_NVME_F_STAGE;
	return bpe_extended_build(cmd, req, req->part, out, no_table, flags, why);
}

/* Fails with BPE_REASON_FRAGMENTED, with nothing written, if one command is not enough. */
static int bpe_send_whole(struct bpe_request *req, u64 prepared, enum bpe_reason *why)
{
	struct bpe_range out = { req->room.pos, prepared };
	struct bpe_count count = {};
	struct bpe_cmd cmd;
	int err;

	err = bpe_build_whole(&cmd, req, &out, why);
	if (err)
		return err;
	err = bpe_pin_write(req, out.len) ?:
	      bpe_link_send(&req->link, &cmd, why) ?:
	      bpe_extended_finish(req, &cmd, true, &count, why) ?:
	      bpe_extended_count(req, count, prepared, why);
	req->handle = *bpe_cmd_handle(&cmd);
	req->staged = !err && req->pin.must_prepare &&
		      (le32_to_cpu(cmd.params->flags) & (BPE_NVME_F_STAGE | BPE_NVME_F_COMMIT));
	bpe_cmd_free(&cmd);
	if (err || req->pin.must_prepare)
		return err;

	/* Enough of the output is prepared, but the command's list could not hold all of it. */
	if (cmd.status == BPE_NVME_SC_TOO_SMALL)
		return bpe_fail(why, BPE_REASON_FRAGMENTED);
	return 0;
}

/* If the device has lost the staged result, the text is tokenized again. */
static int bpe_run_whole(struct bpe_request *req, u64 prepared, enum bpe_reason *why)
{
	bool commits = req->staged;
	int err = bpe_send_whole(req, prepared, why);

	if (commits && bpe_recover(why, BPE_REASON_RESULT_LOST))
		err = bpe_send_whole(req, prepared, why);
	return err;
}

static bool bpe_may_run_whole(const struct bpe_request *req)
{
	u32 max_text = req->link.ns->max_text;

	if (req->chunks || req->args.record_mode)
		return false;
	/* The device would not flush between the ids and the count. */
	if (bpe_header_is_synced(req))
		return false;
	/* Set-id bits are cleared before the device may write, which must be after any refusal. */
	if (req->out.file && is_sxid(req->out.inode->i_mode))
		return false;
	return req->window.len <= max_text || req->part.len <= max_text / 2;
}

int bpe_extended_run(struct bpe_request *req, enum bpe_reason *why)
{
	u64 prepared = 0;
	int err;

	if (req->out.file) {
		err = bpe_prepared_len(req, &prepared, why);
		if (err)
			return err;
	}

	if (bpe_may_run_whole(req)) {
		err = bpe_run_whole(req, prepared, why);
		if (!bpe_recover(why, BPE_REASON_FRAGMENTED))
			return err;
	}
	return bpe_chunks_run(req, prepared, why);
}
