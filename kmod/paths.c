// SPDX-License-Identifier: GPL-2.0
/*
 * Which paths to a namespace may be sent our commands.
 *
 * The offer is a controller's, and its path may come and go with the namespace.  The driver
 * reuses a controller's number, and a reference to its device would keep the number taken.
 * So a controller is remembered by its sysfs directory, which is emptied when it goes.
 */
#include <linux/file.h>
#include <linux/kernfs.h>
#include <linux/magic.h>

#include "internal.h"

static bool bpe_controller_exists(struct kernfs_node *dir)
{
	struct kernfs_node *attr = kernfs_find_and_get(dir, "cntlid");

	kernfs_put(attr);
	return attr;
}

static int bpe_controller_get(struct bpe_controller *ctrl, int fd, enum bpe_reason *why)
{
	struct file *file = fget(fd);
	struct name_snapshot name;
	struct inode *inode;
	int err = 0;
	char more;

	if (!file)
		return -EBADF;
	inode = file_inode(file);
	take_dentry_name_snapshot(&name, file->f_path.dentry);
	if (inode->i_sb->s_magic == SYSFS_MAGIC && S_ISDIR(inode->i_mode) &&
	    sscanf(name.name.name, "nvme%u%c", &ctrl->number, &more) == 1) {
		ctrl->dir = inode->i_private;
		kernfs_get(ctrl->dir);
	} else {
		err = bpe_fail(why, BPE_REASON_NOT_NVME);
	}
	release_dentry_name_snapshot(&name);
	fput(file);
	return err;
}

/* bpe_paths_free() must follow, even after a failure. */
int bpe_paths_import(struct bpe_paths *paths, const struct bpe_attach_paths *args,
		     enum bpe_reason *why)
{
	int err;

	for (; paths->nr < args->nr_controllers; paths->nr++) {
		err = bpe_controller_get(&paths->offering[paths->nr], args->controllers[paths->nr],
					 why);
		if (err)
			return err;
	}
	return 0;
}

void bpe_paths_free(struct bpe_paths *paths)
{
	while (paths->nr)
		kernfs_put(paths->offering[--paths->nr].dir);
}

/* Gives @ns the controllers and UUID of @from, if it lists any, and @from those to be freed. */
void bpe_paths_update(struct bpe_ns *ns, struct bpe_ns *from)
{
	u32 i;

	down_write(&ns->gate);
	if (from->paths.nr) {
		for (i = 0; i < BPE_MAX_CONTROLLERS; i++)
			swap(ns->paths.offering[i], from->paths.offering[i]);
		swap(ns->paths.nr, from->paths.nr);
		ns->uuid = from->uuid;
	}
	bpe_paths_forget_refusals(&ns->paths);
	up_write(&ns->gate);
}

/* The entries stay, under a number that no path has, since an empty list would allow all. */
void bpe_paths_withdraw(struct bpe_ns *ns, const struct bpe_paths *lacking)
{
	u32 i, j;

	down_write(&ns->gate);
	for (i = 0; i < ns->paths.nr; i++)
		for (j = 0; j < lacking->nr; j++)
			if (ns->paths.offering[i].dir == lacking->offering[j].dir)
				ns->paths.offering[i].number = UINT_MAX;
	up_write(&ns->gate);
}

/* Whether the administrator named the controller of @path.  The caller holds the gate. */
bool bpe_path_is_listed(const struct bpe_paths *paths, struct gendisk *path)
{
	unsigned int number;
	u32 i;

	/* A disk without multipath is its own only path. */
	if (!paths->nr || !bpe_nvme_path_controller(path, &number))
		return true;
	for (i = 0; i < paths->nr; i++)
		if (paths->offering[i].number == number)
			return bpe_controller_exists(paths->offering[i].dir);
	return false;
}

bool bpe_path_has_refused(const struct bpe_paths *paths, u64 path_seq)
{
	u32 i;

	for (i = 0; i < ARRAY_SIZE(paths->refused); i++)
		if (atomic64_read(&paths->refused[i]) == path_seq)
			return true;
	return false;
}

/* The path has answered Invalid Opcode. */
void bpe_path_note_refusal(struct bpe_paths *paths, u64 path_seq)
{
	u32 next;

	if (bpe_path_has_refused(paths, path_seq))
		return;
	next = atomic_inc_return(&paths->nr_refusals);
	atomic64_set(&paths->refused[next % ARRAY_SIZE(paths->refused)], path_seq);
}

void bpe_paths_forget_refusals(struct bpe_paths *paths)
{
	u32 i;

	for (i = 0; i < ARRAY_SIZE(paths->refused); i++)
		atomic64_set(&paths->refused[i], 0);
}
