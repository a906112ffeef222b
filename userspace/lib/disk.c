// SPDX-License-Identifier: MIT
/* How device numbers relate, according to sysfs. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "internal.h"

static bool sysfs_dir(const char *class, dev_t dev, char dir[PATH_MAX])
{
	char link[64];

	snprintf(link, sizeof(link), "/sys/dev/%s/%u:%u", class, major(dev), minor(dev));
	return realpath(link, dir);
}

static bool has_entry(const char *dir, const char *name)
{
	char path[PATH_MAX];

	return snprintf(path, sizeof(path), "%s/%s", dir, name) < PATH_MAX && !access(path, F_OK);
}

/* Cuts the last component off an absolute path, and returns it. */
static const char *split(char *path)
{
	char *slash = strrchr(path, '/');

	*slash = '\0';
	return slash + 1;
}

static bool disk_dir(dev_t dev, char dir[PATH_MAX])
{
	if (!sysfs_dir("block", dev, dir))
		return false;
	if (has_entry(dir, "partition"))
		split(dir);
	return true;
}

/* Whether two block devices are one disk, or partitions of one. */
bool same_disk(dev_t a, dev_t b)
{
	char dir_a[PATH_MAX], dir_b[PATH_MAX];

	return a == b || (disk_dir(a, dir_a) && disk_dir(b, dir_b) && !strcmp(dir_a, dir_b));
}

/* Leaves @uuid alone if the namespace has none.  Its file "uuid" would then show the NGUID. */
void disk_uuid(dev_t dev, uint8_t uuid[16])
{
	char path[64], text[64] = "";
	const char *at = text + strlen("uuid.");
	FILE *file;

	snprintf(path, sizeof(path), "/sys/dev/block/%u:%u/wwid", major(dev), minor(dev));
	file = fopen(path, "re");
	if (!file)
		return;
	if (fgets(text, sizeof(text), file) && !strncmp(text, "uuid.", strlen("uuid."))) {
		for (int i = 0; i < 16; i++, at += 2) {
			at += *at == '-';
			uuid[i] = strtoul((char[]){ at[0], at[1], '\0' }, NULL, 16);
		}
	}
	fclose(file);
}

/*
 * Whether the character device @node leads to the block device @dev.
 *
 * A namespace and its generic node are children of their controller or, with
 * multipath, of the subsystem, which has a link to each controller.
 */
bool nvme_node_serves(dev_t node, dev_t dev)
{
	char node_dir[PATH_MAX], parent[PATH_MAX];
	const char *disk, *name;

	if (!sysfs_dir("char", node, node_dir) || !disk_dir(dev, parent))
		return false;
	disk = split(parent);
	if (strncmp(disk, "nvme", 4))
		return false;
	if (!strcmp(node_dir, parent))
		return true;

	name = split(node_dir);
	/* ngXnY and nvmeZnY are one namespace: X and Z may count different things. */
	if (!strncmp(name, "ng", 2))
		return !strcmp(node_dir, parent) && !strcmp(strrchr(name, 'n'), strrchr(disk, 'n'));
	return !strncmp(name, "nvme", 4) && has_entry(parent, name);
}
