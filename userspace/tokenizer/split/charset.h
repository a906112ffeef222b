/* SPDX-License-Identifier: MIT */
/*
 * Sets of characters, and the alphabet of a regex: the groups of characters that none of
 * its sets tells apart.
 */
#ifndef BPE_TOK_CHARSET_H
#define BPE_TOK_CHARSET_H

#include "tokenizer/base/unicode.h"

#define MAX_SPANS	1024
#define MAX_SYMBOLS	256

/*
 * A span covers the code points from @first up to the next span, and the first span
 * starts at 0.  A code point is in the set if its category is in its span's @categories.
 * @overflow is set, and stays set, once there were too many spans.
 */
struct tok_charset {
	unsigned int nr;
	bool overflow;
	struct tok_span {
		uint32_t first;
		uint32_t categories;
	} span[MAX_SPANS];
};

void tok_charset_init(struct tok_charset *set);
void tok_charset_add(struct tok_charset *set, uint32_t first, uint32_t last, uint32_t categories);
void tok_charset_unite(struct tok_charset *set, const struct tok_charset *other);
void tok_charset_invert(struct tok_charset *set);

/* Adds \s, \d, \h or \w, given the letter.  Oniguruma's \w is smaller @in_class. */
void tok_charset_add_type(struct tok_charset *set, char type, bool in_class);
/* Adds \p{@name}, if it is known. */
bool tok_charset_add_property(struct tok_charset *set, const char *name, size_t len);
/* Adds the other cases of ASCII letters.  Returns false if a non-ASCII member may have case. */
bool tok_charset_fold(struct tok_charset *set);

/*
 * Characters that no set tells apart share one symbol.  A row covers a range of code
 * points, as a span does, and has a symbol only for the categories in @present.  A byte
 * below @nr_bytes is a whole character, whose symbol is in @byte.
 */
struct tok_alphabet {
	unsigned int nr_symbols;
	unsigned int nr_rows;
	unsigned int nr_bytes;
	uint8_t byte[256];
	uint32_t first[MAX_SPANS];
	struct tok_row {
		uint32_t present;
		uint8_t symbol[TOK_NR_CATEGORIES];
	} row[MAX_SPANS];
};

struct tok_symbols {
	uint64_t bits[MAX_SYMBOLS / 64];
};

void tok_alphabet_init(struct tok_alphabet *abc);
/* Splits symbols so that @set is a union of them.  Returns false if there are too many. */
bool tok_alphabet_refine(struct tok_alphabet *abc, const struct tok_charset *set);
/* Ends the refining.  If @spelled, each byte is the character that ByteLevel spells it with. */
void tok_alphabet_finish(struct tok_alphabet *abc, bool spelled);
/* The symbols of a set by which @abc was refined. */
struct tok_symbols tok_alphabet_spell(const struct tok_alphabet *abc,
				      const struct tok_charset *set);

static inline unsigned int row_of(const struct tok_alphabet *abc, uint32_t code)
{
	unsigned int row = 0;

	for (unsigned int nr = abc->nr_rows; nr > 1; nr -= nr / 2)
		row += abc->first[row + nr / 2] <= code ? nr / 2 : 0;
	return row;
}

static inline uint8_t symbol_of(const struct tok_alphabet *abc, struct tok_char c)
{
	return abc->row[row_of(abc, c.code)].symbol[c.category];
}

/* Moves *@p past one character. */
static __always_inline uint8_t next_symbol(const struct tok_alphabet *abc, const uint8_t **p,
					   const uint8_t *end)
{
	struct tok_char c;

	if (**p < abc->nr_bytes)
		return abc->byte[*(*p)++];
	c = char_at(*p, end);
	*p += c.len;
	return symbol_of(abc, c);
}

static inline bool has_symbol(const struct tok_symbols *set, unsigned int symbol)
{
	return set->bits[symbol / 64] >> symbol % 64 & 1;
}

static inline void add_symbols(struct tok_symbols *set, const struct tok_symbols *more)
{
	for (size_t i = 0; i < ARRAY_SIZE(set->bits); i++)
		set->bits[i] |= more->bits[i];
}

#endif /* BPE_TOK_CHARSET_H */
