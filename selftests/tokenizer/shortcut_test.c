// SPDX-License-Identifier: MIT
/* The encoder's shortcuts, each compared with its reference implementation. */
#include <kselftest_harness.h>

#undef ARRAY_SIZE
#include "tokenizer/vocab/batch.h"
#include "tokenizer/split/masks_generic.h"
#include "tokenizer/base/normalize_table.h"
#include "tokenizer/base/rune.h"
#include "tokenizer/vocab/vocab.h"

#define NR_MERGES	60
#define MAX_CHARS	100

static uint64_t range_plain(const uint8_t *block, uint8_t set, uint8_t lo, uint8_t hi)
{
	uint64_t mask = 0;

	/* The bytes after these are all zero. */
	for (int i = 0; i < 4; i++)
		mask |= (uint64_t)((block[i] | set) >= lo && (block[i] | set) <= hi) << i;
	return mask;
}

static bool same_masks(const struct tok_masks *a, const struct tok_masks *b)
{
	return !memcmp(a->class, b->class, sizeof(a->class)) && a->tail == b->tail &&
	       a->upper == b->upper && a->lower == b->lower && a->mark == b->mark &&
	       a->control == b->control;
}

TEST(letters_told_by_their_bytes_are_those_of_the_table)
{
	size_t nr_told = 0;

	for (uint32_t i = 0; i < (0xf0 - 0xcf) * 66 * 66; i++) {
		uint8_t block[64] = { 0xcf + i / 66 / 66, 0x7f + i / 66 % 66, 0x7f + i % 66 };
		struct tok_masks quick[2] = {}, slow[2] = {};

		if (classify_common(range_plain, block, 1, true, quick))
			continue;
		classify_wide(block, block + sizeof(block), 1, true, slow);
		ASSERT_TRUE(same_masks(quick, slow))
			TH_LOG("%02x %02x %02x", block[0], block[1], block[2]);
		nr_told++;
	}
	EXPECT_LT(30000, nr_told);
}

static size_t random_text(unsigned int *seed, size_t nr_chars, uint8_t *text)
{
	/* They share bytes, so that merges of their parts meet. */
	static const char *const chars[] = {
		"a", " ", "\xd0\xb0", "\xd0\xb8", "\xe4\xb8\xb0", "\xe4\xb8\xb8", "\xe4\xb0\xb8",
		"\xf0\xb0\xb8\xb0", "\xb8", "\xe4",
	};
	char *end = (char *)text;

	while (nr_chars--)
		end = stpcpy(end, chars[rand_r(seed) % ARRAY_SIZE(chars)]);
	return end - (char *)text;
}

/* Joins two tokens that stand side by side somewhere in a random text, if there are any. */
static void add_merge(struct tok_model *model, unsigned int *seed, uint32_t *next_id)
{
	uint8_t text[4 * UTF8_MAX + 1];
	size_t all = random_text(seed, 4, text), at = rand_r(seed) % all;
	size_t left = 1 + rand_r(seed) % 3, len = left + 1 + rand_r(seed) % 3;
	struct tok_merge merge;
	struct tok_error error;

	if (at + len > all)
		return;
	merge = (struct tok_merge){ word_id(model, text + at, left),
				    word_id(model, text + at + left, len - left),
				    word_id(model, text + at, len) };
	if (merge.left == TOK_NO_ID || merge.right == TOK_NO_ID)
		return;
	if (merge.id == TOK_NO_ID) {
		merge.id = (*next_id)++;
		tok_model_add_token(model, merge.id, text + at, len, TOK_TOKEN_WORD, &error);
	}
	model->merge[model->nr_merges++] = merge;
}

/* Some of the merges are out of the order in which training would find them. */
static struct tok_vocab *random_vocab(unsigned int *seed)
{
	const struct tok_model_size size = { 256 + NR_MERGES, 4096, NR_MERGES, 0 };
	struct tok_vocab *vocab = calloc(1, sizeof(*vocab));
	uint32_t nr_merges = 5 + rand_r(seed) % (NR_MERGES - 5), next_id;
	struct tok_model *model = &vocab->model;
	struct tok_error error;

	if (!vocab || tok_model_alloc(model, &size, &error))
		abort();
	for (next_id = 0; next_id < 256; next_id++)
		tok_model_add_token(model, next_id, &(uint8_t){ next_id }, 1, TOK_TOKEN_WORD,
				    &error);
	while (model->nr_merges < nr_merges)
		add_merge(model, seed, &next_id);
	for (int swaps = rand_r(seed) % 8; swaps; swaps--) {
		struct tok_merge *a = &model->merge[rand_r(seed) % nr_merges], was = *a;
		struct tok_merge *b = &model->merge[rand_r(seed) % nr_merges];

		*a = *b;
		*b = was;
	}
	if (tok_model_finish(model, &error) || tok_vocab_compile(vocab, &error))
		abort();
	return vocab;
}

TEST(merging_in_batches_and_from_characters_changes_no_id)
{
	uint32_t want[MAX_CHARS * UTF8_MAX];
	uint8_t text[MAX_CHARS * UTF8_MAX + 1];
	struct tok_batch *batch = malloc(sizeof(*batch));

	for (unsigned int round = 0; round < 150; round++) {
		unsigned int seed = round;
		struct tok_vocab *vocab = random_vocab(&seed);
		unsigned int again = seed;

		batch_clear(batch);
		for (size_t i = 0; i < BATCH_PIECES; i++)
			tok_batch_add(batch, &vocab->merges, &vocab->model, text,
				      random_text(&seed, i ? 1 + i % 7 : 60, text));
		tok_batch_merge(batch, &vocab->merges);

		for (size_t i = 0; i < BATCH_PIECES; i++) {
			size_t len = random_text(&again, i ? 1 + i % 7 : 60, text);
			ssize_t nr = tok_merge(&vocab->merges, &vocab->model, text, len, want, NULL);
			uint32_t got[BATCH_MAX_LEN];

			ASSERT_TRUE(tok_batch_ids(batch, i, got) == (size_t)nr &&
				    !memcmp(got, want, nr * sizeof(*got)))
				TH_LOG("round %u, piece %zu", round, i);
		}
		tok_vocab_free(vocab);
	}
	free(batch);
}

/* normalize.c skips these without a table look-up. */
TEST(scripts_that_nfc_skips_need_nothing)
{
	static const uint32_t ranges[][2] = {
		{ 0, 0x300 }, { 0x400, 0x480 }, { 0x4000, 0xa000 }, { 0xb000, 0xd000 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(ranges); i++)
		for (uint32_t code = ranges[i][0]; code < ranges[i][1]; code++)
			ASSERT_EQ(0, tok_nfc_info[tok_nfc_index[code / NFC_BLOCK] * NFC_BLOCK +
						  code % NFC_BLOCK]);
}

TEST_HARNESS_MAIN
