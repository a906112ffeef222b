// SPDX-License-Identifier: MIT
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "configfs.h"

int configfs_path(char path[PATH_MAX], const char *folder, const char *name)
{
	return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX ? 0 : -ENAMETOOLONG;
}

int configfs_text(const char *folder, const char *name, char *value, size_t size)
{
	char path[PATH_MAX];
	int err = configfs_path(path, folder, name);
	ssize_t len;

	if (err)
		return err;
	len = read_small_file(path, value, size);
	if (len < 0)
		return -errno;
	if (len && value[len - 1] == '\n')
		len--;
	if ((size_t)len == size)
		return -EOVERFLOW;
	value[len] = '\0';
	return 0;
}

int configfs_number(const char *folder, const char *name, uint32_t *value)
{
	char text[16], *end;
	int err = configfs_text(folder, name, text, sizeof(text));

	if (err)
		return err;
	*value = strtoul(text, &end, 10);
	return end == text || *end ? -EINVAL : 0;
}

int configfs_uuid(const char *folder, const char *name, uint8_t uuid[UUID_SIZE])
{
	char text[48];
	int err = configfs_text(folder, name, text, sizeof(text));

	return err ?: uuid_from_text(text, uuid) ? 0 : -EINVAL;
}

int configfs_switch(const char *folder, const char *name, bool *on)
{
	uint32_t value = 0;
	int err = configfs_number(folder, name, &value);

	*on = value;
	return err == -ENOENT ? 0 : err;
}

static int is_entry(const struct dirent *entry)
{
	return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

int configfs_each(const char *folder, void (*visit)(void *arg, const char *path, const char *name),
		  void *arg)
{
	struct dirent **entries;
	int nr = scandir(folder, &entries, is_entry, versionsort);
	char path[PATH_MAX];

	if (nr < 0)
		return -errno;
	for (int i = 0; i < nr; i++) {
		if (!configfs_path(path, folder, entries[i]->d_name))
			visit(arg, path, entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
	return 0;
}
