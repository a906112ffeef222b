/* SPDX-License-Identifier: MIT */
/* Asynchronous events.  After a host is told of one, it is not told again until it reads the log. */
#ifndef TARGET_EVENTS_H
#define TARGET_EVENTS_H

#include "nvme.h"

#define LOG_RETAIN_EVENT	(1U << 15)	/* in dword 10 of Get Log Page */

struct controller;
struct request;
struct target;

/* Each is the number of its notice in NVMe. */
enum event {
	EVENT_NAMESPACES	= 0,
	EVENT_ANA		= 3,
};

/* The target's lock protects this.  The masks have the layout of the feature that sets @enabled. */
struct events {
	struct request *requests[MAX_ASYNC_EVENTS];
	unsigned int nr_requests;
	uint32_t enabled;
	uint32_t pending;
	uint32_t reported;
};

/* All of these take the target's lock. */
void events_raise(struct target *target, enum event event);
void event_raise(struct target *target, struct controller *ctrl, enum event event);
/* Call it before building the event's log, unless the host has asked to retain the event. */
void event_clear(struct target *target, struct controller *ctrl, enum event event);
void events_enable(struct target *target, struct controller *ctrl, uint32_t mask);
/* Drops the controller's events, and its requests, which get no response. */
void events_reset(struct target *target, struct controller *ctrl);
int async_event_execute(struct request *req);

#endif /* TARGET_EVENTS_H */
