// SPDX-License-Identifier: MIT
/* Ids that go to the caller's memory, and strict mode. */
#include <endian.h>
#include <glob.h>
#include <kselftest_harness.h>
#include <poll.h>

#include "prompt.h"
#include "queue.h"

/* The most that one Fetch carries. */
#define MAX_TRANSFER	(256 * KIB)

FIXTURE(memory) {
	struct job job;
	uint64_t max_user_memory;
};

FIXTURE_SETUP(memory)
{
	REQUIRE(EXTENDED_FORM);
	job_init(&self->job, 10001, 40);
	to_memory(&self->job, MIB);
	self->max_user_memory = read_number("/sys/module/bpe/parameters/max_user_memory");
}

FIXTURE_TEARDOWN(memory)
{
	if (!geteuid() && self->max_user_memory) {
		attach_with_limits(0, 0);
		set_module_param("max_user_memory", self->max_user_memory);
	}
}

static void replace_text(struct job *job, size_t len)
{
	job_free(job);
	job_init(job, len, 41);
	to_memory(job, MIB);
}

static size_t packed_size(const struct job *job)
{
	unsigned int bits = 32 - __builtin_clz(tok_vocab_info(host_vocab())->nr_ids - 1);

	return (job->args.nr_tokens * bits + 7) / 8;
}

TEST_F(memory, the_query_reports_it)
{
	const uint32_t features = BPE_QUERY_STRICT | BPE_QUERY_STAGE | BPE_QUERY_SEGMENTS;
	const uint32_t flags = BPE_F_STRICT | BPE_F_TO_MEMORY | BPE_F_TEXT_AFTER;
	struct bpe_query answer = query(self->job.in);

	EXPECT_EQ(features, answer.features & features);
	EXPECT_EQ(flags, answer.tokenize_flags & flags);
	EXPECT_LT(0, answer.cut_context);
	ASSERT_LE(MIB, answer.max_to_memory);

	self->job.args.in_len = answer.max_to_memory + 1ULL;
	EXPECT_REFUSED(&self->job, E2BIG, TOO_LARGE);
}

TEST_F(memory, options_for_an_unprivileged_user)
{
	static const uint32_t options[] = {
		0, BPE_F_SPECIAL, BPE_F_STRICT, BPE_F_NO_BOS | BPE_F_NO_NUL,
	};
	struct job *job = &self->job;

	job->args.in_fd = reopen(job->in, O_RDONLY);
	if (!geteuid())
		become(NOBODY);
	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		job->args.flags = BPE_F_TO_MEMORY | options[i];
		ASSERT_IDS(job);
		EXPECT_EQ(WIPED_WORD, ids_of(job)[job->args.nr_tokens]);
	}

	job->len = 0;
	job->args.in_len = 0;
	ASSERT_IDS(job);
}

/* Returns whether every path to the namespace has the scheduler. */
static bool set_scheduler(const char *name)
{
	bool done = true;
	glob_t paths;

	if (glob("/sys/class/nvme/nvme*/nvme*/queue/scheduler", 0, NULL, &paths))
		return false;
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		int fd = open(paths.gl_pathv[i], O_WRONLY);

		done &= write(fd, name, strlen(name)) > 0;
		close(fd);
	}
	globfree(&paths);
	return done;
}

/* Linux 6.1 crashes if a command reaches BFQ, as one that is sent under a block plug does. */
TEST_F(memory, beside_an_io_scheduler)
{
	if (!set_scheduler("bfq"))
		SKIP(return, "this takes root, and a kernel with BFQ");
	ASSERT_IDS(&self->job);
	EXPECT_TRUE(set_scheduler("none"));
}

TEST_F(memory, strict_mode_with_an_output_file)
{
	struct job job;

	job_init(&job, 10001, 42);
	job.args.flags = BPE_F_STRICT;
	ASSERT_RIGHT(&job);
	job.args.flags |= BPE_F_SPECIAL;
	EXPECT_REFUSED(&job, EINVAL, FLAGS);
}

TEST_F(memory, a_good_hint_costs_two_commands_and_no_block_io)
{
	struct bpe_nvme_counters before, after;
	struct job *job = &self->job;
	uint64_t commands;

	REQUIRE_ROOT();
	ASSERT_IDS(job);
	job->args.packed_hint = packed_size(job) + 64;
	sync();
	uncache(job->in);
	commands = module_counter("stats/commands");
	before = device_counters();
	ASSERT_IDS(job);
	after = device_counters();

	EXPECT_EQ(commands + 2, module_counter("stats/commands"));
	EXPECT_EQ(job->len, le64toh(after.text_bytes) - le64toh(before.text_bytes));
	EXPECT_EQ(before.read_bytes, after.read_bytes);
	EXPECT_EQ(0, cached_bytes(job->in));
	EXPECT_LE(le64toh(after.staged_bytes), le64toh(before.staged_bytes));
	/* The ids are packed.  The margin is for headers, and for reading these counters. */
	EXPECT_LT(le64toh(after.link_tx_bytes) - le64toh(before.link_tx_bytes),
		  packed_size(job) + 2 * KIB);
}

TEST_F(memory, a_wrong_hint_tokenizes_once_and_leaves_nothing_staged)
{
	static const uint32_t hints[] = { 1, 4, 1001, 100 * KIB + 1, UINT32_MAX };
	struct job *job = &self->job;

	REQUIRE_ROOT();
	for (size_t i = 0; i < ARRAY_SIZE(hints); i++) {
		struct bpe_nvme_counters before = device_counters(), after;

		job->args.packed_hint = hints[i];
		ASSERT_IDS(job);
		after = device_counters();
		EXPECT_EQ(1, le64toh(after.tokenize_cmds) - le64toh(before.tokenize_cmds));
		EXPECT_EQ(hints[i] < packed_size(job) ? 2 : 1,
			  le64toh(after.fetch_cmds) - le64toh(before.fetch_cmds));
		EXPECT_LE(le64toh(after.staged_bytes), le64toh(before.staged_bytes));
	}
}

TEST_F(memory, a_result_larger_than_a_transfer)
{
	replace_text(&self->job, 500 * KIB);
	ASSERT_IDS(&self->job);
	EXPECT_LT(MAX_TRANSFER, packed_size(&self->job));
}

TEST_F(memory, as_much_text_as_the_device_takes)
{
	struct job *job = &self->job;

	REQUIRE_ROOT();
	attach_with_limits(64 * KIB, 0);
	ASSERT_GE(64 * KIB, query(job->in).max_to_memory);
	replace_text(job, query(job->in).max_to_memory);
	ASSERT_IDS(job);
}

TEST_F(memory, parts_join_to_one_pass)
{
	struct job *job = &self->job, part = *job;
	unsigned int seed = 43;

	part.args.flags |= BPE_F_PART;
	for (int i = 0; part.args.part_offset < job->len; i++) {
		size_t len = rand_r(&seed) % (i % 2 ? job->len / 2 : 4);
		size_t left = job->len - part.args.part_offset;

		part.args.part_len = len < left ? len : left;
		ASSERT_EQ(0, job_run(&part));
		part.args.part_offset += part.args.part_len;
		part.args.out_addr += part.args.out_bytes;
		job->args.out_bytes += part.args.out_bytes;
		job->args.nr_tokens += part.args.nr_tokens;
	}
	EXPECT_TRUE(job_is_right(job));
}

TEST_F(memory, too_small_says_the_size)
{
	struct job *job = &self->job;
	uint64_t nr_tokens;
	size_t size;

	free(job_expected(job, &size, &nr_tokens));
	wipe_memory(job);
	job->args.out_len = size - 1;
	EXPECT_REFUSED(job, EOVERFLOW, TOO_SMALL);
	EXPECT_EQ(size, job->args.out_bytes);
	EXPECT_TRUE(has_no_ids(job));

	job->args.out_len = size;
	ASSERT_IDS(job);
	EXPECT_EQ(WIPED_WORD, ids_of(job)[nr_tokens]);
}

TEST_F(memory, invalid_arguments)
{
	struct job *valid = &self->job;

	EXPECT_REFUSED_WITH(valid, args.out_fd = valid->out, EINVAL, FLAGS);
	EXPECT_REFUSED_WITH(valid, args.out_offset = 4, EINVAL, FLAGS);
	EXPECT_REFUSED_WITH(valid, args.flags |= BPE_F_U16, EINVAL, FLAGS);
	EXPECT_REFUSED_WITH(valid, args.flags |= BPE_F_COUNT_ONLY, EINVAL, FLAGS);
	EXPECT_REFUSED_WITH(valid, args.flags |= BPE_F_TEXT_AFTER, EINVAL, FLAGS);
	EXPECT_REFUSED_WITH(valid, args.starts = valid->args.out_addr, EINVAL, FLAGS);
	EXPECT_REFUSED_WITH(valid, args.segments = valid->args.out_addr, EINVAL, FLAGS);
	EXPECT_REFUSED_WITH(valid, args.in_len++, EINVAL, PAST_EOF);
	EXPECT_REFUSED_WITH(valid, args.vocab[0] = 1, ENOKEY, NO_VOCAB);
	valid->args.key_len = 1;
	EXPECT_REFUSED_WITH(valid, args.record_mode = BPE_NVME_RECORD_SEPARATOR, EINVAL, FLAGS);

	job_init(valid, 100, 44);
	EXPECT_REFUSED_WITH(valid, args.out_addr = (uintptr_t)valid->text, EINVAL, FLAGS);
	EXPECT_REFUSED_WITH(valid, args.packed_hint = 1, EINVAL, FLAGS);
}

TEST_F(memory, bad_addresses)
{
	struct job *job = &self->job;

	EXPECT_REFUSED_WITH(job, args.out_addr = 8, EFAULT, NONE);
	EXPECT_REFUSED_WITH(job, args.out_addr = 0xffff888000000000, EFAULT, NONE);
	ASSERT_EQ(0, mprotect(ids_of(job) + KIB, 4 * KIB, PROT_READ));
	EXPECT_REFUSED(job, EFAULT, NONE);

	/* The address needs no alignment. */
	job->args.out_addr += 8 * KIB + 1;
	job->args.out_len -= 8 * KIB + 1;
	ASSERT_IDS(job);
}

TEST_F(memory, a_device_without_the_features)
{
	struct job *job = &self->job, prompt;

	REQUIRE_ROOT();
	prompt_of_files(&prompt, &job->in, 1, 2, 100, 45);
	attach_as(0, 0, BPE_NVME_FEAT_SEGMENTS | BPE_NVME_FEAT_STRICT);
	EXPECT_EQ(0, query(job->in).features & (BPE_QUERY_SEGMENTS | BPE_QUERY_STRICT));
	EXPECT_REFUSED(&prompt, EOPNOTSUPP, NO_FEATURE);
	EXPECT_REFUSED_WITH(job, args.flags |= BPE_F_STRICT, EOPNOTSUPP, NO_FEATURE);
	ASSERT_IDS(job);

	attach_as(0, 0, STAGING);
	EXPECT_EQ(0, query(job->in).features & (BPE_QUERY_SEGMENTS | BPE_QUERY_STAGE));
	EXPECT_REFUSED(job, EOPNOTSUPP, NO_FEATURE);
}

/* A result counts against its user until it is collected, or its queue is closed. */
TEST_F(memory, the_limit_on_memory)
{
	struct job *job = &self->job, other;
	int queue = open_queue(2);

	REQUIRE_ROOT();
	replace_text(job, 100 * KIB);
	other = *job;
	ASSERT_IDS(job);
	job->args.packed_hint = packed_size(job) + 64;
	other.args.packed_hint = job->args.packed_hint;
	set_module_param("max_user_memory", packed_size(job) / 2);
	EXPECT_REFUSED_WITH(job, args.nr_tokens = 0, EAGAIN, TOO_MANY);

	set_module_param("max_user_memory", packed_size(job) * 3 / 2);
	for (int round = 0; round < 2; round++) {
		ASSERT_EQ(0, post(queue, job, 0));
		ASSERT_EQ(POLLIN, poll_for(queue, POLLIN, MAX_WAIT_MS));
		EXPECT_REFUSED(&other, EAGAIN, TOO_MANY);
		bpe_fd();
		ASSERT_EQ(0, setresuid(NOBODY, NOBODY, 0));
		EXPECT_EQ(0, job_run(&other));
		ASSERT_EQ(0, setresuid(0, 0, 0));

		ASSERT_EQ(0, round ? close(queue) : job_complete(job, next_completion(queue)));
		while (module_counter("stats/in_flight"))
			usleep(1000);
		ASSERT_IDS(&other);
	}
}

TEST_HARNESS_MAIN
