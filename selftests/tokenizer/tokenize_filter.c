// SPDX-License-Identifier: MIT
/*
 * The tokenizer as a filter, for the Python tests.
 *
 * Prints the fingerprint, nr_ids and the BOS on one line.  Then, for each
 * request (u32 flags, u32 length, text), writes a u32 count and the ids.  The
 * flags are those of tok_encode() and those below.  With TOK_PARTS, a u32 count and
 * each part (u32 offset, u32 markup) follow the text, and their starts follow the ids.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tokenizer/tokenizer.h"

#define NR_THREADS	3

enum {
	TOK_FLAGS	= 0xff,
	MODES		= TOK_SPECIAL | TOK_STRICT | TOK_PARTS,
	AT_CUTS	= 1 << 8,	/* encode the text between cuts separately */
	STREAMED	= 1 << 9,	/* on threads, and fail if MAX_SPAN bytes have no cut */
	DECODED		= 1 << 10,	/* in place of ids, the bytes that they decode to */
};

#define MAX_SPAN	3000

struct request {
	const struct tok_vocab *vocab;
	struct tok_encoder *enc[NR_THREADS];
	unsigned int flags;
	char *text;
	size_t len;
	size_t nr_read;
	struct tok_part *part;
	size_t nr_parts;
	struct tok_ids ids;
};

static void append(struct tok_ids *ids, uint32_t id)
{
	if (ids->nr == ids->cap) {
		ids->cap = 2 * ids->cap + 16;
		ids->id = reallocarray(ids->id, ids->cap, sizeof(id));
	}
	if (!ids->id)
		errx(3, "out of memory");
	ids->id[ids->nr++] = id;
}

/* The cut must also be found from only the TOK_CUT_CONTEXT bytes on each side of it. */
static void check_cut_context(const struct request *rq, size_t cut)
{
	size_t low = cut - MIN(cut, TOK_CUT_CONTEXT);
	size_t high = MIN(cut + 1 + TOK_CUT_CONTEXT, rq->len);
	unsigned int flags = (rq->flags & MODES) | TOK_AT_SEAMS | (low ? TOK_FROM_CUT : 0) |
			     (high < rq->len ? TOK_TO_CUT : 0);

	if (tok_find_cut(rq->vocab, rq->text + low, high - low, cut - low, flags) != cut - low)
		errx(3, "the cut at %zu depends on more than its context", cut);
}

/* Encodes the text from one cut to another, with the parts that reach into it. */
static int encode_range(struct request *rq, size_t from, size_t to)
{
	unsigned int flags = rq->flags | (from ? TOK_FROM_CUT : 0) |
			     (to < rq->len ? TOK_TO_CUT : 0);
	size_t first = 0, nr = 0, nr_ids = rq->ids.nr;
	struct tok_part *local;
	int ret;

	if (!(flags & TOK_PARTS))
		return tok_encode(rq->enc[0], rq->text + from, to - from, flags, &rq->ids);

	local = calloc(rq->nr_parts + 1, sizeof(*local));
	if (!local)
		errx(3, "out of memory");
	while (first + 1 < rq->nr_parts && rq->part[first + 1].offset < from)
		first++;
	for (size_t i = first; i < rq->nr_parts && (rq->part[i].offset < to || to == rq->len); i++)
		local[nr++] = (struct tok_part){ MAX(rq->part[i].offset, from) - from,
						 rq->part[i].markup, SIZE_MAX };
	ret = tok_encode_parts(rq->enc[0], rq->text + from, to - from, local, nr,
			       flags & ~TOK_PARTS, &rq->ids);
	for (size_t i = 0; i < nr; i++)
		if (rq->part[first + i].offset >= from)
			rq->part[first + i].start = nr_ids + local[i].start;
	free(local);
	return ret;
}

static int encode_at_cuts(struct request *rq)
{
	size_t at = 0;
	int ret;

	do {
		size_t to = tok_find_cut(rq->vocab, rq->text, rq->len, at + 1,
					 (rq->flags & MODES) | TOK_AT_SEAMS);

		if (to == TOK_NO_CUT)
			to = rq->len;
		else
			check_cut_context(rq, to);
		ret = encode_range(rq, at, to);
		at = to;
	} while (!ret && at < rq->len);
	return ret;
}

static ssize_t read_text(void *arg, void *buf, size_t len)
{
	struct request *rq = arg;

	len = MIN(len, rq->len - rq->nr_read);
	memcpy(buf, rq->text + rq->nr_read, len);
	rq->nr_read += len;
	return (ssize_t)len;
}

static int write_ids(void *arg, const uint32_t *ids, size_t nr)
{
	struct request *rq = arg;

	for (size_t i = 0; i < nr; i++)
		append(&rq->ids, ids[i]);
	return 0;
}

static int encode(struct request *rq, unsigned int how)
{
	const struct tok_stream stream = { read_text, write_ids, rq, rq->flags, MAX_SPAN, NULL };

	if (how & AT_CUTS)
		return encode_at_cuts(rq);
	if (how & STREAMED)
		return tok_encode_stream(rq->enc, NR_THREADS, &stream);
	return encode_range(rq, 0, rq->len);
}

static void decode(struct request *rq)
{
	struct tok_decoder dec = { 0 };
	struct tok_ids out = { 0 };

	for (size_t i = 0, len; i < rq->ids.nr; i++) {
		const uint8_t *bytes = tok_decode(rq->vocab, &dec, rq->ids.id[i], &len);

		if (!bytes)
			errx(3, "id %u does not decode", rq->ids.id[i]);
		for (size_t k = 0; k < len; k++)
			append(&out, bytes[k]);
	}
	free(rq->ids.id);
	rq->ids = out;
}

static uint32_t read_u32(void)
{
	uint32_t value;

	if (fread(&value, sizeof(value), 1, stdin) != 1)
		errx(3, "the request ends early");
	return value;
}

static void read_parts(struct request *rq)
{
	rq->nr_parts = read_u32();
	rq->part = calloc(rq->nr_parts + 1, sizeof(*rq->part));
	if (!rq->part)
		errx(3, "out of memory");
	for (size_t i = 0; i < rq->nr_parts; i++) {
		rq->part[i].offset = read_u32();
		rq->part[i].markup = read_u32();
	}
}

static void serve(struct request rq, unsigned int how, size_t len)
{
	uint32_t nr;
	int ret;

	/* Allocate the exact size, so that the sanitizer sees a read past the end. */
	rq.text = malloc(len ? len : 1);
	rq.len = len;
	rq.flags = how & TOK_FLAGS;
	if (!rq.text || fread(rq.text, 1, len, stdin) != len)
		errx(3, "cannot read %zu bytes", len);
	if (how & TOK_PARTS)
		read_parts(&rq);
	ret = encode(&rq, how);
	if (ret)
		errx(3, "cannot encode %zu bytes: %s", len, strerror(-ret));
	if (how & DECODED)
		decode(&rq);
	for (size_t i = 0; i < rq.nr_parts; i++)
		append(&rq.ids, rq.part[i].start);
	nr = rq.ids.nr;
	if (fwrite(&nr, sizeof(nr), 1, stdout) != 1 ||
	    (nr && fwrite(rq.ids.id, sizeof(*rq.ids.id), nr, stdout) != nr))
		err(3, "write");
	free(rq.ids.id);
	free(rq.part);
	free(rq.text);
}

int main(int argc, char **argv)
{
	const struct tok_vocab_info *info;
	struct request rq = { 0 };
	struct tok_vocab *vocab;
	struct tok_error error;
	uint32_t head[2];

	if (argc != 2)
		errx(2, "usage: tokenize_filter VOCAB < REQUESTS");
	if (tok_vocab_load(argv[1], &vocab, &error))
		errx(1, "%s", error.msg);
	rq.vocab = vocab;
	for (int i = 0; i < NR_THREADS; i++) {
		rq.enc[i] = tok_encoder_new(vocab);
		if (!rq.enc[i])
			errx(3, "out of memory");
	}

	info = tok_vocab_info(vocab);
	for (int i = 0; i < TOK_FINGERPRINT_SIZE; i++)
		printf("%02x", info->fingerprint[i]);
	printf(" %u %u\n", info->nr_ids, info->bos);
	while (fread(head, sizeof(head), 1, stdin) == 1)
		serve(rq, head[0], head[1]);

	for (int i = 0; i < NR_THREADS; i++)
		tok_encoder_free(rq.enc[i]);
	tok_vocab_free(vocab);
	return 0;
}
