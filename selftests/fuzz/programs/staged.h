/* SPDX-License-Identifier: MIT */
/* A plain model of struct bpe_nvme_staged. */
#ifndef FUZZ_STAGED_H
#define FUZZ_STAGED_H

#include "fuzz.h"
#include "target/tokenize/packed.h"

struct plain_result {
	uint32_t nr_ids;		/* of the vocabulary */
	const uint32_t *ids;
	size_t nr_tokens;
	const uint32_t *entries;
	size_t nr_entries;
};

/* The bytes that Fetch must give, up to the end of the last word.  The caller frees them. */
uint8_t *staged_bytes(const struct plain_result *plain, size_t *size);
/* The same result as the target builds it, from @step ids at a time. */
struct packed *staged_pack(const struct plain_result *plain, bool has_records, size_t step);

#endif /* FUZZ_STAGED_H */
