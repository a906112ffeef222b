// SPDX-License-Identifier: MIT
/* The options that bpe encode and bpe prompt share, and the messages that depend on them. */
#include <inttypes.h>
#include <stdio.h>

#include "encode.h"

void encode_args_init(struct encode_args *args)
{
	*args = (struct encode_args){
		.context = { .size = sizeof(args->context) },
		.encode = { .size = sizeof(args->encode) },
	};
}

void encode_args_take(struct encode_args *args, int opt)
{
	switch (opt) {
	case 'V':
		args->context.vocab = optarg;
		break;
	case 'B':
		args->encode.backend = parse_backend(optarg);
		break;
	case 'N':
		args->encode.flags |= BPE_NO_BOS;
		break;
	case 'F':
		args->format = parse_format(optarg);
		break;
	case 'C':
		args->count = true;
		break;
	case 'o':
		args->output = optarg;
		break;
	case 'v':
		args->verbose = true;
		break;
	}
}

void encode_args_check(const struct encode_args *args)
{
	if (args->encode.backend == BPE_BACKEND_HOST && !args->context.vocab)
		usage_error("--backend host needs --vocab");
	if (args->count && args->format == FORMAT_BIN)
		usage_error("--count and --format bin do not go together");
}

/* Follows the message for a failure, if only the lack of a vocabulary kept the host from trying. */
void suggest_vocab(const struct encode_args *args)
{
	if (args->encode.backend == BPE_BACKEND_AUTO && !args->context.vocab)
		failure("to use the host instead, name the model's file or folder with --vocab");
}

void report_backend(const struct encode_args *args, const struct bpe_result *result)
{
	if (args->verbose)
		fprintf(stderr, "bpe: %" PRIu64 " tokens, on the %s: %s\n", result->nr_tokens,
			backend_name(result->backend), result->why);
}
