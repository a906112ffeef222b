// SPDX-License-Identifier: GPL-2.0
/*
 * Asking a file system where a file's bytes lie.
 *
 * ->fiemap answers only into user memory, which the caller could rewrite, and
 * it, bmap() and ->map_blocks each take i_rwsem on some file system, which the
 * pin already holds.  The iomap_ops behind ->fiemap have neither problem, but are
 * not exported.  So we watch one ->fiemap call pass them to the iomap_iter
 * tracepoint, once for each file system type, and call them directly from then
 * on.  A ->fiemap that filled a kernel buffer under the caller's lock would
 * make this file unnecessary.
 */
#include <linux/fiemap.h>
#include <linux/iomap.h>
#include <linux/module.h>
#include <linux/tracepoint.h>

#include "compat.h"
#include "internal.h"

/* Only these have been shown to keep a file's blocks in place under our pin. */
static struct bpe_fs {
	const char		*name;
	const struct iomap_ops	*ops;
	struct module		*owner;		/* referenced while @ops is set */
} bpe_filesystems[] = {
	{ .name = "ext4" },
	{ .name = "xfs" },
};

/* Held only to set ops: ->fiemap may wait for a file, which must not hold up other files. */
static DEFINE_MUTEX(bpe_fs_mutex);

struct bpe_watch {
	const struct task_struct	*task;
	const struct inode		*inode;
	const struct iomap_ops		*ops;
};

static void bpe_watch_iter(void *data, struct iomap_iter *iter, const void *ops,
			   unsigned long caller)
{
	struct bpe_watch *watch = data;

	if (in_task() && current == watch->task && iter->inode == watch->inode &&
	    iter->flags == IOMAP_REPORT)
		watch->ops = ops;
}

static void bpe_match_tracepoint(struct tracepoint *tp, void *found)
{
	if (!strcmp(tp->name, "iomap_iter"))
		*(struct tracepoint **)found = tp;
}

static int bpe_learn_ops(struct bpe_fs *fs, struct inode *inode, enum bpe_reason *why)
{
	struct bpe_watch watch = { .task = current, .inode = inode };
	struct fiemap_extent_info count_only = {};
	struct tracepoint *tp = NULL;
	int err;

	for_each_kernel_tracepoint(bpe_match_tracepoint, &tp);
	if (!tp || !inode->i_op->fiemap)
		return bpe_fail(why, BPE_REASON_KERNEL);

	err = tracepoint_probe_register(tp, bpe_watch_iter, &watch);
	if (err)
		return err;
	err = inode->i_op->fiemap(inode, &count_only, 0, 1);
	tracepoint_probe_unregister(tp, bpe_watch_iter, &watch);
	tracepoint_synchronize_unregister();
	if (err)
		return err;
	if (!watch.ops || !bpe_can_report(watch.ops))
		return bpe_fail(why, BPE_REASON_KERNEL);

	mutex_lock(&bpe_fs_mutex);
	if (!fs->ops) {
		fs->owner = inode->i_sb->s_type->owner;
		__module_get(fs->owner);
		/* Pairs with bpe_iomap_open(). */
		smp_store_release(&fs->ops, watch.ops);
	}
	mutex_unlock(&bpe_fs_mutex);
	return 0;
}

static struct bpe_fs *bpe_find_fs(const struct super_block *sb)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(bpe_filesystems); i++)
		if (!strcmp(sb->s_type->name, bpe_filesystems[i].name))
			return &bpe_filesystems[i];
	return NULL;
}

/* Sets f->ops.  The caller holds no lock on the file. */
int bpe_iomap_open(struct bpe_file *f, enum bpe_reason *why)
{
	struct bpe_fs *fs = bpe_find_fs(f->inode->i_sb);
	int err;

	if (!fs || !f->inode->i_sb->s_bdev || f->file->f_mapping != f->inode->i_mapping)
		return bpe_fail(why, BPE_REASON_FS_TYPE);

	/* Pairs with bpe_learn_ops(). */
	while (!(f->ops = smp_load_acquire(&fs->ops))) {
		err = bpe_learn_ops(fs, f->inode, why);
		if (err)
			return err;
	}
	return 0;
}

/* Describes the first extent of the @len bytes at @pos.  It is never empty. */
int bpe_iomap(const struct bpe_file *f, loff_t pos, u64 len, struct bpe_extent *ext,
	      enum bpe_reason *why)
{
	struct iomap_iter iter = {
		.inode = f->inode, .pos = pos, .len = len, .flags = IOMAP_REPORT,
	};
	struct block_device *bdev = f->inode->i_sb->s_bdev;
	const struct iomap *map = &iter.iomap;
	int err;

	cond_resched();
	err = bpe_report(f->ops, &iter);
	/* Only ext4 returns -ENOENT, for a position past the end of inline data. */
	if (err == -ENOENT || (!err && map->type == IOMAP_INLINE))
		return bpe_fail(why, BPE_REASON_INLINE);
	if (err)
		return err;
	if (map->offset > pos || pos - map->offset >= map->length ||
	    iter.srcmap.type != IOMAP_HOLE)
		return bpe_fail(why, BPE_REASON_KERNEL);
	if (map->bdev && map->bdev != bdev)
		return bpe_fail(why, BPE_REASON_CROSS_DEVICE);

	*ext = (struct bpe_extent){ .len = min(len, map->length - (pos - map->offset)) };
	if (map->type != IOMAP_MAPPED && map->type != IOMAP_UNWRITTEN)
		return 0;

	if (!map->bdev || map->addr >= bdev_nr_bytes(bdev) ||
	    map->length > bdev_nr_bytes(bdev) - map->addr ||
	    !IS_ALIGNED(map->addr | map->offset | map->length, bdev_logical_block_size(bdev)))
		return bpe_fail(why, BPE_REASON_KERNEL);
	if (map->type == IOMAP_UNWRITTEN)
		ext->state = BPE_EXTENT_UNWRITTEN;
	else
		ext->state = map->flags & IOMAP_F_SHARED ? BPE_EXTENT_SHARED : BPE_EXTENT_OWN;
	ext->addr = map->addr + (pos - map->offset);
	return 0;
}

void bpe_iomap_exit(void)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(bpe_filesystems); i++)
		module_put(bpe_filesystems[i].owner);
}
