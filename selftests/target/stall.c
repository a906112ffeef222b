// SPDX-License-Identifier: MIT
/*
 * Preloaded into the target, this stalls one thread just before a system call.
 * Create $BPE_STALL/NAME to catch the next call: the file is renamed to "held",
 * and the call goes ahead once that is removed.
 *
 * If $BPE_STALL/trace exists, each call that reads gets a line there, with its number
 * of ranges.  If $BPE_STALL/no_aio exists, the kernel seems to have no AIO.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static void stall(const char *name)
{
	const char *dir = getenv("BPE_STALL");
	char trap[PATH_MAX], held[PATH_MAX];

	if (!dir)
		return;
	snprintf(trap, sizeof(trap), "%s/%s", dir, name);
	snprintf(held, sizeof(held), "%s/held", dir);
	if (rename(trap, held))
		return;
	while (!access(held, F_OK))
		usleep(1000);
}

static int open_control(const char *name)
{
	const char *dir = getenv("BPE_STALL");
	char path[PATH_MAX];

	if (!dir)
		return -1;
	snprintf(path, sizeof(path), "%s/%s", dir, name);
	return open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
}

static void trace(const char *call, long nr_ranges)
{
	int fd = open_control("trace");

	if (fd < 0)
		return;
	dprintf(fd, "%s %ld\n", call, nr_ranges);
	close(fd);
}

/* Like the C library's, this passes on six arguments, however many it was given. */
__attribute__((no_sanitize_address))
long syscall(long sysno, ...)
{
	long (*real)(long sysno, ...) = dlsym(RTLD_NEXT, "syscall");
	int no_aio = sysno == SYS_io_setup ? open_control("no_aio") : -1;
	long arg[6];
	va_list args;

	if (no_aio >= 0) {
		close(no_aio);
		errno = ENOSYS;
		return -1;
	}
	va_start(args, sysno);
	for (int i = 0; i < 6; i++)
		arg[i] = va_arg(args, long);
	va_end(args);
	if (sysno == SYS_io_submit)
		trace("io_submit", arg[1]);
	return real(sysno, arg[0], arg[1], arg[2], arg[3], arg[4], arg[5]);
}

int posix_fadvise(int fd, off_t offset, off_t len, int advise)
{
	if (advise == POSIX_FADV_WILLNEED)
		trace("fadvise", 1);
	return syscall(SYS_fadvise64, fd, offset, len, advise) ? errno : 0;
}

ssize_t pread(int fd, void *buf, size_t nbytes, off_t offset)
{
	stall("pread");
	trace("pread", 1);
	return syscall(SYS_pread64, fd, buf, nbytes, offset);
}

ssize_t pwrite(int fd, const void *buf, size_t nbytes, off_t offset)
{
	stall("pwrite");
	return syscall(SYS_pwrite64, fd, buf, nbytes, offset);
}

int fdatasync(int fildes)
{
	stall("fdatasync");
	return syscall(SYS_fdatasync, fildes);
}
