// SPDX-License-Identifier: MIT
#include <errno.h>
#include <linux/capability.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "channel.h"
#include "sandbox.h"
#include "target/base/util.h"

#define ANY(name)		{ SCMP_SYS(name), 0, { 0 } }
#define ON_CHANNEL(name)	{ SCMP_SYS(name), 1, { 0, SCMP_CMP_EQ, CHANNEL_FD, 0 } }
#define NO_CODE(name)		{ SCMP_SYS(name), 1, { 2, SCMP_CMP_MASKED_EQ, PROT_EXEC, 0 } }

static const struct {
	int call;
	unsigned int nr_conditions;
	struct scmp_arg_cmp condition;
} allowed[] = {
	ON_CHANNEL(read), ON_CHANNEL(write),
	NO_CODE(mmap), NO_CODE(mmap2), NO_CODE(mprotect),
	ANY(brk), ANY(munmap), ANY(mremap), ANY(madvise),
	ANY(futex), ANY(sched_yield), ANY(clock_gettime), ANY(gettimeofday),
	ANY(nanosleep), ANY(clock_nanosleep), ANY(getpid), ANY(gettid), ANY(getrandom),
	ANY(rt_sigprocmask), ANY(rt_sigreturn), ANY(sigaltstack), ANY(restart_syscall),
	ANY(exit), ANY(exit_group),
};

/* If the machine runs out of memory, the kernel should kill a decoder and not the target. */
static void prefer_as_oom_victim(void)
{
	int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
	ssize_t written __attribute__((unused));

	if (fd < 0)
		return;
	written = write(fd, "1000", 4);
	close(fd);
}

static int limit_memory(uint64_t bytes)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_AS, &limit))
		return -errno;
	limit.rlim_cur = MIN(limit.rlim_cur, bytes);
	limit.rlim_max = limit.rlim_cur;
	return setrlimit(RLIMIT_AS, &limit) ? -errno : 0;
}

/* What the program and its libraries take, or 0 if that is not known. */
static uint64_t mapped_bytes(void)
{
	char pages[32] = "";

	if (read_small_file("/proc/self/statm", pages, sizeof(pages) - 1) < 0)
		return 0;
	return strtoull(pages, NULL, 10) * getpagesize();
}

/* A service may be forbidden to call capset(), but then it has nothing to drop. */
static int drop_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct held[2] = { 0 }, none[2] = { 0 };

	if (syscall(SYS_capget, &header, held))
		return -errno;
	if (!held[0].permitted && !held[1].permitted)
		return 0;
	return syscall(SYS_capset, &header, none) ? -errno : 0;
}

static int load_filter(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	int err;

	if (!filter)
		return -ENOMEM;
	/* A library may have started a thread when it was loaded. */
	err = seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1);
	for (size_t i = 0; !err && i < ARRAY_SIZE(allowed); i++)
		err = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, allowed[i].call,
					     allowed[i].nr_conditions, &allowed[i].condition);
	if (!err)
		err = seccomp_load(filter);
	seccomp_release(filter);
	return err;
}

int sandbox_close(uint64_t memory)
{
	prefer_as_oom_victim();
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || prctl(PR_SET_DUMPABLE, 0))
		return -errno;
	return limit_memory(mapped_bytes() + memory) ?: drop_capabilities() ?: load_filter();
}
