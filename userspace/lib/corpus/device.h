/* SPDX-License-Identifier: MIT */
/* What device.c, which decides what the device does, needs of device_request.c, which asks it. */
#ifndef BPE_CORPUS_DEVICE_H
#define BPE_CORPUS_DEVICE_H

#include "run.h"

#define MIN_PART_LEN	(64 * KiB)
/* A table is held in memory, since the next ids overwrite it.  This bounds its size. */
#define MAX_RECORDS	(4 * MiB)

/**
 * struct request - one part, from asking the device to entering its answer
 * @reader: the input
 * @query: what the module says of it
 * @step: the caller sets @step.from, and the answer gives the rest
 * @tail: where the ids go
 * @nr_tokens: how many ids the device wrote there
 * @table: its table of records, for the caller to free
 * @nr_entries: the length of @table
 */
struct request {
	const struct reader *reader;
	const struct bpe_query *query;
	struct step step;
	struct output_tail tail;
	uint64_t nr_tokens;
	uint32_t *table;
	size_t nr_entries;
};

/* BPE_NVME_CODEC_* for a reader that the device can take. */
unsigned int request_codec(const struct reader *reader);
/* Asks for about @len bytes of text.  After a failure the output is as it was. */
int request_ask(struct run *run, struct request *req, uint64_t len);
/* Whether the device lacks Megatron's sequences, and they might have changed its answer. */
bool request_needs_sequences(const struct run *run, const struct request *req);

#endif /* BPE_CORPUS_DEVICE_H */
