// SPDX-License-Identifier: MIT
/* Runs the Tokenize handler as an NVMe command on the backing store. */
#include <errno.h>
#include <string.h>

#include "controller.h"
#include "target/tokenize/result.h"
#include "target/tokenize/table.h"

/* Reading one more extent costs about as much as tokenizing this many bytes. */
#define EXTENT_COST	KiB

struct offload {
	struct medium medium;
	struct request *req;
	struct backing *backing;
	struct block_range locked;
};

static struct offload *to_offload(struct medium *medium)
{
	return container_of(medium, struct offload, medium);
}

static int offload_read(struct medium *medium, const struct block_read *reads, size_t nr)
{
	return backing_read_many(to_offload(medium)->backing, reads, nr);
}

static void offload_lock(struct medium *medium, uint64_t lba, size_t nr_blocks)
{
	struct offload *offload = to_offload(medium);

	offload->locked = (struct block_range){ .lba = lba, .nr_blocks = nr_blocks };
	range_lock(&offload->backing->lock, &offload->locked);
}

static void offload_unlock(struct medium *medium)
{
	struct offload *offload = to_offload(medium);

	range_unlock(&offload->backing->lock, &offload->locked);
}

static int check_job(const struct request *req)
{
	if (!job_is_live(&req->job, target_clock(req->queue->target)))
		return -ETIME;
	return request_check(req);
}

static int offload_check(struct medium *medium)
{
	return check_job(to_offload(medium)->req);
}

/* Another server may have shrunk a shared backing, or let it go, since the command began. */
static int check_backing(const struct request *req, uint64_t lba, size_t nr_blocks)
{
	struct namespace *ns = req->ns;

	if (ns->backing.shared)
		namespace_resize(req->queue->target, ns);
	return range_within(lba, nr_blocks, ns->backing.nr_blocks) ? namespace_confirm(ns) : -ERANGE;
}

static int offload_write(struct medium *medium, uint64_t lba, size_t nr_blocks, const void *buf)
{
	const struct request *req = to_offload(medium)->req;
	struct fence *fence = &req->queue->target->sidecar.fence;
	struct fenced_write write;
	int err;

	fence_enter(fence, &write);
	err = check_backing(req, lba, nr_blocks) ?: check_job(req) ?:
	      backing_write(&req->ns->backing, lba, nr_blocks, buf);
	fence_leave(fence, &write);
	return err;
}

static const struct medium_ops offload_ops = {
	.read	= offload_read,
	.write	= offload_write,
	.lock	= offload_lock,
	.unlock	= offload_unlock,
	.check	= offload_check,
};

static bool is_commit(const struct request *req)
{
	return req->job.flags & BPE_NVME_F_COMMIT;
}

static uint64_t completion_result(const struct request *req, int err,
				  const struct tokenize_outcome *outcome)
{
	switch (err) {
	case 0:
		if (!req->job.extended)
			return 0;
		return BPE_NVME_RESULT_VALID | outcome->nr_tokens |
		       outcome->nr_records << BPE_NVME_RESULT_RECORDS_SHIFT;
	case -EMSGSIZE:
		return result_size(&req->job, outcome->nr_tokens);
	case -ETIME:
		return target_clock(req->queue->target);
	case -ENOBUFS:
		if (req->job.record_mode || is_commit(req))
			return table_size(outcome->nr_records);
		return sizeof(struct bpe_nvme_report);
	case -ENOMSG:
		return outcome->bad_record;
	default:
		return 0;
	}
}

/* Whether a base-only device would report this failure as success, and write nothing. */
static bool fails_silently(const struct request *req, int err)
{
	return req->queue->target->options->base_only &&
	       (err == -EMSGSIZE || err == -E2BIG || err == -ENOMEM || err == -EILSEQ ||
		req->cmd.tokenize.in_list_offset);
}

static int finish(struct request *req, int err, const struct tokenize_outcome *outcome)
{
	struct counters *counters = &req->queue->target->counters;
	struct stage_owner *stages = queue_stages(req->queue);
	bool kept = req->stage && stage_end(stages, req->stage, outcome->staged, boottime_ms());

	staging_release(stages, &req->claim, !err);
	if (kept || (!err && !is_commit(req))) {
		counters->text_bytes += outcome->text_bytes;
		counters->tokens += outcome->nr_tokens;
	}
	if (err && !job_is_query_answer(&req->job, err))
		counters->tokenize_errors++;
	counters->tokenize_active--;

	if (fails_silently(req, err))
		err = 0;
	req->result = completion_result(req, err, outcome);
	job_free(&req->job);
	return err;
}

/* A step of a stream needs no @tokenizer. */
static int run_job(struct request *req, struct tokenizer *tokenizer,
		   struct tokenize_outcome *outcome)
{
	struct backing *backing = &req->ns->backing;
	struct offload offload = {
		.medium = { .ops = &offload_ops, .block_shift = backing->block_shift },
		.req = req,
		.backing = backing,
	};

	if (is_commit(req))
		return tokenize_commit(tokenizer, &req->job, &offload.medium, req->claim.result,
				       outcome);
	if (req->job.stream.codec)
		return stream_step(&req->queue->target->decoding, req->queue->controller->host,
				   &req->job, &offload.medium, outcome);
	return tokenize(tokenizer, &req->job, &offload.medium, outcome);
}

/*
 * Runs a job that has a long stretch without a cut.  All workers together hold at most
 * MAX_TEXT bytes of such text, and each frees its memory afterwards.
 */
static int run_uncut_job(struct request *req, struct tokenize_outcome *outcome)
{
	const struct tokenize_limits limits = { ANY_TEXT, MAX_TEXT, ENCODE_ONCE };
	struct target *target = req->queue->target;
	uint64_t bytes = MIN(req->work.cost, MAX_TEXT);
	struct tokenizer *tokenizer;
	int err = check_job(req);

	if (err)
		return err;
	allowance_take(&target->uncut_text, bytes);
	tokenizer = tokenizer_new(&target->device, limits);
	err = tokenizer ? run_job(req, tokenizer, outcome) : -ENOMEM;
	tokenizer_free(tokenizer);
	allowance_return(&target->uncut_text, bytes);
	return err;
}

/* A backing that nvmet has let go may hold another's data, so all that was read is dropped. */
static int confirm_outcome(const struct request *req, int err, struct tokenize_outcome *outcome)
{
	int refusal = namespace_confirm(req->ns);

	if (!refusal)
		return err;
	packed_free(outcome->staged);
	outcome->staged = NULL;
	return refusal;
}

static int offload_step(struct request *req, unsigned int thread)
{
	struct target *target = req->queue->target;
	struct tokenize_outcome outcome = { 0 };
	int err;

	if (req->pool == POOL_UNCUT)
		err = run_uncut_job(req, &outcome);
	else if (req->pool == POOL_STREAM)
		err = run_job(req, NULL, &outcome);
	else
		err = run_job(req, target->tokenizers[req->pool][thread], &outcome);
	if (err == -EAGAIN && req->pool < POOL_UNCUT)
		return request_defer_text(req, req->pool + 1, offload_step, outcome.text_bytes, 0);

	err = finish(req, confirm_outcome(req, err, &outcome), &outcome);
	return !err && job_writes(&req->job) && request_is_durable(req) ? request_flush(req) : err;
}

/* @err is the parser's.  A refused Stage takes its handle too, so that finish() ends its Fetch. */
static int take_handle(struct request *req, int err)
{
	struct stage_owner *stages = queue_stages(req->queue);

	if (job_is_stage(&req->job)) {
		int refusal = stage_begin(stages, req->job.ns, req->job.handle, &req->stage);

		return err ?: refusal;
	}
	if (err || !is_commit(req))
		return err;
	req->claim.ns = req->job.ns;
	memcpy(req->claim.handle, req->job.handle, sizeof(req->claim.handle));
	return staging_claim(stages, &req->claim, boottime_ms());
}

/* The bytes that decide which workers run the command, and when. */
static uint64_t job_cost(const struct request *req)
{
	const struct packed *staged = req->claim.result;

	/* A text rarely has more ids than bytes, so a short text's Commit is short too. */
	if (staged)
		return MAX(staged->nr_tokens, staged->entries.nr);
	if (req->job.segments.nr)
		return MAX(req->job.part.len, req->job.in.nr * EXTENT_COST);
	return req->job.part.len;
}

static enum pool_id first_pool(const struct job *job, uint64_t cost)
{
	if (job->stream.codec)
		return POOL_STREAM;
	return cost > MAX_SHORT_TEXT ? POOL_LONG : POOL_SHORT;
}

static int parse(struct request *req)
{
	const struct target *target = req->queue->target;
	struct job_device dev = target->device;

	dev.ns = req->ns->serial;
	dev.nr_blocks = req->ns->backing.nr_blocks;
	dev.block_shift = req->ns->backing.block_shift;
	dev.ns_uuid = req->ns->ids.uuid;
	dev.read_only |= req->ns->backing.read_only;
	return job_parse(&dev, &req->cmd.tokenize, req->data, req->len, target_clock(target),
			 &req->job);
}

/* A command that cannot run is answered at once, so reading the clock waits for no worker. */
int offload_execute(struct request *req)
{
	struct target *target = req->queue->target;
	uint64_t cost;
	int err;

	target->counters.tokenize_cmds++;
	target->counters.tokenize_active++;
	err = take_handle(req, parse(req));
	if (err)
		return finish(req, err, &(struct tokenize_outcome){ 0 });
	cost = job_cost(req);
	return request_defer_text(req, first_pool(&req->job, cost), offload_step, cost,
				  target->options->delay_ms);
}
