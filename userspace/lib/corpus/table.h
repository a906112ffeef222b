/* SPDX-License-Identifier: MIT */
/* Inputs that are tables: Parquet, Arrow and CSV files, and the caller's stream. */
#ifndef BPE_CORPUS_TABLE_H
#define BPE_CORPUS_TABLE_H

#include "run.h"

/* table.c: gives the pool the rows from @from to the end of this run's share. */
int feed_table(struct run *run, struct reader *reader, uint64_t from);
/* Gives it all rows of the stream in the options. */
int feed_stream(struct run *run);
/* Takes the row groups that begin in the share of @input as that share's rows. */
int table_select_rows(struct run *run, struct reader *reader, struct input *input);

/* id_lists.c: adds the stream's lists of ids to the output.  They need no tokenizing. */
int enter_id_lists(struct run *run);

#endif /* BPE_CORPUS_TABLE_H */
