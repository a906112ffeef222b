/* SPDX-License-Identifier: MIT */
/* Which hosts may use a queue. */
#ifndef TARGET_AUTH_H
#define TARGET_AUTH_H

#include "controller.h"

#define MAX_DISCOVERY_LOG	(sizeof(struct nvmf_discovery_log) + \
				 MAX_ADDRESSES * sizeof(struct nvmf_disc_log_entry))

/* Records that the host needs no secret, so that its removal from the list still cuts it off. */
void auth_waive(struct auth *auth, uint64_t listed_since);
/* Logs and counts an attempt that is refused. */
void log_refusal(const struct queue *queue, const char *host_nqn, const char *why);
/* Whether discovery may tell the queue's host of the subsystem. */
bool auth_may_discover(const struct queue *queue);
/* Refuses every command that a discovery controller has no use for. */
int discovery_permit(const struct request *req);

#endif /* TARGET_AUTH_H */
