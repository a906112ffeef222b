/* SPDX-License-Identifier: MIT */
/*
 * Tokenizes the records of streams.  A step borrows an encoder only while it has text, so a
 * step that waits for its decoder holds none.  No other command uses these encoders.
 */
#ifndef TARGET_ENCODERS_H
#define TARGET_ENCODERS_H

#include "target/base/allowance.h"
#include "target/tokenize/job.h"
#include "target/tokenize/medium.h"
#include "target/tokenize/packed.h"

struct encoders {
	size_t max_span;
	struct allowance unused;	/* how many more steps may tokenize at once */
	_Atomic bool uncut_busy;	/* one text with a longer span than @max_span at a time */
};

/* What a step has made of its records. */
struct yield {
	struct packed packed;
	uint64_t nr_ids, nr_entries, nr_records;
};

/* Sleeps between two tries for something that another step holds, and checks the medium. */
int pause_step(struct medium *medium);

void encoders_init(struct encoders *encoders, size_t nr, size_t max_span);

/*
 * Finds the first cut at or after @from in the @len bytes at @text, which are whole records
 * of the step @job.  This and the next fail with -EPROTO for frames that are not valid.
 */
int find_stream_cut(const struct job *job, const uint8_t *text, size_t len, size_t from,
		    uint64_t *cut);
/* Adds the ids and entries of such records to @yield. */
int encoders_run(struct encoders *encoders, const struct job *job, struct medium *medium,
		 const uint8_t *text, size_t len, struct yield *yield);

#endif /* TARGET_ENCODERS_H */
