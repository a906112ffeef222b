// SPDX-License-Identifier: MIT
/* The queue of /dev/bpe.  The link holds commands back, so that tests know what is in flight. */
#include <kselftest_harness.h>
#include <poll.h>
#include <sys/epoll.h>

#include "../kmod/queue.h"
#include "faults.h"

#define DEPTH	4
/* The size of struct bpe_sqe in release 0.1.0. */
#define SQE_SIZE_V1	264

FIXTURE(queue) {
	int fd;
	struct job jobs[DEPTH];
	struct bpe_sqe sqes[DEPTH];
	struct bpe_batch batch;
	uint64_t max_per_user;
};

static int call(int fd, unsigned long request, void *args)
{
	return ioctl(fd, request, args) ? -errno : 0;
}

FIXTURE_SETUP(queue)
{
	REQUIRE_RUNNER(ANY_FORM);
	self->fd = open_queue(DEPTH);
	self->max_per_user = set_module_param("max_per_user", 64);
	for (unsigned int i = 0; i < DEPTH; i++) {
		prepared_job_init(&self->jobs[i], (i + 1) * KIB, i);
		self->sqes[i] = (struct bpe_sqe){ .tag = UINT64_MAX - i, .args = self->jobs[i].args };
	}
}

FIXTURE_TEARDOWN(queue)
{
	if (!self->max_per_user)
		return;
	close(self->fd);
	set_module_param("max_per_user", self->max_per_user);
	restore_device();
}

/* How many were posted, or -errno. */
static int submit(FIXTURE_DATA(queue) *self, unsigned int first, unsigned int count)
{
	self->batch = (struct bpe_batch){
		.entries = (uintptr_t)&self->sqes[first],
		.entry_size = sizeof(struct bpe_sqe),
		.count = count,
	};
	return call(self->fd, BPE_IOC_SUBMIT, &self->batch) ?: (int)self->batch.done;
}

static bool is_right(FIXTURE_DATA(queue) *self, struct bpe_cqe cqe)
{
	struct job *job = &self->jobs[UINT64_MAX - cqe.tag];

	must(UINT64_MAX - cqe.tag < DEPTH);
	return !job_complete(job, cqe) && job_is_right(job);
}

static bool is_untouched(const struct job *job)
{
	return is_filled(job->out, 'o', job->args.out_len, 0);
}

TEST(numbers_never_change)
{
	EXPECT_EQ(0xc010d504, BPE_IOC_QUEUE_SETUP);
	EXPECT_EQ(0xc020d505, BPE_IOC_SUBMIT);
	EXPECT_EQ(0xc020d506, BPE_IOC_COLLECT);
	EXPECT_EQ(0xc018d507, BPE_IOC_CANCEL);
	EXPECT_EQ(296, sizeof(struct bpe_sqe));
	EXPECT_EQ(48, sizeof(struct bpe_cqe));
	EXPECT_EQ(52, BPE_REASON_CANCELLED);
}

TEST_F(queue, a_batch_is_in_flight_at_once_and_wakes_epoll)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };
	struct bpe_queue_setup setup = { .depth = DEPTH };
	int epoll = epoll_create1(0), nr = 0;
	struct bpe_cqe cqes[DEPTH];
	unsigned int seen = 0;

	/* An event loop may add the fd before it is a queue. */
	close(self->fd);
	self->fd = open("/dev/bpe", O_RDWR | O_CLOEXEC);
	ASSERT_EQ(0, epoll_ctl(epoll, EPOLL_CTL_ADD, self->fd, &event));
	ASSERT_EQ(0, call(self->fd, BPE_IOC_QUEUE_SETUP, &setup));
	order("hold");
	ASSERT_EQ(DEPTH, submit(self, 0, DEPTH));
	await_held(DEPTH);
	EXPECT_EQ(0, epoll_wait(epoll, &event, 1, 0));
	EXPECT_EQ(0, collect(self->fd, cqes, DEPTH));

	order("release");
	while (nr < DEPTH) {
		ASSERT_EQ(1, epoll_wait(epoll, &event, 1, MAX_WAIT_MS));
		nr += collect(self->fd, cqes + nr, DEPTH - nr);
	}
	for (int i = 0; i < DEPTH; i++) {
		EXPECT_TRUE(is_right(self, cqes[i]));
		seen |= 1U << (UINT64_MAX - cqes[i].tag);
	}
	EXPECT_EQ((1U << DEPTH) - 1, seen);
}

TEST_F(queue, a_descriptor_is_free_only_once_collected)
{
	uint64_t commands;

	close(self->fd);
	self->fd = open_queue(2);
	ASSERT_EQ(2, submit(self, 0, 3));
	await_idle();
	EXPECT_EQ(POLLIN, poll_for(self->fd, POLLIN | POLLOUT, MAX_WAIT_MS));
	EXPECT_TRUE(is_right(self, next_completion(self->fd)));
	EXPECT_EQ(POLLOUT, poll_for(self->fd, POLLOUT, 0));
	EXPECT_EQ(1, submit(self, 2, 2));

	await_idle();
	commands = module_counter("stats/commands");
	EXPECT_EQ(-EAGAIN, submit(self, 3, 1));
	EXPECT_EQ(BPE_REASON_QUEUE_FULL, self->batch.reason);
	EXPECT_TRUE(is_right(self, next_completion(self->fd)));
	EXPECT_TRUE(is_right(self, next_completion(self->fd)));
	EXPECT_EQ(POLLOUT, poll_for(self->fd, POLLIN | POLLOUT, 0));
	EXPECT_EQ(commands, module_counter("stats/commands"));
	EXPECT_TRUE(is_untouched(&self->jobs[3]));
}

TEST_F(queue, a_collected_descriptor_can_be_used_at_once)
{
	close(self->fd);
	self->fd = open_queue(1);
	for (int i = 0; i < 30; i++) {
		ASSERT_EQ(1, submit(self, 0, 1));
		ASSERT_EQ(0, next_completion(self->fd).error);
	}
}

TEST_F(queue, a_bad_request_completes_with_its_reason)
{
	struct bpe_cqe cqe;

	/* If the request kept this file, the queue would never close and rmmod would fail. */
	self->sqes[0].args.in_fd = self->fd;
	ASSERT_EQ(2, submit(self, 0, 2));
	cqe = next_completion(self->fd);
	EXPECT_EQ(self->sqes[0].tag, cqe.tag);
	EXPECT_EQ(-EINVAL, cqe.error);
	EXPECT_EQ(BPE_REASON_NOT_REGULAR, cqe.reason);
	EXPECT_TRUE(is_right(self, next_completion(self->fd)));
	ASSERT_EQ(1, submit(self, 0, 1));
}

TEST_F(queue, cancels_only_what_has_not_started)
{
	struct bpe_cancel cancel = { .tag = self->sqes[2].tag };
	struct bpe_cqe cqe;

	set_module_param("max_per_user", 1);
	order("hold");
	ASSERT_EQ(DEPTH, submit(self, 0, DEPTH));
	await_held(1);

	ASSERT_EQ(0, call(self->fd, BPE_IOC_CANCEL, &cancel));
	EXPECT_EQ(1, cancel.cancelled);
	EXPECT_EQ(0, cancel.started);
	cqe = next_completion(self->fd);
	EXPECT_EQ(cancel.tag, cqe.tag);
	EXPECT_EQ(-ECANCELED, cqe.error);

	cancel.tag = self->sqes[0].tag;
	ASSERT_EQ(0, call(self->fd, BPE_IOC_CANCEL, &cancel));
	EXPECT_EQ(0, cancel.cancelled);
	EXPECT_EQ(1, cancel.started);
	/* The waiting ones and the synchronous ioctl share one limit. */
	EXPECT_REFUSED(&self->jobs[2], EAGAIN, TOO_MANY);

	order("release");
	for (int i = 0; i < DEPTH - 1; i++)
		EXPECT_TRUE(is_right(self, next_completion(self->fd)));
	EXPECT_TRUE(is_untouched(&self->jobs[2]));
}

TEST_F(queue, raising_a_limit_starts_those_who_wait)
{
	set_module_param("max_per_user", 0);
	ASSERT_EQ(1, submit(self, 0, 1));
	EXPECT_EQ(0, module_counter("stats/in_flight"));
	set_module_param("max_per_user", 1);
	EXPECT_TRUE(is_right(self, next_completion(self->fd)));
}

static int submit_and_stay(void *arg)
{
	FIXTURE_DATA(queue) *self = arg;

	self->fd = open_queue(DEPTH);
	return submit(self, 0, DEPTH) != DEPTH || pause();
}

TEST_F(queue, dying_keeps_the_pins_and_starts_no_more)
{
	struct victim victim = victim_of(self->jobs[0].out);
	pid_t owner, racer;

	set_module_param("max_per_user", 2);
	order("hold");
	owner = spawn(submit_and_stay, self);
	await_held(2);
	ASSERT_EQ(0, kill(owner, SIGKILL));
	EXPECT_TRUE(ends_within(owner, MAX_WAIT_MS));

	racer = spawn(racer_truncate, &victim);
	EXPECT_FALSE(ends_within(racer, GRACE_MS));
	order("release");
	EXPECT_TRUE(succeeds(racer));
	await_idle();
	EXPECT_TRUE(is_untouched(&self->jobs[2]));
	EXPECT_TRUE(is_untouched(&self->jobs[3]));
}

TEST_F(queue, a_bad_address_loses_no_completion)
{
	ASSERT_EQ(1, submit(self, 0, 1));
	ASSERT_EQ(POLLIN, poll_for(self->fd, POLLIN, MAX_WAIT_MS));
	EXPECT_EQ(-EFAULT, collect(self->fd, NULL, 1));
	EXPECT_TRUE(is_right(self, next_completion(self->fd)));
}

TEST_F(queue, entry_sizes)
{
	struct {
		struct bpe_sqe sqe;
		uint64_t future;
	} newer = { self->sqes[0], 1 };
	struct {
		struct bpe_cqe cqe;
		uint64_t future;
	} result = { .future = 1 };
	struct bpe_batch batch = { .entries = (uintptr_t)&newer, .count = 1 };

	batch.entry_size = SQE_SIZE_V1 - 8;
	EXPECT_EQ(-EINVAL, call(self->fd, BPE_IOC_SUBMIT, &batch));
	batch.entry_size = sizeof(newer);
	EXPECT_EQ(-E2BIG, call(self->fd, BPE_IOC_SUBMIT, &batch));
	newer.future = 0;
	batch.flags = 1;
	EXPECT_EQ(-EINVAL, call(self->fd, BPE_IOC_SUBMIT, &batch));
	batch.flags = 0;
	ASSERT_EQ(0, call(self->fd, BPE_IOC_SUBMIT, &batch));

	ASSERT_EQ(POLLIN, poll_for(self->fd, POLLIN, MAX_WAIT_MS));
	batch.entries = (uintptr_t)&result;
	batch.entry_size = sizeof(result);
	ASSERT_EQ(0, call(self->fd, BPE_IOC_COLLECT, &batch));
	EXPECT_TRUE(is_right(self, result.cqe));
	EXPECT_EQ(0, result.future);

	newer.sqe.args.nr_segments = 1;
	batch.entries = (uintptr_t)&newer;
	batch.entry_size = SQE_SIZE_V1;
	ASSERT_EQ(0, call(self->fd, BPE_IOC_SUBMIT, &batch));
	EXPECT_TRUE(is_right(self, next_completion(self->fd)));
}

TEST_F(queue, set_up)
{
	uint32_t most = read_number("/sys/module/bpe/parameters/max_descriptors");
	struct bpe_queue_setup setup = { .depth = 1 };
	int fd = bpe_fd();

	EXPECT_EQ(-EBADFD, call(self->fd, BPE_IOC_QUEUE_SETUP, &setup));
	EXPECT_EQ(-EBADFD, collect(fd, NULL, 0));
	EXPECT_EQ(-EBADFD, call(fd, BPE_IOC_CANCEL, &(struct bpe_cancel){}));
	EXPECT_EQ(0, poll_for(fd, POLLIN | POLLOUT, 0));
	setup.depth = 0;
	EXPECT_EQ(-EINVAL, call(fd, BPE_IOC_QUEUE_SETUP, &setup));

	setup.depth = most - DEPTH + 1;
	EXPECT_EQ(-ENOBUFS, call(fd, BPE_IOC_QUEUE_SETUP, &setup));
	EXPECT_EQ(BPE_REASON_QUEUE_LIMIT, setup.reason);
	setup.depth--;
	EXPECT_EQ(0, call(fd, BPE_IOC_QUEUE_SETUP, &setup));
	close_bpe_fd();
}

TEST_HARNESS_MAIN
