// SPDX-License-Identifier: MIT
/* Ids to bytes. */
#include <stdatomic.h>

#include "vocab.h"

#define COPY_SIZE	sizeof(struct tok_snippet)
/* Few texts have more bytes for each id. */
#define LIKELY_LEN	6

const void *tok_token_bytes(const struct tok_vocab *vocab, uint32_t id, size_t *len)
{
	const struct tok_model *model = &vocab->model;

	if (!model_has_id(model, id))
		return NULL;
	*len = model->token[id].len;
	return model->pool + model->token[id].offset;
}

static int compare_shown(const void *id, const void *shown)
{
	return (int)*(const uint32_t *)id - (int)((const struct tok_shown *)shown)->id;
}

static const uint8_t *decode_shown(const struct tok_model *model, struct tok_decoder *dec,
				   uint32_t id, size_t *len)
{
	const struct tok_shown *shown = bsearch(&id, model->decoding.shown,
						model->decoding.nr_shown, sizeof(*shown),
						compare_shown);
	const uint8_t *text = model->pool + shown->offset + 1;
	bool space = dec->owes_space;

	dec->owes_space = shown->flags & SHOWN_SPACE_AFTER;
	*len = dec->has_token ? space + shown->len : shown->first_len;
	return dec->has_token ? text - space : text + shown->len;
}

/* This decodes any id, and the snippets are a shortcut for it. */
static const void *decode_plainly(const struct tok_vocab *vocab, struct tok_decoder *dec,
				  uint32_t id, size_t *len)
{
	const struct tok_model *model = &vocab->model;
	const uint8_t *bytes = tok_token_bytes(vocab, id, len);
	size_t skip = 0, spaces;

	if (!bytes || (dec->skip_special && (vocab->traits[id] & TRAIT_SKIPPED))) {
		*len = 0;
		return id < max_size(model->nr_ids, model->declared.nr_ids) ? "" : NULL;
	}
	if (vocab->traits[id] & TRAIT_SHOWN)
		bytes = decode_shown(model, dec, id, len);
	else if (!dec->has_token && model->decoding.bare_first)
		skip = leading_spaces(bytes, *len);
	dec->has_token = true;
	if (!dec->in_text) {
		spaces = min_size(leading_spaces(bytes + skip, *len - skip),
				  model->decoding.strip - dec->nr_stripped);
		dec->nr_stripped += spaces;
		skip += spaces;
		dec->in_text = skip < *len;
	}
	*len -= skip;
	return bytes + skip;
}

/* Whether what a token decodes to can depend on the token before it. */
static bool spaces_tokens(const struct tok_decoding *decoding)
{
	for (uint32_t i = 0; i < decoding->nr_shown; i++)
		if (decoding->shown[i].flags & SHOWN_SPACE_AFTER)
			return true;
	return false;
}

static void fill_snippets(const struct tok_vocab *vocab, struct tok_snippet *snippets)
{
	const struct tok_decoding *decoding = &vocab->model.decoding;
	bool keeps_spaces = !decoding->strip && !decoding->bare_first;

	if (spaces_tokens(decoding))
		return;
	for (uint32_t id = 0; id < vocab->model.nr_ids; id++) {
		struct tok_decoder dec = { .skip_special = true, .has_token = true, .in_text = true };
		struct tok_snippet *snippet = &snippets[id];
		size_t len;
		const uint8_t *bytes = decode_plainly(vocab, &dec, id, &len);

		if (!len || len > sizeof(snippet->bytes))
			continue;
		memcpy(snippet->bytes, bytes, len);
		snippet->len = len;
		snippet->opens = !(vocab->traits[id] & TRAIT_SHOWN) && (keeps_spaces || *bytes != ' ');
	}
}

/* There is no lock, since a fork could leave it held.  At worst, two threads make the table. */
static noinline const struct tok_snippet *make_snippets(struct tok_vocab *vocab)
{
	size_t size = vocab->model.nr_ids * sizeof(struct tok_snippet);
	struct tok_snippet *theirs = NULL, *ours = tok_table_alloc(size);

	if (!ours)
		return NULL;
	fill_snippets(vocab, ours);
	if (atomic_compare_exchange_strong(&vocab->snippets, &theirs, ours))
		return ours;
	tok_table_free(ours, size);
	return theirs;
}

/* Returns NULL when out of memory.  Many programs never decode, so the table is made on demand. */
static inline const struct tok_snippet *get_snippets(const struct tok_vocab *vocab)
{
	return atomic_load_explicit(&vocab->snippets, memory_order_acquire) ?:
	       make_snippets((struct tok_vocab *)vocab);
}

const void *tok_decode(const struct tok_vocab *vocab, struct tok_decoder *dec, uint32_t id,
		       size_t *len)
{
	const struct tok_snippet *snippets = get_snippets(vocab);

	if (unlikely(!snippets || id >= vocab->model.nr_ids ||
		     !(dec->in_text ? snippets[id].len : snippets[id].opens)))
		return decode_plainly(vocab, dec, id, len);
	dec->has_token = true;
	dec->in_text = true;
	*len = snippets[id].len;
	return snippets[id].bytes;
}

/* Makes room for @more bytes, and for one more copy after them. */
static int reserve(struct tok_bytes *out, size_t more)
{
	size_t cap = out->cap + out->cap / 2 + more + COPY_SIZE;
	char *data;

	if (more + COPY_SIZE <= out->cap - out->len)
		return 0;
	data = cap > out->cap ? realloc(out->data, cap) : NULL;
	if (!data)
		return -ENOMEM;
	tok_advise_huge(data, cap);
	out->data = data;
	out->cap = cap;
	return 0;
}

/*
 * Appends snippets for as long as the ids have them and there is room, and returns how many.
 * Each is one copy of a fixed size, so no branch depends on a token's length.
 */
static size_t copy_snippets(const struct tok_vocab *vocab, const uint32_t *ids, size_t nr,
			    struct tok_bytes *out)
{
	const struct tok_snippet *snippets = get_snippets(vocab);
	size_t i, nr_ids = snippets ? vocab->model.nr_ids : 0;
	char *to = out->data + out->len;

	nr = min_size(nr, (out->cap - out->len - 1) / COPY_SIZE);
	for (i = 0; i < nr; i++) {
		/* A Python program can write to the array meanwhile, so each id is read once. */
		uint32_t id = __atomic_load_n(&ids[i], __ATOMIC_RELAXED);
		size_t len = likely(id < nr_ids) ? snippets[id].len : 0;

		if (unlikely(!len))
			break;
		memcpy(to, &snippets[id], COPY_SIZE);
		to += len;
	}
	out->len = to - out->data;
	return i;
}

ssize_t tok_decode_many(const struct tok_vocab *vocab, struct tok_decoder *dec, const uint32_t *ids,
			size_t nr, struct tok_bytes *out)
{
	size_t i, len;

	if (reserve(out, nr * LIKELY_LEN + COPY_SIZE))
		return -ENOMEM;
	for (i = 0; i < nr; i++) {
		const void *bytes;

		if (dec->in_text)
			i += copy_snippets(vocab, ids + i, nr - i, out);
		bytes = i < nr ? tok_decode(vocab, dec, ids[i], &len) : NULL;
		if (!bytes)
			break;
		if (reserve(out, len))
			return -ENOMEM;
		memcpy(out->data + out->len, bytes, len);
		out->len += len;
	}
	out->data[out->len] = '\0';
	return (ssize_t)i;
}
