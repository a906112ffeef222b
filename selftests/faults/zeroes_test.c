// SPDX-License-Identifier: MIT
/*
 * Preparing an output without sending its bytes.  Every free block holds a
 * bystander's old data, which must never show.
 */
#include <endian.h>
#include <kselftest_harness.h>
#include <sys/inotify.h>
#include <sys/statvfs.h>

#include "faults.h"

#define TEXT_SIZE	(400 * KIB)
#define SLACK		(8 * MIB)
#define RACE_MS		1200

/* Debian 12's headers do not have this mode of fallocate(). */
#define WRITE_ZEROES	0x80

FIXTURE(zeroes) {
	struct job job;
	uint64_t zeroed;
	uint64_t timeout_ms;
};

FIXTURE_SETUP(zeroes)
{
	struct bystander bystander;

	REQUIRE_RUNNER(EXTENDED_FORM);
	job_init(&self->job, TEXT_SIZE, 31);
	if (!on_xfs(self->job.in) && fallocate(new_file(), WRITE_ZEROES, 0, 4 * KIB)) {
		ASSERT_EQ(EOPNOTSUPP, errno);
		SKIP(return, "this kernel's ext4 has no FALLOC_FL_WRITE_ZEROES");
	}
	must(!fsync(self->job.in));

	bystander = (struct bystander){ .fd = new_file() };
	take_free_space(SLACK);
	bystander_grow(&bystander, 2 * SLACK);
	must(!ftruncate(bystander.fd, 0) && !syncfs(bystander.fd));
	self->zeroed = module_counter("stats/zeroed_bytes");
}

FIXTURE_TEARDOWN(zeroes)
{
	if (self->timeout_ms)
		set_module_param("command_timeout_ms", self->timeout_ms);
	restore_device();
}

static uint64_t free_bytes(int fd)
{
	struct statvfs fs;

	must(!syncfs(fd) && !fstatvfs(fd, &fs));
	return fs.f_bfree * fs.f_frsize;
}

TEST_F(zeroes, sends_no_prewritten_bytes_and_leaks_no_block)
{
	struct job *job = &self->job;
	uint64_t space = free_bytes(job->out), written = le64toh(device_counters().write_bytes);

	job->args.out_offset = 4094;
	ASSERT_EQ(0, job_run(job));
	EXPECT_LT(le64toh(device_counters().write_bytes) - written, job->args.out_bytes / 4);
	EXPECT_GT(module_counter("stats/zeroed_bytes") - self->zeroed,
		  job->args.out_bytes - 12 * KIB);
	EXPECT_TRUE(job_is_right(job));
	EXPECT_EQ(4094 + job->args.out_bytes, (uint64_t)stat_of(job->out).st_size);

	ASSERT_EQ(0, ftruncate(job->out, 0));
	EXPECT_GE(free_bytes(job->out), space);
}

/* The command comes too late to write, so the output shows what preparing left. */
TEST_F(zeroes, unwritten_result_shows_no_old_data)
{
	struct task task;

	self->timeout_ms = set_module_param("command_timeout_ms", 500);
	task = task_start_held(&self->job);
	usleep(600 * 1000);
	order("release");
	ASSERT_EQ(-ETIMEDOUT, task_finish(task));
	await_idle();

	EXPECT_LT(self->zeroed, module_counter("stats/zeroed_bytes"));
	uncache(self->job.out);
	EXPECT_TRUE(is_filled(self->job.out, 0xff, 4 * KIB, 0));
	EXPECT_TRUE(is_filled(self->job.out, 0, 256 * KIB, 4 * KIB));
	EXPECT_FALSE(shows_bystander(self->job.out));
}

TEST_F(zeroes, prewrites_where_the_device_fails_to_zero)
{
	order("fail-zeroes");
	ASSERT_RIGHT(&self->job);
	EXPECT_EQ(self->zeroed, module_counter("stats/zeroed_bytes"));
	uncache(self->job.out);
	EXPECT_FALSE(shows_bystander(self->job.out));
}

/* The module relies on this between a failed zeroing and pre-writing. */
TEST_F(zeroes, ext4_shows_no_old_data_after_a_failure)
{
	int fd = self->job.out;

	if (on_xfs(fd))
		SKIP(return, "the module does not ask this of XFS");
	/* Half unwritten blocks and half a hole, all of it readable. */
	ASSERT_EQ(0, fallocate(fd, 0, 0, MIB));
	ASSERT_EQ(0, ftruncate(fd, 2 * MIB));
	order("fail-zeroes");
	EXPECT_EQ(-1, fallocate(fd, WRITE_ZEROES, 0, MIB));
	EXPECT_EQ(-1, fallocate(fd, WRITE_ZEROES, MIB, MIB));
	uncache(fd);
	EXPECT_TRUE(is_filled(fd, 0, 2 * MIB, 0));
}

/* Keeps putting unwritten blocks where the module may be about to mark some as written. */
static int replace_blocks(void *arg)
{
	const struct job *job = arg;

	for (uint64_t end = now_ms() + RACE_MS; now_ms() < end;) {
		if (shows_bystander(job->out) || ftruncate(job->out, 0))
			return -1;
		must(!fallocate(job->out, 0, 0, 2 * TEXT_SIZE) || errno == ENOSPC);
		usleep(rand() % 30000);
	}
	return 0;
}

TEST_F(zeroes, racing_truncate_shows_no_old_data)
{
	pid_t racer = spawn(replace_blocks, &self->job);

	while (!ends_within(racer, 0)) {
		int err = job_run(&self->job);

		EXPECT_TRUE(!err || self->job.args.reason == BPE_REASON_CHANGED);
	}
	EXPECT_TRUE(succeeds(racer));
	EXPECT_FALSE(shows_bystander(self->job.out));
	EXPECT_LT(self->zeroed, module_counter("stats/zeroed_bytes"));
	ASSERT_RIGHT(&self->job);
}

/* The kernel reports the nameless file by its inode number, unless the watcher excludes it. */
TEST_F(zeroes, watchers_that_exclude_unlinked_files_see_only_the_output)
{
	_Alignas(struct inotify_event) char events[4096];
	int watch = inotify_init1(IN_NONBLOCK);
	const struct inotify_event *event;
	char dir[256], path[300];
	ssize_t len;

	snprintf(dir, sizeof(dir), "%s/watched-XXXXXX", test_dir());
	ASSERT_NE(NULL, mkdtemp(dir));
	snprintf(path, sizeof(path), "%s/ids", dir);
	self->job.out = open(path, O_RDWR | O_CREAT, 0600);
	self->job.args.out_fd = self->job.out;
	ASSERT_LE(0, inotify_add_watch(watch, dir, IN_ALL_EVENTS | IN_EXCL_UNLINK));
	ASSERT_RIGHT(&self->job);
	EXPECT_LT(self->zeroed, module_counter("stats/zeroed_bytes"));

	len = read(watch, events, sizeof(events));
	EXPECT_LT(0, len);
	for (ssize_t at = 0; at < len; at += sizeof(*event) + event->len) {
		event = (const void *)(events + at);
		EXPECT_STREQ("ids", event->len ? event->name : "");
	}
	EXPECT_EQ(0, unlink(path) || rmdir(dir));
}

static int run_as_nobody(void *arg)
{
	bpe_fd();
	become(NOBODY);
	return job_run(arg) || !job_is_right(arg);
}

TEST_F(zeroes, prewrites_where_the_caller_may_make_no_file)
{
	char dir[256];

	if (!on_xfs(self->job.in))
		SKIP(return, "only XFS needs another file");
	snprintf(dir, sizeof(dir), "%s/closed-XXXXXX", test_dir());
	ASSERT_NE(NULL, mkdtemp(dir));
	self->job.out = new_file_in(dir);
	self->job.args.out_fd = self->job.out;
	EXPECT_TRUE(succeeds(spawn(run_as_nobody, &self->job)));
	EXPECT_EQ(self->zeroed, module_counter("stats/zeroed_bytes"));
	EXPECT_EQ(0, rmdir(dir));
}

TEST_HARNESS_MAIN
