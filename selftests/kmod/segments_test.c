// SPDX-License-Identifier: MIT
/* Texts that are made of ranges of files and of literal bytes. */
#include <endian.h>
#include <kselftest_harness.h>
#include <poll.h>

#include "prompt.h"
#include "queue.h"

#define NR_FILES	4
#define FILE_SIZE	(24 * KIB)

/* The job has markup, six ranges from segment 1 on, and untrusted text. */
FIXTURE(segments) {
	int fds[BPE_MAX_FILES + 1];
	struct job job;
};

FIXTURE_SETUP(segments)
{
	REQUIRE(EXTENDED_FORM);
	new_text_files(self->fds, NR_FILES, FILE_SIZE, 1);
	prompt_of_files(&self->job, self->fds, NR_FILES, 6, 2 * KIB, 50);
}

FIXTURE_TEARDOWN(segments)
{
	if (!geteuid() && self->job.len)
		attach_with_limits(0, 0);
}

/* Expects the refusal with one segment changed, and undoes the change. */
#define EXPECT_SEGMENT_REFUSED(job, i, change, err, why) do {		\
	struct bpe_segment valid_ = segments_of(job)[i];		\
									\
	segments_of(job)[i].change;					\
	EXPECT_REFUSED(job, err, why);					\
	segments_of(job)[i] = valid_;					\
} while (0)

TEST_F(segments, many_ranges_of_many_files_are_one_stage)
{
	struct job *job = &self->job;
	uint64_t stages;

	REQUIRE_ROOT();
	new_text_files(self->fds + NR_FILES, 16 - NR_FILES, FILE_SIZE, 2);
	prompt_of_files(job, self->fds, 16, 300, 300, 51);
	stages = le64toh(device_counters().tokenize_cmds);
	ASSERT_IDS(job);
	EXPECT_EQ(stages + 1, le64toh(device_counters().tokenize_cmds));
}

/* The ranges overlap, repeat, and begin and end inside words and characters. */
TEST_F(segments, seeded_prompts_for_an_unprivileged_user)
{
	struct job *job = &self->job;

	for (int i = 0; i < NR_FILES; i++)
		self->fds[i] = reopen(self->fds[i], O_RDONLY | (i % 2 ? O_CLOEXEC : O_NOATIME));
	if (!geteuid())
		become(NOBODY);
	for (unsigned int seed = 0; seed < 24; seed++) {
		prompt_of_files(job, self->fds, 1 + seed % NR_FILES, 1 + seed,
				seed % 3 ? 9 : 5 * KIB, seed);
		for (size_t i = 0; i < job->args.nr_segments; i++)
			if (seed % 2 && (seed >> 1 & 1 << i % 4))
				segments_of(job)[i].flags ^= BPE_SEG_MARKUP;
		job->args.flags |= seed % 5 ? 0 : BPE_F_NO_BOS;
		job->args.starts = seed % 7 ? job->args.starts : 0;
		ASSERT_IDS(job);
	}
}

/* GPT-2 and Llama 3 each have one of these.  Returns NULL for another vocabulary. */
static const char *control_token(void)
{
	static const char *const names[] = { "<|endoftext|>", "<|eot_id|>" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		struct job alone = {
			.text = (char *)names[i], .len = strlen(names[i]),
			.args.flags = BPE_F_SPECIAL | BPE_F_NO_BOS,
		};
		uint64_t nr_tokens;
		size_t size;

		free(job_expected(&alone, &size, &nr_tokens));
		if (nr_tokens == 1)
			return names[i];
	}
	return NULL;
}

TEST_F(segments, only_markup_gives_a_control_token)
{
	const char *token = control_token();
	struct job *job = &self->job;

	if (!token)
		SKIP(return, "the vocabulary has neither of the test's control tokens");
	put(self->fds[0], token, strlen(token), 4090);
	/* Its head is a literal and its tail a range.  Bit 0 trusts the first, bit 1 the second. */
	for (int trust = 0; trust < 4; trust++) {
		prompt_init(job);
		job->args.flags |= BPE_F_NO_BOS;
		add_literal(job, token, 3, trust & 1 ? BPE_SEG_MARKUP : 0);
		add_range(job, self->fds[0], 4093, strlen(token) - 3,
			  trust & 2 ? BPE_SEG_MARKUP : 0);
		ASSERT_IDS(job);
		EXPECT_EQ(trust == 3, job->args.nr_tokens == 1);
	}
}

/* Descriptors of one file count once, however they were opened. */
TEST_F(segments, the_most_files)
{
	int fds[BPE_MAX_FILES + 3];
	char proc[32], names[2][256];

	new_text_files(fds, BPE_MAX_FILES, 5 * KIB, 3);
	snprintf(proc, sizeof(proc), "/proc/self/fd/%d", fds[0]);
	for (int i = 0; i < 2; i++) {
		snprintf(names[i], sizeof(names[i]), "%s/link%d", test_dir(), i);
		ASSERT_EQ(0, linkat(AT_FDCWD, proc, AT_FDCWD, names[i], AT_SYMLINK_FOLLOW));
		fds[BPE_MAX_FILES + i] = open(names[i], O_RDONLY);
	}
	must(!unlink(names[0]) && !unlink(names[1]));
	fds[BPE_MAX_FILES + 2] = dup(fds[1]);

	prompt_of_files(&self->job, fds, ARRAY_SIZE(fds), 2 * ARRAY_SIZE(fds), 100, 52);
	ASSERT_IDS(&self->job);
	add_range(&self->job, self->fds[0], 0, 1, 0);
	EXPECT_REFUSED(&self->job, E2BIG, SEGMENT_LIMIT);
}

TEST_F(segments, the_most_segments)
{
	struct job *job = &self->job;

	/* Each range is one byte and so one extent, of which a command holds no more either. */
	prompt_of_files(job, self->fds, NR_FILES, BPE_MAX_SEGMENTS - 2, 1, 53);
	ASSERT_IDS(job);
	add_literal(job, "x", 1, 0);
	EXPECT_REFUSED(job, E2BIG, SEGMENT_LIMIT);
	EXPECT_REFUSED_WITH(job, args.nr_segments = UINT32_MAX, E2BIG, SEGMENT_LIMIT);
}

TEST_F(segments, the_most_literal_bytes)
{
	char *text = make_text(BPE_MAX_LITERAL, 54);
	struct job *job = &self->job;

	prompt_init(job);
	add_literal(job, text, 1001, BPE_SEG_MARKUP);
	add_range(job, self->fds[0], 1, 1, 0);
	add_literal(job, text + 1001, BPE_MAX_LITERAL - 1001, 0);
	ASSERT_IDS(job);
	add_literal(job, text, 1, 0);
	EXPECT_REFUSED(job, E2BIG, SEGMENT_LIMIT);
	free(text);
}

TEST_F(segments, scattered_blocks_past_4_gib_and_too_many_extents)
{
	char *text = make_text(300 * KIB, 55);
	struct job *job = &self->job;
	int fd = new_file();

	REQUIRE_ROOT();
	put_scattered(fd, text, 300 * KIB);
	put(self->fds[0], text, 5000, 4 * GIB + 4000);
	add_range(job, self->fds[0], 4 * GIB + 4001, 4999, 0);
	add_range(job, fd, 5, 300 * KIB - 5, 0);
	ASSERT_IDS(job);
	attach_with_limits(0, 64);
	EXPECT_REFUSED(job, E2BIG, FRAGMENTED);
	free(text);
}

TEST_F(segments, invalid_arguments)
{
	struct job *job = &self->job;

	EXPECT_REFUSED_WITH(job, args.in_fd = self->fds[0], EINVAL, FLAGS);
	EXPECT_REFUSED_WITH(job, args.in_offset = 1, EINVAL, FLAGS);
	EXPECT_REFUSED_WITH(job, args.flags |= BPE_F_SPECIAL, EINVAL, FLAGS);
	EXPECT_REFUSED_WITH(job, args.flags |= BPE_F_STRICT, EINVAL, FLAGS);
	EXPECT_REFUSED_WITH(job, args.in_len++, EINVAL, RANGE);
	EXPECT_REFUSED_WITH(job, args.in_len--, EINVAL, RANGE);
	EXPECT_REFUSED_WITH(job, args.vocab[0] = 1, ENOKEY, NO_VOCAB);
	EXPECT_SEGMENT_REFUSED(job, 1, flags = 1U << 2, EINVAL, FLAGS);
	EXPECT_SEGMENT_REFUSED(job, 1, pad = 1, EINVAL, FLAGS);
	EXPECT_SEGMENT_REFUSED(job, 0, fd = self->fds[0], EINVAL, FLAGS);
	EXPECT_SEGMENT_REFUSED(job, 1, offset = INT64_MAX, EINVAL, RANGE);
	EXPECT_SEGMENT_REFUSED(job, 1, offset = -1ULL, EINVAL, RANGE);
	ASSERT_IDS(job);

	job->args.in_len -= segments_of(job)[1].len;
	EXPECT_SEGMENT_REFUSED(job, 1, len = 0, EINVAL, RANGE);
	job->args.in_len += query(self->fds[0]).max_to_memory;
	EXPECT_SEGMENT_REFUSED(job, 1, len = query(self->fds[0]).max_to_memory, E2BIG, TOO_LARGE);

	prompt_init(job);
	add_literal(job, "no file", 7, 0);
	EXPECT_REFUSED(job, EBADF, IN_FD);

	add_range(job, self->fds[0], 0, 1, 0);
	job->args.flags = 0;
	job->args.out_addr = 0;
	EXPECT_REFUSED_WITH(job, args.out_fd = self->fds[1], EINVAL, FLAGS);
}

/* Segment 5 names the file of segment 1 again, and its descriptor must be readable too. */
TEST_F(segments, descriptors_that_cannot_be_read)
{
	int other = memfd_create("other", 0);
	struct job *job = &self->job;

	EXPECT_SEGMENT_REFUSED(job, 5, fd = -1, EBADF, IN_FD);
	EXPECT_SEGMENT_REFUSED(job, 5, fd = 1000, EBADF, IN_FD);
	EXPECT_SEGMENT_REFUSED(job, 5, fd = reopen(self->fds[0], O_WRONLY), EBADF, IN_FD);
	EXPECT_SEGMENT_REFUSED(job, 5, fd = reopen(self->fds[0], O_PATH), EBADF, IN_FD);
	EXPECT_SEGMENT_REFUSED(job, 5, fd = open(test_dir(), O_RDONLY), EINVAL, NOT_REGULAR);
	fill(other, 'x', FILE_SIZE, 0);
	EXPECT_SEGMENT_REFUSED(job, 5, fd = other, EOPNOTSUPP, FS_TYPE);
	ASSERT_IDS(job);
}

TEST_F(segments, bad_addresses)
{
	struct job *job = &self->job;

	EXPECT_REFUSED_WITH(job, args.segments = 8, EFAULT, NONE);
	EXPECT_REFUSED_WITH(job, args.starts = 8, EFAULT, NONE);
	EXPECT_SEGMENT_REFUSED(job, 0, offset = 8, EFAULT, NONE);
	EXPECT_SEGMENT_REFUSED(job, 0, offset = 0xffff888000000000, EFAULT, NONE);
	ASSERT_IDS(job);
}

TEST_F(segments, holes_and_the_end_of_the_file)
{
	struct job *job = &self->job;
	int fd = self->fds[0];

	prompt_init(job);
	add_range(job, self->fds[1], 0, 10, 0);
	add_range(job, fd, 8 * KIB, 100, 0);
	add_range(job, fd, 4 * KIB - 100, 100, 0);
	add_range(job, fd, FILE_SIZE - 103, 100, 0);
	ASSERT_EQ(0, ftruncate(fd, FILE_SIZE - 3));
	ASSERT_EQ(0, fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 4 * KIB, 4 * KIB));
	ASSERT_IDS(job);

	EXPECT_SEGMENT_REFUSED(job, 3, offset++, EINVAL, PAST_EOF);
	EXPECT_SEGMENT_REFUSED(job, 1, offset--, ENODATA, HOLE);
	EXPECT_SEGMENT_REFUSED(job, 2, offset++, ENODATA, HOLE);
	ASSERT_EQ(0, fallocate(fd, 0, 4 * KIB, 4 * KIB));
	EXPECT_SEGMENT_REFUSED(job, 2, offset++, ENODATA, HOLE);
}

TEST_F(segments, dirty_pages_are_seen)
{
	char *map = mmap(NULL, FILE_SIZE, PROT_WRITE, MAP_SHARED, self->fds[1], 0);
	struct job *job = &self->job;

	ASSERT_NE(MAP_FAILED, map);
	for (int round = 0; round < 3; round++) {
		fill(self->fds[0], 'a' + round, 50, 20000);
		fill(self->fds[0], 'k' + round, 50, 100);
		memset(map + 9000, '1' + round, 50);
		prompt_init(job);
		add_range(job, self->fds[0], 19990, 100, 0);
		add_range(job, self->fds[1], 8990, 100, 0);
		add_range(job, self->fds[0], 90, 100, 0);
		ASSERT_IDS(job);
	}
}

/* Each of these pages faults, which under the pin would never end. */
TEST_F(segments, buffers_that_map_an_input)
{
	struct job *job = &self->job;
	char *copy = malloc(100), *map;
	int fd = self->fds[0];

	ASSERT_EQ(0, ftruncate(fd, MIB));
	map = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	ASSERT_NE(MAP_FAILED, map);
	ASSERT_EQ(100, pread(fd, copy, 100, 0));
	add_literal(job, copy, 100, 0);
	segments_of(job)[job->args.nr_segments - 1].offset = (uintptr_t)map;
	job->args.starts = (uintptr_t)map + 64 * KIB;
	job->args.out_addr = (uintptr_t)map + 128 * KIB;
	job->args.out_len = 512 * KIB;
	uncache(fd);
	ASSERT_EQ(0, job_run(job));
	EXPECT_TRUE(job_is_right(job));
	free(copy);
}

TEST_F(segments, too_small_gives_the_size_and_the_starts)
{
	struct job *job = &self->job;
	uint64_t nr_tokens;
	size_t size;

	free(job_expected(job, &size, &nr_tokens));
	for (int i = 0; i < 2; i++) {
		wipe_memory(job);
		job->args.out_len = i ? 0 : size - 1;
		EXPECT_REFUSED(job, EOVERFLOW, TOO_SMALL);
		EXPECT_EQ(size, job->args.out_bytes);
		EXPECT_TRUE(starts_are_right(job));
		EXPECT_TRUE(has_no_ids(job));
	}
}

TEST_F(segments, count_only)
{
	struct job *job = &self->job;

	wipe_memory(job);
	job->args.flags = BPE_F_COUNT_ONLY;
	job->args.out_addr = 0;
	job->args.out_len = 0;
	ASSERT_IDS(job);
	job->args.starts = 0;
	ASSERT_IDS(job);
}

/* Each request has only the segments around its part, as when a prompt is over the limits. */
TEST_F(segments, parts_join_to_one_pass)
{
	const size_t context = query(self->fds[0]).cut_context, len = context + 1000, nr = 7;
	struct job *job = &self->job, part;
	int fd;

	new_text_files(&fd, 1, len + 100 * nr, 4);
	prompt_init(job);
	for (size_t i = 0; i < nr; i++)
		add_range(job, fd, 100 * i, len, i % 2 ? BPE_SEG_MARKUP : 0);
	wipe_memory(job);

	for (size_t i = 0; i < nr; i++) {
		size_t first = i ? i - 1 : 0, end = i + 3 < nr ? i + 3 : nr;

		prompt_init(&part);
		for (size_t k = first; k < end; k++)
			add_range(&part, fd, 100 * k, len, segments_of(job)[k].flags);
		part.args.flags |= BPE_F_PART | (end < nr ? BPE_F_TEXT_AFTER : 0);
		part.args.part_offset = (i - first) * len;
		part.args.part_len = len;
		part.args.out_addr = job->args.out_addr + job->args.out_bytes;
		part.args.out_len -= job->args.out_bytes;
		ASSERT_EQ(0, job_run(&part));

		for (size_t k = first; k < end; k++) {
			if (starts_of(&part)[k - first] == BPE_NO_START)
				continue;
			EXPECT_EQ(WIPED_WORD, starts_of(job)[k]);
			starts_of(job)[k] = job->args.nr_tokens + starts_of(&part)[k - first];
		}
		job->args.nr_tokens += part.args.nr_tokens;
		job->args.out_bytes += part.args.out_bytes;
	}
	EXPECT_TRUE(job_is_right(job));
}

/* With more text to come, the end of the segments is no place to cut. */
TEST_F(segments, text_after_needs_a_cut)
{
	struct job *job = &self->job;

	fill(self->fds[0], 'a', FILE_SIZE, 0);
	prompt_init(job);
	add_range(job, self->fds[0], 0, FILE_SIZE, 0);
	job->args.flags |= BPE_F_PART;
	job->args.part_len = 100;
	ASSERT_IDS(job);
	job->args.flags |= BPE_F_TEXT_AFTER;
	EXPECT_REFUSED(job, E2BIG, NO_CUT);
	job->args.part_len = FILE_SIZE - query(self->fds[0]).cut_context + 1;
	EXPECT_REFUSED(job, EINVAL, RANGE);
}

TEST_F(segments, a_queue_reads_when_posting_and_writes_when_collecting)
{
	struct job *job = &self->job;
	struct bpe_segment segment;
	char literal[] = " before";
	int queue = open_queue(1);

	add_literal(job, literal, strlen(literal), 0);
	wipe_memory(job);
	segment = segments_of(job)[1];
	ASSERT_EQ(0, post(queue, job, 0));
	memset(literal, '!', sizeof(literal));
	segments_of(job)[1].offset++;
	for (int i = 0; i < NR_FILES; i++)
		close(self->fds[i]);

	ASSERT_EQ(POLLIN, poll_for(queue, POLLIN, MAX_WAIT_MS));
	EXPECT_TRUE(has_no_ids(job));
	EXPECT_EQ(WIPED_WORD, starts_of(job)[0]);
	segments_of(job)[1] = segment;
	ASSERT_EQ(0, job_complete(job, next_completion(queue)));
	EXPECT_TRUE(job_is_right(job));
}

TEST_F(segments, each_queued_request_has_its_own_outcome)
{
	static const int errors[] = { 0, -EFAULT, -EFAULT, -EOVERFLOW, -EBADF, 0 };
	struct job jobs[ARRAY_SIZE(errors)];
	int queue = open_queue(ARRAY_SIZE(jobs));

	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		prompt_of_files(&jobs[i], self->fds, NR_FILES, 6, KIB, i);
	jobs[1].args.out_addr = 8;
	jobs[2].args.segments = 8;
	jobs[3].args.out_len = 4;
	segments_of(&jobs[4])[2].fd = -1;
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		ASSERT_EQ(0, post(queue, &jobs[i], i));

	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
		struct bpe_cqe cqe = next_completion(queue);

		ASSERT_LT(cqe.tag, ARRAY_SIZE(jobs));
		EXPECT_EQ(errors[cqe.tag], job_complete(&jobs[cqe.tag], cqe));
		EXPECT_TRUE(cqe.error ? !cqe.nr_tokens : job_is_right(&jobs[cqe.tag]));
	}
	EXPECT_TRUE(starts_are_right(&jobs[3]));
}

TEST_HARNESS_MAIN
