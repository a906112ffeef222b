/* SPDX-License-Identifier: MIT */
/* Where in its file a shard's share begins. */
#ifndef BPE_CORPUS_ROWS_H
#define BPE_CORPUS_ROWS_H

#include "run.h"

/*
 * Counts the current input's records that belong to earlier shards.  Unless it is a
 * table, this reads all the text before the share.
 */
int rows_before_share(struct run *run, uint64_t *nr);

#endif /* BPE_CORPUS_ROWS_H */
