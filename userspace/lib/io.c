// SPDX-License-Identifier: MIT
/* Reads and writes that outlast signals, short counts and non-blocking descriptors. */
#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "internal.h"

/* Returns 0 if the call that just failed should be repeated. */
static int wait_to_retry(int fd, short events)
{
	struct pollfd pfd = { .fd = fd, .events = events };

	if (errno == EAGAIN && poll(&pfd, 1, -1) >= 0)
		return 0;
	return errno == EINTR ? 0 : -errno;
}

ssize_t read_some(int fd, void *buf, size_t len, off_t offset)
{
	ssize_t ret;

	do {
		ret = offset < 0 ? read(fd, buf, len) : pread(fd, buf, len, offset);
		if (ret >= 0)
			return ret;
		ret = wait_to_retry(fd, POLLIN);
	} while (!ret);
	return ret;
}

int read_all(int fd, void *buf, size_t len, off_t offset)
{
	for (size_t done = 0; done < len;) {
		ssize_t n = read_some(fd, (char *)buf + done, len - done, offset + (off_t)done);

		if (n <= 0)
			return n ? (int)n : -ENODATA;
		done += n;
	}
	return 0;
}

int write_all(int fd, const void *buf, size_t len, off_t offset)
{
	for (size_t done = 0; done < len;) {
		const char *from = (const char *)buf + done;
		ssize_t n = offset < 0 ? write(fd, from, len - done) :
					 pwrite(fd, from, len - done, offset + (off_t)done);
		int err = n < 0 ? wait_to_retry(fd, POLLOUT) : 0;

		if (err)
			return err;
		if (n > 0)
			done += n;
	}
	return 0;
}
