// SPDX-License-Identifier: MIT
/* The HTTP listener for --metrics.  One thread serves a few clients at a time. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>

#include "http.h"
#include "listeners.h"
#include "metrics.h"
#include "target/base/log.h"

#define MAX_CLIENTS		8
#define MAX_REQUEST		(8 * KiB)
#define CLIENT_TIMEOUT_MS	10000
#define TICK_MS			1000

/* A connection carries one request. */
struct client {
	int fd;				/* -1 if this place is free */
	uint64_t serial;		/* a later client has a higher one; 0 if it is free */
	uint64_t close_at;
	char request[MAX_REQUEST + 1];
	size_t received;
	char *response;			/* NULL until the request is complete */
	size_t len, sent;
};

struct http {
	struct target *target;
	struct listeners listeners;
	pthread_t thread;
	int stop_fd;
	uint64_t nr_accepted;
	struct client clients[MAX_CLIENTS];
};

static void hang_up(struct client *client)
{
	if (client->fd >= 0)
		close(client->fd);
	free(client->response);
	*client = (struct client){ .fd = -1 };
}

static bool starts_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

/* Returns the status that refuses @request, or NULL. */
static const char *refusal(const char *request)
{
	const char *path;

	if (!starts_with(request, "GET ") && !starts_with(request, "HEAD "))
		return "405 Method Not Allowed";
	path = strchr(request, ' ') + 1;
	if (!starts_with(path, "/metrics ") && !starts_with(path, "/metrics?"))
		return "404 Not Found";
	return NULL;
}

static int respond(struct http *http, struct client *client, const char *refused)
{
	char *body = refused ? strdup("Ask for GET /metrics.\n") : metrics_text(http->target);
	int len;

	if (!body)
		return -1;
	len = asprintf(&client->response,
		       "HTTP/1.1 %s\r\n"
		       "Content-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
		       "Content-Length: %zu\r\n"
		       "Allow: GET, HEAD\r\n"
		       "Connection: close\r\n\r\n%s",
		       refused ?: "200 OK", strlen(body),
		       starts_with(client->request, "HEAD ") ? "" : body);
	free(body);
	if (len < 0) {
		client->response = NULL;
		return -1;
	}
	client->len = len;
	return 0;
}

/* read_request() and write_response() return 0 for as long as the connection is needed. */
static int read_request(struct http *http, struct client *client)
{
	char *request = client->request;
	ssize_t got = recv(client->fd, request + client->received, MAX_REQUEST - client->received, 0);

	if (got <= 0)
		return got && errno == EAGAIN ? 0 : -1;
	client->received += got;
	if (strstr(request, "\n\r\n") || strstr(request, "\n\n"))
		return respond(http, client, refusal(request));
	if (client->received == MAX_REQUEST)
		return respond(http, client, "431 Request Header Fields Too Large");
	return 0;
}

static int write_response(struct client *client)
{
	ssize_t sent = send(client->fd, client->response + client->sent, client->len - client->sent,
			    MSG_NOSIGNAL);

	if (sent < 0)
		return errno == EAGAIN ? 0 : -1;
	client->sent += sent;
	return client->sent == client->len;
}

static void serve_client(struct http *http, struct client *client, bool is_ready)
{
	if (client->fd < 0)
		return;
	if (boottime_ms() > client->close_at ||
	    (is_ready && (client->response ? write_response(client) : read_request(http, client))))
		hang_up(client);
}

/* If no place is free, the oldest client goes, so that idle ones cannot keep a scraper out. */
static void accept_client(struct http *http, int listener)
{
	struct client *place = http->clients;
	int fd = listener_accept(listener);

	if (fd < 0)
		return;
	for (struct client *client = place; client < http->clients + MAX_CLIENTS; client++)
		if (client->serial < place->serial)
			place = client;
	hang_up(place);
	place->fd = fd;
	place->serial = ++http->nr_accepted;
	place->close_at = boottime_ms() + CLIENT_TIMEOUT_MS;
}

/* Returns whether to go on. */
static bool serve_once(struct http *http)
{
	struct pollfd fds[1 + MAX_CLIENTS + MAX_ADDRESSES];
	struct pollfd *clients = fds + 1, *listeners = clients + MAX_CLIENTS;

	fds[0] = (struct pollfd){ .fd = http->stop_fd, .events = POLLIN };
	for (size_t i = 0; i < MAX_CLIENTS; i++)
		clients[i] = (struct pollfd){
			.fd = http->clients[i].fd,
			.events = http->clients[i].response ? POLLOUT : POLLIN,
		};
	for (size_t i = 0; i < http->listeners.nr; i++)
		listeners[i] = (struct pollfd){ .fd = http->listeners.fds[i], .events = POLLIN };
	poll(fds, 1 + MAX_CLIENTS + http->listeners.nr, TICK_MS);

	for (size_t i = 0; i < MAX_CLIENTS; i++)
		serve_client(http, &http->clients[i], clients[i].revents);
	for (size_t i = 0; i < http->listeners.nr; i++)
		if (listeners[i].revents)
			accept_client(http, listeners[i].fd);
	return !fds[0].revents;
}

static void *http_thread(void *http)
{
	pthread_setname_np(pthread_self(), "metrics");
	while (serve_once(http))
		;
	return NULL;
}

static void free_http(struct http *http)
{
	for (size_t i = 0; i < MAX_CLIENTS; i++)
		hang_up(&http->clients[i]);
	listeners_close(&http->listeners);
	if (http->stop_fd >= 0)
		close(http->stop_fd);
	free(http);
}

static int start_serving(struct http *http)
{
	if (http->stop_fd < 0)
		return fail("cannot serve metrics: %m");
	if (listeners_open(&http->listeners, &http->target->options->metrics, "--metrics"))
		return -1;
	errno = pthread_create(&http->thread, NULL, http_thread, http);
	if (errno)
		return fail("cannot serve metrics: %m");
	listeners_announce(&http->listeners, "metrics on");
	return 0;
}

struct http *http_start(struct target *target)
{
	struct http *http = calloc(1, sizeof(*http));

	if (!http) {
		log_line("out of memory");
		return NULL;
	}
	http->target = target;
	http->stop_fd = eventfd(0, EFD_CLOEXEC);
	for (size_t i = 0; i < MAX_CLIENTS; i++)
		http->clients[i].fd = -1;
	if (!start_serving(http))
		return http;
	free_http(http);
	return NULL;
}

void http_stop(struct http *http)
{
	if (!http)
		return;
	eventfd_write(http->stop_fd, 1);
	pthread_join(http->thread, NULL);
	free_http(http);
}
