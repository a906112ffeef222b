// SPDX-License-Identifier: MIT
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "unicode.h"
#include "util.h"

#define CACHE_LINE	64UL
#define HUGE_PAGE	(2UL << 20)

static bool wants_huge_pages(size_t size)
{
	return size >= HUGE_PAGE / 2;
}

static void *map_huge(size_t size)
{
	uint8_t *map = mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	size_t lead;

	if (map == MAP_FAILED)
		return NULL;
	lead = -(uintptr_t)map % HUGE_PAGE;
	if (lead)
		munmap(map, lead);
	munmap(map + lead + size, HUGE_PAGE - lead);
	/* This is only a hint, and has an effect only before the pages are first touched. */
	madvise(map + lead, size, MADV_HUGEPAGE);
	return map + lead;
}

void *tok_table_alloc(size_t size)
{
	void *table;

	if (wants_huge_pages(size))
		return map_huge(roundup(size, HUGE_PAGE));
	table = aligned_alloc(CACHE_LINE, roundup(size + 1, CACHE_LINE));
	return table ? memset(table, 0, size) : NULL;
}

void tok_table_free(void *table, size_t size)
{
	if (table && wants_huge_pages(size))
		munmap(table, roundup(size, HUGE_PAGE));
	else
		free(table);
}

void tok_advise_huge(void *array, size_t size)
{
	size_t lead;

	if (size < 2 * HUGE_PAGE)
		return;
	/* Start at a page boundary, so that the mapping is not split and can still be remapped. */
	lead = (uintptr_t)array % getpagesize();
	madvise((uint8_t *)array - lead, lead + size, MADV_HUGEPAGE);
}

/*
 * Messages quote the vocabulary, so control characters are replaced before they can
 * reach a terminal.  So are the remains of a character that was truncated, which keeps
 * the message valid UTF-8.
 */
static void make_printable(char *msg)
{
	uint8_t *p = (uint8_t *)msg, *end = p + strlen(msg);

	while (p < end) {
		uint32_t code = *p;
		size_t len = code < 0x80 ? 1 : utf8_decode(p, end - p, &code);

		if (len && code >= ' ' && (code < 0x7f || code > 0x9f))
			p += len;
		else
			*p++ = '?';
	}
}

void tok_error_set(struct tok_error *err, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	vsnprintf(err->msg, sizeof(err->msg), fmt, args);
	va_end(args);
	make_printable(err->msg);
}
