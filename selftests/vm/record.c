// SPDX-License-Identifier: MIT
/*
 * Preloaded into the target, this logs its writes and flushes while the file $BPE_RECORD
 * exists.  The calls run one at a time, so the log has them in their true order. crash.py
 * reads the log.
 */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum kind { WRITE, ZERO, FLUSH };

/* The data of a write follows its entry. */
struct entry {
	uint64_t kind, offset, len;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Returns the log, with the lock held, or -1. */
static int begin(void)
{
	const char *path = getenv("BPE_RECORD");
	int log = path ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;

	if (log >= 0)
		pthread_mutex_lock(&lock);
	return log;
}

/* Logs the call unless @ret says that it failed, and returns @ret. */
static long end(int log, long ret, struct entry entry, const void *data)
{
	struct iovec iov[] = { { &entry, sizeof(entry) }, { (void *)data, data ? entry.len : 0 } };
	int err = errno;

	if (log < 0)
		return ret;
	if (ret >= 0 && writev(log, iov, 2) != (ssize_t)(iov[0].iov_len + iov[1].iov_len))
		abort();
	pthread_mutex_unlock(&lock);
	close(log);
	errno = err;
	return ret;
}

ssize_t pwrite(int fd, const void *buf, size_t nbytes, off_t offset)
{
	int log = begin();
	long ret = syscall(SYS_pwrite64, fd, buf, nbytes, offset);

	return end(log, ret, (struct entry){ WRITE, offset, ret }, buf);
}

/* The target only ever asks for zeros. */
int fallocate(int fd, int mode, off_t offset, off_t len)
{
	int log = begin();
	long ret = syscall(SYS_fallocate, fd, mode, offset, len);

	return (int)end(log, ret, (struct entry){ ZERO, offset, len }, NULL);
}

int fdatasync(int fildes)
{
	int log = begin();
	long ret = syscall(SYS_fdatasync, fildes);

	return (int)end(log, ret, (struct entry){ FLUSH, 0, 0 }, NULL);
}
