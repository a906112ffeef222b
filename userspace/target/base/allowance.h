/* SPDX-License-Identifier: MIT */
/* A counting semaphore for bytes.  It is FIFO, so small requests do not starve a large one. */
#ifndef TARGET_ALLOWANCE_H
#define TARGET_ALLOWANCE_H

#include <pthread.h>

#include "util.h"

struct allowance {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	uint64_t left;
	uint64_t nr_asked, nr_served;
};

void allowance_init(struct allowance *allowance, uint64_t total);
/* Waits until all earlier callers are served and @bytes are free.  @bytes is at most the total. */
void allowance_take(struct allowance *allowance, uint64_t bytes);
void allowance_return(struct allowance *allowance, uint64_t bytes);

#endif /* TARGET_ALLOWANCE_H */
