// SPDX-License-Identifier: GPL-2.0
/*
 * The life of a request.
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
#include <linux/sched/signal.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/user_namespace.h>

#include "internal.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

/* Rounds of pinning before a request gives way to those who keep undoing its output. */
#define BPE_MAX_ATTEMPTS	4
#define BPE_MAX_IN_FLIGHT	512U

static unsigned int max_request = SZ_1G;
module_param(max_request, uint, 0644);
MODULE_PARM_DESC(max_request, "most bytes of text in a request");

static unsigned int base_max_request = SZ_64M;
module_param(base_max_request, uint, 0644);
MODULE_PARM_DESC(base_max_request, "the same for a base-only device, which gets it as one command");

static unsigned int request_timeout_ms = 600 * MSEC_PER_SEC;
module_param(request_timeout_ms, uint, 0644);
MODULE_PARM_DESC(request_timeout_ms, "time after which a request starts nothing more");

static unsigned int max_in_flight = BPE_MAX_IN_FLIGHT;
module_param(max_in_flight, uint, 0644);
MODULE_PARM_DESC(max_in_flight, "most requests in flight, up to 512");

static unsigned int max_per_user = 64;
module_param(max_per_user, uint, 0644);
MODULE_PARM_DESC(max_per_user, "most requests in flight for one user");

static struct workqueue_struct *bpe_wq;
static LIST_HEAD(bpe_requests);
static DEFINE_SPINLOCK(bpe_requests_lock);

static u64 bpe_max_request(const struct bpe_ns *ns)
{
	return ns->extended ? READ_ONCE(max_request) : READ_ONCE(base_max_request);
}

static bool bpe_range_fits(u64 offset, u64 len, u64 size)
{
	return offset <= size && len <= size - offset;
}

static bool bpe_records_valid(const struct bpe_tokenize *args)
{
	if (args->pad3 || args->key_len > sizeof(args->key) ||
	    memchr_inv(args->key + args->key_len, 0, sizeof(args->key) - args->key_len) ||
	    (args->eod && !(args->flags & BPE_F_EOD)))
		return false;
	if (args->record_mode == BPE_NVME_RECORD_NONE)
		return !args->key_len && !(args->flags & BPE_F_RECORDS);
	return args->record_mode <= BPE_NVME_RECORD_JSONL && args->key_len;
}

static int bpe_check_args(const struct bpe_tokenize *args)
{
	if ((args->flags & ~BPE_F_ALL) || args->pad || args->pad2 || !bpe_records_valid(args))
		return BPE_REASON_FLAGS;
	if (!(args->flags & BPE_F_PART) && (args->part_offset || args->part_len))
		return BPE_REASON_FLAGS;
	if ((args->flags & BPE_F_COUNT_ONLY) &&
	    (args->out_fd != -1 || args->out_offset || args->out_len))
		return BPE_REASON_FLAGS;

	if (!bpe_range_fits(args->in_offset, args->in_len, LLONG_MAX) ||
	    !bpe_range_fits(args->out_offset, args->out_len, LLONG_MAX) ||
	    !bpe_range_fits(args->part_offset, args->part_len, args->in_len))
		return BPE_REASON_RANGE;
	return 0;
}

static struct gendisk *bpe_file_disk(const struct bpe_file *f)
{
	return f->inode->i_sb->s_bdev->bd_disk;
}

static int bpe_open_input(struct bpe_request *req)
{
	const struct bpe_tokenize *args = &req->args;
	const struct bpe_ns *ns;
	u64 before, after;
	int err;

	err = bpe_file_get(&req->in, args->in_fd, FMODE_READ);
	if (err)
		return err;
	req->link.disk = bpe_file_disk(&req->in);
	err = bpe_ns_get(req->link.disk, &req->link.ns);
	if (err)
		return err;
	ns = req->link.ns;
	if (args->record_mode && !ns->max_record_text)
		return BPE_REASON_NO_RECORDS;

	req->text = (struct bpe_range){ args->in_offset, args->in_len };
	req->part = req->text;
	if (args->flags & BPE_F_PART)
		req->part = (struct bpe_range){ args->in_offset + args->part_offset,
						args->part_len };
	if (req->part.len > bpe_max_request(ns))
		return BPE_REASON_TOO_LARGE;

	before = min_t(u64, req->part.pos - req->text.pos, ns->cut_context);
	after = min_t(u64, bpe_range_end(req->text) - bpe_range_end(req->part),
		      bpe_max_window(req));
	req->window = (struct bpe_range){ req->part.pos - before, before + req->part.len + after };

	return rw_verify_area(READ, req->in.file, &req->window.pos,
			      min_t(u64, req->window.len, MAX_RW_COUNT));
}

/* The worker has limits of its own, so the caller's are applied here. */
static u64 bpe_size_limit(const struct bpe_file *f)
{
	u64 limit = f->file->f_flags & O_LARGEFILE ? f->inode->i_sb->s_maxbytes : MAX_NON_LFS;
	unsigned long rlim = rlimit(RLIMIT_FSIZE);

	return rlim == RLIM_INFINITY ? limit : min_t(u64, limit, rlim);
}

static int bpe_open_output(struct bpe_request *req)
{
	const struct bpe_tokenize *args = &req->args;
	u64 limit;
	int err;

	err = bpe_file_get(&req->out, args->out_fd, FMODE_WRITE);
	if (err)
		return err;
	if (req->out.inode == req->in.inode)
		return BPE_REASON_SAME_FILE;
	if (bpe_file_disk(&req->out) != req->link.disk)
		return BPE_REASON_CROSS_DEVICE;

	limit = bpe_size_limit(&req->out);
	if (args->out_offset > limit)
		return BPE_REASON_FILE_LIMIT;
	req->room.pos = args->out_offset;
	req->room.len = min(args->out_len, limit - args->out_offset);

	return rw_verify_area(WRITE, req->out.file, &req->room.pos,
			      min_t(u64, req->room.len, MAX_RW_COUNT));
}

static int bpe_validate(struct bpe_request *req)
{
	int err;

	err = bpe_check_args(&req->args);
	if (!err)
		err = bpe_open_input(req);
	if (!err && !(req->args.flags & BPE_F_COUNT_ONLY))
		err = bpe_open_output(req);
	if (!err && !req->link.ns->extended)
		err = bpe_base_check(req);
	return err;
}

/* A user with subordinate ids is still one user; the users of root's containers are many. */
static kuid_t bpe_user(const struct cred *cred)
{
	const struct user_namespace *ns;
	kuid_t user = cred->uid;

	for (ns = cred->user_ns; ns->parent; ns = ns->parent)
		if (!uid_eq(ns->owner, GLOBAL_ROOT_UID))
			user = ns->owner;
	return user;
}

static int bpe_admit(struct bpe_request *req)
{
	unsigned int all = 0, mine = 0;
	struct bpe_request *other;
	int err = 0;

	spin_lock(&bpe_requests_lock);
	list_for_each_entry(other, &bpe_requests, node) {
		all++;
		mine += uid_eq(other->user, req->user);
	}
	if (all >= min(READ_ONCE(max_in_flight), BPE_MAX_IN_FLIGHT) ||
	    mine >= READ_ONCE(max_per_user)) {
		err = BPE_REASON_TOO_MANY;
	} else {
		list_add(&req->node, &bpe_requests);
		bpe_stats_in_flight(1);
	}
	spin_unlock(&bpe_requests_lock);
	return err;
}

static void bpe_retire(struct bpe_request *req)
{
	spin_lock(&bpe_requests_lock);
	list_del(&req->node);
	bpe_stats_in_flight(-1);
	spin_unlock(&bpe_requests_lock);
}

static void bpe_request_release(struct kref *ref)
{
	struct bpe_request *req = container_of(ref, struct bpe_request, ref);

	bpe_link_close(&req->link);
	bpe_file_put(&req->out);
	bpe_file_put(&req->in);
	mem_cgroup_put(req->memcg);
	put_cred(req->cred);
	kvfree(req->counts);
	kfree(req);
}

static void bpe_answer(struct bpe_request *req, int err)
{
	req->err = err;
	bpe_stats_request(req, err);
	trace_bpe_request_answer(req);
	complete(&req->answered);
}

/* Whether there is no telling what the device left behind. */
static bool bpe_output_in_doubt(const struct bpe_request *req, int err)
{
	switch (err) {
	case 0:
	case BPE_NOT_READY:
	case BPE_REASON_TOO_SMALL:
		return false;
	case BPE_REASON_LINK:
	case BPE_REASON_TIMEOUT:
	case BPE_REASON_DEVICE:
	case BPE_REASON_BAD_RESULT:
		return true;
	}
	/* A command was lost, and its twin was refused or never sent. */
	return req->link.settled;
}

/* An older result must not pass for this one. */
static void bpe_void_result(struct bpe_request *req)
{
	if ((req->args.flags & BPE_F_NO_HEADER) || req->pin.dirty.len < BPE_NVME_HEADER_SIZE)
		return;
	if (bpe_extent_set_count(&req->out, req->room.pos, BPE_NVME_NO_RESULT))
		pr_warn_ratelimited("bpe: %s: inode %lu may hold an old result\n",
				    req->out.inode->i_sb->s_id, req->out.inode->i_ino);
}

static int bpe_attempt(struct bpe_request *req)
{
	int err, unpin_err;

	err = bpe_pin(req);
	if (err)
		return err;
	trace_bpe_pin(req);

	err = req->link.ns->extended ? bpe_extended_run(req) : bpe_base_run(req);

	/*
	 * A lost command may still write, and voiding the result takes a path
	 * that works.  The pin must wait for both; the caller need not.
	 */
	if (err == BPE_REASON_LINK || err == BPE_REASON_TIMEOUT || !bpe_link_settled(&req->link)) {
		req->lingers = true;
		bpe_answer(req, err);
		bpe_link_settle(&req->link);
	}
	if (bpe_output_in_doubt(req, err))
		bpe_void_result(req);

	trace_bpe_unpin(req);
	unpin_err = bpe_unpin(req);
	return err ?: unpin_err;
}

static int bpe_run(struct bpe_request *req)
{
	int attempt, err;

	for (attempt = 1; ; attempt++) {
		err = bpe_attempt(req);
		if (err != BPE_NOT_READY)
			return err;
		if (attempt == BPE_MAX_ATTEMPTS)
			return BPE_REASON_CHANGED;
		err = bpe_ready(req);
		if (err)
			return err;
	}
}

/* What read(2) and write(2) do once the data has moved. */
static int bpe_finish_io(struct bpe_request *req, int err)
{
	struct file *out = req->out.file;

	if (req->modified)
		fsnotify_modify(out);
	if (err)
		return err;

	file_accessed(req->in.file);
	fsnotify_access(req->in.file);
	if (req->out_bytes && ((out->f_flags & O_DSYNC) || IS_SYNC(req->out.inode)))
		return vfs_fsync_range(out, req->room.pos, req->room.pos + req->out_bytes - 1,
				       !(out->f_flags & __O_SYNC));
	return 0;
}

static void bpe_work(struct work_struct *work)
{
	struct bpe_request *req = container_of(work, struct bpe_request, work);
	struct mem_cgroup *memcg = set_active_memcg(req->memcg);
	const struct cred *cred = override_creds(req->cred);
	int err;

	err = bpe_finish_io(req, bpe_run(req));

	revert_creds(cred);
	set_active_memcg(memcg);
	bpe_retire(req);
	if (!req->lingers)
		bpe_answer(req, err);
	kref_put(&req->ref, bpe_request_release);
	/* bpe_request_exit() waits for this function to return. */
	module_put(THIS_MODULE);
}

static struct bpe_request *bpe_request_alloc(const struct bpe_tokenize *args)
{
	struct bpe_request *req = kzalloc(sizeof(*req), GFP_KERNEL_ACCOUNT);

	if (!req)
		return NULL;
	kref_init(&req->ref);
	INIT_WORK(&req->work, bpe_work);
	init_completion(&req->answered);
	req->cred = get_current_cred();
	req->user = bpe_user(req->cred);
	req->memcg = get_mem_cgroup_from_mm(current->mm);
	req->expires = ktime_add_ms(ktime_get(), READ_ONCE(request_timeout_ms));
	req->args = *args;
	return req;
}

static void bpe_submit(struct bpe_request *req)
{
	int err;

	trace_bpe_request_submit(req);
	err = bpe_validate(req) ?: bpe_admit(req);
	if (err) {
		bpe_answer(req, err);
		return;
	}
	__module_get(THIS_MODULE);
	kref_get(&req->ref);
	queue_work(bpe_wq, &req->work);
}

static int bpe_wait(struct bpe_request *req, struct bpe_tokenize *args)
{
	if (wait_for_completion_killable(&req->answered)) {
		WRITE_ONCE(req->abandoned, true);
		return -EINTR;
	}
	/* Be the one to drop the files, so that close and umount can follow at once. */
	if (!req->lingers)
		flush_work(&req->work);

	if (!req->err) {
		args->nr_tokens = req->count.tokens;
		args->nr_records = req->count.records;
	}
	if (!req->err || req->err == BPE_REASON_TOO_SMALL)
		args->out_bytes = req->out_bytes;
	if (req->err)
		args->nvme_status = req->link.status;
	return req->err;
}

int bpe_tokenize(struct bpe_tokenize *args)
{
	struct bpe_request *req;
	int err;

	args->nr_tokens = 0;
	args->nr_records = 0;
	args->out_bytes = 0;
	args->nvme_status = 0;

	req = bpe_request_alloc(args);
	if (!req)
		return -ENOMEM;
	bpe_submit(req);
	err = bpe_wait(req, args);
	kref_put(&req->ref, bpe_request_release);
	return err;
}

int bpe_query(struct bpe_query *args)
{
	struct bpe_file f = {};
	struct bpe_ns *ns;
	int err;

	args->features = 0;
	args->tokenize_flags = BPE_F_ALL;
	args->block_size = 0;
	args->max_request = 0;
	if (args->flags)
		return BPE_REASON_FLAGS;

	err = bpe_file_get(&f, args->fd, 0) ?: bpe_ns_get(bpe_file_disk(&f), &ns);
	if (!err) {
		args->features = (ns->extended ? BPE_QUERY_EXTENDED : 0) |
				 (ns->max_record_text ? BPE_QUERY_RECORDS : 0);
		args->block_size = 1U << ns->block_shift;
		args->max_request = bpe_max_request(ns);
		bpe_ns_put(ns);
	}
	bpe_file_put(&f);
	return err;
}

int bpe_request_init(void)
{
	bpe_wq = alloc_workqueue("bpe", WQ_UNBOUND, BPE_MAX_IN_FLIGHT);
	return bpe_wq ? 0 : -ENOMEM;
}

void bpe_request_exit(void)
{
	destroy_workqueue(bpe_wq);
}
