// SPDX-License-Identifier: MIT
/*
 * A corpus's files while they grow.  Nothing that a checkpoint covers is written
 * again, headers aside, so cutting the files to its counts always restores it.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../internal.h"
#include "writer.h"

#define for_each_side(writer, file) \
	for (uint32_t file = FILE_INDEX; (file) < FILE_END; (file)++) \
		if (format_uses((writer)->layout, file))

static uint32_t tail_file(const struct layout *layout)
{
	return layout->tokens / format_capacity(layout);
}

static uint64_t tail_offset(const struct layout *layout)
{
	return format_offset(layout, layout->tokens % format_capacity(layout));
}

static uint64_t tail_room(const struct layout *layout)
{
	uint64_t capacity = format_capacity(layout);

	return capacity == UINT64_MAX ? UINT64_MAX : capacity - layout->tokens % capacity;
}

/* Opens a file, new or old, and drops whatever lies past @size. */
static int open_file(struct writer *writer, uint32_t nr, uint64_t size, struct partial_file *file)
{
	int err = partial_file_open(writer->partial, partial_name(writer->layout, nr).s, file);

	/* A device takes no file with a hole where the header will be. */
	return err ?: partial_file_result(file, ftruncate(file->fd, (off_t)size) ? -errno :
					  format_write_header(writer->layout, nr, file->fd), "write");
}

static int open_tail(struct writer *writer)
{
	const struct layout *layout = writer->layout;

	if (writer->tail.fd >= 0)
		return 0;
	if (tail_file(layout) >= MAX_ID_FILES)
		return fail(-ERANGE, "%s would have over %d files; put more ids in each",
			    writer->partial->prefix, MAX_ID_FILES);
	return open_file(writer, tail_file(layout), tail_offset(layout), &writer->tail);
}

/* Gives a file its final bytes, durably, and closes it. */
static int seal_file(const struct writer *writer, uint32_t nr, struct partial_file *file)
{
	int err = format_write_header(writer->layout, nr, file->fd);

	if (!err && (ftruncate(file->fd, (off_t)format_final_size(writer->layout, nr)) ||
		     fsync(file->fd)))
		err = -errno;
	partial_file_close(file);
	return partial_file_result(file, err, "write");
}

static int write_ids(struct writer *writer, const void *ids, uint64_t nr)
{
	struct layout *layout = writer->layout;

	while (nr) {
		uint64_t part = min_u64(nr, tail_room(layout));
		uint32_t file = tail_file(layout);
		int err = open_tail(writer) ?:
			  partial_file_write(&writer->tail, ids, part * layout->id_size,
					     tail_offset(layout));

		if (err)
			return err;
		layout->tokens += part;
		if (tail_file(layout) != file) {
			err = seal_file(writer, file, &writer->tail);
			if (err)
				return err;
		}
		ids = (const char *)ids + part * layout->id_size;
		nr -= part;
	}
	return 0;
}

static size_t nr_buffered(const struct writer *writer)
{
	return writer->totals.tokens - writer->layout->tokens;
}

static size_t buffer_room(const struct writer *writer)
{
	return BUFFER_SIZE / writer->totals.id_size - nr_buffered(writer);
}

static int flush_ids(struct writer *writer)
{
	return write_ids(writer, &writer->buffer, nr_buffered(writer));
}

static void count_ids(struct writer *writer, uint64_t nr)
{
	struct layout layout = *writer->layout;

	writer->totals.tokens += nr;
	writer->totals.open_tokens += nr;
	layout.tokens = writer->totals.tokens;
	writer->totals.nr_files = format_nr_files(&layout);
}

/* Enters @nr ids that have been put in the buffer. */
static int commit_buffered(struct writer *writer, size_t nr)
{
	count_ids(writer, nr);
	return buffer_room(writer) ? 0 : flush_ids(writer);
}

int writer_stored_ids(struct writer *writer, const void *ids, size_t nr)
{
	size_t id_size = writer->totals.id_size;
	int err = 0;

	while (!err && nr) {
		size_t part = min_u64(nr, buffer_room(writer));

		memcpy((char *)&writer->buffer + nr_buffered(writer) * id_size, ids, part * id_size);
		err = commit_buffered(writer, part);
		ids = (const char *)ids + part * id_size;
		nr -= part;
	}
	return err;
}

/* Returns whether all of them fitted. */
static bool narrow_ids(uint16_t *to, const uint32_t *ids, size_t nr)
{
	uint32_t bits = 0;
	size_t i;

	/* At -O2 the compiler uses vectors only for a loop that leaves no remainder. */
	for (i = 0; i < (nr & ~15UL); i++) {
		bits |= ids[i];
		to[i] = ids[i];
	}
	for (; i < nr; i++) {
		bits |= ids[i];
		to[i] = ids[i];
	}
	return bits <= UINT16_MAX;
}

int writer_ids(struct writer *writer, const uint32_t *ids, size_t nr)
{
	int err = 0;

	if (writer->totals.id_size == sizeof(*ids))
		return writer_stored_ids(writer, ids, nr);
	while (!err && nr) {
		size_t part = min_u64(nr, buffer_room(writer));

		if (!narrow_ids(writer->buffer.narrow + nr_buffered(writer), ids, part))
			return fail(-ERANGE, "an id does not fit in 16 bits");
		err = commit_buffered(writer, part);
		ids += part;
		nr -= part;
	}
	return err;
}

int writer_tail(struct writer *writer, struct output_tail *tail)
{
	int err = flush_ids(writer) ?: open_tail(writer);

	if (err)
		return err;
	tail->fd = writer->tail.fd;
	tail->offset = tail_offset(writer->layout);
	tail->room = tail_room(writer->layout);
	return 0;
}

/* The tail's file is full, and @extra ids beyond its end belong in later ones. */
static int move_overflow(struct writer *writer, uint32_t file, uint64_t extra)
{
	const struct layout *layout = writer->layout;
	uint64_t pos = format_offset(layout, layout->file_tokens);
	struct partial_file full = writer->tail;
	int err = 0;

	writer->tail.fd = -1;
	while (!err && extra) {
		uint64_t part = min_u64(extra, BUFFER_SIZE / layout->id_size);

		err = partial_file_read(&full, &writer->buffer, part * layout->id_size, pos) ?:
		      write_ids(writer, &writer->buffer, part);
		pos += part * layout->id_size;
		extra -= part;
	}
	err = err ?: seal_file(writer, file, &full);
	partial_file_close(&full);
	return err;
}

int writer_check_advance(const struct writer *writer, uint64_t nr)
{
	uint64_t offset = tail_offset(writer->layout);
	struct stat st;

	if (writer->tail.fd < 0 || nr_buffered(writer))
		return fail(-EINVAL, "the output has moved on since its tail was taken");
	if (fstat(writer->tail.fd, &st))
		return partial_file_result(&writer->tail, -errno, "examine");
	/* Finishing the file would fill the gap with zeros, which look like ids. */
	if ((uint64_t)st.st_size < offset || nr > (st.st_size - offset) / writer->totals.id_size)
		return fail(-EIO, "%s lacks ids that were said to be written", writer->partial->path);
	return 0;
}

int writer_advance(struct writer *writer, uint64_t nr)
{
	struct layout *layout = writer->layout;
	uint64_t room = tail_room(layout);
	uint32_t file = tail_file(layout);

	count_ids(writer, nr);
	layout->tokens += min_u64(nr, room);
	return nr < room ? 0 : move_overflow(writer, file, nr - room);
}

int writer_drop_open(struct writer *writer)
{
	struct layout *layout = writer->layout;
	int err = flush_ids(writer);

	if (err)
		return err;
	partial_file_close(&writer->tail);
	layout->tokens -= writer->totals.open_tokens;
	writer->totals.tokens = layout->tokens;
	writer->totals.open_tokens = 0;
	writer->totals.nr_files = format_nr_files(layout);
	appender_rewind(writer_side(writer, FILE_MASK), layout->tokens);
	documents_drop_open(writer);
	return 0;
}

int writer_cut(struct writer *writer)
{
	uint32_t tail = tail_file(writer->layout);
	int err = partial_trim(writer->partial, tail + 1);

	return err || tail == MAX_ID_FILES ? err : open_tail(writer);
}

int writer_flush(struct writer *writer)
{
	struct layout *layout = writer->layout;
	int err = flush_ids(writer);

	for_each_side(writer, file)
		err = err ?: appender_flush(writer_side(writer, file));
	layout->table_bytes = writer_side(writer, FILE_TABLE)->size;
	layout->counts_bytes = writer_side(writer, FILE_COUNTS)->size;
	layout->entries_bytes = writer_side(writer, FILE_ENTRIES)->size;
	return err;
}

static int sync_file(const struct partial_file *file)
{
	return partial_file_result(file, file->fd >= 0 && fdatasync(file->fd) ? -errno : 0, "write");
}

int writer_sync(struct writer *writer)
{
	int err = sync_file(&writer->tail);

	for_each_side(writer, file) {
		struct appender *side = writer_side(writer, file);

		if (!err && side->dirty)
			err = sync_file(&side->file);
		side->dirty = false;
	}
	return err;
}

/* Seals the full file before the tail again, with the first @extra ids of the tail added. */
static int reseal_previous(struct writer *writer, uint64_t extra)
{
	const struct layout *layout = writer->layout;
	uint64_t end = format_offset(layout, layout->file_tokens), len = extra * layout->id_size;
	uint32_t nr = tail_file(layout) - 1;
	struct partial_file file;
	int err = open_file(writer, nr, end, &file);

	for (uint64_t done = 0; !err && done < len; done += BUFFER_SIZE) {
		size_t part = min_u64(len - done, BUFFER_SIZE);

		err = partial_file_read(&writer->tail, &writer->buffer, part,
					format_offset(layout, 0) + done) ?:
		      partial_file_write(&file, &writer->buffer, part, end + done);
	}
	err = err ?: seal_file(writer, nr, &file);
	partial_file_close(&file);
	return err;
}

/* A tail that is empty, or that joins the file before it, is cleared with the folder. */
static int seal_ids(struct writer *writer)
{
	struct layout *layout = writer->layout;
	uint32_t file = tail_file(layout);
	uint64_t nr = format_file_ids(layout, file);

	if (file && !nr)
		return 0;
	if (!file || nr >= writer->config->min_file_tokens)
		return open_tail(writer) ?: seal_file(writer, file, &writer->tail);
	layout->joined = true;
	return open_tail(writer) ?: sync_file(&writer->tail) ?: reseal_previous(writer, nr);
}

int writer_seal(struct writer *writer)
{
	int err = seal_ids(writer);

	if (!err && format_uses(writer->layout, FILE_INDEX))
		err = documents_complete_index(writer);
	for_each_side(writer, file)
		err = err ?: seal_file(writer, file, &writer_side(writer, file)->file);
	return err;
}

int writer_open(struct writer *writer)
{
	int err = writer_cut(writer);

	/* The last run may have stopped after it joined the tail to this file. */
	if (!err && tail_file(writer->layout))
		err = reseal_previous(writer, 0);
	for_each_side(writer, file) {
		struct appender *side = writer_side(writer, file);

		side->size = format_growing_size(writer->layout, file);
		side->dirty = true;
		err = err ?: open_file(writer, file, side->size, &side->file);
	}
	return err;
}

struct writer *writer_new(struct partial *partial, const struct output_config *config,
			  struct layout *layout, uint64_t open_tokens)
{
	struct writer *writer = calloc(1, sizeof(*writer));

	if (!writer)
		return NULL;
	writer->partial = partial;
	writer->config = config;
	writer->layout = layout;
	writer->totals = (struct output_totals){
		.documents = layout->documents,
		.tokens = layout->tokens,
		.open_tokens = open_tokens,
		.id_size = layout->id_size,
		.nr_files = format_nr_files(layout),
	};
	writer->tail.fd = -1;
	for (size_t i = 0; i < ARRAY_SIZE(writer->sides); i++)
		writer->sides[i].file.fd = -1;
	return writer;
}

void writer_close(struct writer *writer)
{
	partial_file_close(&writer->tail);
	for (size_t i = 0; i < ARRAY_SIZE(writer->sides); i++)
		partial_file_close(&writer->sides[i].file);
}

void writer_free(struct writer *writer)
{
	if (writer)
		writer_close(writer);
	free(writer);
}
