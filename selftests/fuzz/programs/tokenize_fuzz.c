// SPDX-License-Identifier: MIT
/*
 * A command carried out on a small disk, beside a model that works on flat
 * copies of the extents.  The input is as for job_fuzz; what follows the
 * command's data is repeated to fill the disk.
 */
#include <errno.h>

#include "command.h"
#include "disk.h"
#include "target/tokenize.h"

#define DISK_BLOCKS	48
#define MAX_WINDOW	(24 * KiB)	/* lists may repeat blocks, and long texts are slow */

/* What the command should come to. */
struct model {
	const struct job *job;
	const struct tok_vocab *vocab;
	const uint8_t *window;
	uint64_t start, end;
	struct tok_ids ids;
	uint8_t *out;
};

static unsigned int flags_of(const struct job *job, bool before, bool after)
{
	return (job->flags & BPE_NVME_F_SPECIAL ? TOK_SPECIAL : 0) |
	       (before || job->flags & BPE_NVME_F_TEXT_BEFORE ? TOK_FROM_CUT : 0) |
	       (after || job->flags & BPE_NVME_F_TEXT_AFTER ? TOK_TO_CUT : 0);
}

static size_t next_cut(const struct model *m, size_t from)
{
	return tok_find_cut(m->vocab, m->window, m->job->text.len, from,
			    flags_of(m->job, false, false));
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

static int model_ids(struct model *m)
{
	const struct job *job = m->job;
	unsigned int flags = flags_of(job, m->start, m->end < job->text.len) |
			     (job->flags & BPE_NVME_F_NO_BOS ? TOK_NO_BOS : 0);
	struct tok_encoder *enc = tok_encoder_new(m->vocab);
	int err = 0;

	REQUIRE(enc);
	if (!job->extended || m->start < m->end || !job->text.len)
		err = tok_encode(enc, m->window + m->start, m->end - m->start, flags, &m->ids);
	tok_encoder_free(enc);
	REQUIRE(!err || err == -EILSEQ);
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

	if (header + m->ids.nr * width > job->result.len)
		return -EMSGSIZE;
	if (!job->extended)
		memset(to, 0, job->result.len);
	to = put(to, m->ids.nr, header);
	for (size_t i = 0; i < m->ids.nr; i++)
		to = put(to, m->ids.id[i], width);
	return 0;
}

static int model_run(struct model *m)
{
	const struct job *job = m->job;
	int err = model_range(m) ?: model_ids(m);

	if (err)
		return err;
	if (!(job->flags & BPE_NVME_F_COUNT_ONLY))
		err = model_result(m);
	if (!err && job->report.len) {
		const struct bpe_nvme_report report = {
			htole64(m->ids.nr), htole64(m->start), htole64(m->end), 0
		};

		memcpy(m->out + job->report.offset, &report, sizeof(report));
	}
	return err;
}

/* After a fault, each byte is old or new, and a result that has changed says "no result". */
static void check_fault(const struct job *job, const uint8_t *old, const uint8_t *want,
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

static void check_run(struct tokenizer *tokenizer, const struct job_device *dev, struct disk *disk)
{
	const struct job *job = disk->job;
	size_t size = job->out.nr_blocks << dev->block_shift;
	uint8_t *in = disk_gather(disk, &job->in), *old = disk_gather(disk, &job->out), *got;
	struct model m = {
		.job = job,
		.vocab = dev->vocabs[job->vocab].tok,
		.window = in + job->text.offset,
		.out = disk_gather(disk, &job->out),
	};
	struct tokenize_outcome outcome;
	int want = model_run(&m), err = tokenize(tokenizer, job, &disk->medium, &outcome);

	got = disk_gather(disk, &job->out);
	REQUIRE(!disk->locked.nr_blocks);
	if (disk->fail_at && disk->nr_calls >= disk->fail_at) {
		REQUIRE(err == -EIO);
		check_fault(job, old, m.out, got, size);
	} else {
		bool counted = !err || err == -EMSGSIZE;

		REQUIRE(err == want && !memcmp(got, m.out, size));
		REQUIRE(!counted || outcome.nr_tokens == m.ids.nr);
		REQUIRE(!counted || outcome.text_bytes == m.end - m.start);
	}
	free(m.ids.id);
	free(m.out);
	free(got);
	free(old);
	free(in);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	/* Kept from one command to the next, as in the target. */
	static struct tokenizer *tokenizer;
	static struct job_device dev;
	struct input in = { data, len };
	struct setup setup;
	struct job job;

	take(&in, &setup, sizeof(setup));
	setup.nr_blocks = htole64(DISK_BLOCKS);
	if (!parse_command(&setup, &in, &dev, &job))
		return 0;
	if (!tokenizer)
		tokenizer = tokenizer_new(&dev);
	REQUIRE(tokenizer);

	if (job.text.len <= MAX_WINDOW) {
		struct disk disk = {
			.medium = { &disk_ops, dev.block_shift },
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
