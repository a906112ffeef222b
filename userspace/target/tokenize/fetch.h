/* SPDX-License-Identifier: MIT */
/* A validated Fetch command.  It knows nothing of the transport. */
#ifndef TARGET_FETCH_H
#define TARGET_FETCH_H

#include "staging.h"

struct fetch {
	uint32_t flags;
	uint32_t offset;
	uint32_t len;
};

/* @len is the size of the transfer.  Sets the handle of @claim, and how long it may wait. */
int fetch_parse(const struct bpe_nvme_fetch *cmd, size_t len, uint64_t now, struct fetch *fetch,
		struct claim *claim);
/* Fills @buf from the result that @claim holds, and releases it. */
void fetch_copy(const struct fetch *fetch, struct stage_owner *owner, struct claim *claim,
		void *buf);

#endif /* TARGET_FETCH_H */
