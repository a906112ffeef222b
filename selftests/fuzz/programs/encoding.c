// SPDX-License-Identifier: MIT
/* The encoder's promises, for any vocabulary and any text. */
#include "fuzz.h"
#include "tokenizer/encode/encode.h"
#include "tokenizer/split/pretok_stage.h"

#define MAX_THREADS	2

struct trial {
	const struct tok_vocab *vocab;
	struct tok_encoder *enc[MAX_THREADS];
	struct input text;
	unsigned int flags;
	struct tok_ids want;		/* of one pass */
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

	for (uint32_t i = 0; i < model->nr_added; i++) {
		const struct tok_added *added = &model->added[i];
		const struct tok_token *token = &model->token[added->id];

		if (added->len != token->len ||
		    memcmp(model->pool + added->offset, model->pool + token->offset, token->len))
			return true;
		/* The space that the model puts after an added token is decoded too. */
		if (model->prefix == TOK_PREFIX_ALWAYS)
			return true;
	}
	return false;
}

/* Whether the model itself may change the text, or lose some of it. */
static bool text_may_change(const struct tok_vocab *vocab, struct input text)
{
	const struct tok_model *model = &vocab->model;
	unsigned int flags = vocab->pass[PASS_RAW].flags | vocab->pass[PASS_NORMALIZED].flags;

	for (unsigned int i = 0; i < model->nr_steps; i++)
		if (model->step[i].behavior == TOK_SPLIT_REMOVED)
			return true;
	if (model->forms || model->suffix_len || model->decoding.nr_shown ||
	    model->decoding.bare_first ||
	    model->decoding.strip != (model_marks(model) && model->prefix))
		return true;
	return model->nfc || model->lossy || (flags & (TOK_ADDED_LSTRIP | TOK_ADDED_RSTRIP)) ||
	       model->prefix == TOK_PREFIX_MISSING || model->prefix == TOK_PREFIX_FIRST ||
	       (model->chars && tok_find_mark(text.data, text.data + text.len));
}

static void check_decoding(const struct trial *t)
{
	const struct tok_model *model = &t->vocab->model;
	bool exact = !ids_are_ambiguous(t->vocab) && !text_may_change(t->vocab, t->text);
	size_t first = 0, end = t->want.nr, len;
	struct tok_decoder dec = { 0 };
	struct input rest = t->text;

	if (model->bos != TOK_NO_ID && !(t->flags & TOK_NO_BOS)) {
		first = 1 + model->after_bos.nr;
		REQUIRE(first <= end && t->want.id[0] == model->bos);
	}
	if (model->eos != TOK_NO_ID && !(t->flags & TOK_NO_BOS)) {
		REQUIRE(end - first > model->after_eos.nr);
		end -= 1 + model->after_eos.nr;
		REQUIRE(t->want.id[end] == model->eos);
	}
	for (size_t i = first; i < end; i++) {
		const void *bytes = tok_decode(t->vocab, &dec, t->want.id[i], &len);

		REQUIRE(bytes);
		if (!exact)
			continue;
		REQUIRE(starts_with(rest, bytes, len));
		rest = (struct input){ rest.data + len, rest.len - len };
	}
	REQUIRE(!exact || !rest.len);
}

static void check_splitter(const struct tok_pattern *pattern, enum tok_isa isa, struct input text)
{
	const uint8_t *p = text.data, *end = p + text.len;
	uint16_t ends[SPLIT_MAX_ENDS];

	while (p < end) {
		const uint8_t *slice = p;
		size_t nr = tok_split(pattern, isa, p, end - p, ends);

		for (size_t i = 0; i < max_size(nr, 1); i++) {
			p = pattern->match(pattern, p, end);
			REQUIRE(!nr || p == slice + ends[i]);
		}
	}
}

static void check_splitters(const struct trial *t)
{
	const struct tok_pretok *pretok = t->vocab->pretok;

	for (unsigned int i = 0; i < pretok->nr_stages; i++)
		for (enum tok_isa isa = TOK_ISA_PLAIN; isa <= tok_best_isa(); isa++)
			if (pretok->stage[i].pattern)
				check_splitter(pretok->stage[i].pattern, isa, t->text);
}

static void check_warm_cache(struct trial *t)
{
	struct tok_ids got = { 0 };

	REQUIRE(!tok_encode(t->enc[0], t->text.data, t->text.len, t->flags, &got));
	require_wanted(t, &got);
}

/* A search from @from that sees only the context around @cut must find that cut too. */
static void check_cut_context(const struct trial *t, size_t from, size_t cut)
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
			check_cut_context(t, start + 1, cut);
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
	const struct tok_stream stream = { read_some, compare_ids, t, t->flags, max_span, NULL };
	int ret = tok_encode_stream(t->enc, nr_threads, &stream);

	/* A stream sees nothing before a cut, so in text that is normalized it may find more. */
	if (max_span && t->longest > max_span)
		REQUIRE(ret == -E2BIG || (!ret && model_rewrites(&t->vocab->model)));
	else
		REQUIRE(!ret);
	REQUIRE(ret || t->nr_written == t->want.nr);
}

void check_encoding(const struct tok_vocab *vocab, struct input text, unsigned int flags,
		    size_t max_span, unsigned int nr_threads)
{
	struct trial t = { .vocab = vocab, .text = text, .flags = flags };
	int ret;

	REQUIRE(nr_threads && nr_threads <= MAX_THREADS);
	for (unsigned int i = 0; i < nr_threads; i++) {
		t.enc[i] = tok_encoder_new(vocab);
		REQUIRE(t.enc[i]);
	}
	ret = tok_encode(t.enc[0], text.data, text.len, flags, &t.want);
	/* A vocabulary's own pattern may backtrack too much. */
	REQUIRE(!ret || ret == -E2BIG || (ret == -EILSEQ && vocab->model.lossy));
	if (!ret) {
		check_decoding(&t);
		check_splitters(&t);
		check_warm_cache(&t);
		check_cuts(&t);
		check_stream(&t, max_span, nr_threads);
	}

	free(t.want.id);
	for (unsigned int i = 0; i < nr_threads; i++)
		tok_encoder_free(t.enc[i]);
}
