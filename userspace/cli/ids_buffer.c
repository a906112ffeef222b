// SPDX-License-Identifier: MIT
/* The buffer through which every format of ids is read. */
#include <string.h>

#include "ids.h"

/* Reads until the buffer holds @need bytes.  Returns false if the input ends first. */
bool reader_refill(struct reader *r, size_t need)
{
	memmove(r->buffer, r->buffer + r->pos, r->len - r->pos);
	r->len -= r->pos;
	r->pos = 0;
	while (r->len < need && !r->at_end) {
		ssize_t n = input_read(r->in->fd, r->buffer + r->len, sizeof(r->buffer) - r->len);

		if (n > 0) {
			r->len += n;
		} else {
			r->status = n ? errno_failure(r->in->name) : 0;
			r->at_end = true;
		}
	}
	return r->len >= need;
}
