/* SPDX-License-Identifier: MIT */
/* What the first block of a file shows.  Problems are whole messages, and NULL means none. */
#ifndef BPE_CORPUS_SNIFF_H
#define BPE_CORPUS_SNIFF_H

#include "run.h"

/* The bytes from @text to @end begin a file, and with @whole they are all of it. */
struct head {
	const char *text;
	const char *end;
	bool whole;
};

/* sniff.c: sets what @reader says of the file's contents, from its @head. */
void sniff_reader(const struct run *run, struct reader *reader);
/* Whether nothing in a file's name or first block suggests records, whatever was asked for. */
bool sniff_is_prose(const struct run *run, const struct reader *reader);

/* sniff_magic.c: BPE_INPUT_PARQUET, BPE_INPUT_ARROW or 0. */
enum bpe_corpus_input magic_table(const struct head *head, bool old_rules);
/* For a format that is known by its first bytes, and is not read. */
const char *magic_problem(const struct head *head, const struct run *run);
bool looks_binary(const struct head *head);

/* sniff_records.c: whether the text starts with the bytes of @marks, with any white space. */
bool head_starts_with(struct head head, const char *marks);
bool looks_like_json(const struct head *head);
bool is_json_array(const struct head *head);
/* Whether the first line is a header of CSV that has @column and others. */
bool has_csv_header(const struct head *head, const char *column);
/* For records in plain text that are not read, or only when that is asked for. */
const char *records_problem(const struct head *head, const char *column);

#endif /* BPE_CORPUS_SNIFF_H */
