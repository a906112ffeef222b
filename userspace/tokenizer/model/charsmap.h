/* SPDX-License-Identifier: MIT */
/*
 * SentencePiece's normalizer.  At each position it copies the longest user-defined symbol, or
 * else applies the longest rule of the model's precompiled character map, or else copies one
 * character.  It may also squeeze spaces: drop those at either end, and all but one of a run.
 */
#ifndef BPE_TOK_CHARSMAP_H
#define BPE_TOK_CHARSMAP_H

#include "normalize.h"

/**
 * struct charsmap_header - the start of a stored normalizer.  All numbers are little-endian.
 * @squeezes: 1 if spaces are squeezed, or else 0
 * @symbols_size: the bytes of user-defined symbols that follow, in sorted order and each with a
 *	NUL.  The precompiled character map, if there is one, takes the rest.
 *
 * These bytes are hashed into the fingerprint, and stored in compiled vocabularies.
 */
struct charsmap_header {
	uint32_t squeezes;
	uint32_t symbols_size;
};

/**
 * struct tok_charsmap - a stored normalizer, checked and ready for use.  free() it.
 * @squeezes: as in the header
 * @trie: the map's double array, which leads from a rule's text to an offset in @results
 * @nr_units: its number of 32-bit units
 * @results: what the rules give, each followed by a NUL
 * @results_size: the size of all those
 * @reach: no rule or symbol has more bytes than this
 * @nr_symbols: the number of @symbol
 * @plain: the bytes that are copied, if ASCII follows them
 * @joined: a bit for each two bytes that are adjacent in a normalized symbol
 * @stored: a copy of the stored form
 * @size: its size
 * @symbol: the user-defined symbols
 */
struct tok_charsmap {
	bool squeezes;
	const uint8_t *trie;
	uint32_t nr_units;
	const char *results;
	size_t results_size;
	size_t reach;
	size_t nr_symbols;
	bool plain[UINT8_MAX + 1];
	uint8_t joined[UINT8_MAX + 1][(UINT8_MAX + 1) / 8];
	const uint8_t *stored;
	size_t size;
	const char *symbol[];
};

int tok_charsmap_new(const void *stored, size_t size, struct tok_charsmap **out,
		     struct tok_error *err);

/*
 * As tok_normalize() with REWRITE_UNMARK, and with REWRITE_PREFIX if @how has it.  @at_cut says
 * that @text continues an earlier part.  The result may be empty.
 */
int tok_charsmap_normalize(const struct tok_charsmap *map, struct tok_normalizer *norm,
			   struct tok_text *text, unsigned int how, bool at_cut);

/*
 * Whether the text on each side of @p, which is inside @text, is normalized alone as it is in
 * the whole, with no user-defined symbol across @p.  If so, the character before @p stays as it
 * is, and @after is set to the one that then follows it.
 */
bool tok_charsmap_cuts(const struct tok_charsmap *map, struct tok_text text, const uint8_t *p,
		       uint32_t *after);

/* A unit of the double array is a node: its byte, whether a rule ends there, and its children. */
static inline uint32_t charsmap_unit(const struct tok_charsmap *map, uint32_t at)
{
	return at < map->nr_units ? load_le32(map->trie + sizeof(uint32_t) * at) : UINT32_MAX;
}

/* A unit that holds the offset of a result has its top bit set, and so matches no byte. */
#define UNIT_IS_RESULT	(1U << 31)
#define UNIT_ENDS_RULE	(1U << 8)

static inline uint32_t unit_label(uint32_t unit)
{
	return unit & (UNIT_IS_RESULT | UINT8_MAX);
}

/* A child is at the unit's own position, XOR this offset, XOR the child's byte. */
static inline uint32_t unit_offset(uint32_t unit)
{
	return unit >> 10 << (unit & 1U << 9 ? 8 : 0);
}

#endif /* BPE_TOK_CHARSMAP_H */
