// SPDX-License-Identifier: MIT
/* The PDUs that the target sends. */
#include <errno.h>
#include <string.h>

#include "conn.h"
#include "target/base/crc32c.h"
#include "target/base/log.h"

static struct pdu_common pdu_common(enum pdu_type type, size_t header_len, size_t len)
{
	return (struct pdu_common){ .type = type, .header_len = header_len, .len = htole32(len) };
}

static size_t digest_size(const struct conn *conn, uint8_t digest)
{
	return conn->digests & digest ? PDU_DIGEST_SIZE : 0;
}

/* Adds the digest, if any, behind the complete header of the PDU at @head. */
static void seal_header(const struct conn *conn, void *head)
{
	struct pdu_common *common = head;
	__le32 digest;

	if (!(conn->digests & PDU_F_HEADER_DIGEST))
		return;
	common->flags |= PDU_F_HEADER_DIGEST;
	digest = htole32(crc32c(head, common->header_len));
	memcpy((char *)head + common->header_len, &digest, sizeof(digest));
}

/*
 * Sends without queueing.  This is only for a connection's first PDU, when the socket
 * buffer is empty, and for its last, which may be lost.
 */
static int send_now(struct conn *conn, const void *pdu, size_t len)
{
	if (send(conn->fd, pdu, len, MSG_NOSIGNAL) != (ssize_t)len)
		return -EPIPE;
	conn->queue.target->counters.link_tx_bytes += len;
	return 0;
}

int conn_send_ic(struct conn *conn)
{
	const struct pdu_ic response = {
		.common = pdu_common(PDU_IC_RESP, sizeof(response), sizeof(response)),
		.digests = conn->digests,
		.limit = htole32(MAX_TRANSFER),
	};

	return send_now(conn, &response, sizeof(response));
}

int conn_terminate(struct conn *conn, struct pdu_error error)
{
	struct {
		struct pdu_term term;
		struct pdu_common bad_header;
	} pdu = {
		.term.common = pdu_common(PDU_C2H_TERM, sizeof(pdu.term), sizeof(pdu)),
		.term.code = htole16(error.code),
		.term.field = { htole16(error.field), htole16(error.field >> 16) },
		.bad_header = conn->pdu.common,
	};

	if (error.code == ERROR_HEADER_DIGEST) {
		conn->queue.target->outcomes.bad_header_digests++;
		log_limited("%s: closed after a wrong header digest; check the network",
			    conn->queue.peer);
	} else {
		conn->queue.target->outcomes.bad_pdus++;
		log_limited("%s: closed after a bad PDU (type %u, error %u, offset %u)",
			    conn->queue.peer, conn->pdu.common.type, error.code, error.field);
	}
	/* Do not send it in the middle of another PDU. */
	if (STAILQ_EMPTY(&conn->sending))
		send_now(conn, &pdu, sizeof(pdu));
	return -EPROTO;
}

void slot_ask_for_data(struct conn *conn, struct slot *slot)
{
	struct pdu_data *r2t = &slot->head.pdu;
	size_t len = sizeof(*r2t) + digest_size(conn, PDU_F_HEADER_DIGEST);

	slot->transfer = (struct pdu_transfer){ slot->req.cmd.command_id, slot->req.len, 0 };
	*r2t = (struct pdu_data){
		.common = pdu_common(PDU_R2T, sizeof(*r2t), len),
		.command_id = slot->req.cmd.command_id,
		.tag = htole16(slot - conn->slots),
		.len = htole32(slot->req.len),
	};
	seal_header(conn, &slot->head);
	slot->iov[PIECE_HEAD] = (struct iovec){ r2t, len };
	slot->state = SLOT_SENDING_R2T;
	slot->waiting_since = conn->now;
	STAILQ_INSERT_TAIL(&conn->sending, slot, link);
}

static void prepend_data(struct conn *conn, struct slot *slot)
{
	struct pdu_data *pdu = &slot->head.pdu;
	size_t header_len = sizeof(*pdu) + digest_size(conn, PDU_F_HEADER_DIGEST);
	size_t head_len = roundup(header_len, conn->alignment), len = slot->req.len;
	size_t tail_len = digest_size(conn, PDU_F_DATA_DIGEST);

	*pdu = (struct pdu_data){
		.common = pdu_common(PDU_C2H_DATA, sizeof(*pdu), head_len + len + tail_len),
		.command_id = slot->req.cmd.command_id,
		.len = htole32(len),
	};
	pdu->common.flags = PDU_F_LAST | (conn->digests & PDU_F_DATA_DIGEST);
	pdu->common.data_offset = head_len;
	seal_header(conn, &slot->head);
	if (tail_len)
		slot->data_digest = htole32(crc32c(slot->req.data, len));
	slot->iov[PIECE_HEAD] = (struct iovec){ pdu, head_len };
	slot->iov[PIECE_DATA] = (struct iovec){ slot->req.data, len };
	slot->iov[PIECE_DIGEST] = (struct iovec){ &slot->data_digest, tail_len };
}

void slot_respond(struct conn *conn, struct slot *slot, int err)
{
	struct pdu_response *response = &slot->response.pdu;
	size_t len = sizeof(*response) + digest_size(conn, PDU_F_HEADER_DIGEST);
	struct request *req = &slot->req;

	request_end(req);
	req->err = err;
	outcome_record(req, slot->started_us);
	if (!err && req->len && sqe_direction(&req->cmd) == DIR_TO_HOST)
		prepend_data(conn, slot);
	response->common = pdu_common(PDU_RESPONSE, sizeof(*response), len);
	request_fill_cqe(req, &response->cqe);
	seal_header(conn, &slot->response);
	slot->iov[PIECE_RESPONSE] = (struct iovec){ response, len };
	slot->waiting_since = conn->now;
	STAILQ_INSERT_TAIL(&conn->sending, slot, link);
}

/* Returns whether the slot has nothing left to send. */
static bool advance(struct slot *slot, size_t sent)
{
	size_t left = 0;

	for (struct iovec *iov = slot->iov; iov < slot->iov + ARRAY_SIZE(slot->iov); iov++) {
		size_t step = MIN(sent, iov->iov_len);

		if (step)
			*iov = (struct iovec){ (char *)iov->iov_base + step, iov->iov_len - step };
		sent -= step;
		left += iov->iov_len;
	}
	return !left;
}

int conn_transmit(struct conn *conn)
{
	struct slot *slot;

	while ((slot = STAILQ_FIRST(&conn->sending))) {
		struct msghdr msg = { .msg_iov = slot->iov, .msg_iovlen = ARRAY_SIZE(slot->iov) };
		int more = STAILQ_NEXT(slot, link) ? MSG_MORE : 0;
		ssize_t sent = sendmsg(conn->fd, &msg, MSG_NOSIGNAL | more);

		if (sent < 0)
			return errno == EAGAIN ? 0 : -errno;
		conn->queue.target->counters.link_tx_bytes += sent;
		if (!advance(slot, sent))
			continue;
		pop(&conn->sending);
		if (slot->state == SLOT_SENDING_R2T)
			slot->state = SLOT_AWAITING_DATA;
		else
			slot_retire(conn, slot);
	}
	return 0;
}
