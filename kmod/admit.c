// SPDX-License-Identifier: GPL-2.0
/*
 * Admission: the limits on requests in flight, and the order in which waiting ones start.
 *
 * A request over the limits is refused, unless it was posted to a queue.  A queue's
 * descriptors are limited too, so such a request may wait until another ends.
 */
#include <linux/cred.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/user_namespace.h>

#include "internal.h"

#define BPE_MAX_IN_FLIGHT	512U

static int bpe_set_limit(const char *text, const struct kernel_param *param);

static const struct kernel_param_ops bpe_limit_ops = {
	.set	= bpe_set_limit,
	.get	= param_get_uint,
};

static unsigned int max_in_flight = BPE_MAX_IN_FLIGHT;
module_param_cb(max_in_flight, &bpe_limit_ops, &max_in_flight, 0644);
MODULE_PARM_DESC(max_in_flight, "most requests in flight, up to 512");

static unsigned int max_per_user = 64;
module_param_cb(max_per_user, &bpe_limit_ops, &max_per_user, 0644);
MODULE_PARM_DESC(max_per_user, "most requests in flight for one user");

static unsigned int request_timeout_ms = 600 * MSEC_PER_SEC;
module_param(request_timeout_ms, uint, 0644);
MODULE_PARM_DESC(request_timeout_ms, "time after which a request starts nothing more");

static unsigned int max_descriptors = 4096;
module_param(max_descriptors, uint, 0644);
MODULE_PARM_DESC(max_descriptors, "most descriptors in all the queues of one user");

static unsigned int max_user_memory = SZ_512M;
module_param(max_user_memory, uint, 0644);
MODULE_PARM_DESC(max_user_memory, "most bytes of segments and uncollected ids for one user");

/**
 * struct bpe_user - a user who has a request or a queue
 * @node: entry in bpe_users, where those who have waited longest for a turn come first
 * @uid: the user, as bpe_current_uid() gives it
 * @in_flight: requests that have started and not ended
 * @descriptors: the number of descriptors in the queues that this user set up
 * @memory: the bytes that are charged to this user's requests
 * @waiting: requests that have not started, oldest first
 */
struct bpe_user {
	struct list_head	node;
	kuid_t			uid;
	u32			in_flight;
	u32			descriptors;
	u64			memory;
	struct list_head	waiting;
};

static struct workqueue_struct *bpe_wq;
/*
 * Protects max_in_flight, max_per_user, the two variables below and every struct
 * bpe_user.  It nests inside a queue's lock.
 */
static DEFINE_SPINLOCK(bpe_users_lock);
static LIST_HEAD(bpe_users);
static u32 bpe_in_flight;

/*
 * All the ids in a user's own user namespaces count as that user.  In a namespace
 * that root owns, each id counts separately.
 */
static kuid_t bpe_current_uid(void)
{
	const struct user_namespace *ns;
	kuid_t uid = current_uid();

	for (ns = current_user_ns(); ns->parent; ns = ns->parent)
		if (!uid_eq(ns->owner, GLOBAL_ROOT_UID))
			uid = ns->owner;
	return uid;
}

/* Returns the caller's entry.  @spare becomes that entry if there is none, or else is freed. */
static struct bpe_user *bpe_user_enter(struct bpe_user *spare)
{
	kuid_t uid = bpe_current_uid();
	struct bpe_user *user;

	list_for_each_entry(user, &bpe_users, node) {
		if (uid_eq(user->uid, uid)) {
			kfree(spare);
			return user;
		}
	}
	*spare = (struct bpe_user){ .uid = uid };
	INIT_LIST_HEAD(&spare->waiting);
	list_add_tail(&spare->node, &bpe_users);
	return spare;
}

kuid_t bpe_user_uid(const struct bpe_user *user)
{
	return user->uid;
}

static void bpe_user_leave(struct bpe_user *user)
{
	if (user->in_flight || user->descriptors || user->memory || !list_empty(&user->waiting))
		return;
	list_del(&user->node);
	kfree(user);
}

static bool bpe_may_start(const struct bpe_user *user)
{
	return bpe_in_flight < min(max_in_flight, BPE_MAX_IN_FLIGHT) &&
	       user->in_flight < max_per_user;
}

static void bpe_start(struct bpe_request *req)
{
	req->expires = ktime_add_ms(ktime_get(), READ_ONCE(request_timeout_ms));
	list_del_init(&req->waiting);
	list_move_tail(&req->user->node, &bpe_users);
	req->user->in_flight++;
	bpe_in_flight++;
	bpe_stats_in_flight(1);
	__module_get(THIS_MODULE);
	queue_work(bpe_wq, &req->work);
}

static struct bpe_request *bpe_next_in_turn(void)
{
	struct bpe_user *user;

	list_for_each_entry(user, &bpe_users, node)
		if (!list_empty(&user->waiting) && bpe_may_start(user))
			return list_first_entry(&user->waiting, struct bpe_request, waiting);
	return NULL;
}

static void bpe_start_waiting(void)
{
	struct bpe_request *req;

	while ((req = bpe_next_in_turn()))
		bpe_start(req);
}

static int bpe_set_limit(const char *text, const struct kernel_param *param)
{
	int err;

	spin_lock(&bpe_users_lock);
	err = param_set_uint(text, param);
	bpe_start_waiting();
	spin_unlock(&bpe_users_lock);
	return err;
}

static bool bpe_memory_fits(const struct bpe_user *user, size_t bytes)
{
	return !bytes || user->memory + bytes <= READ_ONCE(max_user_memory);
}

static void bpe_add_memory(struct bpe_request *req, size_t bytes)
{
	req->user->memory += bytes;
	req->memory += bytes;
}

/* The memory of the request's segments.  It is charged even while the request waits to start. */
static size_t bpe_segments_size(const struct bpe_request *req)
{
	return req->args.nr_segments * sizeof(*req->spans) + req->literals_len;
}

/* On success the request may have ended, and been reused, by the time this returns. */
int bpe_admit(struct bpe_request *req, bool may_wait, enum bpe_reason *why)
{
	struct bpe_user *user = kmalloc(sizeof(*user), GFP_KERNEL);
	int err = 0;

	if (!user)
		return -ENOMEM;
	spin_lock(&bpe_users_lock);
	user = bpe_user_enter(user);
	req->user = user;
	if (bpe_memory_fits(user, bpe_segments_size(req)) && (may_wait || bpe_may_start(user))) {
		bpe_add_memory(req, bpe_segments_size(req));
		if (bpe_may_start(user))
			bpe_start(req);
		else
			list_add_tail(&req->waiting, &user->waiting);
	} else {
		err = bpe_fail(why, BPE_REASON_TOO_MANY);
		bpe_user_leave(user);
	}
	spin_unlock(&bpe_users_lock);
	return err;
}

/* Whether @req was still waiting.  If so it never starts, and the caller must answer it. */
bool bpe_withdraw(struct bpe_request *req)
{
	bool waiting;

	spin_lock(&bpe_users_lock);
	waiting = !list_empty(&req->waiting);
	if (waiting) {
		list_del_init(&req->waiting);
		bpe_user_leave(req->user);
	}
	spin_unlock(&bpe_users_lock);
	return waiting;
}

void bpe_retire(struct bpe_request *req)
{
	spin_lock(&bpe_users_lock);
	req->user->in_flight--;
	bpe_in_flight--;
	bpe_start_waiting();
	/* After the next has started, so that a busy module never reads as idle. */
	bpe_stats_in_flight(-1);
	bpe_user_leave(req->user);
	spin_unlock(&bpe_users_lock);
}

/* For the worker.  The charge lasts until the request is released. */
int bpe_charge_memory(struct bpe_request *req, size_t bytes, enum bpe_reason *why)
{
	int err = 0;

	spin_lock(&bpe_users_lock);
	if (bpe_memory_fits(req->user, bytes))
		bpe_add_memory(req, bytes);
	else
		err = bpe_fail(why, BPE_REASON_TOO_MANY);
	spin_unlock(&bpe_users_lock);
	return err;
}

void bpe_uncharge_memory(struct bpe_request *req)
{
	/* Without a charge, req->user may have been freed. */
	if (!req->memory)
		return;
	spin_lock(&bpe_users_lock);
	req->user->memory -= req->memory;
	bpe_user_leave(req->user);
	spin_unlock(&bpe_users_lock);
}

int bpe_charge_descriptors(u32 nr, struct bpe_user **userp, enum bpe_reason *why)
{
	struct bpe_user *user = kmalloc(sizeof(*user), GFP_KERNEL);
	int err = 0;

	if (!user)
		return -ENOMEM;
	spin_lock(&bpe_users_lock);
	user = bpe_user_enter(user);
	if ((u64)user->descriptors + nr <= READ_ONCE(max_descriptors)) {
		user->descriptors += nr;
		*userp = user;
	} else {
		err = bpe_fail(why, BPE_REASON_QUEUE_LIMIT);
		bpe_user_leave(user);
	}
	spin_unlock(&bpe_users_lock);
	return err;
}

void bpe_uncharge_descriptors(struct bpe_user *user, u32 nr)
{
	spin_lock(&bpe_users_lock);
	user->descriptors -= nr;
	bpe_user_leave(user);
	spin_unlock(&bpe_users_lock);
}

int bpe_admit_init(void)
{
	bpe_wq = alloc_workqueue("bpe", WQ_UNBOUND, BPE_MAX_IN_FLIGHT);
	return bpe_wq ? 0 : -ENOMEM;
}

void bpe_admit_exit(void)
{
	destroy_workqueue(bpe_wq);
}
