// SPDX-License-Identifier: MIT
/* The folder PREFIX.partial: its lock, and the names in it that are ours. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../internal.h"
#include "partial.h"

#define LOCK_NAME	"bpe.lock"
#define IDS_NAME	"bpe.ids"
#define LOCK_TRIES	16
#define DIR_FLAGS	(O_RDONLY | O_DIRECTORY | O_CLOEXEC)

enum { UNSHUFFLED_IDS = FILE_END, UNSHUFFLED_MASK, TEMPORARY };

#define NAME_OF(file)	names[(file) - FILE_INDEX]

/* Every name of ours but those of the lock, the checkpoint and the numbered files of ids. */
static const char *const names[] = {
	[0] = "bpe.index",
	[FILE_MASK - FILE_INDEX] = "bpe.mask",
	[FILE_TABLE - FILE_INDEX] = "bpe.table",
	[FILE_COUNTS - FILE_INDEX] = "bpe.counts",
	[FILE_ENTRIES - FILE_INDEX] = "bpe.unshuffled.list",
	[UNSHUFFLED_IDS - FILE_INDEX] = "bpe.unshuffled.ids",
	[UNSHUFFLED_MASK - FILE_INDEX] = "bpe.unshuffled.mask",
	[TEMPORARY - FILE_INDEX] = "bpe.temporary",
};

int partial_fail(const struct partial *partial, int err, const char *verb, const char *name)
{
	return fail_errno(err, "cannot %s %s/%s", verb, partial->path, name);
}

/* Some network file systems cannot sync a folder, and have no need to. */
static int sync_dir(int dir, const char *path)
{
	if (fsync(dir) && errno != EINVAL)
		return fail_errno(-errno, "cannot sync the folder of %s", path);
	return 0;
}

int partial_sync(struct partial *partial)
{
	partial->new_files = false;
	return sync_dir(partial->dir, partial->path);
}

int partial_sync_parent(const struct partial *partial)
{
	return sync_dir(partial->parent, partial->prefix);
}

/* Like "mkdir -p", and durable. */
static int make_folders(char *path)
{
	char *end = path;
	int err = 0;

	while (!err && (end = strchr(end + 1, '/'))) {
		*end = '\0';
		if (!mkdir(path, 0777)) {
			char above[PATH_MAX + sizeof("/..")];
			int dir;

			snprintf(above, sizeof(above), "%s/..", path);
			dir = open(above, DIR_FLAGS);
			if (dir >= 0) {
				err = sync_dir(dir, path);
				close(dir);
			}
		} else if (errno != EEXIST) {
			err = fail_errno(-errno, "cannot make the folder %s", path);
		}
		*end = '/';
	}
	return err;
}

static int open_parent(struct partial *partial)
{
	int len = (int)(partial->base - partial->prefix);
	char path[PATH_MAX] = "./";
	int err;

	if (len)
		snprintf(path, sizeof(path), "%.*s", len, partial->prefix);
	if (access(path, F_OK) && errno == ENOENT) {
		err = make_folders(path);
		if (err)
			return err;
	}
	partial->parent = open(path, DIR_FLAGS);
	return partial->parent < 0 ? fail_errno(-errno, "cannot open the folder %s", path) : 0;
}

static const char *folder_name(const struct partial *partial)
{
	return partial->path + (partial->base - partial->prefix);
}

/*
 * The lock is on a file because NFS keeps a folder's locks to one host.  Its
 * holder unlinks it before unlocking, so a lock on a file that has lost its name
 * means nothing, and -ENOENT asks for another try.
 */
static int take_lock(struct partial *partial)
{
	struct stat held, named;
	int err = 0;

	partial->lock = openat(partial->dir, LOCK_NAME, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC,
			       0666);
	if (partial->lock < 0)
		return partial_fail(partial, -errno, "create", LOCK_NAME);
	if (flock(partial->lock, LOCK_EX | LOCK_NB) || fstat(partial->lock, &held) ||
	    fstatat(partial->dir, LOCK_NAME, &named, AT_SYMLINK_NOFOLLOW))
		err = -errno;
	else if (held.st_ino != named.st_ino)
		err = -ENOENT;
	if (!err)
		return 0;
	close(partial->lock);
	if (err == -EWOULDBLOCK)
		return fail(-EBUSY, "another run is writing %s; wait for it, or name another output",
			    partial->prefix);
	return partial_fail(partial, err, "lock", LOCK_NAME);
}

static int open_locked(struct partial *partial)
{
	int err;

	if (mkdirat(partial->parent, folder_name(partial), 0777) && errno != EEXIST)
		return fail_errno(-errno, "cannot make the folder %s", partial->path);
	partial->dir = openat(partial->parent, folder_name(partial), DIR_FLAGS | O_NOFOLLOW);
	if (partial->dir < 0)
		return fail_errno(-errno, "cannot open the folder %s", partial->path);
	err = take_lock(partial);
	if (err)
		close(partial->dir);
	return err;
}

int partial_open(struct partial *partial, const char *prefix)
{
	const char *base = basename(prefix);
	int err, tries = 0;

	if (!*base || !strcmp(base, ".") || !strcmp(base, ".."))
		return fail(-EINVAL,
			    "the output '%s' lacks a file name; give a prefix such as out/train",
			    prefix);
	if (strlen(prefix) + ENDING_SIZE > PATH_MAX || strlen(base) + ENDING_SIZE > NAME_MAX)
		return fail(-ENAMETOOLONG, "the output's name is too long: %s", prefix);
	snprintf(partial->prefix, sizeof(partial->prefix), "%s", prefix);
	snprintf(partial->path, sizeof(partial->path), "%s" PARTIAL_ENDING, prefix);
	partial->base = partial->prefix + (base - prefix);

	err = open_parent(partial);
	if (err)
		return err;
	do {
		err = open_locked(partial);
	} while (err == -ENOENT && ++tries < LOCK_TRIES);
	if (err)
		close(partial->parent);
	return err;
}

bool partial_has(const struct partial *partial, const char *name)
{
	struct stat st;

	return !fstatat(partial->dir, name, &st, AT_SYMLINK_NOFOLLOW) || errno != ENOENT;
}

struct name partial_name(const struct layout *layout, uint32_t file)
{
	struct name name;

	if (layout->unshuffled && file != FILE_ENTRIES)
		file = file == FILE_MASK ? UNSHUFFLED_MASK : UNSHUFFLED_IDS;
	if (file < FILE_INDEX)
		snprintf(name.s, sizeof(name.s), IDS_NAME "_%06u.bin", file);
	else
		snprintf(name.s, sizeof(name.s), "%s", NAME_OF(file));
	return name;
}

int partial_file_result(const struct partial_file *file, int err, const char *verb)
{
	return err ? partial_fail(file->partial, err, verb, file->name.s) : 0;
}

int partial_file_damaged(const struct partial_file *file)
{
	return fail(-EUCLEAN, "%s/%s is damaged; start again with --overwrite", file->partial->path,
		    file->name.s);
}

/* Only the files of ids are ever a device's output. */
static bool waits_for_fence(int dir, const char *name)
{
	bool locked;
	int fd;

	if (strncmp(name, IDS_NAME, strlen(IDS_NAME)) != 0 &&
	    strcmp(name, NAME_OF(UNSHUFFLED_IDS)) != 0)
		return false;
	fd = openat(dir, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return false;
	locked = module_has_locked(fd);
	close(fd);
	return locked;
}

int partial_file_open(struct partial *partial, const char *name, struct partial_file *file)
{
	file->partial = partial;
	snprintf(file->name.s, sizeof(file->name.s), "%s", name);
	file->fd = -1;
	if (waits_for_fence(partial->dir, name))
		return fail(-EBUSY, "%s/%s is locked until its device answers a fence; see 'bpe doctor'",
			    partial->path, name);
	partial->new_files = true;
	file->fd = openat(partial->dir, name, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
	return partial_file_result(file, file->fd < 0 ? -errno : 0, "open");
}

/* Some file systems, such as NFS, lack O_TMPFILE. */
int partial_file_temporary(struct partial *partial, struct partial_file *file)
{
	return partial_file_open(partial, NAME_OF(TEMPORARY), file) ?:
	       partial_file_result(file, unlinkat(partial->dir, file->name.s, 0) ? -errno : 0,
				   "remove");
}

void partial_file_close(struct partial_file *file)
{
	if (file->fd >= 0)
		close(file->fd);
	file->fd = -1;
}

int partial_file_read(const struct partial_file *file, void *buf, size_t len, uint64_t pos)
{
	return partial_file_result(file, read_all(file->fd, buf, len, (off_t)pos), "read");
}

int partial_file_write(const struct partial_file *file, const void *buf, size_t len, uint64_t pos)
{
	return partial_file_result(file, write_all(file->fd, buf, len, (off_t)pos), "write");
}

/* This records no failure, so that cleaning up after one keeps that failure's message. */
static int scan(int dir, int (*fn)(const void *arg, const char *name), const void *arg, int *ret)
{
	int err, fd = openat(dir, ".", DIR_FLAGS);
	const struct dirent *entry;
	DIR *stream;

	if (fd < 0)
		return -errno;
	stream = fdopendir(fd);
	if (!stream) {
		err = -errno;
		close(fd);
		return err;
	}
	do {
		errno = 0;
		entry = readdir(stream);
		err = entry ? 0 : -errno;
		*ret = entry ? fn(arg, entry->d_name) : 0;
	} while (entry && !*ret);
	closedir(stream);
	return err;
}

int for_each_name(int dir, const char *path, int (*fn)(const void *arg, const char *name),
		  const void *arg)
{
	int ret = 0, err = scan(dir, fn, arg, &ret);

	return err ? fail_errno(err, "cannot list the folder of %s", path) : ret;
}

static int remove_name(int dir, const char *name)
{
	if (waits_for_fence(dir, name))
		return -EBUSY;
	return unlinkat(dir, name, 0) && errno != ENOENT ? -errno : 0;
}

struct trim {
	int dir;
	int first;
};

static int trim_name(const void *arg, const char *name)
{
	const struct trim *trim = arg;
	int file;

	if (strncmp(name, IDS_NAME, strlen(IDS_NAME)) != 0)
		return 0;
	file = format_parse_ending(BPE_CORPUS_LLMC, name + strlen(IDS_NAME));
	return file >= trim->first && file < MAX_ID_FILES ? remove_name(trim->dir, name) : 0;
}

static int remove_ids(int dir, uint32_t first)
{
	const struct trim trim = { dir, (int)first };
	int ret = 0;

	return scan(dir, trim_name, &trim, &ret) ?: ret;
}

static int remove_other(const void *dir, const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcmp(name, names[i]))
			return remove_name(*(const int *)dir, name);
	return 0;
}

static int remove_data(int dir)
{
	int ret = 0;

	return remove_name(dir, NEW_CHECKPOINT_NAME) ?: scan(dir, remove_other, &dir, &ret) ?: ret ?:
	       remove_ids(dir, 0);
}

int partial_trim(const struct partial *partial, uint32_t first)
{
	int err = remove_ids(partial->dir, first);

	return err ? partial_fail(partial, err, "remove", IDS_NAME "_*") : 0;
}

int partial_clear(struct partial *partial)
{
	int err;

	/* No crash may bring the checkpoint back beside another run's ids. */
	if (!unlinkat(partial->dir, CHECKPOINT_NAME, 0))
		err = partial_sync(partial);
	else
		err = errno == ENOENT ? 0 : partial_fail(partial, -errno, "remove", CHECKPOINT_NAME);
	if (err)
		return err;
	err = remove_data(partial->dir);
	return err ? partial_fail(partial, err, "remove", "bpe.*") : 0;
}

void partial_close(struct partial *partial)
{
	bool keep = partial_has(partial, CHECKPOINT_NAME);

	if (!keep) {
		remove_data(partial->dir);
		remove_name(partial->dir, LOCK_NAME);
	}
	/* NFS keeps an unlinked file in its folder for as long as it is open. */
	close(partial->lock);
	close(partial->dir);
	if (!keep)
		unlinkat(partial->parent, folder_name(partial), AT_REMOVEDIR);
	close(partial->parent);
}
