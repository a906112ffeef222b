// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>

#include "fetch.h"

#define KNOWN_FLAGS	(BPE_NVME_FETCH_WAIT | BPE_NVME_FETCH_RELEASE | BPE_NVME_FETCH_STREAM)

int fetch_parse(const struct bpe_nvme_fetch *cmd, size_t len, uint64_t now, struct fetch *fetch,
		struct claim *claim)
{
	*fetch = (struct fetch){
		.flags = le32toh(cmd->fetch_flags),
		.offset = le32toh(cmd->offset),
		.len = le32toh(cmd->len),
	};
	if (fetch->flags & ~KNOWN_FLAGS || cmd->reserved ||
	    all_zero(cmd->handle, sizeof(cmd->handle)))
		return -EINVAL;
	if (!len || fetch->len != len || fetch->offset % 4 || fetch->len % 4)
		return -EINVAL;
	if (fetch->flags & BPE_NVME_FETCH_STREAM &&
	    (fetch->flags & BPE_NVME_FETCH_WAIT || fetch->offset ||
	     len != sizeof(struct bpe_nvme_progress)))
		return -EINVAL;

	memcpy(claim->handle, cmd->handle, sizeof(claim->handle));
	claim->give_up = fetch->flags & BPE_NVME_FETCH_WAIT ? now + BPE_NVME_FETCH_WAIT_MS : 0;
	return 0;
}

void fetch_copy(const struct fetch *fetch, struct stage_owner *owner, struct claim *claim,
		void *buf)
{
	bool at_end = (uint64_t)fetch->offset + fetch->len >= packed_size(claim->result);

	packed_read(claim->result, fetch->offset, buf, fetch->len);
	staging_release(owner, claim, at_end || fetch->flags & BPE_NVME_FETCH_RELEASE);
}
