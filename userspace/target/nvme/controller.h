/* SPDX-License-Identifier: MIT */
/* Controllers, queues and requests: what a transport and the command handlers share. */
#ifndef TARGET_CONTROLLER_H
#define TARGET_CONTROLLER_H

#include "events.h"
#include "hosts.h"
#include "target/tokenize/fetch.h"

struct auth;
struct queue;
struct request;

typedef int (*step_fn)(struct request *req, unsigned int thread);

/* Fields that are neither atomic nor constant belong to the admin queue's thread. */
struct controller {
	LIST_ENTRY(controller) link;
	struct queue *queues[1 + MAX_IO_QUEUES];	/* it is freed when none is left */
	uint16_t id;
	bool discovery;
	uint8_t host_id[16];
	struct host *host;

	uint32_t cc;
	_Atomic uint32_t csts;
	_Atomic uint32_t keep_alive_ms;
	_Atomic uint64_t last_heard;
	_Atomic bool write_through;
	struct events events;
	struct error_log errors;
	struct namespace_view view;
};

struct request {
	union sqe cmd;
	struct queue *queue;
	struct namespace *ns;		/* of an I/O command, held until request_end() */
	void *data;			/* owned by the transport; zeroed for data to the host */
	size_t len;
	uint64_t result;
	int err;

	struct work work;
	enum pool_id pool;
	step_fn step;
	uint64_t flush_ticket;
	struct job job;
	struct fetch fetch;
	struct stage *stage;		/* of a Stage */
	struct claim claim;		/* of a Fetch or a Commit */
};

/* Beside 0 and a negative errno, a handler may return these. */
#define REQ_DEFERRED	1		/* ->complete() will be called for it */
#define REQ_PARKED	2		/* it ends without a response */
#define REQ_NEEDS_BUFFER 3		/* execute it again once it has its buffer */

/* Both may be called from any thread, and neither may block. */
struct queue_ops {
	void (*complete)(struct request *req);
	void (*disconnect)(struct queue *queue);
};

#define NEVER		UINT64_MAX

struct queue {
	struct target *target;
	const struct queue_ops *ops;
	struct address local;		/* where the host reached us */
	char peer[ADDRESS_TEXT_SIZE];	/* for the log */
	struct controller *_Atomic controller;	/* an I/O queue has none until it is trusted */
	struct auth *auth;		/* from Connect on, if the target has secrets */
	_Atomic bool trusted;		/* connected and, if required, authenticated; never unset */
	uint64_t close_at;		/* when the transport must hang up, or NEVER */
	_Atomic bool dead;
	uint16_t id;
	uint16_t size;			/* 0 until Connect */
	uint16_t head;
};

static inline struct stage_owner *queue_stages(const struct queue *queue)
{
	return &queue->controller->host->stages;
}

/* Such a command may wait for long, so it is first executed without its buffer. */
static inline bool request_is_fetch(const struct request *req)
{
	return req->queue->id && req->cmd.opcode == BPE_NVME_FETCH_OPCODE;
}

/* For the transport, on the queue's own thread. */
int request_permit(const struct request *req);
int request_execute(struct request *req);
void request_fill_cqe(struct request *req, struct cqe *cqe);
void request_end(struct request *req);
void queue_tick(struct queue *queue, uint64_t now);
void queue_abort(struct queue *queue);
void queue_release(struct queue *queue);

/* For any thread. */
void queue_kill(struct queue *queue);
uint64_t queue_unused_since(struct queue *queue);
bool queue_expired(const struct queue *queue);
int queue_check(const struct queue *queue);
int request_check(const struct request *req);
bool request_is_durable(const struct request *req);

/* For the handlers. */
int controller_create(struct queue *queue, const struct nvmf_connect_data *data,
		      uint32_t keep_alive_ms);
int controller_may_join(struct target *target, uint16_t qid, const struct nvmf_connect_data *data);
int queue_trust(struct queue *queue, const struct nvmf_connect_data *data);
void controller_reset(struct queue *admin);
int request_defer(struct request *req, enum pool_id pool, step_fn step);
int request_defer_text(struct request *req, enum pool_id pool, step_fn step, uint64_t bytes,
		       unsigned int delay_ms);
int request_flush(struct request *req);

struct auth *auth_new(struct queue *queue, const struct nvmf_connect_data *data);
void auth_free(struct auth *auth);
bool auth_is_revoked(struct auth *auth);

int fabrics_execute(struct request *req);
int auth_execute(struct request *req);
int admin_execute(struct request *req);
int identify_execute(struct request *req);
int get_log_execute(struct request *req);
int io_execute(struct request *req);
int offload_execute(struct request *req);
int fetch_execute(struct request *req);

#endif /* TARGET_CONTROLLER_H */
