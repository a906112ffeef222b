// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "hosts.h"

static struct host *add_host(struct target *target, const char nqn[NVME_NQN_LENGTH])
{
	struct host *host = calloc(1, sizeof(*host));

	if (!host)
		return NULL;
	memcpy(host->nqn, nqn, sizeof(host->nqn));
	for (size_t i = 0; i < NR_POOLS; i++)
		backlog_init(&host->backlogs[i]);
	stage_owner_init(&host->stages, &target->staging);
	LIST_INSERT_HEAD(&target->hosts, host, link);
	return host;
}

struct host *host_get(struct target *target, const char nqn[NVME_NQN_LENGTH])
{
	struct host *host;

	LIST_FOREACH(host, &target->hosts, link)
		if (!strcmp(host->nqn, nqn))
			break;
	if (!host)
		host = add_host(target, nqn);
	if (host)
		host->nr_controllers++;
	return host;
}

void host_put(struct target *target, struct host *host)
{
	if (--host->nr_controllers)
		return;
	LIST_REMOVE(host, link);
	stage_owner_destroy(&host->stages);
	streams_drop_host(&target->decoding.streams, host);
	free(host);
}
