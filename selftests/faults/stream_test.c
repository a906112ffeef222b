// SPDX-License-Identifier: MIT
/* BPE_IOC_DECODE.  Whatever happens to its stream, it ends in the right ids or a clear error. */
#include <endian.h>
#include <kselftest_harness.h>

#include "faults.h"
#include "stream.h"

#define NR_LINES	3000

FIXTURE(decode) {
	struct stream stream;
};

FIXTURE_SETUP(decode)
{
	REQUIRE_RUNNER(EXTENDED_FORM);
	stream_init(&self->stream, NR_LINES, 1);
}

FIXTURE_TEARDOWN(decode)
{
	if (self->stream.text)
		attach_with_limits(0, 0);
	stream_free(&self->stream);
}

#define EXPECT_FAILS_WITH(change, err, why) do {			\
	struct stream changed_ = self->stream;				\
									\
	changed_.decode.change;						\
	EXPECT_STREAM_FAILS(&changed_, err, why);			\
} while (0)

TEST(numbers_never_change)
{
	EXPECT_EQ(0xc160d508, BPE_IOC_DECODE);
	EXPECT_EQ(64, offsetof(struct bpe_decode_file, args));
	EXPECT_EQ(57, BPE_REASON_DECODER);
}

TEST_F(decode, refusals)
{
	struct bpe_decode_file *decode = &self->stream.decode;

	EXPECT_FAILS_WITH(codec = BPE_NVME_CODEC_NONE, EINVAL, FLAGS);
	EXPECT_FAILS_WITH(codec = BPE_NVME_CODEC_PARQUET + 1, EINVAL, FLAGS);
	EXPECT_FAILS_WITH(pad = 1, EINVAL, FLAGS);
	EXPECT_FAILS_WITH(pad2 = 1, EINVAL, FLAGS);
	EXPECT_FAILS_WITH(stop = 1, EINVAL, FLAGS);
	EXPECT_FAILS_WITH(args.flags &= ~BPE_F_SKIP_BAD, EINVAL, FLAGS);
	EXPECT_FAILS_WITH(args.flags |= BPE_F_PART, EINVAL, FLAGS);
	EXPECT_FAILS_WITH(text_len = 0, EINVAL, RANGE);
	EXPECT_FAILS_WITH(codec = BPE_NVME_CODEC_PARQUET, EINVAL, RANGE);
	EXPECT_FAILS_WITH(args.in_len += 1, EINVAL, PAST_EOF);
	EXPECT_FAILS_WITH(args.in_fd = reopen(decode->args.in_fd, O_WRONLY), EBADF, IN_FD);
	EXPECT_FAILS_WITH(args.in_len -= 1, EBADMSG, BAD_FILE);
	EXPECT_FAILS_WITH(start = self->stream.len + 1, EBADMSG, BAD_FILE);

	attach_as(0, 0, BPE_NVME_FEAT_PARQUET | BPE_NVME_FEAT_SEQUENCES);
	EXPECT_FAILS_WITH(args.flags |= BPE_F_SEQUENCES, EOPNOTSUPP, NO_FEATURE);
	decode->stop = 1;
	EXPECT_FAILS_WITH(codec = BPE_NVME_CODEC_PARQUET, EOPNOTSUPP, NO_FEATURE);
	attach_as(0, 0, BPE_NVME_FEAT_STREAMS);
	EXPECT_FAILS_WITH(stop = 0, EOPNOTSUPP, NO_FEATURE);

	/* The blocks of a hole would be someone else's. */
	attach_with_limits(0, 0);
	decode->args.in_len += 64 * KIB;
	ASSERT_EQ(0, ftruncate(decode->args.in_fd, (off_t)decode->args.in_len));
	EXPECT_FAILS_WITH(stop = 0, ENODATA, HOLE);
	EXPECT_EQ(0, stat_of(decode->args.out_fd).st_size);
}

/* With this limit the file takes several windows, and a call several steps. */
TEST_F(decode, calls_in_a_row_make_one_pass)
{
	uint64_t before = le64toh(device_counters().text_bytes);
	struct bpe_decode_file *decode = &self->stream.decode;
	unsigned int calls;

	attach_with_limits(64 * KIB, 0);
	ASSERT_LT(64 * KIB, decode->args.in_len);
	decode->text_len = 100 * KIB;
	for (calls = 0; !decode->ended; calls++) {
		decode->start = decode->position;
		ASSERT_DECODED(&self->stream);
	}
	EXPECT_LT(1, calls);
	EXPECT_EQ(self->stream.len, le64toh(device_counters().text_bytes) - before);
}

/* The ids of all the lines need more extents than a command has. */
TEST_F(decode, a_fragmented_output_gets_less_text_at_a_time)
{
	struct bpe_decode_file *decode = &self->stream.decode;
	void *old = calloc(1, 400 * KIB);

	put_scattered(decode->args.out_fd, old, 400 * KIB);
	free(old);
	attach_with_limits(0, 64);
	for (int call = 0; call < 2; call++) {
		decode->start = decode->position;
		ASSERT_DECODED(&self->stream);
		EXPECT_LT(0, decode->text_bytes);
		EXPECT_GT(64 * KIB, decode->text_bytes);
	}
}

/* The same call twice gives the same, and another file never gets the first one's text. */
TEST_F(decode, only_the_same_file_at_the_same_position_continues)
{
	struct bpe_decode_file *decode = &self->stream.decode;
	struct stream other;

	decode->start = 100 * STREAM_LINE_LEN;
	decode->text_len = KIB;
	ASSERT_DECODED(&self->stream);
	ASSERT_DECODED(&self->stream);
	ASSERT_LT(decode->start, decode->position);

	/* gzip allows zeros at the end, so that the two differ only in being other files. */
	stream_init(&other, NR_LINES / 2, 2);
	fill(other.decode.args.in_fd, 0, decode->args.in_len - other.decode.args.in_len,
	     (off_t)other.decode.args.in_len);
	other.decode.args.in_len = decode->args.in_len;
	other.decode.start = decode->position;
	other.decode.text_len = KIB;
	ASSERT_DECODED(&other);
	EXPECT_LT(0, other.decode.text_bytes);
	stream_free(&other);
}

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

/* This budget has two places for long commands. */
TEST_F(stream, steps_leave_places_for_other_long_commands)
{
	uint64_t max_commands = set_module_param("max_commands", 4);
	pid_t second, first = start_until(&self->stream, "hold-stages");

	self->stream.decode.args.out_fd = new_file();
	second = spawn(decode_rightly, &self->stream);
	await_waiting(1);
	EXPECT_EQ(1, order("held"));
	order("release");
	EXPECT_TRUE(succeeds(first));
	EXPECT_TRUE(succeeds(second));
	set_module_param("max_commands", max_commands);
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
