// SPDX-License-Identifier: MIT
/*
 * prompt_native TEXT.  Prints the CPU seconds that the host takes for a prompt in each
 * of four ways, for several rounds.  prompt_python.py does the same.
 */
#include "passages.h"

#define NR_PROMPTS	64
#define ROUNDS		15

enum way {
	JOINED,		/* bpe_encode() of the joined text */
	TEXTS,		/* parts in memory */
	READ_JOINED,	/* as JOINED, after reading the passages from a cached file */
	RANGES,		/* parts that are ranges of that file */
	NR_WAYS
};

static struct sample *samples;
static char *joined[NR_PROMPTS];
static size_t joined_len[NR_PROMPTS];

static double cpu_seconds(void)
{
	struct timespec t;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &t);
	return (double)t.tv_sec + (double)t.tv_nsec / 1e9;
}

static void join(int i)
{
	const struct bpe_prompt *prompt = &samples[i].in_memory;
	FILE *text = open_memstream(&joined[i], &joined_len[i]);

	ensure(text);
	for (size_t k = 0; k < prompt->nr_parts; k++)
		ensure(fwrite(prompt->parts[k].text, prompt->parts[k].len, 1, text) == 1);
	ensure(!fclose(text));
}

static void read_passages(const struct bpe_prompt *prompt, char *to)
{
	for (size_t k = 0; k < prompt->nr_parts; to += prompt->parts[k++].len) {
		const struct bpe_part *part = &prompt->parts[k];

		if (part->kind == BPE_PART_RANGE)
			ensure(pread(part->fd, to, part->len, (off_t)part->offset) == PASSAGE_LEN);
	}
}

static uint32_t *encode(enum way way, int i, struct bpe_result *result)
{
	const struct bpe_encode_options options = {
		.size = sizeof(options), .flags = BPE_SPECIAL, .backend = BPE_BACKEND_HOST,
	};
	uint32_t *ids;

	if (way == TEXTS || way == RANGES)
		return encode_prompt(way == TEXTS ? &samples[i].in_memory : &samples[i].stored,
				     BPE_BACKEND_HOST, result);
	if (way == READ_JOINED)
		read_passages(&samples[i].stored, joined[i]);
	*result = (struct bpe_result){ .size = sizeof(*result) };
	ensure(!bpe_encode(ctx, joined[i], joined_len[i], &options, &ids, result));
	return ids;
}

int main(int argc, char **argv)
{
	struct bpe_result result;
	struct store store;

	ensure(argc == 2);
	offload_init(argv[1], STORE_LEN);
	store_create(&store, 1);
	samples = samples_create(&(struct shape){ NR_PASSAGES, PASSAGE_LEN, &store }, NR_PROMPTS);
	for (int i = 0; i < NR_PROMPTS; i++) {
		join(i);
		for (enum way way = 0; way < NR_WAYS; way++) {
			uint32_t *ids = encode(way, i, &result);

			check_ids_of(&samples[i], ids, result.nr_tokens);
		}
	}
	for (int turn = 0; turn < ROUNDS * NR_WAYS; turn++) {
		double start = cpu_seconds();

		for (int i = 0; i < NR_PROMPTS; i++)
			bpe_free(encode(turn % NR_WAYS, i, &result));
		printf("%.9f\n", (cpu_seconds() - start) / NR_PROMPTS);
	}
	return 0;
}
