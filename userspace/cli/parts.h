/* SPDX-License-Identifier: MIT */
/* The PART arguments of bpe prompt. */
#ifndef BPE_CLI_PARTS_H
#define BPE_CLI_PARTS_H

#include <bpe/prompt.h>

#include "cli.h"

/* These are also the values that getopt_long() returns for the options. */
enum part_option {
	PART_MARKUP = 256,
	PART_TEXT,
	PART_FILE,
	PART_RANGE,
};

/* The file that a part names. */
struct part_file {
	char *path;		/* NULL for --markup and --text */
	bool whole;		/* --file, and not --range */
	char *text;		/* a stream's bytes, if this part read them */
	/* Only for the first part that names the path: */
	int fd;
	const struct bpe_part *whole_part;	/* the first --file with this path, or NULL */
};

/* Each array has room for every argument of the command. */
struct parts {
	struct bpe_part *part;
	struct part_file *file;	/* one for each part */
	size_t nr;
	struct input *inputs;	/* one for each distinct path */
	size_t nr_inputs;
};

int parts_init(struct parts *parts, size_t max);
int parts_add(struct parts *parts, enum part_option option, const char *arg, bool optional);
int parts_open(struct parts *parts);
int parts_failure(const struct parts *parts, const char *message);
void parts_free(struct parts *parts);

#endif /* BPE_CLI_PARTS_H */
