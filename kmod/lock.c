// SPDX-License-Identifier: GPL-2.0
/*
 * Taking the i_rwsem of every file of a request.
 *
 * The output's is exclusive.  An input whose blocks are only ever overwritten in
 * place needs it shared, so that plain readers can go on.  Any other input is
 * locked exclusively, by a hold that its requests share (hold.c).
 */
#include <linux/magic.h>

#include "compat.h"
#include "internal.h"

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
u32 bpe_lock_query(const struct bpe_file *f)
{
	enum bpe_reason ignored = BPE_REASON_NONE;
	u32 cause = sb_rdonly(f->inode->i_sb) ? 0 : bpe_why_blocks_move(f, 0);
	struct bpe_extent ext;

	if (cause == BPE_QUERY_REFLINKED &&
	    (bpe_iomap(f, 0, 1, &ext, &ignored) || ext.state < BPE_EXTENT_SHARED))
		return 0;
	return cause;
}

static bool bpe_blocks_may_move(const struct bpe_request *req, const struct bpe_file *f)
{
	const struct bpe_span *span;

	bpe_for_each_span(span, req)
		if (span->file == f)
			return span->range.len && bpe_why_blocks_move(f, span->range.pos);
	return false;
}

/*
 * Nothing moves a block of a read-only file system, and a remount waits for
 * s_umount.  A request takes that lock for only one file system, so that the
 * number of its locks stays bounded.
 */
static bool bpe_keep_read_only(struct bpe_request *req, struct super_block *sb)
{
	if (req->pin.read_only)
		return req->pin.read_only == sb;
	if (!down_read_trylock(&sb->s_umount))
		return false;
	if (sb_rdonly(sb))
		req->pin.read_only = sb;
	else
		up_read(&sb->s_umount);
	return req->pin.read_only;
}

/* Whether shared locks are enough for the inputs that have one.  Marks those that need more. */
static bool bpe_confirm_shared(struct bpe_request *req)
{
	bool enough = true;
	struct bpe_file *f;

	bpe_for_each_input(f, req) {
		if (f->exclusive || !bpe_blocks_may_move(req, f) ||
		    bpe_keep_read_only(req, f->inode->i_sb))
			continue;
		f->exclusive = true;
		enough = false;
	}
	return enough;
}

/*
 * lockdep turns itself off if a task holds over 48 locks, as a prompt of many files
 * would during writeback.  So we tell it that every input's lock but the first has
 * been released.  bpe_unlock_shared() declares such a lock again before it unlocks.
 */
static void bpe_set_locked(struct bpe_request *req, struct bpe_file *f)
{
	f->locked = true;
	if (!f->hold && f != &req->out && f != req->inputs)
		rwsem_release(&f->inode->i_rwsem.dep_map, _THIS_IP_);
}

static void bpe_unlock_shared(struct bpe_request *req, struct bpe_file *f)
{
	if (f != req->inputs)
		rwsem_acquire_read(&f->inode->i_rwsem.dep_map, 0, 1, _THIS_IP_);
	inode_unlock_shared(f->inode);
}

/* Locks every file, or sets @busy to one that someone else has.  That one must be waited for. */
static int bpe_trylock_files(struct bpe_request *req, struct bpe_file **busy)
{
	struct bpe_file *f;

	bpe_for_each_input(f, req) {
		if (f->locked)
			continue;
		if (f->exclusive) {
			f->hold = bpe_hold_join(f->inode);
			if (!f->hold)
				return -ENOMEM;
		}
		if (!(f->hold ? bpe_hold_try(f->hold) : inode_trylock_shared(f->inode))) {
			*busy = f;
			return 0;
		}
		bpe_set_locked(req, f);
	}
	if (req->out.inode && !req->out.locked) {
		req->out.locked = inode_trylock(req->out.inode);
		if (!req->out.locked)
			*busy = &req->out;
	}
	return 0;
}

static int bpe_wait_for_lock(struct bpe_request *req, struct bpe_file *f, enum bpe_reason *why)
{
	/* A hold that has been joined must be waited for. */
	if (!f->hold && bpe_fence_pins(f->inode))
		return bpe_fail(why, BPE_REASON_LINK);
	if (f->hold)
		bpe_hold_wait(f->hold);
	else
		bpe_lock_patiently(f->inode, f == &req->out);
	bpe_set_locked(req, f);
	return 0;
}

/* This may come before bpe_unlock_files(), which is still needed. */
void bpe_unlock_inputs(struct bpe_request *req)
{
	struct bpe_file *f;

	if (req->pin.read_only)
		up_read(&req->pin.read_only->s_umount);
	req->pin.read_only = NULL;
	bpe_for_each_input(f, req) {
		if (!f->locked)
			continue;
		if (!f->hold)
			bpe_unlock_shared(req, f);
		else if (bpe_hold_leave(f->hold))
			f->left = f->hold;
		f->hold = NULL;
		f->locked = false;
	}
}

void bpe_unlock_files(struct bpe_request *req)
{
	struct bpe_file *f;

	if (req->out.locked)
		inode_unlock(req->out.inode);
	req->out.locked = false;
	bpe_unlock_inputs(req);

	/*
	 * This comes last.  It waits for a hold's worker, which takes an i_rwsem,
	 * and lockdep forbids that wait while we have another i_rwsem.
	 */
	bpe_for_each_input(f, req) {
		if (f->left)
			bpe_hold_reap(f->left);
		f->left = NULL;
	}
}

/*
 * Never waits for one file while holding another.  A caller can keep its own files
 * locked for ever, and must not thereby stall a file that it may only read.
 */
int bpe_lock_files(struct bpe_request *req, enum bpe_reason *why)
{
	struct bpe_file *f;

	/*
	 * Without a lock this is only a guess.  But waiting for a shared lock on a
	 * file that has a hold would stop other requests from joining that hold.
	 */
	bpe_for_each_input(f, req)
		f->exclusive = !sb_rdonly(f->inode->i_sb) && bpe_blocks_may_move(req, f);

	for (;;) {
		struct bpe_file *busy = NULL;
		int err = bpe_request_check(req, why) ?: bpe_trylock_files(req, &busy);

		if (!err && !busy && bpe_confirm_shared(req))
			return 0;
		bpe_unlock_files(req);
		if (err)
			return err;
		cond_resched();
		err = busy ? bpe_wait_for_lock(req, busy, why) : 0;
		if (err)
			return err;
	}
}
