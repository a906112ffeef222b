/* SPDX-License-Identifier: MIT */
/* What a stretch of work costs the whole guest, in time, CPU time and bytes on the link. */
#ifndef BPE_SELFTESTS_METER_H
#define BPE_SELFTESTS_METER_H

#include <endian.h>
#include <libnvme.h>
#include <sched.h>

#include <linux/bpe_nvme.h>

#include "macros.h"
#include "offload_kit.h"

#define NR_EMPTY_READINGS	9

static const char *const backend_names[] = { "auto", "device", "host" };

struct cost {
	double wall;
	double cpu;
	double link_bytes;
	double read_bytes;	/* the data of Read commands */
	double text_bytes;	/* what the target tokenized */
};

static struct {
	int device;
	struct cost own;	/* what the readings themselves cost */
} meter;

static inline struct bpe_nvme_counters target_counters(int device)
{
	struct bpe_nvme_counters log;

	ensure(!nvme_get_log_simple(device, (enum nvme_cmd_get_log_lid)BPE_NVME_LOG_COUNTERS,
				    sizeof(log), &log));
	return log;
}

/* The number after the next @name in /proc/timer_list.  *@at moves on to it. */
static inline double timer_field(const char **at, const char *name)
{
	*at = strstr(*at, name);
	ensure(*at);
	return strtod(*at + strcspn(*at, "0123456789"), NULL);
}

/*
 * The time that the CPUs have not been idle, so workers and all interrupts count.  /proc/stat
 * has only hundredths of a second, and /proc/schedstat omits the interrupts of an idle CPU.
 * The newest kernels no longer list these fields.
 */
static inline double busy_seconds(void)
{
	static char list[256 * KiB];
	FILE *file = fopen("/proc/timer_list", "r");
	int own_cpu = sched_getcpu();
	const char *at = list;
	double now, busy = 0;

	ensure(file);
	list[fread(list, 1, sizeof(list) - 1, file)] = '\0';
	fclose(file);
	now = timer_field(&at, "now at");
	while (strstr(at, "\ncpu:")) {
		int cpu = (int)timer_field(&at, "\ncpu:");
		double idle_since = timer_field(&at, ".idle_entrytime");

		/* The other CPUs are idle, and have not yet added this sleep to their sums. */
		busy += cpu == own_cpu ? now : idle_since;
		busy -= timer_field(&at, ".idle_sleeptime");
		busy -= timer_field(&at, ".iowait_sleeptime");
	}
	return busy / 1e9;
}

static inline void read_link(struct cost *cost)
{
	struct bpe_nvme_counters log = target_counters(meter.device);

	cost->link_bytes = (double)(le64toh(log.link_rx_bytes) + le64toh(log.link_tx_bytes));
	cost->read_bytes = (double)le64toh(log.read_bytes);
	cost->text_bytes = (double)le64toh(log.text_bytes);
}

/* Deferred work gets a moment to finish first. */
static inline void read_cpu(struct cost *cost)
{
	usleep(2000);
	cost->cpu = busy_seconds();
}

static inline struct cost meter_start(void)
{
	struct cost start;

	read_link(&start);
	read_cpu(&start);
	start.wall = seconds();
	return start;
}

/* Turns what meter_start() returned into the cost since then. */
static inline void meter_stop(struct cost *cost)
{
	struct cost end = { .wall = seconds() };

	read_cpu(&end);
	read_link(&end);
	cost->wall = end.wall - cost->wall;
	cost->cpu = end.cpu - cost->cpu - meter.own.cpu;
	cost->link_bytes = end.link_bytes - cost->link_bytes - meter.own.link_bytes;
	cost->read_bytes = end.read_bytes - cost->read_bytes;
	cost->text_bytes = end.text_bytes - cost->text_bytes;
}

/* The least of a few empty measurements is taken off all later ones.  This may be called again. */
static inline void meter_init(void)
{
	struct cost least = {};

	if (meter.device)
		return;
	meter.device = open(getenv("BPE_TEST_DEV") ?: "", O_RDONLY);
	ensure(meter.device >= 0);
	for (int i = 0; i < NR_EMPTY_READINGS; i++) {
		struct cost empty = meter_start();

		meter_stop(&empty);
		if (!i || empty.cpu < least.cpu)
			least.cpu = empty.cpu;
		if (!i || empty.link_bytes < least.link_bytes)
			least.link_bytes = empty.link_bytes;
	}
	meter.own = least;
}

/* Prints what each of @nr jobs cost, as guest.py reads it. */
static inline void print_cost(const char *label, uint32_t asked, uint32_t ran,
			      const struct cost *cost, int nr)
{
	printf("cost\t%s\t%s\t%s\t%f\t%f\t%f\t%f\n", label, backend_names[asked], backend_names[ran],
	       cost->wall / nr, cost->cpu / nr, cost->link_bytes / nr, cost->read_bytes / nr);
}

#endif /* BPE_SELFTESTS_METER_H */
