// SPDX-License-Identifier: MIT
/* Passes a request from the transport to its handler and the workers, and back. */
#include <errno.h>

#include "auth.h"

#define SQE_FUSED	0x03
#define CDW12_FUA	(1U << 30)

/*
 * A host that is not yet trusted may only connect and authenticate.  The transport calls
 * this for every command, before it allocates a buffer for the transfer.
 */
int request_permit(const struct request *req)
{
	const struct queue *queue = req->queue;

	if (queue->trusted)
		return discovery_permit(req);
	if (req->cmd.opcode == nvme_admin_fabrics && req->cmd.fctype == nvme_fabrics_type_connect)
		return req->len > MAX_CAPSULE_DATA ? -EBADMSG : 0;
	if (!queue->auth)
		return -EPROTO;
	if (!sqe_is_auth(&req->cmd))
		return -EACCES;
	return req->len > MAX_CAPSULE_DATA ? -EINVAL : 0;
}

/* For a command that request_permit() has let through. */
int request_execute(struct request *req)
{
	struct controller *ctrl = req->queue->controller;

	/* An expired controller stays expired, because its host may have moved on to another. */
	if (queue_check(req->queue))
		return -ECANCELED;
	if (ctrl)
		ctrl->last_heard = boottime_ms();

	if (req->cmd.flags & SQE_FUSED)
		return -EINVAL;
	if (req->cmd.opcode == nvme_admin_fabrics)
		return fabrics_execute(req);
	if (!ctrl || !NVME_CSTS_RDY(ctrl->csts))
		return -EPROTO;
	return req->queue->id ? io_execute(req) : admin_execute(req);
}

void request_fill_cqe(struct request *req, struct cqe *cqe)
{
	struct queue *queue = req->queue;

	if (queue->size)
		queue->head = (queue->head + 1) % queue->size;
	*cqe = (struct cqe){
		.result = { htole32(req->result), htole32(req->result >> 32) },
		.sq_head = htole16(queue->head),
		.sq_id = htole16(queue->id),
		.command_id = req->cmd.command_id,
		.status = htole16(errno_to_status(req->err) << 1),
	};
}

/* Releases what a request still holds, once it is answered or its queue has gone. */
void request_end(struct request *req)
{
	if (req->claim.result)
		staging_release(queue_stages(req->queue), &req->claim, false);
	namespace_put(req->ns);
	req->ns = NULL;
}

/* Returns 0 if an I/O command may go on, and otherwise the error with which it must end. */
int request_check(const struct request *req)
{
	return req->ns->removed ? -ENXIO : queue_check(req->queue);
}

static void run_step(struct work *work, unsigned int thread)
{
	struct request *req = container_of(work, struct request, work);
	int err = req->step(req, thread);

	if (err == REQ_DEFERRED)
		return;
	req->err = err;
	req->queue->ops->complete(req);
}

/* As request_defer(), for a step that tokenizes @bytes of text after @delay_ms. */
int request_defer_text(struct request *req, enum pool_id pool, step_fn step, uint64_t bytes,
		       unsigned int delay_ms)
{
	struct queue *queue = req->queue;

	req->pool = pool;
	req->step = step;
	req->work = (struct work){
		.run = run_step,
		.owner = queue,
		.backlog = &queue->controller->host->backlogs[pool],
		.cost = bytes,
	};
	pool_submit(queue->target->pools[pool], &req->work, delay_ms);
	return REQ_DEFERRED;
}

/* Hands @req to a worker.  @step returns as a handler does, and may defer it again. */
int request_defer(struct request *req, enum pool_id pool, step_fn step)
{
	return request_defer_text(req, pool, step, 0, 0);
}

/* Whether the command ends with a flush: it has FUA, or the write cache is off. */
bool request_is_durable(const struct request *req)
{
	bool fua = le32toh(req->cmd.cdw12) & CDW12_FUA;

	if (!req->queue->id || req->cmd.opcode == nvme_admin_fabrics)
		return false;

	switch (req->cmd.opcode) {
	case nvme_cmd_read:
		return fua;
	case nvme_cmd_write:
	case nvme_cmd_write_zeroes:
		return fua || req->queue->controller->write_through;
	default:
		return req->queue->controller->write_through;
	}
}

static int flush_step(struct request *req, unsigned int thread __attribute__((unused)))
{
	if (!req->ns)
		return namespaces_flush(&req->queue->target->namespaces);
	return backing_flush(&req->ns->backing, req->flush_ticket);
}

/* Completes @req once all that was written so far to its namespace, or else to all, is durable. */
int request_flush(struct request *req)
{
	if (req->ns)
		req->flush_ticket = backing_flush_ticket(&req->ns->backing);
	return request_defer(req, POOL_FLUSH, flush_step);
}
