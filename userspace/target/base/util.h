/* SPDX-License-Identifier: MIT */
#ifndef TARGET_UTIL_H
#define TARGET_UTIL_H

#include <endian.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "macros.h"

/* Enough alignment for direct I/O on any backing. */
#define BUFFER_ALIGNMENT	4096

/* A buffer that blocks can be read into and written from.  Pass it to free(). */
static inline void *alloc_buffer(size_t size)
{
	void *buf;

	return posix_memalign(&buf, BUFFER_ALIGNMENT, size) ? NULL : buf;
}

/* Whether @len units at @offset lie within @size, whatever the three values are. */
static inline bool range_within(uint64_t offset, uint64_t len, uint64_t size)
{
	return offset <= size && len <= size - offset;
}

/* For ranges that are known not to wrap.  An empty one overlaps nothing. */
static inline bool ranges_overlap(uint64_t a, uint64_t a_len, uint64_t b, uint64_t b_len)
{
	return a_len && b_len && a < b + b_len && b < a + a_len;
}

static inline bool all_zero(const uint8_t *bytes, size_t len)
{
	for (size_t i = 0; i < len; i++)
		if (bytes[i])
			return false;
	return true;
}

/* For files such as those of sysfs, which one read() gives whole.  Returns the length, or -1. */
static inline ssize_t read_small_file(const char *path, void *buf, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t len;

	if (fd < 0)
		return -1;
	len = read(fd, buf, size);
	close(fd);
	return len;
}

/* This clock keeps running while the process is stopped or the machine is suspended. */
static inline uint64_t boottime_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_BOOTTIME, &now);
	return (uint64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

#endif /* TARGET_UTIL_H */
