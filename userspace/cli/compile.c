// SPDX-License-Identifier: MIT
/* bpe compile */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include <bpe/bpe.h>

#include "cli.h"

static const char help[] =
"Usage: bpe compile --vocab V [--sample FILE] -o OUT\n"
"Save a vocabulary in a form that loads in milliseconds.\n"
"\n"
"      --vocab V     a vocabulary file, a cached org/model, or a model's\n"
"                    folder\n"
"      --sample FILE store the words of this text, so that a new process\n"
"                    tokenizes similar text faster; a few MB are enough\n"
"  -o, --output OUT  write to OUT, which appears only when complete\n"
"  -h, --help        show this help\n"
"\n"
"OUT can be given to any --vocab, and gives the same ids as V.  It works without\n"
"V, but is refused once V has changed.  Words of the sample can be read in OUT.\n"
"\n"
"Example:\n"
"  bpe compile --vocab tokenizer.json -o llama3.bpe\n";

static int compile(const char *vocab, const char *sample, size_t sample_len, struct output *out)
{
	size_t size;
	void *data;
	int status;

	if (isatty(out->fd))
		return failure("a compiled vocabulary is not text; name a file with -o");
	if (bpe_compile_with_sample(vocab, out->final, sample, sample_len, &data, &size))
		return failure("%s", bpe_error_message());
	status = output_write(out, data, size);
	bpe_free(data);
	return status;
}

static int compile_with_sample(const char *vocab, const struct input *in, struct output *out)
{
	char *text = NULL;
	ssize_t len = input_read_all(in->fd, BPE_MAX_SAMPLE, &text);
	int status;

	if (len == -EFBIG) {
		status = failure("%s: the sample is over %d MiB; a few megabytes are enough",
				 in->name, BPE_MAX_SAMPLE >> 20);
	} else if (len < 0) {
		status = failure("%s: %s", in->name, strerror((int)-len));
	} else if (!len) {
		status = failure("%s: the sample is empty", in->name);
	} else if (memchr(text, 0, len)) {
		status = failure("%s: the sample is not plain UTF-8 text, since it has a NUL byte; unpack or convert it first",
				 in->name);
	} else {
		status = compile(vocab, text, len, out);
	}
	free(text);
	return status;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		{ "vocab",  required_argument, NULL, 'V' },
		{ "sample", required_argument, NULL, 's' },
		{ "output", required_argument, NULL, 'o' },
		{ "help",   no_argument,       NULL, 'h' },
		{}
	};
	const char *vocab = NULL, *sample = NULL, *output = NULL;
	static struct output out;
	struct input in = {};
	int opt;

	while ((opt = next_option(argc, argv, ":ho:", options)) != -1) {
		if (opt == 'V')
			vocab = optarg;
		else if (opt == 's')
			sample = optarg;
		else
			output = optarg;
	}
	if (!vocab || !output)
		usage_error("compile needs --vocab and -o");
	if (optind < argc)
		usage_error("unexpected argument '%s'", argv[optind]);
	if ((sample && input_open(&in, sample)) || output_open(&out, output, &in, !!sample, vocab))
		return EXIT_FAILURE;
	return output_close(&out, sample ? compile_with_sample(vocab, &in, &out) :
					   compile(vocab, NULL, 0, &out));
}

const struct command compile_command = {
	.name = "compile",
	.summary = "save a vocabulary in a form that loads quickly",
	.help = help,
	.run = run,
};
