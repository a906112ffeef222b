/* SPDX-License-Identifier: MIT */
/* What the benchmark's programs for stored text share. */
#ifndef BPE_SELFTESTS_OFFLOAD_KIT_H
#define BPE_SELFTESTS_OFFLOAD_KIT_H

#include <time.h>

#include "../lib/queue_kit.h"

static inline double seconds(void)
{
	struct timespec t;

	clock_gettime(CLOCK_MONOTONIC, &t);
	return (double)t.tv_sec + (double)t.tv_nsec / 1e9;
}

/* Works in the device's file system.  The prose is @path, cut or repeated to @len bytes. */
static inline void offload_init(const char *path, size_t len)
{
	const char *dir = getenv("BPE_TEST_DIR");
	FILE *file = fopen(path, "rb");
	size_t have;

	ensure(dir && file && !chdir(dir));
	kit_init(0, dir);
	free(prose);
	prose = malloc(len);
	ensure(prose);
	have = fread(prose, 1, len, file);
	ensure(have);
	for (; have < len; have *= 2)
		memcpy(prose + have, prose, have < len - have ? have : len - have);
	fclose(file);
}

#endif /* BPE_SELFTESTS_OFFLOAD_KIT_H */
