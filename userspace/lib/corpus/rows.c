// SPDX-License-Identifier: MIT
/* Counts the records of a file that lie before a shard's share of it. */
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

static int count_separated(struct count *count, uint64_t *nr)
{
	struct tok_records text = run_records(count->run, BPE_NVME_RECORD_SEPARATOR);
	const struct reader *reader = &count->reader;
	uint64_t cut;

	text.len = reader->len;
	text.read = read_text;
	text.arg = count;
	return tok_find_record(&text, reader->input->begin - reader->bom, text.len, &cut) ?:
	       tok_count_separators(&text, cut, nr);
}

static int count_lines(struct count *count, uint64_t *nr)
{
	/* The line that holds the byte before the share still belongs to an earlier shard. */
	*nr = 1;
	return lines_in_file(count->run, count->reader.fd, count->reader.input->begin - 1, nr);
}

int rows_before_share(struct run *run, uint64_t *nr)
{
	const struct input *input = &run->inputs[run->at.input];
	struct count count = { .run = run };
	struct reader *reader = &count.reader;
	int err;

	*nr = run->in_rows ? input->first_row : 0;
	if (run->in_rows || !input->begin)
		return 0;
	err = reader_open(run, input, reader);
	if (err)
		return err;
	reader_read_ahead(reader);
	if (input->begin > reader->bom)
		err = reader->mode == BPE_NVME_RECORD_JSONL ? count_lines(&count, nr) :
							      count_separated(&count, nr);
	reader_close(reader);
	return err;
}
