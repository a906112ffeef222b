// SPDX-License-Identifier: MIT
/*
 * The blocks stay the files' own.  While the link holds a command back, a racer
 * tries to free them, and a bystander takes every block of the file system that
 * is free.  Only then does the device get the command.
 */
#include <kselftest_harness.h>

#include "../kmod/prompt.h"
#include "faults.h"

#define SLACK	(256 * KIB)

FIXTURE(race) {
	struct job job;
	int fds[3];
	struct victim victim;
	int (*racer)(void *victim);
};

FIXTURE_VARIANT(race) {
	bool output;
	bool prompt;
	bool cow;
};

FIXTURE_VARIANT_ADD(race, input) {};
FIXTURE_VARIANT_ADD(race, output) { .output = true };
FIXTURE_VARIANT_ADD(race, cow_input) { .cow = true };
FIXTURE_VARIANT_ADD(race, cow_output) { .output = true, .cow = true };
/* The victim is one of a prompt's files: neither the first, nor the same in both variants. */
FIXTURE_VARIANT_ADD(race, prompt) { .prompt = true };
FIXTURE_VARIANT_ADD(race, cow_prompt) { .prompt = true, .cow = true };

FIXTURE_SETUP(race)
{
	int fd;

	REQUIRE_RUNNER(variant->prompt ? EXTENDED_FORM : ANY_FORM);
	if (variant->cow && !on_xfs(new_file()))
		SKIP(return, "the file system has no reflink");
	if (variant->prompt) {
		new_text_files(self->fds, ARRAY_SIZE(self->fds), 32 * KIB, 20);
		prompt_of_files(&self->job, self->fds, ARRAY_SIZE(self->fds), 12, 8 * KIB, 20);
		fd = self->fds[1 + variant->cow];
		ASSERT_EQ(0, syncfs(fd));
	} else {
		prepared_job_init(&self->job, 32 * KIB, 20);
		fd = variant->output ? self->job.out : self->job.in;
	}
	self->victim = victim_of(fd);
	if (variant->cow)
		preallocate_cow(&self->victim);
}

FIXTURE_TEARDOWN(race)
{
	restore_device();
}

/* The racer may find the file system full.  It then succeeds once the test makes room. */
static int race_until_done(void *arg)
{
	FIXTURE_DATA(race) *self = arg;
	uint64_t give_up = now_ms() + MAX_WAIT_MS / 2;
	int err;

	while ((err = self->racer(&self->victim)) && now_ms() < give_up)
		usleep(20000);
	return err;
}

static void run(struct __test_metadata *_metadata, FIXTURE_DATA(race) *self,
		int (*racer)(void *victim), bool must_wait)
{
	struct bystander bystander = { .fd = new_file() };
	int hog = take_free_space(SLACK);
	struct task task = self->job.args.nr_segments ? task_start_staged(&self->job, 0) :
							task_start_held(&self->job);
	pid_t pid;

	self->racer = racer;
	pid = spawn(race_until_done, self);
	if (ends_within(pid, GRACE_MS))
		EXPECT_FALSE(must_wait);
	bystander_grow(&bystander, 64 * MIB);

	order("release");
	EXPECT_EQ(0, task_finish(task));
	EXPECT_LT(0, bystander.size);
	EXPECT_TRUE(bystander_is_intact(&bystander));

	ASSERT_EQ(0, ftruncate(hog, 0));
	EXPECT_TRUE(succeeds(pid));
	if (self->job.out >= 0)
		EXPECT_FALSE(shows_bystander(self->job.out));
	/* Ids that equal those of the text hold no byte from anywhere else. */
	if (self->victim.fd != self->job.out)
		EXPECT_TRUE(job_is_right(&self->job));
}

TEST_F(race, truncate)
{
	run(_metadata, self, racer_truncate, true);
}

TEST_F(race, punch)
{
	run(_metadata, self, racer_punch, true);
}

TEST_F(race, collapse)
{
	run(_metadata, self, racer_collapse, true);
}

TEST_F(race, clone_into)
{
	if (!on_xfs(self->victim.fd))
		SKIP(return, "the file system has no reflink");
	run(_metadata, self, racer_clone_into, true);
}

TEST_F(race, swap_extents)
{
	run(_metadata, self, racer_swap_extents, true);
}

TEST_F(race, atomic_write)
{
	if (!remaps_atomically(self->victim.fd))
		SKIP(return, "this kernel has no atomic writes on this file system");
	run(_metadata, self, racer_atomic_write, true);
}

/* These two may go ahead on an input whose blocks they overwrite in place. */
TEST_F(race, mmap_write)
{
	run(_metadata, self, racer_mmap_write, variant->output || variant->cow);
}

TEST_F(race, direct_write)
{
	run(_metadata, self, racer_direct_write, variant->output || variant->cow);
}

TEST_HARNESS_MAIN
