/* SPDX-License-Identifier: MIT */
/* Reads and checks frames.  They may come from an untrusted process. */
#ifndef BPE_TOK_RECORDS_FRAME_H
#define BPE_TOK_RECORDS_FRAME_H

#include "records_reader.h"

/* The bytes after the header lie from @start to @end. */
struct tok_frame {
	enum tok_frame_kind kind;
	uint64_t start;
	uint64_t end;
};

/*
 * Moves past the header of a frame, which must end by @limit.  After a failure it
 * returns false, and @rd->err is set.
 */
bool tok_read_frame(struct tok_reader *rd, uint64_t limit, struct tok_frame *frame);

/*
 * Classifies the record whose header has just been read, and moves to some place in it.
 * The result counts only if @rd->err is not set.
 */
enum tok_record_kind tok_scan_frame(struct tok_reader *rd, const struct tok_frame *frame);

#endif /* BPE_TOK_RECORDS_FRAME_H */
