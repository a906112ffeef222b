/* SPDX-License-Identifier: MIT */
/* Keeps the target's namespaces the same as those that nvmet exports. */
#ifndef TARGET_EXPORTS_H
#define TARGET_EXPORTS_H

#include <sys/inotify.h>

#include "scan.h"

/* It starts zeroed. */
LIST_HEAD(export_list, export);

/* Notes a write to one of a namespace's attributes, for the next scan. */
void exports_take_event(struct export_list *exports, const struct inotify_event *event);
/* Unless @serve, all namespaces are withdrawn, and only their settings are checked. */
void exports_follow(struct export_list *exports, struct scan *scan, bool serve);
void exports_free(struct export_list *exports);

#endif /* TARGET_EXPORTS_H */
