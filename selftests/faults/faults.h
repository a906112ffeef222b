/* SPDX-License-Identifier: MIT */
/*
 * For tests that make the device slow or faulty, or fill the file system.  They
 * run only under selftests/vm/run, which relays the link and injects faults on order.
 */
#ifndef BPE_SELFTESTS_FAULTS_H
#define BPE_SELFTESTS_FAULTS_H

#include "../kmod/util.h"

/* Long enough for anything that the pin does not stop to get well under way. */
#define GRACE_MS	200

#define REQUIRE_RUNNER(form) do {					\
	if (!getenv("BPE_TEST_CONTROL"))				\
		SKIP(return, "needs selftests/vm/run");			\
	/* A test that timed out has had no teardown. */		\
	undo_faults();							\
	REQUIRE(form);							\
} while (0)

/* control.c */

uint64_t now_ms(void);
/* Gives the runner an order, and returns its answer. */
uint64_t order(const char *words);
void await_held(uint64_t nr_commands);
void await_held_fetches(uint64_t nr_fetches);
/* Waits until that many commands wait in the module for their turn. */
void await_waiting(uint64_t nr_commands);
/* Waits until the driver has noticed that only so many paths are left. */
void await_live_paths(unsigned int nr);
/* Waits until the process sleeps on a lock. */
void await_blocked(pid_t pid);
/* Waits until that many requests are in flight. */
void await_requests(uint64_t nr);
/* Waits until that many requests keep their pins for a fence. */
void await_fences(uint64_t nr);
/* Waits until the module has no request in flight, and so no pin. */
void await_idle(void);
/* Has the runner undo every fault, without waiting for the effects. */
void undo_faults(void);
/* Undoes every fault, and waits until all paths are live and the module is idle. */
void restore_device(void);
unsigned int nr_paths(void);

/* task.c */

/* Whether the child ended within @ms.  It is not reaped. */
bool ends_within(pid_t pid, unsigned int ms);
/* Waits for the child, and says whether it exited with 0. */
bool succeeds(pid_t pid);
/* A child that runs @fn and exits with 0 if that returns 0. */
pid_t spawn(int (*fn)(void *arg), void *arg);

/* A job that runs in a child. */
struct task {
	pid_t pid;
	struct job *job;
	struct task_answer *answer;
};

/* A job whose files are clean and whose output is prepared and full of 'o'. */
void prepared_job_init(struct job *job, size_t len, unsigned int seed);
struct task task_start(struct job *job, uid_t uid);
/* Gives the order @hold, starts the job, and returns once the link holds a command of it back. */
struct task task_start_until(struct job *job, uid_t uid, const char *hold);
/* The same for the command that writes its output. */
struct task task_start_held(struct job *job);
/* The same for a job whose ids go to memory, of which the link holds back the Stage. */
struct task task_start_staged(struct job *job, uid_t uid);
/* Returns what job_run() returned in the child, and updates the job's args. */
int task_finish(struct task task);

/* space.c */

/* Takes all free space but @slack bytes, until the returned file is truncated or closed. */
int take_free_space(size_t slack);

/* Someone else's file, which gets whatever blocks are free. */
struct bystander {
	int fd;
	size_t size;
};

#define BYSTANDER_BYTE	0xb7

void bystander_grow(struct bystander *bystander, size_t most);
/* Checks the file as the device has it, bypassing the page cache. */
bool bystander_is_intact(const struct bystander *bystander);
/* Whether a bystander's bytes show in this file. */
bool shows_bystander(int fd);

/* racers.c */

/* What a racer works on.  @donor is as large as @fd, and @data is what @fd holds. */
struct victim {
	int fd, donor;
	void *data;
	size_t size;
};

struct victim victim_of(int fd);
/* Leaves a file that shares nothing, but whose next writes XFS sends to other blocks. */
void preallocate_cow(const struct victim *victim);
/* Each takes a struct victim, and returns 0 or sets errno. */
int racer_truncate(void *arg);
int racer_punch(void *arg);
int racer_collapse(void *arg);
int racer_clone_into(void *arg);
int racer_swap_extents(void *arg);
int racer_mmap_write(void *arg);
int racer_direct_write(void *arg);
int racer_gup_write(void *arg);
int racer_atomic_write(void *arg);

#endif /* BPE_SELFTESTS_FAULTS_H */
