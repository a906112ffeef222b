/* SPDX-License-Identifier: MIT */
/*
 * Splits text into the pieces that are merged one by one.  Each common pattern is
 * "tuned": it has a scalar matcher, which follows its regular expression and is the
 * reference implementation.  Most also have a SIMD version, which finds the same
 * boundaries in bit masks of 64-byte blocks.
 */
#ifndef BPE_TOK_SPLIT_H
#define BPE_TOK_SPLIT_H

#include "tokenizer/base/unicode.h"

/* Text is split in slices of this many bytes. */
#define SPLIT_SLICE	2048
#define SPLIT_BLOCKS	(SPLIT_SLICE / 64)
/* The room that tok_split() needs for its result. */
#define SPLIT_MAX_ENDS	(SPLIT_SLICE + 64)

struct tok_masks;

/* How 's, 't, 're, 've, 'm, 'll and 'd may be written */
enum tok_contractions {
	TOK_CONTRACT_NONE,
	TOK_CONTRACT_LOWER,
	TOK_CONTRACT_ASCII,	/* in either case */
	TOK_CONTRACT_FOLDED,	/* and with U+017F, the long s, too */
};

/**
 * struct tok_pattern - a split pattern that has a tuned splitter
 * @regex: as tokenizer.json spells it.  It is hashed into the fingerprint.
 * @match: the end of the piece that starts at @p
 * @mark: if not NULL, sets a bit in @starts for each piece of @text, whose masks
 *	are given.  It may give up on a rare text, and return false.
 * @contractions: the contractions that it matches
 * @digits: the most digits in a piece, if there is a limit
 * @lines: a run of white space is first matched up to its last newline
 * @whole_tail: white space at the end of the text is one piece, despite @lines
 * @marks: marks count as letters
 * @cased: words are split where their case changes, and slashes may follow a newline in one
 *	piece
 * @gaps: some pieces are not matches, but the text between them
 */
struct tok_pattern {
	const char *regex;
	const uint8_t *(*match)(const struct tok_pattern *pattern, const uint8_t *p,
				const uint8_t *end);
	bool (*mark)(const struct tok_pattern *pattern, const uint8_t *text, size_t len,
		     const struct tok_masks *masks, uint64_t *starts);
	enum tok_contractions contractions;
	unsigned int digits;
	bool lines;
	bool whole_tail;
	bool marks;
	bool cased;
	bool gaps;
};

/* Another way to write a pattern.  With @gaps it leaves some of the pieces unmatched. */
struct tok_spelling {
	const char *regex;
	const struct tok_pattern *pattern;
	bool gaps;
};

/* Each ends with a NULL @regex. */
extern const struct tok_pattern tok_patterns[];
extern const struct tok_spelling tok_spellings[];

/* The pattern whose pieces are the matches of @regex and, if @gaps, the text between; or NULL. */
const struct tok_pattern *tok_find_pattern(const char *regex, bool gaps);

/* The plain matchers */
const uint8_t *tok_match_gpt2(const struct tok_pattern *pattern, const uint8_t *p,
			      const uint8_t *end);
const uint8_t *tok_match_llama3(const struct tok_pattern *pattern, const uint8_t *p,
				const uint8_t *end);
const uint8_t *tok_match_qwen35(const struct tok_pattern *pattern, const uint8_t *p,
				const uint8_t *end);
const uint8_t *tok_match_o200k(const struct tok_pattern *pattern, const uint8_t *p,
			       const uint8_t *end);
const uint8_t *tok_match_deepseek(const struct tok_pattern *pattern, const uint8_t *p,
				  const uint8_t *end);

/* A mask is read out of a vector's lanes in little-endian order. */
#if defined(__AARCH64EL__) && defined(__ARM_NEON)
#define HAVE_NEON
#endif

enum tok_isa {
	TOK_ISA_PLAIN,
#if defined(__x86_64__)
	TOK_ISA_AVX2,
	TOK_ISA_AVX512,
#elif defined(HAVE_NEON)
	TOK_ISA_NEON,
#endif
};

/* The best instruction set that this processor has.  It also has those listed before that. */
enum tok_isa tok_best_isa(void);

/*
 * Stores the end offsets of the first pieces of @text, as many as are certain
 * within SPLIT_SLICE bytes, and returns their number.  That may be 0 when a
 * piece or a run of white space is long: @pattern->match then has to find it.
 */
size_t tok_split(const struct tok_pattern *pattern, enum tok_isa isa, const uint8_t *text,
		 size_t len, uint16_t ends[SPLIT_MAX_ENDS]);

/* Stores a mask for each 64 bytes of @text, with the bytes that are at least @lowest. */
void tok_mask_from(enum tok_isa isa, const uint8_t *text, size_t len, uint8_t lowest,
		   uint64_t *masks);
/*
 * Clears bit 0 of @starts and sets bit @len, which must be the highest.  Then stores the positions
 * of its bits, and returns their number.
 */
size_t tok_list_ends(uint64_t *starts, size_t len, uint16_t ends[SPLIT_MAX_ENDS]);

/* The length of 's, 't, 're, 've, 'm, 'll or 'd at @p, or 0. */
static inline size_t contraction_len(const uint8_t *p, const uint8_t *end,
				     enum tok_contractions how)
{
	int fold = how >= TOK_CONTRACT_ASCII ? 0x20 : 0, a, b;

	if (end - p < 2 || *p != '\'' || how == TOK_CONTRACT_NONE)
		return 0;
	a = p[1] | fold;
	if (a == 's' || a == 't' || a == 'm' || a == 'd')
		return 2;
	if (end - p < 3)
		return 0;
	b = p[2] | fold;
	if (((a == 'r' || a == 'v') && b == 'e') || (a == 'l' && b == 'l'))
		return 3;
	return how == TOK_CONTRACT_FOLDED && p[1] == 0xc5 && p[2] == 0xbf ? 3 : 0;
}

#endif /* BPE_TOK_SPLIT_H */
