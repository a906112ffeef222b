// SPDX-License-Identifier: MIT
/*
 * offload_alone VOCAB PRIMING TEXT: prints the tokenizer's seconds for TEXT in memory, and then
 * the ids.  PRIMING is encoded first, and not timed.  In both files a NUL ends each document.
 */
#include <sys/mman.h>

#include "offload_kit.h"
#include "tokenizer/tokenizer.h"

static double time_file(struct tok_encoder *enc, const char *path, struct tok_ids *ids)
{
	int fd = open(path, O_RDONLY);
	size_t len = size_of(fd), nr = 0;
	const char *text = mmap(NULL, len, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
	size_t *lens = calloc(len, sizeof(*lens));
	double start, end;

	ensure(text != MAP_FAILED && lens && !text[len - 1]);
	for (size_t at = 0; at < len; at += lens[nr++] + 1)
		lens[nr] = strlen(text + at);

	start = seconds();
	ids->nr = 0;
	ensure(!tok_ids_reserve(ids, len / 2));
	for (size_t i = 0; i < nr; text += lens[i++] + 1)
		ensure(!tok_encode(enc, text, lens[i], TOK_SPECIAL | TOK_NO_BOS, ids));
	end = seconds();
	free(lens);
	return end - start;
}

int main(int argc, char **argv)
{
	struct tok_ids ids = { 0 };
	struct tok_encoder *enc;
	struct tok_vocab *vocab;
	struct tok_error error;

	ensure(argc == 4 && !tok_vocab_load(argv[1], &vocab, &error));
	enc = tok_encoder_new(vocab);
	ensure(enc);
	time_file(enc, argv[2], &ids);
	printf("%.9f\n", time_file(enc, argv[3], &ids));
	ensure(fwrite(ids.id, sizeof(*ids.id), ids.nr, stdout) == ids.nr);
	return 0;
}
