// SPDX-License-Identifier: MIT
/*
 * The record scanner as a filter, for test_records.py.
 *
 * Each request is a struct request, the key and the text.  The answer is a line with each id
 * and, after a record's ids, "@POSITION,KIND,COUNT;".  A sequence that is not the record's last
 * ends with "+COUNT/".  A "|" marks a cut, and "=" the errno.
 */
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tokenizer/records.h"

struct request {
	uint32_t mode;
	uint32_t flags;
	uint32_t before;
	uint32_t after;
	uint32_t max_span;
	uint32_t part;		/* if not 0, divide at the first cut in each so many bytes */
	uint32_t fail_at;	/* if not 0, the callback that fails */
	uint32_t change_to;	/* if not 0, the value of each byte on a second read */
	uint32_t sequences;
	uint32_t key_len;
	uint32_t len;
};

/* The text from @base on. */
struct view {
	const struct request *rq;
	const uint8_t *text;
	uint64_t base;
	uint64_t len;
	uint64_t seen;
	uint32_t calls;
};

static int count_call(struct view *view)
{
	return ++view->calls == view->rq->fail_at ? -ENOLINK : 0;
}

static int read_text(void *arg, uint64_t pos, void *buf, size_t len)
{
	struct view *view = arg;

	if (pos > view->len || len > view->len - pos)
		errx(3, "a read of %zu bytes at %" PRIu64 " is out of bounds", len, pos);
	if (view->rq->change_to && pos < view->seen)
		memset(buf, (int)view->rq->change_to, len);
	else
		memcpy(buf, view->text + view->base + pos, len);
	view->seen = MAX(view->seen, pos + len);
	return count_call(view);
}

static int print_ids(void *arg, const uint32_t *ids, size_t nr)
{
	for (size_t i = 0; i < nr; i++)
		printf("%u ", ids[i]);
	return count_call(arg);
}

static int print_sequence(void *arg, uint64_t nr_ids)
{
	printf("+%" PRIu64 "/", nr_ids);
	return count_call(arg);
}

static int print_record(void *arg, uint64_t pos, enum tok_record_kind kind, uint64_t nr_ids)
{
	printf("@%" PRIu64 ",%d,%" PRIu64 ";", pos, kind, nr_ids);
	return count_call(arg);
}

/* Finds the cut from only the bytes around it, and checks it against the whole text. */
static uint64_t find_cut(const struct tok_records *whole, uint64_t from, uint64_t limit)
{
	struct view view = *(struct view *)whole->arg;
	struct tok_records window = *whole;
	uint64_t cut, expected;

	if (whole->mode == TOK_RECORD_FRAMED)
		return tok_find_record(whole, from, limit, &cut) ? limit : cut;
	view.base = from - MIN(from, TOK_CUT_CONTEXT);
	view.len = MIN(limit + TOK_CUT_CONTEXT, whole->len) - view.base;
	window.len = view.len;
	window.arg = &view;
	if (tok_find_record(&window, from - view.base, limit - view.base, &cut) ||
	    tok_find_record(whole, from, limit, &expected) || view.base + cut != expected)
		errx(3, "the cut after %" PRIu64 " depends on more than its context", from);
	return expected;
}

static int encode(struct tok_encoder *enc, const struct tok_records *records, uint64_t part)
{
	uint64_t start = 0;

	for (uint64_t from = 0; part && from < records->len; from += part) {
		uint64_t limit = MIN(from + part, records->len);
		uint64_t cut = find_cut(records, from, limit);
		int ret;

		if (cut == limit)
			continue;
		ret = tok_encode_records(enc, records, start, cut);
		if (ret)
			return ret;
		putchar('|');
		start = cut;
	}
	return tok_encode_records(enc, records, start, records->len);
}

/* Allocates the exact size, so that the sanitizer sees a read past the end. */
static uint8_t *receive(size_t len)
{
	uint8_t *buf = malloc(MAX(len, 1));

	if (!buf || fread(buf, 1, len, stdin) != len)
		errx(3, "cannot read %zu bytes", len);
	return buf;
}

static void serve(struct tok_encoder *enc, const struct request *rq)
{
	uint8_t *key = receive(rq->key_len), *text = receive(rq->len);
	struct view view = { .rq = rq, .text = text, .len = rq->len };
	const struct tok_records records = {
		.mode = rq->mode,
		.key = key,
		.key_len = rq->key_len,
		.flags = rq->flags,
		.before = rq->before,
		.after = rq->after,
		.sequences = rq->sequences,
		.max_span = rq->max_span,
		.len = rq->len,
		.read = read_text,
		.write = print_ids,
		.sequence = print_sequence,
		.record = print_record,
		.arg = &view,
	};

	printf("=%d\n", -encode(enc, &records, rq->part));
	free(key);
	free(text);
}

int main(int argc, char **argv)
{
	struct tok_encoder *enc;
	struct tok_vocab *vocab;
	struct tok_error error;
	struct request rq;

	if (argc != 2)
		errx(2, "usage: records_filter VOCAB < REQUESTS");
	if (tok_vocab_load(argv[1], &vocab, &error))
		errx(1, "%s", error.msg);
	enc = tok_encoder_new(vocab);
	if (!enc)
		errx(3, "out of memory");
	while (fread(&rq, sizeof(rq), 1, stdin) == 1)
		serve(enc, &rq);
	tok_encoder_free(enc);
	tok_vocab_free(vocab);
	return 0;
}
