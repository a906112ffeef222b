/* SPDX-License-Identifier: MIT */
/* One reading of nvmet's settings: where they are, and what was found to be in the way. */
#ifndef TARGET_SCAN_H
#define TARGET_SCAN_H

#include <stdio.h>
#include <string.h>

#include "configfs.h"
#include "target/nvme/target.h"

struct scan {
	struct target *target;
	const char *subsystem;		/* its folder */
	int inotify;
	FILE *findings;			/* lines for the log */
	bool blocked;			/* a setting is in the way */
};

/* Asks for another scan once something in @folder changes.  Returns the watch, or -1. */
int scan_watch(const struct scan *scan, const char *folder);

void scan_warn(struct scan *scan, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* As scan_warn(), for what keeps the sidecar from starting. */
#define scan_refuse(scan, ...)	((scan)->blocked = true, scan_warn(scan, __VA_ARGS__))

/* Refuses, and returns false, unless @err is 0. */
static inline bool scan_could_read(struct scan *scan, const char *folder, int err)
{
	if (err)
		scan_refuse(scan, "cannot read the settings in %s: %s", folder, strerror(-err));
	return !err;
}

/*
 * Follows a finding with the shell command that fixes it.  Each @ in @command stands for
 * the next argument, a string, which is quoted for the shell.
 */
void scan_advise(struct scan *scan, const char *command, ...);

/* Logs each of @findings, with its command, unless it is among the @earlier ones. */
void scan_log_new(const char *findings, const char *earlier);

#endif /* TARGET_SCAN_H */
