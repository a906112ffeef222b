// SPDX-License-Identifier: MIT
/* Texts in memory on several threads.  One thread is the reference.  $BPE_VOCAB is GPT-2's. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "kselftest_harness.h"
#include "prompt_kit.h"

/* The harness ends its macros with a semicolon.  NOLINTBEGIN(bugprone-suspicious-semicolon) */

#define PROMPT		140000
/* Enough to go round the ring of two threads. */
#define LONG		1000000
#define NR_TEXTS	100

/* What becomes of new threads, which the linker sends through here. */
static enum { STARTS, STALLS, FAILS, WAITS_FOR_OTHERS } new_thread;
static pthread_barrier_t others;
static _Atomic int nr_started, nr_running;
static sem_t go;

struct start {
	void *(*fn)(void *arg);
	void *arg;
	bool stalls;
};

static void *run_thread(void *arg)
{
	struct start start = *(struct start *)arg;
	sigset_t blocked;

	free(arg);
	pthread_sigmask(SIG_BLOCK, NULL, &blocked);
	ensure(sigismember(&blocked, SIGINT) && (!start.stalls || !sem_wait(&go)));
	arg = start.fn(start.arg);
	nr_running--;
	return arg;
}

/* NOLINTBEGIN(bugprone-reserved-identifier) */
int __real_pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*fn)(void *arg),
			  void *arg);

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*fn)(void *arg),
			  void *arg)
{
	struct start *start;

	if (new_thread == FAILS)
		return EAGAIN;
	if (new_thread == WAITS_FOR_OTHERS)
		pthread_barrier_wait(&others);
	start = malloc(sizeof(*start));
	ensure(start);
	*start = (struct start){ fn, arg, new_thread == STALLS };
	nr_started++;
	nr_running++;
	return __real_pthread_create(thread, attr, run_thread, start);
}

/* NOLINTEND(bugprone-reserved-identifier) */

static struct bpe_encode_options on_threads(uint32_t threads, uint32_t flags)
{
	return (struct bpe_encode_options){
		.size = sizeof(struct bpe_encode_options), .threads = threads, .flags = flags,
	};
}

static bool are_ids_of(const uint32_t *ids, size_t nr, const char *text, size_t len, uint32_t flags)
{
	struct bpe_encode_options options = on_threads(1, flags);
	struct bpe_result result = { .size = sizeof(result) };
	uint32_t *wanted;
	bool same;

	ensure(!bpe_encode(ctx, text, len, &options, &wanted, &result));
	same = nr == result.nr_tokens && (!nr || !memcmp(ids, wanted, nr * sizeof(*ids)));
	bpe_free(wanted);
	return same;
}

static bool text_agrees(const char *text, size_t len, uint32_t threads, uint32_t flags)
{
	struct bpe_result result = { .size = sizeof(result) }, counted = result;
	struct bpe_encode_options options = on_threads(threads, flags);
	uint32_t *ids;
	bool same;

	ensure(!bpe_encode(ctx, text, len, &options, &ids, &result) &&
	       !bpe_encode(ctx, text, len, &options, NULL, &counted));
	same = counted.nr_tokens == result.nr_tokens &&
	       are_ids_of(ids, result.nr_tokens, text, len, flags);
	bpe_free(ids);
	return same;
}

static bool batch_agrees(uint32_t threads, size_t nr, size_t len)
{
	struct bpe_encode_options options = on_threads(threads, 0);
	size_t lens[NR_TEXTS] = { 0 }, nr_ids[NR_TEXTS];
	const void *texts[NR_TEXTS] = { NULL };
	uint32_t *ids[NR_TEXTS];
	bool same = true;

	for (size_t i = 0; i < nr; i++) {
		texts[i] = prose + i;
		lens[i] = i % 5 == 4 ? 0 : len + i;
	}
	ensure(!bpe_encode_batch(ctx, nr, texts, lens, &options, ids, nr_ids));
	for (size_t i = 0; i < nr; i++) {
		same &= are_ids_of(ids[i], nr_ids[i], texts[i], lens[i], 0);
		bpe_free(ids[i]);
	}
	return same;
}

FIXTURE(team) {};

FIXTURE_SETUP(team)
{
	ASSERT_EQ(0, sem_init(&go, 0, 0));
}

FIXTURE_TEARDOWN(team)
{
	bpe_close(ctx);
	EXPECT_EQ(0, (int)nr_running);
}

TEST_F(team, threads_give_the_ids_of_one)
{
	EXPECT_TRUE(text_agrees(prose, 60000, 8, 0));
	EXPECT_EQ(0, (int)nr_started);
	EXPECT_TRUE(text_agrees(prose, PROMPT, 2, BPE_SPECIAL));
	EXPECT_LT(0, (int)nr_started);
	EXPECT_TRUE(text_agrees(prose + 1, PROMPT, 300, BPE_STRICT));
	EXPECT_TRUE(text_agrees(prose, LONG, 2, 0));
	EXPECT_TRUE(batch_agrees(2, NR_TEXTS, 2000));
	EXPECT_TRUE(batch_agrees(4, 2, PROMPT / 2));
}

TEST_F(team, a_stretch_without_a_cut_stays_whole)
{
	memset(prose + PROMPT / 4, 'a', PROMPT / 2);
	EXPECT_TRUE(text_agrees(prose, PROMPT, 3, 0));
	EXPECT_TRUE(text_agrees(prose + PROMPT / 4, PROMPT / 2, 3, 0));
}

TEST_F(team, parts_start_where_they_do_on_one_thread)
{
	struct bpe_encode_options options = on_threads(3, 0);
	struct bpe_result result = { .size = sizeof(result) };
	int fd = prose_file("/tmp", PROMPT);

	/* Many short parts begin at the chunks' ends, and a few long ones span chunks. */
	for (unsigned int round = 0, seed = 1; round < 4; round++) {
		size_t nr = round % 2 ? 16 : MAX_PARTS - 1;
		struct bpe_prompt prompt;
		struct outcome wanted;
		uint32_t *ids;

		nr_parts = 0;
		add_random(&seed, nr, fd, PROMPT, (size_t)3 * PROMPT / nr);
		add_markup("");
		wanted = encode_prompt(BPE_BACKEND_HOST, 0);
		prompt = prompt_of(parts, 0);
		ASSERT_EQ(0, bpe_encode_parts(ctx, &prompt, &options, &ids, &result));
		ASSERT_EQ(wanted.nr_ids, result.nr_tokens);
		EXPECT_EQ(0, memcmp(wanted.ids, ids, wanted.nr_ids * sizeof(*ids)));
		EXPECT_EQ(0, memcmp(wanted.starts, prompt.starts, nr_parts * sizeof(uint64_t)));
		outcome_free(wanted);
		free(prompt.starts);
		bpe_free(ids);
	}
	EXPECT_LT(0, (int)nr_started);
}

static void *call_in_turns(void *arg)
{
	for (uint32_t threads = 4; arg && threads > 1; threads -= 2)
		if (!text_agrees(prose + threads, PROMPT, threads, 0) ||
		    !batch_agrees(threads, NR_TEXTS, 1000))
			arg = NULL;
	return arg;
}

TEST_F(team, many_callers_at_once)
{
	struct bpe_context *other;
	pthread_t callers[3];
	void *ok;

	for (size_t i = 0; i < ARRAY_SIZE(callers); i++)
		ASSERT_EQ(0, __real_pthread_create(&callers[i], NULL, call_in_turns, ctx));
	for (size_t i = 0; i < ARRAY_SIZE(callers); i++) {
		ASSERT_EQ(0, pthread_join(callers[i], &ok));
		EXPECT_NE(NULL, ok);
		/* Closing any context ends the idle threads, and must leave the others alone. */
		ASSERT_EQ(0, bpe_open(NULL, &other));
		bpe_close(other);
	}
	EXPECT_EQ(0, (int)nr_running);
}

static void *count_on_two_threads(void *arg)
{
	struct bpe_encode_options options = on_threads(2, 0);
	struct bpe_result result = { .size = sizeof(result) };

	ensure(!bpe_encode(ctx, prose, PROMPT, &options, NULL, &result));
	return arg;
}

TEST_F(team, a_burst_of_callers_leaves_at_most_four_teams)
{
	pthread_t callers[7];

	ASSERT_EQ(0, pthread_barrier_init(&others, NULL, ARRAY_SIZE(callers)));
	new_thread = WAITS_FOR_OTHERS;
	for (size_t i = 0; i < ARRAY_SIZE(callers); i++)
		ASSERT_EQ(0, __real_pthread_create(&callers[i], NULL, count_on_two_threads, NULL));
	for (size_t i = 0; i < ARRAY_SIZE(callers); i++)
		ASSERT_EQ(0, pthread_join(callers[i], NULL));
	EXPECT_EQ((int)ARRAY_SIZE(callers), (int)nr_started);
	EXPECT_GE(4, (int)nr_running);
}

static void *close_when_cancelled(void *arg)
{
	pthread_cancel(pthread_self());
	bpe_close(arg);
	return arg;
}

TEST_F(team, a_cancelled_thread_finishes_ending_the_idle_ones)
{
	struct bpe_context *other;
	pthread_t closer;
	void *returned;

	/* The idle thread stalls, so that the closing one has to wait for it. */
	new_thread = STALLS;
	count_on_two_threads(NULL);
	new_thread = STARTS;
	ASSERT_EQ(0, bpe_open(NULL, &other));
	ASSERT_EQ(0, __real_pthread_create(&closer, NULL, close_when_cancelled, other));
	usleep(50000);
	sem_post(&go);
	ASSERT_EQ(0, pthread_join(closer, &returned));
	ASSERT_EQ(other, returned);
	EXPECT_EQ(0, (int)nr_running);
	EXPECT_TRUE(text_agrees(prose, PROMPT, 2, 0));
}

TEST_F(team, a_caller_does_not_wait_for_a_thread_that_has_not_begun)
{
	new_thread = STALLS;
	EXPECT_TRUE(text_agrees(prose, PROMPT, 2, 0));
	EXPECT_TRUE(batch_agrees(2, NR_TEXTS, 1000));
	/* That one thread has been kept for all three calls. */
	EXPECT_EQ(1, (int)nr_started);
	sem_post(&go);
}

TEST_F(team, a_caller_works_alone_if_no_thread_can_start)
{
	new_thread = FAILS;
	EXPECT_TRUE(text_agrees(prose, PROMPT, 4, 0));
	EXPECT_TRUE(batch_agrees(4, NR_TEXTS, 1000));
}

TEST_F(team, idle_threads_end_and_start_again)
{
	int before;

	EXPECT_TRUE(text_agrees(prose, PROMPT, 3, 0));
	while (nr_running)
		usleep(10000);
	before = nr_started;
	EXPECT_TRUE(text_agrees(prose, PROMPT, 3, 0));
	EXPECT_LT(before, (int)nr_started);
}

TEST_F(team, a_fork_finds_no_thread)
{
	int before, status;
	bool works;
	pid_t pid;

	EXPECT_TRUE(text_agrees(prose, PROMPT, 3, 0));
	before = nr_started;
	pid = fork();
	works = !nr_running && text_agrees(prose, PROMPT, 3, 0) && nr_started > before;
	if (!pid) {
		bpe_close(ctx);
		_exit(!works);
	}
	EXPECT_TRUE(works);
	ASSERT_EQ(pid, waitpid(pid, &status, 0));
	EXPECT_EQ(0, status);
}

static int stop(void *arg __attribute__((unused)))
{
	return -ETIME;
}

TEST_F(team, a_check_stops_every_thread)
{
	/* One file, mapped many times over, is a text that takes far longer than a check. */
	const size_t step = 512 << 10, len = 2048 * step;
	char *text = mmap(NULL, len, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int fd = prose_file("/tmp", step);
	struct bpe_encode_options options = on_threads(3, 0);
	struct bpe_result result = { .size = sizeof(result) };

	ASSERT_NE(MAP_FAILED, text);
	for (char *at = text; at < text + len; at += step)
		ASSERT_EQ(at, mmap(at, step, PROT_READ, MAP_SHARED | MAP_FIXED, fd, 0));
	options.check = stop;
	EXPECT_EQ(-ETIME, bpe_encode(ctx, text, len, &options, NULL, &result));
	EXPECT_TRUE(message_has("stopped"));
	EXPECT_EQ(0, (int)nr_running);
	EXPECT_TRUE(text_agrees(prose, PROMPT, 3, 0));
}

/* NOLINTEND(bugprone-suspicious-semicolon) */

int main(int argc, char **argv)
{
	kit_init(LONG, NULL);
	return test_harness_run(argc, argv);
}
