// SPDX-License-Identifier: GPL-2.0
/*
 * A request that one command cannot do: a large or fragmented text, or one of
 * records.  It is cut into chunks.  One pass counts them, so that each knows
 * where its ids and its table entries go, and a second writes them.
 *
 * If the device can stage results, the first pass does so and the second commits
 * them.  The text may change between two pins, so if one of them is lost, all the
 * chunks are tokenized again.
 *
 * The steps of a stream (stream.c) take the place of the first pass.
 */
#include <linux/sizes.h>
#include <linux/slab.h>

#include "internal.h"

#define BPE_MAX_CHUNK	SZ_2M
#define BPE_PASS_DEPTH	8	/* commands in flight for one request */

/* A chunk's text and ids must fit in the extent lists even if no two blocks are adjacent. */
u32 bpe_chunk_size(const struct bpe_request *req)
{
	const struct bpe_ns *ns = req->link.ns;
	u32 block_size = i_blocksize(req->in.inode);

	if (req->out.inode)
		block_size = min(block_size, i_blocksize(req->out.inode));
	return min3((u32)BPE_MAX_CHUNK, ns->max_text / 4, ns->max_extents * (block_size / 8));
}

static u32 bpe_nr_chunks(const struct bpe_request *req)
{
	if (req->decode.codec)
		return req->decode.nr_chunks;
	return DIV_ROUND_UP_ULL(req->part.len, bpe_chunk_size(req)) ?: 1;
}

/**
 * struct bpe_pass - one pass over the chunks
 * @flags: the flags of its commands; without BPE_F_COUNT_ONLY they write
 * @out_pos: where the next chunk's ids go
 * @table_pos: where its table entries go
 * @cmds: a ring of the commands in flight
 */
struct bpe_pass {
	u32		flags;
	loff_t		out_pos;
	loff_t		table_pos;
	struct bpe_cmd	cmds[BPE_PASS_DEPTH];
};

static int bpe_chunk_start(struct bpe_request *req, struct bpe_pass *pass, u32 i,
			   enum bpe_reason *why)
{
	u64 skip = (u64)i * bpe_chunk_size(req);
	const struct bpe_chunk *chunk = &req->chunks[i];
	u64 ids_size = bpe_ids_size(pass->flags, chunk->count.tokens);
	struct bpe_range part = { req->part.pos + skip,
				  min_t(u64, bpe_chunk_size(req), req->part.len - skip) };
	struct bpe_range out = { pass->out_pos, ids_size };
	struct bpe_range table = { pass->table_pos, chunk->count.records * sizeof(__le32) };
	struct bpe_cmd *cmd = &pass->cmds[i % BPE_PASS_DEPTH];
	int err;

	if (pass->flags & BPE_NVME_F_COMMIT)
		err = bpe_commit_build(cmd, req, &chunk->handle, &out, table, pass->flags, why);
	else
		err = bpe_extended_build(cmd, req, part, &out, table, pass->flags, why);
	if (err)
		return err;
	pass->out_pos += ids_size;
	pass->table_pos += table.len;

	if (out.len < ids_size)
		err = bpe_fail(why, BPE_REASON_FRAGMENTED);
	else
		err = bpe_link_send(&req->link, cmd, why);
	if (err)
		bpe_cmd_free(cmd);
	return err;
}

static int bpe_chunk_finish(struct bpe_request *req, struct bpe_pass *pass, u32 i, bool retry,
			    enum bpe_reason *why)
{
	struct bpe_cmd *cmd = &pass->cmds[i % BPE_PASS_DEPTH];
	struct bpe_chunk *chunk = &req->chunks[i];
	struct bpe_count count = {};
	int err;

	err = bpe_extended_finish(req, cmd, retry, &count, why);
	if (!err && (pass->flags & BPE_F_COUNT_ONLY))
		*chunk = (struct bpe_chunk){ count, *bpe_cmd_handle(cmd) };
	bpe_cmd_free(cmd);
	if (err)
		return err;

	if (count.tokens != chunk->count.tokens || count.records != chunk->count.records)
		return bpe_fail(why, BPE_REASON_CHANGED);
	return 0;
}

/* Whether the request may do the work again after a pass that failed for @why. */
static bool bpe_may_start_over(enum bpe_reason why)
{
	return why == BPE_REASON_RESULT_LOST || why == BPE_REASON_CHANGED ||
	       why == BPE_REASON_FRAGMENTED;
}

/*
 * Returns only when no command is in flight, even after a failure.  If the request may
 * start over, no lost command can write any more either.
 */
static int bpe_run_pass(struct bpe_request *req, u32 flags, enum bpe_reason *why)
{
	u32 nr = bpe_nr_chunks(req), sent = 0, done = 0;
	struct bpe_pass *pass;
	int err = 0;

	pass = kzalloc(sizeof(*pass), GFP_KERNEL_ACCOUNT);
	if (!pass)
		return -ENOMEM;
	pass->flags = (req->args.flags & BPE_F_WIRE) | BPE_F_NO_HEADER | flags;
	pass->out_pos = req->room.pos + bpe_ids_size(req->args.flags, 0);
	pass->table_pos = bpe_table_pos(req);

	while (done < sent || (!err && sent < nr)) {
		if (!err && sent < nr && sent - done < BPE_PASS_DEPTH) {
			err = bpe_chunk_start(req, pass, sent, why);
			sent += !err;
		} else if (!err) {
			err = bpe_chunk_finish(req, pass, done++, true, why);
		} else {
			/* The first error is the one that is reported. */
			enum bpe_reason ignored = BPE_REASON_NONE;

			bpe_chunk_finish(req, pass, done++, false, &ignored);
		}
	}
	kfree(pass);

	/* The commands behind the one that failed may have been lost, and were not sent again. */
	if (!bpe_may_start_over(*why) || bpe_link_settled(&req->link))
		return err;
	if (!bpe_link_settle(&req->link))
		return bpe_fail(why, BPE_REASON_LINK);
	/* Their status must not hide that of a later failure. */
	req->link.status = 0;
	return err;
}

static int bpe_count_chunks(struct bpe_request *req, enum bpe_reason *why)
{
	req->chunks = kvcalloc(bpe_nr_chunks(req), sizeof(*req->chunks), GFP_KERNEL_ACCOUNT);
	if (!req->chunks)
		return -ENOMEM;
	req->staged = bpe_should_stage(req, 0);
	return bpe_run_pass(req, BPE_F_COUNT_ONLY | (req->staged ? BPE_NVME_F_STAGE : 0), why);
}

static int bpe_write_ids(struct bpe_request *req, enum bpe_reason *why)
{
	if (req->decode.codec)
		return bpe_run_pass(req, BPE_NVME_F_COMMIT, why);
	if (req->staged) {
		int err = bpe_run_pass(req, BPE_NVME_F_COMMIT, why);

		req->staged = false;
		if (!bpe_recover(why, BPE_REASON_RESULT_LOST))
			return err;
	}
	return bpe_run_pass(req, 0, why);
}

static int bpe_write_chunks(struct bpe_request *req, u64 prepared, enum bpe_reason *why)
{
	u32 i, nr = bpe_nr_chunks(req);
	struct bpe_count total = {};
	int err;

	for (i = 0; i < nr; i++) {
		total.tokens += req->chunks[i].count.tokens;
		total.records += req->chunks[i].count.records;
	}
	err = bpe_extended_count(req, total, prepared, why);
	if (err || req->pin.must_prepare || (req->args.flags & BPE_F_COUNT_ONLY))
		return err;

	return bpe_pin_write(req, req->out_bytes) ?:
	       bpe_header_invalidate(req, why) ?:
	       bpe_write_ids(req, why) ?:
	       bpe_header_commit(req, total.tokens, why);
}

int bpe_chunks_run(struct bpe_request *req, u64 prepared, enum bpe_reason *why)
{
	int err;

	/* Counts from an earlier pin are still valid unless the text has changed since. */
	if (req->chunks) {
		err = bpe_write_chunks(req, prepared, why);
		if (!bpe_recover(why, BPE_REASON_CHANGED))
			return err;
		kvfree(req->chunks);
	}
	return bpe_count_chunks(req, why) ?: bpe_write_chunks(req, prepared, why);
}

/* Writes what the steps of a stream have staged. */
int bpe_chunks_commit(struct bpe_request *req, enum bpe_reason *why)
{
	u64 prepared;

	return bpe_prepared_len(req, &prepared, why) ?: bpe_write_chunks(req, prepared, why);
}
