// SPDX-License-Identifier: MIT
/* bpe-target: an NVMe/TCP target that implements Tokenize. */
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include "target/base/log.h"
#include "target/nvmet/nvmet.h"
#include "target/tcp/server.h"

/* Called before any thread starts, so that all inherit the mask and no call is interrupted. */
static int open_signals(void)
{
	sigset_t signals;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	/* If this were ignored, an ended decoder's process id could be reused before its kill(). */
	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return signalfd(-1, &signals, SFD_CLOEXEC);
}

/* A connection takes two file descriptors, and the usual soft limit is 1,024. */
static void raise_file_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

/* By default, malloc() would let each worker keep tens of megabytes that it once needed. */
static void bound_idle_memory(void)
{
	mallopt(M_MMAP_THRESHOLD, 2 * MiB);
	mallopt(M_TRIM_THRESHOLD, 8 * MiB);
}

static int run_beside_nvmet(struct target *target, int signal_fd)
{
	struct nvmet nvmet;
	int err = nvmet_start(&nvmet, target) ?: server_run(target, signal_fd);

	nvmet_stop(&nvmet);
	return err;
}

int main(int argc, char **argv)
{
	static struct options options;
	static struct target target;
	int signal_fd, err;

	options_parse(argc, argv, &options);
	if (options.print_uuid)
		return volumes_print_uuids(&options.volumes) ? EXIT_FAILURE : EXIT_SUCCESS;
	raise_file_limit();
	bound_idle_memory();
	signal_fd = open_signals();
	if (signal_fd < 0) {
		log_line("cannot catch signals: %m");
		return EXIT_FAILURE;
	}
	if (target_start(&target, &options))
		return EXIT_FAILURE;
	if (options.beside_nvmet)
		err = run_beside_nvmet(&target, signal_fd);
	else
		err = server_run(&target, signal_fd);
	return target_stop(&target) || err ? EXIT_FAILURE : EXIT_SUCCESS;
}
