// SPDX-License-Identifier: MIT
/* Prompts and ids in memory on a real device, with the host back end as the reference. */
#include <kselftest_harness.h>
#include <sched.h>
#include <sys/mount.h>

#include "../faults/faults.h"
#include "../lib/prompt_kit.h"

/* The harness ends its macros with a semicolon.  NOLINTBEGIN(bugprone-suspicious-semicolon) */

#define PROSE_LEN	(1024 * KIB)
#define DEVICE		BPE_BACKEND_DEVICE

FIXTURE(prompt) {
	int fd;
	uint64_t max_request;
};

FIXTURE_SETUP(prompt)
{
	REQUIRE_RUNNER(EXTENDED_FORM);
	self->fd = prose_file(test_dir(), PROSE_LEN);
	uncache(self->fd);
	self->max_request = set_module_param("max_request", GIB);
}

FIXTURE_TEARDOWN(prompt)
{
	if (!self->max_request)
		return;
	set_module_param("max_request", self->max_request);
	restore_device();
}

static uint64_t nr_requests(void)
{
	return module_counter("stats/requests");
}

/* Passages of 2 KB, each in pages of its own, which may be dropped. */
static void add_passages(int fd, size_t nr)
{
	add_markup("<|endoftext|><|eot_id|>Use these passages.");
	for (size_t i = 0; i < nr; i++) {
		add_markup("\n\n");
		add_range(fd, 3001 + i * 30000, 2000)->flags = BPE_PART_OPTIONAL;
	}
	add_part(BPE_PART_TEXT, "Why? <|endoftext|>", 18);
	add_markup("");
}

static uint32_t auto_choice(void)
{
	struct outcome got = encode_prompt(BPE_BACKEND_AUTO, 0);

	outcome_free(got);
	return got.backend;
}

TEST_F(prompt, random_prompts_equal_the_hosts)
{
	for (unsigned int round = 0, seed = 1; round < 24; round++) {
		nr_parts = 0;
		add_random(&seed, round, self->fd, PROSE_LEN, 400);
		add_range(self->fd, round, 1 + round)->flags = round % 4 ? 0 : BPE_PART_OPTIONAL;
		ASSERT_TRUE(encodes_right(DEVICE, round % 3 ? 1 + 25 * round : 0))
			TH_LOG("round %u", round);
	}
}

TEST_F(prompt, a_prompt_takes_one_request_and_a_limit_few_more)
{
	struct bpe_options no_vocab = { .size = sizeof(no_vocab) };
	uint64_t before = nr_requests();
	struct bpe_context *bare;

	add_passages(self->fd, 32);
	EXPECT_TRUE(encodes_right(DEVICE, 0));
	EXPECT_EQ(before + 1, nr_requests());
	EXPECT_TRUE(encodes_right(DEVICE, 4000));
	EXPECT_GE(before + 4, nr_requests());
	/* With every range dropped it still does not fit. */
	EXPECT_TRUE(encodes_right(DEVICE, 5));

	ASSERT_EQ(0, bpe_open(&no_vocab, &bare));
	EXPECT_TRUE(is_as_naive(encode_with(bare, parts, BPE_BACKEND_AUTO, 0), DEVICE, 0));
}

TEST_F(prompt, more_segments_than_a_request_holds)
{
	unsigned int seed = 2;

	add_random(&seed, 2 * BPE_MAX_SEGMENTS, self->fd, PROSE_LEN, 12);
	EXPECT_TRUE(encodes_right(DEVICE, 0));
}

TEST_F(prompt, more_files_than_a_request_holds)
{
	int fds[BPE_MAX_FILES + 8];

	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		fds[i] = prose_file(test_dir(), 3000);
	/* Long ranges make more requests, and short ones are sent as literals. */
	for (size_t len = 2000; len; len /= 100) {
		nr_parts = 0;
		for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
			add_range(fds[i], i, len)->flags = BPE_PART_OPTIONAL;
		EXPECT_TRUE(encodes_right(DEVICE, 0));
		EXPECT_TRUE(encodes_right(DEVICE, 9 * len));
	}
}

TEST_F(prompt, more_literals_than_a_request_holds)
{
	add_part(BPE_PART_MARKUP, prose, 2 * BPE_MAX_LITERAL);
	add_range(self->fd, 1, 100);
	add_part(BPE_PART_TEXT, prose + 2, 2 * BPE_MAX_LITERAL);
	EXPECT_TRUE(encodes_right(DEVICE, 0));
	EXPECT_TRUE(encodes_right(DEVICE, 1000));
}

TEST_F(prompt, more_text_than_a_request_holds)
{
	set_module_param("max_request", 20000);
	add_passages(self->fd, 8);
	add_range(self->fd, 7, 50000);
	EXPECT_TRUE(encodes_right(DEVICE, 0));
}

TEST_F(prompt, more_extents_than_a_command_holds)
{
	struct outcome got;

	for (size_t i = 0; i < 100; i++)
		add_range(self->fd, i * 10000, 500);
	attach_with_limits(0, 64);
	got = encode_prompt(DEVICE, 0);
	attach_with_limits(0, 0);
	EXPECT_TRUE(is_as_naive(got, DEVICE, 0));
}

TEST_F(prompt, ranges_on_another_disk_are_sent_along)
{
	add_range(prose_file("/tmp", 100000), 3, 90000);
	EXPECT_EQ(-EOPNOTSUPP, error_of(DEVICE));
	EXPECT_TRUE(message_has("part 0: "));
	add_passages(self->fd, 2);
	EXPECT_TRUE(encodes_right(DEVICE, 0));
}

TEST_F(prompt, the_part_at_fault_is_named)
{
	int fd = prose_file(test_dir(), 100);

	add_range(self->fd, 0, 100);
	add_range(reopen(fd, O_WRONLY), 0, 100);
	EXPECT_EQ(-EBADF, error_of(DEVICE));
	EXPECT_TRUE(message_has("part 1: "));

	ASSERT_EQ(0, ftruncate(fd, 50000));
	parts[1].fd = fd;
	parts[1].len = 50000;
	EXPECT_EQ(-ENODATA, error_of(DEVICE));
	EXPECT_TRUE(message_has("part 1: "));
}

/* The prompts are checked when they are posted, and then wait.  With auto the host tries too. */
TEST_F(prompt, a_file_that_shrinks_meanwhile_is_an_error)
{
	struct bpe_queue *queue = open_queue(3, 1);
	struct bpe_request first = request_for(0, self->fd, 0, 100);
	int fd = prose_file(test_dir(), 30000);
	uint64_t max_per_user = set_module_param("max_per_user", 1);
	struct bpe_completion done;

	first.backend = DEVICE;
	send_to_file(&first, new_file(), 0);
	add_markup("a");
	add_range(fd, 1000, 29000);
	uncache(fd);
	order("hold");
	EXPECT_EQ(1, bpe_queue_submit(queue, &first, 1));
	await_held(1);
	post_prompt(queue, 1, DEVICE, 0);
	post_prompt(queue, 2, BPE_BACKEND_AUTO, 0);
	EXPECT_EQ(0, ftruncate(fd, 29999));
	set_module_param("max_per_user", max_per_user);
	order("release");

	for (int i = 0; i < 3; i++) {
		done = next_completion(queue);
		EXPECT_EQ(done.tag ? -EINVAL : 0, done.error);
		EXPECT_TRUE(!done.tag || strstr(done.message, "part 1: the range"));
		EXPECT_EQ(done.tag == 2 ? BPE_BACKEND_HOST : DEVICE, done.backend);
	}
	bpe_queue_close(queue);
}

TEST_F(prompt, the_queue_gives_the_same)
{
	struct bpe_queue *queue = open_queue(2, 1);

	add_passages(self->fd, 8);
	EXPECT_TRUE(queues_right(queue, DEVICE, 0));
	EXPECT_TRUE(queues_right(queue, DEVICE, 2000));
	EXPECT_TRUE(queues_right(queue, DEVICE, 5));
	add_part(BPE_PART_TEXT, prose, BPE_MAX_LITERAL);
	EXPECT_TRUE(queues_right(queue, DEVICE, 0));
	bpe_queue_close(queue);
}

TEST_F(prompt, auto_goes_by_the_bytes_on_the_link)
{
	add_passages(self->fd, 32);
	EXPECT_EQ(DEVICE, auto_choice());
	EXPECT_EQ(DEVICE, auto_choice());

	/* Literals would have to be sent, and their ids fetched. */
	add_part(BPE_PART_TEXT, prose, 150000);
	EXPECT_EQ(BPE_BACKEND_HOST, auto_choice());
	nr_parts--;
	/* That has put the passages in the page cache, so that reading them costs nothing. */
	EXPECT_EQ(BPE_BACKEND_HOST, auto_choice());
}

TEST_F(prompt, auto_learns_that_ids_are_larger_than_their_text)
{
	fill(self->fd, 1, 32 * KIB, 0);
	uncache(self->fd);
	add_range(self->fd, 0, 32 * KIB);
	EXPECT_EQ(DEVICE, auto_choice());
	uncache(self->fd);
	EXPECT_EQ(BPE_BACKEND_HOST, auto_choice());
}

TEST_F(prompt, a_new_output_is_tokenized_once)
{
	struct bpe_encode_options options = { .size = sizeof(options), .backend = DEVICE };
	uint64_t before = device_counters().text_bytes;

	ASSERT_EQ(0, bpe_encode_to_fd(ctx, self->fd, new_file(), &options, NULL));
	EXPECT_EQ(PROSE_LEN, device_counters().text_bytes - before);
}

TEST_F(prompt, the_host_reads_only_the_pages_of_the_ranges)
{
	uint64_t before = device_counters().read_bytes, pages = 0;

	for (size_t i = 0; i < 32; i++) {
		add_range(self->fd, 8192 + i * 6000, 2000);
		pages += (parts[i].offset % 4096 + 2000 + 4095) / 4096;
	}
	EXPECT_TRUE(encodes_right(BPE_BACKEND_HOST, 0));
	EXPECT_GE(pages * 4096, device_counters().read_bytes - before);
}

static bool works_on_a_read_only_mount(const char *path)
{
	struct bpe_request req;
	struct bpe_queue *queue;
	struct stat module;
	int fd;

	must(!unshare(CLONE_NEWNS) && !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	must(!mount(NULL, test_dir(), NULL, MS_REMOUNT | MS_BIND | MS_RDONLY, NULL));
	must(!stat("/dev/bpe", &module) && !setgid(module.st_gid) && !setuid(NOBODY));
	fd = open(path, O_RDONLY);
	add_passages(fd, 32);
	req = request_for(0, fd, 5, 100000);
	req.backend = DEVICE;
	queue = open_queue(1, 1);
	if (auto_choice() != DEVICE || !encodes_right(DEVICE, 0) || !queues_right(queue, DEVICE, 0))
		return false;
	return run_all(queue, &req, 1, DEVICE) == 1;
}

TEST_F(prompt, an_ordinary_user_needs_nothing_writable)
{
	char path[PATH_MAX];
	int fd, status;

	snprintf(path, sizeof(path), "%s/prompt-XXXXXX", test_dir());
	fd = mkstemp(path);
	put(fd, prose, PROSE_LEN, 0);
	ASSERT_EQ(0, fchmod(fd, 0644));
	uncache(fd);
	if (!fork())
		_exit(!works_on_a_read_only_mount(path));
	ASSERT_LT(0, wait(&status));
	EXPECT_EQ(0, status);
	unlink(path);
}

TEST(a_base_only_device_is_too_old)
{
	struct bpe_encode_options strict = {
		.size = sizeof(strict), .flags = BPE_STRICT, .backend = DEVICE,
	};
	int fd;

	REQUIRE(BASE_FORM);
	fd = prose_file(test_dir(), PROSE_LEN);
	uncache(fd);
	add_passages(fd, 32);
	EXPECT_EQ(-EOPNOTSUPP, error_of(DEVICE));
	EXPECT_TRUE(message_has("the device is too old for prompts"));
	EXPECT_TRUE(is_as_naive(encode_prompt(BPE_BACKEND_AUTO, 0), BPE_BACKEND_HOST, 0));
	EXPECT_EQ(-EOPNOTSUPP, bpe_encode_fd(ctx, fd, &strict, NULL, NULL, NULL));
	EXPECT_TRUE(message_has("too old for strict mode"));
}

/* NOLINTEND(bugprone-suspicious-semicolon) */

int main(int argc, char **argv)
{
	if (getenv("BPE_VOCAB"))
		kit_init(PROSE_LEN, NULL);
	return test_harness_run(argc, argv);
}
