/* SPDX-License-Identifier: MIT */
/* What the code behind columns.h shares with the Arrow plug-in, which is written in C++. */
#ifndef BPE_TOKENIZER_COLUMNS_PLUGIN_H
#define BPE_TOKENIZER_COLUMNS_PLUGIN_H

#include <errno.h>
#include <stdlib.h>

#include "columns.h"
#include "records.h"

/*
 * The plug-in's only symbol.  The two sides are installed separately, so change the number
 * with any change to these structures, to those of columns.h, or to the layout of a frame.
 */
#define TOK_PLUGIN		bpe_arrow_plugin_1
#define TOK_PLUGIN_SYMBOL	"bpe_arrow_plugin_1"

/**
 * struct tok_cursor - a place in the rows of a table or a stream
 * @next: adds one row to @frames and returns 1, or returns 0 at the end, or fails
 * @close: frees the cursor
 * @row: the number of the next row.  The cursor's maker sets it, and its user advances it.
 * @offset: as tok_rows_offset()
 */
struct tok_cursor {
	int (*next)(struct tok_cursor *cursor, struct tok_frames *frames, struct tok_error *err);
	void (*close)(struct tok_cursor *cursor);
	uint64_t row;
	uint64_t offset;
};

/**
 * struct tok_table - an open file
 * @seek: makes a cursor that is at @row or before it
 * @close: frees the table
 * @groups: as tok_table_groups()
 * @nr_groups: how many
 */
struct tok_table {
	int (*seek)(struct tok_table *table, uint64_t row, struct tok_cursor **cursor,
		    struct tok_error *err);
	void (*close)(struct tok_table *table);
	const struct tok_row_group *groups;
	size_t nr_groups;
};

struct tok_plugin {
	int (*open)(const struct tok_table_file *file, struct tok_table **table,
		    struct tok_error *err);
};

/* Adds a frame of @len bytes.  A list starts empty, and tok_frames_end_list() completes it. */
static inline int tok_frames_add(struct tok_frames *frames, enum tok_frame_kind kind,
				 const void *text, size_t len)
{
	size_t need = frames->len + TOK_FRAME_HEADER + len;

	if (need > frames->room) {
		size_t room = need + frames->len / 2;
		uint8_t *data = (uint8_t *)realloc(frames->data, room);

		if (!data)
			return -ENOMEM;
		frames->data = data;
		frames->room = room;
	}
	tok_put_frame(frames->data + frames->len, kind, len);
	if (len)
		memcpy(frames->data + frames->len + TOK_FRAME_HEADER, text, len);
	frames->len = need;
	frames->text_len += len;
	return 0;
}

/* Makes the list whose frame is at @start hold all the frames that follow it. */
static inline void tok_frames_end_list(struct tok_frames *frames, size_t start)
{
	tok_put_frame(frames->data + start, TOK_FRAME_LIST, frames->len - start - TOK_FRAME_HEADER);
}

#endif /* BPE_TOKENIZER_COLUMNS_PLUGIN_H */
