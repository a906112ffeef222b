// SPDX-License-Identifier: MIT
/* libbpe's queue without a device. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "kselftest_harness.h"
#include "queue_kit.h"

/* The harness ends its macros with a semicolon.  NOLINTBEGIN(bugprone-suspicious-semicolon) */

#define LONG	100000	/* enough for BPE_BACKEND_AUTO to try a device */
#define MEMORY	"/dev/shm"

TEST(every_input_goes_to_every_output)
{
	static const size_t lens[] = { 0, 1, 5000, LONG - 7 };
	struct bpe_queue *queue = open_queue(24, 0);
	int in = prose_file(MEMORY, LONG);
	struct bpe_request reqs[24];

	ASSERT_EQ(9, lseek(in, 9, SEEK_SET));
	for (int i = 0; i < 24; i++) {
		reqs[i] = request_for(i, i % 2 ? in : -1, 3, lens[i / 6]);
		send_to_file(&reqs[i], prose_file(MEMORY, 0), i);
		reqs[i].output = i % 3;
		reqs[i].flags = i % 5 % 4;
	}
	EXPECT_EQ(24, run_all(queue, reqs, 24, BPE_BACKEND_HOST));
	EXPECT_EQ(9, lseek(in, 0, SEEK_CUR));
	EXPECT_EQ(0, lseek(reqs[22].out_fd, 0, SEEK_CUR));
	bpe_queue_close(queue);
}

TEST(a_range_may_run_to_the_end)
{
	struct bpe_request req = request_for(UINT64_MAX, prose_file(MEMORY, 50), 8, BPE_TO_END);
	struct bpe_queue *queue = open_queue(0, 0);
	struct bpe_completion done;

	ASSERT_EQ(1, bpe_queue_submit(queue, &req, 1));
	done = next_completion(queue);
	req.len = 42;
	EXPECT_TRUE(is_right(&req, &done));
	bpe_queue_close(queue);
}

TEST(a_descriptor_is_taken_until_collected_and_the_fd_shows_it)
{
	struct bpe_completion done[3] = { { .size = sizeof(*done) } };
	struct bpe_queue *queue = open_queue(2, 1);
	int out = prose_file(MEMORY, 0);
	struct bpe_request reqs[3];

	for (int i = 0; i < 3; i++) {
		reqs[i] = request_for(i, -1, 0, 20);
		reqs[i].output = BPE_OUTPUT_COUNT;
	}
	send_to_file(&reqs[2], out, 0);
	EXPECT_FALSE(is_readable(queue, 0));
	EXPECT_EQ(0, bpe_queue_collect(queue, done, 3, 5));
	ASSERT_EQ(2, bpe_queue_submit(queue, reqs, 3));
	for (uint64_t tag = 0; tag < 2; tag++) {
		ASSERT_TRUE(is_readable(queue, COLLECT_MS));
		if (!tag) {
			EXPECT_EQ(-EAGAIN, bpe_queue_submit(queue, &reqs[2], 1));
			EXPECT_EQ(BPE_REASON_QUEUE_FULL, bpe_error_reason());
		}
		ASSERT_EQ(1, bpe_queue_collect(queue, done, 1, 0));
		EXPECT_EQ(tag, done->tag);
	}
	EXPECT_FALSE(is_readable(queue, 20));
	EXPECT_EQ(0, size_of(out));
	EXPECT_EQ(2, bpe_queue_submit(queue, &reqs[1], 2));
	bpe_queue_close(queue);
}

static int is_not(int want, int got, int line)
{
	if (got != want)
		fprintf(stderr, "# line %d: got %d, not %d\n", line, got, want);
	return got != want;
}

#define REFUSES(err, change) \
	(req = good, change, wrong += is_not(-(err), bpe_queue_submit(queue, &req, 1), __LINE__))

TEST(a_malformed_request_has_no_effect)
{
	struct bpe_request good = request_for(0, prose_file(MEMORY, 50), 0, 50), req, pair[2];
	struct bpe_window *window = open_counters();
	struct bpe_queue *queue = open_queue(2, 1);
	int pipes[2], appending = prose_file(MEMORY, 0), wrong = 0;

	ASSERT_EQ(0, pipe(pipes) || fcntl(appending, F_SETFL, O_APPEND));
	send_to_file(&good, prose_file(MEMORY, 0), 0);
	count_in(&good, window, 64);
	REFUSES(EINVAL, req.size = 0);
	REFUSES(EINVAL, req.flags = 8);
	REFUSES(EINVAL, req.backend = 3);
	REFUSES(EINVAL, req.input = 3);
	REFUSES(EINVAL, req.output = 3);
	REFUSES(EINVAL, (req.input = BPE_FROM_MEMORY, req.text = NULL));
	REFUSES(EINVAL, (req.input = BPE_FROM_MEMORY, req.len = BPE_TO_END));
	REFUSES(EBADF, req.in_fd = -1);
	REFUSES(EINVAL, req.in_fd = pipes[0]);
	REFUSES(EINVAL, req.len = 51);
	REFUSES(EINVAL, req.in_offset = UINT64_MAX);
	REFUSES(EBADF, req.out_fd = -1);
	REFUSES(EINVAL, req.out_fd = pipes[1]);
	REFUSES(EINVAL, req.out_fd = req.in_fd);
	REFUSES(EPERM, req.out_fd = appending);
	REFUSES(EINVAL, req.out_offset = UINT64_MAX);
	REFUSES(EINVAL, req.counter_window = NULL);
	REFUSES(EINVAL, req.counter_bits = 16);
	REFUSES(EINVAL, req.counter_offset = 4);
	REFUSES(ERANGE, req.counter_offset = 16);
	REFUSES(ESRCH, req.counter_rank = 0);
	REFUSES(ENOENT, req.counter_segment = 1);
	EXPECT_EQ(0, wrong);
	EXPECT_FALSE(is_readable(queue, 20));
	EXPECT_EQ(0, size_of(good.out_fd));
	EXPECT_EQ(0U, counter(window, 64));

	pair[0] = good;
	pair[1] = (struct bpe_request){};
	EXPECT_EQ(1, bpe_queue_submit(queue, pair, 2));
	EXPECT_EQ(1, bpe_queue_submit(queue, pair, 1));
	bpe_queue_close(queue);
	bpe_window_leave(window);
}

TEST(other_bad_arguments_are_errors)
{
	struct bpe_queue_options deep = { sizeof(deep), BPE_QUEUE_MAX_DEPTH + 1, 0 };
	struct bpe_queue *queue = open_queue(1, 1), *other;
	struct bpe_completion small = { .size = 16 };

	EXPECT_EQ(-EINVAL, bpe_queue_open(ctx, &deep, &other));
	EXPECT_EQ(-EINVAL, bpe_queue_open(NULL, NULL, &other));
	EXPECT_EQ(-EINVAL, bpe_queue_fd(NULL));
	EXPECT_EQ(-EINVAL, bpe_queue_submit(queue, NULL, 1));
	EXPECT_EQ(-EINVAL, bpe_queue_collect(queue, NULL, 1, 0));
	EXPECT_EQ(-EINVAL, bpe_queue_collect(queue, &small, 1, 0));
	EXPECT_EQ(-EINVAL, bpe_queue_cancel(queue, 0, 2));
	EXPECT_EQ(-EINVAL, bpe_queue_cancel(queue, 1, BPE_QUEUE_CANCEL_ALL));
	bpe_queue_close(queue);
	bpe_queue_close(NULL);
}

TEST(arrays_may_be_of_newer_structs)
{
	struct { struct bpe_completion known; uint64_t newer; } done = { .newer = 1 };
	struct { struct bpe_request known; uint64_t newer; } reqs[3] = { [2].newer = 1 };
	struct bpe_queue *queue = open_queue(3, 1);

	for (int i = 0; i < 3; i++) {
		reqs[i].known = request_for(i, -1, i, 30);
		reqs[i].known.size = sizeof(*reqs);
	}
	done.known.size = sizeof(done);
	ASSERT_EQ(2, bpe_queue_submit(queue, &reqs->known, 3));
	EXPECT_EQ(-E2BIG, bpe_queue_submit(queue, &reqs[2].known, 1));
	for (int i = 0; i < 2; i++) {
		ASSERT_EQ(1, bpe_queue_collect(queue, &done.known, 1, -1));
		EXPECT_TRUE(is_right(&reqs[i].known, &done.known));
		EXPECT_EQ(0U, done.newer);
	}
	bpe_queue_close(queue);
}

TEST(a_failure_has_a_message_and_adds_nothing)
{
	struct bpe_request req = request_for(0, prose_file(MEMORY, 50), 0, 50);
	struct bpe_window *window = open_counters();
	struct bpe_queue *queue = open_queue(1, 1);

	req.backend = BPE_BACKEND_DEVICE;
	count_in(&req, window, 32);
	for (req.output = BPE_OUTPUT_IDS; req.output <= BPE_OUTPUT_COUNT; req.output += 2) {
		struct bpe_completion done;

		ASSERT_EQ(1, bpe_queue_submit(queue, &req, 1));
		done = next_completion(queue);
		EXPECT_GT(0, done.error);
		EXPECT_EQ(NULL, done.ids);
		EXPECT_NE(NULL, strchr(done.message, ';'));
	}
	EXPECT_EQ(0U, counter(window, 32));
	bpe_queue_close(queue);
	bpe_window_leave(window);
}

/* Keeps a thread busy for far longer than a few calls take. */
static struct bpe_request endless(void)
{
	struct bpe_request req = request_for(99, prose_file(MEMORY, 0), 0, BPE_TO_END);

	for (int i = 0; i < 400; i++)
		ensure(write(req.in_fd, prose, LONG) == LONG);
	req.backend = BPE_BACKEND_HOST;
	send_to_file(&req, prose_file(MEMORY, 0), 0);
	return req;
}

static void start(struct bpe_queue *queue, const struct bpe_request *req)
{
	ensure(bpe_queue_submit(queue, req, 1) == 1);
	while (!size_of(req->out_fd))
		usleep(100);
}

TEST(what_has_not_started_can_be_cancelled)
{
	struct bpe_request busy = endless(), reqs[4];
	struct bpe_window *window = open_counters();
	struct bpe_queue *queue = open_queue(5, 1);
	int out = prose_file(MEMORY, 0);

	for (int i = 0; i < 4; i++) {
		reqs[i] = request_for(i % 2, prose_file(MEMORY, LONG), 0, LONG);
		reqs[i].backend = BPE_BACKEND_HOST;
		send_to_file(&reqs[i], out, 0);
		count_in(&reqs[i], window, 64);
	}
	start(queue, &busy);
	ASSERT_EQ(4, bpe_queue_submit(queue, reqs, 4));
	EXPECT_EQ(0, bpe_queue_cancel(queue, busy.tag, 0));
	EXPECT_EQ(2, bpe_queue_cancel(queue, 1, 0));
	EXPECT_EQ(2, bpe_queue_cancel(queue, 0, BPE_QUEUE_CANCEL_ALL));
	for (int i = 0; i < 4; i++) {
		struct bpe_completion done = next_completion(queue);

		EXPECT_EQ(-ECANCELED, done.error);
		EXPECT_EQ(BPE_REASON_CANCELLED, done.reason);
		EXPECT_EQ(i < 2 ? 1U : 0U, done.tag);
	}
	EXPECT_EQ(0, size_of(out));
	EXPECT_EQ(0U, counter(window, 64));
	bpe_queue_close(queue);
	bpe_window_leave(window);
}

TEST(nothing_is_used_after_closing)
{
	struct bpe_request busy = endless(), req = request_for(0, -1, 0, LONG);
	struct bpe_window *window = open_counters();
	struct bpe_queue *queue = open_queue(16, 2);
	char *text = strndup(prose, LONG);
	off_t size;

	start(queue, &busy);
	req.text = text;
	count_in(&req, window, 32);
	while (bpe_queue_submit(queue, &req, 1) == 1)
		;
	EXPECT_TRUE(is_readable(queue, COLLECT_MS));
	bpe_queue_close(queue);
	free(text);
	bpe_window_leave(window);
	size = size_of(busy.out_fd);
	usleep(50000);
	EXPECT_EQ(size, size_of(busy.out_fd));
}

TEST(a_forked_child_can_only_close)
{
	struct bpe_request req = request_for(0, -1, 0, LONG);
	struct bpe_queue *queue = open_queue(2, 1);
	struct bpe_completion done;
	int status;

	ASSERT_EQ(1, bpe_queue_submit(queue, &req, 1));
	ASSERT_TRUE(is_readable(queue, COLLECT_MS));
	if (!fork()) {
		status = bpe_queue_submit(queue, &req, 1) != -ECHILD ||
			 bpe_queue_collect(queue, &done, 1, -1) != -ECHILD ||
			 bpe_queue_cancel(queue, 0, 0) != -ECHILD;
		bpe_queue_close(queue);
		_exit(status);
	}
	ASSERT_LT(0, wait(&status));
	EXPECT_EQ(0, status);
	EXPECT_TRUE(is_readable(queue, 0));
	done = next_completion(queue);
	EXPECT_TRUE(is_right(&req, &done));
	bpe_queue_close(queue);
}

static void do_nothing(int signo __attribute__((unused)))
{
}

TEST(signals_are_for_the_caller)
{
	struct itimerval often = { .it_interval.tv_usec = 5000, .it_value.tv_usec = 5000 };
	struct bpe_completion done = { .size = sizeof(done) };
	struct bpe_request req = request_for(0, -1, 0, 9);
	struct bpe_queue *queue = open_queue(1, 1);
	sigset_t set;

	/* It would end the process if a thread of the queue took it. */
	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	ASSERT_EQ(0, sigprocmask(SIG_BLOCK, &set, NULL) || kill(getpid(), SIGUSR1));
	EXPECT_EQ(1, run_all(queue, &req, 1, BPE_BACKEND_HOST));

	signal(SIGALRM, do_nothing);
	ASSERT_EQ(0, setitimer(ITIMER_REAL, &often, NULL));
	EXPECT_EQ(-EINTR, bpe_queue_collect(queue, &done, 1, COLLECT_MS));
	alarm(0);
	bpe_queue_close(queue);
}

/* NOLINTEND(bugprone-suspicious-semicolon) */

int main(int argc, char **argv)
{
	kit_init(LONG, NULL);
	return test_harness_run(argc, argv);
}
