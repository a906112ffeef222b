// SPDX-License-Identifier: MIT
/*
 * stages VOCAB TEXT: prints the cycles a byte that each stage of encoding takes, as JSON.  The
 * linker sends the calls between the stages through the wrappers here, which read the clock.
 */
#include <sys/mman.h>

#include "offload_kit.h"
#include "tokenizer/encode/encode.h"

#define CALL_LEN	32768
#define NR_STEPS	1000000

/* SPLIT is all that comes before the look-up, so it includes added tokens and normalizing. */
enum stage { SPLIT, LOOKUP, MERGE, OUTPUT, NR_STAGES };

static enum stage current;
static double since, spent[NR_STAGES], clock_cost;

/* Returns the stage that was running. */
static enum stage enter(enum stage stage)
{
	enum stage left = current;
	double now = seconds();

	spent[left] += now - since - clock_cost;
	since = now;
	current = stage;
	return left;
}

int real_put_pieces(struct tok_memory *memory, const struct tok_vocab *vocab,
		    const struct tok_pieces *pieces, struct tok_ids *out)
	__asm__("__real_tok_put_pieces");
int real_resolve_misses(struct tok_memory *memory, const struct tok_vocab *vocab)
	__asm__("__real_tok_resolve_misses");
int real_flush(struct tok_memory *memory, const struct tok_vocab *vocab, struct tok_ids *out)
	__asm__("__real_tok_flush");

typeof(real_put_pieces) timed_put_pieces __asm__("__wrap_tok_put_pieces");
typeof(real_resolve_misses) timed_resolve_misses __asm__("__wrap_tok_resolve_misses");
typeof(real_flush) timed_flush __asm__("__wrap_tok_flush");

int timed_put_pieces(struct tok_memory *memory, const struct tok_vocab *vocab,
		     const struct tok_pieces *pieces, struct tok_ids *out)
{
	enum stage caller = enter(LOOKUP);
	int ret = real_put_pieces(memory, vocab, pieces, out);

	enter(caller);
	return ret;
}

int timed_resolve_misses(struct tok_memory *memory, const struct tok_vocab *vocab)
{
	enum stage caller = enter(MERGE);
	int ret = real_resolve_misses(memory, vocab);

	enter(caller);
	return ret;
}

int timed_flush(struct tok_memory *memory, const struct tok_vocab *vocab, struct tok_ids *out)
{
	enum stage caller = enter(OUTPUT);
	int ret = real_flush(memory, vocab, out);

	enter(caller);
	return ret;
}

/* Virtual machines have no cycle counter, so this times a chain of operations of one cycle. */
static double cycles_a_second(void)
{
	double best = 0;

	for (int round = 0; round < 50; round++) {
		double start = seconds(), rate;
		uint64_t x = round;

#pragma GCC unroll 16
		for (uint64_t i = 0; i < NR_STEPS; i++) {
			x = x << 7 | x >> 57;
			__asm__ volatile("" : "+r"(x));
		}
		rate = NR_STEPS / (seconds() - start);
		best = rate > best ? rate : best;
	}
	return best;
}

static double cost_of_clock(void)
{
	double start = seconds();

	for (int i = 0; i < 1000; i++)
		seconds();
	return (seconds() - start) / 1000;
}

static void encode_calls(struct tok_encoder *enc, const uint8_t *text, size_t len)
{
	static struct tok_ids ids;

	memset(spent, 0, sizeof(spent));
	since = seconds();
	for (size_t at = 0; at < len; at += CALL_LEN) {
		ids.nr = 0;
		ensure(!tok_encode(enc, text + at, min_size(len - at, CALL_LEN),
				   TOK_SPECIAL | TOK_NO_BOS, &ids));
	}
	enter(SPLIT);
}

static double split_alone(struct tok_splitter *splitter, const uint8_t *text, size_t len)
{
	double start = seconds();
	struct tok_pieces pieces;
	size_t done = 0;

	tok_splitter_start(splitter, text, text + len);
	while (tok_splitter_next(splitter, &pieces) > 0)
		done += pieces.len;
	return (double)done / (seconds() - start);
}

int main(int argc, char **argv)
{
	static const char *const names[] = { "split", "lookup", "merge", "output" };
	double scale, total = 0;
	struct tok_encoder *enc;
	struct tok_vocab *vocab;
	struct tok_error error;
	size_t len, priming;
	const uint8_t *text;
	int fd;

	ensure(argc == 3 && !tok_vocab_load(argv[1], &vocab, &error));
	fd = open(argv[2], O_RDONLY);
	len = size_of(fd);
	text = mmap(NULL, len, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
	enc = tok_encoder_new(vocab);
	ensure(text != MAP_FAILED && enc);

	priming = len / 5;
	scale = cycles_a_second() / (double)(len - priming);
	clock_cost = cost_of_clock();
	encode_calls(enc, text, priming);
	encode_calls(enc, text + priming, len - priming);
	printf("{");
	for (int stage = 0; stage < NR_STAGES; stage++) {
		printf("\"%s\": %.3f, ", names[stage], spent[stage] * scale);
		total += spent[stage] * scale;
	}
	printf("\"total\": %.3f, \"splitter_mb_s\": %.0f}\n", total,
	       split_alone(enc->splitter, text, len) / 1e6);
	return 0;
}
