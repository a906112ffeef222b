/* SPDX-License-Identifier: MIT */
/*
 * A prompt as the source of a job.
 *
 * A back end makes passes.  A pass tokenizes the parts that have not been dropped,
 * and sets their starts.  fit_prompt() then ends the job, or drops parts for another pass.
 */
#ifndef BPE_PARTS_H
#define BPE_PARTS_H

#include <bpe/prompt.h>

#include "internal.h"

/* The start of a part that this pass has not found yet. */
#define START_UNKNOWN	UINT64_MAX

struct part {
	const char *text;	/* NULL for a range */
	uint64_t len;
	uint64_t start;
	bool markup;
	bool optional;
	/* The rest describes a range. */
	bool foreign;		/* the device cannot read its file */
	int fd;
	uint64_t offset;
	dev_t dev;
	ino_t ino;
};

struct prompt {
	uint64_t max_tokens;	/* UINT64_MAX for no limit */
	uint64_t *starts;	/* the caller's, or NULL */
	uint64_t len;		/* of all the parts */
	uint64_t stored_len;	/* of the ranges */

	/* The optional parts from this index on are dropped. */
	size_t drop_from;
	/* What fit.c remembers of the pass before. */
	size_t last_drop_from;
	uint64_t least_ids;	/* that this pass should give */
	bool one_by_one;

	size_t nr_parts;
	struct part parts[];
};

static inline bool is_dropped(const struct prompt *prompt, size_t i)
{
	return prompt->parts[i].optional && i >= prompt->drop_from;
}

/* The bytes that part @i adds to this pass. */
static inline uint64_t kept_len(const struct prompt *prompt, size_t i)
{
	return is_dropped(prompt, i) ? 0 : prompt->parts[i].len;
}

/* parts.c */
int source_from_prompt(struct job *job, const struct bpe_prompt *theirs);
int fail_in_part(int err, size_t i);
int parts_check_ranges(const struct prompt *prompt);
int part_read(const struct prompt *prompt, size_t i, void *buf, uint64_t pos, size_t len);
uint64_t parts_kept_len(const struct prompt *prompt);

/* fit.c */
#define FIT_AGAIN	1
void fit_restart(struct prompt *prompt);
int fit_prompt(struct job *job, uint64_t nr_ids);

/* parts_host.c */
int parts_host_pass(struct job *job, uint64_t *nr_ids);
int parts_host_encode(struct job *job);

/* A request's segments, and what the device says of them.  All lie in one allocation. */
struct segments {
	uint32_t nr;
	uint32_t *starts;
	size_t *parts;		/* the part that each begins, or NO_PART */
	struct bpe_segment array[];
};

#define NO_PART		SIZE_MAX

/* segments.c */
struct segments *segments_new(size_t room);
void segments_add(struct segments *segments, struct bpe_segment segment, size_t part);
struct bpe_segment segment_of(const struct part *part, uint64_t pos, uint64_t len);
struct segments *segments_of_prompt(const struct prompt *prompt);
struct bpe_tokenize segments_request(const struct job *job, const struct segments *segments);
void starts_forget(struct prompt *prompt);
int starts_enter(struct prompt *prompt, const struct segments *segments, uint64_t base,
		 uint64_t nr_ids);
int starts_finish(const struct job *job, uint64_t nr_ids);

/* parts_split.c */
int parts_split_pass(struct job *job, int module, uint64_t *nr_ids);

/* parts_device.c */
int parts_device_accept(struct job *job, const struct segments *segments, uint64_t nr_ids);
int parts_device_encode(struct job *job);

#endif /* BPE_PARTS_H */
