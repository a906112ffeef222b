// SPDX-License-Identifier: MIT
/* A handle's options and life cycle. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "window.h"

#define MAX_BYTES	(MiB * MiB)
#define JOIN_TIMEOUT_MS	60000

static int shape_init(struct shape *shape, const struct bpe_window_options *opts)
{
	shape->magic = WINDOW_MAGIC;
	shape->version = WINDOW_VERSION;
	shape->nr_ranks = opts->nr_ranks;
	shape->nr_segments = opts->nr_segments ?: 1;
	shape->max_bytes = opts->max_bytes ?: MAX_BYTES;

	if (!shape->nr_ranks || shape->nr_ranks > BPE_WINDOW_MAX_RANKS)
		return fail(-EINVAL, "nr_ranks must be 1 to %d", BPE_WINDOW_MAX_RANKS);
	if (shape->nr_segments > BPE_WINDOW_MAX_SEGMENTS)
		return fail(-EINVAL, "nr_segments must be at most %d", BPE_WINDOW_MAX_SEGMENTS);
	if (shape->max_bytes > MAX_BYTES)
		return fail(-EINVAL, "max_bytes must be at most 1 TiB");
	for (unsigned int i = 0; i < shape->nr_segments; i++) {
		shape->element_sizes[i] = opts->element_sizes ? opts->element_sizes[i] : ID_SIZE;
		if (!shape->element_sizes[i] || shape->element_sizes[i] > shape->max_bytes)
			return fail(-EINVAL, "segment %u's element size must be 1 to max_bytes", i);
	}
	return 0;
}

static int configure(struct bpe_window *win, const struct bpe_window_options *options)
{
	struct bpe_window_options opts;
	int err = struct_import(&opts, sizeof(opts), options);

	if (err)
		return err;
	if (opts.reserved)
		return fail(-E2BIG, "the reserved option is not zero");
	win->rank = opts.rank;
	win->join_timeout_ms = opts.join_timeout_ms ?: JOIN_TIMEOUT_MS;
	return shape_init(&win->shape, &opts);
}

static int find_file(struct bpe_window *win, const char *name, const int *fd)
{
	if (name)
		return name_resolve(win, name);
	if (!fd)
		return file_create(win);
	win->fd = fcntl(*fd, F_DUPFD_CLOEXEC, 0);
	return win->fd < 0 ? fail_errno(-errno, "cannot use the window's fd") : file_adopt(win);
}

static int join(const char *name, const int *fd, const struct bpe_window_options *options,
		struct bpe_window **window)
{
	struct bpe_window *win;
	int err;

	if (!window)
		return fail(-EINVAL, "the pointer for returning the window is null");
	*window = NULL;
	win = calloc(1, sizeof(*win));
	if (!win)
		return fail_no_memory();
	win->fd = -1;
	win->stop_fd = -1;
	win->socket = -1;

	err = name_track(win) ?: configure(win, options) ?: find_file(win, name, fd) ?:
	      member_enter(win);
	if (err)
		bpe_window_leave(win);
	else
		*window = win;
	return err;
}

int bpe_window_join(const char *name, const struct bpe_window_options *options,
		    struct bpe_window **window)
{
	return join(name, NULL, options, window);
}

int bpe_window_join_fd(int fd, const struct bpe_window_options *options,
		       struct bpe_window **window)
{
	return join(NULL, &fd, options, window);
}

int bpe_window_fd(const struct bpe_window *window, int *fd)
{
	if (!window || !fd)
		return fail(-EINVAL, "bpe_window_fd() was passed a null pointer");
	*fd = window->fd;
	return 0;
}

void bpe_window_leave(struct bpe_window *window)
{
	if (!window)
		return;
	member_exit(window);
	name_untrack(window);
	file_close(window);
	free(window);
}
