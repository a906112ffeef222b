// SPDX-License-Identifier: MIT
/* A full file system, on which any block that is freed goes to a bystander. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "faults.h"

#define BLOCK	(4 * KIB)

/* Otherwise ext4 has thousands of free blocks to choose from even when it is full. */
static void drop_ext4_reserve(int fd)
{
	dev_t dev = stat_of(fd).st_dev;
	char path[PATH_MAX], real[PATH_MAX];

	snprintf(path, sizeof(path), "/sys/dev/block/%u:%u", major(dev), minor(dev));
	must(realpath(path, real));
	snprintf(path, sizeof(path), "/sys/fs/ext4/%.32s/reserved_clusters", basename(real));
	write_number(path, 0);
}

int take_free_space(size_t slack)
{
	int fd = new_file(), spared = new_file();
	off_t size = 0;

	if (!on_xfs(fd) && !geteuid())
		drop_ext4_reserve(fd);
	must(!syncfs(fd) && (!slack || !fallocate(spared, 0, 0, slack)));

	for (off_t step = GIB; step >= (off_t)BLOCK; step /= 8) {
		while (!fallocate(fd, 0, size, step))
			size += step;
		must(errno == ENOSPC);
	}

	must(!ftruncate(spared, 0) && !close(spared) && !syncfs(fd));
	return fd;
}

void bystander_grow(struct bystander *bystander, size_t most)
{
	int direct = reopen(bystander->fd, O_WRONLY | O_DIRECT);
	void *buf = aligned_alloc(BLOCK, 64 * BLOCK);

	must(buf);
	memset(buf, BYSTANDER_BYTE, 64 * BLOCK);
	/* Blocks are not free to be taken until the change that freed them is committed. */
	must(!syncfs(direct));
	for (size_t step = 64 * BLOCK; step >= BLOCK; step /= 8) {
		ssize_t n;

		while (bystander->size < most &&
		       (n = pwrite(direct, buf, step, bystander->size)) > 0)
			bystander->size += n;
	}
	free(buf);
	close(direct);
}

bool bystander_is_intact(const struct bystander *bystander)
{
	uncache(bystander->fd);
	return is_filled(bystander->fd, BYSTANDER_BYTE, bystander->size, 0);
}

bool shows_bystander(int fd)
{
	char mark[16], buf[64 * KIB];
	off_t pos = 0;
	ssize_t n;

	memset(mark, BYSTANDER_BYTE, sizeof(mark));
	for (; (n = pread(fd, buf, sizeof(buf), pos)) > 0; pos += n)
		if (memmem(buf, n, mark, sizeof(mark)))
			return true;
	return false;
}
