// SPDX-License-Identifier: MIT
/* Random vocabularies: every shortcut of merging must give the ids that the list of merges does. */
#include <kselftest_harness.h>

#undef ARRAY_SIZE
#include "tokenizer/vocab/batch.h"
#include "tokenizer/vocab/vocab.h"

#define NR_MERGES	80
#define NR_LOOSE_WORDS	12
#define MAX_CHARS	900
#define MAX_BYTES	(MAX_CHARS * UTF8_MAX + 1)

/* They share bytes, so that merges of their parts meet.  The first NR_LETTERS have three bytes. */
static const char *const chars[] = {
	"\xe4\xb8\xb0", "\xe4\xb8\xb8", "\xe4\xb0\xb8", "\xe5\xb0\xb0", "\xe5\xb8\xb0",
	"a", " ", "\xd0\xb0", "\xd0\xb8", "\xf0\xb0\xb8\xb0", "\xb8", "\xe4", "\xe3\x80\x82",
};

#define NR_LETTERS	5
/* No merge has these letters.  Every vocabulary has a word of three OTHER. */
#define ONE		"\xe6\x96\x87"
#define OTHER		"\xe7\xad\x97"

/* It has only letters, or else mostly letters. */
static size_t random_text(unsigned int *seed, size_t nr_chars, uint8_t *text)
{
	size_t choices = rand_r(seed) % 2 ? NR_LETTERS : ARRAY_SIZE(chars);
	char *end = (char *)text;

	while (nr_chars--)
		end = stpcpy(end, chars[rand_r(seed) % choices]);
	return end - (char *)text;
}

static uint32_t add_word(struct tok_model *model, const uint8_t *bytes, size_t len,
			 uint32_t *next_id)
{
	struct tok_error error;

	if (word_id(model, bytes, len) == TOK_NO_ID &&
	    tok_model_add_token(model, (*next_id)++, bytes, len, TOK_TOKEN_WORD, &error))
		abort();
	return word_id(model, bytes, len);
}

/* Joins two tokens that stand side by side somewhere in a random text, if there are any. */
static void add_merge(struct tok_model *model, unsigned int *seed, uint32_t *next_id)
{
	uint8_t text[4 * UTF8_MAX + 1];
	size_t all = random_text(seed, 4, text), at = rand_r(seed) % 4 ? 0 : rand_r(seed) % all;
	size_t left = 1 + rand_r(seed) % 6, len = left + 1 + rand_r(seed) % 3;
	struct tok_merge merge;

	if (at + len > all)
		return;
	merge.left = word_id(model, text + at, left);
	merge.right = word_id(model, text + at + left, len - left);
	if (merge.left == TOK_NO_ID || merge.right == TOK_NO_ID)
		return;
	merge.id = add_word(model, text + at, len, next_id);
	model->merge[model->nr_merges++] = merge;
}

static int compare_ids(const void *pa, const void *pb)
{
	const struct tok_merge *a = pa, *b = pb;

	return (int)a->id - (int)b->id;
}

struct sample {
	struct tok_vocab *vocab;
	struct tok_merge merge[NR_MERGES];
	uint32_t nr_merges;
};

/*
 * Some merges are listed twice, and they may be in the order of their ids or far from it.
 * A few words have no merge, so that only ignore_merges gives them.
 */
static void make_sample(struct sample *s, unsigned int *seed)
{
	const struct tok_model_size size = { 256 + NR_MERGES + NR_LOOSE_WORDS, 4096, NR_MERGES, 0 };
	struct tok_vocab *vocab = calloc(1, sizeof(*vocab));
	struct tok_model *model = &vocab->model;
	uint8_t text[2 * UTF8_MAX + 1];
	struct tok_error error;
	uint32_t next_id = 0;

	if (!vocab || tok_model_alloc(model, &size, &error) ||
	    tok_model_add_step(model, BYTE_LEVEL_REGEX, TOK_SPLIT_ISOLATED, false, &error))
		abort();
	model->ignore_merges = rand_r(seed) % 2;
	while (next_id < 256)
		add_word(model, &(uint8_t){ next_id }, 1, &next_id);
	s->nr_merges = 5 + rand_r(seed) % (NR_MERGES - 5);
	while (model->nr_merges < s->nr_merges)
		add_merge(model, seed, &next_id);
	if (rand_r(seed) % 2)
		qsort(model->merge, s->nr_merges, sizeof(*model->merge), compare_ids);
	for (int swaps = rand_r(seed) % 2 * (rand_r(seed) % 8); swaps; swaps--) {
		struct tok_merge *a = &model->merge[rand_r(seed) % s->nr_merges], was = *a;
		struct tok_merge *b = &model->merge[rand_r(seed) % s->nr_merges];

		*a = *b;
		*b = was;
	}
	for (int nr = rand_r(seed) % NR_LOOSE_WORDS; nr; nr--)
		add_word(model, text, random_text(seed, 1 + nr % 2, text), &next_id);
	add_word(model, (const uint8_t *)OTHER OTHER OTHER, 9, &next_id);
	memcpy(s->merge, model->merge, s->nr_merges * sizeof(*s->merge));
	if (tok_model_finish(model, &error) || tok_vocab_compile(vocab, &error))
		abort();
	s->vocab = vocab;
}

/* If a pair is listed twice, the later one counts. */
static uint32_t rank_in_list(const struct sample *s, const uint32_t *pair)
{
	for (uint32_t rank = s->nr_merges; rank--;)
		if (s->merge[rank].left == pair[0] && s->merge[rank].right == pair[1])
			return rank;
	return NO_RANK;
}

static size_t merge_by_list(const struct sample *s, const uint8_t *piece, size_t nr, uint32_t *ids)
{
	uint32_t rank[MAX_BYTES];

	for (size_t i = 0; i < nr; i++)
		ids[i] = piece[i];
	for (size_t i = 0; i + 1 < nr; i++)
		rank[i] = rank_in_list(s, ids + i);
	for (; nr > 1; nr--) {
		size_t at = 0;

		for (size_t i = 1; i + 1 < nr; i++)
			at = rank[i] < rank[at] ? i : at;
		if (rank[at] == NO_RANK)
			break;
		ids[at] = s->merge[rank[at]].id;
		memmove(ids + at + 1, ids + at + 2, (nr - at - 2) * sizeof(*ids));
		memmove(rank + at + 1, rank + at + 2, (nr - at - 2) * sizeof(*rank));
		for (size_t i = at - !!at; i <= at && i + 2 < nr; i++)
			rank[i] = rank_in_list(s, ids + i);
	}
	return nr;
}

static size_t encode_by_list(const struct sample *s, const uint8_t *p, size_t len, uint32_t *ids)
{
	const struct tok_pattern *pattern = tok_find_pattern(BYTE_LEVEL_REGEX, true);
	const struct tok_model *model = &s->vocab->model;
	size_t nr = 0;

	for (const uint8_t *end = p + len; p < end; p += len) {
		len = pattern->match(pattern, p, end) - p;
		ids[nr] = model->ignore_merges ? word_id(model, p, len) : TOK_NO_ID;
		nr += ids[nr] != TOK_NO_ID ? 1 : merge_by_list(s, p, len, ids + nr);
	}
	return nr;
}

static bool same_ids(const uint32_t *got, size_t nr_got, const uint32_t *want, size_t nr)
{
	return nr_got == nr && !memcmp(got, want, nr * sizeof(*got));
}

TEST(merging_alone_and_in_batches_changes_no_id)
{
	uint32_t want[MAX_BYTES], got[MAX_BYTES];
	struct tok_batch *batch = malloc(sizeof(*batch));
	uint8_t text[MAX_BYTES];
	struct sample s;

	for (unsigned int round = 0; round < 150; round++) {
		unsigned int seed = round, again;

		make_sample(&s, &seed);
		again = seed;
		batch_clear(batch);
		for (size_t i = 0; i < BATCH_PIECES; i++)
			tok_batch_add(batch, &s.vocab->merges, &s.vocab->model, text,
				      random_text(&seed, i ? 1 + i % 7 : 60, text));
		tok_batch_merge(batch, &s.vocab->merges,
				round % 2 ? tok_best_isa() : TOK_ISA_PLAIN);

		for (size_t i = 0; i < BATCH_PIECES; i++) {
			size_t len = random_text(&again, i ? 1 + i % 7 : 60, text);
			size_t nr = merge_by_list(&s, text, len, want);

			ASSERT_TRUE(same_ids(got, batch_ids(batch, i, got), want, nr))
				TH_LOG("round %u, piece %zu", round, i);
			ASSERT_TRUE(same_ids(got, tok_merge(&s.vocab->merges, &s.vocab->model, text,
							    len, got, NULL), want, nr));
		}
		tok_vocab_free(s.vocab);
	}
	free(batch);
}

/* Encodes the text from each cut to the next, and returns how many cuts there are. */
static size_t encode_at_cuts(const struct sample *s, struct tok_encoder *enc, const uint8_t *text,
			     size_t len, unsigned int flags, struct tok_ids *out)
{
	size_t nr = 0;

	out->nr = 0;
	for (size_t at = 0, to; at < len; at = to, nr += to < len) {
		to = min_size(tok_find_cut(s->vocab, text, len, at + 1, flags), len);
		if (tok_encode(enc, text + at, to - at,
			       (at ? TOK_FROM_CUT : 0) | (to < len ? TOK_TO_CUT : 0), out))
			abort();
	}
	return nr;
}

/* One encoder takes all texts, so a piece may find a fragment of its bytes in the cache. */
TEST(seams_and_the_cuts_at_them_change_no_id)
{
	size_t nr_cuts = 0, nr_seam_cuts = 0;
	struct tok_ids got = { 0 };
	uint32_t want[MAX_BYTES];
	uint8_t text[MAX_BYTES];
	struct sample s;

	for (unsigned int round = 0; round < 120; round++) {
		unsigned int seed = round;
		struct tok_encoder *enc;

		make_sample(&s, &seed);
		enc = tok_encoder_new(s.vocab);
		for (size_t i = 0; i < 60; i++) {
			size_t len = random_text(&seed, i == 30 ? MAX_CHARS : 1 + i % 20, text);
			size_t nr = encode_by_list(&s, text, len, want);

			got.nr = 0;
			ASSERT_EQ(0, tok_encode(enc, text, len, 0, &got));
			ASSERT_TRUE(same_ids(got.id, got.nr, want, nr))
				TH_LOG("round %u, text %zu", round, i);
			nr_cuts += encode_at_cuts(&s, enc, text, len, 0, &got);
			nr_seam_cuts += encode_at_cuts(&s, enc, text, len, TOK_AT_SEAMS, &got);
			ASSERT_TRUE(same_ids(got.id, got.nr, want, nr))
				TH_LOG("round %u, text %zu, at its cuts", round, i);
		}
		tok_encoder_free(enc);
		tok_vocab_free(s.vocab);
	}
	EXPECT_LT(nr_cuts + 1000, nr_seam_cuts);
	free(got.id);
}

TEST(the_last_fragment_of_a_piece_longer_than_a_slice_is_not_looked_up)
{
	struct tok_ids got = { 0 };
	uint32_t want[MAX_BYTES];
	uint8_t text[MAX_BYTES];
	struct sample s;

	for (unsigned int round = 0; round < 60; round++) {
		unsigned int seed = round;
		char *end = (char *)text;
		struct tok_encoder *enc;
		size_t len;

		make_sample(&s, &seed);
		enc = tok_encoder_new(s.vocab);
		for (size_t i = SPLIT_SLICE / 3 - round % 6; i; i--)
			end = stpcpy(end, ONE);
		len = stpcpy(end, OTHER OTHER OTHER) - (char *)text;
		got.nr = 0;
		ASSERT_EQ(0, tok_encode(enc, text, len, 0, &got));
		ASSERT_TRUE(same_ids(got.id, got.nr, want, encode_by_list(&s, text, len, want)));
		tok_encoder_free(enc);
		tok_vocab_free(s.vocab);
	}
	free(got.id);
}

/* The wire protocol's cuts are those without TOK_AT_SEAMS, and 0.1.0 has none among letters. */
TEST(seams_add_no_cut_to_the_protocol)
{
	uint8_t text[MAX_BYTES];
	unsigned int seed = 3;
	char *end = (char *)text;
	struct sample s;

	make_sample(&s, &seed);
	for (int i = 0; i < MAX_CHARS; i++)
		end = stpcpy(end, ONE);
	EXPECT_EQ(TOK_NO_CUT, tok_find_cut(s.vocab, text, end - (char *)text, 0, 0));
	EXPECT_EQ(9, tok_find_cut(s.vocab, text, end - (char *)text, 0, TOK_AT_SEAMS));
	tok_vocab_free(s.vocab);
}

TEST_HARNESS_MAIN
