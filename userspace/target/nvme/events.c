// SPDX-License-Identifier: MIT
#include <errno.h>

#include "controller.h"

#define EVENT_TYPE_NOTICE	2

static const struct {
	enum event event;
	uint8_t log;
} notices[] = {
	{ EVENT_NAMESPACES,	NVME_LOG_LID_CHANGED_NS },
	{ EVENT_ANA,		NVME_LOG_LID_ANA },
};

static uint32_t event_bit(enum event event)
{
	return 1U << (8 + event);
}

static void complete_one(struct events *events, int err, uint32_t result)
{
	struct request *req = events->requests[--events->nr_requests];

	req->err = err;
	req->result = result;
	req->queue->ops->complete(req);
}

static void deliver(struct events *events)
{
	for (size_t i = 0; i < ARRAY_SIZE(notices) && events->nr_requests; i++) {
		uint32_t bit = event_bit(notices[i].event);

		if (!(bit & events->pending & events->enabled & ~events->reported))
			continue;
		events->pending &= ~bit;
		events->reported |= bit;
		complete_one(events, 0,
			     notices[i].log << 16 | notices[i].event << 8 | EVENT_TYPE_NOTICE);
	}
}

static void raise_locked(struct controller *ctrl, enum event event)
{
	ctrl->events.pending |= event_bit(event);
	deliver(&ctrl->events);
}

void events_raise(struct target *target, enum event event)
{
	struct controller *ctrl;

	pthread_mutex_lock(&target->lock);
	LIST_FOREACH(ctrl, &target->controllers, link)
		if (!ctrl->discovery)
			raise_locked(ctrl, event);
	pthread_mutex_unlock(&target->lock);
}

void event_raise(struct target *target, struct controller *ctrl, enum event event)
{
	pthread_mutex_lock(&target->lock);
	raise_locked(ctrl, event);
	pthread_mutex_unlock(&target->lock);
}

void event_clear(struct target *target, struct controller *ctrl, enum event event)
{
	pthread_mutex_lock(&target->lock);
	ctrl->events.pending &= ~event_bit(event);
	ctrl->events.reported &= ~event_bit(event);
	pthread_mutex_unlock(&target->lock);
}

void events_enable(struct target *target, struct controller *ctrl, uint32_t mask)
{
	pthread_mutex_lock(&target->lock);
	ctrl->events.enabled = mask;
	deliver(&ctrl->events);
	pthread_mutex_unlock(&target->lock);
}

void events_reset(struct target *target, struct controller *ctrl)
{
	pthread_mutex_lock(&target->lock);
	while (ctrl->events.nr_requests)
		complete_one(&ctrl->events, REQ_PARKED, 0);
	ctrl->events.pending = 0;
	ctrl->events.reported = 0;
	pthread_mutex_unlock(&target->lock);
}

int async_event_execute(struct request *req)
{
	struct events *events = &req->queue->controller->events;
	struct target *target = req->queue->target;
	int err = -EMLINK;

	pthread_mutex_lock(&target->lock);
	if (events->nr_requests < MAX_ASYNC_EVENTS) {
		events->requests[events->nr_requests++] = req;
		deliver(events);
		err = REQ_DEFERRED;
	}
	pthread_mutex_unlock(&target->lock);
	return err;
}
