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

/* The text again, as its first byte from memory and then the rest from its file. */
static int same_as_prompt(__u64 nr_tokens)
{
	static struct bpe_segment segments[] = {
		{ .len = 1, .flags = BPE_SEG_LITERAL, .fd = -1 },
		{ .offset = CALLER32_OFFSET + 1, .len = CALLER32_LEN - 1, .fd = CALLER32_IN },
	};
	static struct bpe_tokenize args = {
		.flags = BPE_F_TO_MEMORY, .in_fd = -1, .in_len = CALLER32_LEN, .out_fd = -1,
		.out_len = 4 * CALLER32_LEN, .nr_segments = 2,
	};
	static __u32 ids[CALLER32_LEN], starts[] = { BPE_NO_START, BPE_NO_START };
	static char first;

	segments[0].offset = (unsigned long)&first;
	args.segments = (unsigned long)segments;
	args.starts = (unsigned long)starts;
	args.out_addr = (unsigned long)ids;
	return sys(NR_READ, 0, (unsigned long)&first, 1) == 1 && !call(BPE_IOC_TOKENIZE, &args) &&
	       args.nr_tokens == nr_tokens && starts[0] <= starts[1] && starts[1] <= 2 &&
	       sys(NR_WRITE, CALLER32_IDS, (unsigned long)ids, args.out_bytes) > 0;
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
	if (!same_as_prompt(args.nr_tokens))
		return 7;
	answer[0] = args.nr_tokens;
	answer[1] = args.out_bytes;
	answer[2] = query.max_request;
	return sys(NR_WRITE, 1, (unsigned long)answer, sizeof(answer)) < 0 ? 8 : 0;
}

void start(void)
{
	sys(NR_EXIT, steps(), 0, 0);
}
