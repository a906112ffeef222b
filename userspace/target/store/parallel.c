// SPDX-License-Identifier: MIT
/*
 * Reads several ranges of the backing at once.  Direct reads use Linux AIO, which unlike
 * io_uring is seldom disabled.  AIO would run buffered reads one by one, so for those the
 * kernel is first told to read all of the ranges into the page cache.
 */
#include <errno.h>
#include <linux/aio_abi.h>
#include <sys/syscall.h>

#include "backing.h"
#include "target/base/log.h"

/* Each thread makes its own on first use, and it lasts as long as the process. */
static _Thread_local aio_context_t context;

static bool have_context(const struct backing *backing)
{
	static atomic_flag warned = ATOMIC_FLAG_INIT;

	if (context || !syscall(SYS_io_setup, MAX_PARALLEL_READS, &context))
		return true;
	if (!atomic_flag_test_and_set(&warned))
		log_line("warning: %s is read one range at a time, since AIO is not available: %m",
			 backing->path);
	return false;
}

/* Waits for @nr reads, and sets @done for those that got all of their bytes. */
static void reap(const struct iocb *iocbs, long nr, bool *done)
{
	struct io_event events[MAX_PARALLEL_READS] = { 0 };

	while (nr > 0) {
		long got = syscall(SYS_io_getevents, context, nr, nr, events, NULL);

		if (got < 0 && errno != EINTR) {
			/* This waits for the reads, so that none fills a buffer later. */
			syscall(SYS_io_destroy, context);
			context = 0;
			return;
		}
		for (long i = 0; i < got; i++, nr--)
			done[events[i].data] =
				(uint64_t)events[i].res == iocbs[events[i].data].aio_nbytes;
	}
}

static void read_direct(const struct backing *backing, const struct block_read *reads, size_t nr,
			bool *done)
{
	struct iocb iocbs[MAX_PARALLEL_READS], *list[MAX_PARALLEL_READS];

	if (!have_context(backing))
		return;
	for (size_t i = 0; i < nr; i++) {
		iocbs[i] = (struct iocb){
			.aio_data = i,
			.aio_lio_opcode = IOCB_CMD_PREAD,
			.aio_fildes = backing->fd,
			.aio_buf = (uintptr_t)reads[i].buf,
			.aio_nbytes = reads[i].nr_blocks << backing->block_shift,
			.aio_offset = (off_t)(reads[i].lba << backing->block_shift),
		};
		list[i] = &iocbs[i];
	}
	reap(iocbs, syscall(SYS_io_submit, context, nr, list), done);
}

static void read_ahead(const struct backing *backing, const struct block_read *reads, size_t nr)
{
	for (size_t i = 0; i < nr; i++)
		posix_fadvise(backing->fd, (off_t)(reads[i].lba << backing->block_shift),
			      (off_t)(reads[i].nr_blocks << backing->block_shift),
			      POSIX_FADV_WILLNEED);
}

int backing_read_many(struct backing *backing, const struct block_read *reads, size_t nr)
{
	bool done[MAX_PARALLEL_READS] = { 0 };
	int err = 0;

	if (nr > 1 && backing->direct)
		read_direct(backing, reads, nr, done);
	else if (nr > 1)
		read_ahead(backing, reads, nr);

	/* This also repeats the direct reads that failed, and reports why. */
	for (size_t i = 0; !err && i < nr; i++)
		if (!done[i])
			err = backing_read(backing, reads[i].lba, reads[i].nr_blocks, reads[i].buf);
	return err;
}
