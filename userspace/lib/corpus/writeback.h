/* SPDX-License-Identifier: MIT */
/* Syncs the host's ids on a thread of its own, so that a checkpoint has little left to wait for. */
#ifndef BPE_CORPUS_WRITEBACK_H
#define BPE_CORPUS_WRITEBACK_H

#include "../internal.h"
#include "output.h"

/* The members are private to writeback.c.  @fd is the thread's while @busy is set. */
struct writeback {
	struct tok_workers workers;
	struct tok_task task;
	_Atomic bool busy;
	int fd;
	uint64_t started_ms;
	uint64_t tokens;
};

void writeback_init(struct writeback *writeback);
/* Starts a sync if one is due. */
void writeback_tick(struct writeback *writeback, const struct output *output);
/* Waits for any sync that has begun. */
void writeback_close(struct writeback *writeback);

#endif /* BPE_CORPUS_WRITEBACK_H */
