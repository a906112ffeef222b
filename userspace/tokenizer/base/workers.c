// SPDX-License-Identifier: MIT
#include <signal.h>
#include <time.h>

#include "util.h"
#include "tokenizer/workers.h"

#define NSEC_PER_MSEC	1000000L
#define NSEC_PER_SEC	1000000000L
/* Waking a thread takes about this long, so the owner polls for that long before it sleeps. */
#define SPIN_NS		50000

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
		.task_changed = PTHREAD_COND_INITIALIZER,
		.task_resumed = PTHREAD_COND_INITIALIZER,
		.owner_works = owner_works,
		.max_threads = min_size(max_threads, TOK_MAX_THREADS),
	};
	TAILQ_INIT(&pool->waiting);
}

void tok_workers_limit(struct tok_workers *pool, unsigned int max_threads)
{
	pthread_mutex_lock(&pool->lock);
	pool->max_threads = min_size(max_threads, TOK_MAX_THREADS);
	pthread_mutex_unlock(&pool->lock);
}

static int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

static struct timespec after_ms(int64_t ms)
{
	int64_t ns = now_ns() + ms * NSEC_PER_MSEC;

	return (struct timespec){ .tv_sec = ns / NSEC_PER_SEC, .tv_nsec = ns % NSEC_PER_SEC };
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

/* Returns false if the thread has been idle for so long that it is to end. */
static bool await_call(struct tok_workers *pool, struct tok_worker *self)
{
	const struct timespec until = after_ms(TOK_IDLE_MS);
	int err = 0;

	self->state = TOK_WORKER_ASLEEP;
	while (self->state == TOK_WORKER_ASLEEP && !err)
		err = pool->owner_works ?
		      pthread_cond_clockwait(&self->called, &pool->lock, CLOCK_MONOTONIC, &until) :
		      pthread_cond_wait(&self->called, &pool->lock);
	return self->state != TOK_WORKER_ASLEEP;
}

static void *worker_main(void *arg)
{
	struct tok_worker *self = arg;
	struct tok_workers *pool = self->pool;
	unsigned int number = self - pool->threads + 1;

	pthread_mutex_lock(&pool->lock);
	do {
		self->state = TOK_WORKER_RUNNING;
		while (!pool->halted && pool->nr_waiting && number <= pool->max_threads)
			run_next(pool, number);
	} while (!pool->halted && await_call(pool, self));
	self->state = TOK_WORKER_ENDED;
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

/* A thread that has ended does not take the lock again, so the lock may be held here. */
static void join(struct tok_worker *worker)
{
	pthread_join(worker->thread, NULL);
	pthread_cond_destroy(&worker->called);
}

static int start(struct tok_workers *pool, struct tok_worker *worker)
{
	int err;

	if (worker->state == TOK_WORKER_ENDED)
		join(worker);
	*worker = (struct tok_worker){ .pool = pool, .called = PTHREAD_COND_INITIALIZER };
	err = tok_thread_start(&worker->thread, worker_main, worker);
	if (err)
		worker->pool = NULL;
	else
		worker->state = TOK_WORKER_CALLED;
	return err;
}

static void wake(struct tok_worker *worker)
{
	worker->state = TOK_WORKER_CALLED;
	pthread_cond_signal(&worker->called);
}

int tok_workers_start(struct tok_workers *pool)
{
	int err = 0;

	pthread_mutex_lock(&pool->lock);
	if (pool->threads[0].state == TOK_WORKER_NONE)
		err = start(pool, &pool->threads[0]);
	pthread_mutex_unlock(&pool->lock);
	return err;
}

/* Calls a thread for one more task, unless enough are on their way for all that are waiting. */
static int call_thread(struct tok_workers *pool)
{
	unsigned int nr_tasks = pool->nr_waiting + 1;

	for (unsigned int i = 0; i < pool->max_threads && nr_tasks; i++) {
		struct tok_worker *worker = &pool->threads[i];

		if (worker->state == TOK_WORKER_CALLED) {
			nr_tasks--;
		} else if (worker->state == TOK_WORKER_ASLEEP) {
			wake(worker);
			break;
		} else if (worker->state != TOK_WORKER_RUNNING) {
			return nr_tasks > pool->owner_works ? start(pool, worker) : 0;
		}
	}
	return 0;
}

int tok_workers_add(struct tok_workers *pool, struct tok_task *task)
{
	int err;

	pthread_mutex_lock(&pool->lock);
	err = pool->halted ? 0 : call_thread(pool);
	/* If no further thread can be started, those that exist do the work. */
	if (!err || pool->owner_works || pool->threads[0].state != TOK_WORKER_NONE) {
		task->state = TOK_TASK_BUSY;
		TAILQ_INSERT_TAIL(&pool->waiting, task, link);
		pool->nr_waiting++;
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
	for (size_t i = 0; i < ARRAY_SIZE(pool->threads); i++)
		if (pool->threads[i].state == TOK_WORKER_ASLEEP)
			wake(&pool->threads[i]);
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
	for (size_t i = 0; i < ARRAY_SIZE(pool->threads); i++)
		if (pool->threads[i].pool)
			join(&pool->threads[i]);
	pthread_cond_destroy(&pool->task_resumed);
	pthread_cond_destroy(&pool->task_changed);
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

static void spin_while_busy(const struct tok_task *task)
{
	int64_t until = now_ns() + SPIN_NS;

	while (task->state == TOK_TASK_BUSY && now_ns() < until)
		;
}

static void sleep_while_busy(struct tok_workers *pool, const struct tok_task *task)
{
	const struct timespec until = after_ms(TOK_POLL_MS);

	pthread_mutex_lock(&pool->lock);
	while (task->state == TOK_TASK_BUSY &&
	       !pthread_cond_clockwait(&pool->task_changed, &pool->lock, CLOCK_MONOTONIC, &until))
		;
	pthread_mutex_unlock(&pool->lock);
}

/* Returns false if no task was waiting. */
static bool run_on_owner(struct tok_workers *pool)
{
	bool any;

	pthread_mutex_lock(&pool->lock);
	any = pool->nr_waiting;
	if (any)
		run_next(pool, 0);
	pthread_mutex_unlock(&pool->lock);
	return any;
}

enum tok_task_state tok_task_wait(struct tok_workers *pool, const struct tok_task *task)
{
	if (task->state == TOK_TASK_BUSY && pool->owner_works) {
		if (run_on_owner(pool))
			return task->state;
		spin_while_busy(task);
	}
	if (task->state == TOK_TASK_BUSY)
		sleep_while_busy(pool, task);
	return task->state;
}
