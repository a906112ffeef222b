// SPDX-License-Identifier: MIT
#include <errno.h>

#include "controller.h"

#define NO_LOCATION	0xffff

static enum command_kind kind_of(const struct request *req)
{
	if (req->cmd.opcode == nvme_admin_fabrics)
		return COMMAND_FABRICS;
	if (!req->queue->id)
		return COMMAND_ADMIN;

	switch (req->cmd.opcode) {
	case nvme_cmd_read:
		return COMMAND_READ;
	case nvme_cmd_write:
		return COMMAND_WRITE;
	case nvme_cmd_flush:
		return COMMAND_FLUSH;
	case nvme_cmd_write_zeroes:
		return COMMAND_WRITE_ZEROES;
	case nvme_cmd_dsm:
		return COMMAND_DEALLOCATE;
	case BPE_NVME_OPCODE:
		return COMMAND_TOKENIZE;
	case BPE_NVME_FETCH_OPCODE:
		return COMMAND_FETCH;
	case BPE_NVME_FENCE_OPCODE:
		return COMMAND_FENCE;
	default:
		return COMMAND_UNKNOWN;
	}
}

/* Some statuses are answers that a healthy host gets all the time. */
static bool has_failed(const struct request *req, enum command_kind kind)
{
	if (kind == COMMAND_TOKENIZE && job_is_query_answer(&req->job, req->err))
		return false;
	return req->err && !(kind == COMMAND_FETCH && req->err == -EBADR);
}

static void log_error(const struct request *req, enum command_kind kind, uint16_t status)
{
	struct queue *queue = req->queue;
	struct error_log *log = &queue->controller->errors;
	bool has_lba = kind == COMMAND_READ || kind == COMMAND_WRITE || kind == COMMAND_WRITE_ZEROES;
	struct nvme_error_log_page entry = {
		.sqid = htole16(queue->id),
		.cmdid = req->cmd.command_id,
		.status_field = htole16(status << 1),
		.parm_error_location = htole16(NO_LOCATION),
		.lba = htole64(has_lba ? dwords_to_u64(req->cmd.cdw10, req->cmd.cdw11) : 0),
		.nsid = kind == COMMAND_FABRICS ? 0 : req->cmd.nsid,
		.trtype = NVMF_TRTYPE_TCP,
		.cs = htole64(req->cmd.opcode),
	};

	pthread_mutex_lock(&queue->target->lock);
	log->count++;
	entry.error_count = htole64(log->count);
	log->entries[log->count % ERROR_LOG_ENTRIES] = entry;
	pthread_mutex_unlock(&queue->target->lock);
}

void outcome_record(const struct request *req, uint64_t start)
{
	struct outcomes *outcomes = &req->queue->target->outcomes;
	enum command_kind kind = kind_of(req);
	uint16_t status;

	/* An Asynchronous Event Request waits for as long as nothing happens. */
	if (kind == COMMAND_ADMIN && req->cmd.opcode == nvme_admin_async_event)
		start = monotonic_us();
	histogram_add_since(&outcomes->durations[kind], start);
	if (!has_failed(req, kind))
		return;
	status = errno_to_status(req->err);
	outcomes->errors[kind][status % NR_STATUSES]++;
	if (req->queue->controller)
		log_error(req, kind, status);
}

size_t error_log(const struct queue *queue, struct nvme_error_log_page *page)
{
	const struct error_log *log = &queue->controller->errors;

	pthread_mutex_lock(&queue->target->lock);
	for (size_t i = 0; i < MIN(log->count, ERROR_LOG_ENTRIES); i++)
		page[i] = log->entries[(log->count - i) % ERROR_LOG_ENTRIES];
	pthread_mutex_unlock(&queue->target->lock);
	return sizeof(log->entries);
}
