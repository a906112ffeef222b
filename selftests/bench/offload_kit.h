/* SPDX-License-Identifier: MIT */
/* What the guest's programs of the offload section share. */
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

/* Works in the device's file system, with the first @len bytes of @path as the prose. */
static inline void offload_init(const char *path, size_t len)
{
	const char *dir = getenv("BPE_TEST_DIR");
	FILE *file = fopen(path, "rb");

	ensure(dir && file && !chdir(dir));
	kit_init(0, dir);
	free(prose);
	prose = malloc(len);
	ensure(prose && fread(prose, 1, len, file) == len);
	fclose(file);
}

#endif /* BPE_SELFTESTS_OFFLOAD_KIT_H */
