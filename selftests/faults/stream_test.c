// SPDX-License-Identifier: MIT
/* Whatever happens to a stream, the request ends in the right ids or a clear error. */
#include <endian.h>
#include <kselftest_harness.h>

#include "../kmod/stream.h"
#include "faults.h"

FIXTURE(stream) {
	struct stream stream;
};

/* Each test finds a stream that has taken a step, and is ready for the next. */
FIXTURE_SETUP(stream)
{
	REQUIRE_RUNNER(EXTENDED_FORM);
	stream_init(&self->stream, 200, 80);
	self->stream.decode.text_len = 2 * KIB;
	ASSERT_DECODED(&self->stream);
	self->stream.decode.start = self->stream.decode.position;
}

FIXTURE_TEARDOWN(stream)
{
	if (self->stream.text)
		restore_device();
	stream_free(&self->stream);
}

static int decode_rightly(void *stream)
{
	return stream_run(stream) || !stream_is_right(stream);
}

static pid_t start_until(struct stream *stream, const char *hold)
{
	pid_t pid;

	order(hold);
	pid = spawn(decode_rightly, stream);
	await_held(1);
	return pid;
}

TEST_F(stream, a_lost_stream_or_result_is_decoded_again)
{
	pid_t pid = start_until(&self->stream, "hold");

	order("lose-held");
	order("release");
	EXPECT_TRUE(succeeds(pid));

	order("lose 1");
	ASSERT_DECODED(&self->stream);
	EXPECT_LT(0, self->stream.decode.text_bytes);
	EXPECT_EQ(0, order("lose 0"));

	order("lose 1000");
	EXPECT_STREAM_FAILS(&self->stream, ESTALE, RESULT_LOST);
}

/* The step is sent again on the other path, and the device still gets the first. */
TEST_F(stream, a_step_that_is_sent_twice_counts_once)
{
	pid_t pid;

	if (nr_paths() < 2)
		SKIP(return, "needs two paths");
	pid = start_until(&self->stream, "hold-stages");
	order("cut-held");
	await_held(2);
	order("release");
	EXPECT_TRUE(succeeds(pid));
}

TEST_F(stream, a_step_keeps_its_pin_when_the_caller_is_killed)
{
	struct victim victim = { .fd = self->stream.decode.args.in_fd };
	pid_t racer, pid = start_until(&self->stream, "hold-stages");

	ASSERT_EQ(0, kill(pid, SIGKILL));
	EXPECT_FALSE(succeeds(pid));
	racer = spawn(racer_truncate, &victim);
	await_blocked(racer);
	EXPECT_FALSE(ends_within(racer, GRACE_MS));
	order("release");
	EXPECT_TRUE(succeeds(racer));
}

TEST_F(stream, closing_the_file_tells_the_device)
{
	order("hold-fetches");
	close_bpe_fd();
	await_held(1);
	EXPECT_EQ(1, order("held"));
}

TEST_F(stream, wrong_answers_write_nothing)
{
	ASSERT_EQ(0, ftruncate(self->stream.decode.args.out_fd, 0));
	/* Too many ids, and then no record although the position has moved. */
	order("answer-stages 0 0x80000001ffffffff");
	EXPECT_STREAM_FAILS(&self->stream, EPROTO, BAD_RESULT);
	order("answer-stages 0 0x8000000000000000");
	EXPECT_STREAM_FAILS(&self->stream, EPROTO, BAD_RESULT);
	order("answer-stages 0x7ca 0");
	EXPECT_STREAM_FAILS(&self->stream, EIO, DECODER);
	order("answer-stages 0x7cb 0");
	EXPECT_STREAM_FAILS(&self->stream, EAGAIN, TOO_MANY);
	EXPECT_EQ(0, stat_of(self->stream.decode.args.out_fd).st_size);

	order("restore");
	ASSERT_DECODED(&self->stream);
}

TEST_HARNESS_MAIN
