// SPDX-License-Identifier: MIT
/*
 * The kernel may report a lost write to only one sync.  So an error here is kept, and no
 * checkpoint may be saved without asking for it.
 */
#include <errno.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "writeback.h"

/* At least this much time and this many ids lie between two syncs. */
#define MIN_MS		100
#define MIN_TOKENS	(256 * KiB)

static void release(struct writeback *writeback)
{
	close(writeback->fd);
	writeback->busy = false;
}

static void sync_ids(struct tok_task *task, unsigned int worker __attribute__((unused)))
{
	struct writeback *writeback = container_of(task, struct writeback, task);
	struct stat st;

	/* A file system that has no block device may upload the whole file for each sync. */
	if (!fstat(writeback->fd, &st) && major(st.st_dev) && fdatasync(writeback->fd))
		writeback->err = errno;
	release(writeback);
}

bool writeback_is_due(const struct writeback *writeback, uint64_t tokens)
{
	return !writeback->busy && !writeback->err && tokens >= writeback->tokens + MIN_TOKENS &&
	       now_ms() - writeback->started_ms >= MIN_MS;
}

void writeback_start(struct writeback *writeback, int fd, uint64_t tokens)
{
	writeback->tokens = tokens;
	writeback->started_ms = now_ms();
	if (fd < 0)
		return;
	if (!writeback->task.run) {
		tok_workers_init(&writeback->workers, 1, false);
		writeback->task.run = sync_ids;
	}
	writeback->fd = fd;
	writeback->busy = true;
	if (tok_workers_add(&writeback->workers, &writeback->task))
		release(writeback);
}

int writeback_wait(struct writeback *writeback)
{
	if (writeback->task.run)
		tok_workers_close(&writeback->workers);
	writeback->task.run = NULL;
	if (writeback->busy)
		release(writeback);
	return writeback->err;
}
