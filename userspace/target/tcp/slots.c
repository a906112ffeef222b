// SPDX-License-Identifier: MIT
/* Takes a command from its capsule, through its buffer and its handler, to its response. */
#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>

#include "conn.h"

#define BUDGET_SIZE	(4 * MiB)

static void free_slot(struct conn *conn, struct slot *slot)
{
	free(slot->req.data);
	slot->req.data = NULL;
	slot->waiting_since = 0;
	clrbit(conn->ids_in_use, slot->req.cmd.command_id);
	STAILQ_INSERT_HEAD(&conn->free, slot, link);
}

void slot_execute(struct conn *conn, struct slot *slot)
{
	int err = request_execute(&slot->req);

	if (err == REQ_DEFERRED)
		conn->nr_deferred++;
	else
		slot_respond(conn, slot, err);
}

static void *alloc_zeroed(size_t size)
{
	void *buf = alloc_buffer(size);

	return buf ? memset(buf, 0, size) : NULL;
}

static void admit(struct conn *conn, struct budget *budget)
{
	struct slot *slot;

	while ((slot = STAILQ_FIRST(&budget->waiting)) &&
	       budget->used + slot->req.len <= BUDGET_SIZE) {
		pop(&budget->waiting);
		slot->budget = budget;
		budget->used += slot->req.len;
		slot->req.data = alloc_zeroed(slot->req.len);
		if (!slot->req.data)
			slot_respond(conn, slot, -ENOMEM);
		else if (sqe_direction(&slot->req.cmd) == DIR_FROM_HOST)
			slot_ask_for_data(conn, slot);
		else
			slot_execute(conn, slot);
	}
}

static void await_buffer(struct conn *conn, struct slot *slot)
{
	struct budget *budget = &conn->budgets[BUDGET_PLAIN];

	if (slot->req.cmd.opcode == BPE_NVME_OPCODE)
		budget = &conn->budgets[BUDGET_TOKENIZE];
	else if (request_is_fetch(&slot->req))
		budget = &conn->budgets[BUDGET_FETCH];
	else if (request_is_durable(&slot->req))
		budget = &conn->budgets[BUDGET_DURABLE];
	STAILQ_INSERT_TAIL(&budget->waiting, slot, link);
	admit(conn, budget);
}

/* Goes on with a command whose handler has returned @err, and may still lack its buffer. */
static void proceed(struct conn *conn, struct slot *slot, int err)
{
	if (err == REQ_DEFERRED)
		conn->nr_deferred++;
	else if (err == REQ_NEEDS_BUFFER)
		await_buffer(conn, slot);
	else if (err == REQ_PARKED)
		slot_retire(conn, slot);
	else
		slot_respond(conn, slot, err);
}

void slot_start(struct conn *conn, struct slot *slot, size_t capsule_len)
{
	struct request *req = &slot->req;
	int err = pdu_check_sgl(&req->cmd, capsule_len);

	req->len = le32toh(req->cmd.sgl.len);
	if (!err)
		err = request_permit(req);
	if (err)
		slot_respond(conn, slot, err);
	else if (request_is_fetch(req))
		proceed(conn, slot, request_execute(req));
	else if (req->len == capsule_len)
		slot_execute(conn, slot);
	else
		await_buffer(conn, slot);
}

void slot_retire(struct conn *conn, struct slot *slot)
{
	struct budget *budget = slot->budget;

	free_slot(conn, slot);
	if (budget) {
		budget->used -= slot->req.len;
		admit(conn, budget);
	}
}

/* The event is raised under the lock, since the connection may be freed right after. */
void slot_complete(struct request *req)
{
	struct conn *conn = to_conn(req->queue);

	pthread_mutex_lock(&conn->done_lock);
	if (STAILQ_EMPTY(&conn->done))
		eventfd_write(conn->done_event, 1);
	STAILQ_INSERT_TAIL(&conn->done, container_of(req, struct slot, req), link);
	pthread_mutex_unlock(&conn->done_lock);
}

/* Waits for at least one deferred command. */
void conn_collect(struct conn *conn)
{
	struct slot_list done = STAILQ_HEAD_INITIALIZER(done);
	struct slot *slot;
	eventfd_t count;

	eventfd_read(conn->done_event, &count);
	pthread_mutex_lock(&conn->done_lock);
	STAILQ_CONCAT(&done, &conn->done);
	pthread_mutex_unlock(&conn->done_lock);
	while ((slot = pop(&done))) {
		conn->nr_deferred--;
		proceed(conn, slot, slot->req.err);
	}
}
