// SPDX-License-Identifier: GPL-2.0
/*
 * Holds: an input's exclusive locks, shared by all the requests that read it.
 *
 * Those locks keep out whatever could move the file's blocks, but the requests
 * need no protection from each other.  An rwsem must be released by the task
 * that took it, and requests end in any order, so a worker of the hold's own
 * takes the locks and keeps them until the last request has left.
 *
 * Once someone else waits for the file, the hold takes no more requests.  Later
 * ones gather in a new hold, which queues behind that waiter.
 */
#include <linux/kthread.h>
#include <linux/pagemap.h>
#include <linux/sched/task.h>
#include <linux/slab.h>

#include "internal.h"

/* How long a request that has other locks waits for a hold's worker to try this one. */
#define BPE_TRY_JIFFIES		(HZ / 10)
/*
 * A workqueue starts a hold soonest, but runs only so many at once, and one user could
 * keep all of those.  So any holds beyond this number get threads of their own.
 */
#define BPE_MAX_QUEUED_HOLDS	64

enum bpe_hold_state {
	BPE_HOLD_TRYING,
	BPE_HOLD_WAITING,	/* someone else has i_rwsem */
	BPE_HOLD_LOCKED,
};

/**
 * struct bpe_hold - the exclusive locks of one input
 * @node: entry in bpe_holds, while requests may join
 * @inode: the input, which its requests keep open
 * @work: takes, keeps and releases the locks
 * @thread: runs @work in place of the workqueue, or NULL
 * @wait: woken when @state changes, and when @nr_requests reaches 0
 * @state: how far @work has come
 * @nr_requests: the requests that have joined and not left
 */
struct bpe_hold {
	struct list_head	node;
	struct inode		*inode;
	struct work_struct	work;
	struct task_struct	*thread;
	wait_queue_head_t	wait;
	enum bpe_hold_state	state;
	u32			nr_requests;
};

/* Requests wait for holds, so the two cannot share the workers of one queue. */
static struct workqueue_struct *bpe_hold_wq;
/* Protects the two variables below, and the @state and @nr_requests of every hold. */
static DEFINE_SPINLOCK(bpe_holds_lock);
static LIST_HEAD(bpe_holds);
static u32 bpe_nr_holds;

static void bpe_hold_set_state(struct bpe_hold *hold, enum bpe_hold_state state)
{
	spin_lock(&bpe_holds_lock);
	hold->state = state;
	spin_unlock(&bpe_holds_lock);
	wake_up_all(&hold->wait);
}

/* Reading under the lock orders the caller after whatever led to the state. */
static enum bpe_hold_state bpe_hold_state(const struct bpe_hold *hold)
{
	enum bpe_hold_state state;

	spin_lock(&bpe_holds_lock);
	state = hold->state;
	spin_unlock(&bpe_holds_lock);
	return state;
}

static bool bpe_hold_is_unused(const struct bpe_hold *hold)
{
	bool unused;

	spin_lock(&bpe_holds_lock);
	unused = !hold->nr_requests;
	spin_unlock(&bpe_holds_lock);
	return unused;
}

/*
 * Takes i_rwsem, which a request that owes a fence may keep for any time.  No signal
 * reaches a worker, but the hung task check leaves a killable wait alone.
 */
void bpe_lock_patiently(struct inode *inode, bool exclusive)
{
	struct rw_semaphore *sem = &inode->i_rwsem;

	while (exclusive ? down_write_killable(sem) : down_read_killable(sem))
		schedule_timeout_idle(1);
}

static void bpe_hold_work(struct work_struct *work)
{
	struct bpe_hold *hold = container_of(work, struct bpe_hold, work);
	struct inode *inode = hold->inode;

	if (!inode_trylock(inode)) {
		bpe_hold_set_state(hold, BPE_HOLD_WAITING);
		bpe_lock_patiently(inode, true);
	}
	inode_dio_wait(inode);
	filemap_invalidate_lock(inode->i_mapping);
	bpe_hold_set_state(hold, BPE_HOLD_LOCKED);

	wait_event_idle(hold->wait, bpe_hold_is_unused(hold));

	filemap_invalidate_unlock(inode->i_mapping);
	inode_unlock(inode);
}

static int bpe_hold_thread(void *work)
{
	bpe_hold_work(work);
	return 0;
}

/* Others may have joined already, so without a thread the hold waits its turn in the queue. */
static void bpe_hold_start(struct bpe_hold *hold, bool own_thread)
{
	struct task_struct *thread = NULL;

	if (own_thread)
		thread = kthread_create(bpe_hold_thread, &hold->work, "bpe_hold");
	if (IS_ERR_OR_NULL(thread)) {
		queue_work(bpe_hold_wq, &hold->work);
		return;
	}
	hold->thread = get_task_struct(thread);
	wake_up_process(thread);
}

static void bpe_hold_await_worker(struct bpe_hold *hold)
{
	if (!hold->thread) {
		flush_work(&hold->work);
		return;
	}
	kthread_stop(hold->thread);
	put_task_struct(hold->thread);
}

static bool bpe_hold_blocks_others(const struct bpe_hold *hold)
{
	return hold->state == BPE_HOLD_LOCKED &&
	       (rwsem_is_contended(&hold->inode->i_rwsem) ||
		rwsem_is_contended(&hold->inode->i_mapping->invalidate_lock));
}

static struct bpe_hold *bpe_hold_find(const struct inode *inode)
{
	struct bpe_hold *hold;

	list_for_each_entry(hold, &bpe_holds, node) {
		if (hold->inode != inode)
			continue;
		if (!bpe_hold_blocks_others(hold))
			return hold;
		list_del_init(&hold->node);
		break;
	}
	return NULL;
}

/* Returns NULL when out of memory.  The caller must not leave before the hold is locked. */
struct bpe_hold *bpe_hold_join(struct inode *inode)
{
	struct bpe_hold *hold, *new = kzalloc(sizeof(*new), GFP_KERNEL);
	bool own_thread = false;

	if (!new)
		return NULL;
	new->inode = inode;
	init_waitqueue_head(&new->wait);
	INIT_WORK(&new->work, bpe_hold_work);

	spin_lock(&bpe_holds_lock);
	hold = bpe_hold_find(inode);
	if (!hold) {
		hold = new;
		list_add(&hold->node, &bpe_holds);
		own_thread = ++bpe_nr_holds > BPE_MAX_QUEUED_HOLDS;
	}
	hold->nr_requests++;
	spin_unlock(&bpe_holds_lock);

	if (hold == new)
		bpe_hold_start(hold, own_thread);
	else
		kfree(new);
	return hold;
}

/* Whether the hold has its locks, or gets them without waiting for anyone else. */
bool bpe_hold_try(struct bpe_hold *hold)
{
	wait_event_idle_timeout(hold->wait, bpe_hold_state(hold) != BPE_HOLD_TRYING,
				BPE_TRY_JIFFIES);
	return bpe_hold_state(hold) == BPE_HOLD_LOCKED;
}

void bpe_hold_wait(struct bpe_hold *hold)
{
	wait_event_idle(hold->wait, bpe_hold_state(hold) == BPE_HOLD_LOCKED);
}

/* Returns true to the last request, which must call bpe_hold_reap(). */
bool bpe_hold_leave(struct bpe_hold *hold)
{
	bool last;

	spin_lock(&bpe_holds_lock);
	last = !--hold->nr_requests;
	if (last) {
		list_del(&hold->node);
		bpe_nr_holds--;
	}
	spin_unlock(&bpe_holds_lock);
	if (last)
		wake_up_all(&hold->wait);
	return last;
}

/* Waits for the locks to be released, since only the last request keeps the inode alive. */
void bpe_hold_reap(struct bpe_hold *hold)
{
	bpe_hold_await_worker(hold);
	kfree(hold);
}

int bpe_hold_init(void)
{
	bpe_hold_wq = alloc_workqueue("bpe_hold", WQ_UNBOUND, WQ_MAX_ACTIVE);
	return bpe_hold_wq ? 0 : -ENOMEM;
}

void bpe_hold_exit(void)
{
	destroy_workqueue(bpe_hold_wq);
}
