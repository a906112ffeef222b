// SPDX-License-Identifier: MIT
/* The ways in which another process can take a file's blocks from under the device. */
#include <xfs/xfs.h>

#include <linux/fs.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "faults.h"

#define BLOCK	(4 * KIB)

/* Debian 12's headers do not have this ioctl. */
struct ext4_move {
	uint32_t reserved, donor_fd;
	uint64_t orig_start, donor_start, len, moved_len;
};

#define EXT4_MOVE_EXT	_IOWR('f', 15, struct ext4_move)

/* They do not have this flag of pwritev2() either. */
#define ATOMIC_WRITE		0x40

struct victim victim_of(int fd)
{
	struct victim victim = { .fd = fd, .donor = new_file(), .size = stat_of(fd).st_size };

	must(victim.size % BLOCK == 0);
	victim.data = aligned_alloc(BLOCK, victim.size);
	must(victim.data && pread(fd, victim.data, victim.size, 0) == (ssize_t)victim.size);
	put(victim.donor, victim.data, victim.size, 0);
	must(!fsync(victim.donor));
	return victim;
}

void preallocate_cow(const struct victim *victim)
{
	int clone = new_file();

	must(!ioctl(clone, FICLONE, victim->fd));
	put(victim->fd, victim->data, 4 * KIB, 0);
	must(!fsync(victim->fd) && !ftruncate(clone, 0));
	close(clone);
}

int racer_truncate(void *arg)
{
	const struct victim *v = arg;

	return ftruncate(v->fd, 0);
}

int racer_punch(void *arg)
{
	const struct victim *v = arg;

	return fallocate(v->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, v->size);
}

int racer_collapse(void *arg)
{
	const struct victim *v = arg;

	return fallocate(v->fd, FALLOC_FL_COLLAPSE_RANGE, 0, v->size - BLOCK);
}

int racer_clone_into(void *arg)
{
	const struct victim *v = arg;

	return ioctl(v->fd, FICLONE, v->donor);
}

/* XFS refuses if the file has changed since it was looked at, as it will have. */
static int xfs_swap(const struct victim *v)
{
	struct xfs_swapext swap = {
		.sx_fdtarget = v->fd, .sx_fdtmp = v->donor, .sx_length = v->size,
	};
	int err = -1;

	for (int tries = 0; err && tries < 2; tries++) {
		struct stat st = stat_of(v->fd);

		swap.sx_stat.bs_ctime = (xfs_bstime_t){ st.st_ctim.tv_sec, st.st_ctim.tv_nsec };
		swap.sx_stat.bs_mtime = (xfs_bstime_t){ st.st_mtim.tv_sec, st.st_mtim.tv_nsec };
		err = ioctl(v->fd, XFS_IOC_SWAPEXT, &swap);
	}
	return err;
}

/* The donor ends up with the victim's blocks, and frees them. */
int racer_swap_extents(void *arg)
{
	const struct victim *v = arg;
	struct ext4_move move = { .donor_fd = v->donor, .len = v->size / BLOCK };

	return (on_xfs(v->fd) ? xfs_swap(v) : ioctl(v->fd, EXT4_MOVE_EXT, &move)) ?:
	       ftruncate(v->donor, 0);
}

/* The kernel does the stores, so that a fault that fails gives an errno instead of SIGBUS. */
static int read_into_mapping(const struct victim *v, int source)
{
	void *map = mmap(NULL, v->size, PROT_WRITE, MAP_SHARED, v->fd, 0);
	int err = -1;

	must(map != MAP_FAILED);
	if (pread(source, map, v->size, 0) == (ssize_t)v->size)
		err = msync(map, v->size, MS_SYNC);
	munmap(map, v->size);
	close(source);
	return err;
}

int racer_mmap_write(void *arg)
{
	const struct victim *v = arg;
	int source = memfd_create("data", 0);

	put(source, v->data, v->size, 0);
	return read_into_mapping(v, source);
}

/* A direct read dirties the pages when it completes, without a fault. */
int racer_gup_write(void *arg)
{
	const struct victim *v = arg;

	return read_into_mapping(v, reopen(v->donor, O_RDONLY | O_DIRECT));
}

int racer_direct_write(void *arg)
{
	const struct victim *v = arg;
	int direct = reopen(v->fd, O_WRONLY | O_DIRECT);
	ssize_t n = pwrite(direct, v->data, v->size, 0);

	close(direct);
	return n == (ssize_t)v->size ? 0 : -1;
}

/* The device has no atomic writes of its own, so XFS writes elsewhere and remaps. */
int racer_atomic_write(void *arg)
{
	const struct victim *v = arg;
	struct iovec vec = { .iov_base = v->data, .iov_len = BLOCK };
	int direct = reopen(v->fd, O_WRONLY | O_DIRECT);
	ssize_t n;

	while (2 * vec.iov_len <= v->size)
		vec.iov_len *= 2;
	n = pwritev2(direct, &vec, 1, 0, ATOMIC_WRITE);
	close(direct);
	return n == (ssize_t)vec.iov_len ? 0 : -1;
}
