// SPDX-License-Identifier: MIT
/* Whatever breaks a corpus run on the device, resuming gives an unbroken run's bytes. */
#include <kselftest_harness.h>

#include "../device/corpus_kit.h"
#include "faults.h"

/* The harness ends its macros with a semicolon.  NOLINTBEGIN(bugprone-suspicious-semicolon) */

#define TIMEOUT_MS	2000

static const struct bpe_corpus_options resuming = {
	.format = BPE_CORPUS_MEGATRON,
	.flags = BPE_CORPUS_RESUME,
};

static void (*fault)(void);
static int hog = -1;

/* Injects the fault once, after the first part.  It sleeps so that it is called after that part. */
static int inject_fault(void *arg __attribute__((unused)), const struct bpe_corpus_status *now)
{
	if (!now->input_done) {
		usleep(110000);
	} else if (fault) {
		fault();
		fault = NULL;
	}
	return 0;
}

static int run_into_fault(void *arg __attribute__((unused)))
{
	struct bpe_corpus_options options = resuming;

	options.progress = inject_fault;
	return corpus(options, BPE_BACKEND_DEVICE);
}

FIXTURE(corpus) {
	uint64_t max_request;
	uint64_t timeout_ms;
};

FIXTURE_SETUP(corpus)
{
	REQUIRE_RUNNER(EXTENDED_FORM);
	enter_folder();
	append("in/a.jsonl", "", JSON_LINE, 3000);
	self->max_request = set_module_param("max_request", 64 * KIB);
	self->timeout_ms = read_number("/sys/module/bpe/parameters/command_timeout_ms");
}

FIXTURE_TEARDOWN(corpus)
{
	if (!self->max_request)
		return;
	restore_device();
	set_module_param("max_request", self->max_request);
	set_module_param("command_timeout_ms", self->timeout_ms);
	remove_folder();
}

#define EXPECT_RESUMES() do {						\
	EXPECT_NE(0, access("out.bin", F_OK));				\
	ASSERT_CORPUS(resuming, DEVICE);				\
	EXPECT_LT(0, status.input_resumed);				\
	EXPECT_LT(0, status.device_bytes);				\
	EXPECT_TRUE(host_agrees(resuming));				\
} while (0)

/* Only one process may give orders at a time, so the child stops until the parent has. */
static void pause_self(void)
{
	must(!raise(SIGSTOP));
}

/* Returns once the link holds back a command of the run's second part. */
static pid_t start_held(void)
{
	pid_t pid;
	int how;

	fault = pause_self;
	pid = spawn(run_into_fault, NULL);
	must(waitpid(pid, &how, WUNTRACED) == pid && WIFSTOPPED(how));
	set_module_param("command_timeout_ms", TIMEOUT_MS);
	order("hold");
	must(!kill(pid, SIGCONT));
	await_held(1);
	return pid;
}

TEST_F(corpus, killed_with_a_command_in_flight)
{
	pid_t pid = start_held();

	set_module_param("command_timeout_ms", self->timeout_ms);
	ASSERT_EQ(0, kill(pid, SIGKILL));
	order("release");
	EXPECT_FALSE(succeeds(pid));
	restore_device();
	EXPECT_RESUMES();
}

static void fill_disk(void)
{
	hog = take_free_space(0);
}

TEST_F(corpus, full_disk)
{
	/* More than a file system sets aside for a growing file. */
	append("in/b.jsonl", "", JSON_LINE, 3000);
	fault = fill_disk;
	EXPECT_EQ(-ENOSPC, run_into_fault(NULL));
	ASSERT_EQ(0, ftruncate(hog, 0));
	close(hog);
	EXPECT_RESUMES();
}

TEST_F(corpus, lost_target)
{
	pid_t pid = start_held();

	set_module_param("command_timeout_ms", self->timeout_ms);
	order("kill");
	EXPECT_FALSE(succeeds(pid));
	restore_device();
	EXPECT_RESUMES();
}

static void answer_wrongly(void)
{
	order("answer 0 0xffffffffffffffff");
}

TEST_F(corpus, the_host_takes_over_from_a_wrong_device)
{
	struct bpe_corpus_options options = resuming;

	fault = answer_wrongly;
	options.progress = inject_fault;
	ASSERT_CORPUS(options, AUTO);
	EXPECT_EQ(BPE_REASON_BAD_RESULT, status.reason);
	EXPECT_LT(0, status.device_bytes);
	EXPECT_LT(0, status.host_bytes);
	EXPECT_TRUE(host_agrees(options));
}

int main(int argc, char **argv)
{
	if (getenv("BPE_TEST_CONTROL"))
		open_context();
	return test_harness_run(argc, argv);
}

/* NOLINTEND(bugprone-suspicious-semicolon) */
