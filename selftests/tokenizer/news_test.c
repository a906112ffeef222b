// SPDX-License-Identifier: MIT
/* Encoders that pass on the pieces that they merged.  $BPE_VOCAB is GPT-2's. */
#include "tokenizer/encode/encode.h"

#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#include "kselftest_harness.h"

/* The harness ends its macros with a semicolon.  NOLINTBEGIN(bugprone-suspicious-semicolon) */

static struct tok_vocab *vocab;

FIXTURE(news) {
	struct tok_news *news;
	struct tok_encoder *enc[3];
	struct tok_ids ids[3];
};

FIXTURE_SETUP(news)
{
	self->news = tok_news_new();
	ASSERT_NE(NULL, self->news);
	for (size_t i = 0; i < ARRAY_SIZE(self->enc); i++) {
		self->enc[i] = tok_encoder_new(vocab);
		ASSERT_NE(NULL, self->enc[i]);
	}
}

FIXTURE_TEARDOWN(news)
{
	for (size_t i = 0; i < ARRAY_SIZE(self->enc); i++) {
		tok_encoder_free(self->enc[i]);
		free(self->ids[i].id);
	}
	tok_news_free(self->news);
}

/* Takes the news, encodes @text, and gives the news.  Returns how many short pieces were new. */
static size_t take_turn(FIXTURE_DATA(news) *self, unsigned int i, const char *text)
{
	size_t nr;

	tok_news_exchange(self->news, self->enc[i], i);
	self->ids[i].nr = 0;
	if (tok_encode(self->enc[i], text, strlen(text), 0, &self->ids[i]))
		abort();
	nr = self->enc[i]->memory.nr_news;
	tok_news_exchange(self->news, self->enc[i], i);
	return nr;
}

static bool same_ids(const struct tok_ids *a, const struct tok_ids *b)
{
	return a->nr == b->nr && !memcmp(a->id, b->id, a->nr * sizeof(*a->id));
}

TEST_F(news, a_piece_is_merged_once_until_the_news_is_cleared)
{
	static const char text[] = " zorblat quuxify";

	EXPECT_EQ(2U, take_turn(self, 0, text));
	EXPECT_EQ(0U, take_turn(self, 1, text));
	EXPECT_TRUE(same_ids(&self->ids[0], &self->ids[1]));
	tok_news_clear(self->news);
	EXPECT_EQ(2U, take_turn(self, 2, text));
}

TEST_F(news, more_than_fits_changes_no_id)
{
	static char text[2 * MAX_NEWS * 5];
	unsigned int seed = 1;

	for (unsigned int round = 0; round < 10; round++) {
		for (size_t i = 0; i < sizeof(text) - 1; i++)
			text[i] = (char)(i % 5 ? 'a' + rand_r(&seed) % 26 : ' ');
		EXPECT_EQ((size_t)MAX_NEWS, take_turn(self, round % 2, text));
		/* Only a thread that has much to give takes much. */
		take_turn(self, !(round % 2), text + sizeof(text) / 2);
		take_turn(self, !(round % 2), text);
		self->ids[2].nr = 0;
		ASSERT_EQ(0, tok_encode(self->enc[2], text, strlen(text), 0, &self->ids[2]));
		EXPECT_TRUE(same_ids(&self->ids[0], &self->ids[2]));
		EXPECT_TRUE(same_ids(&self->ids[1], &self->ids[2]));
	}
}

/* NOLINTEND(bugprone-suspicious-semicolon) */

int main(int argc, char **argv)
{
	struct tok_error error;

	if (!getenv("BPE_VOCAB"))
		ksft_exit_skip("BPE_VOCAB is not set\n");
	if (tok_vocab_load(getenv("BPE_VOCAB"), &vocab, &error))
		ksft_exit_fail_msg("%s\n", error.msg);
	return test_harness_run(argc, argv);
}
