// SPDX-License-Identifier: MIT
/* In the guest: queue_rate DEPTH...  Prints each depth and one thread's requests a second at it. */
#include <time.h>

#include "../lib/queue_kit.h"

#define NR_PAIRS	64
#define TEXT_LEN	4096
#define SECONDS		5

static struct bpe_request pairs[NR_PAIRS];

static double now(void)
{
	struct timespec t;

	clock_gettime(CLOCK_MONOTONIC, &t);
	return (double)t.tv_sec + (double)t.tv_nsec / 1e9;
}

/* Each text is different.  The first request prepares its output, and its result is checked. */
static void make_pairs(const char *dir)
{
	struct bpe_queue *queue = open_queue(NR_PAIRS, 1);

	for (int i = 0; i < NR_PAIRS; i++) {
		pairs[i] = request_for(i, prose_file(dir, TEXT_LEN + i), i, TEXT_LEN);
		pairs[i].backend = BPE_BACKEND_DEVICE;
		send_to_file(&pairs[i], prose_file(dir, 0), 0);
	}
	ensure(run_all(queue, pairs, NR_PAIRS, BPE_BACKEND_DEVICE) == NR_PAIRS);
	bpe_queue_close(queue);
	sync();
}

/* Each request is resubmitted as it completes.  The time includes filling and draining. */
static double rate_at(int depth)
{
	struct bpe_completion done[NR_PAIRS] = { { .size = sizeof(*done) } };
	struct bpe_queue *queue = open_queue(depth, 1);
	struct bpe_request again[NR_PAIRS];
	int in_flight = depth, total = 0;
	double start = now(), seconds = 0;

	ensure(bpe_queue_submit(queue, pairs, depth) == depth);
	while (in_flight) {
		int nr = bpe_queue_collect(queue, done, NR_PAIRS, COLLECT_MS);

		ensure(nr > 0);
		for (int i = 0; i < nr; i++) {
			ensure(!done[i].error && done[i].nr_tokens);
			again[i] = pairs[done[i].tag];
		}
		total += nr;
		seconds = now() - start;
		if (seconds < SECONDS)
			ensure(bpe_queue_submit(queue, again, nr) == nr);
		else
			in_flight -= nr;
	}
	bpe_queue_close(queue);
	return total / seconds;
}

int main(int argc, char **argv)
{
	kit_init(TEXT_LEN + NR_PAIRS, NULL);
	make_pairs(getenv("BPE_TEST_DIR") ?: ".");
	for (int i = 1; i < argc; i++) {
		int depth = (int)strtol(argv[i], NULL, 10);

		ensure(depth > 0 && depth <= NR_PAIRS);
		printf("depth %d: %f\n", depth, rate_at(depth));
	}
	return 0;
}
