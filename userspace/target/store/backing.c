// SPDX-License-Identifier: MIT
/*
 * I/O is direct wherever the backing allows it.  A host does not repeat its unflushed
 * writes when it reconnects, so a crash would lose the data in the page cache without
 * any error.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "backing.h"
#include "target/base/log.h"

#define PUNCH	(FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE)
#define ZERO	(FALLOC_FL_ZERO_RANGE | FALLOC_FL_KEEP_SIZE)

static int open_exclusive(struct backing *backing)
{
	const char *path = backing->path;
	int flags = O_CLOEXEC | (backing->read_only ? O_RDONLY : O_RDWR);
	struct stat st;

	if (stat(path, &st))
		return fail("%s: %m%s", path,
			    errno == ENOENT ? "; create it with `truncate -s SIZE FILE`" : "");
	backing->is_device = S_ISBLK(st.st_mode);
	if (!backing->is_device && !S_ISREG(st.st_mode))
		return fail("%s: " NOT_A_BACKING, path);

	backing->fd = open(path, flags | (backing->is_device ? O_EXCL : 0));
	if (backing->fd < 0 && errno == EBUSY)
		return fail("%s: mounted or already served; unmount it or stop its user", path);
	if (backing->fd < 0)
		return fail("%s: %m", path);

	/* O_EXCL already protects a device, and flock() on one would only conflict with udev. */
	if (backing->is_device || !flock(backing->fd, LOCK_EX | LOCK_NB))
		return 0;
	if (errno == EWOULDBLOCK)
		return fail("%s: already served, or locked by another program; stop that first",
			    path);
	return fail("%s: cannot lock: %m", path);
}

static int measure(struct backing *backing)
{
	off_t size = lseek(backing->fd, 0, SEEK_END);
	int read_only = 0;

	if (size < 0)
		return fail("%s: cannot find its size: %m", backing->path);
	backing->nr_blocks = (uint64_t)size >> backing->block_shift;
	if (!backing->nr_blocks)
		return fail("%s: empty or smaller than a block; use `truncate -s SIZE FILE`",
			    backing->path);
	if (backing->read_only)
		return 0;
	if (backing->is_device && !ioctl(backing->fd, BLKROGET, &read_only) && read_only)
		return fail("%s: the device is read-only; add --read-only", backing->path);

	/* Punching a hole past the end tests whether the file system supports holes. */
	backing->discard_zeroes = !backing->is_device && !backing->shared &&
				  !fallocate(backing->fd, PUNCH, size, 1);
	return 0;
}

/* What direct I/O must be aligned to, or 0 if direct I/O is not supported. */
static unsigned int direct_alignment(const struct backing *backing)
{
	struct statx st;
	int size;

	if (backing->is_device)
		return ioctl(backing->fd, BLKSSZGET, &size) ? 0 : size;
	/* Page alignment is enough for file systems and old kernels that do not report it. */
	if (statx(backing->fd, "", AT_EMPTY_PATH, STATX_DIOALIGN, &st) ||
	    !(st.stx_mask & STATX_DIOALIGN))
		return BUFFER_ALIGNMENT;
	return MAX(st.stx_dio_offset_align, st.stx_dio_mem_align);
}

/* Switches to direct I/O if possible, and returns whether it did. */
static bool go_direct(const struct backing *backing)
{
	const char *outcome = backing->shared ? "cannot be shared" :
						"is served through the page cache";
	const char *level = backing->shared ? "" : "warning: ";
	unsigned int alignment = direct_alignment(backing);

	if (alignment > 1U << backing->block_shift)
		log_line("%s%s %s, since direct I/O needs blocks of %u bytes there", level,
			 backing->path, outcome, alignment);
	else if (!alignment || fcntl(backing->fd, F_SETFL, O_DIRECT))
		log_line("%s%s %s, since it has no direct I/O", level, backing->path, outcome);
	else
		return true;
	return false;
}

/* A partition has no queue folder in sysfs, so look in its parent, the disk. */
static bool device_writes_through(const struct backing *backing)
{
	static const char *const disks[] = { ".", ".." };
	char path[128], mode[32] = "";
	struct stat st;

	if (!backing->is_device || fstat(backing->fd, &st))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(disks) && !*mode; i++) {
		snprintf(path, sizeof(path), "/sys/dev/block/%u:%u/%s/queue/write_cache",
			 major(st.st_rdev), minor(st.st_rdev), disks[i]);
		read_small_file(path, mode, sizeof(mode) - 1);
	}
	return !strcmp(mode, "write through\n");
}

int backing_open(struct backing *backing, const struct volume *volume)
{
	backing->fd = -1;
	backing->block_shift = volume->block_shift;
	backing->read_only = volume->read_only;
	backing->shared = volume->shared;
	range_lock_init(&backing->lock);
	pthread_mutex_init(&backing->flush_lock, NULL);
	backing->path = strdup(volume->path);
	if (!backing->path)
		return fail("out of memory");

	if (open_exclusive(backing) || measure(backing))
		return -1;
	backing->direct = (backing->shared || !volume->buffered) && go_direct(backing);
	if (backing->shared && !backing->direct)
		return -1;
	/*
	 * A file always counts as having a write cache, because newly allocated blocks
	 * are durable only after a flush.
	 */
	backing->has_write_cache = !backing->direct || !device_writes_through(backing);
	return 0;
}

void backing_close(struct backing *backing)
{
	if (backing->fd >= 0)
		close(backing->fd);
	free(backing->path);
}

bool backing_is_at(const struct backing *backing, const char *path)
{
	struct stat ours, other;

	if (fstat(backing->fd, &ours) || stat(path, &other))
		return false;
	if (backing->is_device)
		return S_ISBLK(other.st_mode) && other.st_rdev == ours.st_rdev;
	return other.st_dev == ours.st_dev && other.st_ino == ours.st_ino;
}

/* If two threads race, the loser measures again, so an older size never replaces a newer one. */
bool backing_resize(struct backing *backing)
{
	uint64_t old = backing->nr_blocks, new;

	do {
		off_t size = lseek(backing->fd, 0, SEEK_END);

		if (size < 0) {
			log_limited("%s: cannot find its size: %m", backing->path);
			return false;
		}
		new = (uint64_t)size >> backing->block_shift;
		if (new < old && !backing->shared) {
			log_limited("%s has shrunk; hosts keep the old size, and cannot read the lost blocks",
				    backing->path);
			return false;
		}
	} while (!atomic_compare_exchange_strong(&backing->nr_blocks, &old, new));
	return new != old;
}

static off_t to_bytes(const struct backing *backing, uint64_t nr_blocks)
{
	return (off_t)(nr_blocks << backing->block_shift);
}

static int write_error(const struct backing *backing, const char *action)
{
	int err = errno;

	log_limited("%s: cannot %s: %m", backing->path, action);
	return err == ENOSPC || err == EDQUOT ? -ENOSPC : -EIO;
}

int backing_read(struct backing *backing, uint64_t lba, size_t nr_blocks, void *buf)
{
	off_t offset = to_bytes(backing, lba), len = to_bytes(backing, nr_blocks);

	for (off_t done = 0; done < len;) {
		ssize_t n = pread(backing->fd, (char *)buf + done, len - done, offset + done);

		if (n <= 0) {
			log_limited("%s: cannot read: %s", backing->path,
				    n ? strerror(errno) : "it has shrunk");
			return -ENODATA;
		}
		done += n;
	}
	return 0;
}

int backing_write(struct backing *backing, uint64_t lba, size_t nr_blocks, const void *buf)
{
	off_t offset = to_bytes(backing, lba), len = to_bytes(backing, nr_blocks);

	for (off_t done = 0; done < len;) {
		ssize_t n = pwrite(backing->fd, (const char *)buf + done, len - done,
				   offset + done);

		if (n <= 0)
			return write_error(backing, "write");
		done += n;
	}
	return 0;
}

int backing_zero(struct backing *backing, uint64_t lba, uint64_t nr_blocks, bool deallocate)
{
	static const _Alignas(BUFFER_ALIGNMENT) uint8_t zeros[64 * KiB];
	off_t offset = to_bytes(backing, lba), len = to_bytes(backing, nr_blocks);

	if (deallocate && !fallocate(backing->fd, PUNCH, offset, len))
		return 0;
	if (!fallocate(backing->fd, ZERO, offset, len))
		return 0;

	while (nr_blocks) {
		size_t step = MIN(nr_blocks, sizeof(zeros) >> backing->block_shift);
		int err = backing_write(backing, lba, step, zeros);

		if (err)
			return err;
		lba += step;
		nr_blocks -= step;
	}
	return 0;
}

int backing_discard(struct backing *backing, uint64_t lba, uint64_t nr_blocks)
{
	off_t offset = to_bytes(backing, lba), len = to_bytes(backing, nr_blocks);

	if (backing->discard_zeroes && fallocate(backing->fd, PUNCH, offset, len))
		return write_error(backing, "deallocate");
	/* On a device, discard does not promise zeros, so it is only a hint and may fail. */
	if (backing->is_device)
		ioctl(backing->fd, BLKDISCARD, (uint64_t[]){ offset, len });
	return 0;
}

uint64_t backing_flush_ticket(struct backing *backing)
{
	return ++backing->last_ticket;
}

/*
 * The kernel reports a lost write once and then marks the page clean, so after one
 * failure no flush can promise anything.
 */
static int flush_locked(struct backing *backing, uint64_t ticket)
{
	uint64_t covered = backing->last_ticket;

	if (backing->read_only || ticket <= backing->flushed_ticket)
		return 0;
	if (backing->flush_failed)
		return -EIO;
	if (fdatasync(backing->fd)) {
		backing->flush_failed = true;
		log_line("%s: cannot flush: %m; data may be lost, and flushes fail until a restart",
			 backing->path);
		return -EIO;
	}
	backing->flushed_ticket = covered;
	return 0;
}

int backing_flush(struct backing *backing, uint64_t ticket)
{
	int err;

	pthread_mutex_lock(&backing->flush_lock);
	err = flush_locked(backing, ticket);
	pthread_mutex_unlock(&backing->flush_lock);
	return err;
}
