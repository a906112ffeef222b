// SPDX-License-Identifier: MIT
/* A shard's share of the inputs.  Their bytes, joined in order, are divided into equal ranges. */
#include <errno.h>
#include <string.h>

#include "table.h"

static uint64_t boundary(uint64_t total, uint64_t shard, uint64_t nr)
{
	return total / nr * shard + total % nr * shard / nr;
}

/* What cannot be split goes to the shard that has its first byte. */
static int settle(struct run *run, struct input *input)
{
	struct reader reader;
	int err = reader_open(run, input, &reader);

	if (err)
		return err;
	if (reader.table && reader.table != BPE_INPUT_CSV && !reader.unpacker)
		err = table_select_rows(run, &reader, input);
	else if (reader.unpacker || reader.problem || reader.mode == BPE_NVME_RECORD_NONE)
		input->end = input->begin ? input->begin : input->size;
	reader_close(&reader);
	return err;
}

int shard_select(struct run *run)
{
	uint64_t total = 0, pos = 0, begin, end, nr = run->options.nr_shards;

	if (nr <= 1)
		return 0;
	if (run->options.stream)
		return fail(-ESPIPE, "a table in memory cannot be divided into shards; name files, or give each task its own rows");
	if (run->first_pipe < run->nr_inputs)
		return fail(-ESPIPE, "%s: a pipe cannot be divided into shards; name files",
			    input_name(&run->inputs[run->first_pipe]));
	for (size_t i = 0; i < run->nr_inputs; i++)
		total += run->inputs[i].size;
	begin = boundary(total, run->options.shard, nr);
	end = boundary(total, run->options.shard + 1, nr);

	for (size_t i = 0; i < run->nr_inputs; i++) {
		struct input *input = &run->inputs[i];
		int err = 0;

		input->begin = begin > pos ? min_u64(begin - pos, input->size) : 0;
		input->end = end > pos ? min_u64(end - pos, input->size) : 0;
		if (input->begin < input->end && input->end - input->begin < input->size)
			err = settle(run, input);
		if (err)
			return err;
		pos += input->size;
	}
	return 0;
}
