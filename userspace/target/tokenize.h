/* SPDX-License-Identifier: MIT */
/* The Tokenize handler.  It knows neither the transport nor what stores the blocks. */
#ifndef TARGET_TOKENIZE_H
#define TARGET_TOKENIZE_H

#include "job.h"
#include "medium.h"

/* Encoders and buffers, for one job at a time. */
struct tokenizer;

/* The counts are also valid if the result (-EMSGSIZE) or the table (-ENOBUFS) does not fit. */
struct tokenize_outcome {
	uint64_t nr_tokens;
	uint64_t nr_records;
	uint64_t text_bytes;
	uint64_t bad_record;		/* its position in the window, after -ENOMSG */
};

struct tokenizer *tokenizer_new(const struct job_device *dev);
void tokenizer_free(struct tokenizer *tokenizer);
int tokenize(struct tokenizer *tokenizer, const struct job *job, struct medium *medium,
	     struct tokenize_outcome *outcome);

#endif /* TARGET_TOKENIZE_H */
