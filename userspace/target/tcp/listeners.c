// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#include "listeners.h"
#include "target/base/log.h"

#define ACCEPT_BACKOFF_US	100000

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

static int add_listener(struct listeners *listeners, const struct address *address,
			const char *option)
{
	int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	char text[ADDRESS_TEXT_SIZE];

	address_format(address, text);
	if (fd < 0)
		return fail("cannot listen on %s: %m", text);
	if (address->any.sa_family == AF_UNIX)
		remove_stale_socket(address);
	set_socket_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	if (address->any.sa_family == AF_INET6)
		set_socket_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 1);

	if (bind(fd, &address->any, address->len) || listen(fd, SOMAXCONN)) {
		log_line("cannot listen on %s: %m; choose another %s", text, option);
		close(fd);
		return -1;
	}
	listeners->fds[listeners->nr++] = fd;
	return 0;
}

int listeners_open(struct listeners *listeners, const struct address_list *addresses,
		   const char *option)
{
	*listeners = (struct listeners){ .addresses = addresses };
	for (size_t i = 0; i < addresses->nr; i++)
		if (add_listener(listeners, &addresses->at[i], option))
			return -1;
	return 0;
}

void listeners_close(struct listeners *listeners)
{
	for (size_t i = 0; i < listeners->nr; i++) {
		const struct address *address = &listeners->addresses->at[i];

		if (address->any.sa_family == AF_UNIX)
			unlink(address->un.sun_path);
		close(listeners->fds[i]);
	}
}

bool listeners_announce(const struct listeners *listeners, const char *prefix)
{
	bool exposed = false;

	for (size_t i = 0; i < listeners->nr; i++) {
		char text[ADDRESS_TEXT_SIZE];
		struct address address;

		address_of_socket(listeners->fds[i], false, &address);
		fprintf(stderr, "%s %s\n", prefix, address_format(&address, text));
		exposed = exposed || !address_is_local(&address);
	}
	return exposed;
}

int listener_accept(int fd)
{
	int accepted = accept4(fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (accepted < 0 && errno != EAGAIN && errno != ECONNABORTED) {
		log_limited("cannot accept a connection: %m");
		usleep(ACCEPT_BACKOFF_US);
	}
	return accepted;
}
