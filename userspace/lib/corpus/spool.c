// SPDX-License-Identifier: MIT
/* A place for input that has to be read by position, but is too long for memory. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "run.h"

/* The file lies beside the output, since /tmp may be in memory. */
int spool_open(const struct run *run)
{
	int fd = open(run->folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	char path[PATH_MAX + 32];

	if (fd >= 0)
		return fd;
	snprintf(path, sizeof(path), "%s/.bpe-XXXXXX", run->folder);
	fd = mkostemp(path, O_CLOEXEC);
	if (fd < 0)
		return -errno;
	unlink(path);
	return fd;
}
