// SPDX-License-Identifier: MIT
/*
 * Makes every ioctl as an i386 program, with the structs as that ABI lays them
 * out.  It exits with the number of the step that went wrong, or prints the
 * answer's fields as 64-bit words.
 */
#include <linux/bpe.h>

#include "caller32.h"

enum { NR_EXIT = 1, NR_READ = 3, NR_WRITE = 4, NR_IOCTL = 54 };

void start(void);

static long sys(long nr, long a, unsigned long b, unsigned long c)
{
	__asm__ volatile("int $0x80" : "+a"(nr) : "b"(a), "c"(b), "d"(c) : "memory");
	return nr;
}

static long call(unsigned long cmd, void *arg)
{
	return sys(NR_IOCTL, CALLER32_BPE, cmd, (unsigned long)arg);
}

static int steps(void)
{
	static struct bpe_attach attach = { .fd = CALLER32_NAMESPACE };
	static struct bpe_query query = { .fd = CALLER32_IN };
	static struct bpe_tokenize args = {
		.in_fd = CALLER32_IN, .in_offset = CALLER32_OFFSET, .in_len = CALLER32_LEN,
		.out_fd = CALLER32_OUT, .out_offset = CALLER32_OFFSET, .out_len = 1ULL << 40,
	};
	static __u64 answer[3];

	if (sizeof(long) != 4 || sys(NR_READ, 0, (unsigned long)attach.id, BPE_ID_SIZE) < 0)
		return 1;
	if (call(BPE_IOC_DETACH, &attach))
		return 2;
	if (!call(BPE_IOC_QUERY, &query) || query.reason != BPE_REASON_NOT_ATTACHED)
		return 3;
	if (call(BPE_IOC_ATTACH, &attach))
		return 4;
	if (call(BPE_IOC_QUERY, &query))
		return 5;
	if (call(BPE_IOC_TOKENIZE, &args))
		return 6;
	answer[0] = args.nr_tokens;
	answer[1] = args.out_bytes;
	answer[2] = query.max_request;
	return sys(NR_WRITE, 1, (unsigned long)answer, sizeof(answer)) < 0 ? 7 : 0;
}

void start(void)
{
	sys(NR_EXIT, steps(), 0, 0);
}
