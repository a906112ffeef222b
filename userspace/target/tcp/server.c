// SPDX-License-Identifier: MIT
#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "http.h"
#include "listeners.h"
#include "server.h"
#include "tcp.h"
#include "target/base/log.h"

#define REAP_INTERVAL_MS	250
#define PEER_TIMEOUT_S		60

struct client {
	struct queue *queue;
	pthread_t thread;
	char peer[ADDRESS_TEXT_SIZE];		/* an IP address, or a unix socket's user */
};

/* Only the main thread touches this. */
struct server {
	struct target *target;
	struct listeners listeners;
	struct client *clients;			/* the oldest first */
	size_t nr_clients;
};

static void announce(const struct server *server)
{
	bool exposed = listeners_announce(&server->listeners, "listening on");

	if (!secrets_in_force(&server->target->secrets))
		log_line("warning: without --secrets, %s can read and write every block",
			 exposed ? "whoever can connect" : "any local user who can connect");
}

static void *client_thread(void *queue)
{
	pthread_setname_np(pthread_self(), "connection");
	tcp_serve(queue);
	return NULL;
}

static void remove_client(struct server *server, size_t index)
{
	struct client *client = &server->clients[index];

	tcp_free(client->queue);
	server->nr_clients--;
	memmove(client, client + 1, (server->nr_clients - index) * sizeof(*client));
}

static void reap_clients(struct server *server, bool wait)
{
	for (size_t i = server->nr_clients; i--;)
		if (!(wait ? pthread_join : pthread_tryjoin_np)(server->clients[i].thread, NULL))
			remove_client(server, i);
}

static void name_peer(int fd, char name[ADDRESS_TEXT_SIZE])
{
	struct ucred user = { 0 };
	struct address address;

	address_of_socket(fd, true, &address);
	if (address.any.sa_family != AF_UNIX) {
		address_host(&address, name);
		return;
	}
	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &user, &(socklen_t){ sizeof(user) });
	snprintf(name, ADDRESS_TEXT_SIZE, "user %u", user.uid);
}

static bool is_from(const struct client *client, const char *peer)
{
	return !peer || !strcmp(client->peer, peer);
}

/* Discovery needs no secret, so its connections must not be able to keep hosts out. */
static bool is_stranger(struct queue *queue)
{
	const struct controller *ctrl;
	bool discovery;

	pthread_mutex_lock(&queue->target->lock);
	ctrl = queue->controller;
	discovery = ctrl && ctrl->discovery;
	pthread_mutex_unlock(&queue->target->lock);
	return !queue->trusted || (discovery && secrets_in_force(&queue->target->secrets));
}

/*
 * Ends a connection that serves no disk: the oldest that has not been admitted, or
 * else the admin queue that has been unused for longest.  It is one of @peer's,
 * unless that is NULL.  Returns whether there was one.
 */
static bool evict_client(struct server *server, const char *peer)
{
	uint64_t oldest = NEVER;
	size_t victim = 0;

	for (size_t i = 0; oldest && i < server->nr_clients; i++) {
		struct queue *queue = server->clients[i].queue;
		uint64_t since;

		if (!is_from(&server->clients[i], peer))
			continue;
		since = is_stranger(queue) ? 0 : queue_unused_since(queue);
		if (since < oldest) {
			oldest = since;
			victim = i;
		}
	}
	if (oldest == NEVER)
		return false;
	queue_kill(server->clients[victim].queue);
	pthread_join(server->clients[victim].thread, NULL);
	remove_client(server, victim);
	return true;
}

/* Returns the option whose limit leaves no room for another connection from @peer, or NULL. */
static const char *make_room(struct server *server, const char *peer)
{
	const struct options *options = server->target->options;
	size_t held = 0;

	for (size_t i = 0; i < server->nr_clients; i++)
		held += is_from(&server->clients[i], peer);
	if (held >= options->max_peer_connections && !evict_client(server, peer))
		return "--max-peer-connections";
	if (server->nr_clients >= options->max_connections && !evict_client(server, NULL))
		return "--max-connections";
	return NULL;
}

/*
 * The TCP timeouts close the connection of a host that has vanished or stopped reading,
 * even if it uses no NVMe keep-alive.
 */
static void tune_socket(int fd)
{
	set_socket_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	set_socket_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
	set_socket_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, PEER_TIMEOUT_S);
	set_socket_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, PEER_TIMEOUT_S * 1000);
}

/* Takes over @fd. */
static int add_client(struct server *server, int fd, const char peer[ADDRESS_TEXT_SIZE])
{
	struct client *client = &server->clients[server->nr_clients];

	snprintf(client->peer, sizeof(client->peer), "%s", peer);
	client->queue = tcp_new(server->target, fd);
	if (!client->queue) {
		close(fd);
		return -1;
	}
	if (pthread_create(&client->thread, NULL, client_thread, client->queue)) {
		tcp_free(client->queue);
		return -1;
	}
	server->nr_clients++;
	return 0;
}

static void accept_client(struct server *server, int listener)
{
	int fd = listener_accept(listener);
	char peer[ADDRESS_TEXT_SIZE];
	const char *limit;

	if (fd < 0)
		return;
	name_peer(fd, peer);
	limit = make_room(server, peer);
	if (limit) {
		log_limited("refused a connection from %s; raise %s", peer, limit);
		close(fd);
		return;
	}
	tune_socket(fd);
	if (add_client(server, fd, peer))
		log_limited("refused a connection: out of memory, threads or files");
}

static void reload_secrets(struct target *target)
{
	if (!target->options->secrets)
		return;
	if (secrets_load(&target->secrets, target->options->secrets))
		log_line("kept the old secrets");
	else
		log_line("read the secrets again");
}

static void reload(struct target *target)
{
	log_line("reloading after SIGHUP");
	reload_secrets(target);
	vocabs_reload(&target->vocabs);
	namespaces_resize(target);
}

/* Returns whether to keep serving. */
static bool take_signal(struct target *target, int signal_fd)
{
	struct signalfd_siginfo info;

	if (read(signal_fd, &info, sizeof(info)) != sizeof(info) || info.ssi_signo != SIGHUP)
		return false;
	reload(target);
	return true;
}

static int serve(struct server *server, int signal_fd)
{
	const struct listeners *listeners = &server->listeners;
	struct pollfd fds[MAX_ADDRESSES + 1], *signals = &fds[listeners->nr];

	namespaces_log(&server->target->namespaces);
	for (size_t i = 0; i < listeners->nr; i++)
		fds[i] = (struct pollfd){ .fd = listeners->fds[i], .events = POLLIN };
	*signals = (struct pollfd){ .fd = signal_fd, .events = POLLIN };
	while (!signals->revents || take_signal(server->target, signal_fd)) {
		if (poll(fds, listeners->nr + 1, REAP_INTERVAL_MS) < 0 && errno != EINTR)
			return fail("cannot wait for connections: %m");
		reap_clients(server, false);
		streams_expire(&server->target->decoding.streams, boottime_ms());
		for (size_t i = 0; i < listeners->nr; i++)
			if (fds[i].revents)
				accept_client(server, fds[i].fd);
	}
	return 0;
}

int server_run(struct target *target, int signal_fd)
{
	struct server server = { .target = target };
	struct http *http = NULL;
	int err;

	server.clients = calloc(target->options->max_connections, sizeof(*server.clients));
	if (!server.clients)
		return fail("out of memory");
	err = listeners_open(&server.listeners, &target->options->listen, "--listen");
	if (!err && target->options->metrics.nr) {
		http = http_start(target);
		err = http ? 0 : -1;
	}
	if (!err) {
		announce(&server);
		err = serve(&server, signal_fd);
	}
	http_stop(http);
	listeners_close(&server.listeners);
	for (size_t i = 0; i < server.nr_clients; i++)
		queue_kill(server.clients[i].queue);
	reap_clients(&server, true);
	free(server.clients);
	return err;
}
