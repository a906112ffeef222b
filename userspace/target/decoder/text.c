// SPDX-License-Identifier: MIT
/* A gzip or zstd file, as chunks that end at cuts. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "decode.h"
#include "tokenizer/records.h"
#include "tokenizer/unpack.h"

/* What is decoded at a time in search of a cut. */
#define SEARCH_LEN	(32 * KiB)
#define USUAL_ROOM	(4 * CHUNK_SIZE)

/* The decoder reads far ahead, since the target answers only once it has taken every chunk. */
struct stored {
	uint64_t size;
	uint64_t offset;		/* of the byte after those in @buf */
	size_t taken, len;
	uint8_t buf[CHANNEL_MAX_READ];
};

/* The text that is decoded and not yet sent.  It begins at a cut. */
struct text {
	struct tok_unpacker *unpacker;
	struct tok_records records;
	uint8_t *data;
	size_t len, room;
	bool at_end;
};

static ssize_t read_stored(void *arg, void *buf, size_t len)
{
	struct stored *stored = arg;

	if (stored->taken == stored->len && stored->offset < stored->size) {
		stored->len = channel_read(stored->offset, stored->buf,
					   min_u64(stored->size - stored->offset, CHANNEL_MAX_READ));
		stored->offset += stored->len;
		stored->taken = 0;
	}
	len = min_u64(len, stored->len - stored->taken);
	memcpy(buf, stored->buf + stored->taken, len);
	stored->taken += len;
	return (ssize_t)len;
}

static int read_text(void *arg, uint64_t pos, void *buf, size_t len)
{
	const struct text *text = arg;

	memcpy(buf, text->data + pos, len);
	return 0;
}

static int resize(struct text *text, size_t room)
{
	uint8_t *data = realloc(text->data, room);

	if (!data)
		return -ENOMEM;
	text->data = data;
	text->room = room;
	return 0;
}

/* Decodes until there are @len bytes, or the text ends. */
static int fill(struct text *text, size_t len)
{
	if (len > text->room && resize(text, max_u64(len + len / 4, USUAL_ROOM)))
		return -ENOMEM;
	while (text->len < len && !text->at_end) {
		ssize_t n = tok_unpack(text->unpacker, text->data + text->len, len - text->len);

		if (n < 0)
			return n == -ENODATA ? -EBADMSG : (int)n;
		text->len += n;
		text->at_end = !n;
	}
	return 0;
}

static int discard(struct text *text, uint64_t len)
{
	while (len) {
		size_t step = min_u64(len, CHUNK_SIZE);
		int err = fill(text, step);

		if (err || text->len < step)
			return err ?: -EBADMSG;
		channel_tell(MESSAGE_SKIPPED, step, 0);
		text->len = 0;
		len -= step;
	}
	return 0;
}

/* Finds the first cut from CHUNK_SIZE on that has enough text after it to be certain. */
static int read_to_cut(struct text *text, uint64_t *cut)
{
	for (size_t from = CHUNK_SIZE; from <= CHANNEL_MAX_CHUNK; from = *cut) {
		int err = fill(text, from + SEARCH_LEN);
		size_t limit = text->len - TOK_CUT_CONTEXT;

		*cut = text->len;
		if (err || text->at_end)
			return err;
		text->records.len = text->len;
		err = tok_find_record(&text->records, from, limit, cut);
		if (err || *cut < limit)
			return err;
	}
	return -E2BIG;
}

static int send_next(struct text *text)
{
	uint64_t cut;
	int err = read_to_cut(text, &cut) ?: channel_send_chunk(text->data, cut);

	if (err)
		return err;
	text->len -= cut;
	memmove(text->data, text->data + cut, text->len);
	return text->room > USUAL_ROOM ? resize(text, USUAL_ROOM) : 0;
}

int decode_text(const struct decoder_task *task)
{
	static struct stored stored;
	const struct tok_packed packed = {
		.packing = task->codec == BPE_NVME_CODEC_GZIP ? TOK_PACKING_GZIP : TOK_PACKING_ZSTD,
		.read = read_stored,
		.arg = &stored,
	};
	struct text text = {
		.unpacker = tok_unpacker_new(&packed),
		.records = {
			.mode = task->record_mode,
			.key = task->key,
			.key_len = task->key_len,
			.read = read_text,
			.arg = &text,
		},
	};
	int err;

	stored.size = task->file_size;
	err = text.unpacker ? discard(&text, task->start) : -ENOMEM;
	while (!err && !text.at_end)
		err = send_next(&text);
	tok_unpacker_free(text.unpacker);
	free(text.data);
	return err;
}
