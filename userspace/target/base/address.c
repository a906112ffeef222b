// SPDX-License-Identifier: MIT
#include <arpa/inet.h>
#include <ctype.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "address.h"

#define UNIX_PREFIX	"unix:"

static bool parse_unix(const char *path, struct address *address)
{
	size_t len = strlen(path);

	if (!len || len >= sizeof(address->un.sun_path))
		return false;
	address->un.sun_family = AF_UNIX;
	memcpy(address->un.sun_path, path, len);
	address->len = sizeof(address->un);
	return true;
}

static bool is_port(const char *text)
{
	char *end;

	return isdigit((unsigned char)*text) && strtoul(text, &end, 10) <= UINT16_MAX && !*end;
}

bool address_parse(const char *text, struct address *address)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM };
	const char *colon = strrchr(text, ':');
	char host[ADDRESS_TEXT_SIZE];
	struct addrinfo *found;
	int brackets;

	memset(address, 0, sizeof(*address));
	if (!strncmp(text, UNIX_PREFIX, strlen(UNIX_PREFIX)))
		return parse_unix(text + strlen(UNIX_PREFIX), address);
	if (!colon || !is_port(colon + 1))
		return false;

	brackets = text[0] == '[' && colon[-1] == ']';
	snprintf(host, sizeof(host), "%.*s", (int)(colon - text) - 2 * brackets, text + brackets);
	if (getaddrinfo(strcmp(host, "localhost") ? host : "127.0.0.1", colon + 1, &hints, &found))
		return false;
	address->len = found->ai_addrlen;
	memcpy(&address->in6, found->ai_addr, address->len);
	freeaddrinfo(found);
	return true;
}

/* On failure the family is AF_UNSPEC. */
void address_of_socket(int fd, bool peer, struct address *address)
{
	memset(address, 0, sizeof(*address));
	address->len = sizeof(address->un);
	if (peer)
		getpeername(fd, &address->any, &address->len);
	else
		getsockname(fd, &address->any, &address->len);
}

void address_host(const struct address *address, char text[ADDRESS_TEXT_SIZE])
{
	if (address->any.sa_family == AF_INET6)
		inet_ntop(AF_INET6, &address->in6.sin6_addr, text, ADDRESS_TEXT_SIZE);
	else
		inet_ntop(AF_INET, &address->in.sin_addr, text, ADDRESS_TEXT_SIZE);
}

unsigned int address_port(const struct address *address)
{
	return ntohs(address->any.sa_family == AF_INET6 ? address->in6.sin6_port :
							  address->in.sin_port);
}

const char *address_format(const struct address *address, char text[ADDRESS_TEXT_SIZE])
{
	bool ipv6 = address->any.sa_family == AF_INET6;
	char host[ADDRESS_TEXT_SIZE];

	if (address->any.sa_family == AF_UNIX) {
		snprintf(text, ADDRESS_TEXT_SIZE, UNIX_PREFIX "%.*s",
			 (int)sizeof(address->un.sun_path), address->un.sun_path);
		return text;
	}
	address_host(address, host);
	snprintf(text, ADDRESS_TEXT_SIZE, "%s%.*s%s:%u", ipv6 ? "[" : "", INET6_ADDRSTRLEN, host,
		 ipv6 ? "]" : "", address_port(address));
	return text;
}

/* Whether only this machine can reach it. */
bool address_is_local(const struct address *address)
{
	if (address->any.sa_family == AF_INET)
		return ntohl(address->in.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
	return address->any.sa_family != AF_INET6 || IN6_IS_ADDR_LOOPBACK(&address->in6.sin6_addr);
}
