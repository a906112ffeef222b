// SPDX-License-Identifier: MIT
/*
 * In the guest: fairness TEXT [FIELD].  One user counts the tokens of TEXT 64 times at
 * once, as JSON lines if FIELD is given, alone and then beside another user's short
 * requests and plain reads.  Prints the seconds for the 64 alone and beside those, and
 * the seconds of the worst request and the worst read.
 */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <time.h>

#include "../faults/faults.h"

#define GREEDY		2001
#define MODEST		2002
#define NR_REQUESTS	64
#define SHORT_LEN	(4 * KIB)
#define PAUSE_MS	50

static struct bpe_tokenize big;
static double worst_request, worst_read;

static double seconds(void)
{
	struct timespec t;

	clock_gettime(CLOCK_MONOTONIC, &t);
	return (double)t.tv_sec + (double)t.tv_nsec / 1e9;
}

static struct bpe_tokenize count_of(int fd)
{
	must(!fsync(fd));
	return (struct bpe_tokenize){
		.flags = BPE_F_COUNT_ONLY, .in_fd = fd, .in_len = stat_of(fd).st_size, .out_fd = -1,
	};
}

static int flood(void *arg __attribute__((unused)))
{
	struct bpe_sqe sqes[NR_REQUESTS];
	struct bpe_cqe cqe;
	struct bpe_batch post = { (uintptr_t)sqes, sizeof(*sqes), NR_REQUESTS, 0, 0, 0, 0 };
	struct bpe_batch take = { (uintptr_t)&cqe, sizeof(cqe), 1, 0, 0, 0, 0 };
	struct pollfd queue = { .events = POLLIN };

	close_bpe_fd();
	queue.fd = bpe_fd();
	become(GREEDY);
	for (size_t i = 0; i < NR_REQUESTS; i++)
		sqes[i] = (struct bpe_sqe){ .args = big };
	must(!ioctl(queue.fd, BPE_IOC_QUEUE_SETUP, &(struct bpe_queue_setup){ .depth = NR_REQUESTS }));
	must(!ioctl(queue.fd, BPE_IOC_SUBMIT, &post) && post.done == NR_REQUESTS);
	for (size_t i = 0; i < NR_REQUESTS; i++) {
		must(poll(&queue, 1, -1) == 1 && !ioctl(queue.fd, BPE_IOC_COLLECT, &take));
		errno = -cqe.error;
		must(take.done && !cqe.error);
	}
	return 0;
}

static void probe(struct bpe_tokenize small, int direct)
{
	static _Alignas(SHORT_LEN) char block[SHORT_LEN];
	double start = seconds(), middle, end;

	must(!ioctl(bpe_fd(), BPE_IOC_TOKENIZE, &small));
	middle = seconds();
	must(pread(direct, block, sizeof(block), 0) == sizeof(block));
	end = seconds();
	worst_request = MAX(worst_request, middle - start);
	worst_read = MAX(worst_read, end - middle);
}

/* @small is NULL for the flood alone. */
static double time_flood(const struct bpe_tokenize *small, int direct)
{
	double start = seconds();
	pid_t pid = spawn(flood, NULL);

	/* The module tells users apart by real uid, and the next flood needs root again. */
	must(!setresuid(MODEST, 0, 0));
	while (!ends_within(pid, PAUSE_MS))
		if (small)
			probe(*small, direct);
	must(!setresuid(0, 0, 0) && succeeds(pid));
	return seconds() - start;
}

int main(int argc, char **argv)
{
	int text = argc > 1 ? open(argv[1], O_RDONLY) : -1, copy = new_file(), direct;
	struct bpe_tokenize small;
	double alone, beside;
	struct job job;

	must(text >= 0);
	while (sendfile(copy, text, NULL, GIB) > 0)
		;
	must(stat_of(copy).st_size == stat_of(text).st_size);
	big = count_of(copy);
	if (argc > 2) {
		big.record_mode = BPE_NVME_RECORD_JSONL;
		big.key_len = snprintf((char *)big.key, sizeof(big.key), "%s", argv[2]);
	}
	job_init(&job, SHORT_LEN, 1);
	small = count_of(job.in);
	direct = reopen(job.in, O_RDONLY | O_DIRECT);

	/* Neither run pays for a cold cache or for the module's first use. */
	must(!ioctl(bpe_fd(), BPE_IOC_TOKENIZE, &(struct bpe_tokenize[]){ big }));
	probe(small, direct);
	worst_request = 0;
	worst_read = 0;

	alone = time_flood(NULL, direct);
	beside = time_flood(&small, direct);
	printf("%f %f %f %f\n", alone, beside, worst_request, worst_read);
	return 0;
}
