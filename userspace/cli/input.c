// SPDX-License-Identifier: MIT
/* The FILE argument.  A path of NULL or "-" stands for standard input. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"

bool is_stdin(const char *path)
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

/*
 * Reads to the end, into @text, which starts as NULL and must be freed even after a failure.
 * Returns the length, or a negative errno, which is -EFBIG if there are over @max bytes.
 */
ssize_t input_read_all(int fd, size_t max, char **text)
{
	size_t len = 0, room = 0;
	ssize_t got;

	do {
		if (len > max)
			return -EFBIG;
		if (len == room) {
			char *grown;

			room = room < max ? 2 * room ?: 4096 : room + 1;
			grown = realloc(*text, room);
			if (!grown)
				return -ENOMEM;
			*text = grown;
		}
		got = input_read(fd, *text + len, room - len);
		if (got < 0)
			return -errno;
		len += got;
	} while (got);
	return (ssize_t)len;
}
