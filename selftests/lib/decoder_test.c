// SPDX-License-Identifier: MIT
/* Decoding an id at a time.  $BPE_VOCAB is GPT-2's. */
#include <errno.h>

#include <bpe/bpe.h>

#include "kselftest_harness.h"

/* The harness ends its macros with a semicolon.  NOLINTBEGIN(bugprone-suspicious-semicolon) */

#define BAD	"\xef\xbf\xbd"

static struct bpe_context *ctx;

/* GPT-2's first 256 ids are the bytes, in an order of its own. */
static uint32_t byte_id(char byte)
{
	const char *bytes;
	uint32_t id = 0;
	size_t len;

	while (!bpe_token_bytes(ctx, id, &bytes, &len) && *bytes != byte)
		id++;
	return id;
}

/* What each byte of @in yields, and then the end of the text, with '|' between. */
static const char *parts(struct bpe_decoder *dec, const char *in)
{
	static char out[256];
	const char *text;
	char *end = out;
	size_t len;

	for (; *in; in++) {
		if (bpe_decoder_next(dec, byte_id(*in), &text, &len) || text[len])
			return "failed";
		end = mempcpy(end, text, len);
		*end++ = '|';
	}
	if (bpe_decoder_finish(dec, &text, &len))
		return "failed";
	memcpy(end, text, len + 1);
	return out;
}

TEST(only_whole_characters_come_out)
{
	static const char *const cases[][2] = {
		{ "aé€😀", "a||é|||€||||😀|" },
		{ "\xf0\x9f\x98", "|||" BAD },
		{ "\x80", BAD "|" },
		{ "\xe2\x82z", "||" BAD "z|" },
		{ "\xe2é", "|" BAD "|é|" },
		{ "\xe2\xff", "|" BAD BAD "|" },
		{ "\xc0\xaf\xf5", BAD "|" BAD "|" BAD "|" },
		/* Either side of what is overlong, a surrogate, or too large. */
		{ "\xe0\x9f", "|" BAD BAD "|" },
		{ "\xe0\xa0\x80", "||\xe0\xa0\x80|" },
		{ "\xf0\x8f", "|" BAD BAD "|" },
		{ "\xf0\x90\x80\x80", "|||\xf0\x90\x80\x80|" },
		{ "\xed\xa0", "|" BAD BAD "|" },
		{ "\xed\x9f\xbf", "||\xed\x9f\xbf|" },
		{ "\xf4\x90", "|" BAD BAD "|" },
		{ "\xf4\x8f\xbf\xbf", "|||\xf4\x8f\xbf\xbf|" },
	};
	struct bpe_decoder *dec;

	ASSERT_EQ(0, bpe_decoder_open(ctx, 0, &dec));
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		EXPECT_STREQ(cases[i][1], parts(dec, cases[i][0]));
	bpe_decoder_close(dec);
}

TEST(bytes_come_out_at_once_if_asked_for)
{
	struct bpe_decoder *dec;

	ASSERT_EQ(0, bpe_decoder_open(ctx, BPE_DECODE_BYTES, &dec));
	EXPECT_STREQ("\xff|\xe2|", parts(dec, "\xff\xe2"));
	bpe_decoder_close(dec);
}

TEST(the_parts_add_up_to_the_text)
{
	static const char sample[] = "Größe: 今日は 👩‍🚀 ----------------------------------------.";
	struct bpe_result result = { .size = sizeof(result) };
	struct bpe_decoder *dec;
	size_t len, pos = 0;
	const char *text;
	uint32_t *ids;

	ASSERT_EQ(0, bpe_encode(ctx, sample, strlen(sample), NULL, &ids, &result));
	ASSERT_EQ(0, bpe_decoder_open(ctx, 0, &dec));
	for (size_t i = 0; i < result.nr_tokens; i++, pos += len) {
		/* A bad id does not lose the bytes that the decoder is holding. */
		ASSERT_EQ(-ERANGE, bpe_decoder_next(dec, 50257, &text, &len));
		ASSERT_EQ(0, bpe_decoder_next(dec, ids[i], &text, &len));
		ASSERT_EQ(0, strncmp(text, sample + pos, len));
		EXPECT_NE(0x80, sample[pos + len] & 0xc0);
	}
	EXPECT_EQ(strlen(sample), pos);
	bpe_decoder_close(dec);
	bpe_free(ids);
}

TEST(several_ids_give_what_each_would)
{
	static const unsigned int flags[] = { 0, BPE_DECODE_BYTES, BPE_DECODE_SKIP_SPECIAL };
	unsigned int seed = 1;

	for (size_t f = 0; f < ARRAY_SIZE(flags); f++) {
		struct bpe_decoder *each, *all;

		ASSERT_EQ(0, bpe_decoder_open(ctx, flags[f], &each));
		ASSERT_EQ(0, bpe_decoder_open(ctx, flags[f], &all));
		for (int round = 0; round < 1000; round++) {
			size_t nr = rand_r(&seed) % 40, len, part_len, pos = 0;
			const char *text, *part;
			uint32_t ids[40];

			/* These are single bytes, any tokens, and the special token. */
			for (size_t i = 0; i < nr; i++)
				ids[i] = (uint32_t[]){ rand_r(&seed) % 256, rand_r(&seed) % 50256,
						       50256 }[rand_r(&seed) % 5 / 2];
			ids[nr] = 50257;
			ASSERT_EQ(-ERANGE, bpe_decoder_next_ids(all, ids, nr + 1, &text, &len));
			ASSERT_EQ(0, bpe_decoder_next_ids(all, ids, nr, &text, &len));
			for (size_t i = 0; i < nr; i++, pos += part_len) {
				ASSERT_EQ(0, bpe_decoder_next(each, ids[i], &part, &part_len));
				ASSERT_LE(pos + part_len, len);
				ASSERT_EQ(0, memcmp(text + pos, part, part_len));
			}
			ASSERT_EQ(len, pos);
			ASSERT_EQ(0, text[len]);
		}
		bpe_decoder_close(each);
		bpe_decoder_close(all);
	}
}

TEST(special_tokens_are_skipped_in_every_text)
{
	static const uint32_t ids[] = { 15496, 50256, 995 };
	struct bpe_decoder *dec;
	const char *text;
	char *whole;
	size_t len;

	ASSERT_EQ(0, bpe_decode(ctx, ids, ARRAY_SIZE(ids), BPE_DECODE_SKIP_SPECIAL, &whole, &len));
	EXPECT_STREQ("Hello world", whole);
	bpe_free(whole);
	ASSERT_EQ(0, bpe_decoder_open(ctx, BPE_DECODE_SKIP_SPECIAL, &dec));
	for (int i = 0; i < 2; i++) {
		ASSERT_EQ(0, bpe_decoder_next(dec, 50256, &text, &len));
		EXPECT_STREQ("", text);
		ASSERT_EQ(0, bpe_decoder_finish(dec, &text, &len));
	}
	bpe_decoder_close(dec);
}

TEST(tokens_are_spelled_as_in_the_file)
{
	char *token;
	uint32_t id;
	size_t len;

	ASSERT_EQ(0, bpe_id_to_token(ctx, 995, &token, &len));
	EXPECT_STREQ("Ġworld", token);
	EXPECT_EQ(0, bpe_token_to_id(ctx, token, len, &id));
	EXPECT_EQ(995, id);
	bpe_free(token);
	EXPECT_EQ(-ERANGE, bpe_id_to_token(ctx, 50257, &token, &len));
	EXPECT_EQ(-ENOENT, bpe_token_to_id(ctx, " world", 6, &id));
	EXPECT_EQ(BPE_NO_ID, id);
}

TEST(bad_arguments)
{
	struct bpe_decoder *dec;
	const char *text;
	size_t len;

	EXPECT_EQ(-EINVAL, bpe_decoder_open(ctx, BPE_DECODE_SKIP_SPECIAL << 1, &dec));
	EXPECT_EQ(-EINVAL, bpe_decoder_open(ctx, 0, NULL));
	EXPECT_EQ(-EINVAL, bpe_decoder_open(NULL, 0, &dec));
	EXPECT_EQ(NULL, dec);
	EXPECT_EQ(-EINVAL, bpe_decoder_next(dec, 0, &text, &len));
	EXPECT_EQ(-EINVAL, bpe_decoder_next_ids(dec, NULL, 0, &text, &len));
	EXPECT_EQ(-EINVAL, bpe_decoder_finish(dec, &text, &len));
	bpe_decoder_close(dec);
}

int main(int argc, char **argv)
{
	struct bpe_options options = { .size = sizeof(options), .vocab = getenv("BPE_VOCAB") };

	if (!options.vocab)
		ksft_exit_skip("BPE_VOCAB is not set\n");
	if (bpe_open(&options, &ctx))
		ksft_exit_fail_msg("%s\n", bpe_error_message());
	return test_harness_run(argc, argv);
}

/* NOLINTEND(bugprone-suspicious-semicolon) */
