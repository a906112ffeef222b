/* SPDX-License-Identifier: MIT */
/* The folder PREFIX.partial, which holds all that is unfinished. */
#ifndef BPE_CORPUS_PARTIAL_H
#define BPE_CORPUS_PARTIAL_H

#include <fcntl.h>
#include <limits.h>

#include "format.h"

#define PARTIAL_ENDING		".partial"
#define CHECKPOINT_NAME		"bpe.checkpoint"
#define NEW_CHECKPOINT_NAME	"bpe.checkpoint.new"
#define READ_FLAGS		(O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)

/* A name within one folder. */
struct name {
	char s[NAME_MAX + 1];
};

/**
 * struct partial - the locked folder
 * @prefix: of the output
 * @base: its last component
 * @path: of the folder, for messages
 * @parent: the folder of the final names
 * @dir: the folder itself
 * @lock: the file whose flock() makes it ours
 * @new_files: some names in it may not be durable yet
 */
struct partial {
	char prefix[PATH_MAX];
	const char *base;
	char path[PATH_MAX];
	int parent;
	int dir;
	int lock;
	bool new_files;
};

int partial_open(struct partial *partial, const char *prefix);
/* Also removes the folder, unless it has a checkpoint or a file that is not ours. */
void partial_close(struct partial *partial);

/* Also returns true if the name cannot be checked. */
bool partial_has(const struct partial *partial, const char *name);
struct name partial_name(const struct layout *layout, uint32_t file);
/* Describes @err, which came from trying to @verb a file in the folder. */
int partial_fail(const struct partial *partial, int err, const char *verb, const char *name);
int partial_sync(struct partial *partial);
int partial_sync_parent(const struct partial *partial);
/* Removes the files of ids from number @first on. */
int partial_trim(const struct partial *partial, uint32_t first);
/* Removes the checkpoint and all that it describes. */
int partial_clear(struct partial *partial);

/* A file in the folder, with what a message needs.  @fd is -1 unless it is open. */
struct partial_file {
	const struct partial *partial;
	struct name name;
	int fd;
};

/* Opens it for reading and writing, and makes it if need be. */
int partial_file_open(struct partial *partial, const char *name, struct partial_file *file);
/* Opens a new file that is gone once it is closed. */
int partial_file_temporary(struct partial *partial, struct partial_file *file);
void partial_file_close(struct partial_file *file);
int partial_file_read(const struct partial_file *file, void *buf, size_t len, uint64_t pos);
int partial_file_write(const struct partial_file *file, const void *buf, size_t len, uint64_t pos);
/* Describes @err, if it is one, as partial_fail() does. */
int partial_file_result(const struct partial_file *file, int err, const char *verb);
int partial_file_damaged(const struct partial_file *file);

/* Calls @fn for each name in @dir, which lies at or above @path, until one call fails. */
int for_each_name(int dir, const char *path, int (*fn)(const void *arg, const char *name),
		  const void *arg);

#endif /* BPE_CORPUS_PARTIAL_H */
