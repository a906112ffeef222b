// SPDX-License-Identifier: MIT
#include <errno.h>
#include <linux/blkzoned.h>
#include <linux/fs.h>
#include <pwd.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>

#include "binding.h"

#define CONFIGFS_MAGIC	0x62656570
#define UNMOUNT_FIRST	"Unmount the namespace on its hosts, and run as root:"

int binding_read(const char *folder, struct binding *binding)
{
	bool enabled;
	int err;

	snprintf(binding->folder, sizeof(binding->folder), "%s", folder);
	err = configfs_text(folder, "device_path", binding->path, sizeof(binding->path)) ?:
	      configfs_uuid(folder, "device_uuid", binding->uuid);
	if (err)
		return err;
	if (stat(binding->path, &binding->file))
		binding->file = (struct stat){ 0 };
	return configfs_switch(folder, "enable", &enabled) ?: enabled ? 0 : -ENOENT;
}

bool binding_equal(const struct binding *a, const struct binding *b)
{
	return !strcmp(a->path, b->path) && !memcmp(a->uuid, b->uuid, sizeof(a->uuid)) &&
	       same_file(&a->file, &b->file);
}

int binding_confirm(void *arg)
{
	const struct binding *served = arg;
	struct binding now;

	return !binding_read(served->folder, &now) && binding_equal(served, &now) ? 0 : -ENXIO;
}

/* Such a setting can be changed only while the namespace is disabled. */
static bool is_off(struct scan *scan, const struct binding *binding, const char *name,
		   const char *problem)
{
	const char *folder = binding->folder;
	bool on;

	if (!scan_could_read(scan, folder, configfs_switch(folder, name, &on)))
		return false;
	if (on) {
		scan_refuse(scan, "%s: %s. " UNMOUNT_FIRST, binding->path, problem);
		scan_advise(scan, "(cd @ && echo 0 > enable && echo 0 > @ && echo 1 > enable)",
			    folder, name);
	}
	return !on;
}

static bool has_absolute_path(struct scan *scan, const struct binding *binding)
{
	if (*binding->path == '/')
		return true;
	scan_refuse(scan, "%s: nvmet does not say which folder this path starts from. Go to that folder. "
		    UNMOUNT_FIRST, binding->path);
	scan_advise(scan, "(p=$(realpath -e -- @) && cd @ && echo 0 > enable && printf %s \"$p\" > device_path && echo 1 > enable)",
		    binding->path, binding->folder);
	return false;
}

bool binding_check_settings(struct scan *scan, const struct binding *binding)
{
	bool usable = has_absolute_path(scan, binding);

	usable &= is_off(scan, binding, "buffered_io",
			 "nvmet serves it through the page cache, which our direct I/O would bypass");
	usable &= is_off(scan, binding, "resv_enable",
			 "nvmet lets hosts reserve it, and we cannot see their reservations");
	return usable;
}

void binding_report_moved(struct scan *scan, const struct binding *binding)
{
	scan_refuse(scan, "%s has been replaced or removed, but nvmet still serves what was there before. Check that the path names the right backing. "
		    UNMOUNT_FIRST, binding->path);
	scan_advise(scan, "(cd @ && echo 0 > enable && echo 1 > enable)", binding->folder);
}

static bool refuse_access(struct scan *scan, const struct binding *binding, int err)
{
	const struct passwd *user = getpwuid(geteuid());

	if (err == EACCES && binding->file.st_mode && user) {
		scan_refuse(scan, "%s: the user %s may not open it.%s Run as root:", binding->path,
			    user->pw_name, S_ISBLK(binding->file.st_mode) ?
			    " A udev rule with OWNER makes the change last." : "");
		scan_advise(scan, "chown @ @", user->pw_name, binding->path);
	} else if (err == EROFS) {
		scan_refuse(scan, "%s is read-only here; add it to the service's ReadWritePaths, or use --read-only",
			    binding->path);
	} else {
		scan_refuse(scan, "%s: %s; this process must be able to reach nvmet's backing by that path",
			    binding->path, strerror(err));
	}
	return false;
}

static bool refuse_locked(struct scan *scan, const struct binding *binding)
{
	scan_refuse(scan, "%s is mounted or held by LVM or RAID on this machine, backs another namespace too, or a bpe-target has not yet finished with it",
		    binding->path);
	return false;
}

static bool refuse_kind(struct scan *scan, const struct binding *binding, const char *kind)
{
	scan_refuse(scan, "%s: we cannot serve %s. Move the namespace to another subsystem. To disable it here, run as root:",
		    binding->path, kind);
	scan_advise(scan, "echo 0 > @/enable", binding->folder);
	return false;
}

/*
 * nvmet keeps its file open for writing, and the kernel gives no read lease on such a file.
 * So a lease proves that the path has come to name another file.
 */
static bool is_unknown_to_nvmet(const struct binding *binding, int fd)
{
	struct statfs fs;

	if (statfs(binding->folder, &fs) || fs.f_type != CONFIGFS_MAGIC ||
	    fcntl(fd, F_SETLEASE, F_RDLCK))
		return false;
	fcntl(fd, F_SETLEASE, F_UNLCK);
	return !binding_confirm((void *)binding);
}

/* The block size is found as nvmet finds it. */
static bool check_open_backing(struct scan *scan, const struct binding *binding, int fd,
			       unsigned int *block_shift)
{
	bool is_device = S_ISBLK(binding->file.st_mode);
	uint32_t zone_size = 0;
	int size;

	if (!is_device && flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		return refuse_locked(scan, binding);
	/* A decoder that is being started would otherwise keep the lock after close(). */
	flock(fd, LOCK_UN);
	if (!is_device && is_unknown_to_nvmet(binding, fd)) {
		binding_report_moved(scan, binding);
		return false;
	}
	if (ioctl(fd, is_device ? BLKSSZGET : FIGETBSZ, &size))
		return refuse_kind(scan, binding, "a backing whose block size is unknown");
	if (is_device && !ioctl(fd, BLKGETZONESZ, &zone_size) && zone_size)
		return refuse_kind(scan, binding, "a zoned device");
	if (size < 512 || (is_device && size > MAX_BLOCK_SIZE))
		return refuse_kind(scan, binding, "blocks of under 512 or over 4,096 bytes");
	*block_shift = __builtin_ctz(MIN(size, MAX_BLOCK_SIZE));
	return true;
}

bool binding_check_backing(struct scan *scan, const struct binding *binding,
			   unsigned int *block_shift)
{
	int needed = scan->target->options->read_only ? R_OK : R_OK | W_OK;
	int exclusive = S_ISBLK(binding->file.st_mode) ? O_EXCL : 0;
	bool usable;
	int fd;

	if (access(binding->path, needed))
		return refuse_access(scan, binding, errno);
	fd = open(binding->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC | exclusive);
	if (fd < 0)
		return errno == EBUSY ? refuse_locked(scan, binding) :
					refuse_access(scan, binding, errno);
	usable = check_open_backing(scan, binding, fd, block_shift);
	close(fd);
	return usable;
}
