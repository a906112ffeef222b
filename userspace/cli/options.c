// SPDX-License-Identifier: MIT
/* Option parsing that several commands share. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "cli.h"

/* Like getopt_long(), but handles -h and usage errors itself.  @shorts must begin with ":h". */
int next_option(int argc, char **argv, const char *shorts, const struct option *longs)
{
	int opt = getopt_long(argc, argv, shorts, longs, NULL);

	if (opt == 'h') {
		fputs(current_command->help, stdout);
		exit(flush_stdout(EXIT_SUCCESS));
	}
	if (opt == ':')
		usage_error("%s needs a value", argv[optind - 1]);
	if (opt == '?' && optopt && strncmp(argv[optind - 1], "--", 2))
		usage_error("unknown option -%c", optopt);
	if (opt == '?')
		usage_error("unknown option %s", argv[optind - 1]);
	return opt;
}

/* Returns the single argument after the options, or NULL if there is none. */
const char *operand(int argc, char **argv)
{
	if (argc - optind > 1)
		usage_error("unexpected argument '%s'", argv[optind + 1]);
	return argv[optind];
}

enum format parse_format(const char *arg)
{
	if (!strcmp(arg, "text"))
		return FORMAT_TEXT;
	if (!strcmp(arg, "bin"))
		return FORMAT_BIN;
	usage_error("--format is text or bin, not '%s'", arg);
}

static const char *const backends[] = {
	[BPE_BACKEND_AUTO] = "auto",
	[BPE_BACKEND_DEVICE] = "device",
	[BPE_BACKEND_HOST] = "host",
};

const char *backend_name(enum bpe_backend backend)
{
	return backends[backend];
}

enum bpe_backend parse_backend(const char *arg)
{
	for (size_t i = 0; i < ARRAY_SIZE(backends); i++)
		if (!strcmp(arg, backends[i]))
			return i;
	usage_error("--backend is auto, device or host, not '%s'", arg);
}

/* Parses a leading number of at most @max.  Returns the rest of @arg, or NULL on error. */
const char *parse_number(const char *arg, uint64_t max, uint64_t *value)
{
	char *end;

	if (*arg < '0' || *arg > '9')
		return NULL;
	errno = 0;
	*value = strtoull(arg, &end, 10);
	return errno || *value > max ? NULL : end;
}

uint32_t parse_threads(const char *arg)
{
	uint64_t nr;
	const char *end = parse_number(arg, UINT32_MAX, &nr);

	if (!end || *end || !nr)
		usage_error("-j takes a number of threads, 1 or more, not '%s'", arg);
	return nr;
}
