// SPDX-License-Identifier: MIT
/*
 * Tries what a decoder must not do, before and after closing bpe-decoder's sandbox, and writes
 * the errno of each try to the channel.  The argument is a file of the test's own.
 */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "target/base/util.h"
#include "target/decoder/channel.h"
#include "target/decoder/sandbox.h"

static void report(const char *what, bool failed)
{
	char line[64];
	int len = snprintf(line, sizeof(line), "%s %d\n", what, failed ? errno : 0);

	if (write(CHANNEL_FD, line, len) != len)
		_exit(EXIT_FAILURE);
}

static bool cannot_map(size_t size, int protection)
{
	return mmap(NULL, size, protection, MAP_SHARED | MAP_ANONYMOUS, -1, 0) == MAP_FAILED;
}

static bool cannot_fork(void)
{
	pid_t child = fork();

	if (!child)
		_exit(EXIT_SUCCESS);
	return child < 0;
}

static void try_all(const char *path, int open_file)
{
	char byte = 0;
	const struct iovec own = { &byte, 1 };
	struct rlimit limit;

	report("socket", socket(AF_INET, SOCK_STREAM, 0) < 0);
	report("open", open(path, O_RDONLY) < 0);
	report("stat", stat(path, &(struct stat){ 0 }));
	report("read", read(open_file, &byte, 1) < 0);
	report("signal", kill(getpid(), 0));
	report("peek", process_vm_readv(getpid(), &own, 1, &own, 1, 0) < 0);
	report("fork", cannot_fork());
	report("limit", getrlimit(RLIMIT_AS, &limit) || setrlimit(RLIMIT_AS, &limit));
	report("code", cannot_map(MiB, PROT_READ | PROT_EXEC));
	report("little", cannot_map(MiB, PROT_READ | PROT_WRITE));
	report("much", cannot_map(128 * MiB, PROT_READ | PROT_WRITE));
}

int main(int argc, char **argv)
{
	int open_file = argc == 2 ? open(argv[1], O_RDONLY) : -1;

	if (open_file < 0)
		return EXIT_FAILURE;
	try_all(argv[1], open_file);
	if (sandbox_close(64 * MiB))
		return EXIT_FAILURE;
	try_all(argv[1], open_file);
	_exit(EXIT_SUCCESS);
}
