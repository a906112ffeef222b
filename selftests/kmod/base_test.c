// SPDX-License-Identifier: MIT
/* The base form.  For these tests, a device that has both forms is attached as base-only. */
#include <kselftest_harness.h>

#include "prompt.h"

FIXTURE(base) {
	struct job job;
};

FIXTURE_SETUP(base)
{
	REQUIRE(ANY_FORM);
	if (unavailable(BASE_FORM)) {
		struct bpe_attach plain = { .fd = open(test_dev(), O_RDONLY) };

		REQUIRE_ROOT();
		ASSERT_EQ(0, ioctl(bpe_fd(), BPE_IOC_ATTACH, &plain));
	}
	job_init(&self->job, 20001, 8);
}

FIXTURE_TEARDOWN(base)
{
	if (!geteuid())
		attach_with_limits(0, 0);
	job_free(&self->job);
}

TEST_F(base, extents_are_clipped_to_the_ranges)
{
	struct job *job = &self->job;
	size_t block = query(job->in).block_size;

	fill(job->in, 'i', 64 * KIB, 0);
	job->len = 8 * KIB;
	put(job->in, job->text, job->len, block);
	fill(job->out, 'o', 64 * KIB, 0);
	job->args.in_offset = block;
	job->args.in_len = job->len;
	job->args.out_offset = 3 * block;
	job->args.out_len = 32 * KIB + 100;
	ASSERT_RIGHT(job);

	EXPECT_TRUE(is_filled(job->out, 'o', 3 * block, 0));
	EXPECT_TRUE(is_filled(job->out, 'o', 32 * KIB - 3 * block, 32 * KIB + 3 * block));
}

TEST_F(base, there_are_no_records)
{
	self->job.args.record_mode = BPE_NVME_RECORD_SEPARATOR;
	self->job.args.key_len = 1;
	EXPECT_EQ(0, query(self->job.in).features & BPE_QUERY_RECORDS);
	EXPECT_REFUSED(&self->job, EOPNOTSUPP, NO_RECORDS);
}

TEST_F(base, there_are_no_ids_in_memory_and_no_strict_mode)
{
	struct job *job = &self->job, prompt;

	EXPECT_EQ(0, query(job->in).features &
		     (BPE_QUERY_STRICT | BPE_QUERY_STAGE | BPE_QUERY_SEGMENTS));
	prompt_of_files(&prompt, &job->in, 1, 2, 100, 1);
	EXPECT_REFUSED(&prompt, EOPNOTSUPP, NO_FEATURE);
	job->args.flags = BPE_F_STRICT | BPE_F_NO_NUL;
	EXPECT_REFUSED(job, EOPNOTSUPP, NO_FEATURE);
	job->args.flags = BPE_F_SPECIAL | BPE_F_NO_NUL;
	to_memory(job, job->len);
	EXPECT_REFUSED(job, EOPNOTSUPP, NO_FEATURE);
}

TEST_F(base, text_ends_with_the_file)
{
	struct job *job = &self->job;

	ASSERT_RIGHT(job);
	job->len = 10000;
	job->args.in_len = job->len;
	EXPECT_REFUSED(job, EINVAL, BASE_ALIGNMENT);
	ASSERT_EQ(0, ftruncate(job->in, job->len));
	ASSERT_RIGHT(job);

	job->len = 0;
	job->args.in_len = 0;
	ASSERT_RIGHT(job);
}

TEST_F(base, refuses_what_it_cannot_express)
{
	struct bpe_tokenize *args = &self->job.args, valid = *args;

	args->flags &= ~BPE_F_SPECIAL;
	EXPECT_REFUSED(&self->job, EOPNOTSUPP, BASE_OPTIONS);
	*args = valid;
	args->flags |= BPE_F_NO_BOS;
	EXPECT_REFUSED(&self->job, EOPNOTSUPP, BASE_OPTIONS);
	*args = valid;
	args->vocab[7] = 1;
	EXPECT_REFUSED(&self->job, EOPNOTSUPP, BASE_OPTIONS);
	*args = valid;
	args->flags &= ~BPE_F_NO_NUL;
	EXPECT_REFUSED(&self->job, EILSEQ, BASE_NUL);
	*args = valid;
	args->in_offset++;
	args->in_len--;
	EXPECT_REFUSED(&self->job, EINVAL, BASE_ALIGNMENT);
	*args = valid;
	args->out_offset = 4;
	EXPECT_REFUSED(&self->job, EINVAL, BASE_ALIGNMENT);
	EXPECT_EQ(0, stat_of(self->job.out).st_size);
}

TEST_F(base, an_old_result_is_not_taken_for_a_new_one)
{
	struct job *job = &self->job;

	job->len = 100;
	job->args.in_len = job->len;
	ASSERT_EQ(0, ftruncate(job->in, job->len));
	job->args.out_len = 4 * KIB;
	ASSERT_RIGHT(job);

	put(job->in, job->text, 20001, 0);
	job->args.in_len = 20001;
	EXPECT_REFUSED(job, EOVERFLOW, BASE_NO_RESULT);
	EXPECT_TRUE(is_filled(job->out, 0xff, BPE_NVME_HEADER_SIZE, 0));
}

TEST_HARNESS_MAIN
