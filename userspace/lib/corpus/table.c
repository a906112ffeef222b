// SPDX-License-Identifier: MIT
/* One column of a table, as parts of framed records for the host's threads. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "names.h"
#include "table.h"
#include "tokenizer/columns.h"

#define COPY_LEN	(64 * KiB)

/**
 * struct table - an open table
 * @run: the run
 * @input: the input
 * @reader: its file, or NULL for the caller's stream
 * @copy: an unnamed file that holds all of it, or -1
 * @size: the length of the file that is read, or TOK_SIZE_UNKNOWN
 * @read_err: what reading failed with, which has been described
 * @file: the decoder of @reader's file
 * @error: why the decoder failed
 */
struct table {
	struct run *run;
	const struct input *input;
	struct reader *reader;
	int copy;
	uint64_t size;
	int read_err;
	struct tok_table *file;
	struct tok_error error;
};

/* Reads a pipe or a compressed file, whose bytes are asked for once and in order. */
static ssize_t read_next(const struct reader *reader, uint64_t pos, void *buf, size_t len)
{
	size_t held = pos < reader->head_len ? min_u64(len, reader->head_len - pos) : 0;
	ssize_t n;

	if (held)
		memcpy(buf, reader->head + pos, held);
	n = unpacker_read(reader->unpacker, (char *)buf + held, len - held);
	return n < 0 ? n : n + (ssize_t)held;
}

static ssize_t read_at(const struct table *t, uint64_t pos, void *buf, size_t len)
{
	int err = progress_tick(t->run);

	if (err || pos >= t->size)
		return err;
	len = min_u64(len, t->size - pos);
	err = read_all(t->copy >= 0 ? t->copy : t->reader->fd, buf, len, (off_t)pos);
	if (input_has_changed(t->input, t->reader->fd))
		return fail_changed(t->input);
	return err ? fail_errno(err, "%s", input_name(t->input)) : (ssize_t)len;
}

static ssize_t read_table(void *arg, uint64_t pos, void *buf, size_t len)
{
	struct table *t = arg;
	ssize_t n;

	if (t->read_err)
		return t->read_err;
	n = t->size == TOK_SIZE_UNKNOWN ? read_next(t->reader, pos, buf, len) :
					  read_at(t, pos, buf, len);
	if (n < 0)
		t->read_err = (int)n;
	return n;
}

/* The command suggests --skip-bad after a message that names no option. */
static const char *advice_after(const char *message)
{
	if (!strncmp(message, TOK_NO_COLUMN, strlen(TOK_NO_COLUMN)))
		return "; name the one that has the text with --field";
	return strstr(message, TOK_RAGGED_ROW) ? "" : " (even --skip-bad stops here)";
}

static int describe(const struct table *t, int err)
{
	if (t->read_err || !err)
		return t->read_err;
	return fail(err, "%s: %s%s", input_name(t->input), t->error.msg,
		    err == -EBADMSG && t->reader ? advice_after(t->error.msg) : "");
}

/* Parquet and Arrow files are read from their end, but an Arrow stream is not. */
static bool needs_copy(const struct reader *reader)
{
	return reader->unpacker && (reader->table == BPE_INPUT_PARQUET ||
				    (reader->table == BPE_INPUT_ARROW && reader->head[0] == 'A'));
}

static int make_copy(struct table *t)
{
	char buf[COPY_LEN];
	int err;

	t->copy = output_temporary(t->run->output);
	err = t->copy < 0 ? t->copy : 0;
	for (t->size = 0; !err;) {
		ssize_t n = read_next(t->reader, t->size, buf, sizeof(buf));

		if (n <= 0)
			return (int)n;
		err = write_all(t->copy, buf, n, (off_t)t->size);
		t->size += n;
	}
	return fail_errno(err, "%s: cannot keep a copy of the table beside the output",
			  input_name(t->input));
}

static enum tok_table_format format_of(const struct reader *reader)
{
	if (reader->table == BPE_INPUT_CSV)
		return TOK_TABLE_CSV;
	return reader->table == BPE_INPUT_ARROW ? TOK_TABLE_ARROW : TOK_TABLE_PARQUET;
}

/* Call table_close() also after a failure. */
static int table_open(struct table *t, struct run *run, struct reader *reader)
{
	struct tok_table_file file = {
		.format = format_of(reader),
		.column = run->field,
		.skip_bad = run->options.flags & BPE_CORPUS_SKIP_BAD,
		.delimiter = name_has_ending(reader->input->path, "tsv") ? '\t' : 0,
		.threads = run->options.threads,
		.read = read_table,
		.arg = t,
	};

	*t = (struct table){ .run = run, .input = reader->input, .reader = reader, .copy = -1 };
	t->size = reader->unpacker ? TOK_SIZE_UNKNOWN : reader->input->size;
	if (needs_copy(reader)) {
		int err = make_copy(t);

		if (err)
			return err;
	}
	file.size = t->size;
	return describe(t, tok_table_open(&file, &t->file, &t->error));
}

static void table_close(struct table *t)
{
	tok_table_close(t->file);
	if (t->copy >= 0)
		close(t->copy);
}

/* As in struct step. */
static uint64_t stored_so_far(const struct table *t, const struct tok_rows *rows, bool last)
{
	const struct input *input = t->input;
	uint64_t offset = tok_rows_offset(rows);

	if (!t->reader)
		return 0;
	if (t->reader->unpacker && (input->is_pipe || !last))
		return unpacker_consumed(t->reader->unpacker);
	return (last ? input->end : min_u64(max_u64(offset, input->begin), input->end)) -
	       input->begin;
}

/* The rows before a damaged place are kept, and any errors in them are reported first. */
static int feed_part(struct table *t, struct tok_rows *rows, bool *last)
{
	size_t len = pool_part_len(t->run->pool);
	uint64_t from = tok_rows_position(rows);
	/* The last row goes past @len, and seldom further than this. */
	struct tok_frames frames = { .data = malloc(len + len / 4), .room = len + len / 4 };
	struct part part;
	int err;

	if (!frames.data)
		return fail_no_memory();
	err = tok_rows_read(rows, len, &frames, &t->error);
	if (t->read_err || (err && (err != -EBADMSG || !frames.nr_rows))) {
		free(frames.data);
		return describe(t, err);
	}
	*last = !err && frames.len < len;
	part = (struct part){ .data = frames.data, .fd = -1, .len = frames.len };
	part.step = (struct step){
		.mode = TOK_RECORD_FRAMED,
		.from = from,
		.to = from + frames.nr_rows,
		.stored = stored_so_far(t, rows, *last),
		.last = *last,
		.in_rows = true,
		.text_bytes = frames.text_len,
	};
	return pool_add(t->run->pool, &part) ?: describe(t, err);
}

/* Closes @rows. */
static int feed_rows(struct table *t, struct tok_rows *rows)
{
	bool last = false;
	int err = 0;

	while (!err && !last)
		err = feed_part(t, rows, &last) ?: progress_tick(t->run);
	tok_rows_close(rows);
	return err;
}

int feed_table(struct run *run, struct reader *reader, uint64_t from)
{
	struct tok_rows *rows = NULL;
	struct table t;
	int err = table_open(&t, run, reader);

	reader_read_ahead(reader);
	err = err ?: describe(&t, tok_rows_open(t.file, from, t.input->end_row, &rows, &t.error));
	err = err ?: feed_rows(&t, rows);
	table_close(&t);
	return err;
}

int feed_stream(struct run *run)
{
	struct table t = { .run = run, .input = run->inputs };
	struct tok_rows *rows = NULL;
	int err = tok_rows_open_stream(run->options.stream, run->field, 0, &rows, &t.error);

	return describe(&t, err) ?: feed_rows(&t, rows);
}

/* Neighbouring shards ask for the same @offset, so no row is left out or done twice. */
static uint64_t row_at(const struct tok_row_group *groups, size_t nr, uint64_t offset)
{
	for (size_t i = 0; i < nr; i++)
		if (groups[i].nr_rows && groups[i].offset >= offset)
			return groups[i].first_row;
	return TOK_LAST_ROW;
}

int table_select_rows(struct run *run, struct reader *reader, struct input *input)
{
	const struct tok_row_group *groups = NULL;
	struct table t;
	size_t nr = 0;
	int err = table_open(&t, run, reader);

	err = err ?: describe(&t, tok_table_groups(t.file, &groups, &nr, &t.error));
	if (!err) {
		input->first_row = input->begin ? row_at(groups, nr, input->begin) : 0;
		if (input->end < input->size)
			input->end_row = row_at(groups, nr, input->end);
		if (input->first_row >= input->end_row)
			input->end = input->begin;
	}
	table_close(&t);
	return err;
}
