// SPDX-License-Identifier: MIT
/* An output from its start or its checkpoint to its final names.  writer.c fills the files. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "../internal.h"
#include "publish.h"
#include "shuffle.h"
#include "writeback.h"

/**
 * struct output - an open output
 * @config: what it is to be
 * @partial: its folder
 * @state: what the next checkpoint will say
 * @writer: fills the files, and counts in @state's layout
 * @writeback: syncs the ids between checkpoints
 * @published: the files have their final names
 * @err: the first failure to write.  What the files hold past the last
 *	checkpoint is then unknown, so every later call repeats it.
 * @message: its description
 */
struct output {
	struct output_config config;
	struct partial partial;
	struct checkpoint state;
	struct writer *writer;
	struct writeback writeback;
	bool published;
	int err;
	char message[1024];
};

static int remember(struct output *out, int err)
{
	if (err) {
		out->err = err;
		snprintf(out->message, sizeof(out->message), "%s", bpe_error_message());
	}
	return err;
}

static int check_sound(const struct output *out)
{
	return out->err ? fail(out->err, "%s", out->message) : 0;
}

static int check_growing(const struct output *out)
{
	if (!out->err && out->state.complete)
		return fail(-EINVAL, "%s is complete already", out->partial.prefix);
	return check_sound(out);
}

int output_ids(struct output *out, const uint32_t *ids, size_t nr)
{
	return check_growing(out) ?: remember(out, writer_ids(out->writer, ids, nr));
}

int output_mask(struct output *out, const uint8_t *mask, size_t nr)
{
	if (!out->config.mask)
		return fail(-EINVAL, "the output has no loss mask");
	return check_growing(out) ?:
	       remember(out, appender_add(writer_side(out->writer, FILE_MASK), mask, nr));
}

void output_origin(struct output *out, uint64_t input, uint64_t row)
{
	out->writer->document.input = input;
	out->writer->document.row = row;
}

static int check_sequence(const struct output *out, uint64_t nr_ids)
{
	const struct writer *writer = out->writer;

	if (nr_ids > writer->totals.open_tokens - writer->document.tokens)
		return fail(-EINVAL, "a document has more ids than were written");
	if (out->config.format == BPE_CORPUS_MEGATRON && nr_ids > INT32_MAX)
		return fail(-EOVERFLOW,
			    "a document has %" PRIu64 " ids, but Megatron's index allows %d; split it, or use another format",
			    nr_ids, INT32_MAX);
	return 0;
}

int output_sequence(struct output *out, uint64_t nr_ids)
{
	int err = check_growing(out) ?: check_sequence(out, nr_ids);

	if (!err && out->state.layout.old_rules)
		return fail(-EINVAL, "a run that bpe 0.1.0 began has one sequence a document");
	return err || !nr_ids ? err : remember(out, writer_sequence(out->writer, nr_ids));
}

int output_document(struct output *out, uint64_t nr_ids)
{
	return check_growing(out) ?: check_sequence(out, nr_ids) ?:
	       remember(out, writer_document(out->writer, nr_ids));
}

int output_tail(struct output *out, struct output_tail *tail)
{
	return check_growing(out) ?: remember(out, writer_tail(out->writer, tail));
}

int output_advance(struct output *out, uint64_t nr)
{
	int err = check_growing(out);

	if (err || !nr)
		return err;
	return writer_check_advance(out->writer, nr) ?: remember(out, writer_advance(out->writer, nr));
}

void output_sync_early(struct output *out)
{
	const struct partial_file *tail = &out->writer->tail;
	uint64_t tokens = out->writer->totals.tokens;

	if (tail->fd >= 0 && writeback_is_due(&out->writeback, tokens))
		writeback_start(&out->writeback, openat(out->partial.dir, tail->name.s, READ_FLAGS),
				tokens);
}

static int flush(struct output *out, const struct input_position *at)
{
	struct writer *writer = out->writer;
	int lost = writeback_wait(&out->writeback);

	if (lost)
		return partial_file_result(&writer->tail, -lost, "write");
	if (writer->document.sequences)
		return fail(-EINVAL, "a document of several sequences has not ended");
	if (out->config.mask && writer_side(writer, FILE_MASK)->size != writer->totals.tokens)
		return fail(-EINVAL, "the loss mask does not have one byte for each id");
	out->state.at = *at;
	out->state.open_tokens = writer->totals.open_tokens;
	return writer_flush(writer);
}

int output_checkpoint(struct output *out, const struct input_position *at)
{
	if (out->err || out->state.complete)
		return check_sound(out);
	return remember(out, flush(out, at) ?: writer_sync(out->writer) ?:
			checkpoint_save(&out->partial, &out->state));
}

/* The checkpoint moves back before the files are cut, so a crash finds all that it counts. */
int output_drop_open(struct output *out, const struct input_position *at)
{
	int err = check_growing(out);

	if (err || !out->writer->totals.open_tokens)
		return err;
	err = remember(out, writer_drop_open(out->writer));
	if (!err && at)
		err = output_checkpoint(out, at);
	return err ?: remember(out, writer_cut(out->writer));
}

/* There is nothing to resume, so the folder goes. */
static int refuse_empty(struct output *out, const struct input_position *at)
{
	const char *cause = "the input has no document";
	int err = partial_clear(&out->partial);

	if (out->writer->totals.documents)
		cause = "every document of the input is empty";
	else if (at->skipped)
		cause = "the input has no document but bad ones";
	return err ?: fail(-ENODATA, "%s, so %s was not written", cause, out->partial.prefix);
}

/* From this checkpoint a run resumes with no text left to tokenize. */
static int save_all_input(struct output *out, const struct input_position *at)
{
	return out->config.read_once ? 0 : output_checkpoint(out, at);
}

static int refuse_short(struct output *out, const struct input_position *at)
{
	return save_all_input(out, at) ?:
	       fail(-ENODATA,
		    "%s would have only %" PRIu64 " ids, but --min-file-tokens is %" PRIu64 "; %s",
		    out->partial.prefix, out->writer->totals.tokens, out->config.min_file_tokens,
		    out->config.read_once ? "lower that, or give more input" :
		    "finish it with --resume and a lower minimum, or start again with --overwrite and more input");
}

/* The unshuffled files stay until the output is complete, so a crash repeats only this. */
static int seal_shuffled(struct output *out)
{
	struct layout layout = format_after_shuffle(&out->state.layout);
	struct writer *to = writer_new(&out->partial, &out->config, &layout, 0);
	int err;

	if (!to)
		return fail_no_memory();
	err = writer_open(to) ?: shuffle_documents(out->writer, to) ?: writer_flush(to) ?:
	      writer_seal(to);
	writer_free(to);
	if (!err)
		out->state.layout = layout;
	return err;
}

static int seal(struct output *out, const struct input_position *at)
{
	const struct layout *layout = &out->state.layout;

	if (!format_nr_files(layout))
		return out->config.may_be_empty ? 0 : refuse_empty(out, at);
	if (layout->tokens < out->config.min_file_tokens)
		return refuse_short(out, at);
	if (layout->unshuffled)
		return save_all_input(out, at) ?: seal_shuffled(out);
	return writer_seal(out->writer);
}

static int complete(struct output *out, const struct input_position *at)
{
	int err;

	if (out->writer->totals.open_tokens)
		return fail(-EINVAL, "the last document has not ended");
	err = remember(out, flush(out, at) ?: seal(out, at));
	if (err)
		return err;
	/* NFS could not remove the folder while a file that was in it is open. */
	writer_close(out->writer);
	out->writer->totals.nr_files = format_nr_files(&out->state.layout);
	out->state.at.input = UINT64_MAX;
	return remember(out, publish_prepare(&out->partial, &out->state));
}

int output_finish(struct output *out, const struct input_position *at,
		  void (*finished)(void *arg, const char *path), void *arg)
{
	int err = check_sound(out);

	if (!err && !out->state.complete)
		err = complete(out, at);
	if (!err && !out->published)
		err = remember(out, publish(&out->partial, &out->state));
	if (err)
		return err;
	out->published = true;
	if (finished)
		publish_report(&out->partial, &out->state.layout, finished, arg);
	return 0;
}

static int verify_file(const struct output *out, uint32_t file)
{
	struct name name = partial_name(&out->state.layout, file);
	uint64_t size = format_growing_size(&out->state.layout, file);
	struct stat st;

	if (!fstatat(out->partial.dir, name.s, &st, AT_SYMLINK_NOFOLLOW)) {
		if (S_ISREG(st.st_mode) && (uint64_t)st.st_size >= size)
			return 0;
	} else if (errno != ENOENT) {
		return partial_fail(&out->partial, -errno, "examine", name.s);
	}
	return fail(-EUCLEAN,
		    "%s/%s is missing or shorter than its checkpoint says; start again with --overwrite",
		    out->partial.path, name.s);
}

static int verify_files(const struct output *out)
{
	const struct layout *layout = &out->state.layout;
	int err = 0;

	for (uint32_t file = 0; !err && format_file_ids(layout, file); file++)
		err = verify_file(out, file);
	for (uint32_t file = FILE_INDEX; !err && file < FILE_END; file++)
		if (format_uses(layout, file))
			err = verify_file(out, file);
	return err;
}

/* Changes nothing until all is known to be in order. */
static int resume(struct output *out)
{
	struct partial *partial = &out->partial;
	struct checkpoint saved;
	int err = checkpoint_load(partial, &saved);

	if (err)
		return err;
	if (!checkpoint_same_run(&saved, &out->state))
		return fail(-ESTALE,
			    "%s is from a run with other inputs, options or vocabulary; repeat those, or use --overwrite without --resume",
			    partial->path);
	saved.replace |= out->state.replace;
	saved.min_file_tokens = out->state.min_file_tokens;
	out->state = saved;
	/* The last run may have stopped before this checkpoint's name was durable. */
	err = partial_sync(partial);
	if (err)
		return err;
	err = saved.complete ? publish_verify(partial, &saved) : verify_files(out);
	return err ?: publish_check(partial, &saved);
}

static int find_state(struct output *out)
{
	struct partial *partial = &out->partial;
	int err;

	if (partial_has(partial, CHECKPOINT_NAME)) {
		if (out->config.resume)
			return resume(out);
		if (!out->config.overwrite)
			return fail(-EEXIST,
				    "%s holds an unfinished run; finish it with --resume, or start again with --overwrite",
				    partial->path);
	} else if (out->config.resume && publish_recognise(partial, &out->state)) {
		out->published = true;
		return 0;
	}
	err = publish_check(partial, &out->state);
	if (!err && out->config.old_rules)
		return fail(-ESTALE,
			    "%s is from an older bpe, with other options or since changed; use --overwrite without --resume",
			    partial->prefix);
	return err ?: partial_clear(partial);
}

static int open_writer(struct output *out)
{
	out->writer = writer_new(&out->partial, &out->config, &out->state.layout,
				 out->state.open_tokens);
	if (!out->writer)
		return fail_no_memory();
	return out->state.complete ? 0 : writer_open(out->writer);
}

int output_open(const struct output_config *config, struct input_position *at,
		struct output **output)
{
	struct output *out = calloc(1, sizeof(*out));
	int err;

	if (!out)
		return fail_no_memory();
	out->config = *config;
	out->state.replace = config->overwrite;
	out->state.min_file_tokens = config->min_file_tokens;
	memcpy(out->state.identity, config->identity, sizeof(out->state.identity));
	err = format_choose(&out->state.layout, config) ?:
	      partial_open(&out->partial, config->prefix);
	if (err) {
		free(out);
		return err;
	}
	err = find_state(out) ?: open_writer(out);
	if (err) {
		output_close(out);
		return err;
	}
	*at = out->state.at;
	*output = out;
	return 0;
}

int output_temporary(struct output *out)
{
	struct partial_file file;
	int err = partial_file_temporary(&out->partial, &file);

	if (err)
		partial_file_close(&file);
	return err ?: file.fd;
}

const struct output_totals *output_totals(const struct output *out)
{
	return &out->writer->totals;
}

void output_close(struct output *out)
{
	if (!out)
		return;
	writeback_wait(&out->writeback);
	writer_free(out->writer);
	partial_close(&out->partial);
	free(out);
}
