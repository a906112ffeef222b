// SPDX-License-Identifier: MIT
/* What changes under a file that is open: its file system stops, or someone reflinks it. */
#include <kselftest_harness.h>
#include <sys/mount.h>

#include "../faults/faults.h"
#include "storage.h"

#define IDS		MNT "/ids"
/* ext4 and XFS share this ioctl.  It writes back nothing that is still dirty. */
#define FS_SHUTDOWN	_IOR('X', 125, uint32_t)
#define NO_LOG_FLUSH	2

static void mount_new_xfs(void)
{
	must(!shell(NULL, 0, "exec mkfs.xfs -qfK %s", SPARE));
	mount_at(MNT, SPARE, "xfs", "");
}

/* With a prepared output, only the module's own check keeps the device from writing. */
static void prepare_output(struct job *job)
{
	move_output(job, IDS);
	fill(job->out, 'o', 4 * TEXT_LEN, 0);
	must(!syncfs(job->out));
}

/* The ioctl fails as a write does, and the device gets no command. */
static void expect_refusal(struct __test_metadata *_metadata, struct job *job)
{
	uint64_t commands = device_counters().tokenize_cmds;
	int err;

	ASSERT_EQ(-1, pwrite(job->out, "x", 1, 0));
	err = errno;
	EXPECT_TRUE(err == EROFS || err == EIO);
	EXPECT_EQ(-err, job_run(job));
	EXPECT_EQ(err == EROFS ? BPE_REASON_READ_ONLY : BPE_REASON_NONE, job->args.reason);
	EXPECT_EQ(commands, device_counters().tokenize_cmds);
	close(job->out);
}

static bool output_survives_a_remount(const char *type)
{
	must(!umount(MNT));
	mount_at(MNT, SPARE, type, "");
	return is_filled(open_path(IDS, O_RDONLY), 'o', 4 * TEXT_LEN, 0);
}

/* selftests/vm/klog.py knows these words, so the error does not count as a warning. */
static void trigger_ext4_error(void)
{
	must(!shell(NULL, 0, "echo an error that a test asked for >/sys/fs/ext4/%s/trigger_fs_error",
		    strrchr(SPARE, '/') + 1));
}

/* Linux 6.1 shows the error to nobody, and still lets direct I/O overwrite a file's blocks. */
static bool ext4_stops_after_an_error(void)
{
	static _Alignas(4096) char block[4096];
	bool stops;
	int fd;

	mount_new_ext4(SPARE, "", "errors=remount-ro");
	fd = open_path(IDS, O_WRONLY | O_CREAT | O_DIRECT);
	put(fd, block, sizeof(block), 0);
	trigger_ext4_error();
	stops = pwrite(fd, block, sizeof(block), 0) < 0;
	must(!close(fd) && !umount(MNT));
	return stops;
}

#define REQUIRE_EXT4_TO_STOP() do {						\
	if (!ext4_stops_after_an_error())					\
		SKIP(return, "this kernel's ext4 takes direct writes after an error");	\
} while (0)

TEST(ext4_after_an_error)
{
	struct job job;

	BEGIN(&job, SPARE);
	REQUIRE_EXT4_TO_STOP();
	mount_new_ext4(SPARE, "", "errors=remount-ro");
	prepare_output(&job);
	trigger_ext4_error();
	expect_refusal(_metadata, &job);
	EXPECT_TRUE(output_survives_a_remount("ext4"));
}

/* With a budget of two, a user's third command waits, and is checked only when its turn comes. */
TEST(an_error_while_a_command_waits_for_its_turn)
{
	struct task ahead[2], task;
	struct job job, others[2];
	uint64_t usual;

	BEGIN(&job, SPARE);
	REQUIRE_RUNNER(EXTENDED_FORM);
	REQUIRE_EXT4_TO_STOP();
	mount_new_ext4(SPARE, "", "errors=remount-ro");
	prepare_output(&job);
	usual = set_module_param("max_commands", 2);
	for (int i = 0; i < 2; i++) {
		prepared_job_init(&others[i], KIB, i);
		ahead[i] = task_start_held(&others[i]);
	}
	task = task_start(&job, 0);
	await_waiting(1);
	trigger_ext4_error();
	set_module_param("max_commands", usual);
	order("release");

	EXPECT_EQ(0, task_finish(ahead[0]) || task_finish(ahead[1]));
	EXPECT_NE(0, task_finish(task));
	close(job.out);
	EXPECT_TRUE(output_survives_a_remount("ext4"));
}

TEST(doctor_after_an_ext4_error)
{
	struct job job;

	BEGIN(&job, SPARE);
	mount_new_ext4(SPARE, "", "errors=remount-ro");
	move_input(&job, TEXT);
	must(!syncfs(job.in) && !close(job.in));
	trigger_ext4_error();
	if (shell(NULL, 0, "grep -q ' " MNT " .*emergency_ro' /proc/self/mounts"))
		SKIP(return, "this kernel's ext4 has no emergency state");
	EXPECT_TRUE(doctor_says(TEXT, "e2fsck -p %s", SPARE));
}

static void check_shutdown(struct __test_metadata *_metadata, struct job *job, const char *type)
{
	prepare_output(job);
	ASSERT_EQ(0, ioctl(job->out, FS_SHUTDOWN, &(uint32_t){ NO_LOG_FLUSH }));
	expect_refusal(_metadata, job);
	EXPECT_TRUE(output_survives_a_remount(type));
}

TEST(ext4_after_a_shutdown)
{
	struct job job;

	BEGIN(&job, SPARE);
	mount_new_ext4(SPARE, "", "");
	check_shutdown(_metadata, &job, "ext4");
}

TEST(xfs_after_a_shutdown)
{
	struct job job;

	BEGIN(&job, SPARE);
	mount_new_xfs();
	check_shutdown(_metadata, &job, "xfs");
}

TEST(doctor_explains_an_exclusive_pin)
{
	struct job job;

	BEGIN(&job, SPARE);
	mount_new_xfs();
	move_input(&job, TEXT);
	if (remaps_atomically(job.in)) {
		EXPECT_TRUE(doctor_notes(TEXT, "atomic writes"));
		return;
	}
	EXPECT_FALSE(doctor_notes(TEXT, "readers wait"));
	must(!shell(NULL, 0, "cp --reflink=always " TEXT " " MNT "/copy && rm " MNT "/copy"));
	EXPECT_TRUE(doctor_notes(TEXT, "has been reflinked"));
	EXPECT_TRUE(fix_works(TEXT));
	EXPECT_FALSE(doctor_notes(TEXT, "readers wait"));
	EXPECT_TRUE(holds(open_path(TEXT, O_RDONLY), job.text, job.len, 0));
}

TEST_HARNESS_MAIN
