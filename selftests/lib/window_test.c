// SPDX-License-Identifier: MIT
/* Each call on a token window, and each error.  $BPE_VOCAB is GPT-2's. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "kselftest_harness.h"
#include "window_kit.h"

/* The harness ends its macros with a semicolon.  NOLINTBEGIN(bugprone-suspicious-semicolon) */

#define MiB	(UINT64_C(1) << 20)

enum { IDS, BYTES, TRIPLES, NR_SEGMENTS };
enum { A = 1000, B = 7 };

static const uint32_t sizes[NR_SEGMENTS] = { 4, 1, 3 };
/* Each test is a forked child, which has these to itself. */
static struct bpe_window *a, *b;

#define PAIR(...)	OPTIONS(.nr_ranks = 2, .nr_segments = NR_SEGMENTS, __VA_ARGS__)

static void join_both(uint64_t max_bytes)
{
	new_name();
	a = join(PAIR(.rank = A, .element_sizes = sizes, .max_bytes = max_bytes));
	b = join(PAIR(.rank = B, .element_sizes = sizes, .max_bytes = max_bytes));
}

static uint64_t memory_used(void)
{
	struct stat st;
	int fd;

	must(!bpe_window_fd(a, &fd) && !fstat(fd, &st));
	return st.st_blocks * 512;
}

TEST(segments_may_be_empty)
{
	struct bpe_view view;
	uint64_t position = 1;

	join_both(0);
	EXPECT_EQ(0, bpe_window_append(a, B, TRIPLES, NULL, 0, &position));
	EXPECT_EQ(0, position);
	EXPECT_EQ(0, bpe_window_reserve(a, B, TRIPLES, 0));
	EXPECT_EQ(0, bpe_window_resize(a, B, TRIPLES, 0));
	EXPECT_EQ(0, bpe_window_shrink(a, B, TRIPLES));
	view = view_of(b, B, TRIPLES);
	EXPECT_TRUE(!view.data && !view.nr_elements && !view.capacity);
	EXPECT_EQ(3, view.element_size);
	EXPECT_EQ(-ERANGE, bpe_window_add32(a, B, IDS, 0, 1));
}

TEST(growth_is_geometric)
{
	uint64_t capacity = 0, nr_growths = 0;

	join_both(0);
	for (uint32_t i = 0; i < 1 << 16; i++) {
		must(!bpe_window_append(a, B, IDS, &i, 1, NULL));
		nr_growths += view_of(b, B, IDS).capacity != capacity;
		capacity = view_of(b, B, IDS).capacity;
	}
	EXPECT_EQ(17, nr_growths);
}

TEST(a_view_survives_whatever_other_ranks_do)
{
	uint64_t before;
	char *old, *big;

	join_both(0);
	ASSERT_EQ(0, bpe_window_append(a, A, BYTES, "hello", 5, NULL));
	old = view_of(b, A, BYTES).data;
	before = memory_used();
	ASSERT_EQ(0, bpe_window_reserve(a, A, BYTES, 8 * MiB));
	EXPECT_GE(memory_used(), 8 * MiB);
	ASSERT_EQ(0, bpe_window_append(b, A, BYTES, old, 5, NULL));
	ASSERT_EQ(0, bpe_window_resize(a, A, BYTES, 8 * MiB));
	big = view_of(b, A, BYTES).data;
	old[0] = 'j';
	EXPECT_STREQ("jellohello", big);

	ASSERT_EQ(0, bpe_window_resize(a, A, BYTES, 7));
	EXPECT_EQ(8 * MiB, view_of(b, A, BYTES).capacity);
	ASSERT_EQ(0, bpe_window_shrink(a, A, BYTES));
	EXPECT_EQ(7, view_of(b, A, BYTES).capacity);
	EXPECT_EQ(before, memory_used());
	big[8 * MiB - 1] = 'x';
	ASSERT_EQ(0, bpe_window_resize(a, A, BYTES, 8 * MiB));
	bpe_window_leave(a);
	EXPECT_STREQ("jellohe", old);
	EXPECT_EQ(0, big[8 * MiB - 1]);
}

TEST(adds_wrap_within_their_word)
{
	uint64_t old64;
	uint32_t old32;

	join_both(0);
	ASSERT_EQ(0, bpe_window_resize(a, B, TRIPLES, 7));
	EXPECT_EQ(0, bpe_window_add32(a, B, TRIPLES, 8, UINT32_MAX));
	EXPECT_EQ(0, bpe_window_fetch_add32(b, B, TRIPLES, 8, 3, &old32));
	EXPECT_EQ(UINT32_MAX, old32);
	EXPECT_EQ(0, bpe_window_add64(a, B, TRIPLES, 8, UINT32_MAX));
	EXPECT_EQ(0, bpe_window_fetch_add64(b, B, TRIPLES, 8, 0, &old64));
	EXPECT_EQ(UINT64_C(0x100000001), old64);

	EXPECT_EQ(0, bpe_window_add32(a, B, TRIPLES, 16, 1));
	EXPECT_EQ(-ERANGE, bpe_window_add32(a, B, TRIPLES, 20, 1));
	EXPECT_EQ(-ERANGE, bpe_window_add64(a, B, TRIPLES, 16, 1));
	EXPECT_EQ(-ERANGE, bpe_window_add64(a, B, TRIPLES, UINT64_MAX - 7, 1));
	EXPECT_EQ(-EINVAL, bpe_window_add32(a, B, TRIPLES, 2, 1));
	EXPECT_EQ(-EINVAL, bpe_window_add64(a, B, TRIPLES, 4, 1));
}

TEST(bad_arguments_change_nothing)
{
	struct bpe_view view = {};

	join_both(0);
	ASSERT_EQ(0, bpe_window_append(a, B, IDS, "abcd", 1, NULL));
	EXPECT_EQ(-ESRCH, bpe_window_append(a, 0, IDS, "abcd", 1, NULL));
	EXPECT_EQ(-ENOENT, bpe_window_shrink(a, B, NR_SEGMENTS));
	EXPECT_EQ(-EINVAL, bpe_window_append(a, B, IDS, NULL, 1, NULL));
	EXPECT_EQ(-EINVAL, bpe_window_resize(NULL, B, IDS, 1));
	EXPECT_EQ(-EINVAL, bpe_window_view(a, B, IDS, &view));
	EXPECT_EQ(-EINVAL, bpe_window_view(a, B, IDS, NULL));
	EXPECT_EQ(-EINVAL, bpe_window_barrier(NULL, 0));
	EXPECT_EQ(-EINVAL, bpe_window_fd(a, NULL));
	EXPECT_EQ(-EINVAL, bpe_window_ranks(a, NULL, 0, NULL));
	EXPECT_EQ(-EFBIG, bpe_window_append(a, B, IDS, "abcd", SIZE_MAX, NULL));
	EXPECT_EQ(-EFBIG, bpe_window_resize(a, B, IDS, UINT64_C(1) << 62));
	EXPECT_EQ(-EFBIG, bpe_window_reserve(a, B, IDS, UINT64_MAX));
	view = view_of(b, B, IDS);
	EXPECT_TRUE(view.nr_elements == 1 && view.capacity == 1);
	EXPECT_EQ(0, memcmp(view.data, "abcd", 4));
}

TEST(more_than_the_machine_has_is_an_error)
{
	if ((uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) > MiB * MiB / 4)
		SKIP(return, "this machine may have a terabyte");
	join_both(0);
	EXPECT_EQ(-ENOMEM, bpe_window_reserve(a, B, BYTES, MiB * MiB));
	EXPECT_LT(memory_used(), MiB);
}

TEST(a_full_segment_spares_its_neighbours)
{
	join_both(MiB);
	ASSERT_EQ(0, bpe_window_append(a, A, TRIPLES, "abc", 1, NULL));
	ASSERT_EQ(0, bpe_window_resize(a, A, BYTES, MiB - 1));
	EXPECT_EQ(-EFBIG, bpe_window_append(a, A, BYTES, "xy", 2, NULL));
	EXPECT_EQ(0, bpe_window_append(a, A, BYTES, "x", 1, NULL));
	EXPECT_EQ(MiB, view_of(b, A, BYTES).capacity);
	EXPECT_EQ(0, bpe_window_shrink(a, A, BYTES));
	EXPECT_EQ(0, bpe_window_shrink(a, A, IDS));
	EXPECT_EQ(0, bpe_window_resize(a, A, BYTES, 0) ?: bpe_window_shrink(a, A, BYTES));
	EXPECT_EQ(0, memcmp(view_of(b, A, TRIPLES).data, "abc", 3));
}

static int try_join(const char *as, const struct bpe_window_options *options)
{
	struct bpe_window *win;
	int err = bpe_window_join(as, options, &win);

	must(!err == !!win);
	bpe_window_leave(win);
	return err;
}

TEST(bad_options_are_refused)
{
	char longest[BPE_WINDOW_MAX_NAME + 2] = {};

	new_name();
	snprintf(longest, sizeof(longest), "%*s", BPE_WINDOW_MAX_NAME + 1, name);
	EXPECT_EQ(-EINVAL, try_join(longest, PAIR()));
	EXPECT_EQ(0, try_join(longest + 1, PAIR()));
	EXPECT_EQ(-EINVAL, try_join("", PAIR()));
	EXPECT_EQ(-EINVAL, try_join(name, NULL));
	EXPECT_EQ(-EINVAL, try_join(name, OPTIONS(.nr_ranks = BPE_WINDOW_MAX_RANKS + 1)));
	EXPECT_EQ(-EINVAL, try_join(name, OPTIONS(.nr_ranks = 1, .nr_segments = UINT32_MAX)));
	EXPECT_EQ(-EINVAL, try_join(name, PAIR(.element_sizes = (uint32_t[]){ 4, 0, 4 })));
	EXPECT_EQ(-EINVAL, try_join(name, PAIR(.max_bytes = UINT64_MAX)));
	EXPECT_EQ(-E2BIG, try_join(name, PAIR(.reserved = 1)));
	EXPECT_EQ(-EINVAL, bpe_window_join(name, PAIR(), NULL));
}

TEST(a_file_size_limit_raises_no_signal)
{
	ASSERT_EQ(0, setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 1024 * MiB, 1024 * MiB }));
	EXPECT_EQ(-EFBIG, try_join(NULL, PAIR()));
	EXPECT_EQ(0, try_join(NULL, PAIR(.max_bytes = MiB)));
}

TEST(ranks_need_the_same_options_and_distinct_numbers)
{
	uint64_t ranks[3] = {};
	size_t nr;

	new_name();
	a = join(PAIR(.rank = A));
	EXPECT_EQ(-EEXIST, try_join(name, PAIR(.rank = A)));
	EXPECT_EQ(-EINVAL, try_join(name, PAIR(.element_sizes = sizes)));
	EXPECT_EQ(-EINVAL, try_join(name, PAIR(.max_bytes = MiB)));
	EXPECT_EQ(-EINVAL, try_join(name, OPTIONS(.nr_ranks = 2)));
	EXPECT_EQ(-EINVAL, try_join(name, OPTIONS(.nr_ranks = 3, .nr_segments = NR_SEGMENTS)));
	b = join(PAIR(.rank = B));
	EXPECT_EQ(-EUSERS, try_join(name, PAIR()));

	EXPECT_EQ(0, bpe_window_ranks(b, ranks, 1, &nr));
	EXPECT_TRUE(nr == 2 && ranks[0] == A && !ranks[1]);
	EXPECT_EQ(0, bpe_window_ranks(a, ranks, 3, &nr));
	EXPECT_TRUE(nr == 2 && ranks[1] == B);
}

TEST(a_rank_joins_by_fd)
{
	int fd;

	ASSERT_EQ(0, bpe_window_join(NULL, PAIR(.rank = A), &a));
	ASSERT_EQ(0, bpe_window_append(a, A, 0, "abcd", 1, NULL));
	ASSERT_EQ(0, bpe_window_fd(a, &fd));
	ASSERT_EQ(0, bpe_window_join_fd(fd, PAIR(.rank = B), &b));
	EXPECT_EQ(-1, ftruncate(fd, 0));
	bpe_window_leave(a);
	EXPECT_EQ(0, memcmp(view_of(b, A, 0).data, "abcd", 4));

	EXPECT_EQ(-EBADF, bpe_window_join_fd(-1, PAIR(), &a));
	EXPECT_EQ(-EPROTO, bpe_window_join_fd(open("/dev/null", O_RDWR), PAIR(), &a));
	fd = memfd_create("other", MFD_ALLOW_SEALING);
	ASSERT_EQ(0, ftruncate(fd, MiB));
	ASSERT_EQ(0, fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL));
	EXPECT_EQ(-EPROTO, bpe_window_join_fd(fd, PAIR(), &a));
}

TEST(a_barrier_can_be_polled)
{
	join_both(0);
	EXPECT_EQ(-ETIMEDOUT, bpe_window_barrier(a, 0));
	EXPECT_EQ(-ETIMEDOUT, bpe_window_barrier(a, 5));
	EXPECT_EQ(0, bpe_window_barrier(b, 0));
	EXPECT_EQ(-ETIMEDOUT, bpe_window_barrier(b, 0));
	bpe_window_leave(b);
	EXPECT_EQ(0, bpe_window_barrier(a, 0));
	EXPECT_EQ(0, bpe_window_barrier(a, 0));
	EXPECT_EQ(-EOWNERDEAD, bpe_window_barrier(a, -1));
	EXPECT_EQ(-EOWNERDEAD, bpe_window_barrier(a, -1));
}

TEST(a_rank_that_never_joins_hangs_nobody)
{
	new_name();
	a = join(PAIR(.rank = A, .join_timeout_ms = 10));
	EXPECT_EQ(-ENOTCONN, bpe_window_barrier(a, -1));
	b = join(PAIR(.rank = B));
	EXPECT_EQ(0, bpe_window_barrier(b, 0));
	EXPECT_EQ(0, bpe_window_barrier(a, 0));
}

static int file_of(const char *text, size_t len, int copies)
{
	int fd = memfd_create("text", 0);

	while (copies--)
		must(write(fd, text, len) == (ssize_t)len);
	must(!lseek(fd, 0, SEEK_SET));
	return fd;
}

TEST(texts_are_tokenized_into_a_segment)
{
	struct bpe_options options = { .size = sizeof(options), .vocab = getenv("BPE_VOCAB") };
	struct bpe_result result = { .size = sizeof(result) };
	static const uint32_t hello[] = { 18435, 995 };
	static const char text[] = " Hello world";
	const size_t len = strlen(text);
	struct bpe_context *ctx;
	struct bpe_view view;
	uint64_t position;
	int stream[2];

	if (!options.vocab)
		SKIP(return, "BPE_VOCAB is not set");
	ASSERT_EQ(0, bpe_open(&options, &ctx));
	join_both(MiB);
	must(!pipe(stream) && write(stream[1], text, len) > 0 && !close(stream[1]));

	EXPECT_EQ(0, bpe_window_encode(a, B, IDS, ctx, text, len, NULL, NULL, NULL));
	EXPECT_EQ(0, bpe_window_encode_fd(a, B, IDS, ctx, stream[0], NULL, &position, &result));
	EXPECT_TRUE(position == 2 && result.nr_tokens == 2);
	EXPECT_EQ(0, bpe_window_encode_fd(a, B, IDS, ctx, file_of(text, len, 0), NULL, &position,
					  &result));
	EXPECT_TRUE(position == 4 && !result.nr_tokens);
	EXPECT_EQ(-EFBIG, bpe_window_encode_fd(a, B, IDS, ctx, file_of(text, len, 140000), NULL,
					       NULL, NULL));
	EXPECT_EQ(0, bpe_window_encode_fd(a, B, IDS, ctx, file_of(text, len, 100000), NULL,
					  &position, &result));
	EXPECT_TRUE(position == 4 && result.nr_tokens == 200000);
	EXPECT_EQ(0, bpe_window_encode(a, B, IDS, ctx, NULL, 0, NULL, &position, NULL));
	EXPECT_EQ(200004, position);

	EXPECT_EQ(-EINVAL, bpe_window_encode(a, B, BYTES, ctx, text, len, NULL, NULL, NULL));
	EXPECT_EQ(-EINVAL, bpe_window_encode(a, B, IDS, NULL, text, len, NULL, NULL, NULL));
	EXPECT_EQ(-EBADF, bpe_window_encode_fd(a, B, IDS, ctx, -1, NULL, NULL, NULL));
	view = view_of(b, B, IDS);
	ASSERT_EQ(200004, view.nr_elements);
	for (uint64_t i = 0; i < view.nr_elements; i++)
		must(((uint32_t *)view.data)[i] == hello[i % 2]);
	bpe_close(ctx);
}

TEST_HARNESS_MAIN

/* NOLINTEND(bugprone-suspicious-semicolon) */
