// SPDX-License-Identifier: GPL-2.0
/*
 * The life of a request, whether a caller waits for it (sync.c) or a queue
 * holds it (queue.c).
 *
 * The caller validates it and a worker runs it, because the pin must last until
 * the device is done and a caller can be killed sooner.  The worker takes on
 * the caller's credentials, so quota, reserved blocks and set-id bits treat it
 * as they would the caller.
 */
#include <linux/cred.h>
#include <linux/fsnotify.h>
#include <linux/memcontrol.h>
#include <linux/module.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "internal.h"
#include "trace.h"

/*
 * How often a request pins its files before it gives up on an output that others keep
 * changing, or on a result that the device keeps losing.
 */
#define BPE_MAX_ATTEMPTS	4

/*
 * A refused request drops its files before it is answered.  One of them may be its
 * own queue, which could otherwise never be closed.  Its segments go too, since no
 * user has been charged for them.
 */
static void bpe_drop_files(struct bpe_request *req)
{
	struct bpe_file *f;

	bpe_link_close(&req->link);
	if (req->link.ns)
		bpe_ns_put(req->link.ns);
	bpe_file_put(&req->out);
	bpe_for_each_input(f, req)
		bpe_file_put(f);
	req->link = (struct bpe_link){};
	req->out = (struct bpe_file){};
	req->nr_inputs = 0;
	if (req->args.nr_segments)
		bpe_segments_free(req);
}

static void bpe_request_release(struct kref *ref)
{
	struct bpe_request *req = container_of(ref, struct bpe_request, ref);

	bpe_stream_drop(req);
	bpe_drop_files(req);
	mem_cgroup_put(req->memcg);
	put_cred(req->cred);
	if (req->mm)
		mmdrop(req->mm);
	kvfree(req->chunks);
	kvfree(req->fetched.data);
	bpe_uncharge_memory(req);
	req->ops->release(req);
}

void bpe_request_put(struct bpe_request *req)
{
	kref_put(&req->ref, bpe_request_release);
}

/* Consumes a reference.  Unless the caller holds another, it must not touch @req again. */
void bpe_answer(struct bpe_request *req, int err, enum bpe_reason why)
{
	req->err = err;
	req->reason = bpe_user_reason(err, why);
	bpe_stats_request(req);
	trace_bpe_request_answer(req);
	req->ops->answer(req);
}

/* Whether the contents of the output are unknown after an attempt that failed for @why. */
static bool bpe_output_in_doubt(const struct bpe_request *req, enum bpe_reason why)
{
	switch (why) {
	case BPE_REASON_TOO_SMALL:
		return false;
	case BPE_REASON_LINK:
	case BPE_REASON_TIMEOUT:
		return req->pin.written;
	case BPE_REASON_DEVICE:
	case BPE_REASON_BAD_RESULT:
		return true;
	default:
		/* In doubt if a command was lost, and its retry was refused or never sent. */
		return req->link.settled;
	}
}

/* An older result must not be mistaken for this request's. */
static void bpe_invalidate_result(struct bpe_request *req)
{
	enum bpe_reason ignored = BPE_REASON_NONE;

	if (req->pin.dirty.len >= BPE_NVME_HEADER_SIZE && bpe_header_invalidate(req, &ignored))
		pr_warn_ratelimited("bpe: %s: inode %llu may hold an old result\n",
				    req->out.inode->i_sb->s_id, (u64)req->out.inode->i_ino);
}

/* Answers with the failure @err, and returns once no lost command can write any more. */
static void bpe_linger(struct bpe_request *req, int err, enum bpe_reason why)
{
	if (req->link.owes_fence)
		bpe_fence_announce(req);
	req->lingers = true;
	kref_get(&req->ref);
	bpe_answer(req, err, why);

	bpe_link_await_deadlines(&req->link);
	if (req->link.owes_fence) {
		/* What the device reads from here on, it can no longer write. */
		bpe_unlock_inputs(req);
		bpe_fence_wait(req);
	}
}

typedef int bpe_submit_fn(struct bpe_request *req, enum bpe_reason *why);

/* Calls @submit under the pin. */
static int bpe_attempt(struct bpe_request *req, bpe_submit_fn *submit, enum bpe_reason *why)
{
	enum bpe_reason ignored = BPE_REASON_NONE;
	int err;

	err = bpe_pin(req, why);
	if (err)
		return err;
	trace_bpe_pin(req);

	err = submit(req, why);

	/*
	 * A lost command may still write, and invalidating the result takes a path
	 * that works.  The pin must wait for both; the caller need not.
	 */
	if (*why == BPE_REASON_LINK || *why == BPE_REASON_TIMEOUT ||
	    !bpe_link_settled(&req->link)) {
		/* A command is only retried once the link has settled, so this attempt failed. */
		if (WARN_ON_ONCE(!err))
			err = bpe_fail(why, BPE_REASON_KERNEL);
		bpe_linger(req, err, *why);
	}
	if (err && bpe_output_in_doubt(req, *why))
		bpe_invalidate_result(req);

	trace_bpe_unpin(req);
	if (!err && !req->pin.must_prepare)
		return bpe_unpin(req, why);
	bpe_unpin(req, &ignored);
	return err;
}

static int bpe_run_to_file(struct bpe_request *req, bpe_submit_fn *submit, enum bpe_reason *why)
{
	int attempt, err;

	for (attempt = 1; ; attempt++) {
		err = bpe_attempt(req, submit, why);
		if (err || !req->pin.must_prepare)
			return err;
		if (attempt == BPE_MAX_ATTEMPTS)
			return bpe_fail(why, BPE_REASON_CHANGED);
		err = bpe_prepare_output(req, why);
		if (err)
			return err;
	}
}

/* A staged result does not depend on the files, so it is fetched without the pin. */
static int bpe_run_to_memory(struct bpe_request *req, enum bpe_reason *why)
{
	int attempt, err;

	for (attempt = 1; ; attempt++) {
		err = bpe_attempt(req, bpe_fetch_stage, why);
		if (err)
			return err;
		err = bpe_fetch_rest(req, why);
		if (attempt == BPE_MAX_ATTEMPTS || !bpe_recover(why, BPE_REASON_RESULT_LOST))
			return err;
	}
}

static int bpe_run_steps(struct bpe_request *req, enum bpe_reason *why)
{
	int err = bpe_stream_begin(req);

	while (!err && bpe_stream_next(req))
		err = bpe_attempt(req, bpe_stream_step, why) ?: bpe_stream_advance(req, why);
	return err ?: bpe_run_to_file(req, bpe_chunks_commit, why);
}

/*
 * Whether less text at a time may get past a failure: the device may be short of memory
 * for results, and one chunk's ids fit a command however fragmented the output is.
 */
static bool bpe_back_off(struct bpe_request *req, enum bpe_reason *why)
{
	struct bpe_decoding *decode = &req->decode;
	u32 least = bpe_chunk_size(req);

	if (bpe_recover(why, BPE_REASON_RESULT_LOST))
		decode->backed_off = max_t(u64, decode->text_len / 4, least);
	else if (decode->text_len > least && bpe_recover(why, BPE_REASON_FRAGMENTED))
		decode->backed_off = least;
	else
		return false;
	return true;
}

/* A failure ends the stream.  To try again, another starts where the request does. */
static int bpe_run_stream(struct bpe_request *req, enum bpe_reason *why)
{
	int attempt, err;

	for (attempt = 1; ; attempt++) {
		err = bpe_run_steps(req, why);
		if (err || req->decode.ended)
			bpe_stream_drop(req);
		if (req->lingers || attempt == BPE_MAX_ATTEMPTS || !bpe_back_off(req, why))
			return err;
	}
}

static int bpe_run(struct bpe_request *req, enum bpe_reason *why)
{
	int err;

	req->share = bpe_share_get(&req->link.ns->budget, req->user);
	if (!req->share)
		return -ENOMEM;
	if (req->decode.codec)
		err = bpe_run_stream(req, why);
	else if (bpe_fetches(&req->args))
		err = bpe_run_to_memory(req, why);
	else if (req->link.ns->extended)
		err = bpe_run_to_file(req, bpe_extended_run, why);
	else
		err = bpe_run_to_file(req, bpe_base_run, why);
	bpe_share_put(req->share);
	return err;
}

/* Does what read(2) and write(2) do once the data has moved. */
static int bpe_finish_io(struct bpe_request *req, int err)
{
	struct file *out = req->out.file;
	struct bpe_file *f;

	if (req->modified)
		fsnotify_modify(out);
	if (err)
		return err;

	bpe_for_each_input(f, req) {
		file_accessed(f->file);
		fsnotify_access(f->file);
	}
	if (out && req->out_bytes && bpe_file_is_sync(&req->out))
		return vfs_fsync_range(out, req->room.pos, req->room.pos + req->out_bytes - 1,
				       !(out->f_flags & __O_SYNC));
	return 0;
}

static void bpe_work(struct work_struct *work)
{
	struct bpe_request *req = container_of(work, struct bpe_request, work);
	struct mem_cgroup *memcg = set_active_memcg(req->memcg);
	const struct cred *cred = override_creds(req->cred);
	enum bpe_reason why = BPE_REASON_NONE;
	int err;

	err = bpe_finish_io(req, bpe_run(req, &why));

	revert_creds(cred);
	set_active_memcg(memcg);
	bpe_retire(req);
	if (req->lingers)
		bpe_request_put(req);
	else
		bpe_answer(req, err, why);
	/* bpe_admit_exit() waits for this function to return. */
	module_put(THIS_MODULE);
}

void bpe_request_init(struct bpe_request *req, const struct bpe_tokenize *args,
		      const struct bpe_request_ops *ops)
{
	*req = (struct bpe_request){ .ops = ops, .args = *args, .link.req = req };
	kref_init(&req->ref);
	INIT_LIST_HEAD(&req->waiting);
	INIT_WORK(&req->work, bpe_work);
	req->cred = get_current_cred();
	req->memcg = get_mem_cgroup_from_mm(current->mm);
	if (bpe_fetches(args)) {
		req->mm = current->mm;
		mmgrab(req->mm);
	}
}

/* Takes the caller's reference, and eventually passes it to ->answer(). */
void bpe_submit(struct bpe_request *req, bool may_wait)
{
	enum bpe_reason why = BPE_REASON_NONE;
	int err;

	trace_bpe_request_submit(req);
	err = bpe_validate(req, &why) ?: bpe_admit(req, may_wait, &why);
	if (err) {
		bpe_drop_files(req);
		bpe_answer(req, err, why);
	}
}

/* The result of a request that has been answered.  Copies any ids to the current task's memory. */
struct bpe_cqe bpe_request_collect(const struct bpe_request *req)
{
	struct bpe_cqe cqe = { .error = req->err, .reason = req->reason };

	if (req->err) {
		cqe.nvme_status = req->link.status;
	} else {
		cqe.nr_tokens = req->count.tokens;
		cqe.nr_records = req->count.records;
	}
	if (req->err && req->reason != BPE_REASON_TOO_SMALL)
		return cqe;

	cqe.out_bytes = req->out_bytes;
	/* A queue's fd can outlive an exec, or reach another process. */
	if (req->mm && (req->mm != current->mm || bpe_fetch_deliver(req)))
		return (struct bpe_cqe){ .error = -EFAULT };
	return cqe;
}
