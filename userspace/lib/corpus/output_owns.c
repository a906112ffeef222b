// SPDX-License-Identifier: MIT
/* Tells a run's own files from its inputs, when both share a folder. */
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "partial.h"

#define DIGITS		"[0-9][0-9][0-9][0-9][0-9]"
#define SHARD_LEN	(sizeof("-00000-of-00000") - 1)

static bool starts_with_shard(const char *text)
{
	return !fnmatch("-" DIGITS "-of-" DIGITS "*", text, 0);
}

static bool is_output_name(const char *base, const char *name)
{
	size_t len = strlen(base);

	if (len > SHARD_LEN && starts_with_shard(base + len - SHARD_LEN))
		len -= SHARD_LEN;
	if (strncmp(name, base, len) != 0)
		return false;
	name += len;
	while (starts_with_shard(name))
		name += SHARD_LEN;
	for (int format = BPE_CORPUS_MEGATRON; format <= BPE_CORPUS_NPY; format++)
		if (format_parse_ending(format, name) >= 0)
			return true;
	return !strcmp(name, PARTIAL_ENDING);
}

static int stat_folder_of(const char *path, struct stat *st)
{
	char folder[PATH_MAX + 1];

	snprintf(folder, sizeof(folder), "%.*s.", (int)(basename(path) - path), path);
	return stat(folder, st);
}

static bool same_folder(const char *a, const char *b)
{
	struct stat x, y;

	return !stat_folder_of(a, &x) && !stat_folder_of(b, &y) && x.st_dev == y.st_dev &&
	       x.st_ino == y.st_ino;
}

bool output_owns(const char *prefix, const char *path)
{
	char real[PATH_MAX];
	char *slash;

	if (!realpath(path, real))
		snprintf(real, sizeof(real), "%s", path);
	do {
		if (is_output_name(basename(prefix), basename(real)) && same_folder(prefix, real))
			return true;
		slash = strrchr(real, '/');
		if (slash)
			*slash = '\0';
	} while (slash);
	return false;
}
