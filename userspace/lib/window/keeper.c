// SPDX-License-Identifier: MIT
/*
 * Joining and leaving.  Each rank has a thread, its keeper, that holds a robust mutex for
 * as long as the rank is in the window.  The kernel marks the mutex when the process
 * exits or execs.  Unlike a pid, the mutex is not misled by zombies, pid reuse or
 * namespaces; unlike a file lock, it is not inherited by children.  The keeper also
 * answers those who join by name.
 */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "window.h"

static void serve_until_stopped(struct bpe_window *win)
{
	for (;;) {
		struct pollfd fds[] = {
			{ .fd = win->stop_fd, .events = POLLIN },
			{ .fd = win->socket, .events = POLLIN },
		};

		if (poll(fds, ARRAY_SIZE(fds), -1) <= 0)
			continue;
		if (fds[0].revents)
			return;
		/*
		 * Do not answer.  The waiting caller then wakes every keeper, each closes
		 * the socket, and the last close resets the caller's connection.
		 */
		if (window_is_abandoned(win))
			name_drop(win);
		else
			name_serve(win);
	}
}

static void *keeper_main(void *arg)
{
	struct bpe_window *win = arg;
	struct member *self = win->self;
	int err = shared_lock(&self->life);

	pthread_setname_np(pthread_self(), "bpe-window");
	win->keeper_error = err;
	sem_post(&win->keeper_ready);
	if (err)
		return NULL;
	serve_until_stopped(win);
	atomic_store(&self->gone, true);
	shared_unlock(&self->life);
	return NULL;
}

static int start_keeper(struct bpe_window *win)
{
	int err;

	win->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (win->stop_fd < 0 || sem_init(&win->keeper_ready, 0, 0))
		return fail_errno(-errno, "cannot prepare the window's thread");
	err = thread_start(&win->keeper, keeper_main, win);
	if (err)
		return fail_errno(err, "cannot start the window's thread");

	TEMP_FAILURE_RETRY(sem_wait(&win->keeper_ready));
	if (!win->keeper_error)
		return 0;
	pthread_join(win->keeper, NULL);
	return fail_damaged();
}

static int enter_locked(struct bpe_window *win)
{
	uint32_t nr = nr_joined(win);
	int err;

	if (member_find(win, win->rank) >= 0)
		return fail(-EEXIST, "rank %" PRIu64 " has joined the window already", win->rank);
	if (nr == win->shape.nr_ranks)
		return fail(-EUSERS, "all %u ranks of the window have joined already", nr);
	win->self = &win->members[nr];
	win->self->rank = win->rank;
	err = start_keeper(win);
	if (err)
		win->self = NULL;
	else
		atomic_store(&win->header->nr_joined, nr + 1);
	return err;
}

int member_enter(struct bpe_window *win)
{
	int err = shared_lock(&win->header->join_lock);

	if (err)
		return err;
	err = enter_locked(win);
	shared_unlock(&win->header->join_lock);
	return err;
}

void member_exit(struct bpe_window *win)
{
	if (win->self) {
		eventfd_write(win->stop_fd, 1);
		pthread_join(win->keeper, NULL);
		barrier_wake(win);
	}
	if (win->stop_fd >= 0)
		close(win->stop_fd);
}
