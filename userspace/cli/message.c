// SPDX-License-Identifier: MIT
/* Error messages, and the exit status that goes with each. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "cli.h"

const struct command *current_command;

static void report(const char *fmt, va_list args)
{
	fputs("bpe: ", stderr);
	vfprintf(stderr, fmt, args);
	fputc('\n', stderr);
}

int failure(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	report(fmt, args);
	va_end(args);
	return EXIT_FAILURE;
}

/* EPIPE gets no message: it only means that a reader, such as head, has read enough. */
int errno_failure(const char *name)
{
	return errno == EPIPE ? EXIT_FAILURE : failure("%s: %s", name, strerror(errno));
}

void usage_error(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	report(fmt, args);
	va_end(args);
	if (current_command)
		fprintf(stderr, "Try 'bpe %s --help'.\n", current_command->name);
	else
		fputs("Try 'bpe --help'.\n", stderr);
	exit(EXIT_USAGE);
}

int flush_stdout(int status)
{
	return fflush(stdout) || ferror(stdout) ? errno_failure("standard output") : status;
}
