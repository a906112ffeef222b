// SPDX-License-Identifier: MIT
/* Results of the extended form, both as one command and cut into many. */
#include <endian.h>
#include <kselftest_harness.h>
#include <linux/fs.h>

#include "util.h"

/* Small limits make a small text take the same code path as a huge one. */
#define SMALL_TEXT	(64 * KIB)
#define FEW_EXTENTS	64

FIXTURE(extended) {
	struct job job;
};

FIXTURE_VARIANT(extended) {
	uint64_t max_text;
	size_t len;
};

FIXTURE_VARIANT_ADD(extended, whole) { .len = 20001 };
FIXTURE_VARIANT_ADD(extended, chunks) { .max_text = SMALL_TEXT, .len = 150001 };

FIXTURE_SETUP(extended)
{
	REQUIRE(EXTENDED_FORM);
	if (variant->max_text) {
		REQUIRE_ROOT();
		attach_with_limits(variant->max_text, 0);
	}
	job_init(&self->job, variant->len, 4);
}

FIXTURE_TEARDOWN(extended)
{
	if (!geteuid())
		attach_with_limits(0, 0);
	job_free(&self->job);
}

TEST_F(extended, fresh_output_grows_to_the_result)
{
	struct job *job = &self->job;

	ASSERT_RIGHT(job);
	EXPECT_EQ(job->args.out_bytes, (uint64_t)stat_of(job->out).st_size);
}

/* Staging saves the second pass, which a device without it still needs. */
TEST_F(extended, passes_for_a_fresh_output)
{
	struct job *job = &self->job;

	REQUIRE_ROOT();
	for (uint64_t passes = 1; passes <= 2; passes++) {
		uint64_t bytes = le64toh(device_counters().text_bytes);

		attach_as(variant->max_text, 0, passes == 2 ? STAGING : 0);
		ASSERT_EQ(0, ftruncate(job->out, 0));
		job->args.out_offset = 4094;
		ASSERT_RIGHT(job);
		/* A single command's first pass ends in Too Small, which the device leaves out. */
		EXPECT_EQ((variant->max_text ? passes : 1) * job->len,
			  le64toh(device_counters().text_bytes) - bytes);
	}
}

TEST_F(extended, prepared_output_moves_no_data)
{
	struct bpe_nvme_counters before, after;
	struct job *job = &self->job;

	REQUIRE_ROOT();
	ASSERT_RIGHT(job);
	sync();
	before = device_counters();
	ASSERT_EQ(0, job_run(job));
	after = device_counters();
	EXPECT_TRUE(job_is_right(job));

	/* Metadata may move meanwhile, and with chunks the module sets the count by block I/O. */
	EXPECT_LT(le64toh(after.read_bytes) - le64toh(before.read_bytes), 16 * KIB);
	EXPECT_LT(le64toh(after.write_bytes) - le64toh(before.write_bytes), 16 * KIB);
	if (!variant->max_text)
		EXPECT_EQ(1, le64toh(after.tokenize_cmds) - le64toh(before.tokenize_cmds));
}

TEST_F(extended, options)
{
	static const uint32_t options[] = {
		BPE_F_SPECIAL, BPE_F_NO_BOS | BPE_F_NO_NUL, BPE_F_NO_HEADER, BPE_F_U16,
	};
	struct job *job = &self->job;

	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		job->args.flags = options[i];
		if (options[i] == BPE_F_U16 && tok_vocab_info(host_vocab())->nr_ids > 65536)
			EXPECT_REFUSED(job, ERANGE, ID_TOO_WIDE);
		else
			ASSERT_RIGHT(job);
	}
}

TEST_F(extended, count_only)
{
	self->job.args.flags = BPE_F_COUNT_ONLY;
	self->job.args.out_fd = -1;
	self->job.args.out_len = 0;
	ASSERT_RIGHT(&self->job);
}

TEST_F(extended, vocabulary)
{
	struct job *job = &self->job;

	memcpy(job->args.vocab, tok_vocab_info(host_vocab())->fingerprint, BPE_VOCAB_SIZE);
	job->args.vocab[15] ^= 1;
	EXPECT_REFUSED(job, ENOKEY, NO_VOCAB);
	EXPECT_EQ(BPE_NVME_SC_NO_VOCAB, job->args.nvme_status);
	EXPECT_EQ(0, stat_of(job->out).st_size);

	job->args.vocab[15] ^= 1;
	ASSERT_RIGHT(job);
}

TEST_F(extended, nul_and_invalid_utf8)
{
	struct job *job = &self->job;

	memcpy(job->text + 4090, "a\0\0b\xff\xe2\x82 \0", 10);
	put(job->in, job->text, job->len, 0);
	ASSERT_RIGHT(job);
}

TEST_F(extended, empty_text)
{
	struct job *job = &self->job;

	job->len = 0;
	job->args.in_len = 0;
	job->args.flags = BPE_F_NO_HEADER | BPE_F_NO_BOS;
	ASSERT_RIGHT(job);
	EXPECT_EQ(0, stat_of(job->out).st_size);
	job->args.flags = 0;
	job->args.in_offset = 777;
	ASSERT_RIGHT(job);
}

/* The count straddles two blocks, and every byte around the result keeps its value. */
TEST_F(extended, unaligned_past_4_gib)
{
	const off_t in = 4 * GIB + 333, out = 5 * GIB + 4094;
	struct job *job = &self->job;

	fill(job->in, 'i', job->len + 2000, in - 1000);
	put(job->in, job->text, job->len, in);
	fill(job->out, 'o', 3 * job->len + 5000, out - 5000);
	job->args.in_offset = in;
	job->args.out_offset = out;
	ASSERT_RIGHT(job);

	EXPECT_TRUE(is_filled(job->out, 'o', 5000, out - 5000));
	EXPECT_TRUE(is_filled(job->out, 'o', 3 * job->len - job->args.out_bytes,
			      out + job->args.out_bytes));
}

TEST_F(extended, output_of_holes_and_unwritten_extents)
{
	struct job *job = &self->job;

	ASSERT_EQ(0, ftruncate(job->out, 4 * MIB));
	ASSERT_EQ(0, fallocate(job->out, 0, 8 * KIB, 8 * KIB));
	fill(job->out, 'o', 100, 5000);
	job->args.out_offset = 100;
	ASSERT_RIGHT(job);

	EXPECT_EQ(4 * MIB, stat_of(job->out).st_size);
	EXPECT_TRUE(is_filled(job->out, 0, 100, 0));
	EXPECT_TRUE(is_filled(job->out, 0, 64 * KIB, 100 + job->args.out_bytes));
}

TEST_F(extended, too_small_says_the_size_and_changes_nothing)
{
	struct job *job = &self->job;
	uint64_t nr_tokens;
	size_t size;

	free(job_expected(job, &size, &nr_tokens));
	job->args.out_len = size - 1;
	EXPECT_REFUSED(job, EOVERFLOW, TOO_SMALL);
	EXPECT_EQ(size, job->args.out_bytes);
	EXPECT_EQ(0, stat_of(job->out).st_size);

	fill(job->out, 'o', size + 100, 0);
	EXPECT_REFUSED(job, EOVERFLOW, TOO_SMALL);
	EXPECT_TRUE(is_filled(job->out, 'o', size + 100, 0));

	job->args.out_len = size;
	ASSERT_RIGHT(job);
}

TEST_F(extended, parts_join_to_one_pass)
{
	struct job *job = &self->job;
	struct bpe_tokenize *args = &job->args;
	uint64_t nr_tokens = 0;
	unsigned int seed = 5;

	args->flags = BPE_F_PART | BPE_F_NO_HEADER | BPE_F_SPECIAL;
	for (int i = 0; args->part_offset < job->len; i++) {
		args->part_len = rand_r(&seed) % (i % 2 ? job->len / 2 : 4);
		if (args->part_len > job->len - args->part_offset)
			args->part_len = job->len - args->part_offset;
		ASSERT_EQ(0, job_run(job));
		args->part_offset += args->part_len;
		args->out_offset += args->out_bytes;
		nr_tokens += args->nr_tokens;
	}

	args->nr_tokens = nr_tokens;
	args->out_bytes = args->out_offset;
	args->out_offset = 0;
	EXPECT_TRUE(job_is_right(job));
}

TEST_F(extended, stretch_without_a_cut)
{
	struct job *job = &self->job;

	memset(job->text + 1000, 'a', job->len / 4);
	put(job->in, job->text, job->len, 0);
	ASSERT_RIGHT(job);

	memset(job->text, 'a', job->len);
	put(job->in, job->text, job->len, 0);
	if (variant->max_text)
		EXPECT_REFUSED(job, E2BIG, NO_CUT);
	else
		ASSERT_RIGHT(job);
}

TEST_F(extended, more_extents_than_a_command_holds)
{
	const size_t len = 300 * KIB;
	struct job *job = &self->job;
	char *old = make_text(2 * len, 6);

	REQUIRE_ROOT();
	attach_with_limits(variant->max_text, FEW_EXTENTS);
	job_free(job);
	job_init(job, len, 7);

	put_scattered(job->out, old, 2 * len);
	ASSERT_LT(FEW_EXTENTS, count_extents(job->out));
	ASSERT_RIGHT(job);

	ASSERT_EQ(0, ftruncate(job->in, 0));
	put_scattered(job->in, job->text, len);
	ASSERT_LT(FEW_EXTENTS, count_extents(job->in));
	job->args.flags = BPE_F_SPECIAL;
	ASSERT_RIGHT(job);
	free(old);
}

/* The output is a clone of the input: the same blocks, until preparing unshares them. */
TEST_F(extended, reflinked_files)
{
	struct job *job = &self->job;

	if (!on_xfs(job->in))
		SKIP(return, "the file system has no reflink");
	ASSERT_EQ(0, ioctl(job->out, FICLONE, job->in));
	job->args.out_offset = 100;
	ASSERT_RIGHT(job);

	EXPECT_TRUE(holds(reopen(job->in, O_RDONLY), job->text, job->len, 0));
	EXPECT_TRUE(holds(job->out, job->text, 100, 0));
	ASSERT_RIGHT(job);
}

TEST_HARNESS_MAIN
