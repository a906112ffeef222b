/* SPDX-License-Identifier: MIT */
/* Encodes a window that is made of segments. */
#ifndef TARGET_PROMPT_H
#define TARGET_PROMPT_H

#include "packed.h"
#include "window.h"

/*
 * Adds the ids of the window's range, and an entry for every segment, to @packed.  Fails
 * with -E2BIG at a stretch without a cut that is much longer than @max_span.
 */
int prompt_encode(struct window *window, struct tok_encoder *encoder, size_t max_span,
		  struct packed *packed, uint64_t *nr_ids);

#endif /* TARGET_PROMPT_H */
