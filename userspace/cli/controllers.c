// SPDX-License-Identifier: MIT
/*
 * An admin command for a multipath disk goes down whichever path takes its I/O, and beside
 * nvmet that is never ours.  So each controller is asked through its own device node.
 */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "cli.h"
#include "controllers.h"

#define SUBSYSTEMS	"/sys/class/nvme-subsystem"

bool sysfs_dir_of(const struct stat *st, char dir[PATH_MAX])
{
	char link[64];

	snprintf(link, sizeof(link), "/sys/dev/%s/%u:%u", S_ISBLK(st->st_mode) ? "block" : "char",
		 major(st->st_rdev), minor(st->st_rdev));
	return realpath(link, dir);
}

static bool has_entry(const char *dir, const char *name)
{
	char path[2 * PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", dir, name);
	return !access(path, F_OK);
}

/* Sets @dir to the controller that @fd is or belongs to or, with multipath, to the subsystem. */
static bool find_owner(int fd, char dir[PATH_MAX])
{
	struct stat st;

	if (fstat(fd, &st) || !sysfs_dir_of(&st, dir))
		return false;
	while (!has_entry(dir, "subsysnqn")) {
		*strrchr(dir, '/') = '\0';
		if (!*dir)
			return false;
	}
	return true;
}

static void identify(struct controller *c)
{
	c->error = c->fd < 0 ? -1 : nvme_identify_ctrl(c->fd, &c->identify);
	if (c->error < 0)
		c->error = -errno;
}

/* The directory is opened first, so that it cannot belong to a later controller of that name. */
static void open_controller(struct controller *c, const char *dir)
{
	char node[sizeof("/dev/") + NAME_MAX];

	snprintf(c->name, sizeof(c->name), "%s", basename(dir));
	snprintf(node, sizeof(node), "/dev/%s", c->name);
	c->dir = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	c->fd = c->dir < 0 ? -1 : open(node, O_RDONLY | O_CLOEXEC);
	identify(c);
}

/* A subsystem has a link to each controller, and only a controller has a "cntlid". */
static void glob_controllers(const char *owner, glob_t *found)
{
	char pattern[2 * PATH_MAX];

	snprintf(pattern, sizeof(pattern),
		 has_entry(owner, "cntlid") ? SUBSYSTEMS "/*/%s" : SUBSYSTEMS "/%s/.",
		 basename(owner));
	if (glob(pattern, 0, NULL, found))
		return;
	*strrchr(found->gl_pathv[0], '/') = '\0';
	snprintf(pattern, sizeof(pattern), "%s/nvme*/cntlid", found->gl_pathv[0]);
	globfree(found);
	if (glob(pattern, 0, NULL, found))
		return;
	for (size_t i = 0; i < found->gl_pathc; i++)
		*strrchr(found->gl_pathv[i], '/') = '\0';
}

static void close_all(const struct controllers *list)
{
	for_each_controller(c, list) {
		if (c->dir >= 0)
			close(c->dir);
		if (c->fd >= 0)
			close(c->fd);
	}
}

int controllers_identify(struct controllers *list, int fd)
{
	char owner[PATH_MAX];
	bool has_nodes = false;
	glob_t found = {};

	if (find_owner(fd, owner))
		glob_controllers(owner, &found);
	*list = (struct controllers){ .all = calloc(found.gl_pathc + 1, sizeof(*list->all)) };
	for (; list->all && list->nr < found.gl_pathc; list->nr++) {
		struct controller *c = &list->all[list->nr];

		open_controller(c, found.gl_pathv[list->nr]);
		c->is_path = !has_entry(owner, "cntlid") || !strcmp(c->name, basename(owner));
		has_nodes |= c->is_path && c->error != -ENOENT && c->error != -EPERM;
	}
	globfree(&found);
	if (!list->all)
		return failure("out of memory");
	if (has_nodes)
		return 0;

	/* A container may have been given the disk without its controllers. */
	close_all(list);
	list->nr = 1;
	*list->all = (struct controller){ .is_path = true, .dir = -1, .fd = dup(fd) };
	identify(list->all);
	return 0;
}

void controllers_close(struct controllers *list)
{
	close_all(list);
	free(list->all);
}

/* The vendor specific log pages have our layout only if Identify has our magic. */
bool controller_offers(const struct controller *c, struct bpe_nvme_id *id)
{
	memcpy(id, (const char *)&c->identify + BPE_NVME_ID_OFFSET, sizeof(*id));
	return !c->error && !memcmp(id->magic, BPE_NVME_ID_MAGIC, sizeof(id->magic));
}

const struct controller *controllers_offering(const struct controllers *list, bool is_path)
{
	struct bpe_nvme_id id;

	for_each_controller(c, list)
		if (c->is_path == is_path && controller_offers(c, &id))
			return c;
	return NULL;
}
