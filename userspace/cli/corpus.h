/* SPDX-License-Identifier: MIT */
/* Declarations shared by the files of bpe corpus. */
#ifndef BPE_CLI_CORPUS_H
#define BPE_CLI_CORPUS_H

#include <stdio.h>

#include <bpe/corpus.h>

#include "cli.h"

/* corpus_args.c */
#define MAX_SEPARATOR	128

struct corpus_args {
	struct bpe_options context;
	struct bpe_corpus_options corpus;
	char separator[MAX_SEPARATOR];
	bool json;
	bool quiet;
};

extern const char corpus_help[];

void corpus_parse_args(int argc, char **argv, struct corpus_args *args);

/* corpus_summary.c */
struct corpus_outcome {
	const struct bpe_corpus_options *options;
	struct bpe_corpus_status status;
	double seconds;
	char **files;
	size_t nr_files;
	const char *error;	/* NULL after a success */
};

void corpus_print_summary(const struct corpus_outcome *outcome);
void corpus_print_json(const struct corpus_outcome *outcome);

/* progress.c */
struct progress {
	bool enabled;
	int drawn;		/* columns of the terminal's line that hold the bar */
};

void progress_init(struct progress *bar, bool quiet);
void progress_draw(struct progress *bar, const struct bpe_corpus_status *status, double seconds);
void progress_erase(struct progress *bar);

/* units.c: numbers formatted for people, used as in printf("%s", as_bytes(n).text). */
struct figure {
	char text[32];
};

struct figure as_bytes(double bytes);
struct figure as_count(uint64_t count);
struct figure as_duration(double seconds);

/* json.c */
void print_json_string(const char *string);

#endif /* BPE_CLI_CORPUS_H */
