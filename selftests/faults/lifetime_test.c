// SPDX-License-Identifier: MIT
/* The caller, the files, the mount, the attachment and the module may go away at any moment. */
#include <kselftest_harness.h>
#include <linux/fs.h>
#include <mntent.h>
#include <sys/syscall.h>

#include "faults.h"

/* <sys/mount.h> and <linux/fs.h> cannot both be included. */
#define UMOUNT_DETACH	2
/* The same on ext4 and XFS. */
#define IOC_SHUTDOWN	_IOR('X', 125, uint32_t)

FIXTURE(lifetime) {
	struct job job;
};

FIXTURE_SETUP(lifetime)
{
	REQUIRE_RUNNER(ANY_FORM);
	prepared_job_init(&self->job, 32 * KIB, 21);
}

FIXTURE_TEARDOWN(lifetime)
{
	restore_device();
}

/* Returns with the command held back and its caller dead. */
static void start_and_kill(struct job *job)
{
	struct task task = task_start_held(job);

	must(!kill(task.pid, SIGKILL));
	must(ends_within(task.pid, MAX_WAIT_MS) && !succeeds(task.pid));
	must(order("held") == 1 && module_counter("stats/in_flight") == 1);
}

TEST_F(lifetime, sigkill_returns_but_the_pin_stays)
{
	struct victim victim = victim_of(self->job.out);
	pid_t racer;

	start_and_kill(&self->job);
	racer = spawn(racer_truncate, &victim);
	EXPECT_FALSE(ends_within(racer, GRACE_MS));
	order("release");
	EXPECT_TRUE(succeeds(racer));
}

/* The files have no name, so closing them deletes them. */
TEST_F(lifetime, deleted_files_keep_their_blocks)
{
	struct bystander bystander = { .fd = new_file() };

	take_free_space(256 * KIB);
	start_and_kill(&self->job);
	job_free(&self->job);
	bystander_grow(&bystander, 64 * MIB);
	order("release");
	await_idle();
	EXPECT_LT(0, bystander.size);
	EXPECT_TRUE(bystander_is_intact(&bystander));
}

static int unlink_path(void *path)
{
	return unlink(path);
}

TEST_F(lifetime, unlink)
{
	char name[256], proc[32];
	struct task task;
	pid_t racer;

	snprintf(name, sizeof(name), "%s/unlinked", test_dir());
	snprintf(proc, sizeof(proc), "/proc/self/fd/%d", self->job.in);
	ASSERT_EQ(0, linkat(AT_FDCWD, proc, AT_FDCWD, name, AT_SYMLINK_FOLLOW));

	task = task_start_held(&self->job);
	racer = spawn(unlink_path, name);
	ends_within(racer, GRACE_MS);
	order("release");
	EXPECT_EQ(0, task_finish(task));
	EXPECT_TRUE(succeeds(racer));
	EXPECT_TRUE(job_is_right(&self->job));
}

static int freeze(void *fd)
{
	return ioctl(*(int *)fd, FIFREEZE, 0);
}

/* A snapshot of a frozen file system has all of a result or none of it. */
TEST_F(lifetime, freeze)
{
	struct task task = task_start_held(&self->job);
	pid_t freezer = spawn(freeze, &self->job.in);

	EXPECT_FALSE(ends_within(freezer, GRACE_MS));
	order("release");
	EXPECT_EQ(0, task_finish(task));
	ASSERT_TRUE(succeeds(freezer));

	order("hold");
	task = task_start(&self->job, 0);
	EXPECT_FALSE(ends_within(task.pid, GRACE_MS));
	EXPECT_EQ(0, order("held"));
	order("release");
	ASSERT_EQ(0, ioctl(self->job.in, FITHAW, 0));
	EXPECT_EQ(0, task_finish(task));
	EXPECT_TRUE(job_is_right(&self->job));
}

static struct mntent *find_mount(void)
{
	FILE *mounts = setmntent("/proc/mounts", "r");
	struct mntent *entry;

	must(mounts);
	while ((entry = getmntent(mounts)) && strcmp(entry->mnt_dir, test_dir()))
		;
	must(entry);
	endmntent(mounts);
	return entry;
}

/* It can be opened exclusively only once the file system has let go of it. */
static bool is_unused(const char *device)
{
	int fd = open(device, O_RDONLY | O_EXCL | O_CLOEXEC);

	return fd >= 0 && !close(fd);
}

static void mount_again(const struct mntent *mount)
{
	must(!syscall(SYS_mount, mount->mnt_fsname, test_dir(), mount->mnt_type, 0, "usrquota"));
}

TEST_F(lifetime, unmount_and_rmmod)
{
	struct mntent *mount = find_mount();
	uint64_t give_up;

	start_and_kill(&self->job);
	job_free(&self->job);
	close_bpe_fd();

	EXPECT_EQ(-1, syscall(SYS_delete_module, "bpe", O_NONBLOCK));
	EXPECT_EQ(EWOULDBLOCK, errno);
	EXPECT_EQ(-1, syscall(SYS_umount2, test_dir(), 0));
	EXPECT_EQ(EBUSY, errno);
	ASSERT_EQ(0, syscall(SYS_umount2, test_dir(), UMOUNT_DETACH));
	EXPECT_FALSE(is_unused(mount->mnt_fsname));

	order("release");
	for (give_up = now_ms() + MAX_WAIT_MS; !is_unused(mount->mnt_fsname); usleep(10000))
		ASSERT_LT(now_ms(), give_up);
	EXPECT_EQ(0, read_number("/sys/module/bpe/refcnt"));
	mount_again(mount);
}

/* The file system shuts down, as it does when it finds its metadata corrupt. */
TEST_F(lifetime, file_system_shut_down)
{
	uint64_t commands = module_counter("stats/commands");
	struct mntent *mount = find_mount();

	ASSERT_EQ(0, ioctl(self->job.in, IOC_SHUTDOWN, &(uint32_t){ 0 }));
	EXPECT_REFUSED(&self->job, EIO, NONE);
	EXPECT_EQ(commands, module_counter("stats/commands"));

	job_free(&self->job);
	ASSERT_EQ(0, syscall(SYS_umount2, test_dir(), 0));
	mount_again(mount);
}

TEST_F(lifetime, detach)
{
	struct bpe_attach args = attach_args(open(test_dev(), O_RDONLY));
	struct task first = task_start_held(&self->job), second;
	struct job queued = self->job;
	uint64_t commands;

	/* This one has passed every check, and waits for the first one's pin. */
	second = task_start(&queued, 0);
	while (module_counter("stats/in_flight") < 2)
		usleep(1000);
	ASSERT_EQ(0, ioctl(bpe_fd(), BPE_IOC_DETACH, &args));
	commands = module_counter("stats/commands");

	order("release");
	EXPECT_EQ(0, task_finish(first));
	EXPECT_EQ(-ENXIO, task_finish(second));
	EXPECT_EQ(commands, module_counter("stats/commands"));
	EXPECT_EQ(0, ioctl(bpe_fd(), BPE_IOC_ATTACH, &args));
}

static int run_often(void *job)
{
	int err = 0;

	for (int i = 0; i < 20 && !err; i++)
		err = job_run(job);
	return err;
}

/* Each request's output is the other's input file, past the text. */
TEST_F(lifetime, crossed_requests)
{
	struct job a, b;
	pid_t other;

	job_init(&a, 4 * KIB, 22);
	job_init(&b, 4 * KIB, 23);
	a.out = b.in;
	a.args.out_fd = b.in;
	a.args.out_offset = 4 * KIB;
	b.out = a.in;
	b.args.out_fd = a.in;
	b.args.out_offset = 4 * KIB;

	other = spawn(run_often, &b);
	EXPECT_EQ(0, run_often(&a));
	EXPECT_TRUE(succeeds(other));
	EXPECT_TRUE(job_is_right(&a));
	ASSERT_RIGHT(&b);
}

TEST_HARNESS_MAIN
