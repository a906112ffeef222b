/* SPDX-License-Identifier: MIT */
/* Non-blocking sockets that listen on the addresses of one option. */
#ifndef TARGET_LISTENERS_H
#define TARGET_LISTENERS_H

#include "target/base/options.h"

struct listeners {
	const struct address_list *addresses;
	int fds[MAX_ADDRESSES];
	size_t nr;
};

/* Call listeners_close() even if this fails.  The message of a failure names @option. */
int listeners_open(struct listeners *listeners, const struct address_list *addresses,
		   const char *option);
void listeners_close(struct listeners *listeners);
/* Prints a line for each, with its real port.  Returns whether other machines can reach one. */
bool listeners_announce(const struct listeners *listeners, const char *prefix);
/* Returns a non-blocking socket, or -1. */
int listener_accept(int fd);

static inline void set_socket_option(int fd, int level, int name, int value)
{
	setsockopt(fd, level, name, &value, sizeof(value));
}

#endif /* TARGET_LISTENERS_H */
