// SPDX-License-Identifier: GPL-2.0
/*
 * Tokenizing on a device that knows only the base form.  It takes whole blocks
 * and no options, stops at a NUL, and fails by silently writing nothing.
 */
#include "internal.h"

/* Refuses the requests that the device would get wrong without reporting it. */
int bpe_base_check(const struct bpe_request *req, enum bpe_reason *why)
{
	const struct bpe_tokenize *args = &req->args;
	unsigned int block_size = 1U << req->link.ns->block_shift;

	if ((args->flags & ~BPE_F_NO_NUL) != BPE_F_SPECIAL ||
	    memchr_inv(args->vocab, 0, sizeof(args->vocab)))
		return bpe_fail(why, BPE_REASON_BASE_OPTIONS);
	if (!IS_ALIGNED(args->in_offset | args->out_offset, block_size) ||
	    args->out_len < block_size)
		return bpe_fail(why, BPE_REASON_BASE_ALIGNMENT);
	if (req->room.len < block_size)
		return bpe_fail(why, BPE_REASON_FILE_LIMIT);
	return args->flags & BPE_F_NO_NUL ? 0 : bpe_fail(why, BPE_REASON_BASE_NUL);
}

/* A text that ends inside a block needs a NUL after it, as at the end of a file. */
static int bpe_base_check_end(const struct bpe_request *req, enum bpe_reason *why)
{
	loff_t end = bpe_range_end(req->text);
	u8 next;
	int err;

	if (IS_ALIGNED(end, 1U << req->link.ns->block_shift))
		return 0;
	err = bpe_extent_read(&req->in, end, &next, 1, why);
	if (err)
		return err;
	return next ? bpe_fail(why, BPE_REASON_BASE_ALIGNMENT) : 0;
}

static int bpe_base_result(struct bpe_request *req, struct bpe_range out, enum bpe_reason *why)
{
	__le32 header;
	int err;

	err = bpe_extent_read(&req->out, out.pos, &header, sizeof(header), why);
	if (err)
		return err;
	req->count.tokens = le32_to_cpu(header);
	req->out_bytes = sizeof(header) + req->count.tokens * sizeof(u32);

	if (req->count.tokens == BPE_NVME_NO_RESULT)
		return bpe_fail(why, req->room.len < req->args.out_len ? BPE_REASON_FILE_LIMIT :
				     BPE_REASON_BASE_NO_RESULT);
	if (req->out_bytes > out.len || req->count.tokens > bpe_max_tokens(req->text.len))
		return bpe_fail(why, BPE_REASON_BAD_RESULT);
	return 0;
}

static int bpe_base_send(struct bpe_request *req, struct bpe_range room, enum bpe_reason *why)
{
	struct bpe_range in = req->text, out = room;
	struct bpe_cmd cmd;
	int err;

	err = bpe_cmd_build(&cmd, req, &in, &out, (struct bpe_range){}, 0, why);
	if (err)
		return err;
	if (in.len < req->text.len || out.len < room.len)
		err = bpe_fail(why, BPE_REASON_FRAGMENTED);
	else
		err = bpe_link_connect(&req->link, why) ?:
		      bpe_pin_write(req, out.len) ?:
		      bpe_header_invalidate(req, why) ?:
		      bpe_link_send(&req->link, &cmd, why) ?:
		      bpe_link_wait(&req->link, &cmd, true, why);
	bpe_cmd_free(&cmd);
	return err;
}

int bpe_base_run(struct bpe_request *req, enum bpe_reason *why)
{
	struct bpe_range room = bpe_result_room(req);
	u64 prepared;
	int err;

	/* The device's byte totals are 32-bit. */
	room.len = round_down(min_t(u64, room.len, U32_MAX), 1U << req->link.ns->block_shift);

	err = bpe_base_check_end(req, why) ?: bpe_prepared_len(req, &prepared, why);
	if (err)
		return err;
	if (prepared < room.len) {
		req->out_bytes = room.len;
		return bpe_prepare_later(req, prepared, why);
	}

	/*
	 * If the output is too small, bpe-target says so and a base-only device is
	 * silent.  Neither gives the size, and both leave the count invalid.
	 */
	return bpe_base_send(req, room, why) ?: bpe_base_result(req, room, why);
}
