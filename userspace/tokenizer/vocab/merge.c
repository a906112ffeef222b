// SPDX-License-Identifier: MIT
#include <sys/param.h>

#include "merge.h"

static void add_merge(struct tok_merges *merges, const struct tok_model *model, uint32_t index)
{
	uint32_t rank = listed_rank(&merges->pairs, model, index);
	const struct tok_merge *merge = &model->merge[index];
	const struct tok_token *made = &model->token[merge->id];
	const uint8_t *bytes = model->pool + made->offset;

	merges->result[rank] = merge->id;
	if (made->len == 2)
		merges->byte_rank[byte_pair(bytes)] = rank;
}

int tok_merges_build(struct tok_merges *merges, const struct tok_model *model, bool ranks_are_ids,
		     struct tok_error *err)
{
	const struct pairs_shape shape = tok_pairs_shape(model->nr_merges, ranks_are_ids);
	size_t nr_results = roundup(nr_ranks(&shape, model, model->nr_merges), 2);

	merges->size = sizeof(*merges->chars) + sizeof(uint32_t) * (NR_BYTE_PAIRS + nr_results) +
		       pairs_size(&shape);
	merges->chars = tok_table_alloc(merges->size);
	if (!merges->chars)
		return -ENOMEM;
	merges->byte_rank = (uint32_t *)(merges->chars + 1);
	merges->result = merges->byte_rank + NR_BYTE_PAIRS;
	merges->pairs = pairs_at(shape, merges->result + nr_results);

	for (unsigned int i = 0; i <= UINT8_MAX; i++)
		merges->byte_id[i] = word_id(model, &(uint8_t){ i }, 1);
	for (unsigned int i = 0; i < NR_BYTE_PAIRS; i++)
		merges->byte_rank[i] = NO_RANK;
	for (uint32_t i = 0; i < model->nr_merges; i++)
		add_merge(merges, model, i);
	return tok_pairs_fill(&merges->pairs, model, err) ?:
	       tok_chars_build(merges->chars, merges, model);
}

void tok_merges_release(struct tok_merges *merges)
{
	tok_table_free(merges->chars, merges->size);
}

static inline uint32_t rank_of(const struct tok_merges *merges, uint32_t left, uint32_t right)
{
	return pair_rank(&merges->pairs, left, right);
}

static inline uint32_t min_u32(uint32_t a, uint32_t b)
{
	return a < b ? a : b;
}

/* Reads @nr values rounded up to a multiple of four. */
static inline uint32_t min_of(const uint32_t *v, size_t nr)
{
	uint32_t min = UINT32_MAX;

	for (size_t i = 0; i < nr; i += 4)
		min = min_u32(min, min_u32(min_u32(v[i], v[i + 1]), min_u32(v[i + 2], v[i + 3])));
	return min;
}

/*
 * Merges @len bytes of @piece, or if that is NULL, @len tokens in @ids.
 *
 * The tokens form a linked list, each at the position of its first byte or symbol.  A
 * token's priority is the rank of its merge with the next token, shifted left by 8, plus
 * its position.  So the smallest priority is the next merge.
 */
static inline size_t merge_short(const struct tok_merges *merges, const uint8_t *piece, size_t len,
				 uint32_t *ids)
{
	const uint32_t no_prio = NO_RANK << 8;
	uint8_t next[MERGE_SHORT], prev[MERGE_SHORT + 1];
	uint32_t prio[MERGE_SHORT + 4], best;
	size_t nr = 0;

	for (size_t i = 0; i < len; i++) {
		if (piece)
			ids[i] = merges->byte_id[piece[i]];
		if (i + 1 == len)
			prio[i] = no_prio;
		else if (piece)
			prio[i] = byte_rank(merges, piece + i) << 8 | i;
		else
			prio[i] = rank_of(merges, ids[i], ids[i + 1]) << 8 | i;
		next[i] = i + 1;
		prev[i + 1] = i;
	}
	for (size_t i = 0; i < 4; i++)
		prio[len + i] = no_prio;

	while ((best = min_of(prio, len)) < no_prio) {
		size_t at = best & UINT8_MAX, gone = next[at], after = next[gone];
		uint32_t id = merges->result[best >> 8];

		ids[at] = id;
		next[at] = after;
		prev[after] = at;
		prio[gone] = no_prio;
		prio[at] = after < len ? rank_of(merges, id, ids[after]) << 8 | at : no_prio;
		if (at)
			prio[prev[at]] = rank_of(merges, ids[prev[at]], id) << 8 | prev[at];
	}
	for (size_t i = 0; i < len; i = next[i])
		ids[nr++] = ids[i];
	return nr;
}

#define FANOUT		8
#define MAX_LEVELS	24
#define POLL_MERGES	65536

/* Level 0 holds the rank at each position.  Each value above is the minimum of FANOUT below. */
struct rank_tree {
	uint32_t *level[MAX_LEVELS];
	unsigned int top;
};

static uint32_t *tree_alloc(size_t len)
{
	size_t cap = len + len / (FANOUT - 1) + (size_t)2 * FANOUT * MAX_LEVELS;

	return reallocarray(NULL, cap, sizeof(uint32_t));
}

/* @level is from tree_alloc(), and starts with @nr ranks. */
static void tree_init(struct rank_tree *tree, uint32_t *level, size_t nr)
{
	for (tree->top = 0; nr > 1; tree->top++) {
		tree->level[tree->top] = level;
		while (nr % FANOUT)
			level[nr++] = NO_RANK;
		for (size_t i = 0; i < nr; i += FANOUT)
			level[nr + i / FANOUT] = min_of(level + i, FANOUT);
		level += nr;
		nr /= FANOUT;
	}
	tree->level[tree->top] = level;
}

static void tree_set(struct rank_tree *tree, size_t at, uint32_t rank)
{
	for (unsigned int k = 0; tree->level[k][at] != rank; k++) {
		tree->level[k][at] = rank;
		if (k == tree->top)
			break;
		at /= FANOUT;
		rank = min_of(tree->level[k] + at * FANOUT, FANOUT);
	}
}

/* Returns the leftmost position of @rank, which must be the tree's minimum. */
static size_t tree_find(const struct rank_tree *tree, uint32_t rank)
{
	size_t at = 0;

	for (unsigned int k = tree->top; k--;)
		for (at *= FANOUT; tree->level[k][at] != rank;)
			at++;
	return at;
}

/*
 * Takes O(n log n) time, and under five bytes of scratch for each byte.  A token's id is
 * stored at both its first and its last byte, so both neighbours can be found from
 * lengths.  @ranks is from tree_alloc(), and is freed.  It has the rank of each token with the
 * next at that token's first byte.
 */
static ssize_t merge_placed(const struct tok_merges *merges, const struct tok_model *model,
			    uint32_t *ranks, size_t len, uint32_t *ids, const struct tok_poll *poll)
{
	const struct tok_token *token = model->token;
	struct rank_tree tree;
	ssize_t nr = 0;
	uint32_t rank;
	int ret = 0;

	tree_init(&tree, ranks, len);

	for (size_t done = 1; !ret && (rank = tree.level[tree.top][0]) != NO_RANK; done++) {
		uint32_t id = merges->result[rank];
		size_t at = tree_find(&tree, rank), after = at + token[id].len;

		tree_set(&tree, at + token[ids[at]].len, NO_RANK);
		ids[at] = id;
		/* The length of the last token may include a suffix, which the piece lacks. */
		ids[min_size(after, len) - 1] = id;
		tree_set(&tree, at, after < len ? rank_of(merges, id, ids[after]) : NO_RANK);
		if (at)
			tree_set(&tree, at - token[ids[at - 1]].len,
				 rank_of(merges, ids[at - 1], id));
		if (!(done % POLL_MERGES))
			ret = tok_poll(poll);
	}
	free(ranks);
	if (ret)
		return ret;

	for (size_t i = 0; i < len; i += token[ids[i]].len)
		ids[nr++] = ids[i];
	return nr;
}

/* Merges bytes, each of which is a word. */
static noinline ssize_t merge_long(const struct tok_merges *merges, const struct tok_model *model,
				   const uint8_t *piece, size_t len, uint32_t *ids,
				   const struct tok_poll *poll)
{
	uint32_t *ranks = tree_alloc(len);

	if (!ranks)
		return -ENOMEM;
	for (size_t at = 0; at < len; at++) {
		ids[at] = merges->byte_id[piece[at]];
		ranks[at] = at + 1 < len ? byte_rank(merges, piece + at) : NO_RANK;
	}
	return merge_placed(merges, model, ranks, len, ids, poll);
}

/* Merges the @nr words in @ids, which stand for @len bytes.  The last may have the suffix. */
static ssize_t merge_ids(const struct tok_merges *merges, const struct tok_model *model,
			 uint32_t *ids, size_t nr, size_t len, const struct tok_poll *poll)
{
	uint32_t *ranks, next = TOK_NO_ID;
	size_t at = 0, end = len;

	if (nr <= MERGE_SHORT)
		return (ssize_t)(nr > 1 ? merge_short(merges, NULL, nr, ids) : nr);
	ranks = tree_alloc(len);
	if (!ranks)
		return -ENOMEM;
	for (size_t i = 0; i + 1 < nr; i++)
		at += model->token[ids[i]].len;
	/* Going backwards, each word is read before its place is written. */
	while (nr--) {
		uint32_t id = ids[nr];

		if (next != TOK_NO_ID)
			at -= model->token[id].len;
		while (end > at) {
			ids[--end] = id;
			ranks[end] = NO_RANK;
		}
		if (next != TOK_NO_ID)
			ranks[at] = rank_of(merges, id, next);
		next = id;
	}
	return merge_placed(merges, model, ranks, len, ids, poll);
}

/*
 * Returns 0 if the symbol at @p, which has no token, may be left out.  The reference never sees
 * bytes that cannot occur in UTF-8, so we refuse those instead of dropping them.
 */
static int drop_symbol(const uint8_t *p)
{
	return *p == 0xc0 || *p == 0xc1 || *p >= 0xf5 ? -EILSEQ : 0;
}

/* For a model with a suffix, which has no byte tokens. */
static noinline ssize_t merge_suffixed(const struct tok_merges *merges,
				       const struct tok_model *model, const uint8_t *p,
				       const uint8_t *end, uint32_t *ids,
				       const struct tok_poll *poll)
{
	size_t nr = 0, nr_words = 0, len = 0;
	struct symbol symbol;
	ssize_t got;

	for (; p < end; p += symbol.len) {
		symbol = piece_symbol(merges, model, p, end);
		if (symbol.id != TOK_NO_ID) {
			ids[nr + nr_words++] = symbol.id;
			len += symbol.len;
		} else if (model->unk == TOK_NO_ID) {
			if (drop_symbol(p))
				return -EILSEQ;
		} else if (nr_words || !nr || !model->fuse_unk) {
			got = merge_ids(merges, model, ids + nr, nr_words, len, poll);
			if (got < 0)
				return got;
			nr += got;
			ids[nr++] = model->unk;
			nr_words = 0;
			len = 0;
		}
	}
	got = merge_ids(merges, model, ids + nr, nr_words, len, poll);
	return got < 0 ? got : (ssize_t)nr + got;
}

/* Merges the symbols from *@pos up to the first that is not a word, and moves *@pos there. */
static ssize_t merge_words(const struct tok_merges *merges, const struct tok_model *model,
			   const uint8_t **pos, const uint8_t *end, uint32_t *ids,
			   const struct tok_poll *poll)
{
	const uint8_t *start = *pos, *p = start;
	size_t nr = 0;

	while (p < end) {
		struct symbol symbol = symbol_at(merges, model, p, end);

		if (symbol.id == TOK_NO_ID)
			break;
		ids[nr++] = symbol.id;
		p += symbol.len;
	}
	*pos = p;
	return merge_ids(merges, model, ids, nr, p - start, poll);
}

/*
 * Nothing merges with a byte token or the unknown token.  The reference delays the
 * unknown token until the next word or unknown symbol, so byte tokens that follow it are
 * output first.
 */
static ssize_t merge_symbols(const struct tok_merges *merges, const struct tok_model *model,
			     const uint8_t *p, const uint8_t *end, uint32_t *ids,
			     const struct tok_poll *poll)
{
	bool held = false;
	ssize_t nr = 0, got;

	while (p < end) {
		struct symbol symbol = symbol_at(merges, model, p, end);

		if (symbol.id != TOK_NO_ID) {
			if (held)
				ids[nr++] = model->unk;
			held = false;
			got = merge_words(merges, model, &p, end, ids + nr, poll);
			if (got < 0)
				return got;
			nr += got;
			continue;
		}
		if (model_has_bytes(model, p, symbol.len)) {
			for (size_t i = 0; i < symbol.len; i++)
				ids[nr++] = model->byte_id[p[i]];
		} else if (model->unk != TOK_NO_ID) {
			if (held && !model->fuse_unk)
				ids[nr++] = model->unk;
			held = true;
		}
		p += symbol.len;
	}
	if (held)
		ids[nr++] = model->unk;
	return nr;
}

/* Without an unknown token, the reference drops a symbol that has none, and merges across it. */
static ssize_t merge_known(const struct tok_merges *merges, const struct tok_model *model,
			   const uint8_t *p, size_t len, uint32_t *ids, const struct tok_poll *poll)
{
	uint8_t few[MERGE_SHORT], *kept = len <= sizeof(few) ? few : malloc(len), *to = kept;
	const uint8_t *end = p + len;
	ssize_t nr = 0;

	if (!kept)
		return -ENOMEM;
	while (p < end && !nr) {
		struct symbol symbol = symbol_at(merges, model, p, end);

		if (symbol.id != TOK_NO_ID || model_has_bytes(model, p, symbol.len))
			to = mempcpy(to, p, symbol.len);
		else
			nr = drop_symbol(p);
		p += symbol.len;
	}
	if (!nr && to > kept)
		nr = merge_symbols(merges, model, kept, to, ids, poll);
	if (kept != few)
		free(kept);
	return nr;
}

ssize_t tok_merge(const struct tok_merges *merges, const struct tok_model *model,
		  const uint8_t *piece, size_t len, uint32_t *ids, const struct tok_poll *poll)
{
	if (model->suffix_len)
		return merge_suffixed(merges, model, piece, piece + len, ids, poll);
	if (!model->chars && (!model->lossy || model_has_bytes(model, piece, len)))
		return len <= MERGE_SHORT ? (ssize_t)merge_short(merges, piece, len, ids) :
					    merge_long(merges, model, piece, len, ids, poll);
	if (model->lossy && model->unk == TOK_NO_ID)
		return merge_known(merges, model, piece, len, ids, poll);
	return merge_symbols(merges, model, piece, piece + len, ids, poll);
}

/* Moves into the next symbol, unless the model has no token for it.  Returns its length if so. */
static size_t unknown_len(const struct tok_merges *merges, const struct tok_model *model,
			  struct tok_walk *walk)
{
	struct symbol symbol;

	if (walk->p < walk->symbol_end || walk->p == walk->end)
		return 0;
	symbol = piece_symbol(merges, model, walk->p, walk->end);
	if (symbol_is_unknown(model, symbol, walk->p))
		return symbol.len;
	walk->symbol_end = walk->p + symbol.len;
	return 0;
}

static void walk_unknown(const struct tok_merges *merges, const struct tok_model *model,
			 struct tok_walk *walk)
{
	size_t len;

	if (walk->nr_held && !model->fuse_unk) {
		walk->nr_held--;
		return;
	}
	walk->nr_held = 0;
	do {
		len = unknown_len(merges, model, walk);
		walk->p += len;
	} while (len && model->fuse_unk);
}

bool tok_walk_lossy(const struct tok_merges *merges, const struct tok_model *model,
		    struct tok_walk *walk, uint32_t id)
{
	if (id == model->unk && (walk->nr_held || unknown_len(merges, model, walk))) {
		walk_unknown(merges, model, walk);
		return false;
	}
	for (size_t left = model->token[id].len; left && walk->p < walk->end;) {
		size_t len = unknown_len(merges, model, walk);

		walk->p += len ?: 1;
		walk->nr_held += !!len;
		left -= !len;
	}
	return true;
}
