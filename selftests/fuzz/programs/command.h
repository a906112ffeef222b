/* SPDX-License-Identifier: MIT */
/* A Tokenize command from a fuzzer's input, and what job_parse() promises of it. */
#ifndef FUZZ_COMMAND_H
#define FUZZ_COMMAND_H

#include "fuzz.h"
#include "target/tokenize/job.h"

#define DEVICE_CLOCK	1000

enum setup_flags {
	SETUP_4K	= 1 << 0,
	SETUP_READ_ONLY	= 1 << 1,
	SETUP_BASE_ONLY	= 1 << 2,
	SETUP_FIX_TOTALS = 1 << 3,	/* make the lists' totals agree with their extents */
	SETUP_LITTLE_MEMORY = 1 << 4,	/* for staged results */
	SETUP_STREAMS	= 1 << 5,
	SETUP_PARQUET	= 1 << 6,	/* with SETUP_STREAMS */
	SETUP_FENCE	= 1 << 7,
};

/* The start of an input.  @data_len bytes of the command's data follow. */
struct setup {
	__le64 nr_blocks;
	__le16 data_len;
	__le16 fail_at;			/* the medium's first call to fail, or 0 */
	__le32 flags;
	struct bpe_nvme_cmd cmd;
};

/* Sets up @dev and parses the command.  If that succeeds, call job_free(). */
bool parse_command(struct setup *setup, struct input *in, struct job_device *dev, struct job *job);

#endif /* FUZZ_COMMAND_H */
