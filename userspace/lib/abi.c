// SPDX-License-Identifier: MIT
/* Structs that carry their size, from callers older or newer than the library. */
#include <errno.h>
#include <string.h>

#include "internal.h"

/* No struct will grow this far, so a larger size was never set. */
#define MAX_STRUCT_SIZE	4096

static size_t size_of(const void *theirs)
{
	return *(const size_t *)theirs;
}

int struct_check(const void *theirs)
{
	if (theirs && (size_of(theirs) < sizeof(size_t) || size_of(theirs) > MAX_STRUCT_SIZE))
		return fail(-EINVAL, "a struct's size field is %zu; set it to sizeof the struct",
			    size_of(theirs));
	return 0;
}

int struct_import(void *ours, size_t size, const void *theirs)
{
	int err = struct_check(theirs);

	memset(ours, 0, size);
	if (err || !theirs)
		return err;
	for (size_t i = size; i < size_of(theirs); i++)
		if (((const char *)theirs)[i])
			return fail(-E2BIG, "an option is newer than libbpe " BPE_VERSION
				    "; update the library");
	memcpy(ours, theirs, min_u64(size, size_of(theirs)));
	return 0;
}

/* @theirs has passed struct_check(), and keeps its size field. */
void struct_export(void *theirs, const void *ours, size_t size)
{
	size_t their_size;

	if (!theirs)
		return;
	their_size = size_of(theirs);
	memcpy(theirs, ours, min_u64(size, their_size));
	if (their_size > size)
		memset((char *)theirs + size, 0, their_size - size);
	*(size_t *)theirs = their_size;
}
