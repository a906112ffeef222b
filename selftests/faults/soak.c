// SPDX-License-Identifier: MIT
/* The tests that take minutes: `make soak`. */
#include <kselftest_harness.h>
#include <stdatomic.h>

#include "../kmod/prompt.h"
#include "faults.h"

#define NR_USERS	64
#define NR_RESULTS	10000
#define FIRST_UID	3000
#define RACE_MS		45000
#define PASSAGES_SIZE	(64 * KIB)
#define TIME_LIMIT	3000

/* A leak of the smallest thing that a request allocates, its command, is over twice this. */
#define MEMORY_NOISE	(1024 * KIB)

FIXTURE(soak) {
	struct tally {
		atomic_int left, right, prompts;
		atomic_uint next_user;
		/* A file that all the users' prompts quote. */
		int passages;
	} *tally;
	struct job job, prompt;
	struct victim victims[2];
	uint64_t end;
};

FIXTURE_SETUP(soak)
{
	REQUIRE_RUNNER(EXTENDED_FORM);
	self->tally = mmap(NULL, sizeof(*self->tally), PROT_READ | PROT_WRITE,
			   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	ASSERT_NE(MAP_FAILED, self->tally);
	new_text_files(&self->tally->passages, 1, PASSAGES_SIZE, 29);
}

FIXTURE_TEARDOWN(soak)
{
	restore_device();
}

/* Kernel memory that is in use and that no cache accounts for. */
static int64_t kernel_memory(void)
{
	static const char *const kinds[] = { "SUnreclaim:", "VmallocUsed:" };
	char info[4096] = "";
	int fd = open("/proc/meminfo", O_RDONLY | O_CLOEXEC);
	int64_t total = 0;

	sync();
	for (int i = 0; i < 3; i++) {
		sleep(2);
		write_number("/proc/sys/vm/drop_caches", 3);
	}
	must(read(fd, info, sizeof(info) - 1) > 0 && !close(fd));
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		total += strtoll(strstr(info, kinds[i]) + strlen(kinds[i]), NULL, 10) * KIB;
	return total;
}

/* Every text is new.  One output in eight is too, and one request in four is a prompt. */
static int user_main(void *arg)
{
	struct tally *tally = arg;
	struct job job, prompt;
	int n;

	become(FIRST_UID + tally->next_user++ % NR_USERS);
	job_init(&job, 0, 0);
	prompt_init(&prompt);
	while ((n = tally->left--) > 0) {
		free(job.text);
		job.len = 1 + n * 7919 % 6000;
		job.text = make_text(job.len, n);
		job.args.in_len = job.len;
		put(job.in, job.text, job.len, 0);
		must(n % 8 || !ftruncate(job.out, 0));
		if (n % 4 != 1) {
			tally->right += !job_run(&job) && job_is_right(&job);
			continue;
		}
		prompt.len = 0;
		prompt.args.nr_segments = 0;
		prompt.args.packed_hint = n % 3 * 100;
		add_literal(&prompt, job.text, job.len, BPE_SEG_MARKUP);
		add_range(&prompt, tally->passages, n % (PASSAGES_SIZE / 2), job.len, 0);
		add_range(&prompt, job.in, 0, job.len, 0);
		tally->right += !job_run(&prompt) && job_is_right(&prompt);
	}
	return 0;
}

static int run_users(struct tally *tally, int nr_results)
{
	pid_t users[NR_USERS];

	tally->left = nr_results;
	tally->right = 0;
	for (int i = 0; i < NR_USERS; i++)
		users[i] = spawn(user_main, tally);
	for (int i = 0; i < NR_USERS; i++)
		must(succeeds(users[i]));
	return tally->right;
}

TEST_F_TIMEOUT(soak, many_users, TIME_LIMIT)
{
	int64_t before, growth;
	int right;

	/* Warm up until the workers, the quota records and the slab caches stop growing. */
	ASSERT_EQ(NR_RESULTS / 5, run_users(self->tally, NR_RESULTS / 5));
	before = kernel_memory();
	right = run_users(self->tally, NR_RESULTS);
	growth = kernel_memory() - before;

	TH_LOG("measured: %d of %d right; kernel memory grew by %lld KiB", right, NR_RESULTS,
	       (long long)growth / 1024);
	EXPECT_EQ(NR_RESULTS, right);
	EXPECT_LT(growth, (int64_t)MEMORY_NOISE);
}

/* Takes either file's blocks away in every way there is, and then gives it new ones. */
static int racer_main(void *arg)
{
	static int (*const racers[])(void *victim) = {
		racer_truncate, racer_punch, racer_collapse, racer_clone_into,
		racer_swap_extents, racer_mmap_write, racer_direct_write, racer_gup_write,
	};
	FIXTURE_DATA(soak) *self = arg;
	unsigned int seed = self->tally->next_user++;

	while (now_ms() < self->end) {
		struct victim *v = &self->victims[rand_r(&seed) % 2];

		/* Any of these may find the file system full, or the file gone. */
		racers[rand_r(&seed) % ARRAY_SIZE(racers)](v);
		usleep(rand_r(&seed) % 20000);
		if (pwrite(v->fd, v->data, v->size, 0) < 0 ||
		    pwrite(v->donor, v->data, v->size, 0) < 0)
			must(errno == ENOSPC);
		usleep(rand_r(&seed) % 100000);
	}
	return 0;
}

static int bystander_main(void *arg)
{
	FIXTURE_DATA(soak) *self = arg;
	struct bystander bystander = { .fd = new_file() };

	while (now_ms() < self->end) {
		bystander_grow(&bystander, 64 * MIB);
		usleep(100000);
		must(bystander_is_intact(&bystander) && !ftruncate(bystander.fd, 0));
		bystander.size = 0;
		usleep(300000);
	}
	return 0;
}

/*
 * Racers move the text's blocks about but write only that same text.  It repeats
 * every block, so a request that succeeds has one right count.
 */
static int requester_main(void *arg)
{
	FIXTURE_DATA(soak) *self = arg;
	struct job *job = &self->job;
	uint64_t nr_tokens;
	size_t size;

	free(job_expected(job, &size, &nr_tokens));
	while (now_ms() < self->end) {
		int err = job_run(job);

		must(!err || err == -ENODATA || err == -ENOSPC || err == -EBUSY ||
		     job->args.reason == BPE_REASON_PAST_EOF);
		must(err || job->args.nr_tokens == nr_tokens);
		must(!shows_bystander(job->out));
		self->tally->right += !err;
		usleep(10000);
	}
	return 0;
}

/* For the same reason, a prompt that succeeds has one right list of ids. */
static int prompter_main(void *arg)
{
	FIXTURE_DATA(soak) *self = arg;
	struct job *job = &self->prompt;

	while (now_ms() < self->end) {
		int err = job_run(job);

		must(!err || err == -ENODATA || err == -ENOSPC || err == -EBUSY ||
		     job->args.reason == BPE_REASON_PAST_EOF);
		must(err || job_is_right(job));
		self->tally->prompts += !err;
		usleep(10000);
	}
	return 0;
}

TEST_F_TIMEOUT(soak, long_race, TIME_LIMIT)
{
	int (*const roles[])(void *arg) = {
		racer_main, bystander_main, requester_main, requester_main, prompter_main,
	};
	struct job *job = &self->job;
	pid_t pids[ARRAY_SIZE(roles)];

	prepared_job_init(job, 32 * KIB, 30);
	for (size_t i = 4 * KIB; i < job->len; i += 4 * KIB)
		memcpy(job->text + i, job->text, 4 * KIB);
	put(job->in, job->text, job->len, 0);
	self->victims[0] = victim_of(job->in);
	self->victims[1] = victim_of(job->out);
	prompt_of_files(&self->prompt, (int[]){ self->tally->passages, job->in }, 2, 8, 4 * KIB,
			33);
	take_free_space(MIB);

	self->end = now_ms() + RACE_MS;
	for (size_t i = 0; i < ARRAY_SIZE(roles); i++)
		pids[i] = spawn(roles[i], self);
	for (size_t i = 0; i < ARRAY_SIZE(roles); i++)
		EXPECT_TRUE(succeeds(pids[i]));
	TH_LOG("measured: %d requests and %d prompts got through the race", self->tally->right,
	       self->tally->prompts);
	EXPECT_LT(0, (int)self->tally->prompts);
	EXPECT_LT(0, (int)self->tally->right);
}

/* With the device's real limits: over 4,096 extents, and then over its largest text window. */
TEST_F_TIMEOUT(soak, large_texts, TIME_LIMIT)
{
	struct job *job = &self->job;

	job_init(job, 17 * MIB, 31);
	ASSERT_EQ(0, ftruncate(job->in, 0));
	put_scattered(job->in, job->text, job->len);
	ASSERT_LT(BPE_NVME_MAX_EXTENTS, count_extents(job->in));
	ASSERT_RIGHT(job);
	job_free(job);

	job_init(job, 40 * MIB, 32);
	ASSERT_RIGHT(job);
}

TEST_HARNESS_MAIN
