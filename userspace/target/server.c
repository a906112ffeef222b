// SPDX-License-Identifier: MIT
#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "log.h"
#include "server.h"
#include "tcp.h"

#define REAP_INTERVAL_MS	1000
#define ACCEPT_BACKOFF_US	100000
#define PEER_TIMEOUT_S		60

struct client {
	struct queue *queue;
	pthread_t thread;
};

/* Only the main thread touches this. */
struct server {
	struct target *target;
	struct pollfd fds[MAX_ADDRESSES + 1];	/* the listeners, then the signals */
	size_t nr_listeners;
	struct client *clients;			/* the oldest first */
	size_t nr_clients;
};

static void set_option(int fd, int level, int name, int value)
{
	setsockopt(fd, level, name, &value, sizeof(value));
}

/* A target that was killed leaves its socket behind.  Nothing else is ever removed. */
static void remove_stale_socket(const struct address *address)
{
	struct stat st;
	int fd;

	if (lstat(address->un.sun_path, &st) || !S_ISSOCK(st.st_mode))
		return;
	fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return;
	if (connect(fd, &address->any, address->len) && errno == ECONNREFUSED)
		unlink(address->un.sun_path);
	close(fd);
}

static int add_listener(struct server *server, const struct address *address)
{
	int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	char text[ADDRESS_TEXT_SIZE];

	address_format(address, text);
	if (fd < 0)
		return fail("cannot listen on %s: %m", text);
	if (address->any.sa_family == AF_UNIX)
		remove_stale_socket(address);
	set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	if (address->any.sa_family == AF_INET6)
		set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 1);

	if (bind(fd, &address->any, address->len) || listen(fd, SOMAXCONN)) {
		log_line("cannot listen on %s: %m; choose another --listen", text);
		close(fd);
		return -1;
	}
	server->fds[server->nr_listeners++] = (struct pollfd){ .fd = fd, .events = POLLIN };
	return 0;
}

static void close_listeners(struct server *server)
{
	for (size_t i = 0; i < server->nr_listeners; i++) {
		const struct address *address = &server->target->options->listen.at[i];

		if (address->any.sa_family == AF_UNIX)
			unlink(address->un.sun_path);
		close(server->fds[i].fd);
	}
}

static void announce(const struct server *server)
{
	bool exposed = false;

	for (size_t i = 0; i < server->nr_listeners; i++) {
		char text[ADDRESS_TEXT_SIZE];
		struct address address;

		address_of_socket(server->fds[i].fd, false, &address);
		fprintf(stderr, "listening on %s\n", address_format(&address, text));
		exposed = exposed || !address_is_local(&address);
	}
	if (!server->target->options->secrets)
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

/* At the limit, the oldest connection that is not trusted yet gives way. */
static bool make_room(struct server *server)
{
	if (server->nr_clients < server->target->options->max_connections)
		return true;
	for (size_t i = 0; i < server->nr_clients; i++) {
		const struct client *client = &server->clients[i];

		if (client->queue->trusted)
			continue;
		queue_kill(client->queue);
		pthread_join(client->thread, NULL);
		remove_client(server, i);
		return true;
	}
	return false;
}

/* Frees the place of a host that vanished or stopped reading, even without a keep-alive. */
static void tune_socket(int fd)
{
	set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
	set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, PEER_TIMEOUT_S);
	set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, PEER_TIMEOUT_S * 1000);
}

/* Takes over @fd. */
static int add_client(struct server *server, int fd)
{
	struct client *client = &server->clients[server->nr_clients];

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
	int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (fd < 0) {
		if (errno != EAGAIN && errno != ECONNABORTED) {
			log_limited("cannot accept a connection: %m");
			usleep(ACCEPT_BACKOFF_US);
		}
		return;
	}
	if (!make_room(server)) {
		log_limited("refused a connection; raise --max-connections");
		close(fd);
		return;
	}
	tune_socket(fd);
	if (add_client(server, fd))
		log_limited("refused a connection: out of memory, threads or files");
}

/* Returns whether to go on. */
static bool take_signal(struct target *target, int signal_fd)
{
	struct signalfd_siginfo info;

	if (read(signal_fd, &info, sizeof(info)) != sizeof(info) || info.ssi_signo != SIGHUP)
		return false;
	if (secrets_load(&target->secrets, target->options->secrets))
		log_line("kept the old secrets");
	else
		log_line("read the secrets again");
	return true;
}

static int serve(struct server *server, int signal_fd)
{
	struct pollfd *signals = &server->fds[server->nr_listeners];

	*signals = (struct pollfd){ .fd = signal_fd, .events = POLLIN };
	while (!signals->revents || take_signal(server->target, signal_fd)) {
		if (poll(server->fds, server->nr_listeners + 1, REAP_INTERVAL_MS) < 0 &&
		    errno != EINTR)
			return fail("cannot wait for connections: %m");
		reap_clients(server, false);
		for (size_t i = 0; i < server->nr_listeners; i++)
			if (server->fds[i].revents)
				accept_client(server, server->fds[i].fd);
	}
	return 0;
}

int server_run(struct target *target, int signal_fd)
{
	const struct address_list *addresses = &target->options->listen;
	struct server server = { .target = target };
	int err = 0;

	server.clients = calloc(target->options->max_connections, sizeof(*server.clients));
	if (!server.clients)
		return fail("out of memory");
	for (size_t i = 0; !err && i < addresses->nr; i++)
		err = add_listener(&server, &addresses->at[i]);
	if (!err) {
		announce(&server);
		err = serve(&server, signal_fd);
	}
	close_listeners(&server);
	for (size_t i = 0; i < server.nr_clients; i++)
		queue_kill(server.clients[i].queue);
	reap_clients(&server, true);
	free(server.clients);
	return err;
}
