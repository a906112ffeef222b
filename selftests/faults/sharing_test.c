// SPDX-License-Identifier: MIT
/* Many users of one host: what runs side by side, and what each may take. */
#include <kselftest_harness.h>
#include <linux/fs.h>
#include <sched.h>
#include <sys/quota.h>
#include <sys/syscall.h>

#include "faults.h"

#define ALICE	2001
#define BOB	2002

FIXTURE(sharing) {
	struct job job;
	uint64_t max_per_user, max_in_flight;
};

FIXTURE_SETUP(sharing)
{
	REQUIRE_RUNNER(ANY_FORM);
	prepared_job_init(&self->job, 32 * KIB, 26);
	self->max_per_user = set_module_param("max_per_user", 2);
	self->max_in_flight = set_module_param("max_in_flight", 3);
}

FIXTURE_TEARDOWN(sharing)
{
	restore_device();
	set_module_param("max_per_user", self->max_per_user);
	set_module_param("max_in_flight", self->max_in_flight);
}

/* A job with the same input as @job, and an output of its own. */
static struct job same_input_job(const struct job *job)
{
	struct job other;

	prepared_job_init(&other, job->len, 26);
	other.args.in_fd = job->in;
	return other;
}

static int read_text(void *arg)
{
	const struct job *job = arg;

	return !holds(job->in, job->text, job->len, 0);
}

TEST_F(sharing, one_input_serves_requests_and_readers_at_once)
{
	struct job *job = &self->job, other = same_input_job(job);
	struct task first, second;
	pid_t reader;

	if (remaps_atomically(job->in))
		SKIP(return, "an input that takes atomic writes is pinned exclusively");
	uncache(job->in);
	first = task_start_held(job);
	second = task_start_held(&other);
	reader = spawn(read_text, job);
	EXPECT_TRUE(ends_within(reader, MAX_WAIT_MS));

	order("release");
	EXPECT_TRUE(succeeds(reader));
	EXPECT_EQ(0, task_finish(first));
	EXPECT_EQ(0, task_finish(second));
	EXPECT_TRUE(job_is_right(job));
	EXPECT_TRUE(job_is_right(&other));
}

/* This holds even where the input is pinned exclusively, as a reflinked one is. */
TEST_F(sharing, waiting_for_an_output_holds_up_no_reader)
{
	struct job *job = &self->job, waiter;
	struct task first = task_start_held(job), second;
	pid_t reader;

	job_init(&waiter, job->len, 28);
	waiter.args.out_fd = job->out;
	ASSERT_TRUE(!on_xfs(waiter.in) || !ioctl(waiter.out, FICLONE, waiter.in));
	second = task_start(&waiter, ALICE);
	EXPECT_FALSE(ends_within(second.pid, GRACE_MS));
	reader = spawn(read_text, &waiter);
	EXPECT_TRUE(ends_within(reader, MAX_WAIT_MS));

	order("release");
	EXPECT_TRUE(succeeds(reader));
	EXPECT_EQ(0, task_finish(first));
	EXPECT_EQ(0, task_finish(second));
}

/* Each request prepares the whole output, and none may pre-write over another's tokens. */
TEST_F(sharing, requests_for_one_fresh_output)
{
	struct job jobs[3];
	struct task tasks[3];

	for (int round = 0; round < 4; round++) {
		ASSERT_EQ(0, ftruncate(self->job.out, 0));
		for (int i = 0; i < 3; i++) {
			jobs[i] = self->job;
			tasks[i] = task_start(&jobs[i], ALICE + i);
		}
		for (int i = 0; i < 3; i++) {
			EXPECT_EQ(0, task_finish(tasks[i]));
			EXPECT_TRUE(job_is_right(&jobs[i]));
		}
	}
}

TEST_F(sharing, in_flight_limits_refuse_at_once)
{
	static const uid_t users[] = { ALICE, ALICE, BOB };
	struct job *job = &self->job, jobs[3];
	struct task tasks[3];

	for (int i = 0; i < 3; i++)
		prepared_job_init(&jobs[i], job->len, 26);
	order("hold");
	for (int i = 0; i < 3; i++) {
		tasks[i] = task_start(&jobs[i], users[i]);
		await_held(i + 1);
		if (i > 0) {
			EXPECT_EQ(-EAGAIN, task_finish(task_start(job, i == 1 ? ALICE : NOBODY)));
			EXPECT_EQ(BPE_REASON_TOO_MANY, job->args.reason);
		}
	}

	order("release");
	for (int i = 0; i < 3; i++)
		EXPECT_EQ(0, task_finish(tasks[i]));
	EXPECT_EQ(0, task_finish(task_start(job, ALICE)));
}

/* Stops until the test has mapped id 0 of Alice's namespace to Bob's id. */
static int run_as_subordinate(void *arg)
{
	struct job *job = arg;

	become(ALICE);
	must(!unshare(CLONE_NEWUSER) && !raise(SIGSTOP) && !setuid(0));
	return job_run(job) != -EAGAIN;
}

TEST_F(sharing, subordinate_ids_share_their_owners_limit)
{
	struct job other = same_input_job(&self->job);
	struct task task;
	char path[32];
	pid_t pid;

	set_module_param("max_per_user", 1);
	order("hold");
	task = task_start(&other, ALICE);
	await_held(1);

	pid = spawn(run_as_subordinate, &self->job);
	ASSERT_EQ(pid, waitpid(pid, NULL, WUNTRACED));
	snprintf(path, sizeof(path), "/proc/%d/uid_map", pid);
	EXPECT_LT(0, dprintf(open(path, O_WRONLY), "0 %d 1\n", BOB));
	ASSERT_EQ(0, kill(pid, SIGCONT));
	EXPECT_TRUE(ends_within(pid, MAX_WAIT_MS));

	order("release");
	EXPECT_TRUE(succeeds(pid));
	EXPECT_EQ(0, task_finish(task));
}

TEST_F(sharing, a_request_has_a_time_limit)
{
	struct job *job = &self->job, late = *job;
	struct task first = task_start_held(job), second;
	uint64_t usual = set_module_param("request_timeout_ms", GRACE_MS / 2);

	second = task_start(&late, ALICE);
	while (module_counter("stats/in_flight") < 2 && !ends_within(second.pid, 1))
		;
	set_module_param("request_timeout_ms", usual);
	ends_within(second.pid, GRACE_MS);

	order("release");
	EXPECT_EQ(0, task_finish(first));
	EXPECT_EQ(-ETIMEDOUT, task_finish(second));
	EXPECT_TRUE(job_is_right(job));
}

static bool looks_like_a_result(int fd)
{
	return stat_of(fd).st_size && !is_filled(fd, 0xff, BPE_NVME_HEADER_SIZE, 0);
}

/* On ext4 the space that is left is root's reserve, which the worker must not spend. */
TEST_F(sharing, no_space)
{
	struct job *job = &self->job;
	int hog;

	ASSERT_EQ(0, ftruncate(job->out, 0));
	ASSERT_EQ(0, setegid(BOB));
	ASSERT_EQ(0, seteuid(BOB));
	hog = take_free_space(0);
	ASSERT_EQ(0, seteuid(0));
	ASSERT_EQ(0, setegid(0));

	EXPECT_EQ(-ENOSPC, task_finish(task_start(job, ALICE)));
	EXPECT_EQ(BPE_REASON_NO_SPACE, job->args.reason);
	EXPECT_FALSE(looks_like_a_result(job->out));

	ASSERT_EQ(0, ftruncate(hog, 0));
	ASSERT_EQ(0, syncfs(hog));
	EXPECT_EQ(0, task_finish(task_start(job, ALICE)));
	EXPECT_TRUE(job_is_right(job));
}

static void set_quota(int fd, uid_t uid, uint64_t bytes)
{
	struct dqblk limits = { .dqb_bhardlimit = bytes / KIB, .dqb_valid = QIF_BLIMITS };

	must(!syscall(SYS_quotactl_fd, fd, QCMD(Q_SETQUOTA, USRQUOTA), uid, &limits));
}

TEST_F(sharing, quota)
{
	struct job *job = &self->job;

	ASSERT_EQ(0, ftruncate(job->out, 0));
	ASSERT_EQ(0, fchown(job->out, ALICE, ALICE));
	set_quota(job->out, ALICE, 16 * KIB);
	EXPECT_EQ(-EDQUOT, task_finish(task_start(job, ALICE)));
	EXPECT_EQ(BPE_REASON_NO_SPACE, job->args.reason);
	EXPECT_FALSE(looks_like_a_result(job->out));

	set_quota(job->out, ALICE, 0);
	EXPECT_EQ(0, task_finish(task_start(job, ALICE)));
	EXPECT_TRUE(job_is_right(job));
}

TEST_HARNESS_MAIN
