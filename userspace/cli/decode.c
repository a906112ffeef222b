// SPDX-License-Identifier: MIT
/* bpe decode */
#include <bpe/bpe.h>

#include "cli.h"

static const char help[] =
"Usage: bpe decode --vocab FILE [OPTION...] [FILE]\n"
"Turn the token ids in FILE, or standard input, back into text.\n"
"\n"
"      --vocab FILE     the model's tokenizer.json\n"
"      --format FORMAT  text: decimal ids between white space, or a list: [1, 2]\n"
"                       bin: as written by 'bpe encode --format bin'\n"
"                       (default: whichever the input is)\n"
"  -o, --output OUT     write to OUT, which appears only when complete\n"
"  -h, --help           show this help\n"
"\n"
"Special tokens, BOS too, come out as their text.\n"
"\n"
"Example:\n"
"  echo 15496 11 995 | bpe decode --vocab tokenizer.json\n";

struct decoder {
	struct bpe_context *ctx;
	struct output *out;
};

static int decode_id(void *arg, uint32_t id)
{
	const struct decoder *decoder = arg;
	const char *bytes;
	size_t len;

	if (bpe_token_bytes(decoder->ctx, id, &bytes, &len))
		return ID_UNKNOWN;
	return output_write(decoder->out, bytes, len);
}

static int decode(const char *vocab, enum format format, const struct input *in, struct output *out)
{
	const struct bpe_options options = { .size = sizeof(options), .vocab = vocab };
	struct decoder decoder = { .out = out };
	int status;

	if (bpe_open(&options, &decoder.ctx))
		return failure("%s", bpe_error_message());
	status = read_ids(in, format, decode_id, &decoder);
	bpe_close(decoder.ctx);
	return status;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		{ "vocab",  required_argument, NULL, 'V' },
		{ "format", required_argument, NULL, 'F' },
		{ "output", required_argument, NULL, 'o' },
		{ "help",   no_argument,       NULL, 'h' },
		{}
	};
	const char *vocab = NULL, *output = NULL;
	enum format format = FORMAT_DETECT;
	static struct output out;
	struct input in;
	int opt;

	while ((opt = next_option(argc, argv, ":ho:", options)) != -1) {
		if (opt == 'V')
			vocab = optarg;
		else if (opt == 'F')
			format = parse_format(optarg);
		else
			output = optarg;
	}
	if (!vocab)
		usage_error("decode needs --vocab");
	if (input_open(&in, operand(argc, argv)) || output_open(&out, output, &in, vocab))
		return EXIT_FAILURE;
	return output_close(&out, decode(vocab, format, &in, &out));
}

const struct command decode_command = {
	.name = "decode",
	.summary = "turn token ids back into text",
	.help = help,
	.run = run,
};
