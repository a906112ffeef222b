// SPDX-License-Identifier: MIT
/* A source as parts for the host's threads, which read a plain file for themselves. */
#include <errno.h>
#include <fcntl.h>

#include "run.h"

static int feed_file(struct run *run, const struct source *source, uint64_t from)
{
	struct part part = { .input = source->input, .offset = source->bom, .len = source->len };
	int err;

	source_read_ahead(source);
	do {
		if (run->skipping && source->input == &run->inputs[run->at.input])
			return feed_nothing(run, source->input, NULL);
		part.step = source_step(source, from, pool_part_len(run->pool));
		part.fd = fcntl(source->fd, F_DUPFD_CLOEXEC, 0);
		if (part.fd < 0)
			return fail_errno(-errno, "%s", source->input->path);
		err = pool_add(run->pool, &part);
		from = part.step.to;
	} while (!err && !part.step.last);
	return err;
}

int feed_nothing(struct run *run, const struct input *input, const char *problem)
{
	struct part part = {
		.step = { .stored = input->end - input->begin, .last = true },
		.problem = problem,
		.fd = -1,
	};

	return pool_add(run->pool, &part);
}

int feed_source(struct run *run, struct source *source, uint64_t from)
{
	return source->unpacker ? feed_chunks(run, source, from) : feed_file(run, source, from);
}
