// SPDX-License-Identifier: MIT
/* Buffered, sequential access to the files in PREFIX.partial. */
#include <string.h>

#include "../internal.h"
#include "buffered.h"

int appender_flush(struct appender *to)
{
	size_t len = to->used;

	to->used = 0;
	return partial_file_write(&to->file, to->buf, len, to->size - len);
}

int appender_add(struct appender *to, const void *data, size_t len)
{
	int err = 0;

	while (!err && len) {
		size_t part = min_u64(len, sizeof(to->buf) - to->used);

		memcpy(to->buf + to->used, data, part);
		to->used += part;
		to->size += part;
		to->dirty = true;
		data = (const char *)data + part;
		len -= part;
		if (to->used == sizeof(to->buf))
			err = appender_flush(to);
	}
	return err;
}

void appender_rewind(struct appender *to, uint64_t size)
{
	if (size >= to->size)
		return;
	to->used -= min_u64(to->used, to->size - size);
	to->size = size;
}

void cursor_seek(struct cursor *from, uint64_t pos, uint64_t len)
{
	from->pos = pos;
	from->end = pos + len;
	from->head = 0;
	from->tail = 0;
}

uint64_t cursor_left(const struct cursor *from)
{
	return from->end - from->pos + (from->tail - from->head);
}

static int refill(struct cursor *from)
{
	from->head = 0;
	from->tail = min_u64(from->size, from->end - from->pos);
	from->pos += from->tail;
	if (!from->tail)
		return partial_file_damaged(from->file);
	return partial_file_read(from->file, from->buf, from->tail, from->pos - from->tail);
}

int cursor_read(struct cursor *from, void *data, size_t len)
{
	while (len) {
		int err = from->head == from->tail ? refill(from) : 0;
		size_t part = min_u64(len, from->tail - from->head);

		if (err)
			return err;
		memcpy(data, from->buf + from->head, part);
		from->head += part;
		data = (char *)data + part;
		len -= part;
	}
	return 0;
}
