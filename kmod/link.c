// SPDX-License-Identifier: GPL-2.0
/*
 * Getting a command to the device, and knowing when it can no longer write.
 *
 * The driver fails a command when its connection goes, but the device may carry
 * on with it.  Such a command is lost, and the link is settled again once its
 * deadline has passed, or for the base form once a grace period has.  A device that has
 * the fence must also confirm it (fence.c).  A command that the driver fails before
 * sending it, because its path is down, is not lost.
 */
#include <linux/module.h>
#include <linux/nvme.h>
#include <linux/random.h>
#include <linux/sched.h>

#include "internal.h"
#include "trace.h"

/* Lets the device report a missed deadline before the driver resets the controller. */
#define BPE_DRIVER_SLACK_MS	5000
/* Allows for rounding in either clock. */
#define BPE_SETTLE_SLACK_MS	500
#define BPE_MAX_SENDS		4
#define BPE_MAX_PATH_TRIES	2

static unsigned int command_timeout_ms = 30 * MSEC_PER_SEC;
module_param(command_timeout_ms, uint, 0644);
MODULE_PARM_DESC(command_timeout_ms, "time that a device has for one command");

static unsigned int base_grace_ms = 300 * MSEC_PER_SEC;
module_param(base_grace_ms, uint, 0644);
MODULE_PARM_DESC(base_grace_ms, "how long files stay pinned after a base-form command is lost");

/* Twice what the protocol lets the device clock fall behind in @ms. */
static u64 bpe_drift(u64 ms)
{
	return ms / 256;
}

static void bpe_clock_set(struct bpe_ns *ns, u64 clock, ktime_t seen)
{
	spin_lock(&ns->clock_lock);
	ns->clock = clock;
	ns->clock_seen = seen;
	spin_unlock(&ns->clock_lock);
}

/* A value that the device clock has surely reached.  It falls behind as our reading ages. */
static u64 bpe_clock_get(struct bpe_ns *ns)
{
	u64 clock, age;

	spin_lock(&ns->clock_lock);
	clock = ns->clock;
	age = ktime_ms_delta(ktime_get(), ns->clock_seen);
	spin_unlock(&ns->clock_lock);
	return clock + age - bpe_drift(age);
}

static unsigned int bpe_timeout_ms(const struct bpe_ns *ns)
{
	return clamp(READ_ONCE(command_timeout_ms), 1U,
		     ns->extended ? ns->max_deadline_ms : (u32)INT_MAX);
}

/* Whether our reading is so old that a command would lose an eighth of its time. */
static bool bpe_clock_is_stale(struct bpe_ns *ns)
{
	u64 age;

	spin_lock(&ns->clock_lock);
	age = ktime_ms_delta(ktime_get(), ns->clock_seen);
	spin_unlock(&ns->clock_lock);
	return ns->extended && bpe_drift(age) > bpe_timeout_ms(ns) / 8;
}

static bool bpe_is_path_error(u16 status)
{
	return status >> 8 == 3;
}

/*
 * Why a path that answered Invalid Opcode is of no use.  Where other paths are known to
 * lack our commands, it is ours that is missing.
 */
static enum bpe_reason bpe_refusal_reason(const struct bpe_ns *ns)
{
	return READ_ONCE(ns->paths.nr) || bpe_ns_has_fence(ns) ? BPE_REASON_LINK :
								 BPE_REASON_UNSUPPORTED;
}

/* The caller holds the gate. */
static int bpe_check_path(const struct bpe_link *link, struct gendisk *path, enum bpe_reason *why)
{
	const struct bpe_ns *ns = link->ns;

	if (!ns->attached)
		return bpe_fail(why, BPE_REASON_NOT_ATTACHED);
	if (!bpe_path_is_listed(link->paths ?: &ns->paths, path))
		return bpe_fail(why, BPE_REASON_LINK);
	if (bpe_path_has_refused(&ns->paths, path->diskseq))
		return bpe_fail(why, bpe_refusal_reason(ns));
	return 0;
}

/* The deadline is set last, so that waiting for a tag uses up none of it. */
static int bpe_start_on(struct bpe_ns *ns, struct gendisk *path, struct bpe_cmd *cmd, bool probe,
			enum bpe_reason *why)
{
	struct request *rq = bpe_nvme_alloc(path, cmd);

	if (!rq)
		return bpe_fail(why, BPE_REASON_LINK);
	WRITE_ONCE(ns->budget.nr_tags, bpe_nvme_nr_tags(rq));
	cmd->timeout_ms = bpe_timeout_ms(ns);
	if (cmd->params && !probe)
		cmd->params->deadline = cpu_to_le64(bpe_clock_get(ns) + cmd->timeout_ms);
	if (bpe_cmd_has_output(cmd) && bpe_ns_has_fence(ns)) {
		cmd->params->flags |= cpu_to_le32(BPE_NVME_F_WILL_FENCE);
		memcpy(cmd->params->fence_id, ns->id.fence_id, sizeof(cmd->params->fence_id));
		export_uuid(cmd->params->ns_uuid, &ns->uuid);
	}
	/* A lost Stage may yet read blocks after the pin, so its handle is never used again. */
	if (cmd->params && (le32_to_cpu(cmd->params->flags) & BPE_NVME_F_STAGE))
		get_random_bytes(cmd->params->handle, sizeof(cmd->params->handle));
	cmd->sent = ktime_get();
	return bpe_nvme_submit(rq, cmd, cmd->timeout_ms + BPE_DRIVER_SLACK_MS, why);
}

/* A @probe is sent without a deadline, so the device answers it at once with its clock. */
static int bpe_submit_on(struct bpe_link *link, struct gendisk *path, struct bpe_cmd *cmd,
			 bool probe, enum bpe_reason *why)
{
	struct bpe_ns *ns = link->ns;
	int err = link->req ? bpe_slot_get(&cmd->slot, link->req, why) : 0;

	if (err)
		return err;
	cmd->path_seq = path->diskseq;
	/* This comes late, since the file system may have stopped during the wait for the slot. */
	if (bpe_cmd_has_output(cmd))
		err = bpe_file_check_writable(&link->req->out, why);
	if (!err) {
		down_read(&ns->gate);
		err = bpe_check_path(link, path, why) ?: bpe_start_on(ns, path, cmd, probe, why);
		up_read(&ns->gate);
	}
	if (err) {
		bpe_slot_put(&cmd->slot);
		return err;
	}
	bpe_stats_command();
	trace_bpe_command_send(path, cmd);
	return 0;
}

static void bpe_await(struct bpe_ns *ns, struct bpe_cmd *cmd)
{
	/* Wait in steps, so that a long timeout does not trigger the hung task warning. */
	while (!wait_for_completion_io_timeout(&cmd->done, 10 * HZ))
		;
	trace_bpe_command_done(cmd);
	if (cmd->params && cmd->status == BPE_NVME_SC_DEADLINE)
		bpe_clock_set(ns, cmd->result, cmd->ended);
	/* A device without the fence may well have the other commands. */
	if (cmd->status == NVME_SC_INVALID_OPCODE &&
	    (cmd->sqe.opcode != BPE_NVME_FENCE_OPCODE || bpe_ns_has_fence(ns)))
		bpe_path_note_refusal(&ns->paths, cmd->path_seq);
}

struct bpe_search {
	struct bpe_link	*link;
	int		err;	/* from the last path that was tried */
	enum bpe_reason	why;	/* the reason that goes with @err */
	bool		down;	/* a path that may have our commands did not answer */
};

/*
 * Tries @path with a command that does no harm if it is lost: in the extended
 * form an empty one, which also reads the clock, and otherwise a Flush.
 */
static bool bpe_path_answers(struct gendisk *path, void *data)
{
	struct bpe_search *search = data;
	struct bpe_ns *ns = search->link->ns;
	struct bpe_cmd cmd = { .sqe.opcode = nvme_cmd_flush, .sqe.nsid = cpu_to_le32(ns->nsid) };
	int err;

	search->why = BPE_REASON_NONE;
	if (ns->extended) {
		search->err = bpe_cmd_alloc(&cmd, ns, 0, 0, 0);
		if (search->err)
			return false;
		cmd.params->flags = cpu_to_le32(BPE_NVME_F_COUNT_ONLY);
	}

	err = bpe_submit_on(search->link, path, &cmd, true, &search->why);
	if (!err) {
		bpe_await(ns, &cmd);
		if (bpe_is_path_error(cmd.status))
			err = bpe_fail(&search->why, BPE_REASON_LINK);
		else if (cmd.status == NVME_SC_INVALID_OPCODE)
			err = bpe_fail(&search->why, bpe_refusal_reason(ns));
	}
	bpe_cmd_free(&cmd);
	search->down |= search->why == BPE_REASON_LINK;
	search->err = err;
	return !err;
}

static bool bpe_path_last_worked(struct gendisk *path, void *data)
{
	struct bpe_ns *ns = data;

	return path->diskseq == atomic64_read(&ns->path_seq);
}

/* Finds a path, if the link has none.  Searching for one also reads the device clock. */
int bpe_link_connect(struct bpe_link *link, enum bpe_reason *why)
{
	struct bpe_search search = { .link = link };

	if (!link->path && !bpe_clock_is_stale(link->ns))
		link->path = bpe_nvme_find_path(link->disk, bpe_path_last_worked, link->ns);
	if (link->path)
		return 0;

	/* This is the outcome if there is no path to try. */
	search.err = bpe_fail(&search.why, BPE_REASON_LINK);
	link->path = bpe_nvme_find_path(link->disk, bpe_path_answers, &search);
	if (link->path) {
		atomic64_set(&link->ns->path_seq, link->path->diskseq);
		return 0;
	}
	if (search.why == BPE_REASON_UNSUPPORTED) {
		if (search.down)
			return bpe_fail(why, BPE_REASON_LINK);
		/* No path is better than another, so the next request may as well ask again. */
		bpe_paths_forget_refusals(&link->ns->paths);
	}
	*why = search.why;
	return search.err;
}

static void bpe_drop_path(struct bpe_link *link, u64 path_seq)
{
	atomic64_cmpxchg(&link->ns->path_seq, path_seq, 0);
	if (link->path && link->path->diskseq == path_seq) {
		put_disk(link->path);
		link->path = NULL;
	}
}

void bpe_link_close(struct bpe_link *link)
{
	if (link->path)
		put_disk(link->path);
}

/* If the link's path has gone, this tries another.  On success, bpe_link_wait() must follow. */
int bpe_link_send(struct bpe_link *link, struct bpe_cmd *cmd, enum bpe_reason *why)
{
	int tries, err;

	for (tries = 0; tries < BPE_MAX_PATH_TRIES; tries++) {
		err = bpe_link_connect(link, why);
		if (err)
			return err;
		err = bpe_submit_on(link, link->path, cmd, false, why);
		if (!bpe_recover(why, BPE_REASON_LINK) && !bpe_recover(why, BPE_REASON_UNSUPPORTED))
			return err;
		bpe_drop_path(link, cmd->path_seq);
	}
	return bpe_fail(why, BPE_REASON_LINK);
}

/* Sends @cmd, which has no output and belongs to no request, once.  Returns whether it worked. */
bool bpe_link_tell(struct bpe_link *link, struct gendisk *path, struct bpe_cmd *cmd)
{
	enum bpe_reason ignored = BPE_REASON_NONE;

	if (bpe_submit_on(link, path, cmd, false, &ignored))
		return false;
	bpe_await(link->ns, cmd);
	return cmd->status == NVME_SC_SUCCESS;
}

struct bpe_fence_search {
	struct bpe_link	*link;
	const u8	*fence_id;
};

static bool bpe_path_fences(struct gendisk *path, void *data)
{
	const struct bpe_fence_search *search = data;
	struct bpe_cmd cmd = {
		.fence.opcode	= BPE_NVME_FENCE_OPCODE,
		.fence.nsid	= cpu_to_le32(search->link->ns->nsid),
	};

	memcpy(cmd.fence.fence_id, search->fence_id, sizeof(cmd.fence.fence_id));
	return bpe_link_tell(search->link, path, &cmd);
}

/* Tries each path once.  Returns whether the device @fence_id has answered a Fence. */
bool bpe_link_fence(struct bpe_link *link, const u8 *fence_id)
{
	struct bpe_fence_search search = { .link = link, .fence_id = fence_id };
	struct gendisk *path = bpe_nvme_find_path(link->disk, bpe_path_fences, &search);

	if (!path)
		return false;
	put_disk(path);
	bpe_stats_fenced();
	return true;
}

static bool bpe_may_have_written(const struct bpe_cmd *cmd)
{
	/* A command without output extents can only read. */
	if (!cmd->started || !bpe_cmd_has_output(cmd))
		return false;

	switch (cmd->status) {
	case NVME_SC_INVALID_OPCODE:
	case NVME_SC_NS_WRITE_PROTECTED:
	case BPE_NVME_SC_TOO_SMALL:
	case BPE_NVME_SC_NO_VOCAB:
	case BPE_NVME_SC_NO_CUT:
	case BPE_NVME_SC_ID_TOO_WIDE:
	case BPE_NVME_SC_BAD_RECORD:
	case BPE_NVME_SC_REPORT_TOO_SMALL:
	case BPE_NVME_SC_BAD_BYTE:
	case BPE_NVME_SC_NO_HANDLE:
		return false;
	}
	return true;
}

static void bpe_note_lost(struct bpe_link *link, const struct bpe_cmd *cmd)
{
	ktime_t settled;

	if (!bpe_may_have_written(cmd))
		return;
	if (cmd->params)
		settled = ktime_add_ms(cmd->sent, cmd->timeout_ms + bpe_drift(cmd->timeout_ms) +
						  BPE_SETTLE_SLACK_MS);
	else
		settled = ktime_add_ms(cmd->ended, READ_ONCE(base_grace_ms));
	link->settled = max(link->settled, settled);
	link->owes_fence = bpe_ns_has_fence(link->ns);
}

bool bpe_link_settled(const struct bpe_link *link)
{
	return !link->owes_fence && !ktime_before(ktime_get(), link->settled);
}

/* Afterwards the link is settled, unless it owes a fence. */
void bpe_link_await_deadlines(const struct bpe_link *link)
{
	while (ktime_before(ktime_get(), link->settled))
		schedule_timeout_idle(HZ / 10);
}

/*
 * Waits until no lost command can write any more, so that the request may go on.  If there is
 * no path to go on with, or the fence is not answered, this returns false instead.
 */
bool bpe_link_settle(struct bpe_link *link)
{
	enum bpe_reason ignored = BPE_REASON_NONE;

	if (bpe_link_connect(link, &ignored))
		return false;
	bpe_link_await_deadlines(link);
	if (link->owes_fence && bpe_link_fence(link, link->ns->id.fence_id))
		link->owes_fence = false;
	return !link->owes_fence;
}

static enum bpe_reason bpe_status_reason(const struct bpe_ns *ns, const struct bpe_cmd *cmd)
{
	if (bpe_is_path_error(cmd->status))
		return ktime_ms_delta(cmd->ended, cmd->sent) < cmd->timeout_ms ?
		       BPE_REASON_LINK : BPE_REASON_TIMEOUT;

	switch (cmd->status) {
	case NVME_SC_SUCCESS:
		return BPE_REASON_NONE;
	case BPE_NVME_SC_TOO_SMALL:
		return bpe_cmd_is_tokenize(cmd) ? BPE_REASON_NONE : BPE_REASON_BAD_RESULT;
	case NVME_SC_INVALID_OPCODE:
		return bpe_refusal_reason(ns);
	case NVME_SC_NS_WRITE_PROTECTED:
	case NVME_SC_READ_ONLY:
		return BPE_REASON_READ_ONLY;
	case BPE_NVME_SC_NO_VOCAB:
		return BPE_REASON_NO_VOCAB;
	case BPE_NVME_SC_DEADLINE:
		return BPE_REASON_TIMEOUT;
	case BPE_NVME_SC_NO_CUT:
		return BPE_REASON_NO_CUT;
	case BPE_NVME_SC_ID_TOO_WIDE:
		return BPE_REASON_ID_TOO_WIDE;
	case BPE_NVME_SC_BAD_BYTE:
		return BPE_REASON_BAD_BYTE;
	case BPE_NVME_SC_BAD_RECORD:
		return BPE_REASON_BAD_RECORD;
	case BPE_NVME_SC_NO_HANDLE:
		return BPE_REASON_RESULT_LOST;
	case BPE_NVME_SC_BAD_FILE:
		return bpe_cmd_is_step(cmd) ? BPE_REASON_BAD_FILE : BPE_REASON_DEVICE;
	case BPE_NVME_SC_BUSY:
		return bpe_cmd_is_step(cmd) ? BPE_REASON_TOO_MANY : BPE_REASON_DEVICE;
	case BPE_NVME_SC_DECODER_FAILED:
		return bpe_cmd_is_step(cmd) ? BPE_REASON_DECODER : BPE_REASON_DEVICE;
	case BPE_NVME_SC_REPORT_TOO_SMALL:
		/* The table had room for the records that were counted. */
		return BPE_REASON_CHANGED;
	}
	return BPE_REASON_DEVICE;
}

/* Whether sending @cmd again may help; if so, returns once that is safe. */
static bool bpe_wait_for_retry(struct bpe_link *link, const struct bpe_cmd *cmd,
			       enum bpe_reason reason)
{
	enum bpe_reason ignored = BPE_REASON_NONE;

	/* A deadline that came early was set by a stale reading of the clock. */
	if (cmd->status == BPE_NVME_SC_DEADLINE)
		return ktime_ms_delta(cmd->ended, cmd->sent) < cmd->timeout_ms / 4 * 3;

	if (cmd->status == NVME_SC_INVALID_OPCODE)
		return !bpe_link_connect(link, &ignored);

	/* In the base form nothing says when a lost command has ended. */
	if (reason != BPE_REASON_LINK || (cmd->started && !link->ns->extended))
		return false;
	/* The lost command could invalidate the count after the retry has set it. */
	return bpe_link_settle(link);
}

/*
 * If this fails, the blocks are in use until the link has settled.
 * BPE_NVME_SC_TOO_SMALL is not a failure: it is how the device reports the size
 * of a result, and the caller finds it in cmd->status.
 */
int bpe_link_wait(struct bpe_link *link, struct bpe_cmd *cmd, bool retry, enum bpe_reason *why)
{
	enum bpe_reason reason;
	int sends, err;

	for (sends = 1; ; sends++) {
		bpe_await(link->ns, cmd);
		link->req->pin.written |= bpe_may_have_written(cmd);
		if (bpe_is_path_error(cmd->status))
			bpe_note_lost(link, cmd);
		if (bpe_is_path_error(cmd->status) || cmd->status == NVME_SC_INVALID_OPCODE)
			bpe_drop_path(link, cmd->path_seq);

		reason = bpe_status_reason(link->ns, cmd);
		if (reason == BPE_REASON_NONE)
			return 0;
		if (!retry || sends == BPE_MAX_SENDS || !bpe_wait_for_retry(link, cmd, reason))
			break;
		err = bpe_link_send(link, cmd, why);
		if (err)
			return err;
	}

	/* The caller recovers from a lost result, so that must not hide a later status. */
	if (!link->status && reason != BPE_REASON_RESULT_LOST)
		link->status = cmd->status;
	return bpe_fail(why, reason);
}
