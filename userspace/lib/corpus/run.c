// SPDX-License-Identifier: MIT
/* bpe_corpus(), from its options to the finished files. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "names.h"
#include "table.h"

static const char *path_of_input(void *arg, uint64_t input)
{
	const struct run *run = arg;

	return run->options.stream ? "-" : run->inputs[input].path;
}

static int poll_shuffle(void *run)
{
	return progress_tick(run);
}

/* A shard cannot know whether the others have documents, unless no input has any bytes. */
static bool may_be_empty(const struct run *run)
{
	for (size_t i = 0; run->options.nr_shards > 1 && i < run->nr_inputs; i++)
		if (run->inputs[i].size)
			return true;
	return false;
}

static int open_output(struct run *run)
{
	const struct bpe_corpus_options *opts = &run->options;
	struct output_config config = {
		.prefix = run->prefix,
		.format = opts->format,
		.nr_ids = tok_vocab_info(run->vocab)->nr_ids,
		.file_tokens = opts->file_tokens,
		.min_file_tokens = opts->min_file_tokens,
		.seed = opts->seed,
		.shuffle = opts->flags & BPE_CORPUS_SHUFFLE,
		.table = opts->flags & BPE_CORPUS_DOCUMENTS,
		.mask = opts->mask_field,
		.may_be_empty = may_be_empty(run),
		.read_once = run->first_pipe < run->nr_inputs,
		.old_rules = run->old_rules,
		.overwrite = opts->flags & BPE_CORPUS_OVERWRITE,
		.resume = opts->flags & BPE_CORPUS_RESUME,
		.input_name = path_of_input,
		.poll = poll_shuffle,
		.arg = run,
	};
	struct output *output;
	int err;

	run_identity(run, config.identity);
	err = output_open(&config, &run->at, &output);
	if (err)
		return err;
	run->output = output;
	if (run->first_pipe < run->nr_inputs && run->at.input > run->first_pipe)
		return fail(-ESTALE, "%s: cannot tell whether the finished output was made from the same data; use --overwrite in place of --resume",
			    input_name(&run->inputs[run->first_pipe]));
	commit_open(run);
	return 0;
}

static int do_reader(struct run *run, struct reader *reader, uint64_t from)
{
	const struct input *input = reader->input;
	bool done = false;
	int err;

	if (reader->table)
		from = max_u64(from, input->first_row);
	else if (input->begin > reader->bom + from)
		from = input->begin - reader->bom;
	if (reader->problem || (!reader->table && !reader->unpacker && from >= reader->end))
		return feed_nothing(run, input, reader->problem);
	err = offload_reader(run, reader, &from, &done);
	return err || done ? err : feed_reader(run, reader, from);
}

/* An empty file of text has no documents, but a table always has a schema. */
static const char *empty_problem(const struct run *run, const struct input *input)
{
	enum bpe_corpus_input kind = kind_by_name(input->path);

	if (input->size || run->options.shard || run->old_rules ||
	    (kind != BPE_INPUT_PARQUET && kind != BPE_INPUT_ARROW))
		return NULL;
	return "the file is empty, as no Parquet or Arrow file is; get it again";
}

static int do_input(struct run *run, const struct input *input, uint64_t from)
{
	struct reader reader;
	int err;

	if (run->options.stream)
		return run->options.flags & BPE_CORPUS_IDS ? enter_id_lists(run) : feed_stream(run);
	if (!input->is_pipe && input->begin == input->end)
		return feed_nothing(run, input, empty_problem(run, input));
	err = reader_open(run, input, &reader);
	if (err)
		return err;
	err = do_reader(run, &reader, from);
	reader_close(&reader);
	return err;
}

static int do_inputs(struct run *run)
{
	const struct input_position start = run->at;
	int err = progress_tick(run);

	for (uint64_t i = start.input; !err && i < run->nr_inputs; i++)
		err = do_input(run, &run->inputs[i], i == start.input ? start.offset : 0);
	/* What precedes a bad input is kept, and any errors in that are reported first. */
	if (!run->stopped && (!err || err == -EBADMSG))
		err = pool_drain(run->pool) ?: err;
	/* The signal that ended a pipe's writer early may have been for us too. */
	if (!err && run->first_pipe < run->nr_inputs) {
		run->progress_ms = 0;
		err = progress_tick(run);
	}
	if (run->stopped || err == -EBADMSG)
		return commit_checkpoint(run) ?: err;
	return err;
}

static int do_run(struct run *run)
{
	int err;

	progress_start(run);
	err = run_choose_rules(run) ?: shard_select(run);
	err = err ?: open_output(run);
	err = err ?: pool_open(run);
	err = err ?: do_inputs(run);
	/* No thread may have a file open while the files move. */
	pool_close(run->pool);
	run->pool = NULL;
	return err ?: output_finish(run->output, &run->at, run->options.finished, run->options.arg);
}

int bpe_corpus(struct bpe_context *ctx, const struct bpe_corpus_options *options,
	       struct bpe_corpus_status *status)
{
	int err = struct_check(status);
	struct run *run;

	if (err)
		return err;
	run = calloc(1, sizeof(*run));
	if (!run)
		return fail_no_memory();
	run->status.size = sizeof(run->status);
	run->status.eod = BPE_NO_ID;
	run->offload.module = -1;
	err = run_configure(run, ctx, options) ?: do_run(run);

	if (run->output) {
		progress_update(run);
		output_close(run->output);
	}
	if (run->offload.module >= 0)
		close(run->offload.module);
	struct_export(status, &run->status, sizeof(run->status));
	inputs_free(run);
	tok_vocab_free(run->old_vocab);
	free(run);
	return err;
}
