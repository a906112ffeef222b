// SPDX-License-Identifier: MIT
/* libbpe's queue on a real device, in either form, with the host back end as the reference. */
#include <glob.h>
#include <kselftest_harness.h>

#include "../faults/faults.h"
#include "../lib/queue_kit.h"

/* The harness ends its macros with a semicolon.  NOLINTBEGIN(bugprone-suspicious-semicolon) */

#define AUTO_LEN	(64 << 10)	/* enough for BPE_BACKEND_AUTO, if not cached */
#define SHORT_LEN	300
#define FAIL_ALL	"answer 0x280 0"	/* a media error */

FIXTURE(queue) {
	struct bpe_queue *queue;
	struct bpe_window *window;
	uint64_t max_per_user, max_request;
};

FIXTURE_SETUP(queue)
{
	REQUIRE_RUNNER(EXTENDED_FORM);
	self->queue = open_queue(32, 1);
	self->window = open_counters();
	self->max_per_user = set_module_param("max_per_user", 64);
	self->max_request = set_module_param("max_request", GIB);
}

FIXTURE_TEARDOWN(queue)
{
	if (!self->window)
		return;
	set_module_param("max_per_user", self->max_per_user);
	set_module_param("max_request", self->max_request);
	restore_device();
	bpe_queue_close(self->queue);
	bpe_window_leave(self->window);
}

static struct bpe_request file_to_file(uint64_t tag, size_t len, enum bpe_backend backend)
{
	struct bpe_request req = request_for(tag, prose_file(test_dir(), len + 9), 5, len);

	send_to_file(&req, prose_file(test_dir(), 0), 0);
	req.backend = backend;
	if (backend == BPE_BACKEND_AUTO)
		uncache(req.in_fd);
	return req;
}

static size_t nr_threads(void)
{
	glob_t tasks;
	size_t nr;

	must(!glob("/proc/self/task/*", 0, NULL, &tasks));
	nr = tasks.gl_pathc;
	globfree(&tasks);
	return nr;
}

TEST_F(queue, every_input_goes_to_every_output)
{
	struct bpe_request reqs[9];

	for (int i = 0; i < 9; i++) {
		reqs[i] = file_to_file(i, i < 6 ? SHORT_LEN : 0, BPE_BACKEND_DEVICE);
		reqs[i].input = i / 3 == 1 ? BPE_FROM_MEMORY : BPE_FROM_FILE;
		reqs[i].output = i % 3;
		reqs[i].flags = i % 4;
		reqs[i].out_offset = i;
	}
	EXPECT_EQ(9, run_all(self->queue, reqs, 9, BPE_BACKEND_DEVICE));
}

TEST_F(queue, one_thread_keeps_32_in_flight)
{
	size_t threads = nr_threads();
	struct bpe_request reqs[32];
	uint64_t tokens = 0;

	for (int i = 0; i < 32; i++) {
		reqs[i] = file_to_file(i, SHORT_LEN + i, BPE_BACKEND_DEVICE);
		count_in(&reqs[i], self->window, 64);
	}
	order("hold");
	ASSERT_EQ(32, bpe_queue_submit(self->queue, reqs, 32));
	await_held(32);
	/* One thread collects all the module's completions. */
	EXPECT_EQ(threads + 1, nr_threads());
	EXPECT_EQ(-EAGAIN, bpe_queue_submit(self->queue, reqs, 1));
	EXPECT_FALSE(is_readable(self->queue, 0));
	EXPECT_EQ(0U, counter(self->window, 64));

	order("release");
	for (int i = 0; i < 32; i++) {
		struct bpe_completion done = next_completion(self->queue);

		tokens += done.nr_tokens;
		EXPECT_LE(tokens, counter(self->window, 64));
		EXPECT_TRUE(is_right(&reqs[done.tag], &done));
	}
	EXPECT_EQ(tokens, counter(self->window, 64));
	EXPECT_FALSE(is_readable(self->queue, 0));
}

TEST_F(queue, ids_in_memory_need_no_thread_each)
{
	size_t threads = nr_threads();
	struct bpe_request reqs[8];

	for (int i = 0; i < 8; i++) {
		reqs[i] = file_to_file(i, SHORT_LEN + i, BPE_BACKEND_DEVICE);
		reqs[i].output = BPE_OUTPUT_IDS;
		reqs[i].flags = i % 2 ? BPE_STRICT : 0;
	}
	EXPECT_EQ(8, run_all(self->queue, reqs, 8, BPE_BACKEND_DEVICE));
	EXPECT_EQ(threads + 1, nr_threads());
}

TEST_F(queue, requests_with_scratch_files_outnumber_the_cpus)
{
	struct bpe_request reqs[6];

	for (int i = 0; i < 6; i++) {
		reqs[i] = file_to_file(i, SHORT_LEN, BPE_BACKEND_DEVICE);
		reqs[i].input = BPE_FROM_MEMORY;
	}
	order("hold");
	ASSERT_EQ(6, bpe_queue_submit(self->queue, reqs, 6));
	await_held(6);
	order("release");
	for (int i = 0; i < 6; i++) {
		struct bpe_completion done = next_completion(self->queue);

		EXPECT_TRUE(is_right(&reqs[done.tag], &done));
	}
}

TEST_F(queue, what_waits_in_the_module_is_cancelled_or_dropped)
{
	struct bpe_request reqs[4];

	for (int i = 0; i < 4; i++) {
		reqs[i] = file_to_file(10 + i, AUTO_LEN, BPE_BACKEND_AUTO);
		count_in(&reqs[i], self->window, 32);
	}
	set_module_param("max_per_user", 1);
	order("hold");
	ASSERT_EQ(4, bpe_queue_submit(self->queue, reqs, 4));
	await_held(1);
	EXPECT_EQ(0, bpe_queue_cancel(self->queue, 10, 0));
	EXPECT_EQ(1, bpe_queue_cancel(self->queue, 12, 0));
	EXPECT_EQ(12U, next_completion(self->queue).tag);
	EXPECT_EQ(2, bpe_queue_cancel(self->queue, 0, BPE_QUEUE_CANCEL_ALL));
	EXPECT_EQ(-ECANCELED, next_completion(self->queue).error);

	ASSERT_EQ(1, bpe_queue_submit(self->queue, &reqs[2], 1));
	bpe_queue_close(self->queue);
	self->queue = NULL;
	restore_device();
	for (int i = 1; i < 4; i++)
		EXPECT_EQ(0, size_of(reqs[i].out_fd));
	EXPECT_EQ(0U, counter(self->window, 32));
}

TEST_F(queue, the_device_still_does_what_the_module_refuses_as_is)
{
	struct bpe_request reqs[2];

	set_module_param("max_request", 4096);
	reqs[0] = file_to_file(0, 10000, BPE_BACKEND_DEVICE);
	reqs[1] = file_to_file(1, SHORT_LEN, BPE_BACKEND_DEVICE);
	reqs[1].out_fd = prose_file("/tmp", 0);
	EXPECT_EQ(2, run_all(self->queue, reqs, 2, BPE_BACKEND_DEVICE));
}

TEST_F(queue, the_host_takes_over_only_for_auto)
{
	struct bpe_request req = file_to_file(0, AUTO_LEN, BPE_BACKEND_AUTO);
	struct bpe_completion done;

	EXPECT_EQ(1, run_all(self->queue, &req, 1, BPE_BACKEND_DEVICE));
	order(FAIL_ALL);
	req.out_fd = prose_file(test_dir(), 0);
	count_in(&req, self->window, 64);
	ASSERT_EQ(1, bpe_queue_submit(self->queue, &req, 1));
	done = next_completion(self->queue);
	EXPECT_TRUE(is_right(&req, &done));
	EXPECT_EQ(BPE_BACKEND_HOST, done.backend);
	EXPECT_EQ(BPE_REASON_DEVICE, done.reason);
	EXPECT_EQ(4 + 4 * done.nr_tokens, (uint64_t)size_of(req.out_fd));

	req.backend = BPE_BACKEND_DEVICE;
	ASSERT_EQ(1, bpe_queue_submit(self->queue, &req, 1));
	EXPECT_EQ(-EIO, next_completion(self->queue).error);
	EXPECT_EQ(done.nr_tokens, counter(self->window, 64));
}

TEST_F(queue, falling_back_keeps_other_results_in_the_file)
{
	struct bpe_request reqs[2] = {
		request_for(0, -1, 0, SHORT_LEN),
		request_for(1, prose_file(test_dir(), AUTO_LEN), 0, AUTO_LEN),
	};
	struct bpe_completion done[2];

	send_to_file(&reqs[0], prose_file(test_dir(), 0), 1 << 20);
	send_to_file(&reqs[1], reqs[0].out_fd, 0);
	uncache(reqs[1].in_fd);
	order(FAIL_ALL);
	ASSERT_EQ(2, bpe_queue_submit(self->queue, reqs, 2));
	for (int i = 0; i < 2; i++) {
		struct bpe_completion next = next_completion(self->queue);

		done[next.tag] = next;
	}
	EXPECT_NE(0U, done[1].reason);
	for (int i = 0; i < 2; i++)
		EXPECT_TRUE(is_right(&reqs[i], &done[i]));
}

TEST(a_base_only_device_runs_only_when_asked_for)
{
	struct bpe_options options = { .size = sizeof(options) };
	struct bpe_context *no_vocab;
	struct bpe_request req;
	struct bpe_queue *queue;

	REQUIRE(BASE_FORM);
	req = file_to_file(0, AUTO_LEN, BPE_BACKEND_AUTO);
	queue = open_queue(1, 1);
	EXPECT_EQ(1, run_all(queue, &req, 1, BPE_BACKEND_HOST));
	bpe_queue_close(queue);

	req = request_for(0, prose_file(test_dir(), SHORT_LEN), 0, SHORT_LEN);
	send_to_file(&req, prose_file(test_dir(), 0), 3);
	req.flags = BPE_SPECIAL;
	req.backend = BPE_BACKEND_DEVICE;
	ASSERT_EQ(0, bpe_open(&options, &no_vocab) ?: bpe_queue_open(no_vocab, NULL, &queue));
	EXPECT_EQ(1, run_all(queue, &req, 1, BPE_BACKEND_DEVICE));
	bpe_queue_close(queue);
	bpe_close(no_vocab);
}

/* NOLINTEND(bugprone-suspicious-semicolon) */

int main(int argc, char **argv)
{
	if (getenv("BPE_VOCAB"))
		kit_init(2 * AUTO_LEN, test_dir());
	return test_harness_run(argc, argv);
}
