// SPDX-License-Identifier: MIT
/* Making files of a given shape, and looking at them. */
#include <grp.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#include "util.h"

/* Debian 12's headers do not have these bits of statx(). */
#define ATOMIC_WRITE_MASK	0x10000
#define ATOMIC_WRITE_ATTR	0x400000

void die(const char *file, int line, const char *what)
{
	fprintf(stderr, "# %s:%d: failed: %s (errno: %m)\n", file, line, what);
	_exit(1);
}

const char *test_dir(void)
{
	const char *dir = getenv("BPE_TEST_DIR");

	return dir ? dir : "/mnt/bpe";
}

int new_file_in(const char *dir)
{
	int fd = open(dir, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

	must(fd >= 0);
	return fd;
}

int new_file(void)
{
	return new_file_in(test_dir());
}

int reopen(int fd, int flags)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	fd = open(path, flags | O_CLOEXEC);
	must(fd >= 0);
	return fd;
}

void put(int fd, const void *buf, size_t len, off_t pos)
{
	must(pwrite(fd, buf, len, pos) == (ssize_t)len);
}

static void *filled(int byte, size_t len)
{
	void *buf = malloc(len + 1);

	must(buf);
	return memset(buf, byte, len);
}

void fill(int fd, int byte, size_t len, off_t pos)
{
	void *buf = filled(byte, len);

	put(fd, buf, len, pos);
	free(buf);
}

bool holds(int fd, const void *buf, size_t len, off_t pos)
{
	void *got = malloc(len + 1);
	bool same;

	must(got);
	same = pread(fd, got, len, pos) == (ssize_t)len && !memcmp(got, buf, len);
	free(got);
	return same;
}

bool is_filled(int fd, int byte, size_t len, off_t pos)
{
	void *buf = filled(byte, len);
	bool same = holds(fd, buf, len, pos);

	free(buf);
	return same;
}

void uncache(int fd)
{
	must(!fdatasync(fd) && !posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED));
}

size_t cached_bytes(int fd)
{
	size_t size = stat_of(fd).st_size, page = getpagesize(), cached = 0;
	void *map = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
	unsigned char *resident = malloc(size / page + 1);

	must(map != MAP_FAILED && resident && !mincore(map, size, resident));
	for (size_t i = 0; i * page < size; i++)
		cached += resident[i] & 1 ? page : 0;
	munmap(map, size);
	free(resident);
	return cached;
}

struct stat stat_of(int fd)
{
	struct stat st;

	must(!fstat(fd, &st));
	return st;
}

static struct statfs statfs_of(int fd)
{
	struct statfs fs;

	must(!fstatfs(fd, &fs));
	return fs;
}

void put_scattered(int fd, const void *buf, size_t len)
{
	size_t block = statfs_of(fd).f_bsize, nr = (len + block - 1) / block;

	/* Cutting every other block out of a run leaves a gap after each of the rest. */
	must(!fallocate(fd, 0, 0, 2 * nr * block));
	for (size_t i = 0; i < nr; i++)
		must(!fallocate(fd, FALLOC_FL_COLLAPSE_RANGE, i * block, block));
	put(fd, buf, len, 0);
	must(!ftruncate(fd, len));
	must(!fsync(fd));
}

unsigned int count_extents(int fd)
{
	struct fiemap map = { .fm_length = FIEMAP_MAX_OFFSET };

	must(!ioctl(fd, FS_IOC_FIEMAP, &map));
	return map.fm_mapped_extents;
}

bool on_xfs(int fd)
{
	return statfs_of(fd).f_type == XFS_SUPER_MAGIC;
}

bool remaps_atomically(int fd)
{
	struct statx st;

	must(!statx(fd, "", AT_EMPTY_PATH, ATOMIC_WRITE_MASK, &st));
	return on_xfs(fd) && (st.stx_attributes & ATOMIC_WRITE_ATTR);
}

uint64_t read_number(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	char value[32] = "";

	must(fd >= 0 && read(fd, value, sizeof(value) - 1) > 0);
	close(fd);
	return strtoull(value, NULL, 10);
}

void write_number(const char *path, uint64_t value)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	must(fd >= 0 && dprintf(fd, "%llu\n", (unsigned long long)value) > 0);
	close(fd);
}

void become(uid_t uid)
{
	bpe_fd();
	must(!setgroups(0, NULL) && !setgid(uid) && !setuid(uid));
}
