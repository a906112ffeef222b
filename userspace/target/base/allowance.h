/* SPDX-License-Identifier: MIT */
/* A number of bytes that threads borrow from.  Small loans do not starve a large one. */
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
/* Waits until all who asked earlier are served and @bytes, at most the total, are left. */
void allowance_take(struct allowance *allowance, uint64_t bytes);
void allowance_return(struct allowance *allowance, uint64_t bytes);

#endif /* TARGET_ALLOWANCE_H */
