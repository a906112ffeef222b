/* SPDX-License-Identifier: MIT */
/* What bpe encode and bpe prompt share. */
#ifndef BPE_CLI_ENCODE_H
#define BPE_CLI_ENCODE_H

#include "cli.h"

struct encode_args {
	struct bpe_options context;
	struct bpe_encode_options encode;
	enum format format;
	bool count;
	bool offsets;		/* only for bpe encode */
	bool verbose;
	const char *output;
};

/* The options that encode_args_take() knows. */
#define ENCODE_SHORT_OPTIONS	":ho:v"
#define ENCODE_OPTIONS					\
	{ "vocab",	required_argument, NULL, 'V' },	\
	{ "backend",	required_argument, NULL, 'B' },	\
	{ "no-bos",	no_argument,	   NULL, 'N' },	\
	{ "format",	required_argument, NULL, 'F' },	\
	{ "count",	no_argument,	   NULL, 'C' },	\
	{ "output",	required_argument, NULL, 'o' },	\
	{ "verbose",	no_argument,	   NULL, 'v' },	\
	{ "help",	no_argument,	   NULL, 'h' }

/* encode_args.c */
void encode_args_init(struct encode_args *args);
void encode_args_take(struct encode_args *args, int opt);
void encode_args_check(const struct encode_args *args);
void suggest_vocab(const struct encode_args *args);
void report_backend(const struct encode_args *args, const struct bpe_result *result);

#endif /* BPE_CLI_ENCODE_H */
