// SPDX-License-Identifier: MIT
#include <signal.h>
#include <time.h>

#include "util.h"
#include "tokenizer/workers.h"

#define NSEC_PER_MSEC	1000000L
#define NSEC_PER_SEC	1000000000L

int tok_thread_start(pthread_t *thread, void *(*fn)(void *arg), void *arg)
{
	sigset_t all, old;
	int err;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	err = pthread_create(thread, NULL, fn, arg);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return -err;
}

void tok_workers_init(struct tok_workers *pool, unsigned int max_threads, bool owner_works)
{
	*pool = (struct tok_workers){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.task_added = PTHREAD_COND_INITIALIZER,
		.task_changed = PTHREAD_COND_INITIALIZER,
		.task_resumed = PTHREAD_COND_INITIALIZER,
		.owner_works = owner_works,
		.max_threads = min_size(max_threads, TOK_MAX_THREADS),
	};
	TAILQ_INIT(&pool->waiting);
}

static void unlink_task(struct tok_workers *pool, struct tok_task *task)
{
	TAILQ_REMOVE(&pool->waiting, task, link);
	pool->nr_waiting--;
}

/* Runs the oldest task that is waiting, and drops the lock meanwhile. */
static void run_next(struct tok_workers *pool, unsigned int worker)
{
	struct tok_task *task = TAILQ_FIRST(&pool->waiting);

	unlink_task(pool, task);
	pthread_mutex_unlock(&pool->lock);
	task->run(task, worker);
	pthread_mutex_lock(&pool->lock);
}

static void *worker_main(void *arg)
{
	struct tok_workers *pool = arg;
	unsigned int worker;

	pthread_mutex_lock(&pool->lock);
	worker = ++pool->nr_numbered;
	while (!pool->halted) {
		if (!pool->nr_waiting) {
			pthread_cond_wait(&pool->task_added, &pool->lock);
			continue;
		}
		pool->nr_idle--;
		run_next(pool, worker);
		pool->nr_idle++;
	}
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

static int add_thread(struct tok_workers *pool)
{
	int err = tok_thread_start(&pool->threads[pool->nr_threads], worker_main, pool);

	pool->nr_threads += !err;
	pool->nr_idle += !err;
	return err;
}

int tok_workers_start(struct tok_workers *pool)
{
	int err;

	pthread_mutex_lock(&pool->lock);
	err = add_thread(pool);
	pthread_mutex_unlock(&pool->lock);
	return err;
}

int tok_workers_add(struct tok_workers *pool, struct tok_task *task)
{
	int err = 0;

	pthread_mutex_lock(&pool->lock);
	if (!pool->halted && pool->nr_waiting >= pool->nr_idle + pool->owner_works &&
	    pool->nr_threads < pool->max_threads)
		err = add_thread(pool);
	/* If no further thread can be started, those that exist do the work. */
	if (!err || pool->nr_threads || pool->owner_works) {
		task->state = TOK_TASK_BUSY;
		TAILQ_INSERT_TAIL(&pool->waiting, task, link);
		pool->nr_waiting++;
		pthread_cond_signal(&pool->task_added);
		err = 0;
	}
	pthread_mutex_unlock(&pool->lock);
	return err;
}

void tok_workers_withdraw(struct tok_workers *pool,
			  bool (*match)(struct tok_task *task, const void *arg), const void *arg,
			  struct tok_task_list *list)
{
	struct tok_task *next;

	pthread_mutex_lock(&pool->lock);
	for (struct tok_task *task = TAILQ_FIRST(&pool->waiting); task; task = next) {
		next = TAILQ_NEXT(task, link);
		if (!match(task, arg))
			continue;
		unlink_task(pool, task);
		TAILQ_INSERT_TAIL(list, task, link);
	}
	pthread_mutex_unlock(&pool->lock);
}

void tok_workers_halt(struct tok_workers *pool)
{
	pthread_mutex_lock(&pool->lock);
	pool->halted = true;
	pthread_cond_broadcast(&pool->task_added);
	pthread_cond_broadcast(&pool->task_resumed);
	pthread_mutex_unlock(&pool->lock);
}

static int check_running(void *arg)
{
	const struct tok_workers *pool = arg;

	return pool->halted ? -ECANCELED : 0;
}

struct tok_poll tok_workers_poll(struct tok_workers *pool)
{
	return (struct tok_poll){ check_running, pool };
}

void tok_workers_close(struct tok_workers *pool)
{
	tok_workers_halt(pool);
	for (unsigned int i = 0; i < pool->nr_threads; i++)
		pthread_join(pool->threads[i], NULL);
	pthread_cond_destroy(&pool->task_resumed);
	pthread_cond_destroy(&pool->task_changed);
	pthread_cond_destroy(&pool->task_added);
	pthread_mutex_destroy(&pool->lock);
}

void tok_task_done(struct tok_workers *pool, struct tok_task *task)
{
	pthread_mutex_lock(&pool->lock);
	task->state = TOK_TASK_DONE;
	pthread_cond_signal(&pool->task_changed);
	pthread_mutex_unlock(&pool->lock);
}

int tok_task_pause(struct tok_workers *pool, struct tok_task *task)
{
	pthread_mutex_lock(&pool->lock);
	task->state = TOK_TASK_PAUSED;
	pthread_cond_signal(&pool->task_changed);
	while (task->state == TOK_TASK_PAUSED && !pool->halted)
		pthread_cond_wait(&pool->task_resumed, &pool->lock);
	pthread_mutex_unlock(&pool->lock);
	return check_running(pool);
}

void tok_task_resume(struct tok_workers *pool, struct tok_task *task)
{
	pthread_mutex_lock(&pool->lock);
	task->state = TOK_TASK_BUSY;
	pthread_cond_broadcast(&pool->task_resumed);
	pthread_mutex_unlock(&pool->lock);
}

static void sleep_while_busy(struct tok_workers *pool, const struct tok_task *task)
{
	struct timespec until;

	clock_gettime(CLOCK_MONOTONIC, &until);
	until.tv_nsec += TOK_POLL_MS * NSEC_PER_MSEC;
	until.tv_sec += until.tv_nsec / NSEC_PER_SEC;
	until.tv_nsec %= NSEC_PER_SEC;
	while (task->state == TOK_TASK_BUSY &&
	       !pthread_cond_clockwait(&pool->task_changed, &pool->lock, CLOCK_MONOTONIC, &until))
		;
}

enum tok_task_state tok_task_wait(struct tok_workers *pool, const struct tok_task *task)
{
	enum tok_task_state state;

	pthread_mutex_lock(&pool->lock);
	if (task->state == TOK_TASK_BUSY && pool->owner_works && pool->nr_waiting)
		run_next(pool, 0);
	else
		sleep_while_busy(pool, task);
	state = task->state;
	pthread_mutex_unlock(&pool->lock);
	return state;
}
