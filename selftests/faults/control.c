// SPDX-License-Identifier: MIT
/* Orders to the VM runner, and waiting for their effects. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "faults.h"

#define await(condition) do {						\
	uint64_t give_up_ = now_ms() + MAX_WAIT_MS;			\
									\
	while (!(condition)) {						\
		if (now_ms() > give_up_)				\
			die(__FILE__, __LINE__, #condition);		\
		usleep(5000);						\
	}								\
} while (0)

uint64_t now_ms(void)
{
	struct timespec now;

	must(!clock_gettime(CLOCK_MONOTONIC, &now));
	return now.tv_sec * 1000ULL + now.tv_nsec / 1000000;
}

uint64_t order(const char *words)
{
	const char *dir = getenv("BPE_TEST_CONTROL");
	char draft[256], path[256];
	uint64_t answer;
	int fd;

	snprintf(draft, sizeof(draft), "%s/order.new", dir);
	snprintf(path, sizeof(path), "%s/order", dir);
	fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	must(fd >= 0 && dprintf(fd, "%s\n", words) > 0 && !close(fd) && !rename(draft, path));

	snprintf(path, sizeof(path), "%s/answer", dir);
	await(!access(path, F_OK));
	answer = read_number(path);
	must(!unlink(path));
	return answer;
}

void await_held(uint64_t nr_commands)
{
	await(order("held") == nr_commands);
}

void await_held_fetches(uint64_t nr_fetches)
{
	await(order("held-first-fetches") == nr_fetches);
}

void await_waiting(uint64_t nr_commands)
{
	await(module_counter("stats/waiting_commands") == nr_commands);
}

void await_requests(uint64_t nr)
{
	await(module_counter("stats/in_flight") == nr);
}

void await_fences(uint64_t nr)
{
	await(module_counter("stats/waiting_fences") == nr);
}

void await_idle(void)
{
	await_requests(0);
}

static bool file_begins(const char *dir, const char *name, const char *text)
{
	char path[256];
	bool same;
	int fd;

	snprintf(path, sizeof(path), "%s/%s", dir, name);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	same = holds(fd, text, strlen(text), 0);
	close(fd);
	return same;
}

static bool is_blocked(pid_t pid)
{
	char path[32], stat[256] = "";
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	must(fd >= 0 && read(fd, stat, sizeof(stat) - 1) > 0 && !close(fd));
	return strstr(stat, ") D ");
}

void await_blocked(pid_t pid)
{
	await(is_blocked(pid) && !usleep(GRACE_MS * 1000) && is_blocked(pid));
}

/* The controllers whose state begins with @state, and whose path leads through the runner. */
static unsigned int count_paths(const char *state)
{
	unsigned int nr = 0;
	glob_t found;

	must(!glob("/sys/class/nvme/nvme*", 0, NULL, &found));
	for (size_t i = 0; i < found.gl_pathc; i++)
		nr += file_begins(found.gl_pathv[i], "address", "traddr=10.0.2.") &&
		      file_begins(found.gl_pathv[i], "state", state);
	globfree(&found);
	return nr;
}

unsigned int nr_paths(void)
{
	return count_paths("");
}

/* While a controller is resetting, the driver may still send a command down it. */
void await_live_paths(unsigned int nr)
{
	await(count_paths("live") == nr && !count_paths("resetting"));
}

void undo_faults(void)
{
	order("restore");
}

void restore_device(void)
{
	undo_faults();
	await_live_paths(nr_paths());
	await_idle();
}
