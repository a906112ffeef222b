/* SPDX-License-Identifier: MIT */
/* A vocabulary file, read from its start and only as far as is asked.  It may be a pipe. */
#ifndef BPE_TOK_SOURCE_H
#define BPE_TOK_SOURCE_H

#include <sys/stat.h>

#include "json.h"

/* A file of any format is held to the limit of the JSON parser, which relies on that. */
#define SOURCE_MAX	JSON_MAX_SIZE

/**
 * struct tok_source - an open file
 * @fd: its descriptor, or -1 if the file is in memory
 * @bytes: all of a file that is in memory
 * @st: its status when it was opened
 * @size: the size of a regular file, or else SIZE_MAX
 * @text: the first @len bytes and a NUL.  It moves when more is read.
 * @len: bytes held
 * @no_mapping: tok_source_image() must copy it
 */
struct tok_source {
	int fd;
	const char *bytes;
	struct stat st;
	size_t size;
	char *text;
	size_t len;
	bool no_mapping;
};

/* All of a file, read-only and aligned to a cache line. */
struct tok_image {
	void *data;
	size_t size;
	bool mapped;
};

/* Call tok_source_close() even after a failure. */
int tok_source_open(struct tok_source *src, const char *path, struct tok_error *err);
/* @data must outlive @src, but nothing that is read from @src points into it. */
void tok_source_open_bytes(struct tok_source *src, const void *data, size_t size);
void tok_source_close(struct tok_source *src);

/* Reads until @want bytes are held or the file ends. */
int tok_source_fill(struct tok_source *src, size_t want, struct tok_error *err);
int tok_source_fill_all(struct tok_source *src, struct tok_error *err);

/* Maps the file, or failing that reads it.  @image outlives @src. */
int tok_source_image(struct tok_source *src, struct tok_image *image, struct tok_error *err);
void tok_image_release(struct tok_image *image);

/* How long the UTF-8 byte order mark is, if there is one. */
size_t tok_source_bom(const struct tok_source *src);

/* Returns -@code. */
int tok_fail_errno(struct tok_error *err, int code);

/* Puts @path before the message.  If both do not fit, the start of the path is dropped. */
void tok_error_prefix(struct tok_error *err, const char *path);

#endif /* BPE_TOK_SOURCE_H */
