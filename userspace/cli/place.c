// SPDX-License-Identifier: MIT
/* Mounts and disks, as far as /proc and /sys show them to any user. */
#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <bpe/admin.h>

#include "doctor.h"

#define MOUNTS	"/proc/self/mounts"

static bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

static bool is_under(const char *path, const char *dir)
{
	size_t len = strlen(dir);

	return starts_with(path, dir) && (len == 1 || path[len] == '/' || !path[len]);
}

/* A later mount hides an earlier one, so @path is on the last mount that covers it. */
static void find_mount(struct place *place, const char *path)
{
	FILE *mounts = setmntent(MOUNTS, "re");
	const struct mntent *m;

	if (!mounts)
		return;
	while ((m = getmntent(mounts))) {
		if (!is_under(path, m->mnt_dir) || (!m->mnt_dir[1] && strlen(place->mount) > 1))
			continue;
		snprintf(place->mount, sizeof(place->mount), "%s", m->mnt_dir);
		snprintf(place->fs_type, sizeof(place->fs_type), "%s", m->mnt_type);
		place->read_only = starts_with(m->mnt_opts, "ro");
		place->stopped_by_error = hasmntopt(m, "emergency_ro");
		place->data_journal = hasmntopt(m, "data=journal");
	}
	endmntent(mounts);
}

static void find_disk(struct place *place, dev_t dev)
{
	char link[64], dir[PATH_MAX];

	snprintf(link, sizeof(link), "/sys/dev/block/%u:%u", major(dev), minor(dev));
	if (!realpath(link, dir))
		return;
	snprintf(place->bdev, sizeof(place->bdev), "%s", basename(dir));
	snprintf(link, sizeof(link), "/sys/dev/block/%u:%u/partition", major(dev), minor(dev));
	snprintf(place->disk, sizeof(place->disk), "%s",
		 access(link, F_OK) ? place->bdev : basename(dirname(dir)));
}

void place_find(struct place *place, const char *path, dev_t dev)
{
	*place = (struct place){};
	find_mount(place, path);
	find_disk(place, dev);
}

static bool is_supported(const char *fs_type)
{
	return !strcmp(fs_type, "ext4") || !strcmp(fs_type, "xfs");
}

/* Returns the reason that the module would give for this place, without asking it. */
enum bpe_reason place_reason(const struct place *place)
{
	if (place->fs_type[0] && !is_supported(place->fs_type))
		return BPE_REASON_FS_TYPE;
	if (!place->disk[0] || starts_with(place->disk, "nvme"))
		return BPE_REASON_NONE;
	if (starts_with(place->disk, "dm-"))
		return BPE_REASON_DEVICE_MAPPER;
	if (starts_with(place->disk, "md"))
		return BPE_REASON_MD;
	return starts_with(place->disk, "loop") ? BPE_REASON_LOOP : BPE_REASON_NOT_NVME;
}

/* Some of these strings come from a device, so each ends at its first unprintable byte. */
static void read_line(const char *path, char *line, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t got = fd < 0 ? 0 : read(fd, line, size - 1), len = 0;

	while (len < got && line[len] >= ' ' && line[len] <= '~')
		len++;
	while (len && line[len - 1] == ' ')
		len--;
	line[len] = '\0';
	if (fd >= 0)
		close(fd);
}

bool bdev_is_read_only(const char *name)
{
	char path[PATH_MAX], value[4];

	snprintf(path, sizeof(path), "/sys/class/block/%s/ro", name);
	read_line(path, value, sizeof(value));
	return value[0] == '1';
}

void disk_model(const char *disk, char *model, size_t size)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/sys/block/%s/device/model", disk);
	read_line(path, model, size);
}

/* The "state" of each controller of the disk's subsystem.  Returns false if there is none. */
static bool glob_states(const struct place *place, glob_t *found)
{
	char pattern[PATH_MAX], parent[PATH_MAX];

	snprintf(pattern, sizeof(pattern), "/sys/block/%s/device", place->disk);
	if (!starts_with(place->disk, "nvme") || !realpath(pattern, parent))
		return false;
	/* The parent is the subsystem or, without multipath, one of its controllers. */
	snprintf(pattern, sizeof(pattern), "/sys/class/nvme-subsystem/{%1$s/.,*/%1$s}",
		 basename(parent));
	if (glob(pattern, GLOB_BRACE, NULL, found))
		return false;
	snprintf(pattern, sizeof(pattern), "%s/nvme*/state", dirname(found->gl_pathv[0]));
	globfree(found);
	return !glob(pattern, 0, NULL, found);
}

size_t place_controllers(const struct place *place, void (*visit)(const struct path_info *path))
{
	size_t nr_live = 0;
	glob_t found;

	if (!glob_states(place, &found))
		return 0;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		struct path_info path;
		char file[PATH_MAX];
		char *dir;

		read_line(found.gl_pathv[i], path.state, sizeof(path.state));
		dir = dirname(found.gl_pathv[i]);
		snprintf(path.name, sizeof(path.name), "%s", basename(dir));
		snprintf(file, sizeof(file), "%s/address", dir);
		read_line(file, path.address, sizeof(path.address));
		nr_live += !strcmp(path.state, "live");
		if (visit)
			visit(&path);
	}
	globfree(&found);
	return nr_live;
}

/* Whether the disk belongs to one controller, although its subsystem has several. */
bool place_lacks_multipath(const struct place *place)
{
	char path[PATH_MAX];
	glob_t found;
	bool several;

	snprintf(path, sizeof(path), "/sys/block/%s/device/cntlid", place->disk);
	if (access(path, F_OK) || !glob_states(place, &found))
		return false;
	several = found.gl_pathc > 1;
	globfree(&found);
	return several;
}

unsigned long waiting_fences(void)
{
	char value[32];

	read_line("/sys/class/misc/bpe/stats/waiting_fences", value, sizeof(value));
	return strtoul(value, NULL, 10);
}

/* Returns true if the namespace has controllers and none of them is live. */
bool place_is_unreachable(const struct place *place)
{
	char pattern[PATH_MAX], state[16];
	bool live = false;
	glob_t found;

	if (!starts_with(place->disk, "nvme"))
		return false;
	snprintf(pattern, sizeof(pattern), "/sys/block/%s/device/{,nvme*/}state", place->disk);
	if (glob(pattern, GLOB_BRACE, NULL, &found))
		return false;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		read_line(found.gl_pathv[i], state, sizeof(state));
		live |= !strcmp(state, "live");
	}
	globfree(&found);
	return !live;
}

static bool is_usable(const char *dir)
{
	struct place place;
	struct stat st;
	bool usable;
	int fd;

	if (stat(dir, &st))
		return false;
	place_find(&place, dir, st.st_dev);
	if (place_reason(&place) || place_is_unreachable(&place) || bdev_is_read_only(place.bdev))
		return false;
	fd = open(dir, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
	if (fd < 0)
		return false;
	usable = !bpe_query_file(fd, 0, NULL);
	close(fd);
	return usable;
}

/*
 * Finds a folder in which this user's new files can be offloaded: the subject's parent,
 * or else a mount point.
 */
bool find_usable_dir(const struct subject *subj, char dir[PATH_MAX])
{
	char parent[PATH_MAX], line[2 * PATH_MAX];
	struct mntent m;
	FILE *mounts;
	bool found;

	if (!subj->module_opens)
		return false;
	memcpy(parent, subj->path, sizeof(parent));
	snprintf(dir, PATH_MAX, "%s", dirname(parent));
	found = is_usable(dir);

	mounts = setmntent(MOUNTS, "re");
	if (!mounts)
		return found;
	while (!found && getmntent_r(mounts, &m, line, sizeof(line))) {
		snprintf(dir, PATH_MAX, "%s", m.mnt_dir);
		found = is_supported(m.mnt_type) && is_usable(dir);
	}
	endmntent(mounts);
	return found;
}
