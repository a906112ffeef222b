/* SPDX-License-Identifier: MIT */
#ifndef BPE_TOK_COLUMNS_STREAM_H
#define BPE_TOK_COLUMNS_STREAM_H

#include "tokenizer/columns_plugin.h"

/* Makes a cursor at the first row of @stream.  See tok_rows_open_stream(). */
int tok_stream_cursor(struct ArrowArrayStream *stream, const char *column,
		      struct tok_cursor **cursor, struct tok_error *err);

#endif /* BPE_TOK_COLUMNS_STREAM_H */
