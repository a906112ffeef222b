// SPDX-License-Identifier: MIT
/* A connection's life: its start, its loop, its timeouts and its end. */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "conn.h"
#include "tcp.h"
#include "target/base/log.h"

#define TICK_MS		250	/* how often timeouts are looked at */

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
		log_limited("%s: closed, since the host is no longer admitted", conn->queue.peer);
		return -EACCES;
	}

	err = check_timeouts(conn);
	if (!err && fds[0].revents & POLLIN)
		err = conn_receive(conn);
	if (err)
		return err;
	if (fds[1].revents)
		conn_collect(conn);
	return conn_transmit(conn);
}

void tcp_serve(struct queue *queue)
{
	struct conn *conn = to_conn(queue);

	conn_expect_pdu(conn);
	while (!serve_once(conn))
		;
	queue_abort(queue);
	while (conn->nr_deferred)
		conn_collect(conn);
	for (size_t i = 0; i < MAX_QUEUE_SIZE; i++)
		request_end(&conn->slots[i].req);
	queue_release(queue);
}

static void tcp_disconnect(struct queue *queue)
{
	shutdown(to_conn(queue)->fd, SHUT_RDWR);
}

static const struct queue_ops tcp_ops = {
	.complete	= slot_complete,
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
