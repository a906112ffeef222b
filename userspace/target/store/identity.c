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

void backing_identify(struct backing *backing)
{
	XXH128_canonical_t bytes;
	XXH128_hash_t hash = { 0 };
	struct statx st;

	if (statx(backing->fd, "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &st) ||
	    !(backing->is_device ? mix_device(&hash, &st) : mix_inode(&hash, &st)))
		mix_path(&hash, backing->path);

	XXH128_canonicalFromHash(&bytes, hash);
	memcpy(backing->id, bytes.digest, sizeof(backing->id));
	/* Version 8, "custom", and the standard variant. */
	backing->id[6] = (backing->id[6] & 0x0f) | 0x80;
	backing->id[8] = (backing->id[8] & 0x3f) | 0x80;
}
