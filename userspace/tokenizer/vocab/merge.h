/* SPDX-License-Identifier: MIT */
/* Byte pair encoding of one piece: merge the pair of lowest rank, leftmost first, and repeat. */
#ifndef BPE_TOK_MERGE_H
#define BPE_TOK_MERGE_H

#include "chars.h"

/* Pieces up to this long are merged on the stack. */
#define MERGE_SHORT	128

#define NR_BYTE_PAIRS	(1 << 16)

/**
 * struct tok_merges - the merges, arranged for look-up
 * @byte_id: the word of each byte, or TOK_NO_ID
 * @byte_rank: the rank of each pair of bytes
 * @result: the token that each rank makes
 * @pairs: the rank of each pair of tokens
 * @chars: the merges inside characters
 * @size: the size of the one allocation that holds the four tables
 */
struct tok_merges {
	uint32_t byte_id[256];
	uint32_t *byte_rank;
	uint32_t *result;
	struct tok_pairs pairs;
	struct tok_chars *chars;
	size_t size;
};

static inline uint32_t byte_rank(const struct tok_merges *merges, const uint8_t *p)
{
	return merges->byte_rank[p[0] << 8 | p[1]];
}

int tok_merges_build(struct tok_merges *merges, const struct tok_model *model);
void tok_merges_release(struct tok_merges *merges);

/*
 * Stores the ids of @piece.  @len is not 0, and @ids has room for @len ids.  Returns
 * their number, which is 0 if the model drops the whole piece, or a negative errno.
 * @poll may be NULL.
 */
ssize_t tok_merge(const struct tok_merges *merges, const struct tok_model *model,
		  const uint8_t *piece, size_t len, uint32_t *ids, const struct tok_poll *poll);

#endif /* BPE_TOK_MERGE_H */
