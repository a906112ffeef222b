// SPDX-License-Identifier: MIT
/* To the rest of the system, a request is a read of one file and a write of another. */
#include <endian.h>
#include <kselftest_harness.h>
#include <sys/inotify.h>
#include <sys/resource.h>

#include "util.h"

FIXTURE(coherence) {
	struct job job;
};

/* The output is already prepared, so that these tests see no side effects of preparing it. */
FIXTURE_SETUP(coherence)
{
	REQUIRE(ANY_FORM);
	job_init(&self->job, 10000, 3);
	self->job.args.out_len = 64 * KIB;
	fill(self->job.out, 'o', 64 * KIB, 0);
	ASSERT_EQ(0, fsync(self->job.out));
}

FIXTURE_TEARDOWN(coherence)
{
	job_free(&self->job);
}

TEST_F(coherence, dirty_input_is_seen)
{
	struct job *job = &self->job;
	char *map = mmap(NULL, job->len, PROT_WRITE, MAP_SHARED, job->in, 0);

	ASSERT_NE(MAP_FAILED, map);
	for (int round = 0; round < 2; round++) {
		ASSERT_RIGHT(job);
		memset(job->text + 100, 'a' + round, 50);
		put(job->in, job->text + 100, 50, 100);
		memset(job->text + 9000, '1' + round, 50);
		memcpy(map + 9000, job->text + 9000, 50);
	}
	ASSERT_RIGHT(job);
}

TEST_F(coherence, read_mmap_and_direct_io_see_the_tokens)
{
	struct job *job = &self->job;
	char *map = mmap(NULL, 64 * KIB, PROT_READ | PROT_WRITE, MAP_SHARED, job->out, 0);
	char *direct = aligned_alloc(4096, 64 * KIB);
	uint64_t nr_tokens;
	size_t size;
	void *result = job_expected(job, &size, &nr_tokens);

	ASSERT_NE(MAP_FAILED, map);
	memset(map, 'm', 6000);
	ASSERT_RIGHT(job);
	EXPECT_EQ(0, memcmp(map, result, size));

	/* No page that was dirty before the request is later written back over the result. */
	ASSERT_EQ(0, fsync(job->out));
	ASSERT_EQ(64 * KIB, pread(reopen(job->out, O_RDONLY | O_DIRECT), direct, 64 * KIB, 0));
	EXPECT_EQ(0, memcmp(direct, result, size));
	free(direct);
	free(result);
}

TEST_F(coherence, direct_io_fds)
{
	struct job *job = &self->job;

	ASSERT_EQ(0, ftruncate(job->out, 0));
	job->args.in_fd = reopen(job->in, O_RDONLY | O_DIRECT);
	job->args.out_fd = reopen(job->out, O_WRONLY | O_DIRECT);
	ASSERT_RIGHT(job);
	EXPECT_EQ(0, lseek(job->args.out_fd, 0, SEEK_CUR));
}

TEST_F(coherence, timestamps)
{
	const struct timespec old[2] = { { .tv_sec = 1000 }, { .tv_sec = 1000 } };
	struct job *job = &self->job;

	ASSERT_EQ(0, futimens(job->in, old));
	ASSERT_EQ(0, futimens(job->out, old));
	ASSERT_RIGHT(job);
	EXPECT_GT(stat_of(job->out).st_mtime, 1000);
	EXPECT_EQ(1000, stat_of(job->in).st_mtime);
}

/* Only the device can tell that the result is too large, or that it lacks the vocabulary. */
TEST_F(coherence, a_refusal_by_the_device_leaves_no_trace)
{
	static const mode_t modes[] = { 0666, 06777 };
	int watch = inotify_init1(IN_NONBLOCK);
	struct job *job = &self->job;
	struct inotify_event event;
	char path[32];

	REQUIRE(EXTENDED_FORM);
	REQUIRE_ROOT();
	snprintf(path, sizeof(path), "/proc/self/fd/%d", job->out);
	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		struct job small = *job, foreign = *job;
		struct stat before, after;

		small.args.out_len = 4 * KIB;
		foreign.args.vocab[0] = 1;
		ASSERT_EQ(0, fchmod(job->out, modes[i]));
		ASSERT_EQ(0, futimens(job->out, (struct timespec[2]){}));
		ASSERT_LE(0, inotify_add_watch(watch, path, IN_MODIFY));
		before = stat_of(job->out);

		bpe_fd();
		ASSERT_EQ(0, seteuid(NOBODY));
		EXPECT_REFUSED(&small, EOVERFLOW, TOO_SMALL);
		EXPECT_REFUSED(&foreign, ENOKEY, NO_VOCAB);
		ASSERT_EQ(0, seteuid(0));
		after = stat_of(job->out);
		EXPECT_EQ(0, memcmp(&before, &after, sizeof(before)));
	}
	EXPECT_EQ(-1, read(watch, &event, sizeof(event)));
}

/* Each request asks for the size of its result before there is room for it. */
TEST_F(coherence, healthy_requests_count_no_device_errors)
{
	uint64_t errors;

	REQUIRE(EXTENDED_FORM);
	REQUIRE_ROOT();
	errors = device_counters().tokenize_errors;
	ASSERT_EQ(0, ftruncate(self->job.out, 0));
	ASSERT_RIGHT(&self->job);
	EXPECT_EQ(errors, device_counters().tokenize_errors);
}

TEST_F(coherence, inotify)
{
	struct inotify_event event;
	int watch = inotify_init1(IN_NONBLOCK);
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", self->job.out);
	ASSERT_LE(0, inotify_add_watch(watch, path, IN_MODIFY));
	ASSERT_RIGHT(&self->job);
	ASSERT_EQ(sizeof(event), read(watch, &event, sizeof(event)));
	EXPECT_EQ(IN_MODIFY, event.mask);
}

TEST_F(coherence, set_id_bits_are_cleared_unless_privileged)
{
	REQUIRE_ROOT();
	ASSERT_EQ(0, fchmod(self->job.out, 06777));
	ASSERT_RIGHT(&self->job);
	EXPECT_EQ(06777, stat_of(self->job.out).st_mode & 07777);

	become(NOBODY);
	ASSERT_RIGHT(&self->job);
	EXPECT_EQ(0777, stat_of(self->job.out).st_mode & 07777);
}

/* The file system sees no dirty page, and must flush the device's cache all the same. */
TEST_F(coherence, fsync_and_o_dsync_reach_the_device)
{
	struct job *job = &self->job;
	uint64_t flushes;

	REQUIRE_ROOT();
	ASSERT_RIGHT(job);
	flushes = le64toh(device_counters().flush_cmds);
	ASSERT_EQ(0, fdatasync(job->out));
	EXPECT_LT(flushes, le64toh(device_counters().flush_cmds));

	job->args.out_fd = reopen(job->out, O_WRONLY | O_DSYNC);
	flushes = le64toh(device_counters().flush_cmds);
	ASSERT_RIGHT(job);
	EXPECT_LT(flushes, le64toh(device_counters().flush_cmds));
}

/* As for write(2), the limit holds even where the file is already that large. */
TEST_F(coherence, file_size_limit)
{
	struct rlimit limit = { 4096, RLIM_INFINITY };
	struct job *job = &self->job;
	int err;

	ASSERT_EQ(0, setrlimit(RLIMIT_FSIZE, &limit));
	err = job_run(job);
	limit.rlim_cur = RLIM_INFINITY;
	ASSERT_EQ(0, setrlimit(RLIMIT_FSIZE, &limit));

	EXPECT_EQ(-EFBIG, err);
	EXPECT_EQ(BPE_REASON_FILE_LIMIT, job->args.reason);
	EXPECT_TRUE(is_filled(job->out, 'o', 60 * KIB, 4096));
}

TEST_F(coherence, counters)
{
	uint64_t requests = module_counter("stats/requests");
	uint64_t tokens = module_counter("stats/tokens");
	uint64_t bytes = module_counter("stats/bytes");
	uint64_t errors = module_counter("errors/PAST_EOF");
	struct job *job = &self->job;

	ASSERT_RIGHT(job);
	EXPECT_EQ(tokens + job->args.nr_tokens, module_counter("stats/tokens"));
	job->args.in_len++;
	EXPECT_REFUSED(job, EINVAL, PAST_EOF);

	EXPECT_EQ(requests + 2, module_counter("stats/requests"));
	EXPECT_EQ(bytes + job->len, module_counter("stats/bytes"));
	EXPECT_EQ(errors + 1, module_counter("errors/PAST_EOF"));
	EXPECT_EQ(0, module_counter("stats/in_flight"));
}

TEST_HARNESS_MAIN
