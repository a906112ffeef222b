// SPDX-License-Identifier: GPL-2.0
/*
 * The budget of commands that a namespace may have in flight, and how users share it.
 *
 * Commands use the same tags as the file system, so the budget is at most half
 * of a queue.  Long commands may fill half of the budget.  Its last quarter is
 * kept for users who have no short command in flight, so such a command does not
 * wait for anyone else's to end.  The steps of streams are the slowest commands, and
 * may have half of the long ones' places.
 *
 * A free slot goes to the waiting user who has been served the fewest bytes
 * (start-time fair queueing).  It is given back when the driver completes the
 * command, so a request that waits for one slot never keeps an idle one.
 */
#include <linux/module.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "internal.h"

/* Even an empty command takes some of the device's time. */
#define BPE_MIN_COST		SZ_4K
/* A command's deadline runs while it waits in the device, so the work ahead of it is bounded. */
#define BPE_MAX_LONG_BYTES	SZ_256M

static unsigned int max_commands = 64;
module_param(max_commands, uint, 0644);
MODULE_PARM_DESC(max_commands, "most commands in flight for one namespace, up to half a queue");

/**
 * struct bpe_share - one user's share of a budget
 * @node: entry in the budget's list
 * @budget: that budget, whose lock protects this struct
 * @user: its user
 * @nr_requests: the requests that use it; it is freed when the last one ends
 * @nr_short: short commands in flight
 * @served: the bytes that it has been granted, on the budget's clock
 * @waiting: slots that have not been granted, oldest first
 */
struct bpe_share {
	struct list_head	node;
	struct bpe_budget	*budget;
	const struct bpe_user	*user;
	u32			nr_requests;
	u32			nr_short;
	u64			served;
	struct list_head	waiting;
};

void bpe_budget_init(struct bpe_budget *budget)
{
	spin_lock_init(&budget->lock);
	INIT_LIST_HEAD(&budget->shares);
}

/* Returns NULL when out of memory. */
struct bpe_share *bpe_share_get(struct bpe_budget *budget, const struct bpe_user *user)
{
	struct bpe_share *share, *spare = kmalloc(sizeof(*spare), GFP_KERNEL);

	if (!spare)
		return NULL;
	spin_lock_irq(&budget->lock);
	list_for_each_entry(share, &budget->shares, node)
		if (share->user == user)
			goto found;
	share = spare;
	spare = NULL;
	*share = (struct bpe_share){ .budget = budget, .user = user };
	INIT_LIST_HEAD(&share->waiting);
	list_add_tail(&share->node, &budget->shares);
found:
	share->nr_requests++;
	spin_unlock_irq(&budget->lock);
	kfree(spare);
	return share;
}

/* The request must have no command left in flight. */
void bpe_share_put(struct bpe_share *share)
{
	struct bpe_budget *budget = share->budget;

	spin_lock_irq(&budget->lock);
	if (!--share->nr_requests) {
		list_del(&share->node);
		kfree(share);
	}
	spin_unlock_irq(&budget->lock);
}

static bool bpe_slot_is_long(const struct bpe_slot *slot)
{
	return slot->bytes > BPE_MAX_SHORT;
}

static bool bpe_slot_fits(const struct bpe_budget *budget, const struct bpe_slot *slot)
{
	u32 size = max(min(READ_ONCE(max_commands), READ_ONCE(budget->nr_tags) / 2), 2U);
	u32 unreserved = size - size / 4;

	if (!bpe_slot_is_long(slot))
		return budget->used < (slot->share->nr_short ? unreserved : size);
	if (slot->step && budget->nr_steps >= max(size / 4, 1U))
		return false;
	return budget->used < unreserved && budget->nr_long < size / 2 &&
	       budget->long_bytes < BPE_MAX_LONG_BYTES;
}

static struct bpe_slot *bpe_next_slot(const struct bpe_budget *budget)
{
	struct bpe_slot *slot, *next = NULL;
	struct bpe_share *share;

	list_for_each_entry(share, &budget->shares, node) {
		if (next && share->served >= next->share->served)
			continue;
		list_for_each_entry(slot, &share->waiting, node) {
			if (bpe_slot_fits(budget, slot)) {
				next = slot;
				break;
			}
		}
	}
	return next;
}

/* @change is 1 when the slot is granted, and -1 when it is given back. */
static void bpe_slot_count(struct bpe_budget *budget, const struct bpe_slot *slot, int change)
{
	budget->used += change;
	if (bpe_slot_is_long(slot)) {
		budget->nr_long += change;
		budget->nr_steps += slot->step ? change : 0;
		budget->long_bytes += change * (s64)slot->bytes;
	} else {
		slot->share->nr_short += change;
	}
}

static void bpe_grant_slots(struct bpe_budget *budget)
{
	struct bpe_slot *slot;

	while ((slot = bpe_next_slot(budget))) {
		budget->clock = max(budget->clock, slot->share->served);
		slot->share->served += max_t(u64, slot->bytes, BPE_MIN_COST);
		bpe_slot_count(budget, slot, 1);
		list_del(&slot->node);
		WRITE_ONCE(slot->granted, true);
		wake_up(&slot->wait);
	}
}

/* Gives the slot back, or stops waiting for it.  May be called from an interrupt. */
void bpe_slot_put(struct bpe_slot *slot)
{
	struct bpe_budget *budget;
	unsigned long flags;

	if (!slot->share)
		return;
	budget = slot->share->budget;
	spin_lock_irqsave(&budget->lock, flags);
	if (slot->granted)
		bpe_slot_count(budget, slot, -1);
	else
		list_del(&slot->node);
	bpe_grant_slots(budget);
	spin_unlock_irqrestore(&budget->lock, flags);
}

/* Waits for the user's turn, unless the request has to stop first.  The caller sets slot->bytes. */
int bpe_slot_get(struct bpe_slot *slot, const struct bpe_request *req, enum bpe_reason *why)
{
	struct bpe_share *share = req->share;
	struct bpe_budget *budget = share->budget;
	bool granted;
	int err;

	slot->share = share;
	slot->granted = false;
	init_waitqueue_head(&slot->wait);

	spin_lock_irq(&budget->lock);
	/* A user who has been idle gets no credit for that time. */
	if (list_empty(&share->waiting))
		share->served = max(share->served, budget->clock);
	list_add_tail(&slot->node, &share->waiting);
	bpe_grant_slots(budget);
	spin_unlock_irq(&budget->lock);

	bpe_stats_waiting(1);
	do {
		granted = wait_event_idle_timeout(slot->wait, READ_ONCE(slot->granted), HZ);
		err = bpe_request_check(req, why);
	} while (!granted && !err);
	bpe_stats_waiting(-1);
	if (err)
		bpe_slot_put(slot);
	return err;
}
