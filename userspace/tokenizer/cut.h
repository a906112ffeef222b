/* SPDX-License-Identifier: MIT */
#ifndef BPE_TOK_CUT_H
#define BPE_TOK_CUT_H

#include "tokenizer.h"

/*
 * As tok_find_cut(), but the last cut at or before @upto.  The window starts at
 * a cut or at the start of the text.
 */
size_t tok_find_last_cut(const struct tok_vocab *vocab, const void *text, size_t len, size_t upto,
			 unsigned int flags);

#endif /* BPE_TOK_CUT_H */
