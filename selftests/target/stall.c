// SPDX-License-Identifier: MIT
/*
 * Preloaded into the target, this stalls one thread just before a system call.
 * Create $BPE_STALL/NAME to catch the next call: the file is renamed to "held",
 * and the call goes ahead once that is removed.
 */
#include <limits.h>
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

ssize_t pread(int fd, void *buf, size_t nbytes, off_t offset)
{
	stall("pread");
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
