// SPDX-License-Identifier: MIT
/* Texts of many documents: their ids, and the table that follows them. */
#include <endian.h>
#include <kselftest_harness.h>

#include "util.h"

#define NR_LINES	300
#define EOD		7
#define ID_SIZE		sizeof(uint32_t)

FIXTURE(records) {
	struct job job;
	uint8_t *ids;
	size_t ids_size;
	uint32_t table[NR_LINES];
};

FIXTURE_VARIANT(records) {
	uint64_t max_text;
	uint32_t missing;
};

FIXTURE_VARIANT_ADD(records, one_chunk) {};
/* Chunks of 16 KiB, so that one line spans several. */
FIXTURE_VARIANT_ADD(records, chunks) { .max_text = 64 * KIB };
FIXTURE_VARIANT_ADD(records, two_passes) { .max_text = 64 * KIB, .missing = STAGING };

/* Writes line @i, and says what the table must hold for it. */
static uint32_t add_line(FILE *text, FILE *ids, unsigned int i)
{
	struct job doc = { .len = i == 100 ? 70 * KIB : i % 97, .args.flags = BPE_F_NO_HEADER };
	const uint32_t eod = EOD;
	uint64_t nr_tokens;
	void *expected;
	size_t size;

	if (i % 50 == 10) {
		fputs("\r\n", text);
		return BPE_NVME_ENTRY_BLANK;
	}
	if (i == 200) {
		fputs("{\"title\": \"\"}\n", text);
		return BPE_NVME_ENTRY_NO_FIELD;
	}

	doc.text = malloc(doc.len + 1);
	must(doc.text);
	fputs("{\"text\": \"", text);
	for (size_t at = 0; at < doc.len; at++) {
		doc.text[at] = "the kettle\n is on."[(at * (i + 1) + at / 19) % 18];
		fprintf(text, doc.text[at] == '\n' ? "\\n" : "%c", doc.text[at]);
	}
	fputs("\"}\n", text);

	expected = job_expected(&doc, &size, &nr_tokens);
	fwrite(expected, 1, size, ids);
	fwrite(&eod, sizeof(eod), 1, ids);
	free(expected);
	free(doc.text);
	return nr_tokens + 1;
}

FIXTURE_SETUP(records)
{
	struct job *job = &self->job;
	FILE *text, *ids;

	REQUIRE(EXTENDED_FORM);
	if (variant->max_text) {
		REQUIRE_ROOT();
		attach_as(variant->max_text, 0, variant->missing);
	}
	job_init(job, 0, 0);
	ASSERT_TRUE(query(job->in).features & BPE_QUERY_RECORDS);

	free(job->text);
	text = open_memstream(&job->text, &job->len);
	ids = open_memstream((char **)&self->ids, &self->ids_size);
	for (unsigned int i = 0; i < NR_LINES; i++)
		self->table[i] = add_line(text, ids, i);
	must(!fclose(text) && !fclose(ids));
	put(job->in, job->text, job->len, 0);

	job->args.in_len = job->len;
	job->args.flags = BPE_F_NO_HEADER | BPE_F_EOD_AFTER | BPE_F_SKIP_BAD;
	job->args.record_mode = BPE_NVME_RECORD_JSONL;
	job->args.eod = EOD;
	job->args.key_len = 4;
	memcpy(job->args.key, "text", 4);
}

FIXTURE_TEARDOWN(records)
{
	if (!geteuid())
		attach_with_limits(0, 0);
	job_free(&self->job);
	free(self->ids);
}

static bool table_holds(const struct job *job, const uint32_t *entries)
{
	size_t size = job->args.nr_records * sizeof(*entries);

	return holds(job->out, entries, size, job->args.out_offset + job->args.out_bytes - size);
}

TEST_F(records, ids_then_table)
{
	struct job *job = &self->job;
	uint32_t count = self->ids_size / ID_SIZE;
	off_t table = (4094 + sizeof(count) + self->ids_size + 4095) & ~4095;

	job->args.flags &= ~BPE_F_NO_HEADER;
	job->args.out_offset = 4094;
	ASSERT_EQ(0, job_run(job));
	EXPECT_EQ(count, job->args.nr_tokens);
	ASSERT_EQ(NR_LINES, job->args.nr_records);
	EXPECT_EQ(table + sizeof(self->table), 4094 + job->args.out_bytes);
	EXPECT_EQ(table + sizeof(self->table), (size_t)stat_of(job->out).st_size);

	EXPECT_TRUE(holds(job->out, &count, sizeof(count), 4094));
	EXPECT_TRUE(holds(job->out, self->ids, self->ids_size, 4094 + sizeof(count)));
	EXPECT_TRUE(table_holds(job, self->table));
}

TEST_F(records, staging_saves_the_second_pass)
{
	uint64_t tokens;

	REQUIRE_ROOT();
	tokens = le64toh(device_counters().tokens);
	ASSERT_EQ(0, job_run(&self->job));
	EXPECT_EQ((variant->missing ? 2 : 1) * self->job.args.nr_tokens,
		  le64toh(device_counters().tokens) - tokens);
}

/* Each part's ids overwrite the table of the part before it. */
TEST_F(records, parts_join)
{
	struct bpe_tokenize *args = &self->job.args;
	uint64_t records = 0;

	args->flags |= BPE_F_PART;
	for (; args->part_offset < args->in_len; args->part_offset += args->part_len) {
		args->part_len = args->in_len - args->part_offset;
		if (args->part_len > 20011)
			args->part_len = 20011;
		ASSERT_EQ(0, job_run(&self->job));
		ASSERT_LE(records + args->nr_records, NR_LINES);
		EXPECT_TRUE(table_holds(&self->job, self->table + records));
		records += args->nr_records;
		args->out_offset += args->nr_tokens * ID_SIZE;
	}
	EXPECT_EQ(NR_LINES, records);
	EXPECT_EQ(self->ids_size, args->out_offset);
	EXPECT_TRUE(holds(self->job.out, self->ids, self->ids_size, 0));
}

TEST_F(records, count_only)
{
	struct job *job = &self->job;

	job->args.flags |= BPE_F_COUNT_ONLY;
	job->args.out_fd = -1;
	job->args.out_len = 0;
	ASSERT_EQ(0, job_run(job));
	EXPECT_EQ(self->ids_size / ID_SIZE, job->args.nr_tokens);
	EXPECT_EQ(NR_LINES, job->args.nr_records);
	EXPECT_EQ(0, job->args.out_bytes);
}

TEST_F(records, refusals_write_nothing)
{
	struct job *job = &self->job;

	job->args.out_len = self->ids_size;
	EXPECT_REFUSED(job, EOVERFLOW, TOO_SMALL);
	EXPECT_EQ(((self->ids_size + 4095) & ~4095) + sizeof(self->table), job->args.out_bytes);

	job->args.out_len = job->args.out_bytes;
	job->args.flags &= ~BPE_F_SKIP_BAD;
	EXPECT_REFUSED(job, EBADMSG, BAD_RECORD);
	EXPECT_EQ(0, job->args.nr_records);
	EXPECT_EQ(0, stat_of(job->out).st_size);
}

#define EXPECT_INVALID(change)	EXPECT_REFUSED_WITH(&self->job, args.change, EINVAL, FLAGS)

TEST_F(records, invalid_arguments)
{
	EXPECT_INVALID(record_mode = BPE_NVME_RECORD_NONE);
	EXPECT_INVALID(record_mode = BPE_NVME_RECORD_JSONL + 1);
	EXPECT_INVALID(key_len = BPE_KEY_SIZE + 1);
	EXPECT_INVALID(key_len = 3);
	EXPECT_INVALID(flags &= ~BPE_F_EOD_AFTER);
	EXPECT_INVALID(pad3 = 1);
}

TEST_HARNESS_MAIN
