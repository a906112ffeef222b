/* SPDX-License-Identifier: MIT */
/*
 * One column of a table, as framed records (TOK_RECORD_FRAMED), one for each row.
 * The table is a Parquet, Arrow IPC or CSV file, which the Arrow plug-in reads, or an
 * ArrowArrayStream, which needs no plug-in.  The device and the host both use this.
 *
 * Functions return 0 or a negative errno, and describe every failure in @err, without
 * the file's name:
 *   -ENOPKG   the plug-in is not installed
 *   -EBADMSG  the file is damaged, or the column is missing or does not hold text
 *   -ENOMEM, or whatever the file's read function or the stream failed with
 */
#ifndef BPE_TOKENIZER_COLUMNS_H
#define BPE_TOKENIZER_COLUMNS_H

#include "tokenizer.h"

#define TOK_SIZE_UNKNOWN	UINT64_MAX
#define TOK_LAST_ROW		UINT64_MAX

/*
 * The plug-in reports only an errno and a message, so these words identify two kinds of -EBADMSG.
 * The first begins its message.  Only the second is a failure that @skip_bad would avoid.
 */
#define TOK_NO_COLUMN		"there is no column"
#define TOK_RAGGED_ROW		", but the header has "

struct ArrowArrayStream;
struct tok_table;
struct tok_rows;

enum tok_table_format {
	TOK_TABLE_PARQUET = 1,
	/* An Arrow IPC file or stream, as its first bytes say. */
	TOK_TABLE_ARROW = 2,
	/* The header shows whether commas, tabs, semicolons or bars divide the fields. */
	TOK_TABLE_CSV = 3,
};

/**
 * struct tok_table_file - a file that holds a table
 * @format: what it is
 * @column: the name of the column to read
 * @size: its length, or TOK_SIZE_UNKNOWN for a pipe or a compressed file.  @read is then
 *	called for each byte once, in order, from position 0.  Parquet and an Arrow
 *	IPC file, unlike a stream, need the length.
 * @skip_bad: a row of CSV with the wrong number of fields is a null, and not a failure
 * @delimiter: for CSV, the one to try first, as the file's name suggests; or 0
 * @threads: how many threads tokenize the rows.  If they are many, Parquet is decompressed
 *	on threads too.  With 0 none is started.
 * @read: fills @buf from @pos, and returns @len, or less at the end, or a negative errno.
 *	It is called only from within the functions below, on their thread.
 * @arg: passed to @read
 */
struct tok_table_file {
	enum tok_table_format format;
	const char *column;
	uint64_t size;
	bool skip_bad;
	char delimiter;
	unsigned int threads;
	ssize_t (*read)(void *arg, uint64_t pos, void *buf, size_t len);
	void *arg;
};

/**
 * struct tok_row_group - a row group of Parquet, or a record batch of Arrow
 * @first_row: counted from 0 in the file
 * @nr_rows: may be 0
 * @offset: where in the file reading it begins; for Parquet that is the named column
 * @len: the bytes from @offset that reading it may need
 */
struct tok_row_group {
	uint64_t first_row;
	uint64_t nr_rows;
	uint64_t offset;
	uint64_t len;
};

/**
 * struct tok_frames - whole rows as framed records.  Start with zeros, and free() @data.
 * @data: the records, from malloc()
 * @len: their bytes
 * @room: the bytes allocated
 * @nr_rows: how many rows they are
 * @text_len: the bytes of the strings alone
 */
struct tok_frames {
	uint8_t *data;
	size_t len;
	size_t room;
	uint64_t nr_rows;
	uint64_t text_len;
};

/*
 * Loads the plug-in, for a process that has one thread and is about to close a sandbox.
 * Afterwards nothing here opens a file, starts a thread or reserves unused address space.
 * It changes the environment.  Others need not call it: tok_table_open() loads on demand.
 */
int tok_columns_preload(struct tok_error *err);

/* Reads the file's schema or header, and checks the column.  It copies @file. */
int tok_table_open(const struct tok_table_file *file, struct tok_table **table,
		   struct tok_error *err);
/* Close the table's readers first.  @table may be NULL. */
void tok_table_close(struct tok_table *table);

/*
 * The row groups in order, which last as long as the table.  CSV and a file of unknown
 * size have none, and cannot be divided.
 */
int tok_table_groups(struct tok_table *table, const struct tok_row_group **groups, size_t *nr,
		     struct tok_error *err);

/*
 * Opens a reader of the rows from @first up to but not including @end, which may be
 * TOK_LAST_ROW.  It starts at the row group that holds @first.  A table with row groups
 * may have several readers, each on a thread of its own; any other has one in all.
 */
int tok_rows_open(struct tok_table *table, uint64_t first, uint64_t end, struct tok_rows **rows,
		  struct tok_error *err);

/*
 * Opens a reader of @column of a stream of record batches, or of a stream of bare strings
 * or lists, from row @first on.  The caller releases @stream after tok_rows_close().
 */
int tok_rows_open_stream(struct ArrowArrayStream *stream, const char *column, uint64_t first,
			 struct tok_rows **rows, struct tok_error *err);

/*
 * Adds rows to @frames until @frames->len reaches @len, which the last row may exceed.
 * So @frames->len is less than @len only at the end.  After a failure @frames has the whole
 * rows before it, and the reader can only be closed.
 */
int tok_rows_read(struct tok_rows *rows, size_t len, struct tok_frames *frames,
		  struct tok_error *err);
/* The number of the next row. */
uint64_t tok_rows_position(const struct tok_rows *rows);
/* About how far into the file the rows so far reach, for showing progress; 0 for a stream. */
uint64_t tok_rows_offset(const struct tok_rows *rows);
/* @rows may be NULL. */
void tok_rows_close(struct tok_rows *rows);

#endif /* BPE_TOKENIZER_COLUMNS_H */
