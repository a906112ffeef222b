/* SPDX-License-Identifier: MIT */
/* Syncs the host's ids on a thread of its own, so that a checkpoint has little left to wait for. */
#ifndef BPE_CORPUS_WRITEBACK_H
#define BPE_CORPUS_WRITEBACK_H

#include "../internal.h"

/* The members are private to writeback.c.  @fd and @err are the thread's while @busy is set. */
struct writeback {
	struct tok_workers workers;
	struct tok_task task;
	_Atomic bool busy;
	int fd;
	int err;
	uint64_t started_ms;
	uint64_t tokens;
};

/* A zeroed struct writeback is idle.  @tokens is how many the output has. */
bool writeback_is_due(const struct writeback *writeback, uint64_t tokens);
/* Takes @fd, which may be -1. */
void writeback_start(struct writeback *writeback, int fd, uint64_t tokens);
/* Waits for any sync that has begun.  Returns the errno of the first that has failed, or 0. */
int writeback_wait(struct writeback *writeback);

#endif /* BPE_CORPUS_WRITEBACK_H */
