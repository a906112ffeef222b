/* SPDX-License-Identifier: MIT */
/*
 * A pool of threads that start tasks in the order in which they were added.
 *
 * Threads are started or woken as they are needed, the lowest number first, so that light
 * work stays with the threads whose caches are warm.  To take results in order, the owner
 * waits for its oldest task with tok_task_wait().  A task that nobody waits for
 * need not call tok_task_done(), and may be freed by its own function.
 */
#ifndef BPE_TOKENIZER_WORKERS_H
#define BPE_TOKENIZER_WORKERS_H

#include <pthread.h>
#include <sys/queue.h>

#include "tokenizer.h"

#define TOK_MAX_THREADS	256
/* If the owner works too, a thread ends once it has had no task for this long. */
#define TOK_IDLE_MS	1000

enum tok_task_state {
	TOK_TASK_BUSY,		/* It is waiting for a thread, or running. */
	TOK_TASK_PAUSED,
	TOK_TASK_DONE,
};

/* @worker is 0 on the owner's thread, and from 1 on for the pool's threads. */
struct tok_task {
	void (*run)(struct tok_task *task, unsigned int worker);
	TAILQ_ENTRY(tok_task) link;
	_Atomic enum tok_task_state state;
};

TAILQ_HEAD(tok_task_list, tok_task);

enum tok_worker_state {
	TOK_WORKER_NONE,
	TOK_WORKER_CALLED,	/* It has been started or woken, and will look for a task. */
	TOK_WORKER_RUNNING,
	TOK_WORKER_ASLEEP,
	TOK_WORKER_ENDED,	/* It has yet to be joined. */
};

struct tok_worker {
	struct tok_workers *pool;	/* NULL if there is no thread to join */
	pthread_t thread;
	pthread_cond_t called;
	enum tok_worker_state state;
};

/* The members are private to workers.c.  @lock covers them, and changes to a task's state. */
struct tok_workers {
	pthread_mutex_t lock;
	pthread_cond_t task_changed, task_resumed;
	struct tok_task_list waiting;
	bool owner_works;
	_Atomic bool halted;
	unsigned int nr_waiting, max_threads;
	struct tok_worker threads[TOK_MAX_THREADS];
};

/* The new thread blocks every signal, since those are for the application's own threads. */
int tok_thread_start(pthread_t *thread, void *(*fn)(void *arg), void *arg);

/* With @owner_works, tok_task_wait() runs tasks too, and a single task starts no thread. */
void tok_workers_init(struct tok_workers *pool, unsigned int max_threads, bool owner_works);
/* For a pool that has no task.  The threads over the limit sleep, and get no task. */
void tok_workers_limit(struct tok_workers *pool, unsigned int max_threads);
/* Starts a thread before there is a task for it, so that tok_workers_add() cannot fail. */
int tok_workers_start(struct tok_workers *pool);
/* Fails only if no thread could run @task, and none can be started. */
int tok_workers_add(struct tok_workers *pool, struct tok_task *task);
/* Moves to @list the tasks that have not started and that @match accepts. */
void tok_workers_withdraw(struct tok_workers *pool,
			  bool (*match)(struct tok_task *task, const void *arg), const void *arg,
			  struct tok_task_list *list);
/* No further task starts, and the pool's poll fails with -ECANCELED from now on. */
void tok_workers_halt(struct tok_workers *pool);
struct tok_poll tok_workers_poll(struct tok_workers *pool);
/* Halts the pool, and waits for the tasks that are running. */
void tok_workers_close(struct tok_workers *pool);

/* For a task's own function.  Pausing fails with -ECANCELED if the pool is halted meanwhile. */
void tok_task_done(struct tok_workers *pool, struct tok_task *task);
int tok_task_pause(struct tok_workers *pool, struct tok_task *task);

/* For the owner.  Waiting returns after one task of its own, or after about TOK_POLL_MS. */
enum tok_task_state tok_task_wait(struct tok_workers *pool, const struct tok_task *task);
void tok_task_resume(struct tok_workers *pool, struct tok_task *task);

#endif /* BPE_TOKENIZER_WORKERS_H */
