// SPDX-License-Identifier: MIT
/* The messages and the variables are those of sd_notify(3) and sd_watchdog_enabled(3). */
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "target/base/log.h"
#include "target/base/util.h"
#include "watchdog.h"

static void notify(const char *message)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const char *name = getenv("NOTIFY_SOCKET");
	size_t len;
	int fd;

	if (!name)
		return;
	len = strnlen(name, sizeof(address.sun_path));
	memcpy(address.sun_path, name, len);
	if (*name == '@')
		address.sun_path[0] = '\0';
	fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0 || sendto(fd, message, strlen(message), 0, (struct sockaddr *)&address,
			     offsetof(struct sockaddr_un, sun_path) + len) < 0)
		log_limited("cannot reach the service manager: %m");
	if (fd >= 0)
		close(fd);
}

void watchdog_start(void)
{
	notify("READY=1");
}

void watchdog_feed(uint64_t longest_write_ms)
{
	const char *timeout_us = getenv("WATCHDOG_USEC");

	if (!timeout_us)
		return;
	if (longest_write_ms > strtoull(timeout_us, NULL, 10) / 1000 / 4)
		log_limited("a write has stalled for %llu ms, so the watchdog is no longer fed",
			    (unsigned long long)longest_write_ms);
	else
		notify("WATCHDOG=1");
}
