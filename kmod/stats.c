// SPDX-License-Identifier: GPL-2.0
/* The counters in /sys/class/misc/bpe. */
#include <linux/device.h>
#include <linux/sysfs.h>

#include "internal.h"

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
static struct bpe_counter bpe_waiting_fences = BPE_COUNTER(waiting_fences);
static struct bpe_counter bpe_fences = BPE_COUNTER(fences);
static struct bpe_counter bpe_released_fences = BPE_COUNTER(released_fences);

#define BPE_ERROR_COUNTER(name, errno) \
	[BPE_REASON_##name] = BPE_COUNTER(name),
#define BPE_ERROR_ATTR(name, errno) \
	&bpe_errors[BPE_REASON_##name].attr.attr,

static struct bpe_counter bpe_errors[] = { BPE_REASONS(BPE_ERROR_COUNTER) };
static struct attribute *bpe_error_attrs[] = { BPE_REASONS(BPE_ERROR_ATTR) NULL };

static struct attribute *bpe_stats_attrs[] = {
	&bpe_requests.attr.attr,
	&bpe_commands.attr.attr,
	&bpe_bytes.attr.attr,
	&bpe_tokens.attr.attr,
	&bpe_filled_bytes.attr.attr,
	&bpe_zeroed_bytes.attr.attr,
	&bpe_in_flight.attr.attr,
	&bpe_waiting_commands.attr.attr,
	&bpe_waiting_fences.attr.attr,
	&bpe_fences.attr.attr,
	&bpe_released_fences.attr.attr,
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

void bpe_stats_in_flight(int change)
{
	atomic64_add(change, &bpe_in_flight.value);
}

void bpe_stats_waiting(int change)
{
	atomic64_add(change, &bpe_waiting_commands.value);
}

void bpe_stats_fencing(int change)
{
	atomic64_add(change, &bpe_waiting_fences.value);
}

void bpe_stats_fenced(void)
{
	atomic64_inc(&bpe_fences.value);
}

void bpe_stats_released(void)
{
	atomic64_inc(&bpe_released_fences.value);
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

void bpe_stats_request(const struct bpe_request *req)
{
	atomic64_inc(&bpe_requests.value);
	if (req->err) {
		atomic64_inc(&bpe_errors[req->reason].value);
	} else {
		atomic64_add(req->decode.codec ? req->decode.text_bytes : req->part.len,
			     &bpe_bytes.value);
		atomic64_add(req->count.tokens, &bpe_tokens.value);
	}
}
