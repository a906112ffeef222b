/* SPDX-License-Identifier: MIT */
/* What caller32 inherits.  Its standard input holds the controller's struct bpe_nvme_id. */
#ifndef BPE_SELFTESTS_CALLER32_H
#define BPE_SELFTESTS_CALLER32_H

enum { CALLER32_BPE = 100, CALLER32_NAMESPACE, CALLER32_IN, CALLER32_OUT };

/* Of the text and of the result: more than a 32-bit off_t holds. */
#define CALLER32_OFFSET	((5ULL << 30) + 3)
#define CALLER32_LEN	20000

#endif /* BPE_SELFTESTS_CALLER32_H */
