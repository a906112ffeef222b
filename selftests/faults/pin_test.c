// SPDX-License-Identifier: MIT
/* Who may use a prompt's files while the device reads them. */
#include <kselftest_harness.h>
#include <linux/fs.h>
#include <stdatomic.h>
#include <sys/syscall.h>

#include "../kmod/prompt.h"
#include "faults.h"

#define NR_FILES	4
#define FILE_SIZE	(32 * KIB)
#define FIRST_UID	2001

/* On XFS the files are reflinked, so their pin is exclusive. */
FIXTURE(pin) {
	int fds[NR_FILES];
	struct job jobs[4];
	atomic_bool *stop;
};

FIXTURE_SETUP(pin)
{
	int reversed[NR_FILES];

	REQUIRE_RUNNER(EXTENDED_FORM);
	new_text_files(self->fds, NR_FILES, FILE_SIZE, 60);
	for (int i = 0; i < NR_FILES; i++) {
		ASSERT_TRUE(!on_xfs(self->fds[i]) || !ioctl(new_file(), FICLONE, self->fds[i]));
		reversed[NR_FILES - 1 - i] = self->fds[i];
	}
	for (size_t i = 0; i < ARRAY_SIZE(self->jobs); i++)
		prompt_of_files(&self->jobs[i], i % 2 ? reversed : self->fds, NR_FILES, 8, KIB, i);
	self->stop = mmap(NULL, sizeof(*self->stop), PROT_READ | PROT_WRITE,
			  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	ASSERT_NE(MAP_FAILED, self->stop);
}

FIXTURE_TEARDOWN(pin)
{
	restore_device();
}

/* The device gets a request's command only while the request has its pin. */
TEST_F(pin, prompts_share_it_until_the_last_has_ended)
{
	struct victim victim = victim_of(self->fds[2]);
	struct task tasks[ARRAY_SIZE(self->jobs)], last;
	pid_t racer;

	/* "pass-first" needs each Fetch to be held next to its own Stage. */
	for (size_t i = 1; i < ARRAY_SIZE(tasks); i++) {
		tasks[i] = task_start_staged(&self->jobs[i], FIRST_UID + i);
		await_held_fetches(i);
	}
	last = task_start_staged(&self->jobs[0], FIRST_UID);

	/* The request that took the pin ends first. */
	for (size_t i = 1; i < ARRAY_SIZE(tasks); i++) {
		order("pass-first");
		EXPECT_EQ(0, task_finish(tasks[i]));
		EXPECT_TRUE(job_is_right(&self->jobs[i]));
	}
	racer = spawn(racer_truncate, &victim);
	EXPECT_FALSE(ends_within(racer, GRACE_MS));

	order("release");
	EXPECT_EQ(0, task_finish(last));
	EXPECT_TRUE(job_is_right(&self->jobs[0]));
	EXPECT_TRUE(succeeds(racer));
}

/* On XFS these are more exclusive pins than the module keeps on its workqueue. */
TEST_F(pin, many_files_at_once)
{
	struct task tasks[ARRAY_SIZE(self->jobs)];
	int fds[BPE_MAX_FILES];
	struct victim victim;
	pid_t racer;

	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++) {
		new_text_files(fds, BPE_MAX_FILES, 4 * KIB, 100 * i);
		for (int k = 0; k < BPE_MAX_FILES; k++)
			ASSERT_TRUE(!on_xfs(fds[k]) || !ioctl(new_file(), FICLONE, fds[k]));
		prompt_of_files(&self->jobs[i], fds, BPE_MAX_FILES, BPE_MAX_FILES, 100, i);
	}
	victim = victim_of(fds[BPE_MAX_FILES - 1]);
	/* A command that is held back can time out, so all the slow work comes first. */
	sync();
	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++)
		tasks[i] = task_start_staged(&self->jobs[i], FIRST_UID + i);
	racer = spawn(racer_truncate, &victim);
	EXPECT_FALSE(ends_within(racer, GRACE_MS));

	order("release");
	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++) {
		EXPECT_EQ(0, task_finish(tasks[i]));
		EXPECT_TRUE(job_is_right(&self->jobs[i]));
	}
	EXPECT_TRUE(succeeds(racer));
}

/* The later request must come after the writer, and so finds the file empty. */
TEST_F(pin, no_request_overtakes_a_waiting_writer)
{
	struct victim victim = victim_of(self->fds[2]);
	struct task first = task_start_staged(&self->jobs[0], FIRST_UID), second;
	pid_t racer = spawn(racer_truncate, &victim);

	await_blocked(racer);
	second = task_start(&self->jobs[1], FIRST_UID + 1);
	await_requests(2);
	EXPECT_FALSE(ends_within(second.pid, GRACE_MS));
	EXPECT_EQ(1, order("held"));

	order("release");
	EXPECT_EQ(0, task_finish(first));
	EXPECT_TRUE(job_is_right(&self->jobs[0]));
	EXPECT_TRUE(succeeds(racer));
	EXPECT_EQ(-EINVAL, task_finish(second));
	EXPECT_EQ(BPE_REASON_PAST_EOF, self->jobs[1].args.reason);
}

static int rewrite_first_byte(void *fd)
{
	char byte;

	return pread(*(int *)fd, &byte, 1, 0) != 1 || pwrite(*(int *)fd, &byte, 1, 0) != 1;
}

/* The prompt waits for one file that is another request's output, whichever file that is. */
TEST_F(pin, waiting_for_one_file_holds_up_no_writer_of_another)
{
	for (int busy = 0; busy < NR_FILES; busy += NR_FILES - 1) {
		struct task writing, waiting;
		struct job job;
		pid_t writer;

		job_init(&job, KIB, 61);
		job.args.out_fd = self->fds[busy];
		job.args.out_offset = FILE_SIZE;
		writing = task_start_held(&job);
		waiting = task_start(&self->jobs[0], FIRST_UID);
		await_requests(2);
		EXPECT_FALSE(ends_within(waiting.pid, GRACE_MS));
		writer = spawn(rewrite_first_byte, &self->fds[1]);
		EXPECT_TRUE(ends_within(writer, MAX_WAIT_MS));

		order("release");
		EXPECT_TRUE(succeeds(writer));
		EXPECT_EQ(0, task_finish(writing));
		EXPECT_EQ(0, task_finish(waiting));
		EXPECT_TRUE(job_is_right(&self->jobs[0]));
	}
}

static int prompt_often(void *arg)
{
	struct job *job = arg;
	int right = 0;

	while (right < 15) {
		int err = job_run(job);

		must(err ? job->args.reason == BPE_REASON_CHANGED : job_is_right(job));
		right += !err;
	}
	return 0;
}

/* A clone locks two files at once, in the file system's own order.  No file's text changes. */
static int write_until_stopped(void *arg)
{
	FIXTURE_DATA(pin) *self = arg;
	int spare = new_file();

	for (int i = 0; !*self->stop; i++) {
		int fd = self->fds[i % NR_FILES], next = self->fds[(i + 1) % NR_FILES];
		struct file_clone_range past_the_text = {
			.src_fd = next, .src_length = 4 * KIB, .dest_offset = FILE_SIZE,
		};

		must(!rewrite_first_byte(&fd));
		must(!on_xfs(fd) ||
		     (!ioctl(fd, FICLONERANGE, &past_the_text) && !ioctl(spare, FICLONE, fd)));
		usleep(10000);
	}
	return 0;
}

TEST_F(pin, opposite_orders_beside_a_writer)
{
	pid_t writer = spawn(write_until_stopped, self), users[ARRAY_SIZE(self->jobs)];

	for (size_t i = 0; i < ARRAY_SIZE(users); i++)
		users[i] = spawn(prompt_often, &self->jobs[i]);
	for (size_t i = 0; i < ARRAY_SIZE(users); i++)
		EXPECT_TRUE(succeeds(users[i]));
	*self->stop = true;
	EXPECT_TRUE(succeeds(writer));
}

TEST_F(pin, sigkill_returns_but_the_pin_stays)
{
	struct victim victim = victim_of(self->fds[1]);
	struct task task = task_start_staged(&self->jobs[0], 0);
	pid_t racer;

	ASSERT_EQ(0, kill(task.pid, SIGKILL));
	ASSERT_TRUE(ends_within(task.pid, MAX_WAIT_MS) && !succeeds(task.pid));
	racer = spawn(racer_truncate, &victim);
	EXPECT_FALSE(ends_within(racer, GRACE_MS));

	order("release");
	EXPECT_TRUE(succeeds(racer));
	await_idle();
	EXPECT_TRUE(has_no_ids(&self->jobs[0]));
}

TEST_F(pin, it_ends_before_the_rest_is_fetched)
{
	struct victim victim = victim_of(self->fds[1]);
	struct job *job = &self->jobs[0];
	struct task task;
	pid_t racer;

	job->args.packed_hint = 4;
	task = task_start_until(job, 0, "hold-fetches");
	racer = spawn(racer_truncate, &victim);
	EXPECT_TRUE(ends_within(racer, MAX_WAIT_MS));

	order("release");
	EXPECT_TRUE(succeeds(racer));
	EXPECT_EQ(0, task_finish(task));
	EXPECT_TRUE(job_is_right(job));
}

FIXTURE(read_only) {
	char path[256];
	int fd;
	struct job jobs[2];
};

static int remount(void *flags)
{
	return syscall(SYS_mount, NULL, test_dir(), NULL, MS_REMOUNT | *(long *)flags, NULL);
}

/* A file system that has a nameless file cannot become read-only, so these files have names. */
FIXTURE_SETUP(read_only)
{
	char *text = make_text(FILE_SIZE, 62), clone[sizeof(self->path) + 1];
	int fd, other;

	REQUIRE_RUNNER(EXTENDED_FORM);
	snprintf(self->path, sizeof(self->path), "%s/passages", test_dir());
	snprintf(clone, sizeof(clone), "%s~", self->path);
	fd = open(self->path, O_RDWR | O_CREAT | O_TRUNC, 0644);
	other = open(clone, O_RDWR | O_CREAT | O_TRUNC, 0644);
	put(fd, text, FILE_SIZE, 0);
	must(!on_xfs(fd) || !ioctl(other, FICLONE, fd));
	must(!close(fd) && !close(other) && !unlink(clone));
	free(text);

	ASSERT_EQ(0, remount(&(long){ MS_RDONLY }));
	self->fd = open(self->path, O_RDONLY);
	for (size_t i = 0; i < ARRAY_SIZE(self->jobs); i++)
		prompt_of_files(&self->jobs[i], &self->fd, 1, 8, 4 * KIB, i);
}

FIXTURE_TEARDOWN(read_only)
{
	restore_device();
	EXPECT_EQ(0, remount(&(long){ 0 }));
	unlink(self->path);
}

static int read_file(void *fd)
{
	static char text[FILE_SIZE];

	return pread(*(int *)fd, text, FILE_SIZE, 0) != FILE_SIZE;
}

TEST_F(read_only, readers_go_on_and_the_page_cache_stays)
{
	struct task tasks[ARRAY_SIZE(self->jobs)];
	pid_t reader;

	ASSERT_EQ(0, read_file(&self->fd));
	ASSERT_IDS(&self->jobs[0]);
	EXPECT_EQ(FILE_SIZE, cached_bytes(self->fd));

	/* This reader needs the device, and the locks that fill the page cache. */
	ASSERT_EQ(0, posix_fadvise(self->fd, 0, 0, POSIX_FADV_DONTNEED));
	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++)
		tasks[i] = task_start_staged(&self->jobs[i], FIRST_UID + i);
	reader = spawn(read_file, &self->fd);
	EXPECT_TRUE(ends_within(reader, MAX_WAIT_MS));

	order("release");
	EXPECT_TRUE(succeeds(reader));
	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++) {
		EXPECT_EQ(0, task_finish(tasks[i]));
		EXPECT_TRUE(job_is_right(&self->jobs[i]));
	}
}

/* On XFS the shared pin is enough only while nothing can be written. */
TEST_F(read_only, becoming_writable_waits)
{
	struct task task;
	pid_t mounter;

	if (!on_xfs(self->fd))
		SKIP(return, "the shared pin holds on a writable ext4 too");
	task = task_start_staged(&self->jobs[0], FIRST_UID);
	mounter = spawn(remount, &(long){ 0 });
	await_blocked(mounter);
	EXPECT_FALSE(ends_within(mounter, GRACE_MS));

	order("release");
	EXPECT_TRUE(succeeds(mounter));
	EXPECT_EQ(0, task_finish(task));
	EXPECT_TRUE(job_is_right(&self->jobs[0]));
}

TEST_HARNESS_MAIN
