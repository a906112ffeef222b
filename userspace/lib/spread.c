// SPDX-License-Identifier: MIT
/*
 * One text in memory, on a team.  The calling thread divides it into a ring of chunks that
 * end at cuts, collects their ids in order, and encodes when it has nothing else to do.  So it
 * never waits for a thread that has not begun.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "team.h"

/* How many positions are tried for a cut, before the search skips ahead. */
#define MAX_SEARCH	KiB

_Static_assert(MAX_SEARCH + TOK_CUT_CONTEXT <= MIN_SHARE, "a search stays inside the text");

/* It belongs to the workers until its task is done. */
struct chunk {
	struct tok_task task;
	struct spread *spread;
	size_t start, end;
	/* A copy of the text's parts from @first_part on, with offsets from @start. */
	struct tok_part *parts;
	size_t first_part, nr_parts;
	struct tok_ids *buffer;
	bool in_place;		/* Its ids went straight to the output. */
	size_t nr_ids;
	int err;
};

/* Chunks are numbered from 0, and those from @collected up to @queued are in the ring. */
struct spread {
	struct job *job;
	struct spread_text *text;
	struct team *team;
	unsigned int flags;

	/* The rest is the calling thread's. */
	size_t pos;		/* where the next chunk begins */
	size_t next_part;	/* the first part that begins at or after @pos */
	size_t collected, queued, ring_size;
	struct chunk ring[];
};

static struct chunk *oldest(struct spread *spread)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a team has at least one thread. */
	return &spread->ring[spread->collected % spread->ring_size];
}

static int encode_into(const struct chunk *chunk, struct tok_encoder *enc, struct tok_ids *out)
{
	const struct spread_text *text = chunk->spread->text;
	unsigned int flags = chunk->spread->flags | (chunk->start ? TOK_FROM_CUT : 0) |
			     (chunk->end < text->len ? TOK_TO_CUT : 0);
	size_t len = chunk->end - chunk->start;

	if (!chunk->parts)
		return tok_encode(enc, text->text + chunk->start, len, flags, out);
	return tok_encode_parts(enc, text->text + chunk->start, len, chunk->parts, chunk->nr_parts,
				flags, out);
}

static void encode_chunk(struct tok_task *task, unsigned int worker)
{
	struct chunk *chunk = container_of(task, struct chunk, task);
	struct spread *spread = chunk->spread;
	struct team *team = spread->team;
	struct tok_ids *home, ids;
	size_t before;

	chunk->in_place = !worker && spread->text->out && chunk == oldest(spread);
	home = chunk->in_place ? spread->text->out : chunk->buffer;
	/* Other threads write to the same cache line, so the encoder gets a copy. */
	ids = *home;
	before = chunk->in_place ? ids.nr : 0;
	ids.nr = before;
	chunk->err = encode_into(chunk, team->enc[worker], &ids);
	chunk->nr_ids = ids.nr - before;
	*home = ids;
	team_exchange(team, worker);
	tok_task_done(&team->workers, task);
}

/* Returns a cut, or the text's end. */
static size_t find_chunk_end(const struct spread *spread)
{
	const struct spread_text *text = spread->text;
	size_t step = team_share(spread->team, text->len - spread->pos);
	unsigned int flags = spread->flags | (text->parts ? TOK_PARTS : 0) | TOK_TO_CUT |
			     TOK_AT_SEAMS;

	for (size_t from = spread->pos + step; from + MIN_SHARE <= text->len; from += step) {
		size_t cut = tok_find_cut(spread->job->ctx->vocab, text->text,
					  from + MAX_SEARCH + TOK_CUT_CONTEXT, from, flags);

		if (cut != TOK_NO_CUT)
			return cut;
	}
	return text->len;
}

/* A chunk has the parts that begin in it, after the last part that began before it. */
static int copy_parts(struct spread *spread, struct chunk *chunk)
{
	const struct spread_text *text = spread->text;

	chunk->first_part = spread->next_part - (chunk->start > 0);
	while (spread->next_part < text->nr_parts &&
	       (text->parts[spread->next_part].offset < chunk->end || chunk->end == text->len))
		spread->next_part++;
	chunk->nr_parts = spread->next_part - chunk->first_part;
	chunk->parts = calloc(chunk->nr_parts + 1, sizeof(*chunk->parts));
	if (!chunk->parts)
		return -ENOMEM;
	for (size_t i = 0; i < chunk->nr_parts; i++) {
		const struct tok_part *part = &text->parts[chunk->first_part + i];

		chunk->parts[i].offset = max_u64(part->offset, chunk->start) - chunk->start;
		chunk->parts[i].markup = part->markup;
	}
	return 0;
}

static int queue_chunk(struct spread *spread)
{
	size_t slot = spread->queued++ % spread->ring_size;
	struct chunk *chunk = &spread->ring[slot];

	free(chunk->parts);
	*chunk = (struct chunk){
		.task.run = encode_chunk,
		.spread = spread,
		.start = spread->pos,
		.end = find_chunk_end(spread),
		.buffer = &spread->team->buffers[slot],
	};
	spread->pos = chunk->end;
	if (spread->text->parts && copy_parts(spread, chunk))
		return -ENOMEM;
	return tok_workers_add(&spread->team->workers, &chunk->task);
}

static int collect_chunk(struct spread *spread)
{
	struct spread_text *text = spread->text;
	struct chunk *chunk = oldest(spread);
	enum tok_task_state state;
	int err;

	do {
		state = tok_task_wait(&spread->team->workers, &chunk->task);
		err = job_check(spread->job);
	} while (!err && state != TOK_TASK_DONE);
	err = err ?: chunk->err;
	if (!err && text->out && !chunk->in_place && chunk->nr_ids)
		err = append_ids(text->out, chunk->buffer->id, chunk->nr_ids);
	if (err)
		return err;
	for (size_t i = chunk->start > 0; i < chunk->nr_parts; i++)
		text->parts[chunk->first_part + i].start = text->nr_ids + chunk->parts[i].start;
	text->nr_ids += chunk->nr_ids;
	spread->collected++;
	return 0;
}

static int run_spread(struct spread *spread)
{
	struct spread_text *text = spread->text;
	int err = 0;

	/* This is only a guess and may fail, but growing in steps would stall the calling thread. */
	if (text->out)
		tok_ids_reserve(text->out, text->len / 2);
	text->nr_ids = 0;
	tok_encoder_set_poll(spread->team->enc[0], job_poll(spread->job));
	while (!err && (spread->pos < text->len || spread->collected < spread->queued)) {
		bool has_room = spread->queued - spread->collected < spread->ring_size;

		err = spread->pos < text->len && has_room ? queue_chunk(spread) :
							    collect_chunk(spread);
	}
	return err;
}

/* The text must not be empty. */
int spread_encode(struct job *job, struct spread_text *text)
{
	unsigned int nr = team_size(job, text->len);
	size_t ring_size = (size_t)nr * BUFFERS_PER_THREAD;
	struct spread *spread = calloc(1, sizeof(*spread) + ring_size * sizeof(spread->ring[0]));
	struct team *team = spread ? team_get(job->ctx, nr) : NULL;
	int err;

	if (!team) {
		free(spread);
		return fail_no_memory();
	}
	spread->job = job;
	spread->text = text;
	spread->team = team;
	spread->flags = tok_flags_of(job->options.flags);
	spread->ring_size = (size_t)team->nr * BUFFERS_PER_THREAD;
	err = run_spread(spread);
	team_put(team, err);

	for (size_t i = 0; i < ring_size; i++)
		free(spread->ring[i].parts);
	free(spread);
	return err && !job->stopped ? fail_tokenizer(err) : err;
}
