// SPDX-License-Identifier: MIT
/*
 * A command carried out on a small disk, beside a model that works on flat
 * copies of the extents.  The input is as for job_fuzz; what follows the
 * command's data is repeated to fill the disk.  A Commit writes a result that is
 * made from the disk's first bytes.
 */
#include <errno.h>

#include "command.h"
#include "disk.h"
#include "staged.h"
#include "target/tokenize/tokenize.h"

#define DISK_BLOCKS	48
#define MAX_WINDOW	(24 * KiB)	/* lists may repeat blocks, and long texts are slow */

/* What the command should produce. */
struct model {
	const struct job *job;
	const struct tok_vocab *vocab;
	uint32_t nr_ids;		/* of the vocabulary */
	uint8_t *window;
	uint64_t start, end;
	struct tok_ids ids;
	uint32_t *table;		/* of records or of segments */
	size_t nr_records;
	bool has_records;
	uint64_t bad_record;
	uint8_t *out;
};

static unsigned int flags_of(const struct job *job, bool before, bool after)
{
	return (job->flags & BPE_NVME_F_SPECIAL ? TOK_SPECIAL : 0) |
	       (job->flags & BPE_NVME_F_STRICT ? TOK_STRICT : 0) |
	       (before || job->flags & BPE_NVME_F_TEXT_BEFORE ? TOK_FROM_CUT : 0) |
	       (after || job->flags & BPE_NVME_F_TEXT_AFTER ? TOK_TO_CUT : 0);
}

static int read_window(void *arg, uint64_t pos, void *buf, size_t len)
{
	const struct model *m = arg;

	REQUIRE(range_within(pos, len, m->job->text.len));
	memcpy(buf, m->window + pos, len);
	return 0;
}

static int take_ids(void *arg, const uint32_t *ids, size_t nr)
{
	struct tok_ids *all = &((struct model *)arg)->ids;

	all->id = reallocarray(all->id, all->nr + nr + 1, sizeof(*ids));
	REQUIRE(all->id);
	for (size_t i = 0; i < nr; i++)
		all->id[all->nr++] = ids[i];
	return 0;
}

static int take_sequence(void *arg, uint64_t nr_ids)
{
	struct model *m = arg;

	m->table[m->nr_records++] = BPE_NVME_ENTRY_MORE | nr_ids;
	return 0;
}

static int take_record(void *arg, uint64_t pos, enum tok_record_kind kind, uint64_t nr_ids)
{
	struct model *m = arg;

	if (kind > TOK_RECORD_BLANK && !(m->job->flags & BPE_NVME_F_SKIP_BAD)) {
		m->bad_record = pos;
		return -ENOMSG;
	}
	m->table[m->nr_records++] = kind ? BPE_NVME_ENTRY_BLANK + kind - 1 : nr_ids;
	return 0;
}

static struct tok_records records_of(struct model *m)
{
	const struct job *job = m->job;

	return (struct tok_records){
		.mode = job->record_mode,
		.key = job->key,
		.key_len = job->key_len,
		.flags = (flags_of(job, false, false) & (TOK_SPECIAL | TOK_STRICT)) |
			 (job->flags & BPE_NVME_F_NO_BOS ? TOK_NO_BOS : 0),
		.before = job->flags & BPE_NVME_F_EOD_BEFORE ? job->eod : TOK_NO_ID,
		.after = job->flags & BPE_NVME_F_EOD_AFTER ? job->eod : TOK_NO_ID,
		.sequences = job->flags & BPE_NVME_F_SEQUENCES,
		.len = job->text.len,
		.read = read_window,
		.write = take_ids,
		.sequence = take_sequence,
		.record = take_record,
		.arg = m,
	};
}

static size_t next_cut(struct model *m, size_t from)
{
	const struct job *job = m->job;
	struct tok_records records = records_of(m);
	uint64_t cut, unjudged = job->flags & BPE_NVME_F_TEXT_AFTER ? TOK_CUT_CONTEXT : 0;

	if (!job->record_mode)
		return tok_find_cut(m->vocab, m->window, job->text.len, from,
				    flags_of(job, false, false) |
				    (job->segments.nr ? TOK_PARTS : 0));
	REQUIRE(!tok_find_record(&records, from, job->text.len, &cut));
	return cut + unjudged < job->text.len ? cut : TOK_NO_CUT;
}

static int model_range(struct model *m)
{
	const struct job *job = m->job;
	size_t part_end = job->part.offset + job->part.len;

	if (!job->extended) {
		m->end = strnlen((const char *)m->window, job->text.len);
		return 0;
	}
	m->start = job->part.offset ? MIN(next_cut(m, job->part.offset), part_end) : 0;
	m->end = m->start == part_end ? part_end : next_cut(m, part_end);
	if (m->end == TOK_NO_CUT && job->flags & BPE_NVME_F_TEXT_AFTER)
		return -E2BIG;
	m->end = MIN(m->end, job->text.len);
	return 0;
}

/* One pass, in which the segments outside the range are empty parts. */
static int model_segments(struct model *m, struct tok_encoder *enc, unsigned int flags)
{
	const struct segment_list *list = &m->job->segments;
	struct tok_part *parts = calloc(list->nr, sizeof(*parts));
	int err = 0;

	REQUIRE(parts);
	for (size_t i = 0; i < list->nr; i++) {
		parts[i].offset = MIN(MAX(list->at[i].position, m->start), m->end) - m->start;
		parts[i].markup = list->at[i].markup;
	}
	if (m->start < m->end)
		err = tok_encode_parts(enc, m->window + m->start, m->end - m->start, parts,
				       list->nr, flags, &m->ids);
	for (size_t i = 0; i < list->nr; i++) {
		bool inside = list->at[i].position >= m->start && list->at[i].position < m->end;

		m->table[i] = inside ? parts[i].start : BPE_NVME_NO_START;
	}
	free(parts);
	return err;
}

static int model_ids(struct model *m)
{
	const struct job *job = m->job;
	unsigned int flags = flags_of(job, m->start, m->end < job->text.len) |
			     (job->flags & BPE_NVME_F_NO_BOS ? TOK_NO_BOS : 0);
	struct tok_encoder *enc = tok_encoder_new(m->vocab);
	struct tok_records records = records_of(m);
	int err = 0;

	REQUIRE(enc);
	if (job->record_mode)
		err = m->start < m->end ? tok_encode_records(enc, &records, m->start, m->end) : 0;
	else if (job->segments.nr)
		err = model_segments(m, enc, flags);
	else if (!job->extended || m->start < m->end || !job->text.len)
		err = tok_encode(enc, m->window + m->start, m->end - m->start, flags, &m->ids);
	tok_encoder_free(enc);
	REQUIRE(!err || err == -EILSEQ || err == -ENOMSG);
	return err;
}

static uint8_t *put(uint8_t *to, uint64_t value, size_t size)
{
	return mempcpy(to, &(__le64){ htole64(value) }, size);
}

static int model_result(struct model *m)
{
	const struct job *job = m->job;
	size_t header = job->flags & BPE_NVME_F_NO_HEADER ? 0 : BPE_NVME_HEADER_SIZE;
	size_t width = job->flags & BPE_NVME_F_U16 ? 2 : 4;
	uint8_t *to = m->out + job->result.offset;
	bool wanted = !(job->flags & BPE_NVME_F_COUNT_ONLY);

	if (wanted && header + m->ids.nr * width > job->result.len)
		return -EMSGSIZE;
	if (job->report.len && m->nr_records * 4 > job->report.len)
		return -ENOBUFS;
	if (!wanted)
		return 0;
	if (!job->extended)
		memset(to, 0, job->result.len);
	to = put(to, m->ids.nr, header);
	for (size_t i = 0; i < m->ids.nr; i++)
		to = put(to, m->ids.id[i], width);
	return 0;
}

static int model_commit(const struct model *m)
{
	if (m->job->report.len && !m->has_records)
		return -EINVAL;
	return m->job->flags & BPE_NVME_F_U16 && m->nr_ids > 1 << 16 ? -EOVERFLOW : 0;
}

static int model_run(struct model *m)
{
	const struct job *job = m->job;
	int err = job->flags & BPE_NVME_F_COMMIT ? model_commit(m) : model_range(m) ?: model_ids(m);

	if (!err)
		err = model_result(m);
	if (err || !job->report.len)
		return err;
	if (m->has_records) {
		for (size_t i = 0; i < m->nr_records; i++)
			put(m->out + job->report.offset + 4 * i, m->table[i], 4);
	} else {
		const struct bpe_nvme_report report = {
			htole64(m->ids.nr), htole64(m->start), htole64(m->end), 0
		};

		memcpy(m->out + job->report.offset, &report, sizeof(report));
	}
	return 0;
}

/* After an I/O error, each byte is old or new, and a result that has changed says "no result". */
static void check_io_error(const struct job *job, const uint8_t *old, const uint8_t *want,
			   const uint8_t *got, size_t size)
{
	bool counted = !(job->flags & (BPE_NVME_F_NO_HEADER | BPE_NVME_F_COUNT_ONLY));
	size_t at = job->result.offset;

	for (size_t i = 0; i < size; i++)
		REQUIRE(got[i] == old[i] || got[i] == want[i] ||
			(counted && i - at < BPE_NVME_HEADER_SIZE));
	if (counted && memcmp(got + at, old + at, job->result.len) != 0)
		REQUIRE(got[at + BPE_NVME_HEADER_SIZE - 1] == 0xff);
}

static struct plain_result plain_result(const struct model *m)
{
	return (struct plain_result){
		m->nr_ids, m->ids.id, m->ids.nr, m->table, m->nr_records + m->job->segments.nr
	};
}

/* A Stage keeps exactly what it does not write, unless that is too large. */
static void check_staged(const struct model *m, int err, const struct packed *staged,
			 uint64_t max_staged)
{
	const struct plain_result plain = plain_result(m);
	uint32_t flags = m->job->flags;
	uint8_t *want, *got;
	size_t size;

	if (!(flags & BPE_NVME_F_STAGE) || err != (flags & BPE_NVME_F_COUNT_ONLY ? 0 : -EMSGSIZE)) {
		REQUIRE(!staged);
		return;
	}
	want = staged_bytes(&plain, &size);
	got = malloc(size);
	REQUIRE(got && !staged == (size > max_staged));
	if (staged) {
		packed_read(staged, 0, got, size);
		REQUIRE(packed_size(staged) == size && !memcmp(got, want, size));
	}
	free(got);
	free(want);
}

/* Gives the model and the target the same result to commit. */
static struct packed *make_staged(struct model *m, const uint8_t *bytes)
{
	struct plain_result plain;

	m->nr_ids = (bytes[0] + 1U) << bytes[1] % 24;
	m->has_records = bytes[2] % 2;
	m->nr_records = m->has_records ? bytes[3] : 0;
	memcpy(m->table, bytes, m->nr_records * sizeof(*m->table));
	for (size_t i = 0; i < (size_t)bytes[4] * (bytes[5] % 32); i++)
		take_ids(m, &(uint32_t){ (bytes[i] * 0x9e3779b1U + i) % m->nr_ids }, 1);
	plain = plain_result(m);
	return staged_pack(&plain, m->has_records, bytes[6] + 1);
}

static uint8_t *gather_window(const struct disk *disk)
{
	const struct job *job = disk->job;
	uint8_t *in = disk_gather(disk, &job->in), *window = malloc(job->text.len + 1);
	uint8_t *to = window;

	REQUIRE(window);
	if (!job->segments.nr)
		memcpy(window, in + job->text.offset, job->text.len);
	for (size_t i = 0; i < job->segments.nr; i++) {
		const struct segment *s = &job->segments.at[i];

		to = mempcpy(to, (s->literal ? job->segments.literals : in) + s->offset, s->len);
	}
	free(in);
	return window;
}

static void check_run(struct tokenizer *tokenizer, const struct job_device *dev, struct disk *disk)
{
	const struct job *job = disk->job;
	size_t size = job->out.nr_blocks << dev->block_shift;
	uint8_t *old = disk_gather(disk, &job->out), *got;
	const struct vocab *vocab = job->vocab ?: dev->vocabs->offered.at[0].vocab;
	struct model m = {
		.job = job,
		.vocab = vocab->tok,
		.nr_ids = vocab->info.nr_ids,
		.window = gather_window(disk),
		.table = calloc(job->text.len + UINT8_MAX, sizeof(uint32_t)),
		.has_records = job->record_mode,
		.out = disk_gather(disk, &job->out),
	};
	bool commits = job->flags & BPE_NVME_F_COMMIT;
	struct packed *staged = commits ? make_staged(&m, disk->bytes) : NULL;
	struct tokenize_outcome outcome;
	int want = model_run(&m), err;

	if (staged)
		err = tokenize_commit(tokenizer, job, &disk->medium, staged, &outcome);
	else
		err = tokenize(tokenizer, job, &disk->medium, &outcome);
	got = disk_gather(disk, &job->out);
	REQUIRE(!disk->locked.nr_blocks);
	if (disk->fail_at && disk->nr_calls >= disk->fail_at) {
		REQUIRE(err == -EIO);
		check_io_error(job, old, m.out, got, size);
	} else {
		bool counted = !err || err == -EMSGSIZE || err == -ENOBUFS;

		REQUIRE(err == want && !memcmp(got, m.out, size));
		REQUIRE(!counted || outcome.nr_tokens == m.ids.nr);
		REQUIRE(!counted || outcome.nr_records == m.nr_records);
		REQUIRE(err != -ENOMSG || outcome.bad_record == m.bad_record);
		REQUIRE(!counted || outcome.text_bytes == m.end - m.start);
	}
	check_staged(&m, err, outcome.staged, dev->max_staged);
	packed_free(outcome.staged);
	packed_free(staged);
	free(m.window);
	free(m.ids.id);
	free(m.table);
	free(m.out);
	free(got);
	free(old);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	/* Kept from one command to the next, as in the target. */
	static struct tokenizer *tokenizer;
	static const struct tokenize_limits limits = { ANY_TEXT, MAX_TEXT, ENCODE_LONG };
	static struct job_device dev;
	struct input in = { data, len };
	struct setup setup;
	struct job job;

	take(&in, &setup, sizeof(setup));
	setup.nr_blocks = htole64(DISK_BLOCKS);
	if (!parse_command(&setup, &in, &dev, &job))
		return 0;
	if (!tokenizer)
		tokenizer = tokenizer_new(&dev, limits);
	REQUIRE(tokenizer);

	/* A step of a stream needs a decoder process. */
	if (job.text.len <= MAX_WINDOW && !job.stream.codec) {
		struct disk disk = {
			.medium = { .ops = &disk_ops, .block_shift = dev.block_shift },
			.job = &job,
			.bytes = repeat(in, DISK_BLOCKS << dev.block_shift),
			.fail_at = le16toh(setup.fail_at),
		};

		check_run(tokenizer, &dev, &disk);
		free(disk.bytes);
	}
	job_free(&job);
	return 0;
}
