// SPDX-License-Identifier: MIT
/* The Identify command. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "controller.h"

#define SGLS_SUPPORTED		(1 << 0)
#define SGLS_OFFSETS		(1 << 20)
#define LPA_EFFECTS_LOG		(1 << 1)
#define LPA_OFFSETS		(1 << 2)
#define VWC_FLUSH_ALL		(3 << 1)
#define DLFEAT_READS_ZEROS	9	/* also after Write Zeroes with Deallocate */
#define WRITE_ZEROES_LIMIT	13	/* log2 of 4 KiB pages: 65,536 blocks of 512 bytes */

static void pad_with_spaces(char *field, size_t size, const char *text)
{
	memset(field, ' ', size);
	memcpy(field, text, strnlen(text, size));
}

static void offer_extended_form(const struct target *target, void *page)
{
	const struct bpe_nvme_id id = {
		.magic = BPE_NVME_ID_MAGIC,
		.params_size = htole32(sizeof(struct bpe_nvme_params)),
		.features = htole32(BPE_NVME_FEAT_REPORT | BPE_NVME_FEAT_RECORDS |
				    BPE_NVME_FEAT_STRICT | BPE_NVME_FEAT_STAGE |
				    BPE_NVME_FEAT_SEGMENTS | BPE_NVME_FEAT_SEQUENCES |
				    target->device.stream_features),
		.max_text = htole64(MAX_TEXT),
		.max_extents = htole32(BPE_NVME_MAX_EXTENTS),
		.cut_context = htole32(TOK_CUT_CONTEXT),
		.max_deadline_ms = htole32(MAX_DEADLINE_MS),
		.nr_vocabs = htole32(vocab_set_size(target->device.vocabs)),
		.max_record_text = htole64(MAX_RECORD_TEXT),
		.max_staged = htole64(target->device.max_staged),
	};

	memcpy((char *)page + BPE_NVME_ID_OFFSET, &id, sizeof(id));
}

static void describe_io_controller(const struct target *target, struct nvme_id_ctrl *id)
{
	id->cntrltype = NVME_CTRL_CNTRLTYPE_IO;
	id->cmic = NVME_CTRL_CMIC_MULTI_PORT | NVME_CTRL_CMIC_MULTI_CTRL;
	id->ctratt = htole32(NVME_CTRL_CTRATT_128_ID);
	id->frmw = NVME_CTRL_FRMW_1ST_RO | 1 << 1;	/* one slot */
	id->lpa |= LPA_EFFECTS_LOG;
	id->elpe = ERROR_LOG_ENTRIES - 1;
	id->sqes = 0x66;
	id->cqes = 0x44;
	id->nn = htole32(target->identity.max_nsid);
	id->oaes = htole32(NVME_CTRL_OAES_NA);
	id->oncs = htole16(NVME_CTRL_ONCS_DSM | NVME_CTRL_ONCS_WRITE_ZEROES);
	id->vwc = (target->identity.has_write_cache ? NVME_CTRL_VWC_PRESENT : 0) | VWC_FLUSH_ALL;
	id->ioccsz = htole32((sizeof(union sqe) + MAX_CAPSULE_DATA) / 16);
	id->iorcsz = htole32(sizeof(struct cqe) / 16);
	id->msdbd = 1;
	if (!target->options->base_only)
		offer_extended_form(target, id);
	sidecar_describe_controller(target, id);
}

static void describe_controller(const struct queue *queue, struct nvme_id_ctrl *id)
{
	const struct controller *ctrl = queue->controller;
	struct target *target = queue->target;

	pthread_mutex_lock(&target->lock);
	pad_with_spaces(id->sn, sizeof(id->sn), target->identity.serial);
	pad_with_spaces(id->mn, sizeof(id->mn), target->identity.model);
	pthread_mutex_unlock(&target->lock);
	pad_with_spaces(id->fr, sizeof(id->fr), BPE_VERSION);
	snprintf(id->subnqn, sizeof(id->subnqn), "%s",
		 ctrl->discovery ? DISCOVERY_NQN : target->options->nqn);

	id->mdts = TARGET_MDTS;
	id->cntlid = htole16(ctrl->id);
	id->ver = htole32(TARGET_NVME_VERSION);
	id->aerl = MAX_ASYNC_EVENTS - 1;
	id->lpa = LPA_OFFSETS;
	id->kas = htole16(1);				/* in 100 ms */
	id->maxcmd = htole16(MAX_QUEUE_SIZE);
	id->sgls = htole32(SGLS_SUPPORTED | SGLS_OFFSETS);
	if (ctrl->discovery)
		id->cntrltype = NVME_CTRL_CNTRLTYPE_DISCOVERY;
	else
		describe_io_controller(target, id);
}

static void describe_namespace(const struct namespace *ns, struct nvme_id_ns *id)
{
	const struct backing *backing = &ns->backing;

	id->nsze = htole64(backing->nr_blocks);
	id->ncap = id->nsze;
	id->nuse = id->nsze;
	id->nmic = NVME_NS_NMIC_SHARED;
	id->dlfeat = backing->discard_zeroes ? DLFEAT_READS_ZEROS : 0;
	id->nsattr = backing->read_only ? NVME_NS_NSATTR_WRITE_PROTECTED : 0;
	id->lbaf[0].ds = backing->block_shift;
	memcpy(id->nguid, ns->ids.nguid, sizeof(id->nguid));
	memcpy(id->eui64, ns->ids.eui64, sizeof(id->eui64));
}

/* Returns where the next descriptor goes. */
static void *describe_id(struct nvme_ns_id_desc *desc, uint8_t type, const uint8_t *id, size_t size)
{
	if (all_zero(id, size))
		return desc;
	desc->nidt = type;
	desc->nidl = size;
	return mempcpy(desc->nid, id, size);
}

static void describe_ids(const struct volume_ids *ids, void *list)
{
	list = describe_id(list, NVME_NIDT_UUID, ids->uuid, sizeof(ids->uuid));
	list = describe_id(list, NVME_NIDT_NGUID, ids->nguid, sizeof(ids->nguid));
	describe_id(list, NVME_NIDT_EUI64, ids->eui64, sizeof(ids->eui64));
}

/* An nsid up to the highest is valid even without a namespace, and then reads as zeros. */
static int identify_namespace(struct request *req, uint8_t cns, uint32_t nsid)
{
	struct target *target = req->queue->target;

	req->ns = namespace_for_identify(&target->namespaces, &req->queue->controller->view, nsid);
	if (!req->ns)
		return cns == NVME_IDENTIFY_CNS_NS && nsid && nsid <= target->identity.max_nsid ?
		       0 : -ENXIO;
	if (cns == NVME_IDENTIFY_CNS_NS) {
		/* As with nvmet, a host that rescans finds the present size. */
		namespace_resize(target, req->ns);
		describe_namespace(req->ns, req->data);
		sidecar_describe_namespace(target, req->ns->backing.fd, req->data);
	} else {
		describe_ids(&req->ns->ids, req->data);
	}
	return 0;
}

static int identify_nvm(struct request *req, uint8_t cns)
{
	uint8_t command_set = le32toh(req->cmd.cdw11) >> 24;
	uint32_t nsid = le32toh(req->cmd.nsid);

	switch (cns) {
	case NVME_IDENTIFY_CNS_NS:
	case NVME_IDENTIFY_CNS_NS_DESC_LIST:
		return identify_namespace(req, cns, nsid);
	case NVME_IDENTIFY_CNS_NS_ACTIVE_LIST:
		if (nsid >= NVME_NSID_ALL - 1)
			return -ENXIO;
		namespaces_list_active(req->queue->target, req->queue->controller, nsid, req->data);
		return 0;
	case NVME_IDENTIFY_CNS_CSI_NS:
		return command_set == NVME_CSI_NVM ? 0 : -EINVAL;
	case NVME_IDENTIFY_CNS_CSI_CTRL:
		((struct nvme_id_ctrl_nvm *)req->data)->wzsl = WRITE_ZEROES_LIMIT;
		return command_set == NVME_CSI_NVM ? 0 : -EINVAL;
	default:
		return -EINVAL;
	}
}

int identify_execute(struct request *req)
{
	uint8_t cns = le32toh(req->cmd.cdw10);

	if (req->len != NVME_IDENTIFY_DATA_SIZE)
		return -EBADMSG;
	if (cns == NVME_IDENTIFY_CNS_CTRL) {
		describe_controller(req->queue, req->data);
		return 0;
	}
	return req->queue->controller->discovery ? -EINVAL : identify_nvm(req, cns);
}
