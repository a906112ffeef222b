// SPDX-License-Identifier: MIT
/* Admin commands, apart from Identify and Get Log Page. */
#include <errno.h>

#include "controller.h"

#define FEATURE_SAVE		(1U << 31)
#define QUEUE_COUNTS		((MAX_IO_QUEUES - 1) << 16 | (MAX_IO_QUEUES - 1))
#define NOT_ABORTED		1

static int get_features(struct request *req)
{
	const struct controller *ctrl = req->queue->controller;

	switch (le32toh(req->cmd.cdw10) & 0xff) {
	case NVME_FEAT_FID_VOLATILE_WC:
		req->result = !ctrl->write_through;
		return req->queue->target->identity.has_write_cache ? 0 : -EINVAL;
	case NVME_FEAT_FID_NUM_QUEUES:
		req->result = QUEUE_COUNTS;
		return 0;
	case NVME_FEAT_FID_ASYNC_EVENT:
		req->result = ctrl->events.enabled;
		return 0;
	case NVME_FEAT_FID_KATO:
		req->result = ctrl->keep_alive_ms;
		return 0;
	default:
		return -EINVAL;
	}
}

static int set_features(struct request *req)
{
	struct controller *ctrl = req->queue->controller;
	uint32_t value = le32toh(req->cmd.cdw11);

	if (le32toh(req->cmd.cdw10) & FEATURE_SAVE)
		return -EPERM;

	switch (le32toh(req->cmd.cdw10) & 0xff) {
	case NVME_FEAT_FID_VOLATILE_WC:
		if (!req->queue->target->identity.has_write_cache)
			return -EINVAL;
		ctrl->write_through = !(value & 1);
		return ctrl->write_through ? request_flush(req) : 0;
	case NVME_FEAT_FID_NUM_QUEUES:
		req->result = QUEUE_COUNTS;
		return 0;
	case NVME_FEAT_FID_ASYNC_EVENT:
		events_enable(req->queue->target, ctrl, value);
		return 0;
	case NVME_FEAT_FID_KATO:
		ctrl->keep_alive_ms = value;
		return 0;
	default:
		return -EINVAL;
	}
}

int admin_execute(struct request *req)
{
	switch (req->cmd.opcode) {
	case nvme_admin_get_log_page:
		return get_log_execute(req);
	case nvme_admin_identify:
		return identify_execute(req);
	case nvme_admin_abort_cmd:
		req->result = NOT_ABORTED;
		return 0;
	case nvme_admin_set_features:
		return set_features(req);
	case nvme_admin_get_features:
		return get_features(req);
	case nvme_admin_async_event:
		return async_event_execute(req);
	case nvme_admin_keep_alive:
		return 0;
	default:
		return -EOPNOTSUPP;
	}
}
