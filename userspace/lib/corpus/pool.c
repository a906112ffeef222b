// SPDX-License-Identifier: MIT
/* The host's threads.  They take parts from a ring, and the caller enters the results in order. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "run.h"

#define MAX_WORKERS		96	/* more would get too small a cache */
#define MAX_SLOTS		256U	/* each may hold a descriptor */
#define SLOTS_PER_WORKER	4
/* The text of all slots.  More threads get shorter parts, and so no more memory. */
#define RING_TEXT		(12 * MiB)
#define MAX_PART_LEN		(512 * KiB)
/* The word caches of all workers. */
#define CACHES_SIZE		(256 * MiB)

enum slot_state {
	SLOT_BUSY,	/* queued, or a worker's */
	SLOT_FULL,	/* its worker waits for the result so far to be taken */
	SLOT_DONE,
};

struct slot {
	struct part part;	/* first, for hand_over() */
	struct pool *pool;
	enum slot_state state;
};

struct worker {
	struct pool *pool;
	struct tok_encoder *enc;
	pthread_t thread;
};

/*
 * Parts are numbered from 0, and entered <= claimed <= queued.  @lock guards
 * @claimed, @queued, @stop and each slot's state.  Parts are claimed in order,
 * so the oldest never waits for a worker that is itself waiting.
 */
struct pool {
	struct run *run;
	size_t part_len;
	unsigned int nr_slots;
	unsigned int max_workers;
	unsigned int nr_workers;
	uint64_t entered;
	uint64_t held;		/* bytes of text in memory */
	bool failed;

	pthread_mutex_t lock;
	pthread_cond_t part_queued;
	pthread_cond_t result_ready;
	pthread_cond_t result_taken;
	uint64_t claimed;
	uint64_t queued;
	_Atomic bool stop;	/* a worker also reads it without the lock */

	struct worker workers[MAX_WORKERS];
	struct slot slots[MAX_SLOTS];
};

static int hand_over(struct part *part)
{
	struct slot *slot = (struct slot *)part;
	struct pool *pool = slot->pool;
	int err;

	pthread_mutex_lock(&pool->lock);
	slot->state = SLOT_FULL;
	pthread_cond_signal(&pool->result_ready);
	while (slot->state == SLOT_FULL && !pool->stop)
		pthread_cond_wait(&pool->result_taken, &pool->lock);
	err = pool->stop ? -ECANCELED : 0;
	pthread_mutex_unlock(&pool->lock);
	return err;
}

static void *worker_main(void *arg)
{
	struct worker *worker = arg;
	struct pool *pool = worker->pool;

	pthread_mutex_lock(&pool->lock);
	while (!pool->stop) {
		struct slot *slot;

		if (pool->claimed == pool->queued) {
			pthread_cond_wait(&pool->part_queued, &pool->lock);
			continue;
		}
		slot = &pool->slots[pool->claimed++ % pool->nr_slots];
		pthread_mutex_unlock(&pool->lock);
		part_encode(&slot->part, pool->run, worker->enc);
		pthread_mutex_lock(&pool->lock);
		slot->state = SLOT_DONE;
		pthread_cond_signal(&pool->result_ready);
	}
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

/* If a thread cannot be had, those that exist do the work. */
static int start_worker(struct pool *pool)
{
	struct worker *worker = &pool->workers[pool->nr_workers];
	int err = -ENOMEM;

	worker->pool = pool;
	worker->enc = tok_encoder_new(pool->run->vocab);
	if (worker->enc) {
		tok_encoder_limit(worker->enc, CACHES_SIZE / pool->max_workers);
		err = thread_start(&worker->thread, worker_main, worker);
	}
	if (!err) {
		pool->nr_workers++;
		return 0;
	}
	tok_encoder_free(worker->enc);
	pool->max_workers = pool->nr_workers;
	return pool->nr_workers ? 0 : fail_errno(err, "cannot start a thread");
}

static void release_text(const struct part *part)
{
	free(part->data);
	if (part->fd >= 0)
		close(part->fd);
}

static void release_result(struct part *part)
{
	free(part->ids.id);
	free(part->entries.id);
	part->ids = (struct tok_ids){ 0 };
	part->entries = (struct tok_ids){ 0 };
}

/* Waits for up to TICK_MS. */
static enum slot_state await(struct pool *pool, const struct slot *slot)
{
	uint64_t ms = now_ms() + TICK_MS;
	struct timespec until = { (time_t)(ms / 1000), (long)(ms % 1000) * 1000000 };
	enum slot_state state;

	pthread_mutex_lock(&pool->lock);
	while (slot->state == SLOT_BUSY &&
	       !pthread_cond_clockwait(&pool->result_ready, &pool->lock, CLOCK_MONOTONIC, &until))
		;
	state = slot->state;
	pthread_mutex_unlock(&pool->lock);
	return state;
}

static int enter_result(struct run *run, struct part *part)
{
	const struct input *input = &run->inputs[run->at.input];
	int err;

	if (part->input && input_has_changed(input, part->fd))
		return fail_changed(input);
	if (run->skipping)
		return 0;
	if (part->read_failed)
		return fail_errno(part->err, "%s", input_name(input));
	if (part->err)
		return fail_in(fail_tokenizer(part->err), input_name(input));
	if (part->problem)
		return ledger_bad_file(run, part->problem);

	err = ledger_judge(run, part->entries.id, part->entries.nr) ?:
	      ledger_begin(run, &part->step);
	err = err ?: ledger_ids(run, part->ids.id, part->ids.nr);
	err = err ?: ledger_records(run, part->entries.id, part->entries.nr);
	if (!err && part->uncut)
		err = ledger_uncut(run, part);
	return err;
}

static int retire(struct pool *pool, struct part *part)
{
	pool->entered++;
	pool->held -= part->data ? part->len : 0;
	release_text(part);
	if (part->ids.cap + part->entries.cap > 2 * part->limit)
		release_result(part);
	pool->run->status.host_bytes += part->step.to - part->step.from;
	return ledger_end(pool->run, &part->step);
}

/* Does what can be done for the oldest part within a tick. */
static int advance(struct pool *pool)
{
	struct slot *slot = &pool->slots[pool->entered % pool->nr_slots];
	enum slot_state state = await(pool, slot);
	int err = state == SLOT_BUSY ? 0 : enter_result(pool->run, &slot->part);

	if (state != SLOT_BUSY) {
		slot->part.ids.nr = 0;
		slot->part.entries.nr = 0;
		slot->part.uncut = false;
	}
	if (!err && state == SLOT_DONE)
		err = retire(pool, &slot->part);
	if (!err && state == SLOT_FULL) {
		pthread_mutex_lock(&pool->lock);
		slot->state = SLOT_BUSY;
		pthread_cond_broadcast(&pool->result_taken);
		pthread_mutex_unlock(&pool->lock);
	}
	err = err ?: progress_tick(pool->run);
	pool->failed = err;
	return err;
}

int pool_add(struct pool *pool, struct part *part)
{
	struct slot *slot = &pool->slots[pool->queued % pool->nr_slots];
	struct part next = *part;
	int err = 0;

	while (!err &&
	       (pool->queued - pool->entered == pool->nr_slots || pool->held > 2 * RING_TEXT))
		err = advance(pool);
	if (!err && pool->nr_workers < pool->max_workers &&
	    pool->nr_workers <= pool->queued - pool->entered)
		err = start_worker(pool);
	if (err) {
		release_text(part);
		return err;
	}
	next.ids = slot->part.ids;
	next.entries = slot->part.entries;
	next.hand_over = hand_over;
	next.limit = pool->part_len;
	next.stop = &pool->stop;
	*slot = (struct slot){ .part = next, .pool = pool };
	pool->held += part->data ? part->len : 0;

	pthread_mutex_lock(&pool->lock);
	pool->queued++;
	pthread_cond_signal(&pool->part_queued);
	pthread_mutex_unlock(&pool->lock);
	return 0;
}

int pool_drain(struct pool *pool)
{
	int err = 0;

	while (!pool->failed && pool->entered < pool->queued)
		err = advance(pool);
	return err;
}

size_t pool_part_len(const struct pool *pool)
{
	return pool->part_len;
}

int pool_open(struct run *run)
{
	struct pool *pool = calloc(1, sizeof(*pool));

	if (!pool)
		return fail_no_memory();
	pool->run = run;
	pool->max_workers = min_u64(run->options.threads, MAX_WORKERS);
	pool->nr_slots = min_u64((uint64_t)pool->max_workers * SLOTS_PER_WORKER, MAX_SLOTS);
	pool->part_len = min_u64(RING_TEXT / pool->nr_slots, MAX_PART_LEN);
	pthread_mutex_init(&pool->lock, NULL);
	pthread_cond_init(&pool->part_queued, NULL);
	pthread_cond_init(&pool->result_ready, NULL);
	pthread_cond_init(&pool->result_taken, NULL);
	run->pool = pool;
	return 0;
}

void pool_close(struct pool *pool)
{
	if (!pool)
		return;
	pthread_mutex_lock(&pool->lock);
	pool->stop = true;
	pthread_cond_broadcast(&pool->part_queued);
	pthread_cond_broadcast(&pool->result_taken);
	pthread_mutex_unlock(&pool->lock);
	for (unsigned int i = 0; i < pool->nr_workers; i++) {
		pthread_join(pool->workers[i].thread, NULL);
		tok_encoder_free(pool->workers[i].enc);
	}
	for (uint64_t i = pool->entered; i < pool->queued; i++)
		release_text(&pool->slots[i % pool->nr_slots].part);
	for (unsigned int i = 0; i < pool->nr_slots; i++)
		release_result(&pool->slots[i].part);
	free(pool);
}
