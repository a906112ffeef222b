// SPDX-License-Identifier: MIT
/* The FILE argument.  A path of NULL or "-" stands for standard input. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"

static bool is_stdin(const char *path)
{
	return !path || !strcmp(path, "-");
}

const char *input_name(const char *path)
{
	return is_stdin(path) ? "standard input" : path;
}

/* Returns as open() does, and reports nothing. */
int input_fd(const char *path)
{
	return is_stdin(path) ? STDIN_FILENO : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
}

int input_open(struct input *in, const char *path)
{
	*in = (struct input){ .name = input_name(path), .fd = input_fd(path) };
	return in->fd < 0 ? errno_failure(path) : 0;
}

/* As read(), but waits even if @fd was left non-blocking. */
ssize_t input_read(int fd, void *buf, size_t len)
{
	struct pollfd pfd = { .fd = fd, .events = POLLIN };
	ssize_t got;

	while ((got = TEMP_FAILURE_RETRY(read(fd, buf, len))) < 0 && errno == EAGAIN)
		poll(&pfd, 1, -1);
	return got;
}
