// SPDX-License-Identifier: MIT
/* Our side of peer.py: prints the seconds to load and to encode, then the ids. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

#include "tokenizer/tokenizer.h"

static double now(void)
{
	struct timespec ts;

	clock_gettime(CLOCK_MONOTONIC, &ts);
	return ts.tv_sec + ts.tv_nsec / 1e9;
}

static char *read_file(const char *path, size_t *len)
{
	FILE *file = fopen(path, "rb");
	struct stat st;
	char *text;

	if (!file || fstat(fileno(file), &st))
		err(1, "%s", path);
	*len = st.st_size;
	text = malloc(*len + 1);
	if (!text || fread(text, 1, *len, file) != *len)
		err(1, "%s", path);
	fclose(file);
	return text;
}

int main(int argc, char **argv)
{
	struct tok_ids ids = { 0 };
	struct tok_encoder *enc;
	struct tok_vocab *vocab;
	struct tok_error error;
	double start, loaded;
	size_t len;
	char *text;

	if (argc != 3)
		errx(2, "usage: encode_once VOCAB TEXT");
	text = read_file(argv[2], &len);

	start = now();
	if (tok_vocab_load(argv[1], &vocab, &error))
		errx(1, "%s", error.msg);
	loaded = now();
	enc = tok_encoder_new(vocab);
	if (!enc || tok_encode(enc, text, len, TOK_SPECIAL | TOK_NO_BOS, &ids))
		errx(1, "out of memory");
	printf("%.9f %.9f\n", loaded - start, now() - loaded);
	if (ids.nr && fwrite(ids.id, sizeof(*ids.id), ids.nr, stdout) != ids.nr)
		err(1, "write");

	free(ids.id);
	free(text);
	tok_encoder_free(enc);
	tok_vocab_free(vocab);
	return 0;
}
