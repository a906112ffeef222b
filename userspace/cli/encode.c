// SPDX-License-Identifier: MIT
/* bpe encode */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <sched.h>
#include <string.h>

#include "encode.h"

/* One thread reads and prints for all the others, and cannot keep up with more than this. */
#define DEFAULT_MAX_THREADS	16

static const char help[] =
"Usage: bpe encode [OPTION...] [FILE]\n"
"Turn FILE, or standard input, into token ids.\n"
"\n"
"      --vocab V          a vocabulary file, a cached org/model, or a model's\n"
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
"      --offsets          after each id, print where it starts and ends in the\n"
"                         text, in bytes; the host does this, in memory\n"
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
		{ "offsets",	 no_argument,	    NULL, 'O' },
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
		else if (opt == 'O')
			args->offsets = true;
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
	if (args->offsets && (args->count || args->format == FORMAT_BIN))
		usage_error("--offsets goes with neither --count nor --format bin");
	if (args->offsets && (!args->context.vocab || args->encode.backend == BPE_BACKEND_DEVICE))
		usage_error("--offsets needs --vocab and the host back end");
	return input;
}

static int print_ids(void *out, const uint32_t *ids, size_t nr)
{
	return write_decimal(out, ids, nr) ? -EIO : 0;
}

static int encode(const struct encode_args *args, struct bpe_context *ctx, const struct input *in,
		  struct output *out)
{
	struct bpe_result result = { .size = sizeof(result) };
	int err;

	if (args->format == FORMAT_BIN)
		err = bpe_encode_to_fd(ctx, in->fd, out->fd, &args->encode, &result);
	else
		err = bpe_encode_fd(ctx, in->fd, &args->encode, args->count ? NULL : print_ids, out,
				    &result);
	if (err && err != -EPIPE && !out->failed) {
		failure("%s: %s", in->name, bpe_error_message());
		suggest_vocab(args);
	}
	if (err)
		return EXIT_FAILURE;

	report_backend(args, &result);
	return args->count ? output_printf(out, "%" PRIu64 "\n", result.nr_tokens) : 0;
}

static int print_offsets(const struct encode_args *args, struct bpe_context *ctx,
			 const struct input *in, struct output *out)
{
	struct bpe_result result = { .size = sizeof(result) };
	struct bpe_span *span = NULL;
	uint32_t *ids = NULL;
	char *text = NULL;
	ssize_t len = input_read_all(in->fd, SSIZE_MAX, &text);
	int status = 0;

	if (len < 0)
		status = failure("%s: %s", in->name, strerror((int)-len));
	else if (bpe_encode_offsets(ctx, text, len, &args->encode, &ids, &span, &result))
		status = failure("%s: %s", in->name, bpe_error_message());
	else
		report_backend(args, &result);
	for (size_t i = 0; i < result.nr_tokens && !status; i++)
		status = output_printf(out, "%u\t%zu\t%zu\n", ids[i], span[i].start, span[i].end);
	bpe_free(span);
	bpe_free(ids);
	free(text);
	return status;
}

static int open_and_encode(const struct encode_args *args, const struct input *in,
			   struct output *out)
{
	struct bpe_context *ctx;
	int status;

	if (bpe_open(&args->context, &ctx))
		return failure("%s", bpe_error_message());
	status = args->offsets ? print_offsets(args, ctx, in, out) : encode(args, ctx, in, out);
	bpe_close(ctx);
	return status;
}

static int run(int argc, char **argv)
{
	static struct output out;
	struct encode_args args;
	struct input in;

	if (input_open(&in, parse_args(argc, argv, &args)) ||
	    output_open(&out, args.output, &in, 1, args.context.vocab))
		return EXIT_FAILURE;
	return output_close(&out, open_and_encode(&args, &in, &out));
}

const struct command encode_command = {
	.name = "encode",
	.summary = "turn text into token ids",
	.help = help,
	.run = run,
};
