/* SPDX-License-Identifier: MIT */
/* How commands have ended: each controller's Error Information log, and totals for the metrics. */
#ifndef TARGET_OUTCOMES_H
#define TARGET_OUTCOMES_H

#include "nvme.h"
#include "target/base/histogram.h"

#define ERROR_LOG_ENTRIES	64
#define NR_STATUSES		0x800	/* a status code and its type */

struct queue;
struct request;

/* The target's lock protects it. */
struct error_log {
	_Atomic uint64_t count;
	struct nvme_error_log_page entries[ERROR_LOG_ENTRIES];
};

enum command_kind {
	COMMAND_READ,
	COMMAND_WRITE,
	COMMAND_FLUSH,
	COMMAND_WRITE_ZEROES,
	COMMAND_DEALLOCATE,
	COMMAND_TOKENIZE,
	COMMAND_FETCH,
	COMMAND_FENCE,
	COMMAND_UNKNOWN,
	COMMAND_ADMIN,
	COMMAND_FABRICS,
	NR_COMMAND_KINDS
};

struct outcomes {
	struct histogram durations[NR_COMMAND_KINDS];
	_Atomic uint64_t errors[NR_COMMAND_KINDS][NR_STATUSES];
	_Atomic uint64_t bad_pdus, bad_header_digests, bad_data_digests;
	_Atomic uint64_t refused_hosts;
};

/* For the transport, when it answers a command that came at @start, from monotonic_us(). */
void outcome_record(const struct request *req, uint64_t start);
/* Fills in the log of the queue's controller, the newest error first, and returns its size. */
size_t error_log(const struct queue *queue, struct nvme_error_log_page *page);

#endif /* TARGET_OUTCOMES_H */
