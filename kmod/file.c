// SPDX-License-Identifier: GPL-2.0
/* Which files a device may access: those whose blocks hold exactly the file's bytes. */
#include <linux/file.h>
#include <linux/magic.h>

#include "compat.h"
#include "internal.h"

/*
 * After an error, recent ext4 refuses writes without marking the superblock as
 * read-only.  It checks for that state first, so an empty write reveals it.  With
 * IOCB_NOWAIT the write waits for no lock.  Any other result of it is ignored.
 */
static int bpe_check_ext4_writable(const struct bpe_file *f, enum bpe_reason *why)
{
	struct iov_iter nothing;
	struct kiocb iocb;
	ssize_t ret;

	init_sync_kiocb(&iocb, f->file);
	iocb.ki_flags = IOCB_NOWAIT;
	iov_iter_kvec(&nothing, ITER_SOURCE, NULL, 0, 0);
	ret = f->file->f_op->write_iter(&iocb, &nothing);
	if (ret == -EROFS)
		return bpe_fail(why, BPE_REASON_READ_ONLY);
	return ret == -EIO ? -EIO : 0;
}

/*
 * Fails if the file system no longer takes writes.  An error can cause that under
 * any lock, so this is called before each write.  XFS refuses to map once it has
 * shut down.
 */
int bpe_file_check_writable(const struct bpe_file *f, enum bpe_reason *why)
{
	struct super_block *sb = f->inode->i_sb;
	struct bpe_extent ext;

	if (sb_rdonly(sb) || bdev_read_only(sb->s_bdev))
		return bpe_fail(why, BPE_REASON_READ_ONLY);
	if (sb->s_magic == EXT4_SUPER_MAGIC)
		return bpe_check_ext4_writable(f, why);
	return bpe_iomap(f, 0, 1, &ext, why);
}

bool bpe_file_is_sync(const struct bpe_file *f)
{
	return (f->file->f_flags & O_DSYNC) || IS_SYNC(f->inode);
}

static int bpe_check_output(const struct bpe_file *f, enum bpe_reason *why)
{
	int err = bpe_file_check_writable(f, why);

	if (err)
		return err;
	if (IS_IMMUTABLE(f->inode))
		return bpe_fail(why, BPE_REASON_IMMUTABLE);
	if (IS_APPEND(f->inode) || (f->file->f_flags & O_APPEND))
		return bpe_fail(why, BPE_REASON_APPEND);
	return 0;
}

/*
 * With data=journal the journal may hold newer data than the blocks.  No interface
 * reports that mode, but it is the only remaining cause for a file to lack direct I/O.
 */
static int bpe_check_direct(const struct bpe_file *f, enum bpe_reason *why)
{
	struct bpe_extent ext;
	struct kstat stat;
	int err;

	/* Fails for inline data. */
	err = bpe_iomap(f, 0, 1, &ext, why);
	if (err)
		return err;

	err = vfs_getattr_nosec(&f->file->f_path, &stat, STATX_DIOALIGN, AT_STATX_SYNC_AS_STAT);
	if (err)
		return err;
	if (!(stat.result_mask & STATX_DIOALIGN))
		return bpe_fail(why, BPE_REASON_KERNEL);
	return stat.dio_offset_align ? 0 : bpe_fail(why, BPE_REASON_DATA_JOURNAL);
}

/*
 * Once ext4 has shut down after an error it still maps files, by metadata that
 * it knows to be bad.  An empty read reveals the shutdown, and takes no lock.
 * XFS needs no such check, because it refuses to map.
 */
static int bpe_check_running(const struct bpe_file *f)
{
	struct iov_iter nothing;
	struct kiocb iocb;

	if (f->inode->i_sb->s_magic != EXT4_SUPER_MAGIC)
		return 0;
	init_sync_kiocb(&iocb, f->file);
	iov_iter_kvec(&nothing, ITER_DEST, NULL, 0, 0);
	return f->file->f_op->read_iter(&iocb, &nothing);
}

/*
 * A zoned XFS may keep its realtime files on the same device.  Their blocks must
 * never be overwritten, and its garbage collector moves them.
 */
static int bpe_check_realtime(const struct bpe_file *f, enum bpe_reason *why)
{
	BPE_FILEATTR attr = {};
	int err;

	if (f->inode->i_sb->s_magic != XFS_SUPER_MAGIC)
		return 0;
	if (!f->inode->i_op->fileattr_get)
		return bpe_fail(why, BPE_REASON_KERNEL);
	err = f->inode->i_op->fileattr_get(f->file->f_path.dentry, &attr);
	if (err)
		return err;
	return attr.fsx_xflags & FS_XFLAG_REALTIME ? bpe_fail(why, BPE_REASON_CROSS_DEVICE) : 0;
}

/* The result stays true only while i_rwsem is held. */
int bpe_file_check(const struct bpe_file *f, bool output, enum bpe_reason *why)
{
	if (IS_ENCRYPTED(f->inode))
		return bpe_fail(why, BPE_REASON_ENCRYPTED);
	if (IS_VERITY(f->inode))
		return bpe_fail(why, BPE_REASON_VERITY);
	if (IS_DAX(f->inode))
		return bpe_fail(why, BPE_REASON_DAX);
	if (IS_SWAPFILE(f->inode))
		return bpe_fail(why, BPE_REASON_SWAP);
	return bpe_check_running(f) ?: bpe_check_realtime(f, why) ?: bpe_check_direct(f, why) ?:
	       (output ? bpe_check_output(f, why) : 0);
}

/*
 * Takes over f->file, which may be NULL.  @mode is FMODE_READ for an input, FMODE_WRITE
 * for an output, or 0 to go by how the file was opened.  Call bpe_file_put() whatever
 * this returns.
 */
int bpe_file_open(struct bpe_file *f, fmode_t mode, enum bpe_reason *why)
{
	int err;

	if (!f->file || (f->file->f_mode & mode) != mode)
		return bpe_fail(why, mode == FMODE_WRITE ? BPE_REASON_OUT_FD : BPE_REASON_IN_FD);

	f->inode = file_inode(f->file);
	if (!S_ISREG(f->inode->i_mode))
		return bpe_fail(why, BPE_REASON_NOT_REGULAR);

	err = bpe_iomap_open(f, why);
	if (err)
		return err;
	err = bpe_file_check(f, !!((mode ?: f->file->f_mode) & FMODE_WRITE), why);
	if (err)
		return err;
	return bpe_nvme_check_disk(bpe_file_disk(f), why);
}

/* As bpe_file_open(), for one of the caller's descriptors. */
int bpe_file_get(struct bpe_file *f, int fd, fmode_t mode, enum bpe_reason *why)
{
	f->file = fget(fd);
	return bpe_file_open(f, mode, why);
}

void bpe_file_put(struct bpe_file *f)
{
	if (f->file)
		fput(f->file);
}
