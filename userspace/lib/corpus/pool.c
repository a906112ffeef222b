// SPDX-License-Identifier: MIT
/* The host's share of a corpus: workers encode a ring of parts, which are collected in order. */
#include <errno.h>
#include <stdlib.h>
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

struct slot {
	struct part part;
	struct tok_task task;
	struct pool *pool;
};

/*
 * Parts are numbered from 0, and those from @entered up to @queued are in the ring.
 * The workers start them in order, so the oldest never waits behind a paused one.
 */
struct pool {
	struct run *run;
	size_t part_len;
	unsigned int nr_slots;
	unsigned int max_workers;
	uint64_t entered;
	uint64_t queued;
	uint64_t held;		/* bytes of text in memory */
	bool failed;
	struct tok_workers workers;
	struct tok_encoder *encoders[1 + MAX_WORKERS];	/* by the worker's number */
	struct slot slots[MAX_SLOTS];
};

static int hand_over(struct part *part)
{
	struct slot *slot = container_of(part, struct slot, part);

	return tok_task_pause(&slot->pool->workers, &slot->task);
}

static void encode_slot(struct tok_task *task, unsigned int worker)
{
	struct slot *slot = container_of(task, struct slot, task);
	struct pool *pool = slot->pool;
	struct tok_encoder **enc = &pool->encoders[worker];

	if (!*enc) {
		*enc = tok_encoder_new(pool->run->vocab);
		if (*enc)
			tok_encoder_limit(*enc, CACHES_SIZE / pool->max_workers);
	}
	if (*enc)
		part_encode(&slot->part, pool->run, *enc);
	else
		slot->part.err = -ENOMEM;
	tok_task_done(&pool->workers, task);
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
		return commit_bad_file(run, part->problem);

	err = commit_begin(run, &part->step) ?:
	      commit_judge(run, part->entries.id, part->entries.nr);
	err = err ?: commit_ids(run, part->ids.id, part->ids.nr);
	err = err ?: commit_records(run, part->entries.id, part->entries.nr);
	if (!err && part->uncut)
		err = commit_uncut(run, part);
	return err;
}

static int retire(struct pool *pool, struct part *part)
{
	pool->entered++;
	pool->held -= part->data ? part->len : 0;
	release_text(part);
	if (part->ids.cap + part->entries.cap > 2 * part->limit)
		release_result(part);
	pool->run->status.host_bytes += step_text_bytes(&part->step);
	output_sync_early(pool->run->output);
	return commit_end(pool->run, &part->step);
}

/* Takes what the oldest part has ready, after waiting a short time for it. */
static int advance(struct pool *pool)
{
	struct slot *slot = &pool->slots[pool->entered % pool->nr_slots];
	enum tok_task_state state = tok_task_wait(&pool->workers, &slot->task);
	int err = 0;

	if (state != TOK_TASK_BUSY) {
		err = enter_result(pool->run, &slot->part);
		slot->part.ids.nr = 0;
		slot->part.entries.nr = 0;
		slot->part.uncut = false;
	}
	if (!err && state == TOK_TASK_DONE)
		err = retire(pool, &slot->part);
	if (!err && state == TOK_TASK_PAUSED)
		tok_task_resume(&pool->workers, &slot->task);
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
	if (err) {
		release_text(part);
		return err;
	}
	next.ids = slot->part.ids;
	next.entries = slot->part.entries;
	next.hand_over = hand_over;
	next.limit = pool->part_len;
	next.poll = tok_workers_poll(&pool->workers);
	*slot = (struct slot){ .part = next, .task.run = encode_slot, .pool = pool };
	pool->held += part->data ? part->len : 0;
	pool->queued++;
	err = fail_thread(tok_workers_add(&pool->workers, &slot->task));
	pool->failed = err;
	return err;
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
	tok_workers_init(&pool->workers, pool->max_workers, false);
	run->pool = pool;
	return 0;
}

void pool_close(struct pool *pool)
{
	if (!pool)
		return;
	tok_workers_close(&pool->workers);
	for (size_t i = 0; i < ARRAY_SIZE(pool->encoders); i++)
		tok_encoder_free(pool->encoders[i]);
	for (uint64_t i = pool->entered; i < pool->queued; i++)
		release_text(&pool->slots[i % pool->nr_slots].part);
	for (unsigned int i = 0; i < pool->nr_slots; i++)
		release_result(&pool->slots[i].part);
	free(pool);
}
