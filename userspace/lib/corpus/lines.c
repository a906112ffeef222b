// SPDX-License-Identifier: MIT
/* Line numbers, for messages about bad input. */
#include <string.h>

#include "run.h"

uint64_t lines_in(const void *text, size_t len)
{
	const char *end = (const char *)text + len;
	uint64_t nr = 0;

	for (const char *p = text; (p = memchr(p, '\n', end - p)); p++)
		nr++;
	return nr;
}

int lines_in_file(struct run *run, int fd, uint64_t end, uint64_t *nr)
{
	char buf[64 * KiB];

	for (uint64_t pos = 0; pos < end; pos += sizeof(buf)) {
		size_t len = min_u64(sizeof(buf), end - pos);
		int err = read_all(fd, buf, len, (off_t)pos);

		if (err)
			return fail_errno(err, "%s", input_name(&run->inputs[run->at.input]));
		*nr += lines_in(buf, len);
		err = progress_tick(run);
		if (err)
			return err;
	}
	return 0;
}
