// SPDX-License-Identifier: GPL-2.0
/* The interface to the stock NVMe driver: its disks, their paths, and passthrough. */
#include <linux/major.h>
#include <linux/nvme_ioctl.h>
#include <linux/uaccess.h>

#include "compat.h"
#include "internal.h"

#define BPE_STATUS_MASK	0x7ff	/* type and code, without the retry bits */

/*
 * A driver must call blk_mq_start_request() before it sends anything, and that
 * sets rq->deadline to a future time.  So a command whose deadline still has this
 * value was never sent.  The status does not show that, because some transports
 * give Host Pathing Error both before and after sending.
 *
 * 64-bit jiffies never reach this value.  32-bit jiffies reach every value, but a
 * 32-bit deadline cannot equal this one, so there every command counts as sent.
 */
#define BPE_NOT_STARTED	((u64)S64_MAX)

static_assert(sizeof(struct bpe_nvme_cmd) == sizeof(struct nvme_command));
static_assert(sizeof(struct bpe_nvme_fence) == sizeof(struct nvme_command));
static_assert(sizeof(struct bpe_nvme_fetch) == sizeof(struct nvme_command));

static bool bpe_parent_is(struct gendisk *disk, const char *class)
{
	const struct device *parent = disk_to_dev(disk)->parent;

	return parent && parent->class && !strcmp(parent->class->name, class);
}

static bool bpe_is_path(struct gendisk *disk)
{
	return bpe_parent_is(disk, "nvme") && queue_is_mq(disk->queue);
}

static bool bpe_is_multipath_head(struct gendisk *disk)
{
	return bpe_parent_is(disk, "nvme-subsystem");
}

int bpe_nvme_check_disk(struct gendisk *disk, enum bpe_reason *why)
{
	if (bpe_is_path(disk) || bpe_is_multipath_head(disk))
		return 0;
	if (disk->major == LOOP_MAJOR)
		return bpe_fail(why, BPE_REASON_LOOP);
	if (str_has_prefix(disk->disk_name, "dm-"))
		return bpe_fail(why, BPE_REASON_DEVICE_MAPPER);
	if (str_has_prefix(disk->disk_name, "md"))
		return bpe_fail(why, BPE_REASON_MD);
	return bpe_fail(why, BPE_REASON_NOT_NVME);
}

int bpe_nvme_nsid(struct block_device *bdev, u32 *nsid, enum bpe_reason *why)
{
	const struct block_device_operations *fops = bdev->bd_disk->fops;
	int ret;

	if (!fops->ioctl)
		return bpe_fail(why, BPE_REASON_KERNEL);
	ret = fops->ioctl(bdev, 0, NVME_IOCTL_ID, 0);
	if (ret == -EWOULDBLOCK)
		return bpe_fail(why, BPE_REASON_LINK);
	if (ret <= 0)
		return ret ?: bpe_fail(why, BPE_REASON_KERNEL);
	*nsid = ret;
	return 0;
}

struct bpe_path_search {
	struct gendisk	*head;
	bool		(*match)(struct gendisk *path, void *data);
	void		*data;
};

/*
 * The paths of head nvmeSnN are the hidden disks nvmeScCnN.  The driver gives
 * out neither S nor N again while the head is live.
 */
static int bpe_match_path(struct device *dev, const void *data)
{
	const struct bpe_path_search *search = data;
	unsigned int subsys, ctrl, ns;
	char head[DISK_NAME_LEN];
	struct gendisk *disk;

	if (dev->type != disk_to_dev(search->head)->type)
		return false;
	disk = dev_to_disk(dev);
	if (!(disk->flags & GENHD_FL_HIDDEN) ||
	    sscanf(disk->disk_name, "nvme%uc%un%u", &subsys, &ctrl, &ns) != 3)
		return false;

	snprintf(head, sizeof(head), "nvme%un%u", subsys, ns);
	return !strcmp(head, search->head->disk_name) && queue_is_mq(disk->queue) &&
	       disk_live(search->head) && search->match(disk, search->data);
}

/* Returns the first path to @disk that @match, which may sleep, accepts; put_disk() it. */
struct gendisk *bpe_nvme_find_path(struct gendisk *disk,
				   bool (*match)(struct gendisk *path, void *data), void *data)
{
	struct bpe_path_search search = { .head = disk, .match = match, .data = data };
	struct device *dev = disk_to_dev(disk);

	if (!disk_live(disk))
		return NULL;
	if (queue_is_mq(disk->queue))
		dev = match(disk, data) ? get_device(dev) : NULL;
	else
		dev = class_find_device(dev->class, NULL, &search, bpe_match_path);
	return dev ? dev_to_disk(dev) : NULL;
}

/* Sets @number to C if @path is nvmeScCnN.  A disk without multipath has no such name. */
bool bpe_nvme_path_controller(const struct gendisk *path, unsigned int *number)
{
	unsigned int subsys;

	return sscanf(path->disk_name, "nvme%uc%u", &subsys, number) == 2;
}

static int bpe_match_disk(struct device *dev, const void *data)
{
	const struct bpe_path_search *search = data;

	return dev->type == disk_to_dev(search->head)->type &&
	       !(dev_to_disk(dev)->flags & GENHD_FL_HIDDEN) &&
	       search->match(dev_to_disk(dev), search->data);
}

/* Whether @match, which may sleep, accepts any disk.  @known only leads to the others. */
bool bpe_nvme_any_disk(struct gendisk *known, bool (*match)(struct gendisk *disk, void *data),
		       void *data)
{
	struct bpe_path_search search = { .head = known, .match = match, .data = data };
	struct device *dev;

	dev = class_find_device(disk_to_dev(known)->class, NULL, &search, bpe_match_disk);
	put_device(dev);
	return dev;
}

/* Frees the request at once: while it exists, the controller cannot be reset or removed. */
static enum rq_end_io_ret bpe_nvme_complete(struct request *rq, blk_status_t error)
{
	const struct bpe_nvme_request *nrq = blk_mq_rq_to_pdu(rq);
	struct bpe_cmd *cmd = rq->end_io_data;

	cmd->started = READ_ONCE(rq->deadline) != BPE_NOT_STARTED;
	cmd->ended = ktime_get();
	cmd->result = le64_to_cpu(nrq->result.u64);
	cmd->status = nrq->status & BPE_STATUS_MASK;
	/* A zero @error proves nothing: batched completions carry none, whatever the status. */
	if (error && !cmd->status)
		cmd->status = NVME_SC_HOST_PATH_ERROR;
	bpe_slot_put(&cmd->slot);
	complete(&cmd->done);
	return RQ_END_IO_FREE;
}

BPE_DEFINE_END_IO(bpe_nvme_end_io, bpe_nvme_complete);

/* Whether the driver's private data looks as compat.h says, now that it holds @sqe. */
static bool bpe_pdu_as_expected(struct request *rq, const struct nvme_command *sqe)
{
	const struct bpe_nvme_request *nrq = blk_mq_rq_to_pdu(rq);
	struct nvme_command copy;

	return !copy_from_kernel_nofault(&copy, nrq->cmd, sizeof(copy)) &&
	       !memcmp(&copy, sqe, sizeof(copy)) && !nrq->retries && !nrq->flags && !nrq->status;
}

/* The depth of @rq's queue.  It takes a request, since only that keeps the tag set alive. */
u32 bpe_nvme_nr_tags(const struct request *rq)
{
	return rq->q->tag_set->queue_depth;
}

/* Waits for a tag.  Returns NULL if the path has gone; otherwise bpe_nvme_submit() must follow. */
struct request *bpe_nvme_alloc(struct gendisk *path, const struct bpe_cmd *cmd)
{
	enum req_op op = bpe_cmd_is_tokenize(cmd) ? REQ_OP_DRV_OUT : REQ_OP_DRV_IN;
	struct request *rq = blk_mq_alloc_request(path->queue, op, 0);

	return IS_ERR(rq) ? NULL : rq;
}

/*
 * Either fails with nothing sent, or gives back the slot and completes cmd->done later.
 * The caller must have no block plug: Linux 6.1 hands a plugged passthrough command to
 * the I/O scheduler, and BFQ crashes on it.
 */
int bpe_nvme_submit(struct request *rq, struct bpe_cmd *cmd, unsigned int timeout_ms,
		    enum bpe_reason *why)
{
	struct nvme_command sqe;
	int err = 0;

	memcpy(&sqe, &cmd->sqe, sizeof(sqe));
	nvme_init_request(rq, &sqe);
	if (!bpe_pdu_as_expected(rq, &sqe))
		err = bpe_fail(why, BPE_REASON_KERNEL);
	else if (cmd->data)
		err = bpe_rq_map_kern(rq, cmd->data, cmd->data_len, GFP_NOIO);
	if (err) {
		blk_mq_free_request(rq);
		return err;
	}

	init_completion(&cmd->done);
	WRITE_ONCE(rq->deadline, (unsigned long)BPE_NOT_STARTED);
	rq->timeout = msecs_to_jiffies(timeout_ms);
	rq->end_io = bpe_nvme_end_io;
	rq->end_io_data = cmd;
	blk_execute_rq_nowait(rq, false);
	return 0;
}
