/* SPDX-License-Identifier: MIT */
/* What the commands that take a device share.  An int is an exit status, as in cli.h. */
#ifndef BPE_CLI_ADMIN_H
#define BPE_CLI_ADMIN_H

#include "cli.h"
#include "controllers.h"

struct device {
	const char *path;
	int fd;
};

/* A null @path is a usage error. */
int device_open(struct device *dev, const char *path);
int need_namespace(const struct device *dev);
/* @error is an NVMe status or a negative errno. */
int nvme_failure(const struct device *dev, const char *what, int error);
/* Fails if any of @list could not be identified, since that one may be ours. */
int need_all_identified(const struct device *dev, const struct controllers *list);
int read_log(const struct device *dev, const struct controller *c, uint8_t page, void *log,
	     uint32_t len, const char *what);

#endif /* BPE_CLI_ADMIN_H */
