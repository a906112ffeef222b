/* SPDX-License-Identifier: MIT */
/*
 * A run of ids of @width bits each, from 1 to 32, with the lowest bit first.  @first is an
 * index in the run.  Up to BITS_SLACK bytes after the last id are read or written too.
 */
#ifndef TARGET_BITS_H
#define TARGET_BITS_H

#include <stddef.h>
#include <stdint.h>

#define BITS_SLACK	8

/* Keeps the ids before @first, but none of those after the new ones. */
void bits_put(void *run, unsigned int width, uint64_t first, const uint32_t *ids, size_t nr);
/* Ends a run of @nr ids with at least 32 zero bits. */
void bits_end(void *run, unsigned int width, uint64_t nr);
/* Stores little-endian ids of @size bytes each, which is 2 or 4. */
void bits_get(const void *run, unsigned int width, uint64_t first, void *to, size_t size,
	      size_t nr);
/* The same, from ids that are not packed. */
void bits_copy(const uint32_t *ids, void *to, size_t size, size_t nr);

#endif /* TARGET_BITS_H */
