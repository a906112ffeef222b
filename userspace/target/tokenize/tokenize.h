/* SPDX-License-Identifier: MIT */
/* The Tokenize handler.  It knows neither the transport nor what stores the blocks. */
#ifndef TARGET_TOKENIZE_H
#define TARGET_TOKENIZE_H

#include "job.h"
#include "medium.h"
#include "packed.h"

/* Buffers, for one job at a time. */
struct tokenizer;

/**
 * struct tokenize_limits - the largest job that a tokenizer accepts
 * @max_text: the most text, once both ends of the part have moved to cuts
 * @max_span: the longest stretch without a cut, up to MAX_TEXT
 * @use: which of a vocabulary's encoders it borrows
 *
 * A job beyond either limit fails with -EAGAIN before anything is written, unless no
 * tokenizer could do it.
 */
struct tokenize_limits {
	uint64_t max_text;
	size_t max_span;
	enum encoder_use use;
};

#define ANY_TEXT	(UINT64_MAX / 2)

/* The counts are also valid if the result (-EMSGSIZE) or the table (-ENOBUFS) does not fit. */
struct tokenize_outcome {
	uint64_t nr_tokens;
	uint64_t nr_records;
	uint64_t text_bytes;		/* after -EAGAIN, the length found so far */
	uint64_t bad_record;		/* its offset in the text window, after -ENOMSG */
	struct packed *staged;		/* what a Stage has to keep, or NULL; the caller's */
};

struct tokenizer *tokenizer_new(const struct job_device *dev, struct tokenize_limits limits);
void tokenizer_free(struct tokenizer *tokenizer);
int tokenize(struct tokenizer *tokenizer, const struct job *job, struct medium *medium,
	     struct tokenize_outcome *outcome);
/* Carries out a Commit of @staged. */
int tokenize_commit(struct tokenizer *tokenizer, const struct job *job, struct medium *medium,
		    const struct packed *staged, struct tokenize_outcome *outcome);

#endif /* TARGET_TOKENIZE_H */
