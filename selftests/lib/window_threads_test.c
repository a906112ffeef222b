// SPDX-License-Identifier: MIT
/* Token windows shared by the threads of one process, where ThreadSanitizer can see them. */
#include <pthread.h>

#include "kselftest_harness.h"
#include "window_kit.h"

/* The harness ends its macros with a semicolon.  NOLINTBEGIN(bugprone-suspicious-semicolon) */

#define NR_STEPS	2000

static struct bpe_window *shared;

static void in_threads(void *(*fn)(void *))
{
	unsigned int indexes[NR_RANKS];
	pthread_t threads[NR_RANKS];

	for (unsigned int i = 0; i < NR_RANKS; i++) {
		indexes[i] = i;
		must(!pthread_create(&threads[i], NULL, fn, &indexes[i]));
	}
	for (unsigned int i = 0; i < NR_RANKS; i++)
		must(!pthread_join(threads[i], NULL));
}

static void *be_a_rank(void *index)
{
	mixed_rank(*(unsigned int *)index, NR_STEPS);
	return NULL;
}

TEST(each_thread_is_a_rank)
{
	new_name();
	in_threads(be_a_rank);
}

static void *use_the_handle(void *arg)
{
	unsigned int index = *(unsigned int *)arg, seed = index;

	for (uint32_t serial = 0; serial < NR_STEPS; serial++)
		mixed_step(shared, index, serial, &seed);
	return NULL;
}

TEST(threads_share_a_handle)
{
	new_name();
	shared = mixed_join(0);
	for (unsigned int i = 1; i < NR_RANKS; i++)
		bpe_window_leave(mixed_join(i));
	in_threads(use_the_handle);
	for (unsigned int i = 0; i < NR_RANKS; i++)
		mixed_check(shared, i, NR_RANKS * NR_STEPS);
	bpe_window_leave(shared);
}

static void *grow_and_watch(void *arg)
{
	uint32_t index = *(unsigned int *)arg, block[4096];

	for (size_t i = 0; i < ARRAY_SIZE(block); i++)
		block[i] = index + 1;
	for (int i = 0; i < 40; i++) {
		struct bpe_view view;
		uint32_t *last;

		must(!bpe_window_append(shared, 0, 0, block, ARRAY_SIZE(block), NULL));
		view = view_of(shared, 0, 0);
		must(view.nr_elements % ARRAY_SIZE(block) == 0);
		last = (uint32_t *)view.data + view.nr_elements - ARRAY_SIZE(block);
		must(last[0] && last[0] == last[ARRAY_SIZE(block) - 1]);
	}
	return NULL;
}

TEST(no_size_is_seen_before_its_data)
{
	new_name();
	shared = join(OPTIONS(.nr_ranks = 1));
	in_threads(grow_and_watch);
	EXPECT_EQ(NR_RANKS * 40 * 4096, view_of(shared, 0, 0).nr_elements);
	bpe_window_leave(shared);
}

static void *come_and_go(void *index)
{
	for (uint64_t round = 0; round < 30; round++) {
		struct bpe_window *win = mixed_join(*(unsigned int *)index);

		must(!bpe_window_barrier(win, -1));
		must(!bpe_window_add64(win, sparse_rank(0), COUNTER(words), round));
		must(!bpe_window_barrier(win, -1));
		must(*(uint64_t *)view_of(win, sparse_rank(0), COUNTERS).data == NR_RANKS * round);
		bpe_window_leave(win);
	}
	return NULL;
}

/* The first joins race, and fast ranks leave and rejoin while slow ones are at the barrier. */
TEST(one_name_serves_job_after_job)
{
	new_name();
	in_threads(come_and_go);
}

static void *wait_at_barrier(void *unused __attribute__((unused)))
{
	int err;

	do
		err = bpe_window_barrier(shared, -1);
	while (err == -EBUSY);
	must(!err);
	return NULL;
}

TEST(a_rank_waits_on_one_thread_at_a_time)
{
	struct bpe_window *other;
	pthread_t thread;

	new_name();
	shared = join(OPTIONS(.nr_ranks = 2));
	other = join(OPTIONS(.rank = 1, .nr_ranks = 2));
	ASSERT_EQ(0, pthread_create(&thread, NULL, wait_at_barrier, NULL));
	while (bpe_window_barrier(shared, 0) != -EBUSY)
		usleep(1000);
	EXPECT_EQ(0, bpe_window_barrier(other, -1));
	EXPECT_EQ(0, pthread_join(thread, NULL));
	bpe_window_leave(other);
	bpe_window_leave(shared);
}

TEST_HARNESS_MAIN

/* NOLINTEND(bugprone-suspicious-semicolon) */
