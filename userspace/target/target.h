/* SPDX-License-Identifier: MIT */
/* The subsystem: one namespace, its vocabularies, and the threads that serve them. */
#ifndef TARGET_TARGET_H
#define TARGET_TARGET_H

#include "backing.h"
#include "options.h"
#include "pool.h"
#include "secrets.h"
#include "tokenize.h"

/* Each kind of work has its own threads, so that a slow kind holds up no other. */
enum pool_id {
	POOL_IO,
	POOL_ZERO,
	POOL_FLUSH,
	POOL_TOKENIZE,
	NR_POOLS
};

/* As in struct bpe_nvme_counters. */
struct counters {
	_Atomic uint64_t link_rx_bytes, link_tx_bytes;
	_Atomic uint64_t read_bytes, write_bytes;
	_Atomic uint64_t read_cmds, write_cmds, flush_cmds;
	_Atomic uint64_t tokenize_cmds, tokenize_errors, tokenize_active;
	_Atomic uint64_t text_bytes, tokens;
};

struct target {
	const struct options *options;
	struct secrets secrets;
	struct backing backing;
	struct vocab vocabs[MAX_VOCABS];
	struct job_device device;
	struct pool *pools[NR_POOLS];
	struct tokenizer **tokenizers;	/* one for each thread of POOL_TOKENIZE */
	uint64_t clock_origin;
	struct counters counters;

	pthread_mutex_t lock;		/* the list, and which queues each controller has */
	LIST_HEAD(, controller) controllers;
	uint16_t last_controller_id;
};

int target_start(struct target *target, const struct options *options);
int target_stop(struct target *target);

/* The device clock, against which deadlines are set. */
static inline uint64_t target_clock(const struct target *target)
{
	return target->clock_origin + boottime_ms();
}

#endif /* TARGET_TARGET_H */
