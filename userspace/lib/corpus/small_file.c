// SPDX-License-Identifier: MIT
/* Reading the small files that describe a folder. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "folder.h"

int join_path(char path[PATH_MAX], const char *folder, const char *name)
{
	bool slash = *folder && folder[strlen(folder) - 1] != '/';

	return snprintf(path, PATH_MAX, "%s%s%s", folder, slash ? "/" : "", name) < PATH_MAX ?
	       0 : -ENAMETOOLONG;
}

char *read_small_file(const char *folder, const char *name, size_t *len)
{
	char path[PATH_MAX], *text;
	struct stat st;
	size_t size;
	int fd;

	if (join_path(path, folder, name) || stat(path, &st) || !S_ISREG(st.st_mode))
		return NULL;
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (fd < 0)
		return NULL;
	size = min_u64(st.st_size, MiB);
	text = calloc(size + 1, 1);
	if (text && read_all(fd, text, size, 0)) {
		free(text);
		text = NULL;
	}
	close(fd);
	if (len)
		*len = size;
	return text;
}
