// SPDX-License-Identifier: MIT
/* bpe compile */
#include <unistd.h>

#include <bpe/bpe.h>

#include "cli.h"

static const char help[] =
"Usage: bpe compile --vocab V -o OUT\n"
"Save a vocabulary in a form that loads in milliseconds.\n"
"\n"
"      --vocab V     a vocabulary file, a cached org/model, or a model's\n"
"                    folder\n"
"  -o, --output OUT  write to OUT, which appears only when complete\n"
"  -h, --help        show this help\n"
"\n"
"OUT can be given to any --vocab, and gives the same ids as V.  It works without\n"
"V, but is refused once V has changed.\n"
"\n"
"Example:\n"
"  bpe compile --vocab tokenizer.json -o llama3.bpe\n";

static int compile(const char *vocab, struct output *out)
{
	size_t size;
	void *data;
	int status;

	if (isatty(out->fd))
		return failure("a compiled vocabulary is not text; name a file with -o");
	if (bpe_compile(vocab, out->final, &data, &size))
		return failure("%s", bpe_error_message());
	status = output_write(out, data, size);
	bpe_free(data);
	return status;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		{ "vocab",  required_argument, NULL, 'V' },
		{ "output", required_argument, NULL, 'o' },
		{ "help",   no_argument,       NULL, 'h' },
		{}
	};
	const char *vocab = NULL, *output = NULL;
	static struct output out;
	int opt;

	while ((opt = next_option(argc, argv, ":ho:", options)) != -1) {
		if (opt == 'V')
			vocab = optarg;
		else
			output = optarg;
	}
	if (!vocab || !output)
		usage_error("compile needs --vocab and -o");
	if (optind < argc)
		usage_error("unexpected argument '%s'", argv[optind]);
	if (output_open(&out, output, NULL, 0, vocab))
		return EXIT_FAILURE;
	return output_close(&out, compile(vocab, &out));
}

const struct command compile_command = {
	.name = "compile",
	.summary = "save a vocabulary in a form that loads quickly",
	.help = help,
	.run = run,
};
