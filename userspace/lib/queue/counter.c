// SPDX-License-Identifier: MIT
/* The word in a window to which a request adds its number of ids. */
#include <errno.h>

#include <bpe/window.h>

#include "private.h"

int counter_add(const struct bpe_request *req, uint64_t n)
{
	if (!req->counter_window)
		return 0;
	if (req->counter_bits == 32)
		return bpe_window_add32(req->counter_window, req->counter_rank,
					req->counter_segment, req->counter_offset, n);
	return bpe_window_add64(req->counter_window, req->counter_rank, req->counter_segment,
				req->counter_offset, n);
}

int counter_check(const struct bpe_request *req)
{
	if (!req->counter_window && req->counter_bits)
		return fail(-EINVAL, "a request's counter has no window");
	if (req->counter_window && req->counter_bits != 32 && req->counter_bits != 64)
		return fail(-EINVAL, "a counter has 32 or 64 bits, not %u", req->counter_bits);
	/* Adding nothing makes the window's own checks, and changes nothing. */
	return counter_add(req, 0);
}
