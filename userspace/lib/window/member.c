// SPDX-License-Identifier: MIT
/* The ranks that have joined a window, and whether each is still there. */
#include <errno.h>

#include "window.h"

uint32_t nr_joined(const struct bpe_window *win)
{
	return min_u64(atomic_load(&win->header->nr_joined), win->shape.nr_ranks);
}

/* Returns the member's index, or -1. */
int member_find(const struct bpe_window *win, uint64_t rank)
{
	int nr = nr_joined(win);

	for (int i = 0; i < nr; i++)
		if (win->members[i].rank == rank)
			return i;
	return -1;
}

bool member_is_gone(struct member *member)
{
	int err;

	if (atomic_load(&member->gone))
		return true;
	err = shared_trylock(&member->life);
	if (err == -EBUSY)
		return atomic_load(&member->gone);
	atomic_store(&member->gone, true);
	if (!err)
		shared_unlock(&member->life);
	return true;
}

/*
 * A window is abandoned once all its ranks have joined and one has gone.  A caller that
 * joins by name is then taken to be starting the next job, and gets a new window.  Before
 * that, a full window refuses it as one rank too many.
 */
bool window_is_abandoned(struct bpe_window *win)
{
	if (nr_joined(win) < win->shape.nr_ranks)
		return false;
	for (size_t i = 0; i < win->shape.nr_ranks; i++)
		if (member_is_gone(&win->members[i]))
			return true;
	return false;
}

int bpe_window_ranks(const struct bpe_window *window, uint64_t *ranks, size_t max,
		     size_t *nr_ranks)
{
	if (!window || (!ranks && max) || !nr_ranks)
		return fail(-EINVAL, "bpe_window_ranks() was passed a null pointer");
	*nr_ranks = nr_joined(window);
	for (size_t i = 0; i < max && i < *nr_ranks; i++)
		ranks[i] = window->members[i].rank;
	return 0;
}
