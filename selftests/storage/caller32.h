/* SPDX-License-Identifier: MIT */
/*
 * What caller32 inherits.  Its standard input holds the controller's struct bpe_nvme_id,
 * and then the text's first byte.  It copies the ids that it got in memory to CALLER32_IDS.
 */
#ifndef BPE_SELFTESTS_CALLER32_H
#define BPE_SELFTESTS_CALLER32_H

enum { CALLER32_BPE = 100, CALLER32_NAMESPACE, CALLER32_IN, CALLER32_OUT, CALLER32_IDS };

/* The offset of both the text and the result.  It does not fit in a 32-bit off_t. */
#define CALLER32_OFFSET	((5ULL << 30) + 3)
#define CALLER32_LEN	20000

#endif /* BPE_SELFTESTS_CALLER32_H */
