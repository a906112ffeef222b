// SPDX-License-Identifier: MIT
/* The encoder's promises, for any vocabulary and any text. */
#include "fuzz.h"
#include "tokenizer/encode.h"

#define MAX_THREADS	2

struct trial {
	const struct tok_vocab *vocab;
	struct tok_encoder *enc[MAX_THREADS];
	struct input text;
	unsigned int flags;
	struct tok_ids want;		/* of one pass, with the plain splitter */
	size_t longest;			/* stretch between two cuts */
	size_t nr_read, nr_written;
};

static void require_wanted(const struct trial *t, struct tok_ids *got)
{
	REQUIRE(got->nr == t->want.nr);
	REQUIRE(!got->nr || !memcmp(got->id, t->want.id, got->nr * sizeof(*got->id)));
	free(got->id);
}

static bool starts_with(struct input text, const void *bytes, size_t len)
{
	return len <= text.len && !memcmp(text.data, bytes, len);
}

/*
 * An added token may share the id of a word that is spelled like it: "\u00e9" has
 * that of the byte 0xe9.  Then the id stands for two texts, as in the reference.
 */
static bool ids_are_ambiguous(const struct tok_vocab *vocab)
{
	const struct tok_model *model = &vocab->model;

	for (uint32_t i = 0; i < model->nr_added; i++)
		if (model->added[i].len != model->token[model->added[i].id].len)
			return true;
	return false;
}

static void check_decoding(const struct trial *t)
{
	uint32_t bos = tok_vocab_info(t->vocab)->bos;
	bool exact = !ids_are_ambiguous(t->vocab);
	struct input rest = t->text;
	size_t i = 0, len;

	if (bos != TOK_NO_ID && !(t->flags & TOK_NO_BOS))
		REQUIRE(t->want.nr && t->want.id[i++] == bos);
	for (; i < t->want.nr; i++) {
		const void *bytes = tok_token_bytes(t->vocab, t->want.id[i], &len);

		REQUIRE(bytes && len);
		if (!exact)
			continue;
		REQUIRE(starts_with(rest, bytes, len));
		rest = (struct input){ rest.data + len, rest.len - len };
	}
	REQUIRE(!exact || !rest.len);
}

/* These passes also find the cache warm. */
static void check_splitters(struct trial *t)
{
	for (enum tok_isa isa = TOK_ISA_PLAIN; isa <= tok_best_isa(); isa++) {
		struct tok_ids got = { 0 };

		t->enc[0]->isa = isa;
		REQUIRE(!tok_encode(t->enc[0], t->text.data, t->text.len, t->flags, &got));
		require_wanted(t, &got);
	}
}

/* One who sees only the context around @cut, and from @from on, must find that cut too. */
static void check_window(const struct trial *t, size_t from, size_t cut)
{
	size_t low = from - min_size(from, TOK_CUT_CONTEXT);
	size_t high = min_size(cut + 1 + TOK_CUT_CONTEXT, t->text.len);
	unsigned int flags = (t->flags & TOK_SPECIAL) | (low ? TOK_FROM_CUT : 0) |
			     (high < t->text.len ? TOK_TO_CUT : 0);

	REQUIRE(tok_find_cut(t->vocab, t->text.data + low, high - low, from - low, flags) ==
		cut - low);
}

static void check_cuts(struct trial *t)
{
	struct tok_ids got = { 0 };
	size_t start = 0;

	do {
		size_t cut = tok_find_cut(t->vocab, t->text.data, t->text.len, start + 1,
					  t->flags & TOK_SPECIAL);
		unsigned int flags = t->flags | (start ? TOK_FROM_CUT : 0);

		if (cut == TOK_NO_CUT) {
			cut = t->text.len;
		} else {
			REQUIRE(cut > start && cut < t->text.len);
			check_window(t, start + 1, cut);
			flags |= TOK_TO_CUT;
		}
		REQUIRE(!tok_encode(t->enc[0], t->text.data + start, cut - start, flags, &got));
		t->longest = max_size(t->longest, cut - start);
		start = cut;
	} while (start < t->text.len);
	require_wanted(t, &got);
}

/* Short reads, whose lengths the text chooses. */
static ssize_t read_some(void *arg, void *buf, size_t len)
{
	struct trial *t = arg;
	const uint8_t *next = t->text.data + t->nr_read;

	len = min_size(len, t->text.len - t->nr_read);
	if (len)
		len = min_size(len, 1 + *next);
	memcpy(buf, next, len);
	t->nr_read += len;
	return (ssize_t)len;
}

static int compare_ids(void *arg, const uint32_t *ids, size_t nr)
{
	struct trial *t = arg;

	REQUIRE(nr <= t->want.nr - t->nr_written);
	REQUIRE(!memcmp(ids, t->want.id + t->nr_written, nr * sizeof(*ids)));
	t->nr_written += nr;
	return 0;
}

static void check_stream(struct trial *t, size_t max_span, unsigned int nr_threads)
{
	const struct tok_stream stream = { read_some, compare_ids, t, t->flags, max_span };
	int ret = tok_encode_stream(t->enc, nr_threads, &stream);

	REQUIRE(ret == (max_span && t->longest > max_span ? -E2BIG : 0));
	REQUIRE(ret || t->nr_written == t->want.nr);
}

void check_encoding(const struct tok_vocab *vocab, struct input text, unsigned int flags,
		    size_t max_span, unsigned int nr_threads)
{
	struct trial t = { .vocab = vocab, .text = text, .flags = flags };

	REQUIRE(nr_threads && nr_threads <= MAX_THREADS);
	for (unsigned int i = 0; i < nr_threads; i++) {
		t.enc[i] = tok_encoder_new(vocab);
		REQUIRE(t.enc[i]);
	}
	t.enc[0]->isa = TOK_ISA_PLAIN;
	REQUIRE(!tok_encode(t.enc[0], text.data, text.len, flags, &t.want));

	check_decoding(&t);
	check_splitters(&t);
	check_cuts(&t);
	check_stream(&t, max_span, nr_threads);

	free(t.want.id);
	for (unsigned int i = 0; i < nr_threads; i++)
		tok_encoder_free(t.enc[i]);
}
