/* SPDX-License-Identifier: MIT */
/* Sorts records by a 64-bit key in bounded memory, with temporary files in PREFIX.partial. */
#ifndef BPE_CORPUS_SORT_H
#define BPE_CORPUS_SORT_H

#include "partial.h"

struct sort;

typedef int (*sort_take_fn)(void *arg, char *record, size_t len);

/*
 * @memory is from 1 KiB to 2 GiB.  @poll is called with @arg each time that a record
 * moves, and may fail the sort.  NULL if there is no memory.
 */
struct sort *sort_new(struct partial *partial, size_t memory, int (*poll)(void *arg), void *arg);
void sort_free(struct sort *sort);

size_t sort_max_record(const struct sort *sort);
/* Gives room for a record of @len bytes, which the caller fills before its next call. */
int sort_add(struct sort *sort, uint64_t key, size_t len, char **record);
/* Gives each record to @take, in the order of their keys, which must all differ. */
int sort_finish(struct sort *sort, sort_take_fn take);

#endif /* BPE_CORPUS_SORT_H */
