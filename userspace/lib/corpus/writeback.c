// SPDX-License-Identifier: MIT
/*
 * Nothing depends on these syncs, and their errors are ignored.  The file is opened anew for
 * each, so the kernel still reports a lost write to the checkpoint's own sync.
 */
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
	if (!fstat(writeback->fd, &st) && major(st.st_dev))
		fdatasync(writeback->fd);
	release(writeback);
}

void writeback_init(struct writeback *writeback)
{
	*writeback = (struct writeback){ .task.run = sync_ids };
	tok_workers_init(&writeback->workers, 1, false);
}

void writeback_tick(struct writeback *writeback, const struct output *output)
{
	uint64_t tokens = output_totals(output)->tokens;

	if (writeback->busy || tokens < writeback->tokens + MIN_TOKENS ||
	    now_ms() - writeback->started_ms < MIN_MS)
		return;
	writeback->tokens = tokens;
	writeback->started_ms = now_ms();
	writeback->fd = output_reopen_tail(output);
	if (writeback->fd < 0)
		return;
	writeback->busy = true;
	if (tok_workers_add(&writeback->workers, &writeback->task))
		release(writeback);
}

void writeback_close(struct writeback *writeback)
{
	tok_workers_close(&writeback->workers);
	if (writeback->busy)
		release(writeback);
}
