/* SPDX-License-Identifier: MIT */
/* The NVMe controllers through which a device is reached, and what each of them offers. */
#ifndef BPE_CONTROLLERS_H
#define BPE_CONTROLLERS_H

#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

#include <bpe/admin.h>
#include <libnvme.h>

/**
 * struct controller - one controller of the device's subsystem
 * @name: such as nvme1
 * @is_path: it leads to the device.  Without NVMe multipath only one controller does.
 * @dir: its open sysfs directory, or -1 if the device itself stands in for it
 * @fd: takes its admin commands; -1 if it cannot be opened
 * @error: 0, an NVMe status or a negative errno, from reading @identify
 * @identify: its Identify Controller data
 */
struct controller {
	char name[NAME_MAX + 1];
	bool is_path;
	int dir;
	int fd;
	int error;
	struct nvme_id_ctrl identify;
};

struct controllers {
	struct controller *all;
	size_t nr;
};

#define for_each_controller(c, list) \
	for (const struct controller *(c) = (list)->all; (c) < (list)->all + (list)->nr; (c)++)

/* @fd is a namespace, a partition or a controller.  Returns an exit status. */
int controllers_identify(struct controllers *list, int fd);
void controllers_close(struct controllers *list);
/* The first controller that offers the extended form, among the paths or among the rest. */
const struct controller *controllers_offering(const struct controllers *list, bool is_path);

/* Whether @c offers the extended form.  If so, @id says how. */
bool controller_offers(const struct controller *c, struct bpe_nvme_id *id);
bool sysfs_dir_of(const struct stat *st, char dir[PATH_MAX]);

#endif /* BPE_CONTROLLERS_H */
