/* SPDX-License-Identifier: MIT */
/* Counts durations in fixed buckets.  Any thread may add one, and it starts zeroed. */
#ifndef TARGET_HISTOGRAM_H
#define TARGET_HISTOGRAM_H

#include "util.h"

/* Upper bounds.  One more bucket takes what is longer. */
static const uint32_t histogram_bounds_us[] = {
	100, 250, 500, 1000, 2500, 5000, 10000, 25000, 50000, 100000, 250000, 500000,
	1000000, 2500000, 10000000,
};

struct histogram {
	_Atomic uint64_t counts[ARRAY_SIZE(histogram_bounds_us) + 1];
	_Atomic uint64_t sum_us;
};

static inline uint64_t monotonic_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* Adds the time since @start, which is from monotonic_us(). */
static inline void histogram_add_since(struct histogram *histogram, uint64_t start)
{
	uint64_t us = monotonic_us() - start;
	size_t i = 0;

	while (i < ARRAY_SIZE(histogram_bounds_us) && us > histogram_bounds_us[i])
		i++;
	histogram->counts[i]++;
	histogram->sum_us += us;
}

#endif /* TARGET_HISTOGRAM_H */
