// SPDX-License-Identifier: MIT
/* bpe encode */
#include <errno.h>
#include <inttypes.h>
#include <sched.h>

#include "encode.h"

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
"      --strict           for untrusted text: match no control token, not even\n"
"                         one that is not marked special, such as <tool_call>\n"
"      --no-bos           leave out the BOS, and any EOS, that the model adds\n"
"      --format FORMAT    text (default): a decimal id on each line\n"
"                         bin: a 32-bit count, then 32-bit ids, little-endian\n"
"      --count            print only the number of ids\n"
"  -o, --output OUT       write to OUT, which appears only when complete\n"
"  -j, --threads N        use up to N threads on the host (default: one for each\n"
"                         CPU, up to 16)\n"
"      --scratch-dir DIR  where on the device to keep unnamed scratch files, for\n"
"                         a pipe or a device without staged results\n"
"                         (default: $BPE_SCRATCH_DIR, or beside FILE)\n"
"  -v, --verbose          say which back end ran, and why\n"
"  -h, --help             show this help\n"
"\n"
"Examples:\n"
"  echo 'Hello, world' | bpe encode --vocab tokenizer.json\n"
"  bpe encode --backend device --format bin -o /mnt/book.ids /mnt/book.txt\n";

static uint32_t default_threads(void)
{
	cpu_set_t cpus;

	if (sched_getaffinity(0, sizeof(cpus), &cpus) || CPU_COUNT(&cpus) > DEFAULT_MAX_THREADS)
		return DEFAULT_MAX_THREADS;
	return CPU_COUNT(&cpus);
}

/* Returns FILE, or NULL. */
static const char *parse_args(int argc, char **argv, struct encode_args *args)
{
	static const struct option options[] = {
		ENCODE_OPTIONS,
		{ "special",	 no_argument,	    NULL, 'S' },
		{ "strict",	 no_argument,	    NULL, 'X' },
		{ "threads",	 required_argument, NULL, 'j' },
		{ "scratch-dir", required_argument, NULL, 'D' },
		{}
	};
	const char *input;
	int opt;

	encode_args_init(args);
	args->encode.threads = default_threads();
	while ((opt = next_option(argc, argv, ENCODE_SHORT_OPTIONS "j:", options)) != -1) {
		if (opt == 'S')
			args->encode.flags |= BPE_SPECIAL;
		else if (opt == 'X')
			args->encode.flags |= BPE_STRICT;
		else if (opt == 'j')
			args->encode.threads = parse_threads(optarg);
		else if (opt == 'D')
			args->context.scratch_dir = optarg;
		else
			encode_args_take(args, opt);
	}
	input = operand(argc, argv);
	encode_args_check(args);
	if ((args->encode.flags & BPE_SPECIAL) && (args->encode.flags & BPE_STRICT))
		usage_error("--special and --strict do not go together");
	return input;
}

static int print_ids(void *out, const uint32_t *ids, size_t nr)
{
	return write_decimal(out, ids, nr) ? -EIO : 0;
}

static int encode(const struct encode_args *args, const struct input *in, struct output *out)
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
	if (err && err != -EPIPE && !out->failed) {
		failure("%s: %s", in->name, bpe_error_message());
		suggest_vocab(args);
	}
	bpe_close(ctx);
	if (err)
		return EXIT_FAILURE;

	report_backend(args, &result);
	return args->count ? output_printf(out, "%" PRIu64 "\n", result.nr_tokens) : 0;
}

static int run(int argc, char **argv)
{
	static struct output out;
	struct encode_args args;
	struct input in;

	if (input_open(&in, parse_args(argc, argv, &args)) ||
	    output_open(&out, args.output, &in, 1, args.context.vocab))
		return EXIT_FAILURE;
	return output_close(&out, encode(&args, &in, &out));
}

const struct command encode_command = {
	.name = "encode",
	.summary = "turn text into token ids",
	.help = help,
	.run = run,
};
