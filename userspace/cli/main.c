// SPDX-License-Identifier: MIT
/* The bpe command: finds the subcommand and runs it. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <bpe/bpe.h>

#include "cli.h"

static const struct command *const commands[] = {
	&encode_command, &prompt_command, &decode_command, &corpus_command, &compile_command,
	&doctor_command, &attach_command, &detach_command, &unfence_command, &stats_command,
};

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

/* If a standard stream is closed, a file opened later could get its fd and then our messages. */
static void reserve_standard_fds(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 &&
		    open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) != fd)
			exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
	reserve_standard_fds();
	/* With these ignored, write() fails instead, and an unfinished output can be removed. */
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
		current_command = find_command(argv[1]);
		return flush_stdout(current_command->run(argc - 1, argv + 1));
	}
	return flush_stdout(EXIT_SUCCESS);
}
