// SPDX-License-Identifier: MIT
/* bpe decode */
#include <errno.h>

#include <bpe/bpe.h>

#include "cli.h"

static const char help[] =
"Usage: bpe decode --vocab V [OPTION...] [FILE]\n"
"Turn the token ids in FILE, or standard input, back into text.\n"
"\n"
"      --vocab V        a tokenizer.json, GGUF or .tiktoken file, or a model's\n"
"                       folder\n"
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
	struct bpe_decoder *state;
	struct output *out;
};

static int decode_id(void *arg, uint32_t id)
{
	const struct decoder *decoder = arg;
	const char *bytes;
	size_t len;
	int err;

	err = bpe_decoder_next(decoder->state, id, &bytes, &len);
	if (err)
		return err == -ERANGE ? ID_UNKNOWN : failure("%s", bpe_error_message());
	return output_write(decoder->out, bytes, len);
}

static int decode(const char *vocab, enum format format, const struct input *in, struct output *out)
{
	const struct bpe_options options = { .size = sizeof(options), .vocab = vocab };
	struct decoder decoder = { .out = out };
	struct bpe_context *ctx;
	int status;

	if (bpe_open(&options, &ctx) || bpe_decoder_open(ctx, BPE_DECODE_BYTES, &decoder.state))
		status = failure("%s", bpe_error_message());
	else
		status = read_ids(in, format, decode_id, &decoder);
	bpe_decoder_close(decoder.state);
	bpe_close(ctx);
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
	if (input_open(&in, operand(argc, argv)) || output_open(&out, output, &in, 1, vocab))
		return EXIT_FAILURE;
	return output_close(&out, decode(vocab, format, &in, &out));
}

const struct command decode_command = {
	.name = "decode",
	.summary = "turn token ids back into text",
	.help = help,
	.run = run,
};
