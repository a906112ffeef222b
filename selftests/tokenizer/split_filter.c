// SPDX-License-Identifier: MIT
/*
 * split_filter NR_SPELLED [REGEX BEHAVIOR INVERT]...
 *
 * Reads texts, one a line in hex, and writes a line for each: the start and end of
 * its pieces, a bar, and its cuts.
 */
#include <stdio.h>

#include "tokenizer/split/pretok.h"

static size_t unhex(char *line)
{
	size_t len = strcspn(line, "\n") / 2;

	for (size_t i = 0; i < len; i++) {
		char pair[] = { line[2 * i], line[2 * i + 1], '\0' };

		line[i] = (char)strtoul(pair, NULL, 16);
	}
	return len;
}

static int print_text(const struct tok_pretok *pretok, struct tok_splitter *splitter,
		      const uint8_t *text, size_t len)
{
	struct tok_pieces pieces;
	int ret;

	tok_splitter_start(splitter, text, text + len);
	while ((ret = tok_splitter_next(splitter, &pieces)) > 0) {
		size_t base = pieces.text - text;

		if (!pieces.nr)
			printf("%zu %zu ", base, base + pieces.len);
		for (size_t i = 0; i < pieces.nr; i++)
			printf("%zu %zu ", base + pieces.bound[i], base + pieces.bound[i + 1]);
	}
	putchar('|');
	for (size_t at = 1; at < len; at++)
		if (tok_pretok_cuts(pretok, text, text + at, text + len))
			printf(" %zu", at);
	putchar('\n');
	return ret;
}

int main(int argc, char **argv)
{
	struct tok_model model = { .nr_spelled = argc > 1 ? strtoul(argv[1], NULL, 10) : 0 };
	struct tok_splitter *splitter;
	struct tok_pretok *pretok;
	struct tok_error err;
	char *line = NULL;
	size_t room = 0;
	int ret;

	for (int i = 2; i + 2 < argc && model.nr_steps < MAX_STEPS; i += 3)
		model.step[model.nr_steps++] = (struct tok_step){
			argv[i], strtoul(argv[i + 1], NULL, 10), argv[i + 2][0] == '1'
		};
	if (tok_pretok_new(&model, &pretok, &err)) {
		fprintf(stderr, "%s\n", err.msg);
		return 2;
	}
	splitter = tok_splitter_new(pretok);
	ret = splitter ? 0 : -ENOMEM;
	while (!ret && getline(&line, &room, stdin) > 0)
		ret = print_text(pretok, splitter, (uint8_t *)line, unhex(line));
	if (ret)
		fprintf(stderr, "%s\n", strerror(-ret));
	free(line);
	tok_splitter_free(splitter);
	tok_pretok_free(pretok);
	return ret ? 1 : 0;
}
