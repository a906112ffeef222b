// SPDX-License-Identifier: GPL-2.0
/*
 * Keeping an output pinned until its device confirms that a lost command has ended.
 *
 * That may take for ever, so a request that waits is listed here.  Others can then
 * avoid its file, and the administrator can release it.
 */
#include <linux/capability.h>
#include <linux/sched.h>

#include "internal.h"

#define BPE_FENCE_RETRY		HZ
#define BPE_FENCE_REMINDER	(300 * HZ)

static LIST_HEAD(bpe_unfenced);
/* Protects that list and the struct bpe_fence of each request on it. */
static DEFINE_SPINLOCK(bpe_fence_lock);
static DECLARE_WAIT_QUEUE_HEAD(bpe_fence_releases);

/* @data is the attachment under which the command was lost. */
static bool bpe_fence_on_disk(struct gendisk *disk, void *data)
{
	enum bpe_reason ignored = BPE_REASON_NONE;
	const struct bpe_ns *owed = data;
	struct bpe_link link = { .disk = disk };
	bool same_device, fenced;

	if (bpe_ns_get(disk, &link.ns, &ignored))
		return false;
	same_device = bpe_ns_has_fence(link.ns) &&
		      !memcmp(link.ns->id.fence_id, owed->id.fence_id, sizeof(owed->id.fence_id));
	/* Another server has taken over the disk, but the old one's paths may yet come back. */
	if (!same_device && link.ns->diskseq == owed->diskseq && owed->paths.nr)
		link.paths = &owed->paths;
	fenced = (same_device || link.paths) && bpe_link_fence(&link, owed->id.fence_id);
	bpe_ns_put(link.ns);
	return fenced;
}

/*
 * Returns whether no fence is owed any more.  The lost commands' deadlines must have passed.
 *
 * Any attached namespace of the device will do.  The request's own attachment may have
 * been replaced, and its disk may have gone and come back as another.
 */
static bool bpe_fence_try(struct bpe_link *link)
{
	if (bpe_nvme_any_disk(link->disk, bpe_fence_on_disk, link->ns))
		link->owes_fence = false;
	return !link->owes_fence;
}

/* Lists @req, which owes a fence.  bpe_fence_wait() must follow. */
void bpe_fence_announce(struct bpe_request *req)
{
	spin_lock(&bpe_fence_lock);
	list_add(&req->fence.node, &bpe_unfenced);
	spin_unlock(&bpe_fence_lock);
}

#define bpe_fence_log(level, req, text)						\
	pr_##level("bpe: %s: inode %llu " text "\n", (req)->out.inode->i_sb->s_id,	\
		   (u64)(req)->out.inode->i_ino)

/* The lost commands' deadlines must have passed. */
void bpe_fence_wait(struct bpe_request *req)
{
	unsigned long remind = jiffies;

	spin_lock(&bpe_fence_lock);
	req->fence.waiting = true;
	spin_unlock(&bpe_fence_lock);
	bpe_stats_fencing(1);

	while (!READ_ONCE(req->fence.released) && !bpe_fence_try(&req->link)) {
		if (time_after_eq(jiffies, remind)) {
			bpe_fence_log(warn, req,
				      "stays locked until the device answers a fence; restart bpe-target, or see 'bpe unfence --help'");
			remind = jiffies + BPE_FENCE_REMINDER;
		}
		wait_event_idle_timeout(bpe_fence_releases, READ_ONCE(req->fence.released),
					BPE_FENCE_RETRY);
	}

	if (req->link.owes_fence) {
		bpe_fence_log(warn, req, "was released by the administrator, without a fence");
		bpe_stats_released();
	} else {
		bpe_fence_log(notice, req, "is free again, since the device has answered the fence");
	}
	spin_lock(&bpe_fence_lock);
	list_del(&req->fence.node);
	spin_unlock(&bpe_fence_lock);
	bpe_stats_fencing(-1);
}

/* Whether @inode is locked for a request that owes a fence. */
bool bpe_fence_pins(const struct inode *inode)
{
	const struct bpe_request *req;
	bool found = false;

	spin_lock(&bpe_fence_lock);
	list_for_each_entry(req, &bpe_unfenced, fence.node)
		found |= req->out.inode == inode;
	spin_unlock(&bpe_fence_lock);
	return found;
}

/* Releases the requests that wait on @disk or, if that is NULL, on disks that have gone. */
static u32 bpe_fence_release(const struct gendisk *disk)
{
	struct bpe_request *req;
	u32 nr = 0;

	spin_lock(&bpe_fence_lock);
	list_for_each_entry(req, &bpe_unfenced, fence.node) {
		if (!req->fence.waiting || req->fence.released ||
		    (disk ? req->link.disk != disk : disk_live(req->link.disk)))
			continue;
		WRITE_ONCE(req->fence.released, true);
		nr++;
	}
	spin_unlock(&bpe_fence_lock);
	wake_up_all(&bpe_fence_releases);
	return nr;
}

static int bpe_unfence_disk(struct block_device *bdev, void *data, enum bpe_reason *why)
{
	struct bpe_unfence *args = data;

	args->released = bpe_fence_release(bdev->bd_disk);
	return 0;
}

int bpe_unfence(struct bpe_unfence *args, enum bpe_reason *why)
{
	args->released = 0;
	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	if (args->flags)
		return bpe_fail(why, BPE_REASON_FLAGS);
	if (args->fd != -1)
		return bpe_ns_change(args->fd, bpe_unfence_disk, args, why);
	args->released = bpe_fence_release(NULL);
	return 0;
}
