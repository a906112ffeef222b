// SPDX-License-Identifier: MIT
/*
 * One thread owns a connection and does all of its socket I/O.  Workers only
 * put finished commands on a list, so a host that stalls blocks none of them.
 */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "pdu.h"
#include "tcp.h"
#include "target/base/log.h"
#include "target/nvme/auth.h"

#define TICK_MS			250	/* how often timeouts are looked at */
#define RECEIVE_BATCH		64
#define BUDGET_SIZE		(4 * MiB)
#define MAX_DATA_HEAD		128	/* a C2HData header at the widest alignment */

enum slot_state {
	SLOT_BUSY,
	SLOT_SENDING_R2T,
	SLOT_AWAITING_DATA,
};

/* A command, from its capsule to its response.  It is on at most one list. */
struct slot {
	struct request req;
	STAILQ_ENTRY(slot) link;
	enum slot_state state;
	uint64_t waiting_since;		/* when it began to wait for the host, or 0 */
	struct budget *budget;		/* the budget that its buffer is charged to, if any */
	struct pdu_transfer transfer;
	union {
		struct pdu_data pdu;
		uint8_t padded[MAX_DATA_HEAD];
	} head;
	struct pdu_response response;
	struct iovec iov[3];		/* what is still to send */
};

STAILQ_HEAD(slot_list, slot);

/*
 * Buffers for data outside capsules are charged to a budget, and commands wait in order
 * until it has room.  Commands that may be slow have separate budgets, so that they do
 * not delay the others.
 */
struct budget {
	size_t used;
	struct slot_list waiting;
};

enum { BUDGET_PLAIN, BUDGET_DURABLE, BUDGET_TOKENIZE, BUDGET_FETCH, NR_BUDGETS };

struct conn {
	struct queue queue;
	int fd;
	uint64_t now;			/* as of the last wake-up */
	uint64_t next_tick;
	size_t alignment;		/* of data for the host; 0 before ICReq */

	/* Once @rx_left more bytes are at @rx_to, @rx_next is called. */
	uint8_t *rx_to;
	size_t rx_left;
	int (*rx_next)(struct conn *conn);
	struct slot *rx_slot;
	uint64_t rx_since;		/* when this PDU began; 0 between PDUs */
	union pdu pdu;
	struct pdu_layout layout;

	struct slot_list free, sending;
	struct budget budgets[NR_BUDGETS];
	unsigned int nr_deferred;
	uint8_t ids_in_use[(UINT16_MAX + 1) / NBBY];

	pthread_mutex_t done_lock;
	struct slot_list done;
	int done_event;

	struct slot slots[MAX_QUEUE_SIZE];
};

static struct conn *to_conn(struct queue *queue)
{
	return container_of(queue, struct conn, queue);
}

static struct slot *pop(struct slot_list *list)
{
	struct slot *slot = STAILQ_FIRST(list);

	if (slot)
		STAILQ_REMOVE_HEAD(list, link);
	return slot;
}

static struct pdu_common pdu_common(enum pdu_type type, size_t header_len, size_t len)
{
	return (struct pdu_common){ .type = type, .header_len = header_len, .len = htole32(len) };
}

/* Sending */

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

static int terminate(struct conn *conn, struct pdu_error error)
{
	struct {
		struct pdu_term term;
		struct pdu_common bad_header;
	} pdu = {
		.term.common = pdu_common(PDU_C2H_TERM, sizeof(pdu.term), sizeof(pdu)),
		.term.code = htole16(error.code),
		.term.field[0] = htole16(error.field),
		.bad_header = conn->pdu.common,
	};

	log_limited("%s: closed after a bad PDU (type %u, error %u, offset %u)", conn->queue.peer,
		    conn->pdu.common.type, error.code, error.field);
	/* Do not send it in the middle of another PDU. */
	if (STAILQ_EMPTY(&conn->sending))
		send_now(conn, &pdu, sizeof(pdu));
	return -EPROTO;
}

static void queue_r2t(struct conn *conn, struct slot *slot)
{
	struct pdu_data *r2t = &slot->head.pdu;

	slot->transfer = (struct pdu_transfer){ slot->req.cmd.command_id, slot->req.len, 0 };
	*r2t = (struct pdu_data){
		.common = pdu_common(PDU_R2T, sizeof(*r2t), sizeof(*r2t)),
		.command_id = slot->req.cmd.command_id,
		.tag = htole16(slot - conn->slots),
		.len = htole32(slot->req.len),
	};
	slot->iov[0] = (struct iovec){ r2t, sizeof(*r2t) };
	slot->state = SLOT_SENDING_R2T;
	slot->waiting_since = conn->now;
	STAILQ_INSERT_TAIL(&conn->sending, slot, link);
}

static void prepend_data(struct conn *conn, struct slot *slot)
{
	struct pdu_data *pdu = &slot->head.pdu;
	size_t head_len = roundup(sizeof(*pdu), conn->alignment), len = slot->req.len;

	*pdu = (struct pdu_data){
		.common = pdu_common(PDU_C2H_DATA, sizeof(*pdu), head_len + len),
		.command_id = slot->req.cmd.command_id,
		.len = htole32(len),
	};
	pdu->common.flags = PDU_F_LAST;
	pdu->common.data_offset = head_len;
	slot->iov[0] = (struct iovec){ pdu, head_len };
	slot->iov[1] = (struct iovec){ slot->req.data, len };
}

static void respond(struct conn *conn, struct slot *slot, int err)
{
	struct pdu_response *response = &slot->response;
	struct request *req = &slot->req;

	request_end(req);
	req->err = err;
	if (!err && req->len && sqe_direction(&req->cmd) == DIR_TO_HOST)
		prepend_data(conn, slot);
	response->common = pdu_common(PDU_RESPONSE, sizeof(*response), sizeof(*response));
	request_fill_cqe(req, &response->cqe);
	slot->iov[2] = (struct iovec){ response, sizeof(*response) };
	slot->waiting_since = conn->now;
	STAILQ_INSERT_TAIL(&conn->sending, slot, link);
}

/* Running commands */

static void free_slot(struct conn *conn, struct slot *slot)
{
	free(slot->req.data);
	slot->req.data = NULL;
	slot->waiting_since = 0;
	clrbit(conn->ids_in_use, slot->req.cmd.command_id);
	STAILQ_INSERT_HEAD(&conn->free, slot, link);
}

/* A parked command has no data and gets no response, so nothing of it need be kept. */
static void execute(struct conn *conn, struct slot *slot)
{
	int err = request_execute(&slot->req);

	if (err == REQ_DEFERRED)
		conn->nr_deferred++;
	else if (err == REQ_PARKED)
		free_slot(conn, slot);
	else
		respond(conn, slot, err);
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
			respond(conn, slot, -ENOMEM);
		else if (sqe_direction(&slot->req.cmd) == DIR_FROM_HOST)
			queue_r2t(conn, slot);
		else
			execute(conn, slot);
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
	else
		respond(conn, slot, err);
}

static void retire(struct conn *conn, struct slot *slot)
{
	struct budget *budget = slot->budget;

	free_slot(conn, slot);
	if (budget) {
		budget->used -= slot->req.len;
		admit(conn, budget);
	}
}

/* The event is raised under the lock, since the connection may be freed right after. */
static void tcp_complete(struct request *req)
{
	struct conn *conn = to_conn(req->queue);

	pthread_mutex_lock(&conn->done_lock);
	if (STAILQ_EMPTY(&conn->done))
		eventfd_write(conn->done_event, 1);
	STAILQ_INSERT_TAIL(&conn->done, container_of(req, struct slot, req), link);
	pthread_mutex_unlock(&conn->done_lock);
}

/* Waits for at least one deferred command. */
static void collect(struct conn *conn)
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

static int transmit(struct conn *conn)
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
			retire(conn, slot);
	}
	return 0;
}

/* Receiving */

static int got_common(struct conn *conn);

static int expect(struct conn *conn, void *to, size_t len, int (*next)(struct conn *conn))
{
	conn->rx_to = to;
	conn->rx_left = len;
	conn->rx_next = next;
	return 0;
}

static int expect_pdu(struct conn *conn)
{
	conn->rx_since = 0;
	return expect(conn, conn->pdu.bytes, sizeof(conn->pdu.common), got_common);
}

/* The response offers no digests, whatever the host asked for. */
static int got_ic_request(struct conn *conn)
{
	struct pdu_error error = pdu_check_ic(&conn->pdu.ic);
	const struct pdu_ic response = {
		.common = pdu_common(PDU_IC_RESP, sizeof(response), sizeof(response)),
		.limit = htole32(MAX_TRANSFER),
	};

	if (error.code)
		return terminate(conn, error);
	if (conn->pdu.ic.digests)
		log_limited("%s: digests are not supported; connect without them",
			    conn->queue.peer);
	conn->alignment = ((size_t)conn->pdu.ic.alignment + 1) * 4;
	expect_pdu(conn);
	return send_now(conn, &response, sizeof(response));
}

static int got_capsule(struct conn *conn)
{
	struct slot *slot = conn->rx_slot;
	struct request *req = &slot->req;
	int err = pdu_check_sgl(&req->cmd, conn->layout.data_len);

	req->len = le32toh(req->cmd.sgl.len);
	if (!err)
		err = request_permit(req) ?: discovery_permit(req);
	if (err)
		respond(conn, slot, err);
	else if (request_is_fetch(req))
		proceed(conn, slot, request_execute(req));
	else if (req->len == conn->layout.data_len)
		execute(conn, slot);
	else
		await_buffer(conn, slot);
	return expect_pdu(conn);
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
		return terminate(conn, PDU_FIELD_ERROR(ERROR_HEADER_FIELD, command.sqe.command_id));
	slot = pop(&conn->free);
	if (!slot)
		return terminate(conn, PDU_ERROR(ERROR_SEQUENCE));
	setbit(conn->ids_in_use, id);
	memset(slot, 0, sizeof(*slot));
	slot->req.cmd = conn->pdu.command.sqe;
	slot->req.queue = &conn->queue;
	conn->rx_slot = slot;
	if (!len)
		return got_capsule(conn);

	slot->req.data = alloc_buffer(len);
	return slot->req.data ? expect(conn, slot->req.data, len, got_capsule) : -ENOMEM;
}

static int got_data(struct conn *conn)
{
	struct slot *slot = conn->rx_slot;

	slot->transfer.received += conn->layout.data_len;
	if (slot->transfer.received == slot->transfer.len) {
		slot->state = SLOT_BUSY;
		slot->waiting_since = 0;
		execute(conn, slot);
	}
	return expect_pdu(conn);
}

static int got_data_header(struct conn *conn)
{
	size_t tag = le16toh(conn->pdu.data.tag), len = conn->layout.data_len;
	struct pdu_error error;
	struct slot *slot;

	if (tag >= MAX_QUEUE_SIZE || conn->slots[tag].state != SLOT_AWAITING_DATA)
		return terminate(conn, PDU_FIELD_ERROR(ERROR_HEADER_FIELD, data.tag));
	slot = &conn->slots[tag];
	error = pdu_check_data(&conn->pdu.data, len, &slot->transfer);
	if (error.code)
		return terminate(conn, error);
	conn->rx_slot = slot;
	return expect(conn, (char *)slot->req.data + slot->transfer.received, len, got_data);
}

static int got_common(struct conn *conn)
{
	static int (*const handlers[])(struct conn *conn) = {
		[PDU_IC_REQ]	= got_ic_request,
		[PDU_COMMAND]	= got_command,
		[PDU_H2C_DATA]	= got_data_header,
	};
	const struct pdu_common *common = &conn->pdu.common;
	struct pdu_error error = pdu_parse_common(common, &conn->layout);

	if (error.code)
		return terminate(conn, error);
	if (common->type == PDU_H2C_TERM)
		return -ECONNRESET;
	/* ICReq must be the first PDU, and must not be repeated. */
	if ((common->type == PDU_IC_REQ) != !conn->alignment)
		return terminate(conn, PDU_ERROR(ERROR_SEQUENCE));
	return expect(conn, conn->pdu.bytes + sizeof(*common),
		      conn->layout.head_len - sizeof(*common), handlers[common->type]);
}

static int receive(struct conn *conn)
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

/* Serving a connection */

static bool is_overdue(const struct conn *conn, uint64_t since)
{
	return since && conn->now - since > conn->queue.target->options->stall_timeout_ms;
}

/* Each wait is timed from its start, so neither a trickle nor other traffic prolongs it. */
static bool host_has_stalled(const struct conn *conn)
{
	for (size_t i = 0; i < MAX_QUEUE_SIZE; i++)
		if (is_overdue(conn, conn->slots[i].waiting_since))
			return true;
	return is_overdue(conn, conn->rx_since);
}

static int check_timeouts(struct conn *conn)
{
	conn->now = boottime_ms();
	if (conn->now < conn->next_tick)
		return 0;
	conn->next_tick = conn->now + TICK_MS;
	queue_tick(&conn->queue, conn->now);

	if (conn->now > conn->queue.close_at)
		return -ETIMEDOUT;
	if (host_has_stalled(conn)) {
		log_limited("%s: closed, since the host has stalled", conn->queue.peer);
		return -ETIMEDOUT;
	}
	if (!queue_expired(&conn->queue))
		return 0;
	if (!conn->queue.id)
		log_limited("%s: keep-alive expired", conn->queue.peer);
	return -ETIMEDOUT;
}

static int serve_once(struct conn *conn)
{
	struct pollfd fds[] = {
		{ .fd = conn->fd, .events = POLLIN | POLLRDHUP },
		{ .fd = conn->done_event, .events = POLLIN },
	};
	int err;

	if (!STAILQ_EMPTY(&conn->sending))
		fds[0].events |= POLLOUT;
	if (poll(fds, ARRAY_SIZE(fds), TICK_MS) < 0 && errno != EINTR)
		return -errno;
	/* Commands still in the socket of a host that has hung up must not run. */
	if (fds[0].revents & (POLLRDHUP | POLLHUP | POLLERR))
		return -ECONNRESET;

	if (conn->queue.auth && auth_is_revoked(conn->queue.auth)) {
		log_limited("%s: closed, since the host's secret was removed", conn->queue.peer);
		return -EACCES;
	}

	err = check_timeouts(conn);
	if (!err && fds[0].revents & POLLIN)
		err = receive(conn);
	if (err)
		return err;
	if (fds[1].revents)
		collect(conn);
	return transmit(conn);
}

void tcp_serve(struct queue *queue)
{
	struct conn *conn = to_conn(queue);

	expect_pdu(conn);
	while (!serve_once(conn))
		;
	queue_abort(queue);
	while (conn->nr_deferred)
		collect(conn);
	for (size_t i = 0; i < MAX_QUEUE_SIZE; i++)
		request_end(&conn->slots[i].req);
	queue_release(queue);
}

static void tcp_disconnect(struct queue *queue)
{
	shutdown(to_conn(queue)->fd, SHUT_RDWR);
}

static const struct queue_ops tcp_ops = {
	.complete	= tcp_complete,
	.disconnect	= tcp_disconnect,
};

struct queue *tcp_new(struct target *target, int fd)
{
	struct conn *conn = calloc(1, sizeof(*conn));
	struct address peer;

	if (!conn)
		return NULL;
	conn->done_event = eventfd(0, EFD_CLOEXEC);
	if (conn->done_event < 0) {
		free(conn);
		return NULL;
	}
	conn->queue.target = target;
	conn->queue.ops = &tcp_ops;
	conn->fd = fd;
	conn->queue.close_at = boottime_ms() + target->options->connect_timeout_ms;
	address_of_socket(fd, false, &conn->queue.local);
	address_of_socket(fd, true, &peer);
	address_format(peer.any.sa_family == AF_UNIX ? &conn->queue.local : &peer,
		       conn->queue.peer);

	pthread_mutex_init(&conn->done_lock, NULL);
	STAILQ_INIT(&conn->done);
	STAILQ_INIT(&conn->sending);
	STAILQ_INIT(&conn->free);
	for (size_t i = 0; i < NR_BUDGETS; i++)
		STAILQ_INIT(&conn->budgets[i].waiting);
	for (size_t i = 0; i < MAX_QUEUE_SIZE; i++)
		STAILQ_INSERT_TAIL(&conn->free, &conn->slots[i], link);
	return &conn->queue;
}

void tcp_free(struct queue *queue)
{
	struct conn *conn = to_conn(queue);

	for (size_t i = 0; i < MAX_QUEUE_SIZE; i++)
		free(conn->slots[i].req.data);
	pthread_mutex_destroy(&conn->done_lock);
	close(conn->done_event);
	close(conn->fd);
	free(conn);
}
