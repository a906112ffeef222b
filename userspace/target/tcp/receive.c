// SPDX-License-Identifier: MIT
/* Reads PDUs, and checks their digests before anything acts on them. */
#include <errno.h>
#include <string.h>

#include "conn.h"
#include "target/base/crc32c.h"
#include "target/base/log.h"

#define RECEIVE_BATCH	64

static int got_common(struct conn *conn);

static int expect(struct conn *conn, void *to, size_t len, int (*next)(struct conn *conn))
{
	conn->rx_to = to;
	conn->rx_left = len;
	conn->rx_next = next;
	return 0;
}

int conn_expect_pdu(struct conn *conn)
{
	conn->rx_since = 0;
	return expect(conn, conn->pdu.bytes, sizeof(conn->pdu.common), got_common);
}

static int got_ic_request(struct conn *conn)
{
	struct pdu_error error = pdu_check_ic(&conn->pdu.ic);

	if (error.code)
		return conn_terminate(conn, error);
	conn->digests = conn->pdu.ic.digests & PDU_F_DIGESTS;
	conn->alignment = ((size_t)conn->pdu.ic.alignment + 1) * 4;
	conn_expect_pdu(conn);
	return conn_send_ic(conn);
}

/*
 * A command with damaged data never runs.  It fails once all of its data has come, so that the
 * connection stays in sync and the host can send it again.
 */
static int took_data(struct conn *conn)
{
	struct slot *slot = conn->rx_slot;
	bool in_capsule = conn->pdu.common.type == PDU_COMMAND;

	if (!in_capsule) {
		slot->transfer.received += conn->layout.data_len;
		if (slot->transfer.received < slot->transfer.len)
			return conn_expect_pdu(conn);
		slot->state = SLOT_BUSY;
		slot->waiting_since = 0;
	}
	if (slot->damaged)
		slot_respond(conn, slot, -ECOMM);
	else if (in_capsule)
		slot_start(conn, slot, conn->layout.data_len);
	else
		slot_execute(conn, slot);
	return conn_expect_pdu(conn);
}

/* Where the data of the PDU that is being read belongs. */
static void *data_place(const struct conn *conn)
{
	return (char *)conn->rx_slot->req.data + conn->rx_slot->transfer.received;
}

static int got_data_digest(struct conn *conn)
{
	if (le32toh(conn->rx_digest) != crc32c(data_place(conn), conn->layout.data_len)) {
		log_limited("%s: refused a command with a wrong data digest; check the network",
			    conn->queue.peer);
		conn->queue.target->outcomes.bad_data_digests++;
		conn->rx_slot->damaged = true;
	}
	return took_data(conn);
}

static int got_data(struct conn *conn)
{
	if (!conn->layout.tail_len)
		return took_data(conn);
	return expect(conn, &conn->rx_digest, sizeof(conn->rx_digest), got_data_digest);
}

static int got_command(struct conn *conn)
{
	uint16_t id = conn->pdu.command.sqe.command_id;
	size_t len = conn->layout.data_len;
	struct slot *slot;

	/*
	 * Close the connection on a duplicate command id.  The host would take an error
	 * status for the completion of the first command, which may still write.
	 */
	if (isset(conn->ids_in_use, id))
		return conn_terminate(conn, PDU_FIELD_ERROR(ERROR_HEADER_FIELD, command.sqe.command_id));
	slot = pop(&conn->free);
	if (!slot)
		return conn_terminate(conn, PDU_ERROR(ERROR_SEQUENCE));
	setbit(conn->ids_in_use, id);
	memset(slot, 0, sizeof(*slot));
	slot->started_us = monotonic_us();
	slot->req.cmd = conn->pdu.command.sqe;
	slot->req.queue = &conn->queue;
	conn->rx_slot = slot;
	if (!len)
		return took_data(conn);

	slot->req.data = alloc_buffer(len);
	return slot->req.data ? expect(conn, slot->req.data, len, got_data) : -ENOMEM;
}

static int got_data_header(struct conn *conn)
{
	size_t tag = le16toh(conn->pdu.data.tag), len = conn->layout.data_len;
	struct pdu_error error;
	struct slot *slot;

	if (tag >= MAX_QUEUE_SIZE || conn->slots[tag].state != SLOT_AWAITING_DATA)
		return conn_terminate(conn, PDU_FIELD_ERROR(ERROR_HEADER_FIELD, data.tag));
	slot = &conn->slots[tag];
	error = pdu_check_data(&conn->pdu.data, len, &slot->transfer);
	if (error.code)
		return conn_terminate(conn, error);
	conn->rx_slot = slot;
	return expect(conn, data_place(conn), len, got_data);
}

static int got_head(struct conn *conn)
{
	const struct pdu_common *common = &conn->pdu.common;
	__le32 digest;

	if (common->type == PDU_IC_REQ)
		return got_ic_request(conn);
	if (common->flags & PDU_F_HEADER_DIGEST) {
		memcpy(&digest, conn->pdu.bytes + common->header_len, sizeof(digest));
		if (le32toh(digest) != crc32c(common, common->header_len))
			return conn_terminate(conn, (struct pdu_error){ ERROR_HEADER_DIGEST,
									le32toh(digest) });
	}
	return common->type == PDU_COMMAND ? got_command(conn) : got_data_header(conn);
}

static int got_common(struct conn *conn)
{
	const struct pdu_common *common = &conn->pdu.common;
	struct pdu_error error = pdu_parse_common(common, conn->digests, &conn->layout);

	if (error.code)
		return conn_terminate(conn, error);
	if (common->type == PDU_H2C_TERM)
		return -ECONNRESET;
	/* ICReq must be the first PDU, and must not be repeated. */
	if ((common->type == PDU_IC_REQ) != !conn->alignment)
		return conn_terminate(conn, PDU_ERROR(ERROR_SEQUENCE));
	return expect(conn, conn->pdu.bytes + sizeof(*common),
		      conn->layout.head_len - sizeof(*common), got_head);
}

int conn_receive(struct conn *conn)
{
	int err = 0;

	for (int i = 0; !err && i < RECEIVE_BATCH; i++) {
		ssize_t got = recv(conn->fd, conn->rx_to, conn->rx_left, 0);

		if (got < 0)
			return errno == EAGAIN ? 0 : -errno;
		if (!got)
			return -ECONNRESET;
		conn->queue.target->counters.link_rx_bytes += got;
		if (!conn->rx_since)
			conn->rx_since = conn->now;
		conn->rx_to += got;
		conn->rx_left -= got;
		if (!conn->rx_left)
			err = conn->rx_next(conn);
	}
	return err;
}
