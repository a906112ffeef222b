/* SPDX-License-Identifier: MIT */
/* Reading configfs.  Nothing here opens a file for writing. */
#ifndef TARGET_CONFIGFS_H
#define TARGET_CONFIGFS_H

#include <limits.h>
#include <sys/stat.h>

#include "target/base/volume.h"

/* These return 0 or a negative errno.  A missing attribute is -ENOENT. */
int configfs_path(char path[PATH_MAX], const char *folder, const char *name);
/* The value comes without its newline. */
int configfs_text(const char *folder, const char *name, char *value, size_t size);
int configfs_number(const char *folder, const char *name, uint32_t *value);
int configfs_uuid(const char *folder, const char *name, uint8_t uuid[UUID_SIZE]);
/* For a switch that only some kernels have: one that is missing is off. */
int configfs_switch(const char *folder, const char *name, bool *on);

/* Calls @visit with the path and the name of each entry of @folder. */
int configfs_each(const char *folder, void (*visit)(void *arg, const char *path, const char *name),
		  void *arg);

static inline bool same_file(const struct stat *a, const struct stat *b)
{
	if (S_ISBLK(a->st_mode) && S_ISBLK(b->st_mode))
		return a->st_rdev == b->st_rdev;
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

#endif /* TARGET_CONFIGFS_H */
