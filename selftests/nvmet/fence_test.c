// SPDX-License-Identifier: MIT
/*
 * The sidecar is caught between checking a command's deadline and writing.  The host gives the
 * command up, a racer tries to free the output's blocks, and a bystander takes every block of
 * the file system that is free.  Only then may the sidecar write.
 */
#include <kselftest_harness.h>
#include <linux/fs.h>
#include <sys/wait.h>

#include "../faults/faults.h"

#define TIMEOUT_MS	2000
#define BLOCK		(4 * KIB)
#define MAX_BLOCKS	8
/* selftests/target/stall.c explains these files. */
#define STALL		"/tmp/stall"
#define TRAP		STALL "/pwrite"
#define HELD		STALL "/held"

FIXTURE(fence) {
	struct job job;
	struct victim victim;
	struct bystander bystander;
	pid_t racer;
	int hog;
	int blocks[MAX_BLOCKS];
	size_t nr_blocks;
};

static bool shell(const char *command)
{
	return !system(command); /* NOLINT(cert-env33-c) */
}

static void preload_stall(void)
{
	if (shell("grep -q stall.so /proc/$($BPE_TEST_SIDECAR pid)/maps"))
		return;
	order("kill");
	await_live_paths(0);
	must(shell("mkdir -p " STALL " && BPE_STALL=" STALL
		   " LD_PRELOAD=$BPE_BUILD/selftests/target/stall.so $BPE_TEST_SIDECAR start"));
	restore_device();
}

static int block_at(int fd, size_t index)
{
	int block = (int)index;

	must(!ioctl(fd, FIBMAP, &block));
	return block;
}

/* A busy machine may miss the deadline before the write is reached. */
static struct task start_and_catch(struct job *job)
{
	uint64_t usual = set_module_param("command_timeout_ms", TIMEOUT_MS);
	uint64_t give_up = now_ms() + MAX_WAIT_MS;
	struct task task;

	must(!close(creat(TRAP, 0600)));
	for (task = task_start(job, 0); access(HELD, F_OK);) {
		must(now_ms() < give_up);
		if (ends_within(task.pid, 10) && access(HELD, F_OK)) {
			must(task_finish(task) == -ETIMEDOUT);
			task = task_start(job, 0);
		}
	}
	set_module_param("command_timeout_ms", usual);
	return task;
}

FIXTURE_SETUP(fence)
{
	if (!getenv("BPE_TEST_SIDECAR"))
		SKIP(return, "needs selftests/vm/run --beside-nvmet");
	REQUIRE_RUNNER(EXTENDED_FORM);
	preload_stall();
	prepared_job_init(&self->job, 2 * KIB, 28);
	self->victim = victim_of(self->job.out);
	self->nr_blocks = self->job.args.out_len / BLOCK;
	for (size_t i = 0; i < self->nr_blocks; i++)
		self->blocks[i] = block_at(self->job.out, i);
	self->bystander.fd = new_file();
	self->hog = take_free_space(256 * KIB);
}

FIXTURE_TEARDOWN(fence)
{
	if (!self->nr_blocks)
		return;
	unlink(TRAP);
	unlink(HELD);
	restore_device();
}

/* Returns once the deadline has passed, when only the fence still holds up the racer. */
static void lose_command(FIXTURE_DATA(fence) *self, bool whole_process)
{
	struct task task = start_and_catch(&self->job);

	if (whole_process)
		order("stop");
	must(task_finish(task) == -ETIMEDOUT);
	self->racer = spawn(racer_truncate, &self->victim);
	await_fences(1);
	bystander_grow(&self->bystander, 64 * MIB);
}

static bool pin_holds_for(FIXTURE_DATA(fence) *self, unsigned int ms)
{
	bool holds = !ends_within(self->racer, ms) && module_counter("stats/waiting_fences") == 1;

	bystander_grow(&self->bystander, 64 * MIB);
	return holds;
}

static bool bystander_has_the_blocks(const FIXTURE_DATA(fence) *self)
{
	size_t found = 0;

	for (size_t at = 0; at < self->bystander.size / BLOCK; at++) {
		int block = block_at(self->bystander.fd, at);

		for (size_t i = 0; i < self->nr_blocks; i++)
			found += block == self->blocks[i];
	}
	return found == self->nr_blocks;
}

static void let_it_write(void)
{
	must(!unlink(HELD));
	restore_device();
}

#define EXPECT_SAFE_REUSE() do {					\
	struct job next;						\
									\
	ASSERT_TRUE(ends_within(self->racer, MAX_WAIT_MS));		\
	EXPECT_TRUE(succeeds(self->racer));				\
	EXPECT_EQ(0, module_counter("stats/waiting_fences"));		\
	bystander_grow(&self->bystander, 64 * MIB);			\
	EXPECT_LT(0, self->bystander.size);				\
	EXPECT_TRUE(bystander_is_intact(&self->bystander));		\
	ASSERT_EQ(0, ftruncate(self->hog, 0));				\
	job_init(&next, 2 * KIB, 29);					\
	ASSERT_RIGHT(&next);						\
} while (0)

/* The rest of the sidecar runs, so the host reconnects and its Fence is answered with Busy. */
TEST_F(fence, a_stalled_thread)
{
	lose_command(self, false);
	await_live_paths(nr_paths());
	EXPECT_TRUE(pin_holds_for(self, 2 * BPE_NVME_FENCE_WAIT_MS + GRACE_MS));
	let_it_write();
	EXPECT_SAFE_REUSE();
}

TEST_F(fence, a_stopped_process)
{
	lose_command(self, true);
	EXPECT_TRUE(pin_holds_for(self, GRACE_MS));
	/* A second sidecar could answer the Fence while the first can still write. */
	EXPECT_TRUE(shell("timeout 60 bpe-target --vocab $BPE_VOCAB --listen 127.0.0.1:0 "
			  "--beside-nvmet nqn.2026-12.io.bpe:target 2>&1 | "
			  "grep -q 'another bpe-target'"));
	let_it_write();
	EXPECT_SAFE_REUSE();
}

static bool unfence(void)
{
	return shell("bpe unfence --server-is-gone $BPE_TEST_DEV >/dev/null");
}

/* This is the control: an administrator lifts the fence although the sidecar is not gone. */
TEST_F(fence, without_it_the_bystander_is_damaged)
{
	uint64_t give_up;
	bool harmless;

	lose_command(self, true);
	ASSERT_TRUE(unfence());
	ASSERT_TRUE(ends_within(self->racer, MAX_WAIT_MS) && succeeds(self->racer));
	bystander_grow(&self->bystander, 64 * MIB);

	/* The write must not land anywhere else, such as in the file system's own structures. */
	harmless = bystander_has_the_blocks(self);
	if (!harmless)
		order("kill");
	ASSERT_TRUE(harmless);
	ASSERT_TRUE(bystander_is_intact(&self->bystander));

	let_it_write();
	for (give_up = now_ms() + MAX_WAIT_MS; bystander_is_intact(&self->bystander); usleep(10000))
		ASSERT_LT(now_ms(), give_up);
}

/* The host cannot tell a dead sidecar from a stalled one, until its successor answers. */
TEST_F(fence, killed_and_restarted)
{
	lose_command(self, true);
	order("kill");
	EXPECT_TRUE(pin_holds_for(self, 1000));
	restore_device();
	EXPECT_SAFE_REUSE();
}

static int exits_with_1(void *command)
{
	int status = system(command); /* NOLINT(cert-env33-c) */

	return !WIFEXITED(status) || WEXITSTATUS(status) != 1;
}

/*
 * Whether @command exits with status 1 while its write is still stalled.  If it touched
 * its locked output to clean up, it would wait for the fence instead.
 */
static bool fails_without_waiting(char *command)
{
	uint64_t usual = set_module_param("command_timeout_ms", TIMEOUT_MS);
	uint64_t give_up = now_ms() + MAX_WAIT_MS;
	bool failed;

	must(!close(creat(TRAP, 0600)));
	/* A busy machine may miss the deadline before the write is reached. */
	do {
		pid_t pid = spawn(exits_with_1, command);

		failed = ends_within(pid, MAX_WAIT_MS) && succeeds(pid);
	} while (failed && access(HELD, F_OK) && now_ms() < give_up);
	set_module_param("command_timeout_ms", usual);
	if (access(HELD, F_OK))
		return false;
	await_fences(1);
	let_it_write();
	return failed;
}

TEST_F(fence, commands_report_the_failure_meanwhile)
{
	ASSERT_EQ(0, ftruncate(self->hog, 0));
	EXPECT_TRUE(fails_without_waiting("cd $BPE_TEST_DIR && bpe encode --backend device "
					  "--format bin sample.txt -o caught.tok"));
	EXPECT_TRUE(fails_without_waiting("cd $BPE_TEST_DIR && bpe corpus --backend device "
					  "--vocab $BPE_VOCAB --format raw -o caught sample.txt"));
	EXPECT_TRUE(shell("cd $BPE_TEST_DIR && rm -rf caught*"));
}

TEST_HARNESS_MAIN
