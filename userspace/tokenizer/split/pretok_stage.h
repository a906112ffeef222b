/* SPDX-License-Identifier: MIT */
/* What pretok.c compiles and pretok_split.c runs. */
#ifndef BPE_TOK_PRETOK_STAGE_H
#define BPE_TOK_PRETOK_STAGE_H

#include "pretok.h"
#include "regex.h"

/*
 * A compiled step.  It sees a text as spans: the matches, and the gaps between.
 * The delimiters are the matches, or if @invert the gaps.  With a @pattern, all
 * spans are pieces and @regex serves only to find cuts.
 */
struct tok_stage {
	const struct tok_pattern *pattern;
	enum tok_behavior behavior;
	bool invert;
	struct tok_regex regex;
};

struct tok_pretok {
	unsigned int nr_stages;
	struct tok_stage stage[];
};

/* Whether two adjacent spans are one piece, given which of them are matches. */
static inline bool spans_join(const struct tok_stage *stage, bool left, bool right)
{
	switch (stage->behavior) {
	case TOK_SPLIT_MERGED_WITH_PREVIOUS:
		return left != right && right != stage->invert;
	case TOK_SPLIT_MERGED_WITH_NEXT:
		return left != right && left != stage->invert;
	case TOK_SPLIT_CONTIGUOUS:
		return left == right;
	default:
		return false;
	}
}

#endif /* BPE_TOK_PRETOK_STAGE_H */
