// SPDX-License-Identifier: MIT
/* bpe encode */
#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

#include <bpe/bpe.h>

#include "cli.h"

/* One thread reads and prints for all the others, and cannot keep up with more than this. */
#define DEFAULT_MAX_THREADS	16

static const char help[] =
"Usage: bpe encode [OPTION...] [FILE]\n"
"Turn FILE, or standard input, into token ids.\n"
"\n"
"      --vocab V          a tokenizer.json, GGUF or .tiktoken file, or a model's\n"
"                         folder; without it, only a device can encode, with its\n"
"                         default vocabulary\n"
"      --backend WHERE    device: on the NVMe device that holds FILE, or fail\n"
"                         host: in this process\n"
"                         auto (default): the device if it is worthwhile and\n"
"                         gives the same ids, otherwise the host\n"
"      --special          match special tokens, such as <|endoftext|>, in the text\n"
"      --no-bos           leave out the BOS, and any EOS, that the model adds\n"
"      --format FORMAT    text (default): a decimal id on each line\n"
"                         bin: a 32-bit count, then 32-bit ids, little-endian\n"
"      --count            print only the number of ids\n"
"  -o, --output OUT       write to OUT, which appears only when complete\n"
"  -j, --threads N        use up to N threads on the host (default: one for each\n"
"                         CPU, up to 16)\n"
"      --scratch-dir DIR  where on the device to keep unnamed scratch files\n"
"                         (default: $BPE_SCRATCH_DIR, or beside FILE)\n"
"  -v, --verbose          say which back end ran, and why\n"
"  -h, --help             show this help\n"
"\n"
"Examples:\n"
"  echo 'Hello, world' | bpe encode --vocab tokenizer.json\n"
"  bpe encode --backend device --format bin -o /mnt/book.ids /mnt/book.txt\n";

struct args {
	struct bpe_options context;
	struct bpe_encode_options encode;
	enum format format;
	bool count;
	bool verbose;
	const char *input;
	const char *output;
};

static uint32_t default_threads(void)
{
	cpu_set_t cpus;

	if (sched_getaffinity(0, sizeof(cpus), &cpus) || CPU_COUNT(&cpus) > DEFAULT_MAX_THREADS)
		return DEFAULT_MAX_THREADS;
	return CPU_COUNT(&cpus);
}

static void parse_args(int argc, char **argv, struct args *args)
{
	static const struct option options[] = {
		{ "vocab",	 required_argument, NULL, 'V' },
		{ "backend",	 required_argument, NULL, 'B' },
		{ "special",	 no_argument,	    NULL, 'S' },
		{ "no-bos",	 no_argument,	    NULL, 'N' },
		{ "format",	 required_argument, NULL, 'F' },
		{ "count",	 no_argument,	    NULL, 'C' },
		{ "output",	 required_argument, NULL, 'o' },
		{ "threads",	 required_argument, NULL, 'j' },
		{ "scratch-dir", required_argument, NULL, 'D' },
		{ "verbose",	 no_argument,	    NULL, 'v' },
		{ "help",	 no_argument,	    NULL, 'h' },
		{}
	};
	int opt;

	while ((opt = next_option(argc, argv, ":ho:j:v", options)) != -1) {
		switch (opt) {
		case 'V':
			args->context.vocab = optarg;
			break;
		case 'B':
			args->encode.backend = parse_backend(optarg);
			break;
		case 'S':
			args->encode.flags |= BPE_SPECIAL;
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
		case 'j':
			args->encode.threads = parse_threads(optarg);
			break;
		case 'D':
			args->context.scratch_dir = optarg;
			break;
		case 'v':
			args->verbose = true;
			break;
		}
	}
	args->input = operand(argc, argv);
	if (args->encode.backend == BPE_BACKEND_HOST && !args->context.vocab)
		usage_error("--backend host needs --vocab");
	if (args->count && args->format == FORMAT_BIN)
		usage_error("--count and --format bin do not go together");
}

static int print_ids(void *out, const uint32_t *ids, size_t nr)
{
	return write_decimal(out, ids, nr) ? -EIO : 0;
}

static int print_count(struct output *out, uint64_t count)
{
	char line[32];

	return output_write(out, line, snprintf(line, sizeof(line), "%" PRIu64 "\n", count));
}

static int explain(const struct args *args, const struct input *in)
{
	failure("%s: %s", in->name, bpe_error_message());
	if (args->encode.backend == BPE_BACKEND_AUTO && !args->context.vocab)
		failure("to use the host instead, name the model's file or folder with --vocab");
	return EXIT_FAILURE;
}

static int encode(const struct args *args, const struct input *in, struct output *out)
{
	struct bpe_result result = { .size = sizeof(result) };
	struct bpe_context *ctx;
	int err;

	if (bpe_open(&args->context, &ctx))
		return failure("%s", bpe_error_message());
	if (args->format == FORMAT_BIN)
		err = bpe_encode_to_fd(ctx, in->fd, out->fd, &args->encode, &result);
	else
		err = bpe_encode_fd(ctx, in->fd, &args->encode, args->count ? NULL : print_ids, out,
				    &result);
	if (err && err != -EPIPE && !out->failed)
		explain(args, in);
	bpe_close(ctx);
	if (err)
		return EXIT_FAILURE;

	if (args->verbose)
		fprintf(stderr, "bpe: %" PRIu64 " tokens, on the %s: %s\n", result.nr_tokens,
			backend_name(result.backend), result.why);
	return args->count ? print_count(out, result.nr_tokens) : 0;
}

static int run(int argc, char **argv)
{
	struct args args = {
		.context = { .size = sizeof(args.context) },
		.encode = { .size = sizeof(args.encode), .threads = default_threads() },
	};
	static struct output out;
	struct input in;

	parse_args(argc, argv, &args);
	if (input_open(&in, args.input) || output_open(&out, args.output, &in, args.context.vocab))
		return EXIT_FAILURE;
	return output_close(&out, encode(&args, &in, &out));
}

const struct command encode_command = {
	.name = "encode",
	.summary = "turn text into token ids",
	.help = help,
	.run = run,
};
