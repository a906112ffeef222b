// SPDX-License-Identifier: MIT
/* A text that cannot be read by position, as parts that end at cuts. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "run.h"

/* What is read at a time in search of a cut. */
#define SEARCH_LEN	(16 * KiB)
/* A longer record goes to a file. */
#define MAX_HELD	(4 * MiB)

/* The next part starts at @from of the text: with @spooled bytes in @spool, and then @data. */
struct chunker {
	struct run *run;
	struct reader *reader;
	uint64_t from;
	int spool;
	uint64_t spooled;
	uint8_t *data;
	size_t len;
	size_t cap;
	uint64_t lines;		/* LFs in all that has been read, unless it is JSON lines */
	bool eof;
	bool cut_short;		/* reading ended in a stretch that is over the limit */
};

static int reserve(struct chunker *c, size_t len)
{
	size_t cap = len + len / 4;
	uint8_t *data;

	if (len <= c->cap)
		return 0;
	data = realloc(c->data, cap);
	if (!data)
		return fail_no_memory();
	c->data = data;
	c->cap = cap;
	return 0;
}

/* Counts the @len bytes that were just put after those held. */
static void append(struct chunker *c, size_t len)
{
	if (c->reader->mode != BPE_NVME_RECORD_JSONL)
		c->lines += lines_in(c->data + c->len, len);
	c->len += len;
}

static int fill(struct chunker *c, size_t len)
{
	ssize_t n;

	if (c->eof || c->len >= len)
		return 0;
	n = reserve(c, len) ?: unpacker_read(c->reader->unpacker, c->data + c->len, len - c->len);
	if (n < 0)
		return (int)n;
	append(c, n);
	c->eof = c->len < len;
	return 0;
}

static void drop(struct chunker *c, size_t len)
{
	c->len -= len;
	memmove(c->data, c->data + len, c->len);
}

static int discard(struct chunker *c, uint64_t len)
{
	while (len) {
		size_t n = min_u64(len, MiB);
		int err = fill(c, n);

		if (err)
			return err;
		if (c->len < n)
			return fail_changed(c->reader->input);
		drop(c, n);
		len -= n;
	}
	return 0;
}

static int spool(struct chunker *c, size_t len)
{
	int err;

	if (c->spool < 0)
		c->spool = output_temporary(c->run->output);
	err = c->spool < 0 ? c->spool : write_all(c->spool, c->data, len, (off_t)c->spooled);
	if (err)
		return fail_errno(err, "%s: cannot keep a long record beside the output",
				  input_name(c->reader->input));
	c->spooled += len;
	drop(c, len);
	return 0;
}

static int read_held(void *arg, uint64_t pos, void *buf, size_t len)
{
	const struct chunker *c = arg;

	memcpy(buf, c->data + pos, len);
	return 0;
}

/* The first cut from @from on that has enough text after it to be certain, or TOK_NO_CUT. */
static size_t find_cut(struct chunker *c, size_t from)
{
	struct tok_records records = run_records(c->run, c->reader->mode);
	uint64_t cut, limit = c->len - TOK_CUT_CONTEXT;

	records.flags |= TOK_FROM_CUT | TOK_TO_CUT;
	records.len = c->len;
	records.read = read_held;
	records.arg = c;
	if (tok_find_boundary(c->run->vocab, &records, from, limit, &cut) || cut == limit)
		return TOK_NO_CUT;
	return cut;
}

/* A whole file is one document, so with a stretch over the limit none of the rest is needed. */
static bool is_past_limit(const struct chunker *c)
{
	return c->reader->mode == BPE_NVME_RECORD_NONE &&
	       c->len > pool_part_len(c->run->pool) + c->run->options.max_uncut + TOK_CUT_CONTEXT;
}

static int read_to_cut(struct chunker *c, size_t *cut)
{
	for (size_t from = pool_part_len(c->run->pool);; from = c->len - TOK_CUT_CONTEXT) {
		int err = fill(c, from + SEARCH_LEN);

		if (err)
			return err;
		*cut = c->eof ? c->len : find_cut(c, from);
		if (*cut == TOK_NO_CUT && is_past_limit(c)) {
			c->cut_short = true;
			c->eof = true;
			*cut = c->len;
		}
		if (*cut != TOK_NO_CUT)
			return 0;
		if (c->reader->mode != BPE_NVME_RECORD_NONE && c->len > MAX_HELD)
			err = spool(c, c->len - 2UL * TOK_CUT_CONTEXT);
		if (err)
			return err;
	}
}

/* The part gets the buffer, so only what follows the cut is copied. */
static int take_text(struct chunker *c, size_t cut, struct part *part)
{
	size_t rest = c->len - cut;
	uint8_t *data;

	if (c->spool >= 0) {
		int err = spool(c, cut);

		if (err)
			return err;
		*part = (struct part){ .fd = c->spool, .len = c->spooled };
		c->spool = -1;
		c->spooled = 0;
		return 0;
	}
	data = malloc(rest + 1);
	if (!data)
		return fail_no_memory();
	memcpy(data, c->data + cut, rest);
	*part = (struct part){ .data = c->data, .fd = -1, .len = cut };
	c->data = data;
	c->len = rest;
	c->cap = rest;
	return 0;
}

static int feed_chunk(struct chunker *c)
{
	uint64_t lines_before = c->lines - lines_in(c->data, c->len);
	struct part part = { 0 };
	size_t cut = 0;
	int err = read_to_cut(c, &cut) ?: take_text(c, cut, &part);

	if (err)
		return err;
	part.lines_before = lines_before;
	part.cut_short = c->cut_short;
	part.step = (struct step){
		.mode = c->reader->mode,
		.from = c->from,
		.to = c->from + part.len,
		.stored = unpacker_consumed(c->reader->unpacker),
		.last = c->eof,
	};
	if (c->cut_short)
		part.step.stored = MAX(part.step.stored, c->reader->input->size);
	/* The pool frees the text.  NOLINTNEXTLINE(clang-analyzer-unix.Malloc) */
	c->from = part.step.to;
	return pool_add(c->run->pool, &part);
}

/* A pipe's writer would fail if the rest of a document that is skipped were left unread. */
static int drain(struct chunker *c)
{
	ssize_t n = reserve(c, MiB) ?: 1;

	while (n > 0)
		n = unpacker_read(c->reader->unpacker, c->data, MiB);
	return (int)n;
}

int feed_chunks(struct run *run, struct reader *reader, uint64_t from)
{
	struct chunker c = { .run = run, .reader = reader, .from = from, .spool = -1 };
	int err;

	c.data = malloc(HEAD_SIZE);
	if (!c.data)
		return fail_no_memory();
	c.cap = HEAD_SIZE;
	reader_read_ahead(reader);
	memcpy(c.data, reader->head, reader->head_len);
	append(&c, reader->head_len);
	err = discard(&c, reader->bom + from);
	while (!err) {
		err = feed_chunk(&c);
		if (c.eof)
			break;
	}
	if (!err && c.cut_short && reader->input->is_pipe &&
	    (run->options.flags & BPE_CORPUS_SKIP_BAD))
		err = drain(&c);
	if (c.spool >= 0)
		close(c.spool);
	free(c.data);
	return err;
}
