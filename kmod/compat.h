/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Everything that differs between kernels, or that they do not publish.
 *
 * Distributions backport, so the tests are for macros, headers and types.  Each
 * lists the forms that it knows, and any other fails to build.  What the module
 * cannot do without is listed in probe.sh.
 */
#ifndef BPE_COMPAT_H
#define BPE_COMPAT_H

#include <linux/blk-mq.h>
#include <linux/exportfs.h>
#include <linux/falloc.h>
#include <linux/fileattr.h>
#include <linux/iomap.h>
#include <linux/nvme.h>
#include <linux/stat.h>
#include <linux/uio.h>
#include <linux/version.h>

/* @fn if its type is @type, or else NULL, so that a call that is not chosen still compiles. */
#define bpe_as(type, fn)	_Generic((fn), type : (fn), default : (type)NULL)

#ifndef ITER_SOURCE
#define ITER_SOURCE	WRITE
#define ITER_DEST	READ
#endif

/*
 * These are the values of the system call's ABI, which a kernel without atomic writes ignores.
 * Zeroes here would hide atomic writes if these tests ever missed the kernel's own names.
 */
#ifndef STATX_ATTR_WRITE_ATOMIC
#define STATX_ATTR_WRITE_ATOMIC	0x00400000
#endif
#ifndef STATX_WRITE_ATOMIC
#define STATX_WRITE_ATOMIC	0x00010000U
#endif

/*
 * This is the only version test, and it shuts out no kernel.  No header or export tells
 * whether a failed zeroing leaves its blocks unwritten, as it does in 7.3, and a wrong
 * guess would expose old data.  On earlier kernels the module pre-writes.
 */
#if defined(FALLOC_FL_WRITE_ZEROES) && LINUX_VERSION_CODE >= KERNEL_VERSION(7, 3, 0)
#define BPE_FALLOC_WRITE_ZEROES	FALLOC_FL_WRITE_ZEROES
#else
#define BPE_FALLOC_WRITE_ZEROES	0
#endif

struct fileattr;
struct file_kattr;

/* The struct that ->fileattr_get fills. */
#define BPE_FILEATTR								\
	typeof(*_Generic(((const struct inode_operations *)NULL)->fileattr_get,	\
		int (*)(struct dentry *, struct fileattr *) : (struct fileattr *)NULL,	\
		int (*)(struct dentry *, struct file_kattr *) : (struct file_kattr *)NULL))

static inline bool bpe_has_iomap_begin(const struct iomap_ops *ops)
{
	return ops->iomap_begin && !ops->iomap_end;
}

#ifdef DEFINE_IOMAP_ITER_NEXT
static inline bool bpe_can_report(const struct iomap_ops *ops)
{
	return ops->iomap_next || bpe_has_iomap_begin(ops);
}

/* Sets iter->iomap and iter->srcmap for iter->pos. */
static inline int bpe_report(const struct iomap_ops *ops, struct iomap_iter *iter)
{
	struct iomap_iter last;
	int ret;

	if (!ops->iomap_next)
		return ops->iomap_begin(iter->inode, iter->pos, iter->len, iter->flags,
					&iter->iomap, &iter->srcmap);

	ret = ops->iomap_next(iter, &iter->iomap, &iter->srcmap);
	if (ret <= 0 || !iter->iomap.length)
		return ret < 0 ? ret : -EIO;

	/* A step that has not advanced ends the walk, and frees whatever the first one took. */
	last = *iter;
	last.iter_start_pos = last.pos;
	ret = ops->iomap_next(&last, &last.iomap, &last.srcmap);
	return ret > 0 ? -EIO : ret;
}
#else
static inline bool bpe_can_report(const struct iomap_ops *ops)
{
	return bpe_has_iomap_begin(ops);
}

static inline int bpe_report(const struct iomap_ops *ops, struct iomap_iter *iter)
{
	return ops->iomap_begin(iter->inode, iter->pos, iter->len, iter->flags,
				&iter->iomap, &iter->srcmap);
}
#endif

/* sparse lacks this. */
#ifndef __has_include
#define __has_include(header)	0
#endif

#if __has_include("linux/exportfs_block.h")
#include <linux/exportfs_block.h>
#ifdef CONFIG_EXPORTFS_BLOCK_OPS
#define bpe_block_ops(sb)	((sb)->s_export_op->block_ops)
#else
#define bpe_block_ops(sb)	((const struct exportfs_block_ops *)NULL)
#endif
#else
#define bpe_block_ops(sb)	((sb)->s_export_op)
#endif

static inline bool bpe_can_commit_blocks(const struct super_block *sb)
{
	return sb->s_export_op && bpe_block_ops(sb) && bpe_block_ops(sb)->commit_blocks;
}

typedef int (*bpe_commit_attr_fn)(struct inode *, struct iomap *, int, struct iattr *);
typedef int (*bpe_commit_size_fn)(struct inode *, struct iomap *, int, loff_t);

/* Leaves the file's size as it is. */
static inline int bpe_commit_blocks(struct inode *inode, struct iomap *map)
{
	struct iattr attr = { .ia_valid = ATTR_MTIME, .ia_mtime = current_time(inode) };
	__auto_type commit = bpe_block_ops(inode->i_sb)->commit_blocks;

	return _Generic(commit,
		bpe_commit_attr_fn : bpe_as(bpe_commit_attr_fn, commit)(inode, map, 1, &attr),
		bpe_commit_size_fn : bpe_as(bpe_commit_size_fn, commit)(inode, map, 1, 0));
}

typedef int (*bpe_map_queue_fn)(struct request_queue *, struct request *, void *, unsigned int,
				gfp_t);
typedef int (*bpe_map_rq_fn)(struct request *, void *, unsigned int, gfp_t);

static inline int bpe_rq_map_kern(struct request *rq, void *buf, unsigned int len, gfp_t gfp)
{
	__auto_type map = &blk_rq_map_kern;

	return _Generic(map,
		bpe_map_queue_fn : bpe_as(bpe_map_queue_fn, map)(rq->q, rq, buf, len, gfp),
		bpe_map_rq_fn : bpe_as(bpe_map_rq_fn, map)(rq, buf, len, gfp));
}

/* Defines @name, a value for rq->end_io that calls @fn(rq, error). */
#define BPE_DEFINE_END_IO(name, fn)							\
static inline enum rq_end_io_ret name##_batch(struct request *rq, blk_status_t error,	\
					      const struct io_comp_batch *batch)	\
{											\
	return fn(rq, error);								\
}											\
static rq_end_io_fn *const name = _Generic((rq_end_io_fn *)NULL,			\
	typeof(&(fn)) : (fn), typeof(&name##_batch) : name##_batch)

/* The NVMe driver exports this, but declares it in a private header. */
void nvme_init_request(struct request *req, struct nvme_command *cmd);

/*
 * The first members of the driver's struct nvme_request.  No build checks them, so
 * nvme.c checks what it can on every command.
 */
struct bpe_nvme_request {
	struct nvme_command	*cmd;
	union nvme_result	result;
	u8			genctr;
	u8			retries;
	u8			flags;
	u16			status;
};

#endif /* BPE_COMPAT_H */
