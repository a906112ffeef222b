// SPDX-License-Identifier: MIT
/*
 * A host that reconnects trusts the namespace's UUID to tell it that the blocks
 * are the ones it left.  So the UUID follows the storage, not its name.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "backing.h"
#include "target/base/log.h"

static void mix(XXH128_hash_t *hash, const void *data, size_t len)
{
	*hash = XXH3_128bits_withSeed(data, len, hash->low64 ^ hash->high64);
}

static bool mix_file(XXH128_hash_t *hash, const char *path)
{
	char text[512];
	ssize_t len = read_small_file(path, text, sizeof(text));

	if (len <= 1)
		return false;
	mix(hash, text, len);
	return true;
}

static bool mix_attribute(XXH128_hash_t *hash, const struct statx *st, const char *dir,
			  const char *name)
{
	char path[128];

	snprintf(path, sizeof(path), "/sys/dev/block/%u:%u/%s/%s", st->stx_rdev_major,
		 st->stx_rdev_minor, dir, name);
	return mix_file(hash, path);
}

static bool mix_device(XXH128_hash_t *hash, const struct statx *st)
{
	static const char *const names[] = {
		"wwid", "device/wwid", "dm/uuid", "md/uuid", "serial", "loop/backing_file",
	};
	/* Only a partition has a "start" attribute, and the disk is then its parent. */
	const char *disk = mix_attribute(hash, st, ".", "start") ? ".." : ".";

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (mix_attribute(hash, st, disk, names[i]))
			return true;
	return false;
}

static bool mix_inode(XXH128_hash_t *hash, const struct statx *st)
{
	const uint64_t inode[] = { st->stx_ino, st->stx_btime.tv_sec, st->stx_btime.tv_nsec };

	if (!(st->stx_mask & STATX_BTIME))
		return false;
	mix(hash, inode, sizeof(inode));
	return true;
}

static void mix_path(XXH128_hash_t *hash, const char *path)
{
	char resolved[PATH_MAX];

	if (realpath(path, resolved))
		path = resolved;
	mix_file(hash, "/etc/machine-id");
	mix(hash, path, strlen(path));
}

void backing_identify(int fd, const char *path, uint8_t uuid[UUID_SIZE])
{
	XXH128_canonical_t bytes;
	XXH128_hash_t hash = { 0 };
	struct statx st;

	if (statx(fd, "", AT_EMPTY_PATH, STATX_TYPE | STATX_INO | STATX_BTIME, &st) ||
	    !(S_ISBLK(st.stx_mode) ? mix_device(&hash, &st) : mix_inode(&hash, &st)))
		mix_path(&hash, path);

	XXH128_canonicalFromHash(&bytes, hash);
	memcpy(uuid, bytes.digest, UUID_SIZE);
	/* Version 8, "custom", and the standard variant. */
	uuid[6] = (uuid[6] & 0x0f) | 0x80;
	uuid[8] = (uuid[8] & 0x3f) | 0x80;
}

static int print_uuid(struct volume volume)
{
	int fd = open(volume.path, O_PATH | O_CLOEXEC);
	char text[UUID_TEXT_SIZE];
	struct stat st;
	int err = 0;

	if (fd < 0)
		return fail("%s: %m", volume.path);
	if (fstat(fd, &st) || !(S_ISREG(st.st_mode) || S_ISBLK(st.st_mode)))
		err = fail("%s: " NOT_A_BACKING, volume.path);
	else if (all_zero(volume.ids.uuid, UUID_SIZE))
		backing_identify(fd, volume.path, volume.ids.uuid);
	close(fd);
	if (!err)
		printf("%s  %s\n", uuid_to_text(volume.ids.uuid, text), volume.path);
	return err;
}

int volumes_print_uuids(const struct volume_list *volumes)
{
	for (size_t i = 0; i < volumes->nr; i++)
		if (print_uuid(volumes->at[i]))
			return -1;
	return fflush(stdout) ? fail("cannot write to standard output: %m") : 0;
}
