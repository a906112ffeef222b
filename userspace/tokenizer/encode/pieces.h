/* SPDX-License-Identifier: MIT */
/*
 * Pieces to ids.  Those that the short cache has are copied out at once.  The
 * others are put off until there are enough to go through each later step
 * together, so that their waits for memory overlap, and are then spliced in.
 */
#ifndef BPE_TOK_PIECES_H
#define BPE_TOK_PIECES_H

#include "cache.h"
#include "tokenizer/vocab/batch.h"
#include "tokenizer/vocab/vocab.h"

/* Pieces whose lines of the short cache are fetched together. */
#define PROBES		128
/* So much is put off before it is resolved; one more lot of probes may come on top. */
#define ENOUGH_MISSES	64
#define ENOUGH_HITS	4096
#define ENOUGH_BYTES	(BATCH_BYTES - SPLIT_WINDOW)
/* Ids are copied so many at a time, and so past their end. */
#define COPY_STEP	16

/**
 * struct tok_miss - a piece that the short cache does not have
 * @nr_hits: how many ids from the short cache come before it
 * @at: where its bytes and its ids are, in struct tok_memory
 * @len: bytes in it
 * @nr_ids: ids in it, once it is resolved
 */
struct tok_miss {
	uint16_t nr_hits;
	uint16_t at;
	uint16_t len;
	uint16_t nr_ids;
};

/* An encoder's caches, and what it has put off. */
struct tok_memory {
	struct short_cache shorts;
	struct long_cache longs;
	size_t nr_hits;
	size_t nr_misses;
	size_t nr_bytes;
	struct tok_miss miss[ENOUGH_MISSES + PROBES];
	uint32_t hits[ENOUGH_HITS + PROBES * SHORT_MAX_IDS + COPY_STEP];
	uint8_t bytes[BATCH_BYTES + SHORT_KEY_SIZE];
	uint32_t ids[BATCH_BYTES + COPY_STEP];
	struct tok_batch batch;
	struct tok_poll poll;
};

/*
 * These append to @out in order, but maybe not before tok_flush(), which leaves
 * nothing put off even if it fails.  SHORT_KEY_SIZE bytes may be read past
 * @pieces, unless it is a single long one.
 */
int tok_put_pieces(struct tok_memory *memory, const struct tok_vocab *vocab,
		   const struct tok_pieces *pieces, struct tok_ids *out);
int tok_put_id(struct tok_memory *memory, const struct tok_vocab *vocab, uint32_t id,
	       struct tok_ids *out);
int tok_flush(struct tok_memory *memory, const struct tok_vocab *vocab, struct tok_ids *out);

#endif /* BPE_TOK_PIECES_H */
