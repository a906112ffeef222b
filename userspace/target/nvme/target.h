/* SPDX-License-Identifier: MIT */
/* The subsystem: its namespaces, its vocabularies, and the threads that serve them. */
#ifndef TARGET_TARGET_H
#define TARGET_TARGET_H

#include "namespaces.h"
#include "outcomes.h"
#include "secrets.h"
#include "sidecar.h"
#include "vocabs.h"
#include "target/base/allowance.h"
#include "target/base/options.h"
#include "target/base/pool.h"
#include "target/stream/step.h"
#include "target/tokenize/staging.h"
#include "target/tokenize/tokenize.h"

/*
 * Each kind of work has its own threads, so that a slow kind holds up no other.  A
 * Tokenize command that exceeds the limits of one pool moves on to the next.
 */
enum pool_id {
	POOL_SHORT,	/* Tokenize, up to MAX_SHORT_TEXT */
	POOL_LONG,	/* Tokenize, with a cut at least every MAX_USUAL_SPAN */
	POOL_UNCUT,	/* any other Tokenize */
	POOL_STREAM,	/* the steps of streams, with a thread for each stream */
	POOL_IO,
	POOL_ZERO,
	POOL_FLUSH,
	NR_POOLS
};

#define MAX_SHORT_TEXT	(256 * KiB)
/* A stretch of text with no cut takes about ten times its size in memory. */
#define MAX_USUAL_SPAN	MiB

/* As in struct bpe_nvme_counters. */
struct counters {
	_Atomic uint64_t link_rx_bytes, link_tx_bytes;
	_Atomic uint64_t read_bytes, write_bytes;
	_Atomic uint64_t read_cmds, write_cmds, flush_cmds;
	_Atomic uint64_t tokenize_cmds, tokenize_errors, tokenize_active;
	_Atomic uint64_t text_bytes, tokens;
	_Atomic uint64_t fetch_cmds;
};

#define MAX_CONTROLLER_ID	0xffef

/* What hosts are told of the subsystem.  Beside nvmet it changes, under the target's lock. */
struct identity {
	char serial[20 + 1];
	char model[40 + 1];
	uint32_t max_nsid;
	uint16_t first_controller_id, last_controller_id;
	bool has_write_cache;		/* a write that has completed may be lost until a flush */
};

struct target {
	const struct options *options;
	struct secrets secrets;
	struct identity identity;
	struct sidecar sidecar;
	struct namespace_table namespaces;
	struct vocabs vocabs;
	struct job_device device;	/* without the fields that describe a namespace */
	struct pool *pools[NR_POOLS];
	struct tokenizer **tokenizers[POOL_UNCUT];	/* one for each thread of those pools */
	struct allowance uncut_text;	/* bytes that POOL_UNCUT may work on at once */
	struct staging staging;
	struct decoding decoding;
	uint64_t clock_origin;
	struct counters counters;
	struct outcomes outcomes;

	pthread_mutex_t lock;		/* protects the lists, and each controller's queues */
	LIST_HEAD(, host) hosts;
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
