/* SPDX-License-Identifier: MIT */
/*
 * The small JSON files that lie beside a data set's records.  Each function rewrites
 * @text, which must end in a NUL at @len.
 */
#ifndef BPE_TOKENIZER_DATASETS_H
#define BPE_TOKENIZER_DATASETS_H

#include "tokenizer.h"

enum tok_json_file {
	TOK_JSON_LINES,		/* or anything else that is not one JSON value */
	TOK_JSON_DOCUMENTS,	/* an object with the field, or an array that has one or a string */
	TOK_JSON_METADATA,	/* any other value */
};

enum tok_json_file tok_json_file_kind(char *text, size_t len, const char *field);

/*
 * Tells @file each name that the state.json of save_to_disk() lists, in order.  Returns 0,
 * what @file failed with, -ENOMSG if @text is no such file, or -EOPNOTSUPP if the data set
 * has a table of indices that selects its rows.
 */
int tok_saved_files(char *text, size_t len, int (*file)(void *arg, const char *name), void *arg);

#endif /* BPE_TOKENIZER_DATASETS_H */
