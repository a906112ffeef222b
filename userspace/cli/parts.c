// SPDX-License-Identifier: MIT
/* The PART arguments of bpe prompt: parsing them, and opening the files that they name. */
#include <errno.h>
#include <inttypes.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "parts.h"

/* Descriptors kept free for the vocabulary, the output and the module. */
#define SPARE_FDS	16

int parts_init(struct parts *parts, size_t max)
{
	*parts = (struct parts){
		.part = calloc(max, sizeof(*parts->part)),
		.file = calloc(max, sizeof(*parts->file)),
		.inputs = calloc(max, sizeof(*parts->inputs)),
	};
	return parts->part && parts->file && parts->inputs ? 0 : failure("out of memory");
}

void parts_free(struct parts *parts)
{
	for (size_t i = 0; i < parts->nr; i++) {
		free(parts->file[i].path);
		free(parts->file[i].text);
	}
	for (size_t i = 0; i < parts->nr_inputs; i++)
		close(parts->inputs[i].fd);
	free(parts->part);
	free(parts->file);
	free(parts->inputs);
}

/* Returns the length of PATH.  The numbers follow the last two colons, so PATH may hold more. */
static size_t parse_range(const char *arg, struct bpe_part *part)
{
	const char *second = strrchr(arg, ':');
	const char *first = second ? memrchr(arg, ':', second - arg) : NULL;

	if (!first || first == arg || parse_number(first + 1, INT64_MAX, &part->offset) != second ||
	    parse_number(second + 1, INT64_MAX, &part->len) != arg + strlen(arg))
		usage_error("--range takes PATH:OFFSET:LENGTH, in bytes, such as book.txt:0:2048, not '%s'",
			    arg);
	return first - arg;
}

int parts_add(struct parts *parts, enum part_option option, const char *arg, bool optional)
{
	struct part_file *file = &parts->file[parts->nr];
	struct bpe_part *part = &parts->part[parts->nr++];

	part->size = sizeof(*part);
	part->flags = optional ? BPE_PART_OPTIONAL : 0;
	if (option == PART_MARKUP || option == PART_TEXT) {
		part->kind = option == PART_MARKUP ? BPE_PART_MARKUP : BPE_PART_TEXT;
		part->text = arg;
		part->len = strlen(arg);
		return 0;
	}
	part->kind = BPE_PART_RANGE;
	file->whole = option == PART_FILE;
	file->path = file->whole ? strdup(arg) : strndup(arg, parse_range(arg, part));
	return file->path ? 0 : failure("out of memory");
}

static __attribute__((format(printf, 3, 4)))
int part_failure(const struct parts *parts, size_t i, const char *fmt, ...)
{
	const char *path = parts->file[i].path;
	char cause[512];
	va_list args;

	va_start(args, fmt);
	vsnprintf(cause, sizeof(cause), fmt, args);
	va_end(args);
	return failure("part %zu: %s: %s", i, input_name(path), cause);
}

/* Returns how many files the parts may have open. */
static uint64_t raise_file_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return UINT64_MAX;
	limit.rlim_cur = limit.rlim_max;
	if (setrlimit(RLIMIT_NOFILE, &limit))
		getrlimit(RLIMIT_NOFILE, &limit);
	return limit.rlim_cur > 2 * SPARE_FDS ? limit.rlim_cur - SPARE_FDS : limit.rlim_cur / 2;
}

static int read_stream(struct parts *parts, size_t i, int fd)
{
	struct part_file *file = &parts->file[i];
	struct bpe_part *part = &parts->part[i];
	ssize_t len = input_read_all(fd, BPE_PROMPT_MAX_LEN, &file->text);

	if (len == -EFBIG)
		return part_failure(parts, i, "a prompt holds at most %u bytes", BPE_PROMPT_MAX_LEN);
	if (len < 0)
		return part_failure(parts, i, "%s", strerror((int)-len));
	part->len = len;
	part->kind = BPE_PART_TEXT;
	part->text = file->text;
	return 0;
}

/* Files in /proc and /sys are regular, but have no blocks, and their sizes mean nothing. */
static int use_whole_file(struct parts *parts, size_t i, int fd)
{
	struct bpe_part *part = &parts->part[i];
	struct stat st;
	off_t position;

	if (fstat(fd, &st) || !S_ISREG(st.st_mode) || !st.st_blocks)
		return read_stream(parts, i, fd);
	/* Standard input starts where the program before this one left it. */
	position = lseek(fd, 0, SEEK_CUR);
	part->fd = fd;
	part->offset = position < 0 ? 0 : position < st.st_size ? position : st.st_size;
	part->len = BPE_TO_END;
	return 0;
}

/* Reports a failure of libbpe, which knows no paths but begins with "part N: " if it can. */
int parts_failure(const struct parts *parts, const char *message)
{
	const char *end = NULL;
	uint64_t i;

	if (!strncmp(message, "part ", 5))
		end = parse_number(message + 5, parts->nr - 1, &i);
	if (end && !strncmp(end, ": ", 2) && parts->file[i].path)
		return part_failure(parts, i, "%s", end + 2);
	return failure("%s", message);
}

/* Opens the file of part @i as the next input. */
static int open_input(struct parts *parts, size_t i, uint64_t max_files)
{
	struct part_file *file = &parts->file[i];
	struct stat st;

	if (parts->nr_inputs >= max_files)
		return part_failure(parts, i,
				    "the prompt names more than %" PRIu64 " files; raise the limit with 'ulimit -n'",
				    max_files);
	/* Opening a FIFO would wait for its writer, only for the range to be refused. */
	if (!file->whole && strcmp(file->path, "-") && !stat(file->path, &st) &&
	    S_ISFIFO(st.st_mode))
		return part_failure(parts, i, "a range must lie in a regular file; use --file");
	file->fd = input_fd(file->path);
	if (file->fd < 0)
		return part_failure(parts, i, "%s", strerror(errno));
	parts->inputs[parts->nr_inputs++] = (struct input){ input_name(file->path), file->fd };
	return 0;
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp(((const struct part_file *)a)->path, ((const struct part_file *)b)->path);
}

/* @tree has the file of the first part that named each path. */
static int open_part(struct parts *parts, size_t i, void **tree, uint64_t max_files)
{
	struct part_file *file = &parts->file[i], **first = tsearch(file, tree, compare_paths);
	struct bpe_part *part = &parts->part[i];
	uint32_t flags = part->flags;

	if (!first)
		return failure("out of memory");
	if (*first == file && open_input(parts, i, max_files))
		return EXIT_FAILURE;
	if (!file->whole) {
		part->fd = (*first)->fd;
	} else if ((*first)->whole_part) {
		/* A stream can be read only once. */
		*part = *(*first)->whole_part;
		part->flags = flags;
	} else {
		(*first)->whole_part = part;
		return use_whole_file(parts, i, (*first)->fd);
	}
	return 0;
}

static void keep_file(void *file)
{
	(void)file;
}

/* Opens each distinct path once, and reads those that are streams. */
int parts_open(struct parts *parts)
{
	uint64_t max_files = raise_file_limit();
	void *tree = NULL;
	int status = 0;

	for (size_t i = 0; !status && i < parts->nr; i++)
		if (parts->file[i].path)
			status = open_part(parts, i, &tree, max_files);
	tdestroy(tree, keep_file);
	return status;
}
