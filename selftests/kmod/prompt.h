/* SPDX-License-Identifier: MIT */
/* Jobs whose ids go to memory, and whose text may be made of segments. */
#ifndef BPE_SELFTESTS_KMOD_PROMPT_H
#define BPE_SELFTESTS_KMOD_PROMPT_H

#include "util.h"

#define WIPED		0xee
#define WIPED_WORD	0xeeeeeeeeU

/* Has the job's ids go to a new buffer. */
void to_memory(struct job *job, size_t max_ids);
/* Starts a job with no segments, and with buffers for its ids and starts. */
void prompt_init(struct job *job);
/* Each appends a segment to the request, and its bytes to the job's text. */
void add_literal(struct job *job, const char *text, size_t len, uint32_t flags);
void add_range(struct job *job, int fd, off_t offset, size_t len, uint32_t flags);
/* Markup, then seeded ranges of each file in turn, then an untrusted question. */
void prompt_of_files(struct job *job, const int *fds, size_t nr_files, size_t nr_ranges,
		     size_t max_len, unsigned int seed);
/* Each file gets a text of its own, which is not synced. */
void new_text_files(int *fds, size_t nr, size_t len, unsigned int seed);
/* Fills the starts, and as much of the buffer as ids could take, with WIPED. */
void wipe_memory(const struct job *job);
/* Whether the request gave no count, and left a wiped buffer alone. */
bool has_no_ids(const struct job *job);

/* As ASSERT_RIGHT(), but what an earlier request left in the buffers cannot pass for a result. */
#define ASSERT_IDS(job) do {		\
	wipe_memory(job);		\
	ASSERT_RIGHT(job);		\
} while (0)

static inline void *pointer(uint64_t address)
{
	return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

static inline struct bpe_segment *segments_of(const struct job *job)
{
	return pointer(job->args.segments);
}

static inline uint32_t *ids_of(const struct job *job)
{
	return pointer(job->args.out_addr);
}

static inline uint32_t *starts_of(const struct job *job)
{
	return pointer(job->args.starts);
}

#endif /* BPE_SELFTESTS_KMOD_PROMPT_H */
