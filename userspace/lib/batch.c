// SPDX-License-Identifier: MIT
/* Many texts in memory, on several threads.  No thread outlives the call, so a fork finds none. */
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "internal.h"

/* Less text than this is not worth passing to another thread. */
#define BYTES_PER_GROUP	(32 * KiB)

struct batch {
	struct job call;	/* It holds the caller's options, and has no text of its own. */
	struct bpe_encode_options each;
	const void *const *texts;
	const size_t *lens;
	uint32_t **ids;
	size_t *nr_ids;
	struct tok_workers workers;

	/* The thread that sets @err fills in @failure, which is read after all threads end. */
	_Atomic int err;
	struct failure failure;
};

/* The texts from @first up to @end. */
struct group {
	struct tok_task task;
	struct batch *batch;
	size_t first, end;
};

/* Keeps this thread's last failure, if it is the batch's first. */
static void note_failure(struct batch *batch, int err)
{
	int none = 0;

	if (atomic_compare_exchange_strong(&batch->err, &none, err))
		failure_save(&batch->failure);
}

static int check_on_worker(void *arg)
{
	const struct batch *batch = arg;

	return batch->err;
}

/* Only the calling thread may run the caller's own check. */
static int check_on_caller(void *arg)
{
	struct batch *batch = arg;
	int err = job_check(&batch->call);

	if (err)
		note_failure(batch, err);
	return batch->err;
}

static void encode_group(struct tok_task *task, unsigned int worker)
{
	const struct group *group = container_of(task, struct group, task);
	struct batch *batch = group->batch;
	struct bpe_encode_options options = batch->each;

	options.check = worker ? check_on_worker : check_on_caller;
	for (size_t i = group->first; i < group->end && !options.check(batch); i++) {
		struct bpe_result result = { .size = offsetof(struct bpe_result, backend) };
		int err = bpe_encode(batch->call.ctx, batch->texts[i], batch->lens[i], &options,
				     &batch->ids[i], &result);
		char name[32];

		batch->nr_ids[i] = result.nr_tokens;
		if (!err)
			continue;
		snprintf(name, sizeof(name), "text %zu", i);
		note_failure(batch, fail_in(err, name));
	}
	tok_task_done(&batch->workers, task);
}

/* Returns the number of groups, and fills in @groups unless that is NULL. */
static size_t make_groups(struct batch *batch, size_t nr_texts, struct group *groups)
{
	size_t nr = 0;

	for (size_t first = 0, end = 0; first < nr_texts; first = end, nr++) {
		for (uint64_t bytes = 0; end < nr_texts && bytes < BYTES_PER_GROUP; end++)
			bytes += batch->lens[end];
		if (groups)
			groups[nr] = (struct group){ { .run = encode_group }, batch, first, end };
	}
	return nr;
}

static int run_batch(struct batch *batch, size_t nr_texts)
{
	unsigned int threads = min_u64(batch->call.options.threads ?: 1, TOK_MAX_THREADS);
	size_t nr = make_groups(batch, nr_texts, NULL);
	struct group *groups = calloc(nr, sizeof(*groups));

	if (!groups)
		return fail_no_memory();
	make_groups(batch, nr_texts, groups);
	batch->each = batch->call.options;
	batch->each.size = sizeof(batch->each);
	batch->each.check_arg = batch;
	/* With fewer texts than threads, each long text is spread over the spare ones. */
	batch->each.threads = threads / nr_texts;

	tok_workers_init(&batch->workers, threads - 1, true);
	for (size_t i = 0; i < nr; i++)
		tok_workers_add(&batch->workers, &groups[i].task);
	for (size_t i = 0; i < nr; i++)
		while (tok_task_wait(&batch->workers, &groups[i].task) != TOK_TASK_DONE)
			check_on_caller(batch);
	tok_workers_close(&batch->workers);
	free(groups);
	return batch->err ? failure_restore(batch->err, &batch->failure) : 0;
}

int bpe_encode_batch(struct bpe_context *ctx, size_t nr, const void *const *texts,
		     const size_t *lens, const struct bpe_encode_options *options, uint32_t **ids,
		     size_t *nr_ids)
{
	struct batch batch = { .texts = texts, .lens = lens, .ids = ids, .nr_ids = nr_ids };
	int err;

	if (nr && (!texts || !lens || !ids || !nr_ids))
		return fail(-EINVAL, "bpe_encode_batch() was passed a null pointer");
	for (size_t i = 0; i < nr; i++)
		ids[i] = NULL;
	err = job_init(&batch.call, ctx, options, NULL);
	if (!err && nr)
		err = run_batch(&batch, nr);
	for (size_t i = 0; err && i < nr; i++) {
		free(ids[i]);
		ids[i] = NULL;
		nr_ids[i] = 0;
	}
	return err;
}
