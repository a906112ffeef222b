// SPDX-License-Identifier: GPL-2.0
/*
 * Preparing the output: giving it written blocks of its own.
 *
 * What a device writes to a hole or an unwritten extent is never read back, and
 * what it writes to a shared one lands in another file too.  An ordinary write
 * turns all three into blocks of the file's own, under the caller's quota.  The
 * pre-written bytes are 0xFF, so that if the request then fails the output holds
 * neither a count nor an id.  Pre-writing sends as many bytes as the result has, so
 * where possible the device zeroes the middle of a long gap instead (zeroes.c).
 *
 * Writing takes i_rwsem, so it happens between two pins, and the second checks again.
 */
#include <linux/pagemap.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/wait.h>

#include "compat.h"
#include "internal.h"

#define BPE_PREWRITE_SIZE	SZ_64K
/* Zeroing waits for the journal, so a shorter gap is quicker to pre-write. */
#define BPE_MIN_ZEROES	SZ_256K

/*
 * One request at a time prepares a file.  Otherwise a slow one could write over
 * what another has meanwhile prepared and tokenized into.
 */
struct bpe_preparer {
	struct list_head	node;
	const struct inode	*inode;
};

static LIST_HEAD(bpe_preparers);
static DEFINE_SPINLOCK(bpe_preparers_lock);
static DECLARE_WAIT_QUEUE_HEAD(bpe_preparers_wait);

static bool bpe_preparer_enter(struct bpe_preparer *preparer)
{
	struct bpe_preparer *other;
	bool alone = true;

	spin_lock(&bpe_preparers_lock);
	list_for_each_entry(other, &bpe_preparers, node)
		alone &= other->inode != preparer->inode;
	if (alone)
		list_add(&preparer->node, &bpe_preparers);
	spin_unlock(&bpe_preparers_lock);
	return alone;
}

static void bpe_preparer_leave(struct bpe_preparer *preparer)
{
	spin_lock(&bpe_preparers_lock);
	list_del(&preparer->node);
	spin_unlock(&bpe_preparers_lock);
	wake_up_all(&bpe_preparers_wait);
}

/* Blocks past the end of a file do not count, whatever their state. */
static u64 bpe_before_eof(const struct bpe_file *f, loff_t pos, u64 len)
{
	loff_t size = i_size_read(f->inode);

	return pos < size ? min_t(u64, len, size - pos) : 0;
}

/* Under the pin: how many bytes at the start of the room the device may write. */
int bpe_prepared_len(const struct bpe_request *req, u64 *len, enum bpe_reason *why)
{
	struct bpe_range range = bpe_result_room(req);
	int err;

	range.len = bpe_before_eof(&req->out, range.pos, range.len);
	err = bpe_extent_span(&req->out, &range, BPE_EXTENT_OWN, why);
	*len = range.len;
	return err;
}

/*
 * Under the pin, when only @prepared bytes are prepared and req->out_bytes are
 * needed.  The caller must end the attempt without writing a result.
 */
int bpe_prepare_later(struct bpe_request *req, u64 prepared, enum bpe_reason *why)
{
	int err = bpe_header_before_prepare(req, prepared, why);

	req->pin.must_prepare = !err;
	return err;
}

/* kernel_write(), but buffered and in place whatever the file's flags say. */
static ssize_t bpe_write(struct file *file, void *buf, size_t len, loff_t pos)
{
	struct kvec vec = { .iov_base = buf, .iov_len = len };
	struct iov_iter iter;
	struct kiocb iocb;
	ssize_t ret;

	init_sync_kiocb(&iocb, file);
	iocb.ki_flags = 0;
	iocb.ki_pos = pos;
	iov_iter_kvec(&iter, ITER_SOURCE, &vec, 1, len);

	file_start_write(file);
	ret = file->f_op->write_iter(&iocb, &iter);
	file_end_write(file);
	return ret ?: -EIO;
}

static int bpe_prewrite(struct bpe_request *req, void *ones, loff_t pos, u64 len,
			enum bpe_reason *why)
{
	while (len) {
		int err = bpe_request_check(req, why);
		ssize_t n;

		if (err)
			return err;
		n = bpe_write(req->out.file, ones, min_t(u64, len, BPE_PREWRITE_SIZE), pos);
		if (n < 0)
			return n;
		req->modified = true;
		bpe_stats_filled(n);
		pos += n;
		len -= n;
	}
	return 0;
}

static int bpe_prewrite_gap(struct bpe_request *req, void *ones, loff_t pos, u64 len,
			    enum bpe_reason *why)
{
	unsigned int block_size = i_blocksize(req->out.inode);
	/* A count of zero would pass for a result. */
	loff_t first = round_up(pos + BPE_NVME_HEADER_SIZE, block_size);
	loff_t end = pos + len, last = round_down(end, block_size);
	int err;

	if (last - first < BPE_MIN_ZEROES)
		return bpe_prewrite(req, ones, pos, len, why);

	/* This comes first, or a crash could leave the zeros without 0xFF bytes before them. */
	err = bpe_prewrite(req, ones, pos, first - pos, why) ?:
	      filemap_write_and_wait_range(req->out.inode->i_mapping, pos, first - 1);
	if (err)
		return err;
	/* Whatever stopped the zeroing, pre-writing will get past it or report it. */
	if (bpe_zero(&req->out, (struct bpe_range){ first, last - first }))
		last = first;
	return bpe_prewrite(req, ones, last, end - last, why);
}

/* In a synchronous output, the old count is durably overwritten before any of its ids are. */
static int bpe_prewrite_header(struct bpe_request *req, void *ones, loff_t pos, u64 *len,
			       enum bpe_reason *why)
{
	loff_t end = round_up(req->room.pos + BPE_NVME_HEADER_SIZE, i_blocksize(req->out.inode));

	*len = min_t(u64, *len, end - pos);
	return bpe_prewrite(req, ones, pos, *len, why) ?: bpe_header_sync(req);
}

static int bpe_prewrite_gaps(struct bpe_request *req, void *ones, enum bpe_reason *why)
{
	loff_t pos, end = req->room.pos + req->out_bytes;
	struct bpe_extent ext;
	int err = 0;

	for (pos = req->room.pos; pos < end; pos += ext.len) {
		u64 inside = bpe_before_eof(&req->out, pos, end - pos);

		ext = (struct bpe_extent){ .state = BPE_EXTENT_EMPTY, .len = end - pos };
		if (inside)
			err = bpe_iomap(&req->out, pos, inside, &ext, why);
		if (err)
			return err;
		if (ext.state == BPE_EXTENT_OWN)
			continue;
		if (pos < req->room.pos + BPE_NVME_HEADER_SIZE && bpe_header_is_synced(req))
			err = bpe_prewrite_header(req, ones, pos, &ext.len, why);
		else
			err = bpe_prewrite_gap(req, ones, pos, ext.len, why);
		if (err)
			return err;
	}
	/* Until it is written back, the next request would take this range for a gap. */
	return filemap_write_and_wait_range(req->out.inode->i_mapping, req->room.pos, end - 1);
}

/* Prepares the first req->out_bytes of the room, and touches no other byte. */
int bpe_prepare_output(struct bpe_request *req, enum bpe_reason *why)
{
	struct bpe_preparer preparer = { .inode = req->out.inode };
	void *ones;
	int err;

	ones = kvmalloc(BPE_PREWRITE_SIZE, GFP_KERNEL_ACCOUNT);
	if (!ones)
		return -ENOMEM;
	memset(ones, 0xff, BPE_PREWRITE_SIZE);

	wait_event_idle(bpe_preparers_wait, bpe_preparer_enter(&preparer));
	err = bpe_prewrite_gaps(req, ones, why);
	bpe_preparer_leave(&preparer);

	kvfree(ones);
	return err;
}
