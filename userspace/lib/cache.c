// SPDX-License-Identifier: MIT
/* Whether a page of a file is in the page cache, without reading it if the kernel will tell. */
#include <errno.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "internal.h"

/* cachestat() came with Linux 6.5, and has this number on x86 and Arm. */
#define NR_CACHESTAT	451

static bool mincore_says_present(int fd, uint64_t pos)
{
	size_t page = getpagesize();
	void *map = mmap(NULL, page, PROT_NONE, MAP_PRIVATE, fd, (off_t)(pos - pos % page));
	unsigned char vec = 0;

	if (map == MAP_FAILED)
		return false;
	mincore(map, 1, &vec);
	munmap(map, page);
	return vec & 1;
}

/*
 * Of a file that the caller neither owns nor may write, cachestat() says nothing and
 * mincore() calls every page present.  Only a read that does not wait can tell then, and
 * if that misses, some kernels start to fetch the one page.
 */
bool page_is_cached(int fd, uint64_t pos)
{
	uint64_t range[2] = { pos, 1 }, pages[5] = {};
	char byte;

	if (!syscall(NR_CACHESTAT, fd, range, pages, 0))
		return pages[0];
	if (errno != EPERM && !mincore_says_present(fd, pos))
		return false;
	return preadv2(fd, &(struct iovec){ &byte, 1 }, 1, (off_t)pos, RWF_NOWAIT) == 1;
}
