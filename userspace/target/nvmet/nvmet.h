/* SPDX-License-Identifier: MIT */
/* Follows one subsystem of the kernel's target, nvmet, for as long as the sidecar runs. */
#ifndef TARGET_NVMET_H
#define TARGET_NVMET_H

#include "exports.h"

struct nvmet {
	struct target *target;
	char subsystem[PATH_MAX];
	int claim;			/* holds the lock that keeps other sidecars out */
	int inotify;
	int stop;			/* an eventfd */
	struct export_list exports;
	char *findings;			/* those of the last scan */
	pthread_t thread;
	bool running;
};

/* Logs why and fails if a setting is in the way.  Call nvmet_stop() even then. */
int nvmet_start(struct nvmet *nvmet, struct target *target);
/* Called once no command is left, since it lets another sidecar start. */
void nvmet_stop(struct nvmet *nvmet);

#endif /* TARGET_NVMET_H */
