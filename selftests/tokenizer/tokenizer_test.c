// SPDX-License-Identifier: MIT
/* Every fast path must give the same ids as the reference implementation in one pass. */
#include <kselftest_harness.h>

/* The harness defines its fixtures without prototypes. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#undef ARRAY_SIZE
#include "tokenizer/base/rune.h"
#include "tokenizer/encode/encode.h"

static const char *const atoms[] = {
	" ", " ", " ", "\n", "\n", "\r", "\t", "\v", "a", "the", "Z", "s", "e", "l", "'", "'s",
	"'re", "'LL", "'\u017f", "1", "23", "\u0663", "\U0001d7d8", ".", "(", "\u00e9", "\u044f", "\u8a9e",
	"\u3002", "\u00a0", "\u3000", "\u0301", "\U0001f600", "\U00020000", "\x80", "\xc2",
	"\xe2\x82", "\xf0\x9f", "\xff", "<|", "|>", "<|endoftext|>", "<|eot_id|>",
};

static uint32_t below(uint64_t *seed, uint32_t limit)
{
	*seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
	return (*seed >> 33) % limit;
}

/* Each seed draws on its own few atoms, so that rare sequences and long runs come up. */
static uint8_t *random_text(uint64_t seed, size_t len)
{
	const char *few[24];
	uint32_t nr = 2 + below(&seed, ARRAY_SIZE(few) - 1);
	uint8_t *text = malloc(len);

	for (size_t i = 0; i < ARRAY_SIZE(few); i++)
		few[i] = atoms[below(&seed, ARRAY_SIZE(atoms))];
	for (size_t at = 0; at < len;) {
		const char *atom = few[below(&seed, nr)];

		for (uint32_t n = below(&seed, 100) ? 1 : below(&seed, 150); n; n--)
			for (const char *p = atom; *p && at < len; p++)
				text[at++] = *p;
	}
	return text;
}

FIXTURE(model) {
	struct tok_vocab *vocab;
	struct tok_encoder *enc[3];
	struct tok_ids want;
	struct tok_ids got;
};

FIXTURE_VARIANT(model) {
	const char *env;
};

FIXTURE_VARIANT_ADD(model, gpt2) { "BPE_VOCAB" };
FIXTURE_VARIANT_ADD(model, llama3) { "BPE_VOCAB_LLAMA3" };

FIXTURE_SETUP(model)
{
	const char *path = getenv(variant->env);
	struct tok_error err;

	if (!path)
		SKIP(return, "%s is not set", variant->env);
	ASSERT_EQ(0, tok_vocab_load(path, &self->vocab, &err))
		TH_LOG("%s", err.msg);
	for (size_t i = 0; i < ARRAY_SIZE(self->enc); i++)
		self->enc[i] = tok_encoder_new(self->vocab);
}

FIXTURE_TEARDOWN(model)
{
	for (size_t i = 0; i < ARRAY_SIZE(self->enc); i++)
		tok_encoder_free(self->enc[i]);
	tok_vocab_free(self->vocab);
	free(self->want.id);
	free(self->got.id);
}

/* Also empties both. */
static bool same_ids(struct tok_ids *a, struct tok_ids *b)
{
	bool same = a->nr == b->nr && (!a->nr || !memcmp(a->id, b->id, a->nr * sizeof(*a->id)));

	a->nr = 0;
	b->nr = 0;
	return same;
}

TEST_F(model, every_cut_keeps_the_ids)
{
	const size_t len = 1500;

	for (uint64_t seed = 0; seed < 300; seed++) {
		unsigned int flags = seed % 2 ? TOK_SPECIAL : 0;
		uint8_t *text = random_text(seed, len);

		ASSERT_EQ(0, tok_encode(self->enc[0], text, len, flags, &self->want));
		for (size_t at = 0, to; at < len; at = to) {
			to = min_size(tok_find_cut(self->vocab, text, len, at + 1, flags), len);
			ASSERT_EQ(0, tok_encode(self->enc[1], text + at, to - at,
						flags | (at ? TOK_FROM_CUT : 0) |
						(to < len ? TOK_TO_CUT : 0), &self->got));
		}
		ASSERT_TRUE(same_ids(&self->want, &self->got))
			TH_LOG("seed %d", (int)seed);
		free(text);
	}
}

TEST_F(model, windows_agree_on_cuts)
{
	const size_t len = 4 * TOK_CUT_CONTEXT, window = 2 * TOK_CUT_CONTEXT + 1;
	const unsigned int inside = TOK_SPECIAL | TOK_FROM_CUT | TOK_TO_CUT;

	for (uint64_t seed = 0; seed < 20; seed++) {
		uint8_t *text = random_text(seed, len);

		for (size_t at = 0; at + window <= len; at++) {
			size_t mid = at + TOK_CUT_CONTEXT;

			ASSERT_EQ(tok_find_cut(self->vocab, text, len, mid, TOK_SPECIAL) == mid,
				  tok_find_cut(self->vocab, text + at, window, TOK_CUT_CONTEXT,
					       inside) == TOK_CUT_CONTEXT);
		}
		free(text);
	}
}

TEST_F(model, text_without_spaces_has_cuts)
{
	static const struct {
		const char *text;
		size_t cut;
	} cases[] = {
		{ "\u4eca\u5929\u3002\u660e\u5929", 6 }, { "key\":[]}", 3 }, { "12.5,7", 2 },
		{ "f(x);", 1 }, { "ACGT\nACGT", 4 }, { "aaaa", TOK_NO_CUT }, { "    ", TOK_NO_CUT },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		EXPECT_EQ(cases[i].cut,
			  tok_find_cut(self->vocab, cases[i].text, strlen(cases[i].text), 0, 0));
}

struct pipe {
	const uint8_t *text;
	size_t left;
	struct tok_ids *ids;
	int read_error;
	int write_error;
};

static ssize_t pipe_read(void *arg, void *buf, size_t len)
{
	struct pipe *pipe = arg;

	len = min_size(min_size(len, pipe->left), 7919);
	memcpy(buf, pipe->text, len);
	pipe->text += len;
	pipe->left -= len;
	return len ? (ssize_t)len : pipe->read_error;
}

static int pipe_write(void *arg, const uint32_t *id, size_t nr)
{
	struct pipe *pipe = arg;
	struct tok_ids *ids = pipe->ids;

	ids->cap = ids->nr + nr;
	ids->id = reallocarray(ids->id, ids->cap, sizeof(*id));
	memcpy(ids->id + ids->nr, id, nr * sizeof(*id));
	ids->nr += nr;
	return pipe->write_error;
}

static int stream(FIXTURE_DATA(model) *self, unsigned int threads, size_t max_span,
		  struct pipe pipe)
{
	struct tok_stream s = { pipe_read, pipe_write, &pipe, TOK_SPECIAL, max_span, NULL };

	pipe.ids = &self->got;
	return tok_encode_stream(self->enc, threads, &s);
}

TEST_F(model, streams_give_one_pass)
{
	const size_t size = 3500000, run = 300000, lens[] = { 0, 1, 256 << 10, size };
	uint8_t *text = random_text(5, size);
	struct pipe all = { .text = text, .left = size }, failing = all;

	/* A stretch without a cut that is longer than a job. */
	memset(text + 400000, 'x', run);
	text[400000 - 1] = '1';
	text[400000 + run] = '1';

	for (size_t i = 0; i < 2 * ARRAY_SIZE(lens); i++) {
		struct pipe part = { .text = text, .left = lens[i / 2] };

		ASSERT_EQ(0, tok_encode(self->enc[0], text, part.left, TOK_SPECIAL, &self->want));
		ASSERT_EQ(0, stream(self, i % 2 ? 3 : 1, i % 2 ? run : 0, part));
		ASSERT_TRUE(same_ids(&self->want, &self->got));
	}
	EXPECT_EQ(-E2BIG, stream(self, 3, run - 1, all));
	failing.left = 1000000;
	failing.read_error = -EIO;
	EXPECT_EQ(-EIO, stream(self, 3, 0, failing));
	all.write_error = -ENOSPC;
	EXPECT_EQ(-ENOSPC, stream(self, 3, 0, all));
	free(text);
}

/* Seams must not change which texts a limit refuses, since 0.1.0 has none. */
TEST_F(model, a_run_of_ideographs_is_streamed_but_counts_as_uncut)
{
	const size_t size = 600000;
	uint8_t *text = malloc(size);
	struct pipe all = { .text = text, .left = size };
	unsigned int seed = 1;

	for (size_t at = 0; at < size; at += 3)
		rune_put(0x4e00 + rand_r(&seed) % 2000, text + at);
	for (size_t max_span = 0; max_span <= size; max_span += size) {
		ASSERT_EQ(0, tok_encode(self->enc[0], text, size, TOK_SPECIAL, &self->want));
		ASSERT_EQ(0, stream(self, 3, max_span, all));
		EXPECT_TRUE(same_ids(&self->want, &self->got));
	}
	EXPECT_EQ(-E2BIG, stream(self, 3, size / 2, all));
	free(text);
}

TEST_HARNESS_MAIN
