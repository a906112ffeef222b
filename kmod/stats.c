// SPDX-License-Identifier: GPL-2.0
/* How outcomes are reported: errno, reason, and the counters in /sys/class/misc/bpe. */
#include <linux/device.h>
#include <linux/sysfs.h>

#include "internal.h"
#include "reason.h"

struct bpe_counter {
	struct device_attribute	attr;
	atomic64_t		value;
};

static ssize_t bpe_counter_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct bpe_counter *counter = container_of(attr, struct bpe_counter, attr);

	return sysfs_emit(buf, "%lld\n", atomic64_read(&counter->value));
}

#define BPE_COUNTER(name)	{ .attr = __ATTR(name, 0444, bpe_counter_show, NULL) }

static struct bpe_counter bpe_requests = BPE_COUNTER(requests);
static struct bpe_counter bpe_commands = BPE_COUNTER(commands);
static struct bpe_counter bpe_bytes = BPE_COUNTER(bytes);
static struct bpe_counter bpe_tokens = BPE_COUNTER(tokens);
static struct bpe_counter bpe_filled_bytes = BPE_COUNTER(filled_bytes);
static struct bpe_counter bpe_zeroed_bytes = BPE_COUNTER(zeroed_bytes);
static struct bpe_counter bpe_in_flight = BPE_COUNTER(in_flight);
static struct bpe_counter bpe_waiting_commands = BPE_COUNTER(waiting_commands);

#define BPE_ERROR_COUNTER(name, errno) \
	[BPE_REASON_##name] = BPE_COUNTER(name),
#define BPE_ERROR_ATTR(name, errno) \
	&bpe_errors[BPE_REASON_##name].attr.attr,
#define BPE_ERROR_ERRNO(name, errno) \
	[BPE_REASON_##name] = (errno),

static struct bpe_counter bpe_errors[] = { BPE_REASONS(BPE_ERROR_COUNTER) };
static struct attribute *bpe_error_attrs[] = { BPE_REASONS(BPE_ERROR_ATTR) NULL };
static const u16 bpe_errnos[] = { BPE_REASONS(BPE_ERROR_ERRNO) };

static struct attribute *bpe_stats_attrs[] = {
	&bpe_requests.attr.attr,
	&bpe_commands.attr.attr,
	&bpe_bytes.attr.attr,
	&bpe_tokens.attr.attr,
	&bpe_filled_bytes.attr.attr,
	&bpe_zeroed_bytes.attr.attr,
	&bpe_in_flight.attr.attr,
	&bpe_waiting_commands.attr.attr,
	NULL
};

static const struct attribute_group bpe_stats_group = {
	.name	= "stats",
	.attrs	= bpe_stats_attrs,
};

static const struct attribute_group bpe_error_group = {
	.name	= "errors",
	.attrs	= bpe_error_attrs,
};

const struct attribute_group *bpe_stats_groups[] = { &bpe_stats_group, &bpe_error_group, NULL };

u32 bpe_reason(int err)
{
	if (err == -ENOSPC || err == -EDQUOT)
		return BPE_REASON_NO_SPACE;
	if (err == -EFBIG)
		return BPE_REASON_FILE_LIMIT;
	if (err <= 0)
		return BPE_REASON_NONE;
	return WARN_ON_ONCE(err >= ARRAY_SIZE(bpe_errnos)) ? BPE_REASON_KERNEL : err;
}

int bpe_errno(int err)
{
	return err <= 0 ? err : -bpe_errnos[bpe_reason(err)];
}

void bpe_stats_in_flight(int change)
{
	atomic64_add(change, &bpe_in_flight.value);
}

void bpe_stats_waiting(int change)
{
	atomic64_add(change, &bpe_waiting_commands.value);
}

void bpe_stats_command(void)
{
	atomic64_inc(&bpe_commands.value);
}

void bpe_stats_filled(u64 bytes)
{
	atomic64_add(bytes, &bpe_filled_bytes.value);
}

void bpe_stats_zeroed(u64 bytes)
{
	atomic64_add(bytes, &bpe_zeroed_bytes.value);
}

void bpe_stats_request(const struct bpe_request *req, int err)
{
	atomic64_inc(&bpe_requests.value);
	if (err) {
		atomic64_inc(&bpe_errors[bpe_reason(err)].value);
	} else {
		atomic64_add(req->part.len, &bpe_bytes.value);
		atomic64_add(req->count.tokens, &bpe_tokens.value);
	}
}
