// SPDX-License-Identifier: MIT
/* Running jobs through a queue of /dev/bpe. */
#include <poll.h>

#include "queue.h"

int open_queue(uint32_t depth)
{
	struct bpe_queue_setup setup = { .depth = depth };
	int fd = open("/dev/bpe", O_RDWR | O_CLOEXEC);

	must(fd >= 0 && !ioctl(fd, BPE_IOC_QUEUE_SETUP, &setup));
	return fd;
}

int post(int queue, struct job *job, uint64_t tag)
{
	struct bpe_sqe sqe = { .tag = tag, .args = job->args };
	struct bpe_batch batch = {
		.entries = (uintptr_t)&sqe, .entry_size = sizeof(sqe), .count = 1,
	};
	int err = ioctl(queue, BPE_IOC_SUBMIT, &batch) ? -errno : 0;

	job->args.reason = batch.reason;
	return err;
}

int collect(int queue, struct bpe_cqe *cqes, unsigned int count)
{
	struct bpe_batch batch = {
		.entries = (uintptr_t)cqes, .entry_size = sizeof(*cqes), .count = count,
	};

	return ioctl(queue, BPE_IOC_COLLECT, &batch) ? -errno : (int)batch.done;
}

int poll_for(int fd, short events, int ms)
{
	struct pollfd wanted = { .fd = fd, .events = events };

	must(poll(&wanted, 1, ms) >= 0);
	return wanted.revents;
}

struct bpe_cqe next_completion(int queue)
{
	struct bpe_cqe cqe;

	must(poll_for(queue, POLLIN, MAX_WAIT_MS) == POLLIN && collect(queue, &cqe, 1) == 1);
	return cqe;
}

int job_complete(struct job *job, struct bpe_cqe cqe)
{
	job->args.nr_tokens = cqe.nr_tokens;
	job->args.out_bytes = cqe.out_bytes;
	job->args.reason = cqe.reason;
	job->args.nvme_status = cqe.nvme_status;
	return cqe.error;
}
