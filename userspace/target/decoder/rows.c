// SPDX-License-Identifier: MIT
/* One column of a Parquet file, as chunks of framed records. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "decode.h"
#include "tokenizer/columns.h"

static ssize_t read_stored(void *arg, uint64_t pos, void *buf, size_t len)
{
	const struct tok_table_file *file = arg;

	len = min_u64(len, file->size - min_u64(pos, file->size));
	for (size_t done = 0; done < len;)
		done += channel_read(pos + done, (char *)buf + done, len - done);
	return (ssize_t)len;
}

static int check_start(struct tok_table *table, uint64_t start, struct tok_error *why)
{
	const struct tok_row_group *groups;
	size_t nr;
	int err = tok_table_groups(table, &groups, &nr, why);

	if (err)
		return err;
	return start > (nr ? groups[nr - 1].first_row + groups[nr - 1].nr_rows : 0) ? -EBADMSG : 0;
}

static int send_rows(struct tok_rows *rows, struct tok_error *why)
{
	struct tok_frames frames;
	int err;

	do {
		frames = (struct tok_frames){ 0 };
		err = tok_rows_read(rows, CHUNK_SIZE, &frames, why) ?:
		      channel_send_chunk(frames.data, frames.len);
		free(frames.data);
	} while (!err && frames.len >= CHUNK_SIZE);
	return err;
}

int decode_rows(const struct decoder_task *task)
{
	char column[BPE_NVME_MAX_KEY + 1] = "";
	struct tok_table_file file = {
		.format = TOK_TABLE_PARQUET,
		.column = column,
		.size = task->file_size,
		.read = read_stored,
		.arg = &file,
	};
	struct tok_table *table = NULL;
	struct tok_rows *rows = NULL;
	struct tok_error why;
	int err;

	memcpy(column, task->key, task->key_len);
	if (strlen(column) != task->key_len)
		return -EBADMSG;
	err = tok_table_open(&file, &table, &why) ?: check_start(table, task->start, &why);
	if (!err && task->start < task->stop)
		err = tok_rows_open(table, task->start, task->stop, &rows, &why) ?:
		      send_rows(rows, &why);
	tok_rows_close(rows);
	tok_table_close(table);
	return err;
}
