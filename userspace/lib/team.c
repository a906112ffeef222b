// SPDX-License-Identifier: MIT
/*
 * Starting and joining a thread would take much of the time of a long prompt, so teams are
 * kept between calls.  Their threads end after TOK_IDLE_MS, before a fork, at exit, and when a
 * context is closed.  An idle team holds nothing of any context.
 */
#include <stdlib.h>

#include "team.h"

/* Less text than this is not worth waking a thread. */
#define TEXT_PER_THREAD	(32 * KiB)
/* The most ids for which a buffer of an idle team has room. */
#define MAX_IDLE_IDS	(128 * KiB)
#define MAX_IDLE_TEAMS	4

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct team *idle_teams;
static unsigned int nr_idle;

static pthread_once_t fork_once = PTHREAD_ONCE_INIT;
static int fork_error;

unsigned int team_size(const struct job *job, uint64_t len)
{
	return min_u64(min_u64(job->options.threads, TOK_MAX_THREADS), len / TEXT_PER_THREAD) ?: 1;
}

/* Shares shrink towards the end, so that the threads finish together. */
size_t team_share(const struct team *team, uint64_t left)
{
	return min_u64(max_u64(left / team->nr / 2, MIN_SHARE), MAX_SHARE);
}

static void destroy(struct team *team)
{
	for (size_t i = 0; i < ARRAY_SIZE(team->buffers); i++)
		free(team->buffers[i].id);
	tok_news_free(team->news);
	free(team);
}

/* Call with the lock held. */
static void end_idle_teams(void)
{
	int cancel_state;

	/* Joining a thread is a cancellation point, and being cancelled would leave the lock held. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	while (idle_teams) {
		struct team *team = idle_teams;

		idle_teams = team->next;
		tok_workers_close(&team->workers);
		destroy(team);
	}
	nr_idle = 0;
	pthread_setcancelstate(cancel_state, NULL);
}

static void lock_and_end_teams(void)
{
	pthread_mutex_lock(&lock);
	end_idle_teams();
}

static void unlock_teams(void)
{
	pthread_mutex_unlock(&lock);
}

/* A child has none of its parent's threads, so it must find no team. */
static void watch_forks(void)
{
	fork_error = pthread_atfork(lock_and_end_teams, unlock_teams, unlock_teams);
}

void teams_release(void)
{
	/* Without the handlers, a fork could leave the lock held. */
	pthread_once(&fork_once, watch_forks);
	if (fork_error)
		return;
	lock_and_end_teams();
	unlock_teams();
}

/* No thread may outlive the library's code.  A signal handler may exit with the lock held. */
static void __attribute__((destructor)) end_teams_at_exit(void)
{
	if (pthread_mutex_trylock(&lock))
		return;
	end_idle_teams();
	unlock_teams();
}

static struct team *take_idle(void)
{
	struct team *team;

	pthread_mutex_lock(&lock);
	team = idle_teams;
	if (team) {
		idle_teams = team->next;
		nr_idle--;
	}
	pthread_mutex_unlock(&lock);
	return team;
}

static struct team *new_team(void)
{
	struct team *team = calloc(1, sizeof(*team));

	if (team)
		team->news = tok_news_new();
	if (!team || !team->news) {
		free(team);
		return NULL;
	}
	tok_workers_init(&team->workers, 0, true);
	return team;
}

struct team *team_get(struct bpe_context *ctx, unsigned int nr)
{
	struct team *team;

	pthread_once(&fork_once, watch_forks);
	team = fork_error ? NULL : take_idle() ?: new_team();
	if (!team)
		return NULL;
	team->ctx = ctx;
	tok_news_clear(team->news);
	/* If memory is short, the team makes do with fewer threads. */
	for (team->nr = ctx ? 0 : nr; team->nr < nr; team->nr++) {
		team->enc[team->nr] = encoder_get(ctx);
		if (!team->enc[team->nr])
			break;
		tok_encoder_set_poll(team->enc[team->nr], tok_workers_poll(&team->workers));
	}
	if (!team->nr) {
		team_put(team, true);
		return NULL;
	}
	tok_workers_limit(&team->workers, team->nr - 1);
	return team;
}

void team_exchange(struct team *team, unsigned int worker)
{
	if (team->ctx && team->nr > 1)
		tok_news_exchange(team->news, team->enc[worker], worker);
}

static void trim_buffers(struct team *team)
{
	for (size_t i = 0; i < (size_t)team->nr * BUFFERS_PER_THREAD; i++) {
		if (team->buffers[i].cap <= MAX_IDLE_IDS)
			continue;
		free(team->buffers[i].id);
		team->buffers[i] = (struct tok_ids){ 0 };
	}
}

/* Returns false if there are enough idle teams. */
static bool keep(struct team *team)
{
	bool has_room;

	trim_buffers(team);
	pthread_mutex_lock(&lock);
	has_room = nr_idle < MAX_IDLE_TEAMS;
	if (has_room) {
		team->next = idle_teams;
		idle_teams = team;
		nr_idle++;
	}
	pthread_mutex_unlock(&lock);
	return has_room;
}

void team_put(struct team *team, bool abandon)
{
	if (abandon)
		tok_workers_close(&team->workers);
	/* In this order, each thread gets the same encoder in the next call. */
	for (unsigned int i = 0; i < team->nr && team->enc[i]; i++) {
		tok_encoder_set_poll(team->enc[i], (struct tok_poll){ 0 });
		encoder_put(team->ctx, team->enc[i]);
		team->enc[i] = NULL;
	}
	if (!abandon && keep(team))
		return;
	if (!abandon)
		tok_workers_close(&team->workers);
	destroy(team);
}
