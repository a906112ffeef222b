// SPDX-License-Identifier: MIT
/* Ids back to bytes. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

/* Tokens are looked up this many at a time, so that their memory accesses overlap. */
#define BATCH		256
/* Few texts have more bytes for each id. */
#define LIKELY_LEN	6

struct text {
	char *data;
	size_t len;
	size_t cap;
};

/* Makes room for @more bytes and a NUL. */
static int reserve(struct text *text, size_t more)
{
	size_t cap = text->cap + text->cap / 2 + more + 1;
	char *data;

	if (more < text->cap - text->len)
		return 0;
	data = cap > text->cap ? realloc(text->data, cap) : NULL;
	if (!data)
		return fail_no_memory();
	text->data = data;
	text->cap = cap;
	return 0;
}

/* Appends the ids from index @from up to @to, which are at most BATCH. */
static int append(const struct tok_vocab *vocab, struct tok_decoder *dec, const uint32_t *ids,
		  size_t from, size_t to, struct text *text)
{
	size_t len[BATCH], total = 0;
	const void *bytes[BATCH];
	char *end;
	int err;

	for (size_t i = 0; i < to - from; i++) {
		bytes[i] = tok_decode(vocab, dec, ids[from + i], &len[i]);
		if (!bytes[i])
			return fail(-ERANGE, "id %u, at index %zu, is not in the vocabulary",
				    ids[from + i], from + i);
		__builtin_prefetch(bytes[i]);
		total += len[i];
	}
	err = reserve(text, total);
	if (err)
		return err;
	end = text->data + text->len;
	for (size_t i = 0; i < to - from; i++)
		end = mempcpy(end, bytes[i], len[i]);
	text->len += total;
	return 0;
}

int bpe_decode(const struct bpe_context *ctx, const uint32_t *ids, size_t nr_ids,
	       unsigned int flags, char **text, size_t *len)
{
	struct tok_decoder dec = { .skip_special = flags & BPE_DECODE_SKIP_SPECIAL };
	struct text out = {};
	int err;

	if ((!ids && nr_ids) || !text || !len)
		return fail(-EINVAL, "bpe_decode() was passed a null pointer");
	*text = NULL;
	*len = 0;
	if (flags & ~BPE_DECODE_SKIP_SPECIAL)
		return fail(-EINVAL, "unknown flags %#x", flags);
	err = need_vocab(ctx);
	if (err)
		return err;
	out.cap = nr_ids * LIKELY_LEN + 1;
	out.data = malloc(out.cap);
	if (!out.data)
		return fail_no_memory();
	for (size_t i = 0; i < nr_ids && !err; i += BATCH)
		err = append(ctx->vocab, &dec, ids, i, min_u64(i + BATCH, nr_ids), &out);
	if (err) {
		free(out.data);
		return err;
	}
	out.data[out.len] = '\0';
	*text = out.data;
	*len = out.len;
	return 0;
}
