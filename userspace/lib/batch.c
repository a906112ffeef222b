// SPDX-License-Identifier: MIT
/* Many texts in memory, on a team. */
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "team.h"

struct batch {
	struct job call;	/* It holds the caller's options, and has no text of its own. */
	unsigned int threads_per_text;
	const void *const *texts;
	const size_t *lens;
	uint32_t **ids;
	size_t *nr_ids;
	struct team *team;

	/* The thread that sets @err fills in @failure, which is read after all groups end. */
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

static int encode_text(struct batch *batch, size_t i, const struct job *model)
{
	struct tok_ids array = {};
	struct job job = *model;
	int err;

	if (!batch->texts[i] && batch->lens[i])
		return fail(-EINVAL, "the text is a null pointer");
	job.source = source_from_memory(batch->texts[i], batch->lens[i]);
	job.sink = sink_to_array(&array);
	err = job_run(&job);
	/* The next text's ids can use the spare room, and so take fewer new pages. */
	batch->ids[i] = (array.nr ? reallocarray(array.id, array.nr, ID_SIZE) : NULL) ?: array.id;
	batch->nr_ids[i] = array.nr;
	return err;
}

static void encode_group(struct tok_task *task, unsigned int worker)
{
	const struct group *group = container_of(task, struct group, task);
	struct batch *batch = group->batch;
	struct job model = {
		.ctx = batch->call.ctx,
		.options = batch->call.options,
		.encoder = batch->team->enc[worker],
		.spool_dir = batch->call.spool_dir,
	};

	model.options.threads = batch->threads_per_text;
	model.options.check = worker ? check_on_worker : check_on_caller;
	model.options.check_arg = batch;
	for (size_t i = group->first; i < group->end && !model.options.check(batch); i++) {
		int err = encode_text(batch, i, &model);
		char name[32];

		if (!err)
			continue;
		snprintf(name, sizeof(name), "text %zu", i);
		note_failure(batch, fail_in(err, name));
	}
	team_exchange(batch->team, worker);
	tok_task_done(&batch->team->workers, task);
}

/* Returns the number of groups for texts of @len bytes in all, and fills in any @groups. */
static size_t make_groups(struct batch *batch, size_t nr_texts, uint64_t len, struct group *groups)
{
	size_t nr = 0;

	for (size_t first = 0, end = 0; first < nr_texts; first = end, nr++) {
		uint64_t bytes = 0, wanted = team_share(batch->team, len);

		while (end < nr_texts && bytes < wanted)
			bytes += batch->lens[end++];
		len -= bytes;
		if (groups)
			groups[nr] = (struct group){ { .run = encode_group }, batch, first, end };
	}
	return nr;
}

static int run_groups(struct batch *batch, size_t nr_texts, uint64_t len)
{
	struct tok_workers *workers = &batch->team->workers;
	size_t nr = make_groups(batch, nr_texts, len, NULL);
	struct group *groups = calloc(nr, sizeof(*groups));

	if (!groups)
		return fail_no_memory();
	make_groups(batch, nr_texts, len, groups);
	for (size_t i = 0; i < nr; i++)
		tok_workers_add(workers, &groups[i].task);
	for (size_t i = 0; i < nr; i++)
		while (tok_task_wait(workers, &groups[i].task) != TOK_TASK_DONE)
			check_on_caller(batch);
	free(groups);
	return batch->err ? failure_restore(batch->err, &batch->failure) : 0;
}

static int run_batch(struct batch *batch, size_t nr_texts)
{
	struct bpe_context *ctx = batch->call.ctx;
	unsigned int threads;
	uint64_t len = 0;
	int err;

	for (size_t i = 0; i < nr_texts; i++)
		len += batch->lens[i];
	threads = team_size(&batch->call, len);
	/* With fewer texts than threads, each long text is spread over the spare ones. */
	batch->threads_per_text = threads / nr_texts;
	/* Such a text borrows encoders for all of its threads. */
	if (batch->threads_per_text > 1 || !ctx->vocab)
		ctx = NULL;
	batch->team = team_get(ctx, min_u64(threads, nr_texts));
	if (!batch->team)
		return fail_no_memory();
	err = run_groups(batch, nr_texts, len);
	team_put(batch->team, false);
	return err;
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
