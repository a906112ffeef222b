/* SPDX-License-Identifier: MIT */
/*
 * The hosts that are connected.  All controllers with one host NQN share one turn in
 * each worker pool, and their staged results and streams, which go with the last of them.
 */
#ifndef TARGET_HOSTS_H
#define TARGET_HOSTS_H

#include "nvme.h"
#include "target.h"

struct host {
	LIST_ENTRY(host) link;
	unsigned int nr_controllers;
	char nqn[NVME_NQN_LENGTH];
	struct backlog backlogs[NR_POOLS];
	struct stage_owner stages;
};

/* Both are called with the target's lock held.  host_get() returns NULL when out of memory. */
struct host *host_get(struct target *target, const char nqn[NVME_NQN_LENGTH]);
void host_put(struct target *target, struct host *host);

#endif /* TARGET_HOSTS_H */
