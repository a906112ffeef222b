// SPDX-License-Identifier: MIT
/*
 * Fitting a prompt into max_tokens.  The result is that of dropping the optional parts
 * one at a time, last first.  A pass tells where each part starts, and so how many ids
 * a drop can save at most.  Drops that cannot be enough get no pass of their own.
 */
#include <errno.h>
#include <inttypes.h>

#include "parts.h"

/* The ids that a stretch of text may lose at one end, when it is joined to other text. */
#define JOIN_SLACK	32

static uint64_t less(uint64_t nr_ids, uint64_t slack)
{
	return nr_ids - min_u64(nr_ids, slack);
}

void fit_restart(struct prompt *prompt)
{
	prompt->drop_from = prompt->nr_parts;
	prompt->least_ids = 0;
	prompt->one_by_one = false;
}

/* Drops parts until the rest might fit.  Returns whether that has changed the text. */
static bool drop_parts(struct prompt *prompt, uint64_t nr_ids)
{
	/* The stretch after part i has the ids from @begin to @end, and @later follow for sure. */
	uint64_t begin = nr_ids, end = nr_ids, later = 0;
	bool changed = false;

	prompt->last_drop_from = prompt->drop_from;
	for (size_t i = prompt->nr_parts; i--;) {
		const struct part *part = &prompt->parts[i];

		if (is_dropped(prompt, i))
			continue;
		if (part->optional)
			prompt->drop_from = i;
		if (part->optional && part->len) {
			later += less(end - begin, changed ? 2 * JOIN_SLACK : JOIN_SLACK);
			end = part->start;
			changed = true;
			prompt->least_ids = less(end, JOIN_SLACK) + later;
			if (prompt->least_ids <= prompt->max_tokens || prompt->one_by_one)
				break;
		}
		begin = part->start;
	}
	return changed;
}

/* Takes back the last drops, and repeats only the first of them. */
static void drop_one_by_one(struct prompt *prompt)
{
	size_t i = prompt->last_drop_from - 1;

	while (!prompt->parts[i].optional || !prompt->parts[i].len)
		i--;
	prompt->drop_from = i;
	prompt->one_by_one = true;
}

/* Ends a pass that gave @nr_ids.  Returns 0, FIT_AGAIN or a negative errno. */
int fit_prompt(struct job *job, uint64_t nr_ids)
{
	struct prompt *prompt = job->source.prompt;

	/* A join saved more than the slack, as it can in a very long number. */
	if (nr_ids < prompt->least_ids && !prompt->one_by_one) {
		drop_one_by_one(prompt);
	} else if (nr_ids <= prompt->max_tokens) {
		for (size_t i = 0; prompt->starts && i < prompt->nr_parts; i++)
			prompt->starts[i] = is_dropped(prompt, i) ? BPE_DROPPED :
								    prompt->parts[i].start;
		job->result.nr_tokens = nr_ids;
		return 0;
	} else if (!drop_parts(prompt, nr_ids)) {
		job->result.nr_tokens = nr_ids;
		job->too_long = true;
		return fail(-EMSGSIZE,
			    "the prompt has %" PRIu64 " tokens without its optional parts, and the limit is %"
			    PRIu64 "; shorten it, or mark more parts as optional",
			    nr_ids, prompt->max_tokens);
	}
	if (job->sink.array)
		job->sink.array->nr = 0;
	return FIT_AGAIN;
}
