// SPDX-License-Identifier: MIT
/*
 * Each rank counts the barriers that it has reached, and barrier N is open once all
 * counts are at least N.  Nothing is reset, so every rank sees the same outcome, no
 * matter which rank dies or when.
 */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>

#include "window.h"

void barrier_wake(struct bpe_window *win)
{
	atomic_fetch_add(&win->header->event, 1);
	futex_wake(&win->header->event, INT_MAX);
}

/* Returns 0 if barrier @nr is open, or -EAGAIN if it may still open. */
static int barrier_state(struct bpe_window *win, uint64_t nr)
{
	uint32_t joined = nr_joined(win);
	int state = joined == win->shape.nr_ranks ? 0 : -EAGAIN;

	for (size_t i = 0; i < joined; i++) {
		struct member *member = &win->members[i];

		if (atomic_load(&member->arrivals) >= nr)
			continue;
		if (!member_is_gone(member))
			state = -EAGAIN;
		/* The rank may have arrived, passed and left since the first load. */
		else if (atomic_load(&member->arrivals) < nr)
			return fail(-EOWNERDEAD, "rank %" PRIu64 " died or left before the barrier",
				    member->rank);
	}
	return state;
}

static int barrier_wait(struct bpe_window *win, uint64_t nr, uint64_t deadline)
{
	for (;;) {
		uint32_t event = atomic_load(&win->header->event);
		int err = barrier_state(win, nr);
		uint64_t now;

		if (err != -EAGAIN)
			return err;
		now = now_ms();
		if (now > win->join_deadline && nr_joined(win) < win->shape.nr_ranks)
			return fail(-ENOTCONN, "only %u of %u ranks joined the window in %u ms",
				    nr_joined(win), win->shape.nr_ranks, win->join_timeout_ms);
		if (now >= deadline)
			return fail(-ETIMEDOUT, "not all ranks reached the barrier in time");
		futex_wait_tick(&win->header->event, event, deadline - now);
	}
}

static int barrier_pass(struct bpe_window *win, int timeout_ms)
{
	uint64_t nr = win->barriers_passed + 1;
	uint64_t now = now_ms();
	int err;

	if (!win->join_deadline)
		win->join_deadline = now + win->join_timeout_ms;
	atomic_store(&win->self->arrivals, nr);

	/* The last rank to arrive finds the barrier open at once. */
	err = barrier_state(win, nr);
	if (!err)
		barrier_wake(win);
	else if (err == -EAGAIN)
		/* The clock is rounded down, and a wait must not end early. */
		err = barrier_wait(win, nr,
				   timeout_ms < 0 ? UINT64_MAX : now + timeout_ms + !!timeout_ms);
	if (!err)
		win->barriers_passed = nr;
	return err;
}

int bpe_window_barrier(struct bpe_window *window, int timeout_ms)
{
	int err;

	if (!window)
		return fail(-EINVAL, "bpe_window_barrier() was passed a null pointer");
	if (!window->self)
		return fail(-EPERM, "a forked child is not a rank; it must join the window itself");
	if (atomic_exchange(&window->in_barrier, true))
		return fail(-EBUSY, "another thread of this rank is at the barrier");
	err = barrier_pass(window, timeout_ms);
	atomic_store(&window->in_barrier, false);
	return err;
}
