/* SPDX-License-Identifier: MIT */
/* Tries a decoder at start-up, so that the target offers only the streams that work. */
#ifndef TARGET_PROBE_H
#define TARGET_PROBE_H

#include "decoder.h"

/* The decoder loads its libraries between the two calls.  probe_begin() logs its failure. */
void probe_begin(struct decoder *decoder, const char *program, uint64_t memory);
/* Returns the BPE_NVME_FEAT_* bits to offer, and logs why there are none. */
uint32_t probe_end(struct decoder *decoder, const char *program);

#endif /* TARGET_PROBE_H */
