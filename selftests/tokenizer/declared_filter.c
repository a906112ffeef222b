// SPDX-License-Identifier: MIT
/* Prints what a vocabulary declares: the padded number of ids, the EOS, and the stop ids. */
#include <err.h>
#include <stdio.h>

#include "tokenizer/tokenizer.h"

int main(int argc, char **argv)
{
	const struct tok_declared *declared;
	struct tok_vocab *vocab;
	struct tok_error error;

	if (argc != 2)
		errx(2, "usage: declared_filter VOCAB");
	if (tok_vocab_load(argv[1], &vocab, &error))
		errx(1, "%s", error.msg);
	declared = tok_vocab_declared(vocab);
	printf("%u %d", declared->nr_ids, (int)declared->eos);
	for (uint32_t i = 0; i < declared->nr_stop; i++)
		printf(" %u", declared->stop[i]);
	putchar('\n');
	tok_vocab_free(vocab);
	return 0;
}
