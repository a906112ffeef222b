/* SPDX-License-Identifier: MIT */
/*
 * Splitting text into the pieces that are merged one by one.  Each pattern has
 * a plain matcher, which follows its regular expression and is the definition,
 * and a twin that finds the same boundaries in bit masks of 64 bytes.
 */
#ifndef BPE_TOK_SPLIT_H
#define BPE_TOK_SPLIT_H

#include "model.h"
#include "unicode.h"

/* Text is split this many bytes at a time. */
#define SPLIT_WINDOW	2048
#define SPLIT_BLOCKS	(SPLIT_WINDOW / 64)
/* The room that tok_split() needs for its result. */
#define SPLIT_MAX_ENDS	(SPLIT_WINDOW + 64)

struct tok_masks;

/**
 * struct tok_pattern - a split pattern
 * @regex: as tokenizer.json spells it.  It is hashed into the fingerprint.
 * @match: the end of the piece that starts at @p
 * @mark: sets a bit in @starts for each piece of @text, whose masks are given
 * @cuts: for each class, the classes (as bits) before which it makes a cut
 */
struct tok_pattern {
	const char *regex;
	const uint8_t *(*match)(const uint8_t *p, const uint8_t *end);
	void (*mark)(const uint8_t *text, size_t len, const struct tok_masks *masks,
		     uint64_t *starts);
	uint8_t cuts[TOK_NR_CLASSES];
};

extern const struct tok_pattern tok_patterns[TOK_NR_PATTERNS];

enum tok_isa {
	TOK_ISA_PLAIN,
	TOK_ISA_AVX2,
	TOK_ISA_AVX512,
};

/* The best that this processor has; it then has those before it too. */
enum tok_isa tok_best_isa(void);

/*
 * Stores the end offsets of the first pieces of @text, as many as are certain
 * within SPLIT_WINDOW bytes, and returns their number.  That may be 0 when a
 * piece or a run of white space is long: @pattern->match then has to find it.
 */
size_t tok_split(const struct tok_pattern *pattern, enum tok_isa isa, const uint8_t *text,
		 size_t len, uint16_t ends[SPLIT_MAX_ENDS]);

/* The length of 's, 't, 're, 've, 'm, 'll or 'd at @p, or 0. */
static inline size_t contraction_len(const uint8_t *p, const uint8_t *end, bool any_case)
{
	int fold = any_case ? 0x20 : 0, a, b;

	if (*p != '\'' || end - p < 2)
		return 0;
	a = p[1] | fold;
	if (a == 's' || a == 't' || a == 'm' || a == 'd')
		return 2;
	if (end - p < 3)
		return 0;
	b = p[2] | fold;
	if (((a == 'r' || a == 'v') && b == 'e') || (a == 'l' && b == 'l'))
		return 3;
	/* U+017F, the long s, folds to s. */
	return any_case && p[1] == 0xc5 && p[2] == 0xbf ? 3 : 0;
}

#endif /* BPE_TOK_SPLIT_H */
