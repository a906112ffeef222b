// SPDX-License-Identifier: MIT
/* Creating and destroying controllers and their queues. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "controller.h"
#include "target/base/log.h"

static struct controller *find_controller(struct target *target, uint16_t id, bool discovery)
{
	struct controller *ctrl;

	LIST_FOREACH(ctrl, &target->controllers, link)
		if (ctrl->id == id && ctrl->discovery == discovery)
			break;
	return ctrl;
}

/*
 * Ids are assigned cyclically, so that a late Connect does not find another host's
 * controller.  Returns 0 if all are in use.
 */
static uint16_t unused_id(struct target *target)
{
	uint16_t first = target->identity.first_controller_id;
	uint16_t last = target->identity.last_controller_id;
	uint16_t id = target->last_controller_id;

	for (int left = last - first + 1; left > 0; left--) {
		id = id >= first && id < last ? id + 1 : first;
		if (!find_controller(target, id, false)) {
			target->last_controller_id = id;
			return id;
		}
	}
	log_limited("refused a host, since the controller ids from %u to %u are all in use", first,
		    last);
	return 0;
}

/*
 * Discovery is a subsystem of its own, so strangers cannot use up the ids that hosts need.
 * There are more ids than connections, so the loop ends.
 */
static uint16_t unused_discovery_id(struct target *target)
{
	uint16_t id = 1;

	while (find_controller(target, id, true))
		id++;
	return id;
}

static void attach(struct controller *ctrl, struct queue *queue, uint16_t qid)
{
	ctrl->queues[qid] = queue;
	queue->controller = ctrl;
}

int controller_create(struct queue *queue, const struct nvmf_connect_data *data,
		      uint32_t keep_alive_ms)
{
	struct controller *ctrl = calloc(1, sizeof(*ctrl));
	struct target *target = queue->target;
	int err;

	if (!ctrl)
		return -ENOMEM;
	ctrl->discovery = !strcmp(data->subsysnqn, DISCOVERY_NQN);
	memcpy(ctrl->host_id, data->hostid, sizeof(ctrl->host_id));
	ctrl->write_through = target->options->write_through;
	ctrl->keep_alive_ms = keep_alive_ms;
	ctrl->last_heard = boottime_ms();

	pthread_mutex_lock(&target->lock);
	ctrl->id = ctrl->discovery ? unused_discovery_id(target) : unused_id(target);
	ctrl->host = ctrl->id ? host_get(target, data->hostnqn) : NULL;
	if (ctrl->host) {
		namespace_view_init(&target->namespaces, &ctrl->view);
		LIST_INSERT_HEAD(&target->controllers, ctrl, link);
		attach(ctrl, queue, 0);
	}
	pthread_mutex_unlock(&target->lock);
	if (ctrl->host)
		return 0;
	err = ctrl->id ? -ENOMEM : -EUSERS;
	free(ctrl);
	return err;
}

static int may_join(const struct controller *ctrl, uint16_t qid,
		    const struct nvmf_connect_data *data)
{
	if (!ctrl || !ctrl->queues[0] || ctrl->queues[0]->dead ||
	    strcmp(ctrl->host->nqn, data->hostnqn) != 0 ||
	    memcmp(ctrl->host_id, data->hostid, sizeof(ctrl->host_id)) != 0)
		return -ECONNREFUSED;
	return ctrl->csts != NVME_SET(1, CSTS_RDY) || ctrl->queues[qid] ? -EPROTO : 0;
}

int controller_may_join(struct target *target, uint16_t qid, const struct nvmf_connect_data *data)
{
	int err;

	pthread_mutex_lock(&target->lock);
	err = may_join(find_controller(target, le16toh(data->cntlid), false), qid, data);
	pthread_mutex_unlock(&target->lock);
	return err;
}

static int join(struct queue *queue, uint16_t qid, const struct nvmf_connect_data *data)
{
	struct target *target = queue->target;
	struct controller *ctrl;
	int err;

	pthread_mutex_lock(&target->lock);
	ctrl = find_controller(target, le16toh(data->cntlid), false);
	err = may_join(ctrl, qid, data);
	if (!err)
		attach(ctrl, queue, qid);
	pthread_mutex_unlock(&target->lock);
	return err;
}

/*
 * Lets the queue run commands.  An I/O queue joins its controller only at this point, so
 * that an unauthenticated host can neither take its queue id nor keep the controller
 * alive.
 */
int queue_trust(struct queue *queue, const struct nvmf_connect_data *data)
{
	int err = queue->id ? join(queue, queue->id, data) : 0;

	if (err)
		return err;
	queue->close_at = NEVER;
	queue->trusted = true;
	return 0;
}

/* Ends the I/O queues of the controller to which @admin belongs. */
void controller_reset(struct queue *admin)
{
	struct controller *ctrl = admin->controller;

	events_reset(admin->target, ctrl);
	pthread_mutex_lock(&admin->target->lock);
	ctrl->csts = 0;
	for (size_t qid = 1; qid < ARRAY_SIZE(ctrl->queues); qid++)
		if (ctrl->queues[qid])
			queue_kill(ctrl->queues[qid]);
	pthread_mutex_unlock(&admin->target->lock);
}

/* From here on, none of the queue's commands begins a write. */
void queue_kill(struct queue *queue)
{
	queue->dead = true;
	queue->ops->disconnect(queue);
}

/* Called with the target's lock held. */
static bool has_io_queues(const struct controller *ctrl)
{
	for (size_t qid = 1; qid < ARRAY_SIZE(ctrl->queues); qid++)
		if (ctrl->queues[qid])
			return true;
	return false;
}

/*
 * An admin queue with no I/O queue and no keep-alive serves no disk, and nothing
 * would ever end it.  Returns when its host was last heard, or NEVER for any other.
 */
uint64_t queue_unused_since(struct queue *queue)
{
	const struct controller *ctrl;
	uint64_t since = NEVER;

	pthread_mutex_lock(&queue->target->lock);
	ctrl = queue->controller;
	if (ctrl && !ctrl->keep_alive_ms && !has_io_queues(ctrl))
		since = ctrl->last_heard;
	pthread_mutex_unlock(&queue->target->lock);
	return since;
}

/* Any command counts as a sign of life, and the host has one more period of grace. */
bool queue_expired(const struct queue *queue)
{
	const struct controller *ctrl = queue->controller;
	uint64_t period = ctrl ? ctrl->keep_alive_ms : 0;

	return period && boottime_ms() > ctrl->last_heard + 2 * period;
}

/* Returns 0 if a host still waits for the queue's commands, and otherwise -ECANCELED. */
int queue_check(const struct queue *queue)
{
	return queue->dead || queue_expired(queue) ? -ECANCELED : 0;
}

/* Called a few times each second.  A host that has staged results has a queue. */
void queue_tick(struct queue *queue, uint64_t now)
{
	if (queue->controller)
		staging_expire(queue_stages(queue), now);
}

/* Makes the queue's deferred requests complete soon. */
void queue_abort(struct queue *queue)
{
	struct controller *ctrl = queue->controller;

	queue_kill(queue);
	if (!ctrl)
		return;
	if (!queue->id)
		controller_reset(queue);
	for (size_t i = 0; i < NR_POOLS; i++)
		pool_expedite(queue->target->pools[i], &ctrl->host->backlogs[i], queue);
	staging_cancel(queue_stages(queue), queue);
}

/* Called after queue_abort(), once all deferred requests have completed. */
void queue_release(struct queue *queue)
{
	struct controller *ctrl = queue->controller;

	auth_free(queue->auth);
	if (!ctrl)
		return;
	pthread_mutex_lock(&queue->target->lock);
	queue->controller = NULL;
	ctrl->queues[queue->id] = NULL;
	if (!ctrl->queues[0] && !has_io_queues(ctrl)) {
		LIST_REMOVE(ctrl, link);
		host_put(queue->target, ctrl->host);
		free(ctrl);
	}
	pthread_mutex_unlock(&queue->target->lock);
}
