/* SPDX-License-Identifier: MIT */
/* Socket addresses as people write them: ADDR:PORT, [ADDR]:PORT or unix:PATH. */
#ifndef TARGET_ADDRESS_H
#define TARGET_ADDRESS_H

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "util.h"

#define ADDRESS_TEXT_SIZE	128

struct address {
	union {
		struct sockaddr any;
		struct sockaddr_in in;
		struct sockaddr_in6 in6;
		struct sockaddr_un un;
	};
	socklen_t len;
};

bool address_parse(const char *text, struct address *address);
void address_of_socket(int fd, bool peer, struct address *address);
void address_host(const struct address *address, char text[ADDRESS_TEXT_SIZE]);
unsigned int address_port(const struct address *address);
const char *address_format(const struct address *address, char text[ADDRESS_TEXT_SIZE]);
bool address_is_local(const struct address *address);

#endif /* TARGET_ADDRESS_H */
