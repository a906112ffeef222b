// SPDX-License-Identifier: MIT
/* A device that is late, gone or wrong never leaves what looks like a result. */
#include <kselftest_harness.h>

#include "faults.h"

#define TIMEOUT_MS	2000
/* As in kmod/chunks.c. */
#define PASS_DEPTH	8

FIXTURE(fault) {
	struct job job;
	uint64_t grace_ms;
};

/* The output starts with a good result, which every failure must invalidate. */
FIXTURE_SETUP(fault)
{
	REQUIRE_RUNNER(ANY_FORM);
	prepared_job_init(&self->job, 8 * KIB, 24);
	ASSERT_RIGHT(&self->job);
	self->grace_ms = set_module_param("base_grace_ms", TIMEOUT_MS);
}

/* Whatever happened, the next request works. */
FIXTURE_TEARDOWN(fault)
{
	restore_device();
	set_module_param("base_grace_ms", self->grace_ms);
	EXPECT_EQ(0, job_run(&self->job));
	EXPECT_TRUE(job_is_right(&self->job));
}

/* Only the held command gets the short timeout. */
static struct task start_with_short_timeout(struct job *job)
{
	uint64_t usual = set_module_param("command_timeout_ms", TIMEOUT_MS);
	struct task task = task_start_held(job);

	set_module_param("command_timeout_ms", usual);
	return task;
}

static bool has_no_result(const struct job *job)
{
	return !job->args.nr_tokens && !job->args.out_bytes &&
	       is_filled(job->out, 0xff, BPE_NVME_HEADER_SIZE, 0);
}

/* The device gets the command, and writes, after the driver has failed it. */
TEST_F(fault, pin_outlasts_a_lost_command)
{
	struct victim victim = victim_of(self->job.in);
	uint64_t start = now_ms();
	struct task task = start_with_short_timeout(&self->job);

	order("cut");
	EXPECT_NE(0, task_finish(task));
	EXPECT_EQ(3, self->job.args.nvme_status >> 8);
	undo_faults();

	ASSERT_EQ(0, racer_punch(&victim));
	EXPECT_LE(start + TIMEOUT_MS, now_ms());
	EXPECT_TRUE(has_no_result(&self->job));
	put(victim.fd, victim.data, victim.size, 0);
}

/* The device gets the command only after the blocks have been given other data. */
TEST_F(fault, nothing_lands_after_the_pin)
{
	struct job *job = &self->job;
	uint64_t errors;
	struct task task;

	REQUIRE(EXTENDED_FORM);
	task = start_with_short_timeout(job);
	order("cut");
	EXPECT_NE(0, task_finish(task));
	order("reconnect");
	fill(job->out, 'x', job->args.out_len, 0);
	uncache(job->out);

	errors = device_counters().tokenize_errors;
	order("release");
	while (device_counters().tokenize_errors == errors)
		usleep(5000);
	EXPECT_TRUE(is_filled(job->out, 'x', job->args.out_len, 0));
}

TEST_F(fault, missed_deadline)
{
	struct task task;

	REQUIRE(EXTENDED_FORM);
	task = start_with_short_timeout(&self->job);
	usleep(TIMEOUT_MS * 1100);
	order("release");
	EXPECT_EQ(-ETIMEDOUT, task_finish(task));
	EXPECT_EQ(BPE_NVME_SC_DEADLINE, self->job.args.nvme_status);
	EXPECT_TRUE(has_no_result(&self->job));
}

TEST_F(fault, stalled_target)
{
	struct task task = start_with_short_timeout(&self->job);

	order("stop");
	order("release");
	EXPECT_EQ(-ETIMEDOUT, task_finish(task));
	EXPECT_EQ(BPE_REASON_TIMEOUT, self->job.args.reason);
	restore_device();
	EXPECT_TRUE(has_no_result(&self->job));
}

TEST_F(fault, killed_target_keeps_what_was_flushed)
{
	struct job flushed;
	struct task task;

	job_init(&flushed, 8 * KIB, 25);
	ASSERT_RIGHT(&flushed);
	uncache(flushed.out);

	task = start_with_short_timeout(&self->job);
	order("kill");
	EXPECT_NE(0, task_finish(task));
	EXPECT_EQ(3, self->job.args.nvme_status >> 8);
	restore_device();
	EXPECT_TRUE(has_no_result(&self->job));
	EXPECT_TRUE(job_is_right(&flushed));
}

TEST_F(fault, another_path_takes_over)
{
	struct task task;

	REQUIRE(EXTENDED_FORM);
	if (nr_paths() < 2)
		SKIP(return, "there is one path");
	self->job.args.flags = BPE_F_SPECIAL;
	task = start_with_short_timeout(&self->job);
	order("cut-held");
	order("release");
	EXPECT_EQ(0, task_finish(task));
	EXPECT_TRUE(job_is_right(&self->job));
	ASSERT_RIGHT(&self->job);
}

/*
 * The target still gets the lost Commits, so the first one's retry finds no result.  The text
 * must be tokenized again, but only after the last Commit's deadline, which is a second later.
 */
TEST_F(fault, another_path_takes_over_many_commands)
{
	uint64_t usual, passed;
	struct task task;
	struct job job;

	REQUIRE(EXTENDED_FORM);
	if (nr_paths() < 2)
		SKIP(return, "there is one path");
	/* This makes one chunk more than a request has in flight. */
	attach_with_limits(64 * KIB, 0);
	prepared_job_init(&job, (PASS_DEPTH + 1) * 16 * KIB, 27);

	usual = set_module_param("command_timeout_ms", 2 * TIMEOUT_MS);
	order("hold");
	task = task_start(&job, 0);
	await_held(PASS_DEPTH);
	set_module_param("command_timeout_ms", 2 * TIMEOUT_MS + 1000);
	/* The module sends the last Commit once the first is done, which may be on any queue. */
	passed = order("pass-heads");
	await_held(PASS_DEPTH + 1 - passed);
	set_module_param("command_timeout_ms", usual);
	order("cut-held");
	order("release");
	EXPECT_EQ(0, task_finish(task));
	EXPECT_TRUE(job_is_right(&job));
	attach_with_limits(0, 0);
}

TEST_F(fault, lost_and_not_sent_again)
{
	struct task task;

	REQUIRE(EXTENDED_FORM);
	if (nr_paths() < 2)
		SKIP(return, "there is one path");
	task = start_with_short_timeout(&self->job);
	ASSERT_EQ(0, kill(task.pid, SIGKILL));
	ASSERT_FALSE(succeeds(task.pid));

	order("cut-held");
	await_idle();
	EXPECT_EQ(1, order("held"));
	EXPECT_TRUE(is_filled(self->job.out, 0xff, BPE_NVME_HEADER_SIZE, 0));
}

/* A request that waited for a deadline or a grace period would take longer than MAX_WAIT_MS. */
TEST_F(fault, a_path_that_died_while_idle_costs_no_wait)
{
	uint64_t usual, worst_ms = 0;

	if (nr_paths() < 2)
		SKIP(return, "there is one path");
	usual = set_module_param("command_timeout_ms", 5 * MAX_WAIT_MS);
	set_module_param("base_grace_ms", 5 * MAX_WAIT_MS);
	/* Whichever path is in use at the start, the second round cuts the one in use. */
	for (int path = 0; path < 2; path++) {
		uint64_t ms;

		order(path ? "cut-path 1" : "cut-path 0");
		await_live_paths(1);
		ms = now_ms();
		EXPECT_EQ(0, task_finish(task_start(&self->job, 0)));
		ms = now_ms() - ms;
		worst_ms = ms > worst_ms ? ms : worst_ms;
		EXPECT_TRUE(job_is_right(&self->job));
		restore_device();
	}
	set_module_param("command_timeout_ms", usual);
	TH_LOG("measured: a request took %lu ms after its path had died", worst_ms);
}

TEST_F(fault, a_command_that_was_never_sent_changes_nothing)
{
	struct job failed = self->job;

	REQUIRE(EXTENDED_FORM);
	order("cut");
	await_live_paths(0);
	EXPECT_REFUSED(&failed, ENOLINK, LINK);
	await_idle();
	restore_device();
	EXPECT_TRUE(job_is_right(&self->job));
}

TEST_F(fault, media_error)
{
	order("answer 0x280 0");
	EXPECT_REFUSED(&self->job, EIO, DEVICE);
	EXPECT_EQ(0x280, self->job.args.nvme_status);
	EXPECT_TRUE(has_no_result(&self->job));
}

TEST_F(fault, impossible_answers)
{
	static const char *const answers[] = {
		"answer 0 0",			/* success, as from a base-only device */
		"answer 0 0x8000000000004000",	/* more tokens than there was room for */
		"answer 0 0xffffffffffffffff",
		"answer 0x7c0 8",		/* too small, for what would have fitted */
		"answer 0x7c0 0x40000000",	/* a gigabyte for 8 KiB of text */
		"answer 0x7c0 0",
	};
	struct job *job = &self->job;
	off_t size = stat_of(job->out).st_size;

	REQUIRE(EXTENDED_FORM);
	job->args.out_len = 4 * GIB;
	for (size_t i = 0; i < ARRAY_SIZE(answers); i++) {
		order(answers[i]);
		EXPECT_REFUSED(job, EPROTO, BAD_RESULT);
		EXPECT_TRUE(has_no_result(job));
		EXPECT_EQ(size, stat_of(job->out).st_size);
	}
}

TEST_F(fault, impossible_count_in_the_base_form)
{
	REQUIRE(BASE_FORM);
	order("count 0x10000");
	EXPECT_REFUSED(&self->job, EPROTO, BAD_RESULT);
	EXPECT_TRUE(has_no_result(&self->job));
}

TEST_HARNESS_MAIN
