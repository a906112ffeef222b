// SPDX-License-Identifier: MIT
/*
 * Scratch files on the device.  They never have a name, so no one else can
 * open them and no crash leaves them behind.  They are kept for reuse because
 * a range that is already written needs no preparing by the module.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "internal.h"

/* What a context keeps between calls. */
#define MAX_IDLE	64
#define MAX_IDLE_SIZE	(128 * MiB)

/* Guards the list, which has every context's files so that a fork can find them. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct scratch *files;

static pthread_once_t fork_once = PTHREAD_ONCE_INIT;
static int fork_error;

static void lock_files(void)
{
	pthread_mutex_lock(&lock);
}

static void unlock_files(void)
{
	pthread_mutex_unlock(&lock);
}

/* A child must neither read its parent's text nor write over its parent's results. */
static void close_in_child(void)
{
	for (struct scratch *s = files; s; s = s->next) {
		if (s->fd >= 0)
			close(s->fd);
		s->fd = -1;
	}
	unlock_files();
}

static void watch_forks(void)
{
	fork_error = pthread_atfork(lock_files, unlock_files, close_in_child);
}

/* Call with the lock held. */
static void destroy(struct scratch *scratch)
{
	for (struct scratch **link = &files; *link; link = &(*link)->next) {
		if (*link == scratch) {
			*link = scratch->next;
			break;
		}
	}
	if (scratch->fd >= 0)
		close(scratch->fd);
	free(scratch);
}

static struct scratch *take_idle(const struct bpe_context *ctx, dev_t dev)
{
	struct scratch *s;

	lock_files();
	for (s = files; s; s = s->next) {
		if (s->owner == ctx && s->dev == dev && !s->busy && s->fd >= 0) {
			s->busy = true;
			break;
		}
	}
	unlock_files();
	return s;
}

static int create(const char *dir, int module, struct scratch *s)
{
	struct bpe_query query;
	int err;

	/* Under the lock, so that a fork never finds a file that is not in the list. */
	lock_files();
	s->fd = open(dir, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
	err = -errno;
	unlock_files();
	if (s->fd < 0 && err == -EROFS)
		return fail_reason(err, BPE_REASON_READ_ONLY, 0);
	if (s->fd < 0 && (err == -ENOSPC || err == -EDQUOT))
		return fail_reason(err, BPE_REASON_NO_SPACE, 0);
	if (s->fd < 0)
		return fail_errno(err, "cannot make a scratch file in %s", dir);

	/* A file inherits encryption, journalling and the like from its directory. */
	err = module_query(module, s->fd, &query);
	if (err) {
		lock_files();
		close(s->fd);
		s->fd = -1;
		unlock_files();
		return err;
	}
	/* Readahead would pull stale blocks across the link. */
	posix_fadvise(s->fd, 0, 0, POSIX_FADV_RANDOM);
	return 0;
}

/* Tries @near and its parents, as far as they are on the scratch file's device. */
static int create_near(const char *near, int module, struct scratch *s)
{
	char dir[PATH_MAX];
	bool more = realpath(near, dir);
	int err = -EACCES;
	struct stat st;

	while (more && !stat(dir, &st) && st.st_dev == s->dev) {
		char *slash = strrchr(dir, '/');

		err = create(dir, module, s);
		if (err != -EACCES && err != -EPERM && err != -EOPNOTSUPP)
			return err;
		more = dir[1];
		slash[slash == dir] = '\0';
	}
	if (err == -EOPNOTSUPP)
		return err;
	return fail(-EACCES,
		    "cannot make a scratch file in %s or above it; set BPE_SCRATCH_DIR to a directory on the same namespace that you may write",
		    near);
}

/* A host may have several devices, so the scratch directory applies only to its own. */
static int create_for(const struct bpe_context *ctx, const char *near, int module,
		      struct scratch *s)
{
	struct stat st;

	if (ctx->scratch_dir) {
		if (stat(ctx->scratch_dir, &st))
			return fail_errno(-errno, "scratch directory %s", ctx->scratch_dir);
		if (same_disk(st.st_dev, s->dev))
			return create(ctx->scratch_dir, module, s);
	}
	return create_near(near, module, s);
}

/* Gets a file on the same namespace as the file system @dev, which holds the directory @near. */
int scratch_get(const struct bpe_context *ctx, int module, dev_t dev, const char *near,
		struct scratch **scratch)
{
	struct scratch *s;
	int err;

	pthread_once(&fork_once, watch_forks);
	if (fork_error)
		return fail_no_memory();
	*scratch = take_idle(ctx, dev);
	if (*scratch)
		return 0;

	s = malloc(sizeof(*s));
	if (!s)
		return fail_no_memory();
	lock_files();
	*s = (struct scratch){ .fd = -1, .owner = ctx, .dev = dev, .busy = true, .next = files };
	files = s;
	unlock_files();

	err = create_for(ctx, near, module, s);
	if (err)
		scratch_put(s, false);
	else
		*scratch = s;
	return err;
}

/* After a failure, do not @reuse: a base-only device may still be writing. */
void scratch_put(struct scratch *scratch, bool reuse)
{
	unsigned int idle = 0;
	struct stat st;

	if (!scratch)
		return;
	reuse = reuse && !fstat(scratch->fd, &st) && (uint64_t)st.st_size <= MAX_IDLE_SIZE;

	lock_files();
	for (const struct scratch *s = files; s; s = s->next)
		idle += s->owner == scratch->owner && !s->busy && s->fd >= 0;
	if (reuse && idle < MAX_IDLE)
		scratch->busy = false;
	else
		destroy(scratch);
	unlock_files();
}

void scratch_release(const struct bpe_context *ctx)
{
	struct scratch *s, *next;

	pthread_once(&fork_once, watch_forks);
	lock_files();
	for (s = files; s; s = next) {
		next = s->next;
		if (s->owner == ctx)
			destroy(s);
	}
	unlock_files();
}
