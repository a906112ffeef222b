// SPDX-License-Identifier: MIT
/* bpe decode */
#include <errno.h>
#include <string.h>

#include <bpe/bpe.h>

#include "ids.h"

static const char help[] =
"Usage: bpe decode --vocab V [OPTION...] [FILE]\n"
"Turn the token ids in FILE, or standard input, back into text.\n"
"\n"
"      --vocab V        a vocabulary file, a cached org/model, or a model's\n"
"                       folder\n"
"      --format FORMAT  text: decimal ids between white space, or as Python\n"
"                       prints them: [1, 2], [[1, 2]], tensor([1, 2])\n"
"                       bin: as written by 'bpe encode --format bin'\n"
"                       megatron, llmc, npy, raw: as written by 'bpe corpus'\n"
"                       raw16, raw32: raw, with that many bits in an id\n"
"                       (default: whichever the input is; raw must be named)\n"
"      --skip-special   leave out special tokens, such as the BOS\n"
"  -o, --output OUT     write to OUT, which appears only when complete\n"
"  -h, --help           show this help\n"
"\n"
"For Megatron, name the .bin file, and keep its .idx beside it.\n"
"\n"
"Examples:\n"
"  echo 15496 11 995 | bpe decode --vocab tokenizer.json\n"
"  bpe corpus --vocab tokenizer.json --format megatron -o train book.txt\n"
"  bpe decode --vocab tokenizer.json train.bin\n";

struct decode_args {
	const char *vocab;
	const char *input;
	const char *output;
	enum ids_format format;
	unsigned int flags;
};

struct decoder {
	struct bpe_decoder *state;
	struct output *out;
};

static int decode_ids(void *arg, const uint32_t *ids, size_t nr)
{
	const struct decoder *decoder = arg;
	const char *bytes;
	size_t len;
	int err;

	err = nr == 1 ? bpe_decoder_next(decoder->state, *ids, &bytes, &len) :
			bpe_decoder_next_ids(decoder->state, ids, nr, &bytes, &len);
	if (err)
		return err == -ERANGE ? ID_UNKNOWN : failure("%s", bpe_error_message());
	return output_write(decoder->out, bytes, len);
}

static int decode(const struct decode_args *args, const struct input *in, struct output *out)
{
	const struct bpe_options options = { .size = sizeof(options), .vocab = args->vocab };
	struct decoder decoder = { .out = out };
	struct bpe_context *ctx;
	int status;

	if (bpe_open(&options, &ctx) || bpe_decoder_open(ctx, args->flags, &decoder.state)) {
		status = failure("%s", bpe_error_message());
	} else {
		struct reader reader = {
			.ctx = ctx,
			.in = in,
			.path = is_stdin(args->input) ? NULL : args->input,
			.take = decode_ids,
			.arg = &decoder,
		};

		status = read_ids(&reader, args->format);
	}
	bpe_decoder_close(decoder.state);
	bpe_close(ctx);
	return status;
}

static enum ids_format parse_ids_format(const char *arg)
{
	static const char *const names[] = {
		[IDS_TEXT] = "text", [IDS_BIN] = "bin", [IDS_MEGATRON] = "megatron",
		[IDS_LLMC] = "llmc", [IDS_NPY] = "npy", [IDS_RAW] = "raw",
		[IDS_RAW16] = "raw16", [IDS_RAW32] = "raw32",
	};

	for (size_t i = IDS_TEXT; i < ARRAY_SIZE(names); i++)
		if (!strcmp(arg, names[i]))
			return i;
	usage_error("--format is text, bin, megatron, llmc, npy, raw, raw16 or raw32, not '%s'", arg);
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		{ "vocab",	  required_argument, NULL, 'V' },
		{ "format",	  required_argument, NULL, 'F' },
		{ "skip-special", no_argument,	     NULL, 'S' },
		{ "output",	  required_argument, NULL, 'o' },
		{ "help",	  no_argument,	     NULL, 'h' },
		{}
	};
	struct decode_args args = { .flags = BPE_DECODE_BYTES };
	static struct output out;
	struct input in;
	int opt;

	while ((opt = next_option(argc, argv, ":ho:", options)) != -1) {
		if (opt == 'V')
			args.vocab = optarg;
		else if (opt == 'F')
			args.format = parse_ids_format(optarg);
		else if (opt == 'S')
			args.flags |= BPE_DECODE_SKIP_SPECIAL;
		else
			args.output = optarg;
	}
	if (!args.vocab)
		usage_error("decode needs --vocab");
	args.input = operand(argc, argv);
	if (input_open(&in, args.input) || output_open(&out, args.output, &in, 1, args.vocab))
		return EXIT_FAILURE;
	return output_close(&out, decode(&args, &in, &out));
}

const struct command decode_command = {
	.name = "decode",
	.summary = "turn token ids back into text",
	.help = help,
	.run = run,
};
