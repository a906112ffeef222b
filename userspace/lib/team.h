/* SPDX-License-Identifier: MIT */
/* Several threads for the texts of one call that are in memory. */
#ifndef BPE_TEAM_H
#define BPE_TEAM_H

#include "internal.h"

#define BUFFERS_PER_THREAD	8
/* The bytes of text in one task. */
#define MIN_SHARE		(4 * KiB)
#define MAX_SHARE		(128 * KiB)

/**
 * struct team - the calling thread and a worker pool, which one call has to itself
 * @workers: the pool, whose owner works too
 * @nr: the number of threads, including the calling one
 * @ctx: lends the encoders, or is NULL if there are none
 * @enc: an encoder for each thread, by the worker's number
 * @news: what they pass to one another
 * @buffers: arrays that are kept between calls, since new ones would cost page faults
 * @next: private to team.c
 */
struct team {
	struct tok_workers workers;
	unsigned int nr;
	struct bpe_context *ctx;
	struct tok_encoder *enc[TOK_MAX_THREADS];
	struct tok_news *news;
	struct tok_ids buffers[TOK_MAX_THREADS * BUFFERS_PER_THREAD];
	struct team *next;
};

/* team.c: how many threads the job may use, and are worth using, for @len bytes of text. */
unsigned int team_size(const struct job *job, uint64_t len);
/* How much of the text that is @left the next task should take. */
size_t team_share(const struct team *team, uint64_t left);
/* @nr is from 1 to TOK_MAX_THREADS.  Returns NULL when out of memory. */
struct team *team_get(struct bpe_context *ctx, unsigned int nr);
/* For the end of each task, on its thread. */
void team_exchange(struct team *team, unsigned int worker);
/* With @abandon, tasks may be left: the running ones are stopped, and the others never start. */
void team_put(struct team *team, bool abandon);
/* Ends the threads of all teams that no call is using. */
void teams_release(void);

/**
 * struct spread_text - a text to spread over several threads
 * @text: its bytes
 * @len: their number
 * @parts: as for tok_encode_parts(), or NULL
 * @nr_parts: their number
 * @out: the ids are appended to it; NULL if they are only counted
 * @nr_ids: gets their number
 */
struct spread_text {
	const char *text;
	size_t len;
	struct tok_part *parts;
	size_t nr_parts;
	struct tok_ids *out;
	size_t nr_ids;
};

/* spread.c */
int spread_encode(struct job *job, struct spread_text *text);

#endif /* BPE_TEAM_H */
