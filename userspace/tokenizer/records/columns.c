// SPDX-License-Identifier: MIT
/* A range of rows, read in pieces from the cursor of a file or a stream. */
#include "tokenizer/base/util.h"
#include "tokenizer/records/columns_stream.h"

struct tok_rows {
	struct tok_cursor *cursor;
	uint64_t first;
	uint64_t end;
};

void tok_table_close(struct tok_table *table)
{
	if (table)
		table->close(table);
}

int tok_table_groups(struct tok_table *table, const struct tok_row_group **groups, size_t *nr,
		     struct tok_error *err)
{
	(void)err;
	*groups = table->groups;
	*nr = table->nr_groups;
	return 0;
}

/* Takes over @cursor, even if it fails. */
static int rows_new(struct tok_cursor *cursor, uint64_t first, uint64_t end,
		    struct tok_rows **rows, struct tok_error *err)
{
	*rows = malloc(sizeof(**rows));
	if (!*rows) {
		cursor->close(cursor);
		return tok_fail(err, -ENOMEM, "out of memory");
	}
	**rows = (struct tok_rows){ .cursor = cursor, .first = first, .end = end };
	return 0;
}

int tok_rows_open(struct tok_table *table, uint64_t first, uint64_t end, struct tok_rows **rows,
		  struct tok_error *err)
{
	struct tok_cursor *cursor;
	int ret = table->seek(table, first, &cursor, err);

	return ret ?: rows_new(cursor, first, end, rows, err);
}

int tok_rows_open_stream(struct ArrowArrayStream *stream, const char *column, uint64_t first,
			 struct tok_rows **rows, struct tok_error *err)
{
	struct tok_cursor *cursor;
	int ret = tok_stream_cursor(stream, column, &cursor, err);

	return ret ?: rows_new(cursor, first, TOK_LAST_ROW, rows, err);
}

int tok_rows_read(struct tok_rows *rows, size_t len, struct tok_frames *frames,
		  struct tok_error *err)
{
	struct tok_cursor *cursor = rows->cursor;

	while (frames->len < len && tok_rows_position(rows) < rows->end) {
		struct tok_frames before = *frames;
		int ret = cursor->next(cursor, frames, err);

		if (ret > 0 && cursor->row++ >= rows->first) {
			frames->nr_rows++;
			continue;
		}
		/* The row is incomplete, or it lies before the first that is wanted. */
		frames->len = before.len;
		frames->text_len = before.text_len;
		if (ret <= 0)
			return ret;
	}
	return 0;
}

uint64_t tok_rows_position(const struct tok_rows *rows)
{
	return max_u64(rows->cursor->row, rows->first);
}

uint64_t tok_rows_offset(const struct tok_rows *rows)
{
	return rows->cursor->offset;
}

void tok_rows_close(struct tok_rows *rows)
{
	if (rows)
		rows->cursor->close(rows->cursor);
	free(rows);
}
