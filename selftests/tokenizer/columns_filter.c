// SPDX-License-Identifier: MIT
/*
 * Writes a column of the table on standard input as frames, for test_columns.py:
 *
 *   columns_filter FORMAT COLUMN FIRST END WORDS
 *
 * Standard error gets the row groups, and then the errno and message of any failure.  WORDS
 * may hold "pipe", "skip", "tabs" and "threads", as in struct tok_table_file; "flaky", which
 * fails the reads from the second on; and "confined", which leaves 64 MiB and no files to open.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "macros.h"
#include "tokenizer/columns.h"

static const char *words;
static uint64_t nr_read;

static ssize_t read_input(void *arg, uint64_t pos, void *buf, size_t len)
{
	ssize_t got;

	(void)arg;
	if (strstr(words, "pipe") && pos != nr_read)
		return -ESPIPE;
	if (strstr(words, "flaky") && nr_read)
		return -EREMOTEIO;
	got = pread(STDIN_FILENO, buf, len, pos);
	if (got < 0)
		return -errno;
	nr_read += got;
	return got;
}

/* A number from /proc/self/status, which is opened before it may be forbidden. */
static uint64_t status_of(const char *name)
{
	static FILE *status;
	char line[256];

	status = status ?: fopen("/proc/self/status", "r");
	rewind(status);
	while (fgets(line, sizeof(line), status))
		if (!strncmp(line, name, strlen(name)))
			return strtoull(line + strlen(name), NULL, 10);
	abort();
}

static int confine(struct tok_error *err)
{
	int ret = tok_columns_preload(err);
	rlim_t size = status_of("VmSize:") * KiB + 64 * MiB;

	if (setrlimit(RLIMIT_AS, &(struct rlimit){ size, size }) ||
	    setrlimit(RLIMIT_NOFILE, &(struct rlimit){}))
		abort();
	return ret;
}

static int write_rows(struct tok_table *table, uint64_t first, uint64_t end, struct tok_error *err)
{
	struct tok_frames frames = {};
	struct tok_rows *rows;
	int ret = tok_rows_open(table, first, end, &rows, err);

	if (ret)
		return ret;
	do {
		frames.len = 0;
		ret = tok_rows_read(rows, 64 * KiB, &frames, err);
		if (frames.len)
			fwrite(frames.data, 1, frames.len, stdout);
		if (tok_rows_position(rows) != first + frames.nr_rows)
			abort();
	} while (!ret && frames.len >= 64 * KiB);
	tok_rows_close(rows);
	free(frames.data);
	return ret;
}

int main(int argc, char **argv)
{
	struct tok_table_file file = { .read = read_input };
	const struct tok_row_group *groups;
	struct tok_table *table = NULL;
	struct tok_error err = {};
	struct stat input;
	size_t nr = 0;
	int ret;

	if (argc != 6 || fstat(STDIN_FILENO, &input))
		return 2;
	words = argv[5];
	file.format = strtol(argv[1], NULL, 10);
	file.column = argv[2];
	file.size = strstr(words, "pipe") ? TOK_SIZE_UNKNOWN : (uint64_t)input.st_size;
	file.skip_bad = strstr(words, "skip");
	file.delimiter = strstr(words, "tabs") ? '\t' : 0;
	file.threads = strstr(words, "threads") ? 4 : 0;

	ret = strstr(words, "confined") ? confine(&err) : 0;
	ret = ret ?: tok_table_open(&file, &table, &err);
	ret = ret ?: tok_table_groups(table, &groups, &nr, &err);
	for (size_t i = 0; i < nr; i++)
		fprintf(stderr, "%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 ",",
			groups[i].first_row, groups[i].nr_rows, groups[i].offset, groups[i].len);
	ret = ret ?: write_rows(table, strtoull(argv[3], NULL, 10), strtoull(argv[4], NULL, 10),
				&err);
	fprintf(stderr, "\n%" PRIu64 "\n%" PRIu64 "\n%d\n%s", nr_read, status_of("Threads:"), -ret,
		err.msg);
	tok_table_close(table);
	return 0;
}
