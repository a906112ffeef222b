// SPDX-License-Identifier: MIT
/* libbpe without a device.  $BPE_VOCAB is GPT-2's. */
#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

#include <bpe/bpe.h>
#include <bpe/offload.h>
#include <linux/bpe.h>

#include "kselftest_harness.h"

/* The harness ends its macros with a semicolon.  NOLINTBEGIN(bugprone-suspicious-semicolon) */

static const char hello[] = "Hello, world";
static const uint32_t hello_ids[] = { 15496, 11, 995 };

static struct bpe_context *ctx;

static int hello_file(void)
{
	int fd = memfd_create("text", 0);

	return pwrite(fd, hello, strlen(hello), 0) < 0 ? -1 : fd;
}

static void *encode_hello(void *arg)
{
	struct bpe_result result = { .size = sizeof(result) };
	uint32_t *ids;

	for (int i = 0; arg && i < 200; i++) {
		if (bpe_encode(ctx, hello, strlen(hello), NULL, &ids, &result) ||
		    result.nr_tokens != 3 || memcmp(ids, hello_ids, sizeof(hello_ids)))
			arg = NULL;
		bpe_free(ids);
	}
	return arg;
}

TEST(threads_share_a_context)
{
	pthread_t threads[4];
	void *ok;

	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, encode_hello, ctx));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++) {
		ASSERT_EQ(0, pthread_join(threads[i], &ok));
		EXPECT_NE(NULL, ok);
	}
}

TEST(counts_and_decodes)
{
	struct bpe_result result = { .size = sizeof(result) };
	struct bpe_vocab_info info = { .size = sizeof(info) };
	size_t len;
	char *text;

	ASSERT_EQ(0, bpe_encode(ctx, hello, strlen(hello), NULL, NULL, &result));
	EXPECT_EQ(3U, result.nr_tokens);
	EXPECT_EQ(BPE_BACKEND_HOST, result.backend);
	ASSERT_EQ(0, bpe_encode(ctx, NULL, 0, NULL, NULL, &result));
	EXPECT_EQ(0U, result.nr_tokens);

	ASSERT_EQ(0, bpe_decode(ctx, hello_ids, 3, 0, &text, &len));
	EXPECT_STREQ(hello, text);
	bpe_free(text);
	ASSERT_EQ(0, bpe_get_vocab_info(ctx, &info));
	EXPECT_EQ(50257U, info.nr_ids);
	EXPECT_EQ(BPE_NO_ID, info.eos);
	EXPECT_EQ(-ERANGE, bpe_decode(ctx, &info.nr_ids, 1, 0, &text, &len));
}

TEST(structs_may_be_older_or_newer)
{
	struct {
		struct bpe_encode_options known;
		uint64_t newer;
	} options = { .known.size = sizeof(options) };
	struct bpe_result old = { .size = offsetof(struct bpe_result, why), .why = "mine" };

	EXPECT_EQ(0, bpe_encode(ctx, "a", 1, &options.known, NULL, &old));
	EXPECT_STREQ("mine", old.why);
	options.newer = 1;
	EXPECT_EQ(-E2BIG, bpe_encode(ctx, "a", 1, &options.known, NULL, &old));
	options.known = (struct bpe_encode_options){};
	EXPECT_EQ(-EINVAL, bpe_encode(ctx, "a", 1, &options.known, NULL, &old));
	options.known = (struct bpe_encode_options){ .size = sizeof(options.known), .flags = 8 };
	EXPECT_EQ(-EINVAL, bpe_encode(ctx, "a", 1, &options.known, NULL, &old));
}

static int stop(void *arg, const uint32_t *ids, size_t nr)
{
	*(uint32_t *)arg = ids[nr - 1];
	return -ECANCELED;
}

TEST(a_sink_can_stop)
{
	uint32_t last = 0;

	EXPECT_EQ(-ECANCELED, bpe_encode_fd(ctx, hello_file(), NULL, stop, &last, NULL));
	EXPECT_EQ(995U, last);
}

static int stop_at_second_check(void *nr_checks)
{
	return ++*(int *)nr_checks == 2 ? -ETIME : 0;
}

TEST(a_check_can_stop_the_wait_for_input)
{
	int nr_checks = 0, ends[2];
	struct bpe_encode_options options = {
		.size = sizeof(options), .check = stop_at_second_check, .check_arg = &nr_checks,
	};

	ASSERT_EQ(0, pipe(ends));
	EXPECT_EQ(-ETIME, bpe_encode_fd(ctx, ends[0], &options, NULL, NULL, NULL));
	EXPECT_EQ(2, nr_checks);
	EXPECT_NE(NULL, strstr(bpe_error_message(), "stopped"));
	EXPECT_EQ(0, bpe_encode_fd(ctx, hello_file(), NULL, NULL, NULL, NULL));
}

#define NR_TEXTS 300

/* Texts of many lengths, the first of them empty, that need several threads in all. */
static void make_batch(const void **texts, size_t *lens)
{
	static char text[NR_TEXTS * sizeof(hello)];

	for (size_t i = 0; i < sizeof(text); i++)
		text[i] = hello[i % strlen(hello)];
	for (size_t i = 0; i < NR_TEXTS; i++) {
		texts[i] = text + i;
		lens[i] = i * 11;
	}
}

TEST(a_batch_gives_each_texts_ids)
{
	struct bpe_encode_options options = { .size = sizeof(options), .threads = 3 };
	struct bpe_result result = { .size = sizeof(result) };
	size_t lens[NR_TEXTS], nr_ids[NR_TEXTS];
	uint32_t *ids[NR_TEXTS], *alone;
	const void *texts[NR_TEXTS];

	make_batch(texts, lens);
	ASSERT_EQ(0, bpe_encode_batch(ctx, NR_TEXTS, texts, lens, &options, ids, nr_ids));
	for (size_t i = 0; i < NR_TEXTS; i++) {
		ASSERT_EQ(0, bpe_encode(ctx, texts[i], lens[i], NULL, &alone, &result));
		ASSERT_EQ(result.nr_tokens, nr_ids[i]);
		EXPECT_TRUE(!nr_ids[i] || !memcmp(alone, ids[i], nr_ids[i] * sizeof(*alone)));
		bpe_free(alone);
		bpe_free(ids[i]);
	}
	EXPECT_EQ(0, bpe_encode_batch(ctx, 0, NULL, NULL, NULL, NULL, NULL));
	EXPECT_EQ(-EINVAL, bpe_encode_batch(ctx, 1, texts, NULL, NULL, ids, nr_ids));
}

TEST(a_failed_batch_names_the_text_and_returns_no_ids)
{
	struct bpe_encode_options options = { .size = sizeof(options), .threads = 3 };
	size_t lens[NR_TEXTS], nr_ids[NR_TEXTS];
	const void *texts[NR_TEXTS];
	uint32_t *ids[NR_TEXTS];

	make_batch(texts, lens);
	texts[200] = NULL;
	EXPECT_EQ(-EINVAL, bpe_encode_batch(ctx, NR_TEXTS, texts, lens, &options, ids, nr_ids));
	EXPECT_NE(NULL, strstr(bpe_error_message(), "text 200: "));
	for (size_t i = 0; i < NR_TEXTS; i++)
		EXPECT_TRUE(!ids[i] && !nr_ids[i]);
}

TEST(bad_arguments_have_reasons)
{
	int fd = hello_file();

	EXPECT_EQ(-EBADF, bpe_encode_fd(ctx, -1, NULL, NULL, NULL, NULL));
	EXPECT_EQ(BPE_REASON_IN_FD, bpe_error_reason());
	EXPECT_EQ(-EBADF, bpe_encode_to_fd(ctx, fd, -1, NULL, NULL));
	EXPECT_EQ(BPE_REASON_OUT_FD, bpe_error_reason());
	EXPECT_EQ(-EINVAL, bpe_encode_to_fd(ctx, fd, fd, NULL, NULL));
	EXPECT_EQ(BPE_REASON_SAME_FILE, bpe_error_reason());
	EXPECT_EQ(-EINVAL, bpe_encode_fd(NULL, fd, NULL, NULL, NULL, NULL));
	EXPECT_EQ(NULL, offload_tokenization("/dev/null", "/", hello, 5));
	EXPECT_EQ(EXDEV, errno);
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
