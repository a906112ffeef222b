// SPDX-License-Identifier: MIT
#include "records_reader.h"

static void set_bytes(struct tok_reader *rd, size_t len)
{
	rd->p = rd->buf;
	rd->end = rd->buf + len;
	memset(rd->buf + len, '\n', READER_PAD);
}

void tok_reader_seek(struct tok_reader *rd, uint64_t pos)
{
	rd->next = pos;
	rd->buf = rd->area;
	set_bytes(rd, 0);
}

void tok_reader_move(struct tok_reader *rd, uint64_t pos)
{
	if (pos <= rd->next && rd->next - pos <= (size_t)(rd->end - rd->buf))
		rd->p = rd->end - (rd->next - pos);
	else
		tok_reader_seek(rd, pos);
}

void tok_reader_slide(struct tok_reader *rd)
{
	const struct tok_records *records = rd->records;
	size_t kept = reader_left(rd), len = rd->size - kept;
	int ret;

	if (reader_is_last(rd))
		return;
	len += -(records->stored_at + rd->next + len) & (rd->block - 1);
	if (len > rd->limit - rd->next)
		len = rd->limit - rd->next;
	rd->buf = rd->area + (-((uintptr_t)rd->area + kept) & (rd->block - 1));
	memmove(rd->buf, rd->p, kept);
	ret = records->read(records->arg, rd->next, rd->buf + kept, len);
	if (ret < 0) {
		rd->err = ret;
		len = 0;
	}
	rd->next += len;
	set_bytes(rd, kept + len);
}

bool tok_reader_next_line(struct tok_reader *rd)
{
	for (;;) {
		const uint8_t *lf = memchr(rd->p, '\n', reader_left(rd));

		rd->p = lf ? lf + 1 : rd->end;
		if (lf || reader_is_last(rd))
			return lf;
		tok_reader_slide(rd);
	}
}
