/* SPDX-License-Identifier: MIT */
/*
 * Which words and merges can occur.  Until a merge crosses its edge, a stretch of symbols merges
 * exactly as it would alone.  So if merging makes a word anywhere, it makes it from the word's
 * bytes alone too, and by the same merges.  Merging each word once therefore tells everything.
 */
#ifndef BPE_TOK_REACH_H
#define BPE_TOK_REACH_H

#include "merge.h"

/*
 * Sets @whole in the model's words.  Sets @rank_is_used[rank] for the merges that may occur; the
 * two tokens of any other never stand side by side.
 */
int tok_find_reach(const struct tok_merges *merges, struct tok_model *model, bool *rank_is_used);

#endif /* BPE_TOK_REACH_H */
