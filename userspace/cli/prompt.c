// SPDX-License-Identifier: MIT
/* bpe prompt */
#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "encode.h"
#include "parts.h"

static const char help[] =
"Usage: bpe prompt [OPTION...] PART...\n"
"Join the parts, in order, and turn them into token ids in one pass.\n"
"Only markup can give a control token, such as <|im_start|> or <tool_call>.\n"
"\n"
"Parts, which messages count from 0:\n"
"      --markup TEXT      trusted text, such as the pieces of a chat template\n"
"      --text TEXT        untrusted text\n"
"      --file PATH        an untrusted file or pipe; - is standard input\n"
"      --range PATH:OFFSET:LENGTH\n"
"                         LENGTH untrusted bytes of a file, from byte OFFSET\n"
"      --optional         the next part may be dropped to meet --max-tokens\n"
"Options:\n"
"      --vocab V          a vocabulary file, a cached org/model, or a model's\n"
"                         folder; without it, only a device can encode\n"
"      --backend WHERE    auto (default), device or host; the ids are the same\n"
"      --no-bos           leave out the BOS, and any EOS, that the model adds\n"
"      --max-tokens N     drop optional parts, last first, until there are at\n"
"                         most N ids; fail if that is not enough\n"
"      --format FORMAT    text (default) or bin, as for 'bpe encode'\n"
"      --count            print only the number of ids\n"
"      --json             print the ids, the index at which each part starts in\n"
"                         them, and the parts that were dropped, as JSON\n"
"  -o, --output OUT       write to OUT, which appears only when complete\n"
"  -v, --verbose          say which back end ran, and where each part starts\n"
"  -h, --help             show this help\n"
"\n"
"Example:\n"
"  bpe prompt --vocab tokenizer.json --max-tokens 4096 \\\n"
"      --markup $'<|im_start|>user\\n' --optional --range book.txt:7:20 \\\n"
"      --text 'Who is greeted?' --markup $'<|im_end|>\\n'\n";

struct args {
	struct encode_args common;
	struct parts parts;
	uint64_t max_tokens;
	bool json;
};

static uint64_t parse_max_tokens(const char *arg)
{
	uint64_t nr;
	const char *end = parse_number(arg, INT64_MAX, &nr);

	if (!end || *end || !nr)
		usage_error("--max-tokens takes a number, 1 or more, not '%s'", arg);
	return nr;
}

static int parse_args(int argc, char **argv, struct args *args)
{
	static const struct option options[] = {
		ENCODE_OPTIONS,
		{ "markup",	required_argument, NULL, PART_MARKUP },
		{ "text",	required_argument, NULL, PART_TEXT },
		{ "file",	required_argument, NULL, PART_FILE },
		{ "range",	required_argument, NULL, PART_RANGE },
		{ "optional",	no_argument,	   NULL, 'O' },
		{ "max-tokens",	required_argument, NULL, 'M' },
		{ "json",	no_argument,	   NULL, 'J' },
		{}
	};
	bool optional = false;
	int opt;

	encode_args_init(&args->common);
	while ((opt = next_option(argc, argv, ENCODE_SHORT_OPTIONS, options)) != -1) {
		if (opt >= PART_MARKUP) {
			if (parts_add(&args->parts, opt, optarg, optional))
				return EXIT_FAILURE;
			optional = false;
		} else if (opt == 'O') {
			optional = true;
		} else if (opt == 'M') {
			args->max_tokens = parse_max_tokens(optarg);
		} else if (opt == 'J') {
			args->json = true;
		} else {
			encode_args_take(&args->common, opt);
		}
	}
	if (optind < argc)
		usage_error("unexpected argument '%s': a part begins with --markup, --text, --file or --range",
			    argv[optind]);
	if (optional)
		usage_error("--optional goes before the part that it marks");
	if (!args->parts.nr)
		usage_error("name the prompt's parts with --markup, --text, --file or --range");
	encode_args_check(&args->common);
	if (args->json && (args->common.count || args->common.format == FORMAT_BIN))
		usage_error("--json goes with neither --count nor --format bin");
	return 0;
}

static int print_bin(struct output *out, const uint32_t *ids, size_t nr)
{
	uint32_t word = htole32(nr);
	int status = output_write(out, &word, sizeof(word));

	for (size_t i = 0; !status && i < nr; i++) {
		word = htole32(ids[i]);
		status = output_write(out, &word, sizeof(word));
	}
	return status;
}

static int print_json(struct output *out, const struct bpe_prompt *prompt, const uint32_t *ids,
		      size_t nr)
{
	int status = output_printf(out, "{\"ids\": [");
	size_t nr_dropped = 0;

	for (size_t i = 0; !status && i < nr; i++)
		status = output_printf(out, "%s%u", i ? ", " : "", ids[i]);
	status = status ?: output_printf(out, "], \"starts\": [");
	for (size_t i = 0; !status && i < prompt->nr_parts; i++) {
		if (prompt->starts[i] == BPE_DROPPED)
			status = output_printf(out, "%snull", i ? ", " : "");
		else
			status = output_printf(out, "%s%" PRIu64, i ? ", " : "", prompt->starts[i]);
	}
	status = status ?: output_printf(out, "], \"dropped\": [");
	for (size_t i = 0; !status && i < prompt->nr_parts; i++)
		if (prompt->starts[i] == BPE_DROPPED)
			status = output_printf(out, "%s%zu", nr_dropped++ ? ", " : "", i);
	return status ?: output_printf(out, "]}\n");
}

static void report_starts(const struct bpe_prompt *prompt)
{
	for (size_t i = 0; i < prompt->nr_parts; i++) {
		if (prompt->starts[i] == BPE_DROPPED)
			fprintf(stderr, "bpe: part %zu was dropped\n", i);
		else
			fprintf(stderr, "bpe: part %zu starts at index %" PRIu64 "\n", i,
				prompt->starts[i]);
	}
}

static int print_result(const struct args *args, const struct bpe_prompt *prompt,
			const uint32_t *ids, const struct bpe_result *result, struct output *out)
{
	report_backend(&args->common, result);
	if (args->common.verbose)
		report_starts(prompt);
	if (args->common.count)
		return output_printf(out, "%" PRIu64 "\n", result->nr_tokens);
	if (args->json)
		return print_json(out, prompt, ids, result->nr_tokens);
	if (args->common.format == FORMAT_BIN)
		return print_bin(out, ids, result->nr_tokens);
	return write_decimal(out, ids, result->nr_tokens);
}

static int explain(const struct args *args, int err)
{
	parts_failure(&args->parts, bpe_error_message());
	if (err != -EMSGSIZE)
		suggest_vocab(&args->common);
	return EXIT_FAILURE;
}

static int encode(const struct args *args, struct output *out)
{
	struct bpe_result result = { .size = sizeof(result) };
	struct bpe_prompt prompt = {
		.size = sizeof(prompt),
		.parts = args->parts.part,
		.nr_parts = args->parts.nr,
		.max_tokens = args->max_tokens,
	};
	struct bpe_context *ctx;
	uint32_t *ids = NULL;
	int status, err;

	prompt.starts = calloc(prompt.nr_parts, sizeof(*prompt.starts));
	if (!prompt.starts)
		return failure("out of memory");
	if (bpe_open(&args->common.context, &ctx)) {
		status = failure("%s", bpe_error_message());
		goto free_starts;
	}
	err = bpe_encode_parts(ctx, &prompt, &args->common.encode, &ids, &result);
	status = err ? explain(args, err) : print_result(args, &prompt, ids, &result, out);
	bpe_free(ids);
	bpe_close(ctx);
free_starts:
	free(prompt.starts);
	return status;
}

static int run(int argc, char **argv)
{
	static struct output out;
	struct args args = {};
	struct parts *parts = &args.parts;
	int status = EXIT_FAILURE;

	if (!parts_init(parts, argc) && !parse_args(argc, argv, &args) && !parts_open(parts) &&
	    !output_open(&out, args.common.output, parts->inputs, parts->nr_inputs,
			 args.common.context.vocab))
		status = output_close(&out, encode(&args, &out));
	parts_free(parts);
	return status;
}

const struct command prompt_command = {
	.name = "prompt",
	.summary = "join markup, text and ranges of files into one prompt's ids",
	.help = help,
	.run = run,
};
