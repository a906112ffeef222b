// SPDX-License-Identifier: MIT
/* Prompts from parts and strict mode, without a device.  $BPE_VOCAB is GPT-2's. */
#include "kselftest_harness.h"
#include "prompt_kit.h"

/* The harness ends its macros with a semicolon.  NOLINTBEGIN(bugprone-suspicious-semicolon) */

#define PROSE_LEN	(300 << 10)
#define END_OF_TEXT	50256U
#define HOST		BPE_BACKEND_HOST

static int file;

static size_t nr_control_tokens(void)
{
	struct outcome got = encode_prompt(HOST, 0);
	size_t nr = 0;

	ensure(!got.err);
	for (size_t i = 0; i < got.nr_ids; i++)
		nr += got.ids[i] == END_OF_TEXT;
	outcome_free(got);
	return nr;
}

TEST(the_ids_are_those_of_the_joined_text)
{
	struct bpe_encode_options strict = { .size = sizeof(strict), .flags = BPE_STRICT };
	struct bpe_result want = { .size = sizeof(want) };
	unsigned int seed = 1;
	struct outcome got;
	uint32_t *ids;
	size_t pos = 0;

	for (size_t len = 0; pos < 5000; pos += len, len = rand_r(&seed) % 40)
		add_range(file, pos, len)->kind = rand_r(&seed) % 2 ? BPE_PART_RANGE : BPE_PART_TEXT;
	add_range(file, pos, BPE_TO_END);
	/* The host takes another way for ranges that are not cached. */
	ASSERT_EQ(0, fdatasync(file) ?: posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED));

	got = encode_prompt(HOST, 0);
	ASSERT_EQ(0, got.err);
	ASSERT_EQ(0, bpe_encode(ctx, prose, PROSE_LEN, &strict, &ids, &want));
	ASSERT_EQ(want.nr_tokens, got.nr_ids);
	EXPECT_EQ(0, memcmp(ids, got.ids, got.nr_ids * sizeof(*ids)));
	EXPECT_EQ(0, lseek(file, 0, SEEK_CUR));
	bpe_free(ids);
	outcome_free(got);
}

TEST(starts_name_the_id_that_holds_the_first_byte)
{
	static const char *const texts[] = { "", "Hel", "lo,", "", " world", "" };
	static const uint64_t want[] = { 0, 0, 0, 2, 2, 3 };
	struct outcome got;

	EXPECT_TRUE(encodes_right(HOST, 1));
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		add_markup(texts[i]);
	got = encode_prompt(BPE_BACKEND_AUTO, 3);
	ASSERT_EQ(0, got.err);
	EXPECT_EQ(0, memcmp(want, got.starts, sizeof(want)));
	outcome_free(got);
}

TEST(only_markup_gives_control_tokens)
{
	add_range(file, 0, 2000);
	EXPECT_EQ(0U, nr_control_tokens());
	add_markup("<|endof");
	add_markup("text|>");
	EXPECT_EQ(1U, nr_control_tokens());
	parts[2].kind = BPE_PART_TEXT;
	EXPECT_EQ(0U, nr_control_tokens());
}

TEST(max_tokens_equals_dropping_one_part_at_a_time)
{
	for (unsigned int round = 0, seed = 2; round < 300; round++) {
		struct outcome all;

		nr_parts = 0;
		add_random(&seed, 1 + round % 40, file, PROSE_LEN, round % 2 ? 600 : 30);
		all = encode_prompt(HOST, 0);
		ASSERT_TRUE(encodes_right(HOST, 1 + all.nr_ids * (40 + rand_r(&seed) % 62) / 100))
			TH_LOG("round %u", round);
		outcome_free(all);
	}
}

TEST(bad_parts_are_named)
{
	int ends[2];
	char path[32];

	ASSERT_EQ(0, pipe(ends));
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	const struct {
		struct bpe_part part;
		int err;
		const char *words;
	} cases[] = {
		{ { .kind = 3 }, -EINVAL, "unknown kind" },
		{ { .flags = 2 }, -EINVAL, "unknown flags" },
		{ { .reserved = 1 }, -E2BIG, "reserved" },
		{ { .len = 1 }, -EINVAL, "null" },
		{ { .text = "", .len = BPE_PROMPT_MAX_LEN }, -E2BIG, "1 GiB" },
		{ { .text = "", .len = BPE_TO_END }, -E2BIG, "1 GiB" },
		{ { .kind = BPE_PART_RANGE, .fd = -1 }, -EBADF, "not open" },
		{ { .kind = BPE_PART_RANGE, .fd = open(path, O_WRONLY), .len = 1 }, -EBADF, "not open" },
		{ { .kind = BPE_PART_RANGE, .fd = ends[0] }, -EINVAL, "regular file" },
		{ { .kind = BPE_PART_RANGE, .fd = file, .offset = 1, .len = PROSE_LEN }, -EINVAL,
		  "past the end" },
		{ { .kind = BPE_PART_RANGE, .fd = file, .offset = UINT64_MAX, .len = BPE_TO_END },
		  -EINVAL, "past the end" },
	};

	add_markup("a");
	add_markup("b");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		parts[1] = cases[i].part;
		parts[1].size = sizeof(parts[1]);
		EXPECT_EQ(cases[i].err, error_of(HOST));
		EXPECT_TRUE(message_has("part 1: ") && message_has(cases[i].words));
	}
}

TEST(the_device_refuses_a_prompt_without_a_range)
{
	add_markup("a");
	add_range(file, 5, 0);
	EXPECT_EQ(-EINVAL, error_of(BPE_BACKEND_DEVICE));
	EXPECT_TRUE(message_has("needs a range"));
}

TEST(special_goes_with_neither_strict_nor_parts)
{
	struct bpe_encode_options options = { .size = sizeof(options), .flags = BPE_STRICT };
	struct bpe_prompt prompt = { .size = sizeof(prompt) };
	struct bpe_result result = { .size = sizeof(result) };

	EXPECT_EQ(0, bpe_encode_parts(ctx, &prompt, &options, NULL, &result));
	options.flags = BPE_SPECIAL;
	EXPECT_EQ(-EINVAL, bpe_encode_parts(ctx, &prompt, &options, NULL, &result));
	options.flags = BPE_SPECIAL | BPE_STRICT;
	EXPECT_EQ(-EINVAL, bpe_encode(ctx, "a", 1, &options, NULL, &result));
	EXPECT_TRUE(message_has("choose one"));
}

TEST(structs_may_be_older_or_newer)
{
	struct {
		struct bpe_part known;
		uint64_t newer;
	} wide[2] = {
		{ .known = { .size = sizeof(*wide), .text = "Hel", .len = 3 } },
		{ .known = { .size = sizeof(*wide), .text = "lo, world", .len = 9 } },
	};
	struct bpe_prompt old = {
		.size = offsetof(struct bpe_prompt, max_tokens), .parts = &wide[0].known,
		.nr_parts = 2, .max_tokens = 1,
	};
	struct bpe_result result = { .size = sizeof(result) };
	struct bpe_request req = request_for(0, -1, 0, 100);
	struct bpe_queue *queue = open_queue(1, 1);

	ASSERT_EQ(0, bpe_encode_parts(ctx, &old, NULL, NULL, &result));
	EXPECT_EQ(3U, result.nr_tokens);
	wide[1].newer = 1;
	EXPECT_EQ(-E2BIG, bpe_encode_parts(ctx, &old, NULL, NULL, &result));
	wide[1].known.size = sizeof(struct bpe_part);
	EXPECT_EQ(-EINVAL, bpe_encode_parts(ctx, &old, NULL, NULL, &result));
	EXPECT_TRUE(message_has("part 1: "));

	/* A request of release 0.1.0 ends before its prompt. */
	req.size = offsetof(struct bpe_request, prompt);
	req.prompt = &old;
	EXPECT_EQ(1, run_all(queue, &req, 1, HOST));
	req.input = BPE_FROM_PARTS;
	EXPECT_EQ(-EINVAL, bpe_queue_submit(queue, &req, 1));
	EXPECT_TRUE(message_has("null"));
	bpe_queue_close(queue);
}

TEST(the_queue_takes_prompts)
{
	struct bpe_queue *queue = open_queue(4, 1);
	unsigned int seed = 3;
	uint64_t *starts;

	add_random(&seed, 30, file, PROSE_LEN, 500);
	for (uint64_t max_tokens = 0; max_tokens < 2000; max_tokens += 150)
		EXPECT_TRUE(queues_right(queue, HOST, max_tokens));

	/* The parts are copied, and closing frees those of a request that is still there. */
	starts = post_prompt(queue, 0, HOST, 0);
	memset(parts, 0xff, sizeof(parts));
	bpe_queue_close(queue);
	free(starts);
}

int main(int argc, char **argv)
{
	if (!getenv("BPE_VOCAB"))
		ksft_exit_skip("BPE_VOCAB is not set\n");
	kit_init(PROSE_LEN, NULL);
	file = prose_file("/tmp", PROSE_LEN);
	return test_harness_run(argc, argv);
}

/* NOLINTEND(bugprone-suspicious-semicolon) */
