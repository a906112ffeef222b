/* SPDX-License-Identifier: MIT */
/*
 * What the queue's files share.
 *
 * A descriptor goes from the free list to the module's queue or to a pool of
 * workers, perhaps on to the host's pool if the device cannot do it, then to the
 * done list, and back when it is collected.  While it is on no list, only the
 * thread that took it touches it.
 */
#ifndef BPE_QUEUE_PRIVATE_H
#define BPE_QUEUE_PRIVATE_H

#include <errno.h>
#include <unistd.h>

#include <bpe/queue.h>

#include "../parts.h"

struct descriptor {
	TAILQ_ENTRY(descriptor) node;
	struct tok_task task;
	struct bpe_queue *queue;
	struct bpe_request request;
	struct job job;		/* job.sink.file is set once the output is begun */
	struct tok_ids ids;
	struct bpe_tokenize args;	/* as posted to the module's queue */
	struct segments *segments;	/* of @args, or NULL */
	struct result_file file;
	off_t old_size;		/* of the output */
	bool device_wrote;	/* or may have */
	int error;		/* described by job.result's reason and why */
};

TAILQ_HEAD(descriptor_list, descriptor);

/* What other threads need to know of a descriptor.  Under the queue's submit_lock. */
struct claim {
	uint64_t tag;
	dev_t dev;		/* of the output */
	ino_t ino;
	bool shared;		/* another request had the same output meanwhile */
	_Atomic bool writing;	/* cleared without the lock */
	_Atomic bool in_module;	/* likewise */
};

/* The module's queue, opened for the first request that can use it.  Under submit_lock. */
struct direct {
	int fd;			/* or -1 */
	int stop_fd;
	pthread_t reaper;
	struct bpe_sqe *batch;	/* room for the whole pool */
	unsigned int nr_batched;
};

struct bpe_queue {
	struct bpe_context *ctx;
	pid_t pid;
	int event_fd;		/* not zero exactly while @done is not empty */
	unsigned int depth;
	struct descriptor *pool;
	struct claim *claims;	/* one for each of @pool */
	_Atomic bool closing;

	/* Keeps free descriptors from being taken.  Comes before @lock. */
	pthread_mutex_t submit_lock;
	struct direct direct;

	/* Covers the two lists.  Never held across I/O. */
	pthread_mutex_t lock;
	struct descriptor_list free, done;

	/* A request needs a thread if it runs on the host or takes several ioctls. */
	struct tok_workers host, device;
};

static inline struct claim *claim_of(const struct bpe_queue *queue, const struct descriptor *desc)
{
	return &queue->claims[desc - queue->pool];
}

static inline int queue_check(const struct bpe_queue *queue)
{
	if (!queue)
		return fail(-EINVAL, "the queue is null; make one with bpe_queue_open()");
	if (queue->pid != getpid())
		return fail(-ECHILD, "a queue does not survive fork(); open another in the child");
	return 0;
}

/* request.c */
int request_prepare(struct bpe_queue *queue, struct descriptor *desc,
		    const struct bpe_request *request);
void request_to_host(struct bpe_queue *queue, struct descriptor *desc);
void request_to_device_worker(struct bpe_queue *queue, struct descriptor *desc);
void request_device_failed(struct bpe_queue *queue, struct descriptor *desc, int err);

/* counter.c */
int counter_check(const struct bpe_request *req);
int counter_add(const struct bpe_request *req, uint64_t n);

/* complete.c */
void descriptor_release(struct descriptor *desc);
void complete(struct bpe_queue *queue, struct descriptor *desc, int err);

/* direct.c */
bool direct_suits(const struct descriptor *desc);
void direct_add(struct bpe_queue *queue, struct descriptor *desc);
void direct_flush(struct bpe_queue *queue);
int direct_cancel(struct bpe_queue *queue, const uint64_t *tag);
void direct_stop(struct bpe_queue *queue);
void direct_release(struct direct *direct);

#endif /* BPE_QUEUE_PRIVATE_H */
