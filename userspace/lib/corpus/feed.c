// SPDX-License-Identifier: MIT
/* Dividing an input into parts for the host's threads, which read a plain file themselves. */
#include <errno.h>
#include <fcntl.h>

#include "table.h"

static int feed_file(struct run *run, const struct reader *reader, uint64_t from)
{
	struct part part = { .input = reader->input, .offset = reader->bom, .len = reader->len };
	int err;

	reader_read_ahead(reader);
	do {
		if (run->skipping && reader->input == &run->inputs[run->at.input])
			return feed_nothing(run, reader->input, NULL);
		part.step = reader_step(reader, from, pool_part_len(run->pool));
		part.fd = fcntl(reader->fd, F_DUPFD_CLOEXEC, 0);
		if (part.fd < 0)
			return fail_errno(-errno, "%s", reader->input->path);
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

int feed_reader(struct run *run, struct reader *reader, uint64_t from)
{
	if (reader->table)
		return feed_table(run, reader, from);
	return reader->unpacker ? feed_chunks(run, reader, from) : feed_file(run, reader, from);
}
