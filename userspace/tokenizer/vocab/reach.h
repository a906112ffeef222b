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
 * Sets @whole in the model's words, and @is_used for each merge of its list that may occur.  The
 * two tokens of any other never stand side by side.
 */
int tok_find_reach(const struct tok_merges *merges, struct tok_model *model, bool *is_used);

/*
 * Whether the ids that the merges make are in the merges' order, and so can serve as their ranks.
 * Merges that make the same id then tie, but only one of them occurs.
 */
bool tok_ids_can_rank(const struct tok_model *model);

#endif /* BPE_TOK_REACH_H */
