// SPDX-License-Identifier: GPL-2.0
/* Copying in a text that is made of segments, and opening its files, as the caller. */
#include <linux/file.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "internal.h"

static int bpe_check_segment(const struct bpe_segment *seg, enum bpe_reason *why)
{
	bool literal = seg->flags & BPE_SEG_LITERAL;

	if ((seg->flags & ~(BPE_SEG_LITERAL | BPE_SEG_MARKUP)) || seg->pad ||
	    (literal && seg->fd != -1))
		return bpe_fail(why, BPE_REASON_FLAGS);
	if (!seg->len || (!literal && !bpe_range_fits(seg->offset, seg->len, LLONG_MAX)))
		return bpe_fail(why, BPE_REASON_RANGE);
	return 0;
}

/* Checks the segments as a whole, and makes room for them. */
static int bpe_segments_alloc(struct bpe_request *req, const struct bpe_segment *segs, u32 nr,
			      enum bpe_reason *why)
{
	u64 len = 0, literals_len = 0;
	u32 i;

	for (i = 0; i < nr; i++) {
		int err = bpe_check_segment(&segs[i], why);

		if (err)
			return err;
		len += segs[i].len;
		if (segs[i].flags & BPE_SEG_LITERAL)
			literals_len += segs[i].len;
	}
	if (len != req->args.in_len)
		return bpe_fail(why, BPE_REASON_RANGE);
	/* Only a file tells which device is meant. */
	if (len == literals_len)
		return bpe_fail(why, BPE_REASON_IN_FD);
	if (literals_len > BPE_MAX_LITERAL)
		return bpe_fail(why, BPE_REASON_SEGMENT_LIMIT);

	req->inputs = kcalloc(BPE_MAX_FILES, sizeof(*req->inputs), GFP_KERNEL_ACCOUNT);
	req->spans = kvcalloc(nr, sizeof(*req->spans), GFP_KERNEL_ACCOUNT);
	req->literals = kvmalloc(literals_len, GFP_KERNEL_ACCOUNT);
	return req->inputs && req->spans && req->literals ? 0 : -ENOMEM;
}

/* Sets span->file.  An inode becomes an input only once, since it can be locked only once. */
static int bpe_find_input(struct bpe_request *req, struct file *file, struct bpe_span *span,
			  enum bpe_reason *why)
{
	struct bpe_file *f;
	int err;

	bpe_for_each_input(f, req) {
		if (f->inode == file_inode(file)) {
			span->file = f;
			return 0;
		}
	}
	if (req->nr_inputs == BPE_MAX_FILES)
		return bpe_fail(why, BPE_REASON_SEGMENT_LIMIT);

	f = &req->inputs[req->nr_inputs++];
	f->file = get_file(file);
	span->file = f;
	err = bpe_file_open(f, FMODE_READ, why);
	if (!err && bpe_file_disk(f) != bpe_file_disk(req->inputs))
		err = bpe_fail(why, BPE_REASON_CROSS_DEVICE);
	return err;
}

/* Each descriptor must allow the read, whichever other one names the same inode. */
static int bpe_import_range(struct bpe_request *req, const struct bpe_segment *seg,
			    struct bpe_span *span, enum bpe_reason *why)
{
	struct file *file = fget(seg->fd);
	int err;

	if (!file)
		return bpe_fail(why, BPE_REASON_IN_FD);
	span->range = (struct bpe_range){ seg->offset, seg->len };
	if (file->f_mode & FMODE_READ)
		err = bpe_find_input(req, file, span, why) ?:
		      rw_verify_area(READ, file, &span->range.pos,
				     min_t(u64, seg->len, MAX_RW_COUNT));
	else
		err = bpe_fail(why, BPE_REASON_IN_FD);
	fput(file);
	return err;
}

static int bpe_import_literal(struct bpe_request *req, const struct bpe_segment *seg,
			      struct bpe_span *span)
{
	void *to = req->literals + req->literals_len;

	span->range = (struct bpe_range){ req->literals_len, seg->len };
	req->literals_len += seg->len;
	return copy_from_user(to, u64_to_user_ptr(seg->offset), seg->len) ? -EFAULT : 0;
}

/* Sets the request's inputs, spans and literals.  Call bpe_segments_free() whatever it returns. */
int bpe_segments_import(struct bpe_request *req, enum bpe_reason *why)
{
	u32 i, nr = req->args.nr_segments;
	struct bpe_segment *segs;
	int err;

	if (nr > BPE_MAX_SEGMENTS)
		return bpe_fail(why, BPE_REASON_SEGMENT_LIMIT);
	segs = vmemdup_user(u64_to_user_ptr(req->args.segments), nr * sizeof(*segs));
	if (IS_ERR(segs))
		return PTR_ERR(segs);

	err = bpe_segments_alloc(req, segs, nr, why);
	for (i = 0; i < nr && !err; i++) {
		struct bpe_span *span = &req->spans[req->nr_spans++];

		span->markup = segs[i].flags & BPE_SEG_MARKUP;
		if (segs[i].flags & BPE_SEG_LITERAL)
			err = bpe_import_literal(req, &segs[i], span);
		else
			err = bpe_import_range(req, &segs[i], span, why);
	}
	kvfree(segs);
	return err;
}

/* The inputs must have been put.  This may be called again. */
void bpe_segments_free(struct bpe_request *req)
{
	kfree(req->inputs);
	kvfree(req->spans);
	kvfree(req->literals);
	req->inputs = NULL;
	req->spans = NULL;
	req->literals = NULL;
}
