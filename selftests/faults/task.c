// SPDX-License-Identifier: MIT
/* Requests and racers that run beside the test. */
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "../kmod/prompt.h"
#include "faults.h"

struct task_answer {
	struct job job;
	uid_t uid;
	int err;
};

bool ends_within(pid_t pid, unsigned int ms)
{
	struct pollfd child = { .fd = pidfd_open(pid, 0), .events = POLLIN };
	int ready;

	must(child.fd >= 0);
	ready = poll(&child, 1, ms);
	close(child.fd);
	return ready == 1;
}

bool succeeds(pid_t pid)
{
	int status;

	must(waitpid(pid, &status, 0) == pid);
	return !status;
}

pid_t spawn(int (*fn)(void *arg), void *arg)
{
	pid_t pid = fork();

	must(pid >= 0);
	if (!pid) {
		must(!fn(arg));
		_exit(0);
	}
	return pid;
}

void prepared_job_init(struct job *job, size_t len, unsigned int seed)
{
	job_init(job, len, seed);
	job->args.out_len = (3 * len + 8 * KIB) & ~(4 * KIB - 1);
	fill(job->out, 'o', job->args.out_len, 0);
	must(!fsync(job->in) && !fsync(job->out));
}

static int task_main(void *arg)
{
	struct task_answer *answer = arg;

	if (answer->uid)
		become(answer->uid);
	answer->err = job_run(&answer->job);
	return 0;
}

struct task task_start(struct job *job, uid_t uid)
{
	struct task_answer *answer = mmap(NULL, sizeof(*answer), PROT_READ | PROT_WRITE,
					  MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	must(answer != MAP_FAILED);
	*answer = (struct task_answer){ .job = *job, .uid = uid };
	return (struct task){ .pid = spawn(task_main, answer), .job = job, .answer = answer };
}

struct task task_start_until(struct job *job, uid_t uid, const char *hold)
{
	uint64_t before = order("held");
	struct task task;

	order(hold);
	task = task_start(job, uid);
	await_held(before + 1);
	return task;
}

struct task task_start_held(struct job *job)
{
	return task_start_until(job, 0, "hold");
}

struct task task_start_staged(struct job *job, uid_t uid)
{
	wipe_memory(job);
	return task_start_until(job, uid, "hold-stages");
}

int task_finish(struct task task)
{
	int err;

	must(ends_within(task.pid, MAX_WAIT_MS) && succeeds(task.pid));
	task.job->args = task.answer->job.args;
	err = task.answer->err;
	munmap(task.answer, sizeof(*task.answer));
	return err;
}
