// SPDX-License-Identifier: MIT
/* The ioctls' arguments.  Each refusal is of a request that is otherwise valid. */
#include <kselftest_harness.h>

#include "util.h"

#define TOKENIZE_SIZED(size) \
	_IOC(_IOC_READ | _IOC_WRITE, BPE_IOC_MAGIC, _IOC_NR(BPE_IOC_TOKENIZE), size)
/* The size of struct bpe_tokenize without the fields for records. */
#define SIZE_V1	104
/* Its size in release 0.1.0, without the fields for memory and segments. */
#define SIZE_V2	256
#define QUERY_SIZE_V1	32

FIXTURE(abi) {
	struct job job;
};

FIXTURE_SETUP(abi)
{
	REQUIRE(ANY_FORM);
	job_init(&self->job, 8 * KIB, 1);
}

/* No refusal here may change the output. */
FIXTURE_TEARDOWN(abi)
{
	if (self->job.args.reason)
		EXPECT_EQ(0, stat_of(self->job.out).st_size);
	job_free(&self->job);
}

TEST(numbers_never_change)
{
	EXPECT_EQ(0xc100d500, TOKENIZE_SIZED(SIZE_V2));
	EXPECT_EQ(0xc120d500, BPE_IOC_TOKENIZE);
	EXPECT_EQ(SIZE_V2, offsetof(struct bpe_tokenize, out_addr));
	EXPECT_EQ(24, sizeof(struct bpe_segment));
	EXPECT_EQ(0xc090d501, BPE_IOC_ATTACH);
	EXPECT_EQ(0xc090d502, BPE_IOC_DETACH);
	EXPECT_EQ(0xc028d503, BPE_IOC_QUERY);
	EXPECT_EQ(0xc010d509, BPE_IOC_UNFENCE);
	EXPECT_EQ(0xc128d50a, BPE_IOC_ATTACH_PATHS);
	EXPECT_EQ(45, BPE_REASON_BASE_NO_RESULT);
	EXPECT_EQ(55, BPE_REASON_RESULT_LOST);
}

TEST_F(abi, valid)
{
	ASSERT_RIGHT(&self->job);
}

TEST_F(abi, unknown_ioctl)
{
	EXPECT_EQ(-1, ioctl(bpe_fd(), _IOWR(BPE_IOC_MAGIC, 200, struct bpe_tokenize),
			    &self->job.args));
	EXPECT_EQ(ENOTTY, errno);
	EXPECT_EQ(-1, ioctl(bpe_fd(), BPE_IOC_TOKENIZE, NULL));
	EXPECT_EQ(EFAULT, errno);
}

TEST_F(abi, struct_size)
{
	struct {
		struct bpe_tokenize args;
		uint64_t future;
	} newer = { self->job.args, 1 };

	EXPECT_EQ(-1, ioctl(bpe_fd(), TOKENIZE_SIZED(SIZE_V1 - 8), &newer));
	EXPECT_EQ(EINVAL, errno);
	EXPECT_EQ(-1, ioctl(bpe_fd(), TOKENIZE_SIZED(sizeof(newer)), &newer));
	EXPECT_EQ(E2BIG, errno);

	newer.future = 0;
	ASSERT_EQ(0, ioctl(bpe_fd(), TOKENIZE_SIZED(sizeof(newer)), &newer));
	self->job.args = newer.args;
	EXPECT_TRUE(job_is_right(&self->job));

	self->job.args.nr_segments = 1;
	ASSERT_EQ(0, ioctl(bpe_fd(), TOKENIZE_SIZED(SIZE_V2), &self->job.args));
	self->job.args.nr_segments = 0;
	EXPECT_TRUE(job_is_right(&self->job));

	self->job.args.pad3 = 1;
	ASSERT_EQ(0, ioctl(bpe_fd(), TOKENIZE_SIZED(SIZE_V1), &self->job.args));
	EXPECT_TRUE(job_is_right(&self->job));
}

TEST_F(abi, the_first_query_struct)
{
	struct bpe_query old = { .fd = self->job.in, .max_to_memory = 7, .cut_context = 9 };

	ASSERT_EQ(0, ioctl(bpe_fd(), _IOWR(BPE_IOC_MAGIC, 3, char[QUERY_SIZE_V1]), &old));
	EXPECT_EQ(query(self->job.in).max_request, old.max_request);
	EXPECT_EQ(7, old.max_to_memory);
	EXPECT_EQ(9, old.cut_context);
}

TEST_F(abi, flags_and_padding)
{
	struct bpe_tokenize *args = &self->job.args, valid = *args;

	args->flags |= ~query(self->job.in).tokenize_flags & 1U << 31;
	EXPECT_REFUSED(&self->job, EINVAL, FLAGS);
	*args = valid;
	args->pad = 1;
	EXPECT_REFUSED(&self->job, EINVAL, FLAGS);
	*args = valid;
	args->pad2 = 1;
	EXPECT_REFUSED(&self->job, EINVAL, FLAGS);
	*args = valid;
	args->part_len = 1;
	EXPECT_REFUSED(&self->job, EINVAL, FLAGS);
	*args = valid;
	args->flags |= BPE_F_COUNT_ONLY;
	EXPECT_REFUSED(&self->job, EINVAL, FLAGS);
}

TEST_F(abi, ranges)
{
	struct bpe_tokenize *args = &self->job.args, valid = *args;

	args->in_offset = INT64_MAX;
	EXPECT_REFUSED(&self->job, EINVAL, RANGE);
	*args = valid;
	args->out_offset = -4 * KIB;
	EXPECT_REFUSED(&self->job, EINVAL, RANGE);
	*args = valid;
	args->flags |= BPE_F_PART;
	args->part_len = args->in_len + 1;
	EXPECT_REFUSED(&self->job, EINVAL, RANGE);
	*args = valid;
	args->in_len++;
	EXPECT_REFUSED(&self->job, EINVAL, PAST_EOF);
	*args = valid;
	args->in_len = query(self->job.in).max_request + 1;
	EXPECT_REFUSED(&self->job, E2BIG, TOO_LARGE);
}

TEST_F(abi, fd_modes)
{
	struct bpe_tokenize *args = &self->job.args;

	args->in_fd = -1;
	EXPECT_REFUSED(&self->job, EBADF, IN_FD);
	args->in_fd = reopen(self->job.in, O_WRONLY);
	EXPECT_REFUSED(&self->job, EBADF, IN_FD);
	args->in_fd = reopen(self->job.in, O_PATH);
	EXPECT_REFUSED(&self->job, EBADF, IN_FD);
	args->in_fd = reopen(self->job.in, O_RDONLY);

	args->out_fd = -1;
	EXPECT_REFUSED(&self->job, EBADF, OUT_FD);
	args->out_fd = reopen(self->job.out, O_RDONLY);
	EXPECT_REFUSED(&self->job, EBADF, OUT_FD);
	args->out_fd = reopen(self->job.out, O_WRONLY | O_APPEND);
	EXPECT_REFUSED(&self->job, EPERM, APPEND);

	args->out_fd = reopen(self->job.out, O_WRONLY);
	ASSERT_RIGHT(&self->job);
}

TEST_F(abi, same_file)
{
	self->job.args.out_fd = reopen(self->job.in, O_RDWR);
	self->job.args.out_offset = MIB;
	EXPECT_REFUSED(&self->job, EINVAL, SAME_FILE);
	EXPECT_EQ(self->job.len, (size_t)stat_of(self->job.in).st_size);
}

TEST_F(abi, not_regular)
{
	int pipes[2];

	ASSERT_EQ(0, pipe(pipes));
	self->job.args.in_fd = open(test_dir(), O_RDONLY);
	EXPECT_REFUSED(&self->job, EINVAL, NOT_REGULAR);
	self->job.args.in_fd = self->job.in;
	self->job.args.out_fd = pipes[1];
	EXPECT_REFUSED(&self->job, EINVAL, NOT_REGULAR);
}

TEST_F(abi, other_file_system)
{
	int other = memfd_create("other", 0);

	put(other, self->job.text, self->job.len, 0);
	EXPECT_EQ(BPE_REASON_FS_TYPE, query(other).reason);
	self->job.args.out_fd = other;
	EXPECT_REFUSED(&self->job, EOPNOTSUPP, FS_TYPE);
	self->job.args.out_fd = self->job.out;
	self->job.args.in_fd = other;
	EXPECT_REFUSED(&self->job, EOPNOTSUPP, FS_TYPE);
}

/* The device would read whatever those blocks held before. */
TEST_F(abi, hole_or_unwritten_input)
{
	struct job *job = &self->job;

	ASSERT_EQ(0, fallocate(job->in, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 4096, 4096));
	EXPECT_REFUSED(job, ENODATA, HOLE);
	ASSERT_EQ(0, fallocate(job->in, 0, 4096, 4096));
	EXPECT_REFUSED(job, ENODATA, HOLE);

	job->args.in_len = 4096;
	job->len = 4096;
	ASSERT_RIGHT(job);
}

FIXTURE(attach) {
	struct job job;
	struct bpe_attach args;
};

FIXTURE_SETUP(attach)
{
	REQUIRE(ANY_FORM);
	REQUIRE_ROOT();
	job_init(&self->job, KIB, 2);
	self->args = attach_args(open(test_dev(), O_RDONLY));
}

FIXTURE_TEARDOWN(attach)
{
	if (!geteuid())
		attach_with_limits(0, 0);
	job_free(&self->job);
}

TEST_F(attach, nothing_is_sent_while_detached)
{
	uint64_t before = device_counters().tokenize_cmds;

	ASSERT_EQ(0, ioctl(bpe_fd(), BPE_IOC_DETACH, &self->args));
	EXPECT_REFUSED(&self->job, ENXIO, NOT_ATTACHED);
	EXPECT_EQ(BPE_REASON_NOT_ATTACHED, query(self->job.in).reason);
	EXPECT_EQ(-1, ioctl(bpe_fd(), BPE_IOC_DETACH, &self->args));
	EXPECT_EQ(BPE_REASON_NOT_ATTACHED, self->args.reason);
	EXPECT_EQ(before, device_counters().tokenize_cmds);

	ASSERT_EQ(0, ioctl(bpe_fd(), BPE_IOC_ATTACH, &self->args));
	ASSERT_RIGHT(&self->job);
}

TEST_F(attach, needs_cap_sys_admin)
{
	become(NOBODY);
	EXPECT_EQ(-1, ioctl(bpe_fd(), BPE_IOC_DETACH, &self->args));
	EXPECT_EQ(EPERM, errno);
	EXPECT_EQ(-1, ioctl(bpe_fd(), BPE_IOC_ATTACH, &self->args));
	EXPECT_EQ(EPERM, errno);
	EXPECT_EQ(-1, ioctl(bpe_fd(), BPE_IOC_ATTACH_PATHS,
			    &(struct bpe_attach_paths){ .args = self->args }));
	EXPECT_EQ(EPERM, errno);
	EXPECT_EQ(-1, ioctl(bpe_fd(), BPE_IOC_UNFENCE, &(struct bpe_unfence){ .fd = -1 }));
	EXPECT_EQ(EPERM, errno);
	ASSERT_RIGHT(&self->job);
}

TEST_F(attach, auto_does_not_undo_a_detach)
{
	struct bpe_attach_paths paths = { .flags = BPE_ATTACH_F_AUTO, .args = self->args };

	ASSERT_EQ(0, ioctl(bpe_fd(), BPE_IOC_ATTACH_PATHS, &paths));
	ASSERT_EQ(0, ioctl(bpe_fd(), BPE_IOC_DETACH, &self->args));
	EXPECT_EQ(-1, ioctl(bpe_fd(), BPE_IOC_ATTACH_PATHS, &paths));
	EXPECT_EQ(BPE_REASON_NOT_ATTACHED, paths.args.reason);
	EXPECT_REFUSED(&self->job, ENXIO, NOT_ATTACHED);

	paths.flags = 0;
	ASSERT_EQ(0, ioctl(bpe_fd(), BPE_IOC_ATTACH_PATHS, &paths));
	ASSERT_RIGHT(&self->job);
}

TEST_F(attach, bad_controllers)
{
	struct bpe_attach_paths paths = { .nr_controllers = 1, .args = self->args };
	int others[] = { self->job.in, open("/sys/class", O_RDONLY) };

	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		paths.controllers[0] = others[i];
		EXPECT_EQ(-1, ioctl(bpe_fd(), BPE_IOC_ATTACH_PATHS, &paths));
		EXPECT_EQ(BPE_REASON_NOT_NVME, paths.args.reason);
	}
	paths.nr_controllers = BPE_MAX_CONTROLLERS + 1;
	EXPECT_EQ(-1, ioctl(bpe_fd(), BPE_IOC_ATTACH_PATHS, &paths));
	EXPECT_EQ(BPE_REASON_RANGE, paths.args.reason);
	paths.flags = BPE_ATTACH_F_WITHDRAW << 1;
	EXPECT_EQ(-1, ioctl(bpe_fd(), BPE_IOC_ATTACH_PATHS, &paths));
	EXPECT_EQ(BPE_REASON_FLAGS, paths.args.reason);
	ASSERT_RIGHT(&self->job);
}

/* With a device that has no fence, or a sidecar that is up, nothing waits. */
TEST_F(attach, unfence_releases_nothing)
{
	struct bpe_unfence args = { .fd = self->args.fd, .released = 1 };

	ASSERT_EQ(0, ioctl(bpe_fd(), BPE_IOC_UNFENCE, &args));
	EXPECT_EQ(0, args.released);
	args.fd = self->job.in;
	EXPECT_EQ(-1, ioctl(bpe_fd(), BPE_IOC_UNFENCE, &args));
	EXPECT_EQ(BPE_REASON_NOT_NVME, args.reason);
}

TEST_F(attach, bad_arguments)
{
	struct bpe_attach args = self->args;

	args.flags = 1;
	EXPECT_EQ(-1, ioctl(bpe_fd(), BPE_IOC_ATTACH, &args));
	EXPECT_EQ(BPE_REASON_FLAGS, args.reason);

	args = self->args;
	args.fd = self->job.in;
	EXPECT_EQ(-1, ioctl(bpe_fd(), BPE_IOC_ATTACH, &args));
	EXPECT_EQ(BPE_REASON_NOT_NVME, args.reason);

	args = (struct bpe_attach){ .fd = self->args.fd, .id = BPE_NVME_ID_MAGIC };
	EXPECT_EQ(-1, ioctl(bpe_fd(), BPE_IOC_ATTACH, &args));
	EXPECT_EQ(BPE_REASON_BAD_RESULT, args.reason);
	ASSERT_RIGHT(&self->job);
}

TEST_HARNESS_MAIN
