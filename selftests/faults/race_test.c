// SPDX-License-Identifier: MIT
/*
 * The blocks stay the files' own.  While the link holds a command back, a racer
 * tries to free them, and a bystander takes every block of the file system that
 * is free.  Only then does the device get the command.
 */
#include <kselftest_harness.h>
#include <linux/fs.h>

#include "faults.h"

#define SLACK	(256 * KIB)

FIXTURE(race) {
	struct job job;
	struct victim victim;
	int (*racer)(void *victim);
};

FIXTURE_VARIANT(race) {
	bool output;
	bool cow;
};

FIXTURE_VARIANT_ADD(race, input) {};
FIXTURE_VARIANT_ADD(race, output) { .output = true };
FIXTURE_VARIANT_ADD(race, cow_input) { .cow = true };
FIXTURE_VARIANT_ADD(race, cow_output) { .output = true, .cow = true };

/* Leaves a file that shares nothing, but whose next writes XFS sends to other blocks. */
static void preallocate_cow(const struct victim *victim)
{
	int clone = new_file();

	must(!ioctl(clone, FICLONE, victim->fd));
	put(victim->fd, victim->data, 4 * KIB, 0);
	must(!fsync(victim->fd) && !ftruncate(clone, 0));
	close(clone);
}

FIXTURE_SETUP(race)
{
	REQUIRE_RUNNER(ANY_FORM);
	prepared_job_init(&self->job, 32 * KIB, 20);
	if (variant->cow && !on_xfs(self->job.in))
		SKIP(return, "the file system has no reflink");
	self->victim = victim_of(variant->output ? self->job.out : self->job.in);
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
	struct task task = task_start_held(&self->job);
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
	EXPECT_FALSE(shows_bystander(self->job.out));
	if (self->victim.fd == self->job.in)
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
	if (!on_xfs(self->job.in))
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
