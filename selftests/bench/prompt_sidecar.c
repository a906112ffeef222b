// SPDX-License-Identifier: MIT
/*
 * In the guest: prompt_sidecar LABEL TEXT FOLDER FOLDER.  The first folder's volume has a sidecar,
 * and the second's a stand-alone target.  They take turns at the same prompts, and at the corpus
 * in their text.jsonl.  Every prompt's ids are checked.
 */
#include <bpe/corpus.h>

#include "meter.h"
#include "passages.h"

/* Round 0 fills the targets' word caches, and is not printed. */
#define PROMPT_ROUNDS	12
#define CORPUS_ROUNDS	6
#define BATCH		8

static const char *const servers[] = { "sidecar", "stand-alone" };
static struct store stores[ARRAY_SIZE(servers)];
static const struct shape usual = { NR_PASSAGES, PASSAGE_LEN, stores };
static struct sample *samples;
static char **folders;
static const char *label;

static void run_prompts(int server)
{
	for (struct sample *sample = samples; sample < samples + BATCH; sample++) {
		struct bpe_result result;
		uint32_t *ids;

		for (size_t i = 0; i < sample->stored.nr_parts; i++)
			if (sample->stored_parts[i].kind == BPE_PART_RANGE)
				sample->stored_parts[i].fd = stores[server].fds[0];
		ids = encode_prompt(&sample->stored, BPE_BACKEND_DEVICE, &result);
		check_ids_of(sample, ids, result.nr_tokens);
	}
}

static void run_corpus(int server)
{
	const struct bpe_corpus_options options = {
		.size = sizeof(options), .inputs = (const char *[]){ "text.jsonl" }, .nr_inputs = 1,
		.prefix = "corpus", .format = BPE_CORPUS_MEGATRON, .flags = BPE_CORPUS_OVERWRITE,
		.backend = BPE_BACKEND_DEVICE,
	};

	ensure(!chdir(folders[server]) && !bpe_corpus(ctx, &options, NULL));
	sync();
}

/* @run does @nr jobs.  Each server goes first in every other round. */
static void compare(const char *job, void (*run)(int server), int nr, int round)
{
	for (int turn = 0; turn < 2; turn++) {
		int server = (round + turn) % 2;
		struct cost start, end;

		read_cpu(&start);
		start.wall = seconds();
		run(server);
		end.wall = seconds();
		read_cpu(&end);
		if (round)
			printf("turn\t%s, %s\t%s\t%f\t%f\n", label, job, servers[server],
			       (end.wall - start.wall) / nr, (end.cpu - start.cpu) / nr);
	}
}

int main(int argc, char **argv)
{
	ensure(argc == 5);
	ensure(!setvbuf(stdout, malloc(MiB), _IOFBF, MiB));
	label = argv[1];
	folders = argv + 3;
	offload_init(argv[2], STORE_LEN);
	for (size_t i = 0; i < ARRAY_SIZE(stores); i++) {
		ensure(!chdir(folders[i]));
		store_create(&stores[i], 1);
		store_evict(&stores[i]);
	}
	sync();

	for (int round = 0; round <= PROMPT_ROUNDS; round++) {
		samples = samples_create(&usual, BATCH);
		compare("prompt", run_prompts, BATCH, round);
		samples_free(samples, BATCH);
	}
	for (int round = 0; round <= CORPUS_ROUNDS; round++)
		compare("corpus", run_corpus, 1, round);
	return 0;
}
