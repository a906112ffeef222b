// SPDX-License-Identifier: MIT
/* Building the argument of BPE_IOC_TOKENIZE, for the blocking calls, the queue and corpora. */
#include <string.h>

#include "internal.h"

/* A request that counts the ids of @source, a file.  Without @vocab the device uses its default. */
struct bpe_tokenize ioctl_request(const struct tok_vocab *vocab, const struct source *source,
				  unsigned int flags)
{
	struct bpe_tokenize req = {
		.flags = BPE_F_COUNT_ONLY | (flags & BPE_SPECIAL ? BPE_F_SPECIAL : 0) |
			 (flags & BPE_NO_BOS ? BPE_F_NO_BOS : 0) |
			 (flags & BPE_STRICT ? BPE_F_STRICT : 0),
		.in_fd = source->fd,
		.in_offset = source->offset,
		.in_len = source->len,
		.out_fd = -1,
	};

	if (vocab)
		memcpy(req.vocab, tok_vocab_info(vocab)->fingerprint, BPE_VOCAB_SIZE);
	return req;
}

/* The result goes to @offset of @fd, which grows as far as it needs to.  @flags are BPE_F_*. */
void ioctl_set_output(struct bpe_tokenize *req, int fd, uint64_t offset, unsigned int flags)
{
	req->flags = (req->flags & ~BPE_F_COUNT_ONLY) | flags;
	req->out_fd = fd;
	req->out_offset = offset;
	req->out_len = INT64_MAX - offset;
}

/* Only up to @len bytes at @pos of the text are tokenized. */
void ioctl_set_part(struct bpe_tokenize *req, uint64_t pos, uint64_t len)
{
	req->flags |= BPE_F_PART;
	req->part_offset = pos;
	req->part_len = min_u64(len, req->in_len - pos);
}

/* A bad record is marked in the table, and does not fail the request. */
void ioctl_set_records(struct bpe_tokenize *req, const struct tok_records *records)
{
	req->flags |= BPE_F_SKIP_BAD | (records->sequences ? BPE_F_SEQUENCES : 0);
	req->record_mode = records->mode;
	req->key_len = records->key_len;
	memcpy(req->key, records->key, records->key_len);
	if (records->before != TOK_NO_ID) {
		req->flags |= BPE_F_EOD_BEFORE;
		req->eod = records->before;
	} else if (records->after != TOK_NO_ID) {
		req->flags |= BPE_F_EOD_AFTER;
		req->eod = records->after;
	}
}
