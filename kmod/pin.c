// SPDX-License-Identifier: GPL-2.0
/*
 * The pin: the locks under which a request's files keep their blocks.
 *
 * They are taken in this order: the output's freeze protection; every i_rwsem
 * (lock.c); the invalidate_locks, of which a worker holds one at a time.  i_rwsem
 * stops truncate, hole punching, reflink, extent swaps and write(2).  The
 * invalidate_lock stops page faults and keeps the page cache empty where the
 * device writes.
 */
#include <linux/pagemap.h>

#include "compat.h"
#include "internal.h"

static int bpe_flush(struct inode *inode, struct bpe_range range)
{
	if (!range.len)
		return 0;
	return filemap_write_and_wait_range(inode->i_mapping, range.pos, bpe_range_end(range) - 1);
}

/* Whether every cached page of @range could be dropped. */
static bool bpe_drop_pages(struct inode *inode, struct bpe_range range)
{
	return !range.len ||
	       !invalidate_inode_pages2_range(inode->i_mapping, range.pos >> PAGE_SHIFT,
					      (bpe_range_end(range) - 1) >> PAGE_SHIFT);
}

/*
 * A clean page is not enough.  One that GUP holds can be dirtied without a
 * fault, and writeback, which takes none of our locks, could move its block.
 */
static int bpe_empty_cache(struct inode *inode, struct bpe_range range, enum bpe_reason *why)
{
	int err = bpe_flush(inode, range);

	if (err)
		return err;
	return bpe_drop_pages(inode, range) ? 0 : bpe_fail(why, BPE_REASON_CHANGED);
}

static int bpe_pin_span(const struct bpe_span *span, enum bpe_reason *why)
{
	const struct bpe_file *f = span->file;
	struct bpe_range written = span->range;
	int err;

	if (bpe_range_end(span->range) > i_size_read(f->inode))
		return bpe_fail(why, BPE_REASON_PAST_EOF);
	err = f->hold ? bpe_empty_cache(f->inode, span->range, why) :
			bpe_flush(f->inode, span->range);
	if (!err)
		err = bpe_extent_span(f, &written, BPE_EXTENT_SHARED, why);
	if (!err && written.len < span->range.len)
		err = bpe_fail(why, BPE_REASON_HOLE);
	return err;
}

/*
 * Page faults are shut out meanwhile, even for a shared pin: ext4 may map a block
 * for a write fault into a hole before it writes the page, and until then the
 * block holds someone else's old data.  Once the spans have no holes, faults have
 * nothing left to map.
 */
static int bpe_pin_input(struct bpe_request *req, const struct bpe_file *f, enum bpe_reason *why)
{
	const struct bpe_span *span;
	int err = bpe_file_check(f, false, why);

	if (err)
		return err;
	/* The text may go on past the window. */
	if (f == &req->in && bpe_range_end(req->text) > i_size_read(f->inode))
		return bpe_fail(why, BPE_REASON_PAST_EOF);

	if (!f->hold)
		filemap_invalidate_lock(f->inode->i_mapping);
	bpe_for_each_span(span, req)
		if (!err && span->file == f)
			err = bpe_pin_span(span, why);
	if (!f->hold)
		filemap_invalidate_unlock(f->inode->i_mapping);
	return err;
}

static int bpe_pin_output(struct bpe_request *req, enum bpe_reason *why)
{
	struct inode *out = req->out.inode;
	int err;

	inode_dio_wait(out);
	filemap_invalidate_lock(out->i_mapping);
	err = bpe_file_check(&req->out, true, why) ?:
	      bpe_empty_cache(out, bpe_result_room(req), why);
	if (err)
		filemap_invalidate_unlock(out->i_mapping);
	return err;
}

static void bpe_release_files(struct bpe_request *req)
{
	bpe_unlock_files(req);
	if (req->out.file)
		file_end_write(req->out.file);
}

/* On success the spans have only written blocks, and the room has no cached page. */
int bpe_pin(struct bpe_request *req, enum bpe_reason *why)
{
	struct bpe_file *f;
	int err;

	req->pin = (struct bpe_pin){};
	if (req->out.file)
		file_start_write(req->out.file);
	err = bpe_lock_files(req, why);
	bpe_for_each_input(f, req)
		err = err ?: bpe_pin_input(req, f, why);
	if (!err && req->out.file)
		err = bpe_pin_output(req, why);
	if (err)
		bpe_release_files(req);
	return err;
}

/* Must come before the device is told to write the first @len bytes of the room. */
int bpe_pin_write(struct bpe_request *req, u64 len)
{
	int err;

	if (len <= req->pin.dirty.len)
		return 0;
	err = file_remove_privs(req->out.file);
	if (err)
		return err;
	req->pin.dirty = (struct bpe_range){ req->room.pos, len };
	return 0;
}

/* The timestamps change only afterwards, since the device may refuse and write nothing. */
static int bpe_note_write(struct bpe_request *req)
{
	if (!req->pin.written)
		return 0;
	req->modified = true;
	return file_update_time(req->out.file);
}

int bpe_unpin(struct bpe_request *req, enum bpe_reason *why)
{
	struct inode *out = req->out.inode;
	int err = 0;

	if (out) {
		/* Nothing should have got into the cache, but a stale page means wrong ids. */
		bool dropped = bpe_drop_pages(out, req->pin.dirty);

		err = bpe_note_write(req);
		if (!err && !dropped)
			err = bpe_fail(why, BPE_REASON_CHANGED);
		filemap_invalidate_unlock(out->i_mapping);
	}
	bpe_release_files(req);
	return err;
}
