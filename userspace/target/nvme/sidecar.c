// SPDX-License-Identifier: MIT
/*
 * Linux takes the properties of a multipath disk from whichever path it saw first or last.
 * So this path repeats what nvmet says about the disk, even where it has no use for it.
 */
#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "controller.h"
#include "sidecar.h"

#define ANA_GROUP		1
#define ANA_TRANSITION_S	10
#define ANACAP_INACCESSIBLE	(1 << 2)
#define ANACAP_FIXED_GROUPS	(1 << 6)
#define ANA_GROUPS_ONLY		(1 << 8)	/* in dword 10 of Get Log Page */
#define NVMET_MAX_NAMESPACES	1024

void sidecar_init(struct target *target, const uint8_t fence_id[BPE_NVME_FENCE_ID_SIZE])
{
	memcpy(target->sidecar.fence_id, fence_id, sizeof(target->sidecar.fence_id));
	target->device.fence_id = target->sidecar.fence_id;
	target->device.read_only = target->options->read_only;
	target->identity.max_nsid = NVME_NSID_ALL - 1;
	/* Without this, a host that connected here first might never send nvmet a Flush. */
	target->identity.has_write_cache = true;
}

/* Links in /dev/disk/by-id are made of the model and serial number of the first path. */
void sidecar_set_identity(struct target *target, const struct identity *identity)
{
	uint16_t first = identity->first_controller_id, last = identity->last_controller_id;
	struct identity *ours = &target->identity;
	struct controller *ctrl;

	pthread_mutex_lock(&target->lock);
	memcpy(ours->serial, identity->serial, sizeof(ours->serial));
	memcpy(ours->model, identity->model, sizeof(ours->model));
	ours->first_controller_id = first;
	ours->last_controller_id = last;
	LIST_FOREACH(ctrl, &target->controllers, link)
		if (ctrl->queues[0] && (ctrl->id < first || ctrl->id > last))
			queue_kill(ctrl->queues[0]);
	pthread_mutex_unlock(&target->lock);
}

void sidecar_describe_controller(const struct target *target, struct nvme_id_ctrl *id)
{
	struct bpe_nvme_id *offer = (void *)((char *)id + BPE_NVME_ID_OFFSET);

	if (!target->options->beside_nvmet)
		return;
	id->cmic |= NVME_CTRL_CMIC_MULTI_ANA_REPORTING;
	id->anacap = ANACAP_INACCESSIBLE | ANACAP_FIXED_GROUPS;
	id->anatt = ANA_TRANSITION_S;
	id->anagrpmax = htole32(ANA_GROUP);
	id->nanagrpid = htole32(1);
	id->mnan = htole32(NVMET_MAX_NAMESPACES);

	offer->features |= htole32(BPE_NVME_FEAT_FENCE);
	if (target->options->read_only)
		offer->features |= htole32(BPE_NVME_FEAT_READ_ONLY);
	memcpy(offer->fence_id, target->sidecar.fence_id, sizeof(offer->fence_id));
}

/* One of a block device's limits, in blocks less one. */
static __le16 device_limit(int fd, unsigned long request, unsigned int block_shift)
{
	unsigned int bytes = 0;

	ioctl(fd, request, &bytes);
	return htole16(MIN(MAX(bytes >> block_shift, 1), 1 << 16) - 1);
}

/* File systems align themselves to these, and nvmet reports them for a block device. */
static void repeat_topology(int fd, struct nvme_id_ns *id)
{
	unsigned int shift = id->lbaf[0].ds;
	struct stat st;

	if (fstat(fd, &st) || !S_ISBLK(st.st_mode))
		return;
	id->nsfeat |= NVME_NS_FEAT_NATOMIC | NVME_NS_FEAT_IO_OPT;
	id->nawun = device_limit(fd, BLKPBSZGET, shift);
	id->nawupf = id->nawun;
	id->nacwu = id->nawun;
	id->npwg = device_limit(fd, BLKIOMIN, shift);
	id->npwa = id->npwg;
	id->nows = device_limit(fd, BLKIOOPT, shift);
}

void sidecar_describe_namespace(const struct target *target, int fd, struct nvme_id_ns *id)
{
	if (!target->options->beside_nvmet)
		return;
	id->anagrpid = htole32(ANA_GROUP);
	id->nuse = 0;
	/* These would apply to the whole disk, and so to the I/O that nvmet serves. */
	id->nsattr = 0;
	id->dlfeat = 0;
	repeat_topology(fd, id);
}

/* The one group is inaccessible, so that hosts send no ordinary I/O, even if nvmet is down. */
size_t ana_log(struct target *target, uint32_t cdw10, void *page)
{
	struct nvme_ana_log *log = page;
	struct nvme_ana_group_desc *group = (void *)(log + 1);
	size_t nr = 0;

	if (!target->options->beside_nvmet)
		return 0;
	for_each_namespace(ns, &target->namespaces)
		if (!(cdw10 & ANA_GROUPS_ONLY) && nr < NVMET_MAX_NAMESPACES)
			group->nsids[nr++] = htole32(ns->nsid);
	log->ngrps = htole16(1);
	group->grpid = htole32(ANA_GROUP);
	group->nnsids = htole32(nr);
	group->state = NVME_ANA_STATE_INACCESSIBLE;
	return sizeof(*log) + sizeof(*group) + nr * sizeof(group->nsids[0]);
}
