// SPDX-License-Identifier: GPL-2.0
/* What must be checked in the caller's own context: arguments, files and limits. */
#include <linux/module.h>
#include <linux/sched/signal.h>
#include <linux/sizes.h>

#include "internal.h"

static unsigned int max_request = SZ_1G;
module_param(max_request, uint, 0644);
MODULE_PARM_DESC(max_request, "most bytes of text in a request");

static unsigned int base_max_request = SZ_64M;
module_param(base_max_request, uint, 0644);
MODULE_PARM_DESC(base_max_request, "the same for a base-only device, which gets it as one command");

static u64 bpe_max_request(const struct bpe_ns *ns)
{
	return ns->extended ? READ_ONCE(max_request) : READ_ONCE(base_max_request);
}

/* A result that is fetched comes from one command, whose window needs room after the part. */
static u32 bpe_max_to_memory(const struct bpe_ns *ns)
{
	if (!(ns->features & BPE_QUERY_STAGE))
		return 0;
	return min_t(u64, min(READ_ONCE(max_request), ns->max_text / 2), ns->max_staged_text);
}

static bool bpe_records_valid(const struct bpe_tokenize *args)
{
	if (args->pad3 || args->key_len > sizeof(args->key) ||
	    memchr_inv(args->key + args->key_len, 0, sizeof(args->key) - args->key_len) ||
	    (args->eod && !(args->flags & BPE_F_EOD)))
		return false;
	if (args->record_mode == BPE_NVME_RECORD_NONE)
		return !args->key_len && !(args->flags & BPE_F_RECORDS);
	return args->record_mode <= BPE_NVME_RECORD_JSONL && args->key_len;
}

static bool bpe_memory_valid(const struct bpe_tokenize *args)
{
	if (!(args->flags & BPE_F_TO_MEMORY))
		return !args->out_addr && !args->packed_hint;
	return !(args->flags & (BPE_F_COUNT_ONLY | BPE_F_U16)) && !args->record_mode &&
	       args->out_fd == -1 && !args->out_offset;
}

static bool bpe_segments_valid(const struct bpe_tokenize *args)
{
	if (!args->nr_segments)
		return !args->segments && !args->starts && !(args->flags & BPE_F_TEXT_AFTER);
	return (args->flags & (BPE_F_TO_MEMORY | BPE_F_COUNT_ONLY)) &&
	       !(args->flags & (BPE_F_SPECIAL | BPE_F_STRICT | BPE_F_U16)) && !args->record_mode &&
	       args->in_fd == -1 && !args->in_offset;
}

static int bpe_check_args(const struct bpe_tokenize *args, enum bpe_reason *why)
{
	if ((args->flags & ~BPE_F_ALL) || args->pad || args->pad2 || !bpe_records_valid(args) ||
	    !bpe_memory_valid(args) || !bpe_segments_valid(args))
		return bpe_fail(why, BPE_REASON_FLAGS);
	if ((args->flags & BPE_F_SPECIAL) && (args->flags & BPE_F_STRICT))
		return bpe_fail(why, BPE_REASON_FLAGS);
	if (!(args->flags & BPE_F_PART) && (args->part_offset || args->part_len))
		return bpe_fail(why, BPE_REASON_FLAGS);
	if ((args->flags & BPE_F_COUNT_ONLY) &&
	    (args->out_fd != -1 || args->out_offset || args->out_len))
		return bpe_fail(why, BPE_REASON_FLAGS);

	if (!bpe_range_fits(args->in_offset, args->in_len, LLONG_MAX) ||
	    !bpe_range_fits(args->out_offset, args->out_len, LLONG_MAX) ||
	    !bpe_range_fits(args->part_offset, args->part_len, args->in_len))
		return bpe_fail(why, BPE_REASON_RANGE);
	return 0;
}

static int bpe_check_decoding(const struct bpe_request *req, enum bpe_reason *why)
{
	const struct bpe_decoding *decode = &req->decode;
	const struct bpe_tokenize *args = &req->args;
	bool parquet = decode->codec == BPE_NVME_CODEC_PARQUET;

	if (decode->codec > BPE_NVME_CODEC_PARQUET || !(args->flags & BPE_F_SKIP_BAD) ||
	    (args->flags & (BPE_F_COUNT_ONLY | BPE_F_PART)) ||
	    (parquet ? args->record_mode != BPE_NVME_RECORD_JSONL : decode->stop))
		return bpe_fail(why, BPE_REASON_FLAGS);
	if (!decode->text_len || decode->start > LLONG_MAX ||
	    (parquet && decode->stop <= decode->start))
		return bpe_fail(why, BPE_REASON_RANGE);
	return 0;
}

static int bpe_check_features(const struct bpe_request *req, enum bpe_reason *why)
{
	const struct bpe_tokenize *args = &req->args;
	const struct bpe_ns *ns = req->link.ns;
	u32 needed = (args->flags & BPE_F_STRICT ? BPE_QUERY_STRICT : 0) |
		     (args->flags & BPE_F_TO_MEMORY ? BPE_QUERY_STAGE : 0) |
		     (args->flags & BPE_F_SEQUENCES ? BPE_QUERY_SEQUENCES : 0) |
		     (args->nr_segments ? BPE_QUERY_SEGMENTS : 0) |
		     (req->decode.codec ? BPE_QUERY_STREAMS : 0) |
		     (req->decode.codec == BPE_NVME_CODEC_PARQUET ? BPE_QUERY_PARQUET : 0);

	if (args->record_mode && !(ns->features & BPE_QUERY_RECORDS))
		return bpe_fail(why, BPE_REASON_NO_RECORDS);
	return needed & ~ns->features ? bpe_fail(why, BPE_REASON_NO_FEATURE) : 0;
}

/* Finds the namespace of the first input, and sets the text and the part. */
static int bpe_find_text(struct bpe_request *req, enum bpe_reason *why)
{
	const struct bpe_tokenize *args = &req->args;
	const struct bpe_ns *ns;
	int err;

	req->link.disk = bpe_file_disk(req->inputs);
	err = bpe_ns_get(req->link.disk, &req->link.ns, why) ?: bpe_check_features(req, why);
	if (err)
		return err;
	ns = req->link.ns;

	req->text = (struct bpe_range){ args->in_offset, args->in_len };
	if (req->decode.codec) {
		/* A stream that loses a result starts over, so leave room for other streams. */
		req->decode.text_len = min3(req->decode.text_len, bpe_max_request(ns),
					    ns->max_staged_text / 4);
		return req->decode.text_len ? 0 : bpe_fail(why, BPE_REASON_TOO_LARGE);
	}
	req->part = req->text;
	if (args->flags & BPE_F_PART)
		req->part = (struct bpe_range){ args->in_offset + args->part_offset,
						args->part_len };
	if (req->part.len > (bpe_fetches(args) ? bpe_max_to_memory(ns) : bpe_max_request(ns)))
		return bpe_fail(why, BPE_REASON_TOO_LARGE);
	return 0;
}

static u64 bpe_text_after_part(const struct bpe_request *req)
{
	return bpe_range_end(req->text) - bpe_range_end(req->part);
}

static int bpe_open_input(struct bpe_request *req, enum bpe_reason *why)
{
	u64 before, after;
	int err;

	req->span.file = &req->in;
	req->spans = &req->span;
	req->nr_spans = 1;
	req->inputs = &req->in;
	req->nr_inputs = 1;
	err = bpe_file_get(&req->in, req->args.in_fd, FMODE_READ, why) ?: bpe_find_text(req, why);
	if (err)
		return err;

	/* A decoder may ask for any part of its file. */
	if (req->decode.codec)
		return rw_verify_area(READ, req->in.file, &req->text.pos,
				      min_t(u64, req->text.len, SSIZE_MAX));

	before = min_t(u64, req->part.pos - req->text.pos, req->link.ns->cut_context);
	after = min_t(u64, bpe_text_after_part(req), bpe_max_window(req));
	req->window = (struct bpe_range){ req->part.pos - before, before + req->part.len + after };
	req->span.range = req->window;

	return rw_verify_area(READ, req->in.file, &req->window.pos,
			      min_t(u64, req->window.len, MAX_RW_COUNT));
}

static int bpe_open_segments(struct bpe_request *req, enum bpe_reason *why)
{
	int err = bpe_segments_import(req, why) ?: bpe_find_text(req, why);

	if (err)
		return err;
	req->window = req->text;
	if (req->window.len > bpe_max_to_memory(req->link.ns))
		return bpe_fail(why, BPE_REASON_TOO_LARGE);
	if ((req->args.flags & BPE_F_TEXT_AFTER) &&
	    bpe_text_after_part(req) < req->link.ns->cut_context)
		return bpe_fail(why, BPE_REASON_RANGE);
	return 0;
}

/* The worker does not inherit the caller's rlimits, so they are applied here. */
static u64 bpe_size_limit(const struct bpe_file *f)
{
	u64 limit = f->file->f_flags & O_LARGEFILE ? f->inode->i_sb->s_maxbytes : MAX_NON_LFS;
	unsigned long rlim = rlimit(RLIMIT_FSIZE);

	return rlim == RLIM_INFINITY ? limit : min_t(u64, limit, rlim);
}

static int bpe_open_output(struct bpe_request *req, enum bpe_reason *why)
{
	const struct bpe_tokenize *args = &req->args;
	u64 limit;
	int err;

	err = bpe_file_get(&req->out, args->out_fd, FMODE_WRITE, why);
	if (err)
		return err;
	if (req->out.inode == req->in.inode)
		return bpe_fail(why, BPE_REASON_SAME_FILE);
	if (bpe_file_disk(&req->out) != req->link.disk)
		return bpe_fail(why, BPE_REASON_CROSS_DEVICE);
	if (req->link.ns->features & BPE_QUERY_NO_WRITES)
		return bpe_fail(why, BPE_REASON_NO_WRITES);

	limit = bpe_size_limit(&req->out);
	if (args->out_offset > limit)
		return bpe_fail(why, BPE_REASON_FILE_LIMIT);
	req->room.pos = args->out_offset;
	req->room.len = min(args->out_len, limit - args->out_offset);

	return rw_verify_area(WRITE, req->out.file, &req->room.pos,
			      min_t(u64, req->room.len, MAX_RW_COUNT));
}

int bpe_validate(struct bpe_request *req, enum bpe_reason *why)
{
	int err;

	err = bpe_check_args(&req->args, why);
	if (!err && req->decode.codec)
		err = bpe_check_decoding(req, why);
	if (err)
		return err;
	err = req->args.nr_segments ? bpe_open_segments(req, why) : bpe_open_input(req, why);
	if (!err && !(req->args.flags & (BPE_F_COUNT_ONLY | BPE_F_TO_MEMORY)))
		err = bpe_open_output(req, why);
	if (!err && !req->link.ns->extended)
		err = bpe_base_check(req, why);
	return err;
}

int bpe_query(struct bpe_query *args, enum bpe_reason *why)
{
	struct bpe_file f = {};
	struct bpe_ns *ns;
	int err;

	args->features = 0;
	args->tokenize_flags = BPE_F_ALL;
	args->block_size = 0;
	args->max_request = 0;
	args->max_to_memory = 0;
	args->cut_context = 0;
	if (args->flags & ~BPE_QUERY_F_PIN)
		return bpe_fail(why, BPE_REASON_FLAGS);

	err = bpe_file_get(&f, args->fd, 0, why) ?: bpe_ns_get(bpe_file_disk(&f), &ns, why);
	if (!err) {
		args->features = ns->features;
		if (args->flags & BPE_QUERY_F_PIN)
			args->features |= bpe_lock_query(&f);
		args->block_size = 1U << ns->block_shift;
		args->max_request = bpe_max_request(ns);
		args->max_to_memory = bpe_max_to_memory(ns);
		args->cut_context = ns->cut_context;
		bpe_ns_put(ns);
	}
	if (f.inode && bpe_fence_pins(f.inode))
		args->features |= BPE_QUERY_UNFENCED;
	bpe_file_put(&f);
	return err;
}
