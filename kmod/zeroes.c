// SPDX-License-Identifier: GPL-2.0
/*
 * Giving a file written blocks without sending their bytes.
 *
 * Recent ext4 does that on request.
 *
 * XFS will mark unwritten blocks as written for pNFS.  But ->commit_blocks takes
 * i_rwsem itself and goes by file offset, so on the caller's file a racer could
 * slip other unwritten blocks under it, and read what they held before.  A
 * layout lease would not help: XFS_IOC_SWAPEXT breaks none.
 *
 * So it is done to a nameless file that nobody else can change.  Its blocks are
 * zeroed durably before they are marked, and reach the output by an ordinary
 * reflink, which is safe against races and crashes like any other.
 */
#include <linux/blkdev.h>
#include <linux/falloc.h>
#include <linux/file.h>
#include <linux/iomap.h>
#include <linux/magic.h>
#include <linux/mount.h>

#include "compat.h"
#include "internal.h"

/* Opens a nameless file in @file's directory, with the caller's rights and quota. */
static struct file *bpe_open_private(const struct file *file)
{
	struct path dir = { .mnt = file->f_path.mnt, .dentry = dget_parent(file->f_path.dentry) };
	struct file *private = ERR_PTR(-EXDEV);

	if (is_subdir(dir.dentry, dir.mnt->mnt_root))
		private = file_open_root(&dir, ".", O_TMPFILE | O_EXCL | O_RDWR | O_LARGEFILE, 0);
	dput(dir.dentry);
	return private;
}

/*
 * Even a nameless file can be opened by handle, as nfsd and xfs_fsr do.  Nobody
 * may move a swap file's blocks, so this flags it as one.  Some operations test the
 * flag before they lock the file, so this also fails if anyone else has it open.  An
 * opener holds the inode until it holds the dentry, so one of the counts shows it.
 */
static int bpe_hold_blocks(const struct bpe_file *f)
{
	bool alone;

	inode_lock(f->inode);
	inode_set_flags(f->inode, S_SWAPFILE, S_SWAPFILE);
	inode_unlock(f->inode);

	spin_lock(&f->inode->i_lock);
	alone = atomic_read_acquire(&f->inode->i_count) == 1 &&
		d_count(f->file->f_path.dentry) == 1;
	spin_unlock(&f->inode->i_lock);
	return alone ? 0 : -EBUSY;
}

static void bpe_release_blocks(const struct bpe_file *f)
{
	inode_lock(f->inode);
	inode_set_flags(f->inode, 0, S_SWAPFILE);
	inode_unlock(f->inode);
}

static int bpe_zero_blocks(const struct bpe_file *f, u64 len, enum bpe_reason *why)
{
	struct block_device *bdev = f->inode->i_sb->s_bdev;
	struct bpe_extent ext;
	u64 pos;
	int err;

	for (pos = 0; pos < len; pos += ext.len) {
		err = bpe_iomap(f, pos, len - pos, &ext, why);
		if (err)
			return err;
		if (ext.state != BPE_EXTENT_UNWRITTEN)
			return bpe_fail(why, BPE_REASON_KERNEL);
		err = blkdev_issue_zeroout(bdev, ext.addr >> SECTOR_SHIFT, ext.len >> SECTOR_SHIFT,
					   GFP_NOFS, BLKDEV_ZERO_NOUNMAP | BLKDEV_ZERO_NOFALLBACK);
		if (err)
			return err;
	}
	return blkdev_issue_flush(bdev);
}

static int bpe_mark_written(const struct bpe_file *f, u64 len)
{
	struct iomap map = { .length = len };
	int err;

	file_start_write(f->file);
	err = bpe_commit_blocks(f->inode, &map);
	file_end_write(f->file);
	return err;
}

static int bpe_make_zeroes(const struct bpe_file *f, u64 len, enum bpe_reason *why)
{
	int err = vfs_fallocate(f->file, 0, 0, len);

	if (err)
		return err;
	err = bpe_hold_blocks(f) ?: bpe_zero_blocks(f, len, why) ?: bpe_mark_written(f, len);
	bpe_release_blocks(f);
	return err;
}

static int bpe_clone(const struct bpe_file *from, const struct bpe_file *to, loff_t pos, u64 len)
{
	loff_t done = vfs_clone_file_range(from->file, 0, to->file, pos, len, 0);

	return done < 0 ? done : done == len ? 0 : -EIO;
}

static bool bpe_can_clone_zeroes(const struct super_block *sb)
{
	return sb->s_magic == XFS_SUPER_MAGIC && bpe_can_commit_blocks(sb) &&
	       bdev_write_zeroes_sectors(sb->s_bdev);
}

static int bpe_clone_zeroes(const struct bpe_file *out, struct bpe_range range)
{
	struct bpe_file private = { .ops = out->ops };
	enum bpe_reason ignored = BPE_REASON_NONE;
	int err;

	if (!bpe_can_clone_zeroes(out->inode->i_sb))
		return -EOPNOTSUPP;
	private.file = bpe_open_private(out->file);
	if (IS_ERR(private.file))
		return PTR_ERR(private.file);
	private.inode = file_inode(private.file);

	/* Cloning it while it is empty tells whether the file system has reflink. */
	err = bpe_file_check(&private, true, &ignored) ?:
	      bpe_clone(&private, out, range.pos, 0) ?:
	      bpe_make_zeroes(&private, range.len, &ignored) ?:
	      bpe_clone(&private, out, range.pos, range.len);

	/* XFS frees a closed file's blocks in the background, and until then they are shared. */
	vfs_fallocate(private.file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, range.len);
	/* A deferred close could outlast the request, and keep the mount busy. */
	__fput_sync(private.file);
	return err;
}

/*
 * ext4 allocates unwritten blocks, zeroes them and only then marks them, all under
 * i_rwsem.  XFS zeroes inside its transaction, where a failure shuts it down.
 */
static int bpe_write_zeroes(const struct bpe_file *out, struct bpe_range range)
{
	if (!BPE_FALLOC_WRITE_ZEROES)
		return -EOPNOTSUPP;
	return vfs_fallocate(out->file, BPE_FALLOC_WRITE_ZEROES, range.pos, range.len);
}

/*
 * @range is whole blocks.  After a failure, some of it may have been zeroed.  No
 * reason is reported, because the caller falls back to writing the range.
 */
int bpe_zero(const struct bpe_file *out, struct bpe_range range)
{
	bool ext4 = out->inode->i_sb->s_magic == EXT4_SUPER_MAGIC;
	int err = ext4 ? bpe_write_zeroes(out, range) : bpe_clone_zeroes(out, range);

	if (!err)
		bpe_stats_zeroed(range.len);
	return err;
}
