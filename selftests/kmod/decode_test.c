// SPDX-License-Identifier: MIT
/* BPE_IOC_DECODE: its arguments, and when it continues a stream. */
#include <endian.h>
#include <kselftest_harness.h>

#include "stream.h"

#define NR_LINES	3000

FIXTURE(decode) {
	struct stream stream;
};

FIXTURE_SETUP(decode)
{
	REQUIRE(EXTENDED_FORM);
	REQUIRE_ROOT();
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
	EXPECT_EQ(64, offsetof(struct bpe_decode, args));
	EXPECT_EQ(57, BPE_REASON_DECODER);
}

TEST_F(decode, refusals)
{
	struct bpe_decode *decode = &self->stream.decode;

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
	struct bpe_decode *decode = &self->stream.decode;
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

/* The same call twice gives the same, and another file never gets the first one's text. */
TEST_F(decode, only_the_same_file_at_the_same_position_continues)
{
	struct bpe_decode *decode = &self->stream.decode;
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

TEST_HARNESS_MAIN
