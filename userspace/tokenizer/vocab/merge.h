/* SPDX-License-Identifier: MIT */
/* Byte pair encoding of one piece: merge the pair of lowest rank, leftmost first, and repeat. */
#ifndef BPE_TOK_MERGE_H
#define BPE_TOK_MERGE_H

#include "chars.h"
#include "tokenizer/base/rune.h"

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

/* The index in @byte_rank of the two bytes at @p. */
static inline size_t byte_pair(const uint8_t *p)
{
	uint16_t pair;

	memcpy(&pair, p, sizeof(pair));
	return pair;
}

static inline uint32_t byte_rank(const struct tok_merges *merges, const uint8_t *p)
{
	return merges->byte_rank[byte_pair(p)];
}

/* What merging starts from: a byte or a character, and its word or TOK_NO_ID. */
struct symbol {
	uint32_t id;
	unsigned int len;
};

static inline struct symbol symbol_at(const struct tok_merges *merges,
				      const struct tok_model *model, const uint8_t *p,
				      const uint8_t *end)
{
	unsigned int len;

	if (*p < 0x80 || !model->chars)
		return (struct symbol){ merges->byte_id[*p], 1 };
	len = rune_at(p, end).len;
	return (struct symbol){ len > 1 ? word_id(model, p, len) : TOK_NO_ID, len };
}

/* As symbol_at(), in a piece that ends at @end.  The word of its last symbol has the suffix. */
static inline struct symbol piece_symbol(const struct tok_merges *merges,
					 const struct tok_model *model, const uint8_t *p,
					 const uint8_t *end)
{
	struct symbol symbol = symbol_at(merges, model, p, end);

	if (unlikely(model->suffix_len) && p + symbol.len == end)
		symbol.id = tok_final_word(model, p, symbol.len);
	return symbol;
}

/* Whether neither a word nor byte tokens stand for the @symbol of a piece at @p. */
static inline bool symbol_is_unknown(const struct tok_model *model, struct symbol symbol,
				     const uint8_t *p)
{
	return symbol.id == TOK_NO_ID &&
	       (model->suffix_len || !model_has_bytes(model, p, symbol.len));
}

/* The number of elements in @result. */
static inline size_t nr_ranks(const struct pairs_shape *shape, const struct tok_model *model,
			      size_t nr_merges)
{
	return shape->ranks_are_ids ? model->nr_ids : nr_merges;
}

int tok_merges_build(struct tok_merges *merges, const struct tok_model *model, bool ranks_are_ids,
		     struct tok_error *err);
void tok_merges_release(struct tok_merges *merges);

/*
 * Stores the ids of @piece.  @len is not 0, and @ids has room for @len ids.  Returns
 * their number, which is 0 if the model drops the whole piece, or a negative errno.
 * @poll may be NULL.
 */
ssize_t tok_merge(const struct tok_merges *merges, const struct tok_model *model,
		  const uint8_t *piece, size_t len, uint32_t *ids, const struct tok_poll *poll);

/**
 * struct tok_walk - a way through a piece, id by id, to find the bytes that each holds
 * @p: the end of the bytes of the ids so far
 * @end: the end of the piece
 * @symbol_end: the end of the last symbol that is known to have a token
 * @nr_held: symbols that were passed, whose unknown tokens are still to come
 */
struct tok_walk {
	const uint8_t *p;
	const uint8_t *end;
	const uint8_t *symbol_end;
	size_t nr_held;
};

static inline struct tok_walk walk_start(struct tok_text piece)
{
	return (struct tok_walk){ piece.p, piece.end, piece.p, 0 };
}

bool tok_walk_lossy(const struct tok_merges *merges, const struct tok_model *model,
		    struct tok_walk *walk, uint32_t id);

/* Moves past @id, the piece's next.  Returns false if it stands for text that has no token. */
static inline bool walk_id(const struct tok_merges *merges, const struct tok_model *model,
			   struct tok_walk *walk, uint32_t id)
{
	if (model->lossy)
		return tok_walk_lossy(merges, model, walk, id);
	walk->p += min_size(model->token[id].len, walk->end - walk->p);
	return true;
}

#endif /* BPE_TOK_MERGE_H */
