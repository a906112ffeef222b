/* SPDX-License-Identifier: MIT */
/* Running jobs through a queue of /dev/bpe. */
#ifndef BPE_SELFTESTS_KMOD_QUEUE_H
#define BPE_SELFTESTS_KMOD_QUEUE_H

#include "util.h"

int open_queue(uint32_t depth);
/* Posts the job's request, and returns 0 or -errno.  A refusal's reason is in the job's args. */
int post(int queue, struct job *job, uint64_t tag);
/* How many were collected, or -errno. */
int collect(int queue, struct bpe_cqe *cqes, unsigned int count);
int poll_for(int fd, short events, int ms);
struct bpe_cqe next_completion(int queue);
/* Copies the completion's answer to the job's args, and returns its error. */
int job_complete(struct job *job, struct bpe_cqe cqe);

#endif /* BPE_SELFTESTS_KMOD_QUEUE_H */
