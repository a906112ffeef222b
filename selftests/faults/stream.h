/* SPDX-License-Identifier: MIT */
/* A gzip file of JSON lines, and a BPE_IOC_DECODE for it. */
#ifndef BPE_SELFTESTS_FAULTS_STREAM_H
#define BPE_SELFTESTS_FAULTS_STREAM_H

#include "../kmod/util.h"

#define STREAM_LINE_LEN	64UL

struct stream {
	char *text;
	size_t len;
	struct bpe_decode_file decode;
};

/* Makes @nr_lines seeded lines of STREAM_LINE_LEN bytes, and a request for all of them. */
void stream_init(struct stream *stream, size_t nr_lines, unsigned int seed);
void stream_free(struct stream *stream);
/* Makes the ioctl, and returns 0 or -errno. */
int stream_run(struct stream *stream);
/* Whether the answer and the output are those of the lines from the start to the position. */
bool stream_is_right(const struct stream *stream);

#define ASSERT_DECODED(stream) do {					\
	ASSERT_EQ(0, stream_run(stream))				\
		TH_LOG("reason %u", (stream)->decode.args.reason);	\
	ASSERT_TRUE(stream_is_right(stream));				\
} while (0)

#define EXPECT_STREAM_FAILS(stream, err, why) do {			\
	EXPECT_EQ(-(err), stream_run(stream));				\
	EXPECT_EQ(BPE_REASON_##why, (stream)->decode.args.reason);	\
	EXPECT_EQ(0, (stream)->decode.position);			\
} while (0)

#endif /* BPE_SELFTESTS_FAULTS_STREAM_H */
