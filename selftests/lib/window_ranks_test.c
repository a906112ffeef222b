// SPDX-License-Identifier: MIT
/* Token windows shared by processes, some of which die. */
#include <fcntl.h>
#include <glob.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

#include "kselftest_harness.h"
#include "window_kit.h"

/* The harness ends its macros with a semicolon.  NOLINTBEGIN(bugprone-suspicious-semicolon) */

#define TIMEOUT_MS	10000
#define NOBODY		65534
#define BLOCK		50000

static pid_t spawn(void)
{
	pid_t pid = fork();

	must(pid >= 0);
	if (!pid)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	return pid;
}

static int reap(pid_t pid)
{
	int status;

	must(waitpid(pid, &status, 0) == pid);
	return status;
}

static void kill_and_reap(pid_t pid)
{
	must(!kill(pid, SIGKILL) && reap(pid) == SIGKILL);
}

static struct bpe_window *join_pair(uint64_t rank)
{
	return join(OPTIONS(.rank = rank, .nr_ranks = 2));
}

/* Returns once the child has joined.  It then does nothing. */
static pid_t spawn_idler(const struct bpe_window_options *options)
{
	int ready[2];
	char byte;
	pid_t pid;

	must(!pipe(ready));
	pid = spawn();
	if (!pid) {
		join(options);
		must(write(ready[1], "", 1) == 1);
		pause();
	}
	close(ready[1]);
	must(read(ready[0], &byte, 1) == 1);
	close(ready[0]);
	return pid;
}

/* Six calls a step make 1,008,000. */
TEST(eight_ranks_lose_none_of_a_million_appends_and_adds)
{
	pid_t pids[NR_RANKS];

	new_name();
	for (unsigned int i = 0; i < NR_RANKS; i++) {
		pids[i] = spawn();
		if (!pids[i]) {
			mixed_rank(i, 21000);
			_exit(0);
		}
	}
	for (unsigned int i = 0; i < NR_RANKS; i++)
		EXPECT_EQ(0, reap(pids[i]));
}

/* This process nearly always holds the segment's lock. */
static void append_for_ever(void)
{
	struct bpe_window *win = join_pair(1);
	static char block[BLOCK * 4];

	memset(block, 0xff, sizeof(block));
	must(!bpe_window_barrier(win, -1));
	for (unsigned int i = 1;; i++) {
		must(!bpe_window_append(win, 0, 0, block, BLOCK, NULL));
		if (i % 4 == 0)
			must(!bpe_window_resize(win, 0, 0, 0) && !bpe_window_shrink(win, 0, 0));
	}
}

TEST(a_rank_killed_in_a_lock_leaves_nothing_partial)
{
	unsigned int seed = 1;

	for (int round = 0; round < 30; round++) {
		struct bpe_window *win;
		struct bpe_view view;
		uint64_t size;
		pid_t pid;

		new_name();
		pid = spawn();
		if (!pid)
			append_for_ever();
		win = join_pair(0);
		ASSERT_EQ(0, bpe_window_barrier(win, TIMEOUT_MS));
		usleep(rand_r(&seed) % 3000);
		kill_and_reap(pid);

		ASSERT_EQ(0, bpe_window_append(win, 0, 0, NULL, 0, &size));
		ASSERT_EQ(0, size % BLOCK);
		ASSERT_EQ(0, bpe_window_resize(win, 0, 0, size + BLOCK));
		view = view_of(win, 0, 0);
		for (uint64_t i = 0; i < view.nr_elements; i++)
			must(((uint32_t *)view.data)[i] == (i < size ? UINT32_MAX : 0));
		ASSERT_EQ(-EOWNERDEAD, bpe_window_barrier(win, TIMEOUT_MS));
		bpe_window_leave(win);
	}
}

/* Leaves in its segment how many barriers it passed.  Rank 0 is killed by a timer. */
static void pass_barriers(uint64_t rank, long life_ns)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL };
	struct itimerspec when = { .it_value.tv_nsec = life_ns };
	struct bpe_window *win = join(OPTIONS(.rank = rank, .nr_ranks = 4));
	uint32_t passed = 0;
	timer_t timer;
	int err;

	must(!bpe_window_barrier(win, TIMEOUT_MS));
	if (!rank)
		must(!timer_create(CLOCK_MONOTONIC, &event, &timer) &&
		     !timer_settime(timer, 0, &when, NULL));
	while (!(err = bpe_window_barrier(win, TIMEOUT_MS)))
		passed++;
	must(err == -EOWNERDEAD && !bpe_window_append(win, 1, 0, &passed, 1, NULL));
	while (view_of(win, 1, 0).nr_elements < 3)
		usleep(1000);
	for (int i = 0; i < 3; i++)
		must(((uint32_t *)view_of(win, 1, 0).data)[i] == passed);
	_exit(0);
}

TEST(survivors_of_a_kill_all_fail_the_same_barrier)
{
	unsigned int seed = 2;

	for (int round = 0; round < 10; round++) {
		long life_ns = 1 + rand_r(&seed) % 2000000;
		pid_t pids[4];

		new_name();
		for (int i = 0; i < 4; i++) {
			pids[i] = spawn();
			if (!pids[i])
				pass_barriers(i, life_ns);
		}
		for (int i = 0; i < 4; i++)
			ASSERT_EQ(i ? 0 : SIGKILL, reap(pids[i]));
	}
}

TEST(a_zombie_is_dead_though_its_child_lives)
{
	struct bpe_window *win;
	int hold[2];
	char byte;

	new_name();
	ASSERT_EQ(0, pipe(hold));
	if (!spawn()) {
		win = join_pair(1);
		close(hold[1]);
		if (!fork())
			_exit(read(hold[0], &byte, 1));
		must(!bpe_window_barrier(win, TIMEOUT_MS));
		raise(SIGKILL);
	}
	win = join_pair(0);
	EXPECT_EQ(0, bpe_window_barrier(win, TIMEOUT_MS));
	EXPECT_EQ(-EOWNERDEAD, bpe_window_barrier(win, TIMEOUT_MS));
	bpe_window_leave(win);

	/* Nor does the child keep the name. */
	win = join(OPTIONS(.nr_ranks = 1, .join_timeout_ms = TIMEOUT_MS));
	bpe_window_leave(win);
}

/* Like spawn(), but the child is pid 1 in a new namespace.  Returns -1 if that is not allowed. */
static pid_t spawn_contained(void)
{
	int ours = open("/proc/self/ns/pid", O_RDONLY);
	pid_t pid = unshare(CLONE_NEWPID) ? -1 : spawn();

	must(pid <= 0 || !setns(ours, CLONE_NEWPID));
	close(ours);
	return pid;
}

static int reports[2];

static void report(void)
{
	must(write(reports[1], "", 1) == 1);
}

/* Also sleeps, to give the child time for its next step. */
static void await_report(void)
{
	char byte;

	must(read(reports[0], &byte, 1) == 1);
	usleep(50000);
}

static void keep_the_lock(int signal __attribute__((unused)))
{
	report();
	pause();
}

/* Stops for good in the middle of an append. */
static void hold_a_lock(struct bpe_window *win)
{
	const struct sigaction action = { .sa_handler = keep_the_lock };
	void *unreadable = mmap(NULL, 4, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	must(!sigaction(SIGSEGV, &action, NULL));
	_exit(bpe_window_append(win, 0, 0, unreadable, 1, NULL));
}

static void append_one(uint64_t rank)
{
	struct bpe_window *win = join(OPTIONS(.rank = rank, .nr_ranks = 3));

	report();
	_exit(!!bpe_window_append(win, 0, 0, "abcd", 1, NULL));
}

/* The kernel knows a lock's owner by its thread id, which two containers may share. */
TEST(ranks_in_pid_namespaces_are_told_apart)
{
	pid_t holder, waiter;

	new_name();
	ASSERT_EQ(0, pipe(reports));
	holder = spawn_contained();
	if (holder < 0)
		SKIP(return, "cannot make a pid namespace");
	if (!holder)
		hold_a_lock(join(OPTIONS(.nr_ranks = 3)));
	await_report();

	waiter = spawn_contained();
	if (!waiter)
		append_one(1);
	ASSERT_LT(0, waiter);
	await_report();
	kill_and_reap(waiter);

	waiter = spawn();
	if (!waiter)
		append_one(2);
	await_report();
	ASSERT_EQ(0, waitpid(waiter, NULL, WNOHANG));
	kill_and_reap(holder);
	EXPECT_EQ(0, reap(waiter));
}

TEST(death_is_seen_across_pid_namespaces)
{
	struct bpe_window *win;
	pid_t pid;

	new_name();
	pid = spawn_contained();
	if (pid < 0)
		SKIP(return, "cannot make a pid namespace");
	if (!pid)
		_exit(!!bpe_window_barrier(join_pair(1), TIMEOUT_MS));
	win = join_pair(0);
	EXPECT_EQ(0, bpe_window_barrier(win, TIMEOUT_MS));
	EXPECT_EQ(-EOWNERDEAD, bpe_window_barrier(win, TIMEOUT_MS));
	EXPECT_EQ(0, reap(pid));
	bpe_window_leave(win);
}

TEST(the_name_outlives_the_rank_that_made_it)
{
	struct bpe_window *second, *third;
	pid_t pid;

	new_name();
	pid = spawn_idler(OPTIONS(.rank = 1, .nr_ranks = 3));
	second = join(OPTIONS(.rank = 2, .nr_ranks = 3));
	kill_and_reap(pid);
	ASSERT_EQ(0, bpe_window_resize(second, 1, 0, 5));
	third = join(OPTIONS(.rank = 3, .nr_ranks = 3));
	EXPECT_EQ(5, view_of(third, 1, 0).nr_elements);
	EXPECT_EQ(-EOWNERDEAD, bpe_window_barrier(third, TIMEOUT_MS));
	bpe_window_leave(second);
	bpe_window_leave(third);
}

TEST(a_stopped_rank_does_not_hang_a_join)
{
	struct bpe_window *win;
	pid_t pid;

	new_name();
	pid = spawn_idler(OPTIONS(.rank = 1, .nr_ranks = 2));
	ASSERT_EQ(0, kill(pid, SIGSTOP));
	ASSERT_EQ(pid, waitpid(pid, NULL, WUNTRACED));
	EXPECT_EQ(-ETIMEDOUT,
		  bpe_window_join(name, OPTIONS(.nr_ranks = 2, .join_timeout_ms = 20), &win));
	kill_and_reap(pid);
}

static size_t nr_matches(const char *pattern)
{
	glob_t found = {};
	size_t nr = glob(pattern, 0, NULL, &found) ? 0 : found.gl_pathc;

	globfree(&found);
	return nr;
}

/* Skips semaphores, since Python tests that run at the same time keep theirs in /dev/shm. */
static size_t nr_in_shm(void)
{
	return nr_matches("/dev/shm/[!s]*");
}

TEST(nothing_is_left_behind)
{
	size_t shm = nr_in_shm(), fds = nr_matches("/proc/self/fd/*");
	struct bpe_window *win;
	pid_t pid;

	new_name();
	pid = spawn_idler(OPTIONS(.nr_ranks = 2));
	EXPECT_EQ(shm, nr_in_shm());
	EXPECT_EQ(-EEXIST, bpe_window_join(name, OPTIONS(.nr_ranks = 2), &win));
	kill_and_reap(pid);
	bpe_window_leave(join(OPTIONS(.nr_ranks = 5)));
	EXPECT_EQ(shm, nr_in_shm());
	EXPECT_EQ(fds, nr_matches("/proc/self/fd/*"));
}

TEST(a_forked_child_uses_segments_but_is_not_a_rank)
{
	struct bpe_window *win, *other;
	pid_t pid;

	new_name();
	win = join_pair(0);
	pid = spawn();
	if (!pid) {
		must(!bpe_window_append(win, 0, 0, "abcd", 1, NULL));
		must(bpe_window_barrier(win, 0) == -EPERM);
		bpe_window_leave(win);
		_exit(0);
	}
	EXPECT_EQ(0, reap(pid));
	other = join_pair(1);
	EXPECT_EQ(1, view_of(other, 0, 0).nr_elements);
	EXPECT_EQ(-ETIMEDOUT, bpe_window_barrier(other, 0));
	bpe_window_leave(other);
	bpe_window_leave(win);
}

TEST(another_user_cannot_join)
{
	struct bpe_window *win, *theirs;
	size_t nr;
	pid_t pid;
	int fd;

	if (geteuid())
		SKIP(return, "needs root");
	new_name();
	win = join_pair(0);
	ASSERT_EQ(0, bpe_window_fd(win, &fd));
	pid = spawn();
	if (!pid) {
		must(!setuid(NOBODY));
		must(bpe_window_join_fd(fd, OPTIONS(.rank = 1, .nr_ranks = 2), &theirs) == -EACCES);
		/* The same name means a window of its own. */
		must(!bpe_window_ranks(join_pair(1), NULL, 0, &nr) && nr == 1);
		_exit(0);
	}
	EXPECT_EQ(0, reap(pid));
	EXPECT_EQ(0, bpe_window_ranks(win, NULL, 0, &nr));
	EXPECT_EQ(1, nr);
	bpe_window_leave(win);
}

TEST_HARNESS_MAIN

/* NOLINTEND(bugprone-suspicious-semicolon) */
