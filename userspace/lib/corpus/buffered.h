/* SPDX-License-Identifier: MIT */
/* Buffered, sequential access to the files in PREFIX.partial.  Failures name the file. */
#ifndef BPE_CORPUS_BUFFERED_H
#define BPE_CORPUS_BUFFERED_H

#include "partial.h"

#define BUFFER_SIZE	65536

/**
 * struct appender - adds bytes to a file
 * @file: the file
 * @size: where the next byte goes.  The file may hold stale bytes beyond it.
 * @used: how many of the last bytes are still in @buf
 * @dirty: some bytes may not be durable yet
 * @buf: the buffer
 */
struct appender {
	struct partial_file file;
	uint64_t size;
	size_t used;
	bool dirty;
	char buf[BUFFER_SIZE];
};

int appender_add(struct appender *to, const void *data, size_t len);
int appender_flush(struct appender *to);
/* Takes back the bytes from @size on. */
void appender_rewind(struct appender *to, uint64_t size);

/**
 * struct cursor - reads a range of a file
 * @file: the file
 * @pos: of the first byte that @buf has not received yet
 * @end: of the range
 * @buf: the buffer
 * @size: its capacity
 * @head: the bytes of @buf from here on are unread
 * @tail: and end here
 */
struct cursor {
	const struct partial_file *file;
	uint64_t pos;
	uint64_t end;
	char *buf;
	size_t size;
	size_t head;
	size_t tail;
};

void cursor_seek(struct cursor *from, uint64_t pos, uint64_t len);
uint64_t cursor_left(const struct cursor *from);
/* To read past the end of the range means that the file is damaged. */
int cursor_read(struct cursor *from, void *data, size_t len);

#endif /* BPE_CORPUS_BUFFERED_H */
