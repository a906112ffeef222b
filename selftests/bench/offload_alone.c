// SPDX-License-Identifier: MIT
/* offload_alone VOCAB TEXT: prints the tokenizer's seconds for a text in memory, then the ids. */
#include <sys/mman.h>

#include "offload_kit.h"
#include "tokenizer/tokenizer.h"

int main(int argc, char **argv)
{
	struct tok_ids ids = { 0 };
	struct tok_encoder *enc;
	struct tok_vocab *vocab;
	struct tok_error error;
	double start;
	size_t len;
	int fd;

	ensure(argc == 3 && !tok_vocab_load(argv[1], &vocab, &error));
	fd = open(argv[2], O_RDONLY);
	ensure(fd >= 0);
	len = size_of(fd);
	prose = mmap(NULL, len, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
	ensure(prose != MAP_FAILED);

	start = seconds();
	enc = tok_encoder_new(vocab);
	ensure(enc && !tok_encode(enc, prose, len, TOK_SPECIAL | TOK_NO_BOS, &ids));
	printf("%.9f\n", seconds() - start);
	ensure(fwrite(ids.id, sizeof(*ids.id), ids.nr, stdout) == ids.nr);
	return 0;
}
