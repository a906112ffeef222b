// SPDX-License-Identifier: MIT
/* A namespace's budget of commands.  The link holds them back, so tests know what is in flight. */
#include <kselftest_harness.h>

#include "faults.h"

#define ALICE		2001
#define BOB		2002
/* How much of a budget of 64 is open to users who already have a command in flight. */
#define UNRESERVED	48
#define LONG_TEXT	(260 * KIB)
#define TIMEOUT_MS	2000

FIXTURE(budget) {
	uint64_t max_commands, timeout_ms;
};

FIXTURE_SETUP(budget)
{
	REQUIRE_RUNNER(EXTENDED_FORM);
	self->max_commands = set_module_param("max_commands", 64);
	self->timeout_ms = set_module_param("command_timeout_ms", 10 * MAX_WAIT_MS);
}

FIXTURE_TEARDOWN(budget)
{
	if (!self->max_commands)
		return;
	restore_device();
	set_module_param("max_commands", self->max_commands);
	set_module_param("command_timeout_ms", self->timeout_ms);
	attach_with_limits(0, 0);
}

static int read_uncached(void *arg)
{
	const struct job *job = arg;

	uncache(job->in);
	return !holds(job->in, job->text, job->len, 0);
}

/* Each request has five commands to send, and together they have more than a queue has tags. */
TEST_F(budget, a_flood_leaves_room_for_reads_and_for_another_user)
{
	struct job flood[28], bobs;
	struct task tasks[ARRAY_SIZE(flood)], bob;
	pid_t reader;

	attach_with_limits(64 * KIB, 0);
	prepared_job_init(&bobs, 4 * KIB, 1);
	for (size_t i = 0; i < ARRAY_SIZE(flood); i++)
		prepared_job_init(&flood[i], 80 * KIB, i);

	order("hold");
	for (size_t i = 0; i < ARRAY_SIZE(flood); i++)
		tasks[i] = task_start(&flood[i], ALICE);
	await_held(UNRESERVED);
	reader = spawn(read_uncached, &bobs);
	EXPECT_TRUE(ends_within(reader, MAX_WAIT_MS) && succeeds(reader));
	EXPECT_EQ(UNRESERVED, order("held"));
	bob = task_start(&bobs, BOB);
	await_held(UNRESERVED + 1);

	order("release");
	EXPECT_EQ(0, task_finish(bob));
	EXPECT_TRUE(job_is_right(&bobs));
	for (size_t i = 0; i < ARRAY_SIZE(flood); i++) {
		EXPECT_EQ(0, task_finish(tasks[i]));
		EXPECT_TRUE(job_is_right(&flood[i]));
	}
}

/* The request is one command, which the link holds since it may write.  It ends in EOVERFLOW. */
static struct task start_long(size_t len, uid_t uid, uint64_t nr_waiting)
{
	struct job *job = malloc(sizeof(*job));
	struct task task;

	must(job);
	job_init(job, len, 2);
	job->args.out_len = 4 * KIB;
	fill(job->out, 'o', job->args.out_len, 0);
	task = task_start(job, uid);
	await_held(1);
	await_waiting(nr_waiting);
	return task;
}

/* One long command runs at a time.  Bob needs four to catch up with Alice's first. */
TEST_F(budget, users_take_turns_by_bytes)
{
	struct task turns[6];

	set_module_param("max_commands", 2);
	order("hold");
	turns[0] = start_long(7 * LONG_TEXT / 2, ALICE, 0);
	turns[5] = start_long(LONG_TEXT, ALICE, 1);
	for (int i = 1; i < 5; i++)
		turns[i] = start_long(LONG_TEXT, BOB, i + 1);

	for (size_t i = 0; i < ARRAY_SIZE(turns); i++) {
		await_held(1);
		order("pass");
		ASSERT_EQ(-EOVERFLOW, task_finish(turns[i]));
	}
}

TEST_F(budget, short_commands_pass_long_ones)
{
	struct task held, waiting;
	struct job count;

	set_module_param("max_commands", 2);
	order("hold");
	held = start_long(LONG_TEXT, ALICE, 0);
	waiting = start_long(LONG_TEXT, ALICE, 1);

	job_init(&count, 4 * KIB, 3);
	count.args = (struct bpe_tokenize){
		.flags = BPE_F_COUNT_ONLY, .in_fd = count.in, .in_len = count.len, .out_fd = -1,
	};
	EXPECT_EQ(0, task_finish(task_start(&count, ALICE)));
	EXPECT_TRUE(job_is_right(&count));

	order("release");
	EXPECT_EQ(-EOVERFLOW, task_finish(held));
	EXPECT_EQ(-EOVERFLOW, task_finish(waiting));
}

TEST_F(budget, waiting_uses_up_no_deadline)
{
	uint64_t errors = device_counters().tokenize_errors;
	struct task held, waiting;

	set_module_param("max_commands", 2);
	order("hold");
	held = start_long(LONG_TEXT, ALICE, 0);
	set_module_param("command_timeout_ms", TIMEOUT_MS);
	waiting = start_long(LONG_TEXT, BOB, 1);
	usleep(TIMEOUT_MS * 1100);

	order("release");
	EXPECT_EQ(-EOVERFLOW, task_finish(held));
	EXPECT_EQ(-EOVERFLOW, task_finish(waiting));
	EXPECT_EQ(errors, device_counters().tokenize_errors);
}

TEST_F(budget, a_killed_caller_stops_waiting)
{
	struct task held, waiting;
	struct victim victim;

	set_module_param("max_commands", 2);
	order("hold");
	held = start_long(LONG_TEXT, ALICE, 0);
	waiting = start_long(LONG_TEXT, BOB, 1);
	ASSERT_EQ(0, kill(waiting.pid, SIGKILL));
	await_waiting(0);

	/* Its pin has ended, though the command ahead of it has not. */
	victim = victim_of(waiting.job->out);
	EXPECT_EQ(0, racer_truncate(&victim));
	order("release");
	EXPECT_EQ(-EOVERFLOW, task_finish(held));
}

TEST_HARNESS_MAIN
