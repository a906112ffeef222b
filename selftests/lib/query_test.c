// SPDX-License-Identifier: MIT
/* bpe_query_file() against a mock module: the linker sends open() and ioctl() here. */
#include <errno.h>
#include <fcntl.h>

#include <bpe/admin.h>

#include "kselftest_harness.h"

/* The harness ends its macros with a semicolon.  NOLINTBEGIN(bugprone-suspicious-semicolon) */

#define FILE_FD		100
#define MAX_REQUEST	(UINT64_C(5) << 30)

/* Each test is a forked child, and so starts with a working module. */
static struct {
	int open_errno;
	int query_errno;
	enum bpe_reason reason;
	bool is_0_1_0;
	int fd;			/* the last that open() returned */
	int nr_queries;
} mock;

static int refuse(struct bpe_query *query, int err, enum bpe_reason reason)
{
	query->reason = reason;
	errno = err;
	return -1;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
int __wrap_open64(const char *path, int flags)
{
	if (strcmp(path, "/dev/bpe") != 0)
		abort();
	errno = mock.open_errno;
	mock.fd = errno ? -1 : openat(AT_FDCWD, "/dev/null", flags);
	return mock.fd;
}

int __wrap_ioctl(int fd, unsigned long cmd, struct bpe_query *query)
{
	if (fd != mock.fd || cmd != BPE_IOC_QUERY)
		abort();
	mock.nr_queries++;
	if (query->flags && mock.is_0_1_0)
		return refuse(query, EINVAL, BPE_REASON_FLAGS);
	if (query->fd != FILE_FD)
		return refuse(query, EBADF, BPE_REASON_IN_FD);
	if (mock.query_errno)
		return refuse(query, mock.query_errno, mock.reason);
	query->features = BPE_QUERY_EXTENDED | (query->flags ? BPE_QUERY_REFLINKED : 0);
	query->max_request = MAX_REQUEST;
	return 0;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static bool module_is_closed(void)
{
	return fcntl(mock.fd, F_GETFD) < 0;
}

TEST(the_answer_is_passed_on)
{
	struct bpe_file_info info = { .size = sizeof(info) };

	EXPECT_EQ(0, bpe_query_file(FILE_FD, 0, NULL));
	ASSERT_EQ(0, bpe_query_file(FILE_FD, 0, &info));
	EXPECT_EQ(BPE_QUERY_EXTENDED, info.features);
	EXPECT_EQ(MAX_REQUEST, info.max_request);
	ASSERT_EQ(0, bpe_query_file(FILE_FD, BPE_QUERY_F_PIN, &info));
	EXPECT_EQ(BPE_QUERY_EXTENDED | BPE_QUERY_REFLINKED, info.features);
	EXPECT_TRUE(module_is_closed());
}

TEST(the_struct_may_be_older_or_newer)
{
	struct bpe_file_info old = {
		.size = offsetof(struct bpe_file_info, features), .features = 77,
	};
	struct {
		struct bpe_file_info known;
		uint64_t newer;
	} info = { .known.size = sizeof(info), .newer = 1 };

	ASSERT_EQ(0, bpe_query_file(FILE_FD, 0, &old));
	EXPECT_EQ(MAX_REQUEST, old.max_request);
	EXPECT_EQ(77U, old.features);
	ASSERT_EQ(0, bpe_query_file(FILE_FD, 0, &info.known));
	EXPECT_EQ(sizeof(info), info.known.size);
	EXPECT_EQ(0U, info.newer);
}

TEST(an_old_module_is_asked_again_without_the_flag)
{
	struct bpe_file_info info = { .size = sizeof(info) };

	mock.is_0_1_0 = true;
	ASSERT_EQ(0, bpe_query_file(FILE_FD, BPE_QUERY_F_PIN, &info));
	EXPECT_EQ(BPE_QUERY_EXTENDED, info.features);
	EXPECT_EQ(-EBADF, bpe_query_file(-1, BPE_QUERY_F_PIN, &info));
	EXPECT_EQ(BPE_REASON_IN_FD, bpe_error_reason());
}

TEST(bad_arguments_do_not_reach_the_module)
{
	struct bpe_file_info no_size = {};

	EXPECT_EQ(-EINVAL, bpe_query_file(FILE_FD, 0, &no_size));
	EXPECT_EQ(-EINVAL, bpe_query_file(FILE_FD, BPE_QUERY_F_PIN << 1, NULL));
	EXPECT_EQ(0, mock.nr_queries);
}

TEST(a_refusal_has_its_reason_and_leaves_the_struct_alone)
{
	struct bpe_file_info info = { .size = sizeof(info), .features = 77 };

	mock.query_errno = ENXIO;
	mock.reason = BPE_REASON_NOT_ATTACHED;
	EXPECT_EQ(-ENXIO, bpe_query_file(FILE_FD, BPE_QUERY_F_PIN, &info));
	EXPECT_EQ(BPE_REASON_NOT_ATTACHED, bpe_error_reason());
	EXPECT_NE(NULL, strstr(bpe_error_message(), "bpe attach"));
	EXPECT_EQ(77U, info.features);
	EXPECT_EQ(1, mock.nr_queries);
	EXPECT_TRUE(module_is_closed());
}

TEST(an_fd_of_minus_one_shows_whether_the_module_opens)
{
	static const int errors[][2] = {
		{ ENOENT, -ENODEV }, { EACCES, -EACCES }, { EPERM, -EPERM },
	};

	EXPECT_EQ(-EBADF, bpe_query_file(-1, 0, NULL));
	for (size_t i = 0; i < ARRAY_SIZE(errors); i++) {
		mock.open_errno = errors[i][0];
		EXPECT_EQ(errors[i][1], bpe_query_file(-1, 0, NULL));
		EXPECT_EQ(0U, bpe_error_reason());
		EXPECT_NE(NULL, strstr(bpe_error_message(), "/dev/bpe"));
	}
}

TEST_HARNESS_MAIN

/* NOLINTEND(bugprone-suspicious-semicolon) */
