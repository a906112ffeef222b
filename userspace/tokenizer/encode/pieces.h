/* SPDX-License-Identifier: MIT */
/*
 * Turns pieces into ids.  A hit in the short cache is copied out at once.  Misses are
 * deferred until there are enough to resolve together, so that their memory accesses
 * overlap.  Their ids are then spliced in among those of the hits.
 */
#ifndef BPE_TOK_PIECES_H
#define BPE_TOK_PIECES_H

#include "cache.h"
#include "tokenizer/vocab/batch.h"
#include "tokenizer/vocab/vocab.h"

/* The most pieces whose keys are made together, and how far ahead their sets are prefetched. */
#define PROBES		1024
#define PROBES_AHEAD	96
/* Reaching any of these triggers a flush.  One round of PROBES pieces may overshoot them. */
#define ENOUGH_MISSES	96
#define ENOUGH_HITS	8192
#define ENOUGH_BYTES	(BATCH_BYTES - SPLIT_SLICE)
/* Ids are copied in groups of this size, so a copy may run past the last id. */
#define COPY_STEP	16
#define MAX_QUERIES	128
#define MAX_NEWS	2048

/**
 * struct tok_miss - a piece that the short cache does not have
 * @nr_hits: how many ids from the short cache come before it
 * @at: where its bytes and its ids are, in struct tok_memory
 * @len: bytes in it
 * @nr_ids: ids in it, once it is resolved
 * @is_fragment: it is only a part of a piece: see seams.h
 */
struct tok_miss {
	uint16_t nr_hits;
	uint16_t at;
	uint16_t len;
	uint16_t nr_ids;
	bool is_fragment;
};

/**
 * struct tok_query - asks which id holds a byte, while the ids are still deferred
 * @index: gets that id's index in the output, at the next flush
 * @nr_hits: how many ids from the short cache come before the byte's piece
 * @nr_misses: how many misses come before it
 * @skip: the bytes before it in its piece
 */
struct tok_query {
	size_t *index;
	uint16_t nr_hits;
	uint16_t nr_misses;
	uint16_t skip;
};

/* An encoder's caches, and the work that it has deferred. */
struct tok_memory {
	enum tok_isa isa;
	struct short_cache shorts;
	struct long_cache longs;
	struct recent_cache recent;
	size_t nr_hits;
	size_t nr_misses;
	size_t nr_bytes;
	size_t nr_queries;
	struct tok_miss miss[ENOUGH_MISSES + PROBES];
	uint32_t hits[ENOUGH_HITS + SPLIT_SLICE + RECENT_MAX_IDS];
	uint8_t bytes[BATCH_BYTES + SHORT_KEY_SIZE];
	uint32_t ids[BATCH_BYTES + RECENT_MAX_IDS];
	struct tok_batch batch;
	struct tok_poll poll;
	struct tok_query query[MAX_QUERIES];
	/* The first entries that @shorts has got since tok_news_exchange(). */
	size_t nr_news;
	struct short_entry news[MAX_NEWS];
};

static inline struct tok_text piece_of(const struct tok_pieces *pieces, size_t i)
{
	const uint8_t *text = pieces->text;

	if (!pieces->nr)
		return (struct tok_text){ text, text + pieces->len };
	return (struct tok_text){ text + pieces->bound[i], text + pieces->bound[i + 1] };
}

/*
 * These append to @out in order, but the ids may not appear until tok_flush().  That
 * leaves no deferred work, even if it fails.  SHORT_KEY_SIZE bytes past the end of
 * @pieces must be readable, unless @pieces is a single long piece.
 */
int tok_put_pieces(struct tok_memory *memory, const struct tok_vocab *vocab,
		   const struct tok_pieces *pieces, struct tok_ids *out);
int tok_put_id(struct tok_memory *memory, const struct tok_vocab *vocab, uint32_t id,
	       struct tok_ids *out);
int tok_flush(struct tok_memory *memory, const struct tok_vocab *vocab, struct tok_ids *out);

/* For tok_flush(): stores the ids of every miss, and remembers them in the caches. */
int tok_resolve_misses(struct tok_memory *memory, const struct tok_vocab *vocab);

/*
 * Asks for the id that holds byte @skip of what is put next, with no flush between: an id, or a
 * piece that is not long and has a token for every symbol.  At most MAX_QUERIES may wait.
 */
static inline void put_query(struct tok_memory *memory, size_t skip, size_t *index)
{
	memory->query[memory->nr_queries++] =
		(struct tok_query){ index, memory->nr_hits, memory->nr_misses, skip };
}

#endif /* BPE_TOK_PIECES_H */
