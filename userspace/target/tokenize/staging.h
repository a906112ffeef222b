/* SPDX-License-Identifier: MIT */
/*
 * Staged results, by host, namespace and handle, and the Fetches that wait for them.
 *
 * A host's result is evicted only to make room for another of the same host.  Each host
 * may hold max_staged bytes, and all together STAGING_SHARES times that.  When the others
 * have used that up, a host may still hold one STAGING_RESERVE-th of max_staged.
 */
#ifndef TARGET_STAGING_H
#define TARGET_STAGING_H

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "packed.h"

#define STAGING_SHARES	4
#define STAGING_RESERVE	64
/* What a result is charged beyond its size. */
#define STAGE_OVERHEAD	256

struct stage;
TAILQ_HEAD(stage_list, stage);

struct staging {
	pthread_mutex_t lock;		/* protects every owner, stage and waiting claim */
	uint64_t max_staged;
	unsigned int expiry_ms;
	_Atomic uint64_t used;
};

/* The handles of one host. */
struct stage_owner {
	struct staging *staging;
	void *tree;			/* of every stage, for tsearch() */
	struct stage_list kept;		/* the oldest first */
	struct stage_list gone;
	size_t nr_gone;
	TAILQ_HEAD(, claim) waiting;
	uint64_t used;
};

/**
 * struct claim - a command's hold on a result, which is not freed while it is held
 * @ns: the result's namespace, as in struct job_device
 * @handle: the result's name
 * @wake: ends a wait.  It runs on any thread, with the lock held, and must not block.
 * @queue: identifies the claim to staging_cancel()
 * @give_up: when to stop waiting if the Stage has not arrived, as from boottime_ms()
 * @result: set while the result is held
 * @stage: private
 * @link: private
 */
struct claim {
	uint64_t ns;
	uint8_t handle[BPE_NVME_HANDLE_SIZE];
	void (*wake)(struct claim *claim, int err);
	const void *queue;
	uint64_t give_up;
	const struct packed *result;
	struct stage *stage;
	TAILQ_ENTRY(claim) link;
};

void staging_init(struct staging *staging, uint64_t max_staged, unsigned int expiry_ms);
void stage_owner_init(struct stage_owner *owner, struct staging *staging);
/* Forgets the owner's results.  None of its commands may be left. */
void stage_owner_destroy(struct stage_owner *owner);

/* Fails with -EINVAL if @handle is in use.  After success, call stage_end(). */
int stage_begin(struct stage_owner *owner, uint64_t ns, const uint8_t *handle,
		struct stage **stage);
/* Takes over @result, which is NULL if there is none.  Returns whether it was kept. */
bool stage_end(struct stage_owner *owner, struct stage *stage, struct packed *result, uint64_t now);

/*
 * Returns 0 with the result held, or -EBADR if there is none.  A claim that has ->wake()
 * may get -EINPROGRESS instead, and then one of those two through ->wake().
 */
int staging_claim(struct stage_owner *owner, struct claim *claim, uint64_t now);
/* Does nothing unless the claim holds a result.  With @forget, no later claim finds it. */
void staging_release(struct stage_owner *owner, struct claim *claim, bool forget);
/* Wakes the waiting claims of @queue with -ECANCELED. */
void staging_cancel(struct stage_owner *owner, const void *queue);
/* Forgets old results, and ends the waits for Stages that have not arrived in time. */
void staging_expire(struct stage_owner *owner, uint64_t now);

#endif /* TARGET_STAGING_H */
