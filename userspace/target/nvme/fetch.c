// SPDX-License-Identifier: MIT
/*
 * Fetch runs on its queue's thread, in two steps.  The first claims the result, and waits
 * for it with neither a thread nor a buffer.  The second copies it, once the transport has
 * a buffer.  A stream's progress needs no claim.
 */
#include <errno.h>

#include "controller.h"

static void wake_fetch(struct claim *claim, int err)
{
	struct request *req = container_of(claim, struct request, claim);

	req->err = err ?: REQ_NEEDS_BUFFER;
	req->queue->ops->complete(req);
}

static bool reads_progress(const struct request *req)
{
	return req->fetch.flags & BPE_NVME_FETCH_STREAM;
}

static int fetch_progress(struct request *req)
{
	struct target *target = req->queue->target;

	if (!target->device.stream_features)
		return -EINVAL;
	return streams_fetch(&target->decoding.streams, req->queue->controller->host,
			     req->ns->serial, req->claim.handle,
			     req->fetch.flags & BPE_NVME_FETCH_RELEASE, req->data);
}

static int claim_result(struct request *req)
{
	uint64_t now = boottime_ms();
	int err;

	req->queue->target->counters.fetch_cmds++;
	req->claim = (struct claim){ .ns = req->ns->serial, .wake = wake_fetch, .queue = req->queue };
	err = fetch_parse(&req->cmd.fetch, req->len, now, &req->fetch, &req->claim);
	if (!err && !reads_progress(req))
		err = staging_claim(queue_stages(req->queue), &req->claim, now);
	if (err == -EINPROGRESS)
		return REQ_DEFERRED;
	return err ?: REQ_NEEDS_BUFFER;
}

int fetch_execute(struct request *req)
{
	if (req->queue->target->options->base_only)
		return -EOPNOTSUPP;
	if (reads_progress(req))
		return fetch_progress(req);
	if (!req->claim.result)
		return claim_result(req);
	fetch_copy(&req->fetch, queue_stages(req->queue), &req->claim, req->data);
	return 0;
}
