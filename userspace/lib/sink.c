// SPDX-License-Identifier: MIT
/* Sinks that put ids in memory.  sink_file.c has the one that writes a file. */
#include <string.h>

#include "internal.h"

int append_ids(void *arg, const uint32_t *ids, size_t nr)
{
	struct tok_ids *array = arg;

	if (tok_ids_reserve(array, nr))
		return fail_no_memory();
	memcpy(array->id + array->nr, ids, nr * ID_SIZE);
	array->nr += nr;
	return 0;
}

struct sink sink_to_array(struct tok_ids *array)
{
	return (struct sink){ .write = append_ids, .arg = array, .array = array };
}
