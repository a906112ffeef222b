// SPDX-License-Identifier: MIT
/* Every part of libbpe that has or serves threads, for ThreadSanitizer to watch. */
#include <pthread.h>
#include <stdatomic.h>

#include <bpe/corpus.h>

#include "kselftest_harness.h"
#include "queue_kit.h"

/* The harness ends its macros with a semicolon.  NOLINTBEGIN(bugprone-suspicious-semicolon) */

#define LONG		(3 << 20)	/* enough for three threads */
#define AUTO_LEN	(64 << 10)
#define MEMORY		"/dev/shm"
#define NR_THREADS	4
#define NR_REQUESTS	600

static void in_threads(void *(*fn)(void *arg), void *arg)
{
	pthread_t threads[NR_THREADS];

	for (int i = 0; i < NR_THREADS; i++)
		ensure(!pthread_create(&threads[i], NULL, fn, arg));
	for (int i = 0; i < NR_THREADS; i++)
		ensure(!pthread_join(threads[i], NULL));
}

struct shared {
	struct bpe_queue *queue;
	struct bpe_window *window;
	struct bpe_request reqs[NR_REQUESTS];
	atomic_int seen[NR_REQUESTS];
	atomic_int next, collected, cancels, cancelled, wrong;
	_Atomic uint64_t tokens;
};

static void collect_some(struct shared *shared)
{
	struct bpe_completion done[3] = { { .size = sizeof(*done) } };
	int nr = bpe_queue_collect(shared->queue, done, 3, 1);

	shared->wrong += nr < 0;
	for (int i = 0; i < nr; i++) {
		uint64_t n = done[i].nr_tokens, least = atomic_fetch_add(&shared->tokens, n) + n;

		shared->wrong += counter(shared->window, 32) + counter(shared->window, 64) < least;
		shared->wrong += shared->seen[done[i].tag]++;
		if (done[i].error == -ECANCELED)
			shared->cancelled++;
		else
			shared->wrong += !is_right(&shared->reqs[done[i].tag], &done[i]);
		shared->collected++;
	}
}

static void *use_queue(void *arg)
{
	struct shared *shared = arg;
	int i;

	while ((i = shared->next++) < NR_REQUESTS) {
		while (bpe_queue_submit(shared->queue, &shared->reqs[i], 1) == -EAGAIN)
			collect_some(shared);
		if (i % 7 == 0)
			shared->cancels += bpe_queue_cancel(shared->queue, i, 0);
		if (i % 101 == 0)
			shared->cancels += bpe_queue_cancel(shared->queue, 0, BPE_QUEUE_CANCEL_ALL);
	}
	while (shared->collected < NR_REQUESTS)
		collect_some(shared);
	return NULL;
}

TEST(threads_submit_cancel_and_collect)
{
	int in = prose_file(MEMORY, 2 * AUTO_LEN), out = prose_file(MEMORY, 0);
	static struct shared shared;

	shared.queue = open_queue(8, 3);
	shared.window = open_counters();
	for (int i = 0; i < NR_REQUESTS; i++) {
		struct bpe_request *req = &shared.reqs[i];

		*req = request_for(i, i % 2 ? in : -1, i, i % 50 == 1 ? AUTO_LEN : i);
		send_to_file(req, out, (uint64_t)i * 8 * AUTO_LEN);
		req->output = i % 3;
		count_in(req, shared.window, i % 5 ? 32 : 64);
	}
	in_threads(use_queue, &shared);
	EXPECT_EQ(0, (int)shared.wrong);
	EXPECT_EQ((int)shared.cancels, (int)shared.cancelled);
	EXPECT_GT(NR_REQUESTS, (int)shared.cancelled);
	EXPECT_EQ((uint64_t)shared.tokens, counter(shared.window, 32) + counter(shared.window, 64));
	EXPECT_FALSE(is_readable(shared.queue, 0));
	bpe_queue_close(shared.queue);
	bpe_window_leave(shared.window);
}

TEST(queues_close_while_their_worker_pools_pass_requests_on)
{
	struct bpe_request req = request_for(0, prose_file(MEMORY, AUTO_LEN), 0, AUTO_LEN);

	for (int round = 0; round < 10; round++) {
		struct bpe_queue *queue = open_queue(8, 2);

		for (int i = 0; i < 8; i++)
			ASSERT_EQ(1, bpe_queue_submit(queue, &req, 1));
		usleep(round * 200);
		bpe_queue_close(queue);
	}
}

static void *encode_and_decode(void *wrong)
{
	for (size_t i = 0; i < 200; i++) {
		struct bpe_result result = { .size = sizeof(result) };
		uint32_t *ids;
		size_t len;
		char *text;

		ensure(!bpe_encode(ctx, prose + i, i, NULL, &ids, &result));
		ensure(!bpe_decode(ctx, ids, result.nr_tokens, 0, &text, &len));
		*(atomic_int *)wrong += len != i || memcmp(text, prose + i, i) != 0;
		bpe_free(text);
		bpe_free(ids);
	}
	return NULL;
}

TEST(threads_share_a_context)
{
	atomic_int wrong = 0;

	in_threads(encode_and_decode, &wrong);
	EXPECT_EQ(0, (int)wrong);
}

static int add_to_hash(void *arg, const uint32_t *ids, size_t nr)
{
	uint64_t hash = *(uint64_t *)arg;

	while (nr--)
		hash = hash * 1000003 + *ids++;
	*(uint64_t *)arg = hash;
	return 0;
}

TEST(threads_divide_a_file)
{
	struct bpe_encode_options options = { .size = sizeof(options), .threads = 3 };
	int fd = prose_file(MEMORY, LONG);
	uint64_t many = 0, one = 0;

	ASSERT_EQ(0, bpe_encode_fd(ctx, fd, &options, add_to_hash, &many, NULL));
	ASSERT_EQ(0, bpe_encode_fd(ctx, fd, NULL, add_to_hash, &one, NULL));
	EXPECT_EQ(one, many);
}

static int note_progress(void *arg, const struct bpe_corpus_status *status)
{
	*(uint64_t *)arg = status->tokens;
	return 0;
}

/* Returns a hash of the output. */
static uint64_t corpus_with(const char *dir, const char *input, uint32_t threads)
{
	uint64_t hash = 0, tokens;
	char path[PATH_MAX];
	struct bpe_corpus_options options = {
		.size = sizeof(options),
		.inputs = &input,
		.nr_inputs = 1,
		.prefix = path,
		.separator = "prompts.\n",
		.separator_len = 9,
		.format = BPE_CORPUS_RAW,
		.threads = threads,
		.progress = note_progress,
		.arg = &tokens,
	};
	uint32_t words[4096];
	ssize_t n;
	int fd;

	snprintf(path, sizeof(path), "%s/out", dir);
	ensure(!bpe_corpus(ctx, &options, NULL));
	snprintf(path, sizeof(path), "%s/out.bin", dir);
	fd = open(path, O_RDONLY);
	ensure(fd >= 0 && size_of(fd) && !unlink(path));
	while ((n = read(fd, words, sizeof(words))) > 0)
		add_to_hash(&hash, words, n / sizeof(*words));
	close(fd);
	return hash;
}

TEST(threads_divide_a_corpus)
{
	char dir[] = MEMORY "/queue-XXXXXX", input[sizeof(dir) + 8];
	int fd;

	ASSERT_NE(NULL, mkdtemp(dir));
	snprintf(input, sizeof(input), "%s/in.txt", dir);
	fd = creat(input, 0600);
	ASSERT_EQ(LONG / 2, write(fd, prose, LONG / 2));
	EXPECT_EQ(corpus_with(dir, input, 1), corpus_with(dir, input, 3));
	EXPECT_EQ(0, unlink(input) || rmdir(dir));
}

/* NOLINTEND(bugprone-suspicious-semicolon) */

int main(int argc, char **argv)
{
	kit_init(LONG, NULL);
	return test_harness_run(argc, argv);
}
