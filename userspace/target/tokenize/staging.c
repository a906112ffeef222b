// SPDX-License-Identifier: MIT
#include <errno.h>
#include <search.h>
#include <string.h>

#include "staging.h"

/* A host's last handles are remembered, so that a late Fetch does not wait for their Stages. */
#define MAX_GONE	1024

enum stage_state {
	STAGE_RUNNING,		/* on no list */
	STAGE_KEPT,		/* on the list of kept results */
	STAGE_LEAVING,		/* forgotten, but still claimed; on no list */
	STAGE_GONE,		/* on the list of handles without a result */
};

struct stage_key {
	uint64_t ns;
	uint8_t handle[BPE_NVME_HANDLE_SIZE];
};

struct stage {
	struct stage_key key;		/* first, so that a stage is a key of the tree */
	enum stage_state state;
	unsigned int nr_claims;
	struct packed *result;
	uint64_t expires;
	TAILQ_ENTRY(stage) link;
};

void staging_init(struct staging *staging, uint64_t max_staged, unsigned int expiry_ms)
{
	*staging = (struct staging){ .max_staged = max_staged, .expiry_ms = expiry_ms };
	pthread_mutex_init(&staging->lock, NULL);
}

void stage_owner_init(struct stage_owner *owner, struct staging *staging)
{
	*owner = (struct stage_owner){ .staging = staging };
	TAILQ_INIT(&owner->kept);
	TAILQ_INIT(&owner->gone);
	TAILQ_INIT(&owner->waiting);
}

static void free_stage(void *node)
{
	struct stage *stage = node;

	packed_free(stage->result);
	free(stage);
}

void stage_owner_destroy(struct stage_owner *owner)
{
	tdestroy(owner->tree, free_stage);
	owner->staging->used -= owner->used;
}

static int compare_keys(const void *left, const void *right)
{
	return memcmp(left, right, sizeof(struct stage_key));
}

static struct stage_key make_key(uint64_t ns, const uint8_t *handle)
{
	struct stage_key key = { .ns = ns };

	memcpy(key.handle, handle, sizeof(key.handle));
	return key;
}

static struct stage *find(struct stage_owner *owner, struct stage_key key)
{
	struct stage **node = tfind(&key, &owner->tree, compare_keys);

	return node ? *node : NULL;
}

static uint64_t charge(const struct packed *result)
{
	return result ? packed_size(result) + STAGE_OVERHEAD : 0;
}

static void remove_gone(struct stage_owner *owner, struct stage *stage)
{
	TAILQ_REMOVE(&owner->gone, stage, link);
	owner->nr_gone--;
	tdelete(stage, &owner->tree, compare_keys);
	free(stage);
}

/* Frees the result of a stage that is on no list, and remembers only its handle. */
static void make_gone(struct stage_owner *owner, struct stage *stage)
{
	owner->used -= charge(stage->result);
	owner->staging->used -= charge(stage->result);
	packed_free(stage->result);
	stage->result = NULL;

	if (owner->nr_gone == MAX_GONE)
		remove_gone(owner, TAILQ_FIRST(&owner->gone));
	stage->state = STAGE_GONE;
	TAILQ_INSERT_TAIL(&owner->gone, stage, link);
	owner->nr_gone++;
}

/* Forgets unclaimed results, oldest first, until none has expired and @max bytes hold the rest. */
static void trim(struct stage_owner *owner, uint64_t max, uint64_t now)
{
	struct stage *stage, *next;

	for (stage = TAILQ_FIRST(&owner->kept); stage; stage = next) {
		if (owner->used <= max && now < stage->expires)
			break;
		next = TAILQ_NEXT(stage, link);
		if (stage->nr_claims)
			continue;
		TAILQ_REMOVE(&owner->kept, stage, link);
		make_gone(owner, stage);
	}
}

static bool make_room(struct stage_owner *owner, uint64_t bytes, uint64_t now)
{
	uint64_t max = owner->staging->max_staged, total = max * STAGING_SHARES;
	uint64_t others = owner->staging->used - owner->used;
	uint64_t limit = MIN(max, MAX(total - MIN(total, others), max / STAGING_RESERVE));

	if (bytes > limit)
		return false;
	trim(owner, limit - bytes, now);
	return owner->used <= limit - bytes;
}

static int add_stage(struct stage_owner *owner, struct stage_key key, struct stage **added)
{
	struct stage *stage = find(owner, key);

	if (stage && stage->state != STAGE_GONE)
		return -EINVAL;
	if (stage)
		remove_gone(owner, stage);

	stage = calloc(1, sizeof(*stage));
	if (!stage)
		return -ENOMEM;
	stage->key = key;
	if (!tsearch(stage, &owner->tree, compare_keys)) {
		free(stage);
		return -ENOMEM;
	}
	*added = stage;
	return 0;
}

int stage_begin(struct stage_owner *owner, uint64_t ns, const uint8_t *handle,
		struct stage **stage)
{
	int err;

	pthread_mutex_lock(&owner->staging->lock);
	err = add_stage(owner, make_key(ns, handle), stage);
	pthread_mutex_unlock(&owner->staging->lock);
	return err;
}

static int hold(struct claim *claim, struct stage *stage)
{
	if (!stage || stage->state != STAGE_KEPT)
		return -EBADR;
	stage->nr_claims++;
	claim->stage = stage;
	claim->result = stage->result;
	return 0;
}

static void wake(struct stage_owner *owner, struct claim *claim, int err)
{
	TAILQ_REMOVE(&owner->waiting, claim, link);
	claim->wake(claim, err);
}

bool stage_end(struct stage_owner *owner, struct stage *stage, struct packed *result, uint64_t now)
{
	struct staging *staging = owner->staging;
	struct claim *claim, *next;
	bool kept;

	pthread_mutex_lock(&staging->lock);
	kept = result && make_room(owner, charge(result), now);
	if (kept) {
		stage->state = STAGE_KEPT;
		stage->result = result;
		stage->expires = now + staging->expiry_ms;
		TAILQ_INSERT_TAIL(&owner->kept, stage, link);
		owner->used += charge(result);
		staging->used += charge(result);
	} else {
		make_gone(owner, stage);
	}
	for (claim = TAILQ_FIRST(&owner->waiting); claim; claim = next) {
		struct stage_key key = make_key(claim->ns, claim->handle);

		next = TAILQ_NEXT(claim, link);
		if (!compare_keys(&key, &stage->key))
			wake(owner, claim, hold(claim, stage));
	}
	pthread_mutex_unlock(&staging->lock);

	if (!kept)
		packed_free(result);
	return kept;
}

static bool must_wait(const struct claim *claim, const struct stage *stage, uint64_t now)
{
	return stage ? stage->state == STAGE_RUNNING : now < claim->give_up;
}

int staging_claim(struct stage_owner *owner, struct claim *claim, uint64_t now)
{
	struct stage *stage;
	int err = -EINPROGRESS;

	pthread_mutex_lock(&owner->staging->lock);
	trim(owner, UINT64_MAX, now);
	stage = find(owner, make_key(claim->ns, claim->handle));
	if (claim->wake && must_wait(claim, stage, now))
		TAILQ_INSERT_TAIL(&owner->waiting, claim, link);
	else
		err = hold(claim, stage);
	pthread_mutex_unlock(&owner->staging->lock);
	return err;
}

void staging_release(struct stage_owner *owner, struct claim *claim, bool forget)
{
	struct stage *stage = claim->stage;

	if (!stage)
		return;
	claim->stage = NULL;
	claim->result = NULL;

	pthread_mutex_lock(&owner->staging->lock);
	if (forget && stage->state == STAGE_KEPT) {
		TAILQ_REMOVE(&owner->kept, stage, link);
		stage->state = STAGE_LEAVING;
	}
	if (!--stage->nr_claims && stage->state == STAGE_LEAVING)
		make_gone(owner, stage);
	pthread_mutex_unlock(&owner->staging->lock);
}

void staging_cancel(struct stage_owner *owner, const void *queue)
{
	struct claim *claim, *next;

	pthread_mutex_lock(&owner->staging->lock);
	for (claim = TAILQ_FIRST(&owner->waiting); claim; claim = next) {
		next = TAILQ_NEXT(claim, link);
		if (claim->queue == queue)
			wake(owner, claim, -ECANCELED);
	}
	pthread_mutex_unlock(&owner->staging->lock);
}

void staging_expire(struct stage_owner *owner, uint64_t now)
{
	struct claim *claim, *next;

	pthread_mutex_lock(&owner->staging->lock);
	trim(owner, UINT64_MAX, now);
	for (claim = TAILQ_FIRST(&owner->waiting); claim; claim = next) {
		next = TAILQ_NEXT(claim, link);
		if (!must_wait(claim, find(owner, make_key(claim->ns, claim->handle)), now))
			wake(owner, claim, -EBADR);
	}
	pthread_mutex_unlock(&owner->staging->lock);
}
