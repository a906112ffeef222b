/* SPDX-License-Identifier: MIT */
/* The ids that stand between documents. */
#ifndef BPE_CORPUS_MARKS_H
#define BPE_CORPUS_MARKS_H

struct run;

/* Sets @run's before, after and tok_flags, and the eod and declared_eos of its status. */
int marks_choose(struct run *run);

#endif /* BPE_CORPUS_MARKS_H */
