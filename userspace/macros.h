/* SPDX-License-Identifier: MIT */
/* The macros that every part of userspace uses.  This header is not installed. */
#ifndef BPE_MACROS_H
#define BPE_MACROS_H

#include <stddef.h>
#include <stdint.h>

#define KiB		(UINT64_C(1) << 10)
#define MiB		(UINT64_C(1) << 20)
#define ARRAY_SIZE(a)	(sizeof(a) / sizeof((a)[0]))
#define container_of(p, type, member) ((type *)((char *)(p) - offsetof(type, member)))

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

#endif /* BPE_MACROS_H */
