// SPDX-License-Identifier: MIT
/* The bpe command: dispatch, messages and argument parsing. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <bpe/bpe.h>

#include "cli.h"

static const struct command *const commands[] = {
	&encode_command, &decode_command, &corpus_command, &compile_command, &doctor_command,
	&attach_command, &detach_command, &stats_command,
};

static const struct command *current;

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

/* A reader that has seen enough, such as head, needs no message. */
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
	if (current)
		fprintf(stderr, "Try 'bpe %s --help'.\n", current->name);
	else
		fputs("Try 'bpe --help'.\n", stderr);
	exit(EXIT_USAGE);
}

static int flush_stdout(int status)
{
	return fflush(stdout) || ferror(stdout) ? errno_failure("standard output") : status;
}

/* getopt_long() that deals with -h and with mistakes.  @shorts begins with ":h". */
int next_option(int argc, char **argv, const char *shorts, const struct option *longs)
{
	int opt = getopt_long(argc, argv, shorts, longs, NULL);

	if (opt == 'h') {
		fputs(current->help, stdout);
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

/* The one argument after the options, or NULL. */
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

static void print_help(void)
{
	puts("Usage: bpe COMMAND [OPTION...] [ARGUMENT]\n"
	     "Tokenize text on the NVMe device that stores it, or on the host.\n");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		printf("  %-8s %s\n", commands[i]->name, commands[i]->summary);
	puts("\nExample: bpe encode --vocab tokenizer.json book.txt\n"
	     "'bpe COMMAND --help' lists a command's options, and 'bpe --version' the version.\n"
	     "Exit status: 0, 1 for a failure, 2 for wrong usage.");
}

static const struct command *find_command(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(name, commands[i]->name))
			return commands[i];
	usage_error("unknown command '%s'", name);
}

/* Keeps a file from taking a closed standard stream's number, and with it the messages. */
static void plug_closed_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 &&
		    open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) != fd)
			exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
	plug_closed_streams();
	/* As errors from write(), these let an unfinished output be removed. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);

	if (argc < 2)
		usage_error("name a command, such as encode or decode");
	if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V")) {
		printf("bpe %s\n", bpe_version());
	} else if (!strcmp(argv[1], "help") && argc > 2) {
		fputs(find_command(argv[2])->help, stdout);
	} else if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") ||
		   !strcmp(argv[1], "help")) {
		print_help();
	} else {
		current = find_command(argv[1]);
		return flush_stdout(current->run(argc - 1, argv + 1));
	}
	return flush_stdout(EXIT_SUCCESS);
}
