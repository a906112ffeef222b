// SPDX-License-Identifier: GPL-2.0
/*
 * The namespaces that an administrator has attached.  To another vendor's drive
 * 0xD5 may mean anything, so it is sent to no other namespace.
 */
#include <linux/capability.h>
#include <linux/file.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "internal.h"

/* Less than this is too little to cut a large text into commands. */
#define BPE_MIN_EXTENTS		64
#define BPE_MIN_TEXT		SZ_64K
/* Keeps a command's tokens and blocks within 32 bits. */
#define BPE_MAX_TEXT		SZ_256M
/* A longer Fetch would hold up the ordinary I/O behind it. */
#define BPE_MAX_DATA		SZ_256K

static_assert(sizeof(struct bpe_nvme_id) == BPE_ID_SIZE);

/* A detached namespace stays on the list, so that BPE_ATTACH_F_AUTO can respect the detach. */
static LIST_HEAD(bpe_namespaces);
static DEFINE_SPINLOCK(bpe_namespaces_lock);
/* Serialises attach and detach.  Nothing else changes the list. */
static DEFINE_MUTEX(bpe_attach_mutex);

static void bpe_ns_release(struct kref *ref)
{
	struct bpe_ns *ns = container_of(ref, struct bpe_ns, ref);

	bpe_paths_free(&ns->paths);
	kfree(ns);
}

void bpe_ns_put(struct bpe_ns *ns)
{
	kref_put(&ns->ref, bpe_ns_release);
}

static struct bpe_ns *bpe_ns_find(dev_t devt)
{
	struct bpe_ns *ns;

	list_for_each_entry(ns, &bpe_namespaces, node)
		if (ns->devt == devt)
			return ns;
	return NULL;
}

/* A namespace that has been formatted to another block size needs attaching again. */
static bool bpe_ns_is(const struct bpe_ns *ns, struct gendisk *disk)
{
	return ns && READ_ONCE(ns->attached) && ns->diskseq == disk->diskseq &&
	       1U << ns->block_shift == queue_logical_block_size(disk->queue);
}

int bpe_ns_get(struct gendisk *disk, struct bpe_ns **nsp, enum bpe_reason *why)
{
	struct bpe_ns *ns;
	int err = 0;

	spin_lock(&bpe_namespaces_lock);
	ns = bpe_ns_find(disk_devt(disk));
	if (bpe_ns_is(ns, disk) && disk_live(disk)) {
		kref_get(&ns->ref);
		*nsp = ns;
	} else {
		err = bpe_fail(why, BPE_REASON_NOT_ATTACHED);
	}
	spin_unlock(&bpe_namespaces_lock);
	return err;
}

/* Commands in flight run to their end, but no more are sent. */
static void bpe_ns_close(struct bpe_ns *ns)
{
	down_write(&ns->gate);
	WRITE_ONCE(ns->attached, false);
	up_write(&ns->gate);
}

static void bpe_ns_remove(struct bpe_ns *ns)
{
	spin_lock(&bpe_namespaces_lock);
	list_del(&ns->node);
	spin_unlock(&bpe_namespaces_lock);

	bpe_ns_close(ns);
	bpe_ns_put(ns);
}

static u32 bpe_ns_features(const struct bpe_ns *ns)
{
	u32 offered = le32_to_cpu(ns->id.features), features = BPE_QUERY_EXTENDED;

	if ((offered & BPE_NVME_FEAT_RECORDS) && 1U << ns->block_shift <= BPE_TABLE_ALIGN)
		features |= BPE_QUERY_RECORDS;
	if ((offered & BPE_NVME_FEAT_SEQUENCES) && (features & BPE_QUERY_RECORDS))
		features |= BPE_QUERY_SEQUENCES;
	if (offered & BPE_NVME_FEAT_READ_ONLY)
		features |= BPE_QUERY_NO_WRITES;
	if (offered & BPE_NVME_FEAT_STRICT)
		features |= BPE_QUERY_STRICT;
	if (!(offered & BPE_NVME_FEAT_STAGE) ||
	    le32_to_cpu(ns->id.params_size) < BPE_NVME_PARAMS_SIZE_V2)
		return features;
	features |= BPE_QUERY_STAGE;
	if (offered & BPE_NVME_FEAT_SEGMENTS)
		features |= BPE_QUERY_SEGMENTS;
	if (!(offered & BPE_NVME_FEAT_STREAMS) || !(features & BPE_QUERY_RECORDS) ||
	    le32_to_cpu(ns->id.params_size) < BPE_NVME_PARAMS_SIZE_V3)
		return features;
	features |= BPE_QUERY_STREAMS;
	return offered & BPE_NVME_FEAT_PARQUET ? features | BPE_QUERY_PARQUET : features;
}

static int bpe_ns_set_limits(struct bpe_ns *ns, struct gendisk *disk, enum bpe_reason *why)
{
	u64 max_data = (u64)queue_max_hw_sectors(disk->queue) << SECTOR_SHIFT;
	size_t fixed = 2 * sizeof(struct bpe_nvme_list) + sizeof(struct bpe_nvme_params) +
		       BPE_KEY_SIZE;
	const struct bpe_nvme_id *id = &ns->id;

	ns->block_shift = blksize_bits(queue_logical_block_size(disk->queue));
	ns->max_data = min_t(u64, max_data, BPE_MAX_DATA);
	ns->max_extents = min_t(u64, BPE_NVME_MAX_EXTENTS,
				(max_data - fixed) / (2 * sizeof(struct bpe_nvme_extent)));
	ns->extended = !memcmp(id->magic, BPE_NVME_ID_MAGIC, sizeof(id->magic));
	if (!ns->extended)
		return 0;

	ns->max_extents = min(ns->max_extents, le32_to_cpu(id->max_extents));
	ns->max_text = min_t(u64, le64_to_cpu(id->max_text), BPE_MAX_TEXT);
	/* Packed ids are rarely larger than their text, so this leaves room for another result. */
	ns->max_staged_text = le64_to_cpu(id->max_staged) / 2;
	ns->features = bpe_ns_features(ns);
	if (ns->features & BPE_QUERY_RECORDS)
		ns->max_record_text = clamp_t(u64, le64_to_cpu(id->max_record_text), ns->max_text,
					      BPE_MAX_TEXT);
	ns->cut_context = le32_to_cpu(id->cut_context);
	ns->max_deadline_ms = min_t(u32, le32_to_cpu(id->max_deadline_ms), INT_MAX);

	if (bpe_ns_has_fence(ns) && (le32_to_cpu(id->params_size) < BPE_NVME_PARAMS_SIZE_V4 ||
				     !memchr_inv(id->fence_id, 0, sizeof(id->fence_id))))
		return bpe_fail(why, BPE_REASON_BAD_RESULT);
	if (le32_to_cpu(id->params_size) < BPE_NVME_PARAMS_SIZE_V1 ||
	    ns->max_extents < BPE_MIN_EXTENTS || ns->max_text < BPE_MIN_TEXT ||
	    ns->cut_context > ns->max_text / 8 || !ns->max_deadline_ms)
		return bpe_fail(why, BPE_REASON_BAD_RESULT);
	return 0;
}

/* The driver gives the id only while a path takes ordinary I/O, which ours need not do. */
static int bpe_ns_set_nsid(struct bpe_ns *ns, struct block_device *bdev, enum bpe_reason *why)
{
	enum bpe_reason ignored = BPE_REASON_NONE;
	struct bpe_ns *old;

	if (bpe_ns_get(bdev->bd_disk, &old, &ignored))
		return bpe_nvme_nsid(bdev, &ns->nsid, why);
	ns->nsid = old->nsid;
	bpe_ns_put(old);
	return 0;
}

/* Finds a path and reads the clock, so that the first request does not have to. */
static int bpe_ns_greet(struct bpe_ns *ns, struct gendisk *disk, enum bpe_reason *why)
{
	struct bpe_link link = { .ns = ns, .disk = disk };
	int err = bpe_link_connect(&link, why);

	bpe_link_close(&link);
	/* A controller that has just connected may not have its paths yet. */
	if (ns->paths.nr && bpe_recover(why, BPE_REASON_LINK))
		return 0;
	return bpe_recover(why, BPE_REASON_UNSUPPORTED) ? 0 : err;
}

/* Whether @ns may be attached in the place of @old, which may be NULL. */
static int bpe_ns_check_successor(const struct bpe_ns *old, const struct bpe_ns *ns, u32 flags,
				  enum bpe_reason *why)
{
	if (!old || old->diskseq != ns->diskseq)
		return 0;
	if (!old->attached)
		return flags & BPE_ATTACH_F_AUTO ? bpe_fail(why, BPE_REASON_NOT_ATTACHED) : 0;
	/* Identify was read on a path that lacks our commands, and ours is missing. */
	return old->paths.nr && !ns->extended ? bpe_fail(why, BPE_REASON_LINK) : 0;
}

/* The caller holds bpe_attach_mutex. */
static int bpe_ns_install(struct bpe_ns *ns, struct gendisk *disk, u32 flags, enum bpe_reason *why)
{
	struct bpe_ns *old = bpe_ns_find(ns->devt);
	int err = bpe_ns_check_successor(old, ns, flags, why);

	if (err)
		return err;
	/* Attaching again with the same data must not fail the requests in flight. */
	if (bpe_ns_is(old, disk) && !memcmp(&old->id, &ns->id, sizeof(ns->id))) {
		bpe_paths_update(old, ns);
		return 0;
	}
	kref_get(&ns->ref);
	spin_lock(&bpe_namespaces_lock);
	list_add(&ns->node, &bpe_namespaces);
	spin_unlock(&bpe_namespaces_lock);
	if (old)
		bpe_ns_remove(old);
	return 0;
}

static int bpe_ns_add(struct block_device *bdev, void *data, enum bpe_reason *why)
{
	const struct bpe_attach_paths *args = data;
	struct gendisk *disk = bdev->bd_disk;
	struct bpe_ns *ns;
	int err;

	ns = kzalloc(sizeof(*ns), GFP_KERNEL);
	if (!ns)
		return -ENOMEM;
	kref_init(&ns->ref);
	init_rwsem(&ns->gate);
	spin_lock_init(&ns->clock_lock);
	bpe_budget_init(&ns->budget);
	memcpy(&ns->id, args->args.id, sizeof(ns->id));
	/* Vocabularies come and go without making it another device. */
	ns->id.nr_vocabs = 0;
	import_uuid(&ns->uuid, args->uuid);
	ns->diskseq = disk->diskseq;
	ns->devt = disk_devt(disk);
	ns->attached = true;

	err = bpe_paths_import(&ns->paths, args, why) ?: bpe_ns_set_nsid(ns, bdev, why) ?:
	      bpe_ns_set_limits(ns, disk, why);
	if (err)
		goto out;

	/* A refused attach sends nothing.  The mutex is not held while a command is out. */
	mutex_lock(&bpe_attach_mutex);
	err = bpe_ns_check_successor(bpe_ns_find(ns->devt), ns, args->flags, why);
	mutex_unlock(&bpe_attach_mutex);
	err = err ?: bpe_ns_greet(ns, disk, why);
	if (err)
		goto out;

	mutex_lock(&bpe_attach_mutex);
	err = bpe_ns_install(ns, disk, args->flags, why);
	mutex_unlock(&bpe_attach_mutex);
out:
	bpe_ns_put(ns);
	return err;
}

static int bpe_ns_withdraw(struct block_device *bdev, void *data, enum bpe_reason *why)
{
	struct bpe_paths *lacking = kzalloc(sizeof(*lacking), GFP_KERNEL);
	struct bpe_ns *ns;
	int err;

	if (!lacking)
		return -ENOMEM;
	mutex_lock(&bpe_attach_mutex);
	err = bpe_paths_import(lacking, data, why) ?: bpe_ns_get(bdev->bd_disk, &ns, why);
	if (!err) {
		bpe_paths_withdraw(ns, lacking);
		bpe_ns_put(ns);
	}
	mutex_unlock(&bpe_attach_mutex);
	bpe_paths_free(lacking);
	kfree(lacking);
	return err;
}

static int bpe_ns_del(struct block_device *bdev, void *data, enum bpe_reason *why)
{
	struct bpe_ns *ns;
	int err = 0;

	mutex_lock(&bpe_attach_mutex);
	ns = bpe_ns_find(disk_devt(bdev->bd_disk));
	if (ns && ns->attached && ns->diskseq == bdev->bd_disk->diskseq)
		bpe_ns_close(ns);
	else
		err = bpe_fail(why, BPE_REASON_NOT_ATTACHED);
	mutex_unlock(&bpe_attach_mutex);
	return err;
}

/* Calls @change with the namespace that is open as @fd. */
int bpe_ns_change(int fd,
		  int (*change)(struct block_device *bdev, void *data, enum bpe_reason *why),
		  void *data, enum bpe_reason *why)
{
	struct file *file = fget(fd);
	struct block_device *bdev;
	int err;

	if (!file)
		return -EBADF;
	if (S_ISBLK(file_inode(file)->i_mode)) {
		bdev = I_BDEV(file->f_mapping->host);
		err = bpe_nvme_check_disk(bdev->bd_disk, why);
		if (!err && bdev_is_partition(bdev))
			err = bpe_fail(why, BPE_REASON_PARTITION);
		if (!err)
			err = change(bdev, data, why);
	} else {
		err = bpe_fail(why, BPE_REASON_NOT_NVME);
	}
	fput(file);
	return err;
}

int bpe_ns_attach(struct bpe_attach_paths *args, enum bpe_reason *why)
{
	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	if ((args->flags & ~(BPE_ATTACH_F_AUTO | BPE_ATTACH_F_WITHDRAW)) || args->args.flags ||
	    args->args.pad)
		return bpe_fail(why, BPE_REASON_FLAGS);
	if (args->nr_controllers > BPE_MAX_CONTROLLERS)
		return bpe_fail(why, BPE_REASON_RANGE);
	if (args->flags & BPE_ATTACH_F_WITHDRAW)
		return bpe_ns_change(args->args.fd, bpe_ns_withdraw, args, why);
	return bpe_ns_change(args->args.fd, bpe_ns_add, args, why);
}

int bpe_ns_detach(struct bpe_attach *args, enum bpe_reason *why)
{
	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	if (args->flags || args->pad)
		return bpe_fail(why, BPE_REASON_FLAGS);
	return bpe_ns_change(args->fd, bpe_ns_del, NULL, why);
}

void bpe_ns_exit(void)
{
	struct bpe_ns *ns, *next;

	list_for_each_entry_safe(ns, next, &bpe_namespaces, node)
		bpe_ns_remove(ns);
}
