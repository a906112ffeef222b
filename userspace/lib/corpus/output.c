// SPDX-License-Identifier: MIT
/*
 * A corpus's files while they grow.  Nothing that a checkpoint covers is written
 * again, headers aside, so cutting the files to its counts always restores it.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../internal.h"
#include "publish.h"

#define BUFFER_SIZE	(64 * KiB)
#define MAX_LENGTHS	1024
#define INDEX_FILE	1

/**
 * struct output - an open output
 * @partial: its folder
 * @state: counts what has been handed to the files, and so leaves out the buffers
 * @totals: counts those too
 * @published: the files have their final names
 * @fd: the file that takes the next id, which is never a full one, or -1
 * @index_fd: Megatron's index, or -1
 * @err: the first failure to write.  What the files hold past the last
 *	checkpoint is then unknown, so every later call repeats it.
 * @message: its description
 * @nr_lengths: in @lengths
 * @lengths: of documents, on their way to the index
 * @buffer: ids in their final width, on their way to @fd
 */
struct output {
	struct partial partial;
	struct checkpoint state;
	struct output_totals totals;
	bool published;
	int fd;
	int index_fd;
	int err;
	char message[1024];
	size_t nr_lengths;
	uint32_t lengths[MAX_LENGTHS];
	union {
		uint16_t narrow[BUFFER_SIZE / sizeof(uint16_t)];
		uint32_t wide[BUFFER_SIZE / sizeof(uint32_t)];
	} buffer;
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

/* Describes @err, if it is one. */
static int file_result(const struct output *out, int err, const char *verb, uint32_t file)
{
	if (!err)
		return 0;
	return partial_fail(&out->partial, err, verb, partial_name(&out->state.layout, file).s);
}

static uint32_t tail_file(const struct layout *layout)
{
	return layout->tokens / layout->file_tokens;
}

static uint64_t tail_offset(const struct layout *layout)
{
	return format_offset(layout, layout->tokens % layout->file_tokens);
}

static uint64_t tail_room(const struct layout *layout)
{
	if (layout->file_tokens == UINT64_MAX)
		return UINT64_MAX;
	return layout->file_tokens - layout->tokens % layout->file_tokens;
}

static uint64_t lengths_end(const struct layout *layout)
{
	return INDEX_HEADER_SIZE + layout->documents * sizeof(uint32_t);
}

static void close_file(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

/* Opens a file, new or old, and drops whatever lies past @size. */
static int open_file(struct output *out, uint32_t file, uint64_t size, int *fd)
{
	const struct layout *layout = &out->state.layout;

	*fd = openat(out->partial.dir, partial_name(layout, file).s,
		     O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
	if (*fd < 0)
		return file_result(out, -errno, "open", file);
	out->partial.new_files = true;
	/* A device takes no file with a hole where the header will be. */
	return file_result(out, ftruncate(*fd, (off_t)size) ? -errno :
			   format_write_header(layout, file, *fd), "write", file);
}

static int open_tail(struct output *out)
{
	const struct layout *layout = &out->state.layout;

	if (out->fd >= 0)
		return 0;
	if (tail_file(layout) >= MAX_ID_FILES)
		return fail(-ERANGE, "%s would have over %d files; put more ids in each",
			    out->partial.prefix, MAX_ID_FILES);
	return open_file(out, tail_file(layout), tail_offset(layout), &out->fd);
}

/* Gives a file its final bytes, durably, and closes it. */
static int seal_file(struct output *out, uint32_t file, int *fd)
{
	const struct layout *layout = &out->state.layout;
	int err = format_write_header(layout, file, *fd);

	if (!err && (ftruncate(*fd, (off_t)format_final_size(layout, file)) || fsync(*fd)))
		err = -errno;
	close_file(fd);
	return file_result(out, err, "write", file);
}

static int write_ids(struct output *out, const void *ids, uint64_t nr)
{
	struct layout *layout = &out->state.layout;

	while (nr) {
		uint64_t part = min_u64(nr, tail_room(layout));
		uint32_t file = tail_file(layout);
		int err = open_tail(out);

		if (err)
			return err;
		err = write_all(out->fd, ids, part * layout->id_size, (off_t)tail_offset(layout));
		if (err)
			return file_result(out, err, "write", file);
		layout->tokens += part;
		if (tail_file(layout) != file) {
			err = seal_file(out, file, &out->fd);
			if (err)
				return err;
		}
		ids = (const char *)ids + part * layout->id_size;
		nr -= part;
	}
	return 0;
}

static size_t nr_buffered(const struct output *out)
{
	return out->totals.tokens - out->state.layout.tokens;
}

static int flush_ids(struct output *out)
{
	return write_ids(out, &out->buffer, nr_buffered(out));
}

static int flush_lengths(struct output *out)
{
	struct layout *layout = &out->state.layout;
	int err = write_all(out->index_fd, out->lengths, out->nr_lengths * sizeof(*out->lengths),
			    (off_t)lengths_end(layout));

	layout->documents = out->totals.documents;
	out->nr_lengths = 0;
	return file_result(out, err, "write", INDEX_FILE);
}

static void count_ids(struct output *out, uint64_t nr)
{
	struct layout layout = out->state.layout;

	out->totals.tokens += nr;
	out->totals.open_tokens += nr;
	layout.tokens = out->totals.tokens;
	out->totals.nr_files = format_nr_files(&layout);
}

/* Returns whether all of them fitted. */
static bool narrow_ids(uint16_t *to, const uint32_t *ids, size_t nr)
{
	uint32_t bits = 0;

	for (size_t i = 0; i < nr; i++) {
		bits |= ids[i];
		to[i] = ids[i];
	}
	return bits <= UINT16_MAX;
}

int output_ids(struct output *out, const uint32_t *ids, size_t nr)
{
	size_t capacity = BUFFER_SIZE / out->totals.id_size;
	int err = check_growing(out);

	while (!err && nr) {
		size_t used = nr_buffered(out), part = min_u64(nr, capacity - used);

		if (out->totals.id_size == sizeof(*ids))
			memcpy(out->buffer.wide + used, ids, part * sizeof(*ids));
		else if (!narrow_ids(out->buffer.narrow + used, ids, part))
			return remember(out, fail(-ERANGE, "an id does not fit in 16 bits"));
		count_ids(out, part);
		ids += part;
		nr -= part;
		if (used + part == capacity)
			err = remember(out, flush_ids(out));
	}
	return err;
}

int output_document(struct output *out, uint64_t nr_ids)
{
	int err = check_growing(out);

	if (err)
		return err;
	if (nr_ids > out->totals.open_tokens)
		return fail(-EINVAL, "a document has more ids than were written");
	if (out->index_fd >= 0) {
		if (nr_ids > INT32_MAX)
			return fail(-EOVERFLOW,
				    "a document has %" PRIu64 " ids, but Megatron's index allows %d; split it, or use another format",
				    nr_ids, INT32_MAX);
		out->lengths[out->nr_lengths++] = nr_ids;
	}
	out->totals.documents++;
	out->totals.open_tokens -= nr_ids;
	return out->nr_lengths == MAX_LENGTHS ? remember(out, flush_lengths(out)) : 0;
}

int output_tail(struct output *out, struct output_tail *tail)
{
	int err = check_growing(out) ?: remember(out, flush_ids(out) ?: open_tail(out));

	if (err)
		return err;
	tail->fd = out->fd;
	tail->offset = tail_offset(&out->state.layout);
	tail->room = tail_room(&out->state.layout);
	return 0;
}

/* The tail's file is full, and @extra ids beyond its end belong in later ones. */
static int move_overflow(struct output *out, uint32_t file, uint64_t extra)
{
	const struct layout *layout = &out->state.layout;
	uint64_t pos = format_offset(layout, layout->file_tokens);
	int err = 0, fd = out->fd;

	out->fd = -1;
	while (!err && extra) {
		uint64_t part = min_u64(extra, BUFFER_SIZE / layout->id_size);

		err = read_all(fd, &out->buffer, part * layout->id_size, (off_t)pos);
		err = file_result(out, err, "read", file) ?: write_ids(out, &out->buffer, part);
		pos += part * layout->id_size;
		extra -= part;
	}
	if (!err)
		return seal_file(out, file, &fd);
	close(fd);
	return err;
}

int output_advance(struct output *out, uint64_t nr)
{
	struct layout *layout = &out->state.layout;
	uint64_t room = tail_room(layout), offset = tail_offset(layout);
	uint32_t file = tail_file(layout);
	int err = check_growing(out);
	struct stat st;

	if (err || !nr)
		return err;
	if (out->fd < 0 || nr_buffered(out))
		return fail(-EINVAL, "the output has moved on since its tail was taken");
	if (fstat(out->fd, &st))
		return file_result(out, -errno, "examine", file);
	/* Finishing the file would fill the gap with zeros, which look like ids. */
	if ((uint64_t)st.st_size < offset || nr > (st.st_size - offset) / layout->id_size)
		return fail(-EIO, "%s lacks ids that were said to be written", out->partial.path);
	count_ids(out, nr);
	layout->tokens += min_u64(nr, room);
	return nr < room ? 0 : remember(out, move_overflow(out, file, nr - room));
}

static int flush_all(struct output *out, const struct input_position *at)
{
	out->state.at = *at;
	out->state.open_tokens = out->totals.open_tokens;
	return flush_ids(out) ?: flush_lengths(out);
}

static int sync_file(const struct output *out, uint32_t file, int fd)
{
	return fd >= 0 && fdatasync(fd) ? file_result(out, -errno, "write", file) : 0;
}

int output_checkpoint(struct output *out, const struct input_position *at)
{
	if (out->err || out->state.complete)
		return check_sound(out);
	return remember(out, flush_all(out, at) ?:
			sync_file(out, tail_file(&out->state.layout), out->fd) ?:
			sync_file(out, INDEX_FILE, out->index_fd) ?:
			checkpoint_save(&out->partial, &out->state));
}

/* The checkpoint moves back before the files are cut, so a crash finds all that it counts. */
int output_drop_open(struct output *out, const struct input_position *at)
{
	struct layout *layout = &out->state.layout;
	int err = check_growing(out) ?: remember(out, flush_ids(out));

	if (err || !out->totals.open_tokens)
		return err;
	close_file(&out->fd);
	layout->tokens -= out->totals.open_tokens;
	out->totals.tokens = layout->tokens;
	out->totals.open_tokens = 0;
	out->totals.nr_files = format_nr_files(layout);
	err = at ? output_checkpoint(out, at) : 0;
	return err ?: remember(out, partial_trim(&out->partial, tail_file(layout) + 1) ?:
				    open_tail(out));
}

static int seal_ids(struct output *out)
{
	const struct layout *layout = &out->state.layout;
	uint32_t file = tail_file(layout);

	if (!file || format_file_ids(layout, file))
		return open_tail(out) ?: seal_file(out, file, &out->fd);
	/* The last id filled its file.  An empty one after it is cleared with the folder. */
	close_file(&out->fd);
	return 0;
}

static int seal_index(struct output *out)
{
	int err;

	if (out->index_fd < 0)
		return 0;
	err = format_complete_index(&out->state.layout, out->index_fd);
	if (err == -EUCLEAN)
		return fail(err, "the index in %s is damaged; start again with --overwrite",
			    out->partial.path);
	return file_result(out, err, "write", INDEX_FILE) ?:
	       seal_file(out, INDEX_FILE, &out->index_fd);
}

static int complete(struct output *out, const struct input_position *at)
{
	struct input_position end = *at;

	if (out->totals.open_tokens)
		return fail(-EINVAL, "the last document has not ended");
	end.input = UINT64_MAX;
	return remember(out, flush_all(out, &end) ?: seal_ids(out) ?: seal_index(out) ?:
			publish_prepare(&out->partial, &out->state));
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

static int verify_file(const struct output *out, uint32_t file, uint64_t size)
{
	struct name name = partial_name(&out->state.layout, file);
	struct stat st;

	if (!fstatat(out->partial.dir, name.s, &st, AT_SYMLINK_NOFOLLOW)) {
		if (S_ISREG(st.st_mode) && (uint64_t)st.st_size >= size)
			return 0;
	} else if (errno != ENOENT) {
		return file_result(out, -errno, "examine", file);
	}
	return fail(-EUCLEAN,
		    "%s/%s is missing or shorter than its checkpoint says; start again with --overwrite",
		    out->partial.path, name.s);
}

static int verify_files(const struct output *out)
{
	const struct layout *layout = &out->state.layout;
	int err = 0;

	for (uint32_t file = 0; !err && file < format_nr_files(layout); file++) {
		if (format_is_index(layout, file))
			err = verify_file(out, file, lengths_end(layout));
		else if (layout->tokens)
			err = verify_file(out, file, format_final_size(layout, file));
	}
	return err;
}

/* Brings the files to what @state says. */
static int open_files(struct output *out)
{
	const struct layout *layout = &out->state.layout;
	int err = partial_trim(&out->partial, tail_file(layout) + 1);

	if (!err && tail_file(layout) < MAX_ID_FILES)
		err = open_tail(out);
	if (!err && layout->format == BPE_CORPUS_MEGATRON)
		err = open_file(out, INDEX_FILE, lengths_end(layout), &out->index_fd);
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
	out->state = saved;
	/* The last run may have stopped before this checkpoint's name was durable. */
	err = partial_sync(partial);
	if (err)
		return err;
	if (saved.complete)
		return publish_verify(partial, &saved) ?: publish_check(partial, &saved);
	return verify_files(out) ?: publish_check(partial, &saved) ?: open_files(out);
}

static int start(struct output *out, const struct output_config *config)
{
	struct partial *partial = &out->partial;

	if (partial_has(partial, CHECKPOINT_NAME)) {
		if (config->resume)
			return resume(out);
		if (!config->overwrite)
			return fail(-EEXIST,
				    "%s holds an unfinished run; finish it with --resume, or start again with --overwrite",
				    partial->path);
	} else if (config->resume && publish_recognise(partial, &out->state)) {
		out->published = true;
		return 0;
	}
	return publish_check(partial, &out->state) ?: partial_clear(partial) ?: open_files(out);
}

int output_open(const struct output_config *config, struct input_position *at,
		struct output **output)
{
	struct output *out = calloc(1, sizeof(*out));
	int err;

	if (!out)
		return fail_no_memory();
	out->fd = -1;
	out->index_fd = -1;
	out->state.replace = config->overwrite;
	memcpy(out->state.identity, config->identity, sizeof(out->state.identity));
	err = format_choose(&out->state.layout, config) ?:
	      partial_open(&out->partial, config->prefix);
	if (err) {
		free(out);
		return err;
	}
	err = start(out, config);
	if (err) {
		output_close(out);
		return err;
	}
	out->totals = (struct output_totals){
		.documents = out->state.layout.documents,
		.tokens = out->state.layout.tokens,
		.open_tokens = out->state.open_tokens,
		.id_size = out->state.layout.id_size,
		.nr_files = format_nr_files(&out->state.layout),
	};
	*at = out->state.at;
	*output = out;
	return 0;
}

const struct output_totals *output_totals(const struct output *out)
{
	return &out->totals;
}

void output_close(struct output *out)
{
	if (!out)
		return;
	close_file(&out->fd);
	close_file(&out->index_fd);
	partial_close(&out->partial);
	free(out);
}
