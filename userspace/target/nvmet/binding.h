/* SPDX-License-Identifier: MIT */
/* Which backing one of nvmet's namespaces has, and whether we can share it. */
#ifndef TARGET_BINDING_H
#define TARGET_BINDING_H

#include "scan.h"

struct binding {
	char folder[PATH_MAX];		/* the namespace's, in configfs */
	char path[PATH_MAX];
	uint8_t uuid[UUID_SIZE];
	struct stat file;		/* what @path names; zeros if it names nothing */
};

/* Fails with -ENOENT if the namespace is disabled or gone. */
int binding_read(const char *folder, struct binding *binding);
bool binding_equal(const struct binding *a, const struct binding *b);
/* Reads the settings of the binding @arg again.  Fails with -ENXIO if nvmet has let it go. */
int binding_confirm(void *arg);

/* These report what is in the way, and return false. */
bool binding_check_settings(struct scan *scan, const struct binding *binding);
bool binding_check_backing(struct scan *scan, const struct binding *binding,
			   unsigned int *block_shift);
void binding_report_moved(struct scan *scan, const struct binding *binding);

#endif /* TARGET_BINDING_H */
