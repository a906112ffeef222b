// SPDX-License-Identifier: GPL-2.0
/*
 * The pin: the locks under which both files keep their blocks.
 *
 * They are taken in this order: the output's freeze protection; both i_rwsems; both
 * invalidate_locks, by address.  i_rwsem stops truncate, hole punching, reflink,
 * extent swaps and write(2).  The invalidate_lock stops page faults and keeps the
 * page cache empty where the device writes.
 *
 * An input whose blocks are only ever overwritten in place needs no more than
 * i_rwsem shared, so other requests and plain readers can run in parallel.
 */
#include <linux/magic.h>
#include <linux/pagemap.h>

#include "compat.h"
#include "internal.h"

struct bpe_lock {
	struct inode	*inode;
	bool		shared;
};

static void bpe_lock(struct bpe_lock lock)
{
	if (lock.shared)
		inode_lock_shared(lock.inode);
	else
		inode_lock(lock.inode);
}

static bool bpe_trylock(struct bpe_lock lock)
{
	return lock.shared ? inode_trylock_shared(lock.inode) : inode_trylock(lock.inode);
}

static void bpe_unlock(struct bpe_lock lock)
{
	if (lock.shared)
		inode_unlock_shared(lock.inode);
	else
		inode_unlock(lock.inode);
}

/*
 * Never waits for one lock while holding the other.  A caller can keep its own
 * output locked for ever, and must not thereby stall a file that it may only read.
 */
static int bpe_lock_inodes(struct bpe_request *req, enum bpe_reason *why)
{
	struct bpe_lock first = { req->in.inode, req->pin.shared };
	struct bpe_lock second = { req->out.inode, false };

	for (;;) {
		int err;

		bpe_lock(first);
		err = bpe_request_check(req, why);
		if (!err && (!second.inode || bpe_trylock(second)))
			return 0;
		bpe_unlock(first);
		if (err)
			return err;
		swap(first, second);
		cond_resched();
	}
}

static void bpe_unlock_inodes(struct bpe_request *req)
{
	bpe_unlock((struct bpe_lock){ req->in.inode, req->pin.shared });
	if (req->out.inode)
		inode_unlock(req->out.inode);
}

static bool bpe_takes_atomic_writes(const struct bpe_file *f)
{
	struct kstat stat;

	return vfs_getattr_nosec(&f->file->f_path, &stat, STATX_WRITE_ATOMIC,
				 AT_STATX_SYNC_AS_STAT) ||
	       (stat.attributes & STATX_ATTR_WRITE_ATOMIC);
}

/*
 * XFS moves the blocks of a file that has ever been reflinked, even unshared
 * ones, on writeback and on direct writes, and neither waits for a shared
 * i_rwsem.  It marks such a file under the exclusive lock, and from then on
 * refuses bmap() for it.  An atomic write moves the blocks of any file, under
 * the shared lock too.
 *
 * Returns the BPE_QUERY_* bit for why the blocks may move, or 0.  A hole at @pos
 * looks like a reflink.
 */
static u32 bpe_why_blocks_move(const struct bpe_file *f, loff_t pos)
{
	sector_t block = pos >> f->inode->i_blkbits;

	if (f->inode->i_sb->s_magic == EXT4_SUPER_MAGIC)
		return 0;
	if (bpe_takes_atomic_writes(f))
		return BPE_QUERY_ATOMIC_WRITES;
	return bmap(f->inode, &block) || !block ? BPE_QUERY_REFLINKED : 0;
}

/* The BPE_QUERY_* bit for why @f would be pinned exclusively as an input, or 0. */
u32 bpe_pin_query(const struct bpe_file *f)
{
	enum bpe_reason ignored = BPE_REASON_NONE;
	u32 cause = bpe_why_blocks_move(f, 0);
	struct bpe_extent ext;

	if (cause == BPE_QUERY_REFLINKED &&
	    (bpe_iomap(f, 0, 1, &ext, &ignored) || ext.state < BPE_EXTENT_SHARED))
		return 0;
	return cause;
}

static int bpe_lock_files(struct bpe_request *req, enum bpe_reason *why)
{
	int err;

	req->pin.shared = true;
	err = bpe_lock_inodes(req, why);
	if (err || !req->window.len || !bpe_why_blocks_move(&req->in, req->window.pos))
		return err;

	bpe_unlock_inodes(req);
	req->pin.shared = false;
	return bpe_lock_inodes(req, why);
}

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

/*
 * Runs with page faults shut out, even for a shared pin: ext4 may map a block
 * for a write fault into a hole before it writes the page, and until then the
 * block holds someone else's old data.  Once the text window has no holes,
 * faults have nothing left to map.
 */
static int bpe_pin_input(struct bpe_request *req, enum bpe_reason *why)
{
	struct bpe_range written = req->window;
	int err;

	err = bpe_file_check(&req->in, false, why);
	if (err)
		return err;
	if (bpe_range_end(req->text) > i_size_read(req->in.inode))
		return bpe_fail(why, BPE_REASON_PAST_EOF);

	err = req->pin.shared ? bpe_flush(req->in.inode, req->window) :
				bpe_empty_cache(req->in.inode, req->window, why);
	if (!err)
		err = bpe_extent_span(&req->in, &written, BPE_EXTENT_SHARED, why);
	if (!err && written.len < req->window.len)
		err = bpe_fail(why, BPE_REASON_HOLE);
	return err;
}

static int bpe_pin_output(struct bpe_request *req, enum bpe_reason *why)
{
	return bpe_file_check(&req->out, true, why) ?:
	       bpe_empty_cache(req->out.inode, bpe_result_room(req), why);
}

/* On success the text window has only written blocks, and the room has no cached page. */
int bpe_pin(struct bpe_request *req, enum bpe_reason *why)
{
	struct inode *in = req->in.inode, *out = req->out.inode;
	enum bpe_reason ignored = BPE_REASON_NONE;
	int err;

	req->pin = (struct bpe_pin){};
	if (out)
		file_start_write(req->out.file);
	err = bpe_lock_files(req, why);
	if (err) {
		if (out)
			file_end_write(req->out.file);
		return err;
	}

	if (!req->pin.shared)
		inode_dio_wait(in);
	if (out)
		inode_dio_wait(out);
	filemap_invalidate_lock_two(in->i_mapping, out ? out->i_mapping : NULL);

	err = bpe_pin_input(req, why);
	if (req->pin.shared)
		filemap_invalidate_unlock(in->i_mapping);
	if (!err && out)
		err = bpe_pin_output(req, why);
	if (err)
		bpe_unpin(req, &ignored);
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
	if (!req->pin.shared)
		filemap_invalidate_unlock(req->in.inode->i_mapping);
	bpe_unlock_inodes(req);
	if (out)
		file_end_write(req->out.file);
	return err;
}
