// SPDX-License-Identifier: MIT
/* Block devices stacked on another.  Even these one-to-one mappings must be refused. */
#include <linux/loop.h>
#include <linux/major.h>
#include <linux/raid/md_p.h>
#include <linux/raid/md_u.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sysmacros.h>

#include "storage.h"

#define STACK_SIZE	(16 * MIB)
#define MD_MINOR	127

const char *start_loop(const char *dev)
{
	struct loop_config config = {
		.fd = open_path(dev, O_RDWR), .info.lo_flags = LO_FLAGS_AUTOCLEAR,
	};
	static char path[32];

	must(!shell(NULL, 0, "exec modprobe loop"));
	snprintf(path, sizeof(path), "/dev/loop%d",
		 ioctl(open_path("/dev/loop-control", O_RDWR), LOOP_CTL_GET_FREE));
	must(!ioctl(open_path(path, O_RDWR), LOOP_CONFIGURE, &config));
	return path;
}

/* A mirror of one disk, without a superblock. */
void start_md(const char *dev)
{
	mdu_array_info_t array = {
		.level = 1, .size = STACK_SIZE / KIB, .nr_disks = 1, .raid_disks = 1,
		.md_minor = MD_MINOR, .not_persistent = 1, .state = 1 << MD_SB_CLEAN,
	};
	mdu_disk_info_t disk = { .state = 1 << MD_DISK_ACTIVE | 1 << MD_DISK_SYNC };
	struct stat st;
	int fd;

	must(!stat(dev, &st));
	disk.major = major(st.st_rdev);
	disk.minor = minor(st.st_rdev);
	must(!shell(NULL, 0, "modprobe raid1; echo md%d >/sys/module/md_mod/parameters/new_array",
		    MD_MINOR));
	fd = open_path(MD_DEV, O_RDWR);
	must(!ioctl(fd, SET_ARRAY_INFO, &array) && !ioctl(fd, ADD_NEW_DISK, &disk));
	must(!ioctl(fd, RUN_ARRAY, NULL));
	close(fd);
}

void stop_md(void)
{
	int fd = open_path(MD_DEV, O_RDONLY | O_EXCL);

	must(!ioctl(fd, STOP_ARRAY, NULL));
	close(fd);
}

void start_dm(const char *dev)
{
	must(!shell(NULL, 0, "modprobe dm-mod; dmsetup create %s --table '0 %lu linear %s 0'",
		    DM_NAME " --noudevsync --noudevrules --verifyudev", STACK_SIZE / 512, dev));
}

void stop_dm(void)
{
	must(!shell(NULL, 0, "exec dmsetup remove --noudevsync --verifyudev " DM_NAME));
}
