// SPDX-License-Identifier: MIT
/* Whatever happens to a staged result, the request ends in the right ids or a clear error. */
#include <endian.h>
#include <kselftest_harness.h>

#include "../kmod/prompt.h"
#include "faults.h"

#define TIMEOUT_MS	2000

FIXTURE(staged) {
	int fds[3];
	struct job prompt;
	/* Its output is new, so it is staged and then committed. */
	struct job fresh;
	uint64_t timeout_ms;
};

FIXTURE_SETUP(staged)
{
	REQUIRE_RUNNER(EXTENDED_FORM);
	new_text_files(self->fds, ARRAY_SIZE(self->fds), 16 * KIB, 70);
	prompt_of_files(&self->prompt, self->fds, ARRAY_SIZE(self->fds), 6, 2 * KIB, 70);
	/* The hint is too low, so the prompt takes a second Fetch. */
	self->prompt.args.packed_hint = 4;
	wipe_memory(&self->prompt);
	job_init(&self->fresh, 8 * KIB, 71);
	ASSERT_EQ(0, syncfs(self->fresh.in));
	self->timeout_ms = read_number("/sys/module/bpe/parameters/command_timeout_ms");
}

/* Whatever happened, the next requests work. */
FIXTURE_TEARDOWN(staged)
{
	if (!self->timeout_ms)
		return;
	restore_device();
	set_module_param("command_timeout_ms", self->timeout_ms);
	attach_with_limits(0, 0);
	EXPECT_TRUE(!job_run(&self->prompt) && job_is_right(&self->prompt));
	EXPECT_TRUE(!job_run(&self->fresh) && job_is_right(&self->fresh));
}

static uint64_t nr_tokenize_cmds(void)
{
	return le64toh(device_counters().tokenize_cmds);
}

static bool has_no_count(const struct job *job)
{
	return !job->args.nr_tokens &&
	       (!stat_of(job->out).st_size || is_filled(job->out, 0xff, BPE_NVME_HEADER_SIZE, 0));
}

TEST_F(staged, a_lost_handle_is_staged_again)
{
	uint64_t stages = nr_tokenize_cmds();

	/* When only the first Fetch fails, the second still finds the result. */
	order("lose 1");
	ASSERT_IDS(&self->prompt);
	EXPECT_EQ(stages + 1, nr_tokenize_cmds());

	order("lose 2");
	ASSERT_IDS(&self->prompt);
	EXPECT_EQ(0, order("lose 0"));
	EXPECT_EQ(stages + 3, nr_tokenize_cmds());
}

/* The first Fetch has brought the start of the old text's ids, which must not be kept. */
TEST_F(staged, a_handle_lost_half_way_mixes_no_two_results)
{
	struct job *prompt = &self->prompt;
	struct task task;

	prompt_init(prompt);
	add_range(prompt, self->fds[0], 0, 16 * KIB, 0);
	prompt->args.packed_hint = KIB;
	task = task_start_until(prompt, 0, "hold-fetches");

	prompt->text = make_text(prompt->len, 72);
	put(self->fds[0], prompt->text, prompt->len, 0);
	order("lose-held");
	order("release");
	EXPECT_EQ(0, task_finish(task));
	EXPECT_TRUE(job_is_right(prompt));
}

TEST_F(staged, a_file_that_shrinks_before_it_is_staged_again)
{
	struct task task = task_start_until(&self->prompt, 0, "hold-fetches");
	struct victim victim = victim_of(self->fds[1]);

	ASSERT_EQ(0, racer_truncate(&victim));
	order("lose-held");
	order("release");
	EXPECT_EQ(-EINVAL, task_finish(task));
	EXPECT_EQ(BPE_REASON_PAST_EOF, self->prompt.args.reason);
	EXPECT_TRUE(has_no_ids(&self->prompt));
	put(victim.fd, victim.data, victim.size, 0);
}

TEST_F(staged, a_device_that_loses_every_handle)
{
	order("lose 1000");
	EXPECT_REFUSED(&self->prompt, ESTALE, RESULT_LOST);
	EXPECT_TRUE(has_no_ids(&self->prompt));

	/* An output file can still be written, by tokenizing again. */
	order("lose 1000");
	ASSERT_RIGHT(&self->fresh);
	EXPECT_GT(1000, order("lose 0"));
}

TEST_F(staged, some_of_many_commits_lose_their_handles)
{
	attach_with_limits(64 * KIB, 0);
	job_init(&self->fresh, 100 * KIB, 73);
	order("lose 2");
	ASSERT_RIGHT(&self->fresh);
	EXPECT_EQ(0, order("lose 0"));
}

TEST_F(staged, records_that_lose_their_handles)
{
	struct job *job = &self->fresh;
	struct victim first;

	attach_with_limits(64 * KIB, 0);
	job_init(job, 40 * KIB, 74);
	job->args.record_mode = BPE_NVME_RECORD_SEPARATOR;
	job->args.key_len = 1;
	job->args.key[0] = '\n';
	ASSERT_EQ(0, job_run(job));
	ASSERT_EQ(0, ftruncate(job->out, (job->args.out_bytes + 4095) & ~4095));
	first = victim_of(job->out);

	ASSERT_EQ(0, ftruncate(job->out, 0));
	order("lose 1");
	ASSERT_EQ(0, job_run(job));
	EXPECT_EQ(0, order("lose 0"));
	EXPECT_LT(100, job->args.nr_records);
	EXPECT_TRUE(holds(job->out, first.data, job->args.out_bytes, 0));
	job_init(job, KIB, 75);
}

/* The Stage reaches the device after the pin has ended, and reads a bystander's blocks. */
TEST_F(staged, a_lost_stage_gives_no_ids)
{
	struct victim victim = victim_of(self->fds[1]);
	struct bystander bystander = { .fd = new_file() };
	int hog = take_free_space(256 * KIB);
	struct task task;

	set_module_param("command_timeout_ms", TIMEOUT_MS);
	task = task_start_staged(&self->prompt, 0);
	order("cut");
	EXPECT_EQ(-ENOLINK, task_finish(task));
	EXPECT_EQ(BPE_REASON_LINK, self->prompt.args.reason);
	set_module_param("command_timeout_ms", self->timeout_ms);
	order("reconnect");
	await_live_paths(nr_paths());

	ASSERT_EQ(0, racer_punch(&victim));
	bystander_grow(&bystander, 64 * MIB);
	order("release");
	await_idle();
	EXPECT_TRUE(has_no_ids(&self->prompt));
	ASSERT_EQ(0, ftruncate(hog, 0));
	ASSERT_EQ(0, syncfs(hog));
	put(victim.fd, victim.data, victim.size, 0);
}

TEST_F(staged, another_path_takes_over)
{
	static const char *const holds[] = {
		"hold", "hold-stages", "hold-first-fetches", "hold-fetches",
	};

	if (nr_paths() < 2)
		SKIP(return, "there is one path");
	set_module_param("command_timeout_ms", TIMEOUT_MS);
	for (size_t i = 0; i < ARRAY_SIZE(holds); i++) {
		struct job *job = i ? &self->prompt : &self->fresh;
		struct task task;

		wipe_memory(&self->prompt);
		task = task_start_until(job, 0, holds[i]);
		order("cut-held");
		order("release");
		EXPECT_EQ(0, task_finish(task))
			TH_LOG("with %s: reason %u", holds[i], job->args.reason);
		EXPECT_TRUE(job_is_right(job));
		restore_device();
	}
}

/* One request is at each step: its Stage, its second Fetch, or its Commit. */
TEST_F(staged, the_target_restarts)
{
	struct job fetching, *jobs[] = { &self->fresh, &fetching, &self->prompt };
	struct task tasks[ARRAY_SIZE(jobs)];

	prompt_of_files(&fetching, self->fds, ARRAY_SIZE(self->fds), 6, 2 * KIB, 76);
	wipe_memory(&fetching);
	fetching.args.packed_hint = 4;
	set_module_param("command_timeout_ms", 2 * TIMEOUT_MS);
	tasks[0] = task_start_held(&self->fresh);
	tasks[1] = task_start_until(&fetching, 0, "hold-fetches");
	tasks[2] = task_start_staged(&self->prompt, 0);
	order("kill");
	undo_faults();

	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
		int err = task_finish(tasks[i]);
		uint32_t reason = jobs[i]->args.reason;

		if (!err) {
			EXPECT_TRUE(job_is_right(jobs[i]));
			continue;
		}
		EXPECT_TRUE(reason == BPE_REASON_LINK || reason == BPE_REASON_TIMEOUT)
			TH_LOG("request %zu: error %d, reason %u", i, err, reason);
		await_live_paths(nr_paths());
		EXPECT_TRUE(i ? has_no_ids(jobs[i]) : has_no_count(jobs[i]));
	}
}

TEST_F(staged, impossible_answers)
{
	static const char *const answers[] = {
		"fetched 0 0",			/* no ids, though the Stage counted some */
		"fetched 0 0xffffffff",
		"fetched 1 0",			/* no starts */
		"fetched 1 0x40000008",
		"fetched 2 0",			/* ids without bits */
		"fetched 2 33",
		"answer-stages 0 0",		/* success, as from a base-only device */
		"answer-stages 0 0xffffffffffffffff",
	};

	for (size_t i = 0; i < ARRAY_SIZE(answers); i++) {
		undo_faults();
		order(answers[i]);
		EXPECT_EQ(-EPROTO, job_run(&self->prompt))
			TH_LOG("with \"%s\"", answers[i]);
		EXPECT_EQ(BPE_REASON_BAD_RESULT, self->prompt.args.reason);
		EXPECT_TRUE(has_no_ids(&self->prompt));
	}

	order("answer-stages 0x281 0");
	EXPECT_REFUSED(&self->prompt, EIO, DEVICE);
	EXPECT_EQ(0x281, self->prompt.args.nvme_status);
	EXPECT_TRUE(has_no_ids(&self->prompt));
}

TEST_HARNESS_MAIN
