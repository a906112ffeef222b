// SPDX-License-Identifier: MIT
/* Fabrics commands: Connect and the controller's properties. */
#include <errno.h>
#include <string.h>

#include "auth.h"

#define DYNAMIC_CONTROLLER	0xffff
#define AUTH_REQUIRED		(1U << 17)	/* in Connect's result */
#define DISCOVERY_IDLE_MS	60000	/* for a discovery host that asks for no keep-alive */

/* Contiguous queues, ready within 15 s, the NVM command set. */
#define CAPABILITIES		((MAX_QUEUE_SIZE - 1) | 1ULL << 16 | 30ULL << 24 | 1ULL << 37)
#define CSTS_READY		NVME_SET(1, CSTS_RDY)
#define CSTS_SHUT_DOWN		NVME_SET(NVME_CSTS_SHST_CMPLT, CSTS_SHST)

/* A refused Connect names the invalid field by its offset. */
#define IN_DATA(field)		(1 << 16 | offsetof(struct nvmf_connect_data, field))
#define COMMAND_QID		42
#define COMMAND_SQSIZE		44

static int refuse(struct request *req, uint32_t field)
{
	req->result = field;
	return -ECONNREFUSED;
}

static bool is_nqn(const char *field)
{
	return field[0] && memchr(field, 0, MAX_NQN_LEN + 1);
}

static bool is_for_discovery(const struct nvmf_connect_data *data)
{
	return !strcmp(data->subsysnqn, DISCOVERY_NQN);
}

/* Anyone may give any name here, so the controller shares nothing with the host of that name. */
static int connect_discovery(struct queue *queue, uint32_t keep_alive_ms)
{
	static const struct nvmf_connect_data nobody = { .subsysnqn = DISCOVERY_NQN };

	return controller_create(queue, &nobody, keep_alive_ms ?: DISCOVERY_IDLE_MS);
}

static int connect_admin(struct request *req, const struct nvmf_connect_data *data)
{
	uint32_t keep_alive_ms = le32toh(req->cmd.cdw12);

	if (le16toh(data->cntlid) != DYNAMIC_CONTROLLER)
		return refuse(req, IN_DATA(cntlid));
	if (is_for_discovery(data))
		return connect_discovery(req->queue, keep_alive_ms);
	return controller_create(req->queue, data, keep_alive_ms);
}

static int connect_io(struct request *req, uint16_t qid, const struct nvmf_connect_data *data)
{
	int err;

	if (qid > MAX_IO_QUEUES || is_for_discovery(data))
		return refuse(req, COMMAND_QID);
	err = controller_may_join(req->queue->target, qid, data);
	return err == -ECONNREFUSED ? refuse(req, IN_DATA(cntlid)) : err;
}

static int admit_host(struct request *req, enum admission admission, uint64_t listed_since)
{
	struct queue *queue = req->queue;

	if (secrets_in_force(&queue->target->secrets)) {
		queue->auth = auth_new(queue, req->data);
		if (!queue->auth)
			return -ENOMEM;
		auth_waive(queue->auth, listed_since);
	}
	if (admission == ADMIT_AT_ONCE)
		return queue_trust(queue, req->data);
	req->result |= AUTH_REQUIRED;
	return 0;
}

static int connect_queue(struct request *req)
{
	const struct nvmf_connect_data *data = req->data;
	uint32_t size = (le32toh(req->cmd.cdw11) & 0xffff) + 1;
	uint16_t format = le32toh(req->cmd.cdw10), qid = le32toh(req->cmd.cdw10) >> 16;
	struct queue *queue = req->queue;
	struct secrets *secrets = &queue->target->secrets;
	enum admission admission = ADMIT_AT_ONCE;
	uint64_t listed_since = 0;
	int err;

	if (queue->size)
		return -EPROTO;
	if (req->len != sizeof(*data))
		return -EBADMSG;
	if (format)
		return -EPROTONOSUPPORT;
	if (size < 2 || size > MAX_QUEUE_SIZE)
		return refuse(req, COMMAND_SQSIZE);
	if (!is_nqn(data->hostnqn))
		return refuse(req, IN_DATA(hostnqn));
	if (!is_nqn(data->subsysnqn) || (!is_for_discovery(data) &&
					 strcmp(data->subsysnqn, queue->target->options->nqn) != 0))
		return refuse(req, IN_DATA(subsysnqn));
	if (secrets_in_force(secrets) && !is_for_discovery(data))
		admission = secrets_admission(secrets, data->hostnqn, &listed_since);
	if (admission == ADMIT_NEVER) {
		log_refusal(queue, data->hostnqn, "it is not among nvmet's allowed hosts");
		return -EKEYREJECTED;
	}

	err = qid ? connect_io(req, qid, data) : connect_admin(req, data);
	if (err)
		return err;
	queue->id = qid;
	queue->size = size;
	req->result = qid ? le16toh(data->cntlid) : queue->controller->id;
	return admit_host(req, admission, listed_since);
}

static int get_property(struct request *req)
{
	const struct controller *ctrl = req->queue->controller;
	uint32_t offset = le32toh(req->cmd.cdw11), is_wide = le32toh(req->cmd.cdw10) & 7;

	if (is_wide != (offset == NVME_REG_CAP))
		return -EINVAL;

	switch (offset) {
	case NVME_REG_CAP:
		req->result = CAPABILITIES;
		return 0;
	case NVME_REG_VS:
		req->result = TARGET_NVME_VERSION;
		return 0;
	case NVME_REG_CC:
		req->result = ctrl->cc;
		return 0;
	case NVME_REG_CSTS:
		req->result = ctrl->csts;
		return 0;
	default:
		return -EINVAL;
	}
}

static int set_property(struct request *req)
{
	struct controller *ctrl = req->queue->controller;
	uint32_t old = ctrl->cc, cc = le32toh(req->cmd.cdw12);

	if (le32toh(req->cmd.cdw11) != NVME_REG_CC || le32toh(req->cmd.cdw10) & 7)
		return -EINVAL;
	ctrl->cc = cc;

	if (NVME_CC_EN(cc) && !NVME_CC_EN(old))
		ctrl->csts = CSTS_READY;
	else if (!NVME_CC_EN(cc) && NVME_CC_EN(old))
		controller_reset(req->queue);

	if (!NVME_CC_SHN(cc) || NVME_CC_SHN(old))
		return 0;
	/* The host cannot see the shutdown status until this command's flush has finished. */
	ctrl->csts |= CSTS_SHUT_DOWN;
	return ctrl->discovery ? 0 : request_flush(req);
}

static bool is_discovery_feature(uint8_t id)
{
	return id == NVME_FEAT_FID_ASYNC_EVENT || id == NVME_FEAT_FID_KATO;
}

int discovery_permit(const struct request *req)
{
	const struct controller *ctrl = req->queue->controller;

	if (!ctrl || !ctrl->discovery)
		return 0;
	/* A stranger gets no larger buffers than it needs. */
	if (req->len > MAX_DISCOVERY_LOG && secrets_in_force(&req->queue->target->secrets))
		return -EINVAL;

	switch (req->cmd.opcode) {
	case nvme_admin_set_features:
	case nvme_admin_get_features:
		return is_discovery_feature(le32toh(req->cmd.cdw10)) ? 0 : -EINVAL;
	case nvme_admin_fabrics:
	case nvme_admin_get_log_page:
	case nvme_admin_identify:
	case nvme_admin_abort_cmd:
	case nvme_admin_async_event:
	case nvme_admin_keep_alive:
		return 0;
	default:
		return -EOPNOTSUPP;
	}
}

int fabrics_execute(struct request *req)
{
	if (req->cmd.fctype == nvme_fabrics_type_connect)
		return connect_queue(req);
	if (sqe_is_auth(&req->cmd))
		return auth_execute(req);
	if (req->queue->id)
		return -EOPNOTSUPP;

	switch (req->cmd.fctype) {
	case nvme_fabrics_type_property_get:
		return get_property(req);
	case nvme_fabrics_type_property_set:
		return set_property(req);
	default:
		return -EOPNOTSUPP;
	}
}
