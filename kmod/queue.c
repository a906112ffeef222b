// SPDX-License-Identifier: GPL-2.0
/*
 * The queue of an open /dev/bpe: a fixed pool of descriptors.
 *
 * A descriptor moves from the free list to the posted list, to the done list once it
 * is answered, and back when its request's last reference is dropped.  Collecting
 * drops that reference, unless a lost command keeps the worker and its pin for longer.
 */
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "internal.h"

/* The sizes of the entries in their first release. */
#define BPE_SQE_MIN_SIZE	264
#define BPE_CQE_MIN_SIZE	48

struct bpe_descriptor {
	struct bpe_request	req;
	struct bpe_queue	*queue;
	struct list_head	node;
	u64			tag;
};

/**
 * struct bpe_queue - the file's private data
 * @ref: one for the file, and one for each descriptor that is not free
 * @user: the user who is charged for the descriptors
 * @wait: where pollers wait
 * @lock: protects the lists and @closed, and the setting of @user, @depth and @pool
 * @free: unused descriptors
 * @posted: descriptors that have not been answered
 * @done: answered descriptors that have not been collected, oldest first
 * @closed: nobody will collect any more
 * @depth: entries in @pool; 0 until it is set up
 * @pool: all descriptors
 * @stream: the stream that the last BPE_IOC_DECODE left, or NULL
 */
struct bpe_queue {
	struct kref		ref;
	struct bpe_user		*user;
	wait_queue_head_t	wait;
	spinlock_t		lock;
	struct list_head	free;
	struct list_head	posted;
	struct list_head	done;
	bool			closed;
	u32			depth;
	struct bpe_descriptor	*pool;
	struct bpe_stream	*stream;
};

static void bpe_queue_release(struct kref *ref)
{
	struct bpe_queue *queue = container_of(ref, struct bpe_queue, ref);

	if (queue->pool)
		bpe_uncharge_descriptors(queue->user, queue->depth);
	kvfree(queue->pool);
	kfree(queue);
}

static struct bpe_descriptor *bpe_queue_pop(struct bpe_queue *queue, struct list_head *list)
{
	struct bpe_descriptor *desc;

	spin_lock(&queue->lock);
	desc = list_first_entry_or_null(list, struct bpe_descriptor, node);
	if (desc)
		list_del_init(&desc->node);
	spin_unlock(&queue->lock);
	return desc;
}

static void bpe_descriptor_answer(struct bpe_request *req)
{
	struct bpe_descriptor *desc = container_of(req, struct bpe_descriptor, req);
	struct bpe_queue *queue = desc->queue;
	bool closed;

	spin_lock(&queue->lock);
	closed = queue->closed;
	list_del_init(&desc->node);
	if (!closed) {
		list_add_tail(&desc->node, &queue->done);
		/* Once we unlock, it may be collected and the queue freed. */
		wake_up_poll(&queue->wait, EPOLLIN | EPOLLRDNORM);
	}
	spin_unlock(&queue->lock);
	if (closed)
		bpe_request_put(req);
}

static void bpe_descriptor_release(struct bpe_request *req)
{
	struct bpe_descriptor *desc = container_of(req, struct bpe_descriptor, req);
	struct bpe_queue *queue = desc->queue;

	spin_lock(&queue->lock);
	list_add(&desc->node, &queue->free);
	spin_unlock(&queue->lock);
	wake_up_poll(&queue->wait, EPOLLOUT | EPOLLWRNORM);
	kref_put(&queue->ref, bpe_queue_release);
}

static const struct bpe_request_ops bpe_descriptor_ops = {
	.answer		= bpe_descriptor_answer,
	.release	= bpe_descriptor_release,
};

/* Every open file gets a queue without a pool, since epoll may wait on it before it is set up. */
int bpe_queue_open(struct inode *inode, struct file *file)
{
	struct bpe_queue *queue = kzalloc(sizeof(*queue), GFP_KERNEL_ACCOUNT);

	if (!queue)
		return -ENOMEM;
	kref_init(&queue->ref);
	init_waitqueue_head(&queue->wait);
	spin_lock_init(&queue->lock);
	INIT_LIST_HEAD(&queue->free);
	INIT_LIST_HEAD(&queue->posted);
	INIT_LIST_HEAD(&queue->done);
	file->private_data = queue;
	return nonseekable_open(inode, file);
}

static int bpe_queue_add_pool(struct bpe_queue *queue, struct bpe_user *user, u32 depth,
			      enum bpe_reason *why)
{
	struct bpe_descriptor *pool;
	LIST_HEAD(free);
	u32 i;

	pool = kvcalloc(depth, sizeof(*pool), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!pool)
		return -ENOMEM;
	for (i = 0; i < depth; i++) {
		pool[i].queue = queue;
		list_add_tail(&pool[i].node, &free);
	}

	spin_lock(&queue->lock);
	if (!queue->pool) {
		swap(queue->pool, pool);
		queue->user = user;
		WRITE_ONCE(queue->depth, depth);
		list_splice(&free, &queue->free);
	}
	spin_unlock(&queue->lock);
	if (!pool)
		return 0;
	kvfree(pool);
	return bpe_fail(why, BPE_REASON_NO_QUEUE);
}

int bpe_queue_setup(struct file *file, struct bpe_queue_setup *args, enum bpe_reason *why)
{
	struct bpe_queue *queue = file->private_data;
	struct bpe_user *user;
	int err;

	if (!args->depth || args->flags || args->pad)
		return bpe_fail(why, BPE_REASON_FLAGS);
	err = bpe_charge_descriptors(args->depth, &user, why);
	if (err)
		return err;
	err = bpe_queue_add_pool(queue, user, args->depth, why);
	if (err)
		bpe_uncharge_descriptors(user, args->depth);
	else
		wake_up_poll(&queue->wait, EPOLLOUT | EPOLLWRNORM);
	return err;
}

static int bpe_submit_one(struct bpe_queue *queue, void __user *entry, u32 size,
			  enum bpe_reason *why)
{
	struct bpe_descriptor *desc;
	struct bpe_sqe sqe;
	int err;

	err = copy_struct_from_user(&sqe, sizeof(sqe), entry, size);
	if (err)
		return err;
	desc = bpe_queue_pop(queue, &queue->free);
	if (!desc)
		return bpe_fail(why, BPE_REASON_QUEUE_FULL);

	kref_get(&queue->ref);
	desc->tag = sqe.tag;
	bpe_request_init(&desc->req, &sqe.args, &bpe_descriptor_ops);
	spin_lock(&queue->lock);
	list_add_tail(&desc->node, &queue->posted);
	spin_unlock(&queue->lock);

	bpe_submit(&desc->req, true);
	return 0;
}

/* Returns -ENODATA if there is no completion to collect. */
static int bpe_collect_one(struct bpe_queue *queue, void __user *entry, u32 size,
			   enum bpe_reason *why)
{
	struct bpe_descriptor *desc = bpe_queue_pop(queue, &queue->done);
	size_t known = min_t(size_t, size, sizeof(struct bpe_cqe));
	struct bpe_cqe cqe;

	if (!desc)
		return -ENODATA;
	cqe = bpe_request_collect(&desc->req);
	cqe.tag = desc->tag;
	if (!copy_to_user(entry, &cqe, known) && !clear_user(entry + known, size - known)) {
		bpe_request_put(&desc->req);
		return 0;
	}

	spin_lock(&queue->lock);
	list_add(&desc->node, &queue->done);
	spin_unlock(&queue->lock);
	wake_up_poll(&queue->wait, EPOLLIN | EPOLLRDNORM);
	return -EFAULT;
}

static int bpe_run_batch(struct file *file, struct bpe_batch *args, u32 min_size,
			 int (*one)(struct bpe_queue *queue, void __user *entry, u32 size,
				    enum bpe_reason *why),
			 enum bpe_reason *why)
{
	void __user *entry = u64_to_user_ptr(args->entries);
	struct bpe_queue *queue = file->private_data;
	u32 depth = READ_ONCE(queue->depth);

	args->done = 0;
	if (args->flags || args->pad || args->entry_size < min_size || args->entry_size > PAGE_SIZE)
		return bpe_fail(why, BPE_REASON_FLAGS);
	if (!depth)
		return bpe_fail(why, BPE_REASON_NO_QUEUE);

	/* Other threads could keep a longer batch going for ever. */
	while (args->done < min(args->count, depth)) {
		enum bpe_reason ignored = BPE_REASON_NONE;
		int err = one(queue, entry, args->entry_size, args->done ? &ignored : why);

		/* Only a failure of the first entry fails the batch. */
		if (err)
			return args->done ? 0 : err;
		entry += args->entry_size;
		args->done++;
		cond_resched();
	}
	return 0;
}

int bpe_queue_submit(struct file *file, struct bpe_batch *args, enum bpe_reason *why)
{
	return bpe_run_batch(file, args, BPE_SQE_MIN_SIZE, bpe_submit_one, why);
}

int bpe_queue_collect(struct file *file, struct bpe_batch *args, enum bpe_reason *why)
{
	int err = bpe_run_batch(file, args, BPE_CQE_MIN_SIZE, bpe_collect_one, why);

	return err == -ENODATA ? 0 : err;
}

static void bpe_cancel(struct bpe_queue *queue, struct bpe_cancel *args)
{
	struct bpe_descriptor *desc, *next;
	LIST_HEAD(withdrawn);

	spin_lock(&queue->lock);
	list_for_each_entry_safe(desc, next, &queue->posted, node) {
		if (!(args->flags & BPE_CANCEL_ALL) && desc->tag != args->tag)
			continue;
		if (bpe_withdraw(&desc->req)) {
			list_move_tail(&desc->node, &withdrawn);
			args->cancelled++;
		} else {
			args->started++;
		}
		if (queue->closed)
			WRITE_ONCE(desc->req.abandoned, true);
	}
	spin_unlock(&queue->lock);

	list_for_each_entry_safe(desc, next, &withdrawn, node)
		bpe_answer(&desc->req, bpe_reason_errno(BPE_REASON_CANCELLED),
			   BPE_REASON_CANCELLED);
}

int bpe_queue_cancel(struct file *file, struct bpe_cancel *args, enum bpe_reason *why)
{
	struct bpe_queue *queue = file->private_data;

	args->cancelled = 0;
	args->started = 0;
	if ((args->flags & ~BPE_CANCEL_ALL) || (args->flags && args->tag))
		return bpe_fail(why, BPE_REASON_FLAGS);
	if (!READ_ONCE(queue->depth))
		return bpe_fail(why, BPE_REASON_NO_QUEUE);
	bpe_cancel(queue, args);
	return 0;
}

__poll_t bpe_queue_poll(struct file *file, struct poll_table_struct *table)
{
	struct bpe_queue *queue = file->private_data;
	__poll_t mask = 0;

	poll_wait(file, &queue->wait, table);

	spin_lock(&queue->lock);
	if (!list_empty(&queue->done))
		mask |= EPOLLIN | EPOLLRDNORM;
	if (!list_empty(&queue->free))
		mask |= EPOLLOUT | EPOLLWRNORM;
	spin_unlock(&queue->lock);
	return mask;
}

/* Leaves @stream with the file, and returns the one that was there.  Either may be NULL. */
struct bpe_stream *bpe_queue_swap_stream(struct file *file, struct bpe_stream *stream)
{
	struct bpe_queue *queue = file->private_data;

	return xchg(&queue->stream, stream);
}

/* This does not wait: a request that has started keeps the queue's memory, and its pin. */
int bpe_queue_close(struct inode *inode, struct file *file)
{
	struct bpe_queue *queue = file->private_data;
	struct bpe_descriptor *desc;

	spin_lock(&queue->lock);
	queue->closed = true;
	spin_unlock(&queue->lock);

	bpe_cancel(queue, &(struct bpe_cancel){ .flags = BPE_CANCEL_ALL });
	while ((desc = bpe_queue_pop(queue, &queue->done)))
		bpe_request_put(&desc->req);
	bpe_stream_close(queue->stream);
	kref_put(&queue->ref, bpe_queue_release);
	return 0;
}
