// SPDX-License-Identifier: MIT
/* Where in its file a shard's share begins. */
#include "rows.h"

struct count {
	struct run *run;
	struct reader reader;
};

static int read_text(void *arg, uint64_t pos, void *buf, size_t len)
{
	struct count *count = arg;
	const struct reader *reader = &count->reader;
	int err = read_all(reader->fd, buf, len, (off_t)(reader->bom + pos));

	return err ? fail_errno(err, "%s", input_name(reader->input)) : progress_tick(count->run);
}

static int count_separated(struct run *run, const struct input *input, uint64_t *nr)
{
	struct tok_records text = run_records(run, BPE_NVME_RECORD_SEPARATOR);
	struct count count = { .run = run };
	struct reader *reader = &count.reader;
	int err = reader_open(run, input, reader);
	uint64_t cut;

	if (err)
		return err;
	text.len = reader->len;
	text.read = read_text;
	text.arg = &count;
	reader_read_ahead(reader);
	if (input->begin > reader->bom)
		err = tok_find_record(&text, input->begin - reader->bom, text.len, &cut) ?:
		      tok_count_separators(&text, cut, nr);
	reader_close(reader);
	return err;
}

int rows_before_share(struct run *run, const struct step *step, uint64_t *nr)
{
	const struct input *input = &run->inputs[run->at.input];

	*nr = step->in_rows ? input->first_row : 0;
	if (step->in_rows || !input->begin || step->mode == BPE_NVME_RECORD_NONE)
		return 0;
	if (step->mode == BPE_NVME_RECORD_JSONL)
		return shard_count_lines(run, nr);
	return count_separated(run, input, nr);
}
