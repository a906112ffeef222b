// SPDX-License-Identifier: MIT
/* /dev/bpe and the namespace under test. */
#include <endian.h>
#include <linux/nvme_ioctl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util.h"

#define NVME_ADMIN_GET_LOG	0x02
#define NVME_ADMIN_IDENTIFY	0x06
#define NVME_CNS_CONTROLLER	1

static int dev_bpe = -1;

int bpe_fd(void)
{
	if (dev_bpe < 0)
		dev_bpe = open("/dev/bpe", O_RDWR | O_CLOEXEC);
	return dev_bpe;
}

void close_bpe_fd(void)
{
	close(dev_bpe);
	dev_bpe = -1;
}

const char *test_dev(void)
{
	const char *dev = getenv("BPE_TEST_DEV");

	return dev ? dev : "/dev/nvme0n1";
}

struct bpe_query query(int fd)
{
	struct bpe_query args = { .fd = fd };

	must(!ioctl(bpe_fd(), BPE_IOC_QUERY, &args) || args.reason);
	return args;
}

static bool is_base_only(void)
{
	const char *form = getenv("BPE_TEST_FORM");

	return form && !strcmp(form, "base");
}

/* Only the environment decides, so a module that refuses everything fails and does not skip. */
const char *unavailable(enum form form)
{
	if (!getenv("BPE_TEST_DIR"))
		return "BPE_TEST_DIR does not name a folder on an attached namespace";
	if (!getenv("BPE_VOCAB"))
		return "BPE_VOCAB does not name the device's vocabulary";
	if (form == EXTENDED_FORM && is_base_only())
		return "the device has only the base form";
	if (form == BASE_FORM && !is_base_only())
		return "the device is not limited to the base form";
	return NULL;
}

static void admin(uint8_t opcode, uint32_t cdw10, void *buf, uint32_t len)
{
	struct nvme_admin_cmd cmd = {
		.opcode = opcode, .cdw10 = cdw10, .addr = (uintptr_t)buf, .data_len = len,
	};
	int fd = open(test_dev(), O_RDONLY | O_CLOEXEC);

	must(fd >= 0 && !ioctl(fd, NVME_IOCTL_ADMIN_CMD, &cmd));
	close(fd);
}

struct bpe_attach attach_args(int fd)
{
	struct bpe_attach args = { .fd = fd };
	uint8_t controller[4096];

	admin(NVME_ADMIN_IDENTIFY, NVME_CNS_CONTROLLER, controller, sizeof(controller));
	memcpy(args.id, controller + BPE_NVME_ID_OFFSET, sizeof(args.id));
	return args;
}

void attach_as(uint64_t max_text, uint32_t max_extents, uint32_t missing_features)
{
	struct bpe_attach args = attach_args(open(test_dev(), O_RDONLY | O_CLOEXEC));
	struct bpe_nvme_id id;

	memcpy(&id, args.id, sizeof(id));
	if (max_text)
		id.max_text = htole64(max_text);
	if (max_extents)
		id.max_extents = htole32(max_extents);
	id.features &= ~htole32(missing_features);
	memcpy(args.id, &id, sizeof(id));

	must(!ioctl(bpe_fd(), BPE_IOC_ATTACH, &args));
	close(args.fd);
}

void attach_with_limits(uint64_t max_text, uint32_t max_extents)
{
	attach_as(max_text, max_extents, 0);
}

struct bpe_nvme_counters device_counters(void)
{
	struct bpe_nvme_counters log;

	admin(NVME_ADMIN_GET_LOG, BPE_NVME_LOG_COUNTERS | (sizeof(log) / 4 - 1) << 16,
	      &log, sizeof(log));
	return log;
}

uint64_t module_counter(const char *name)
{
	char path[128];

	snprintf(path, sizeof(path), "/sys/class/misc/bpe/%s", name);
	return read_number(path);
}

uint64_t set_module_param(const char *name, uint64_t value)
{
	char path[128];
	uint64_t old;

	snprintf(path, sizeof(path), "/sys/module/bpe/parameters/%s", name);
	old = read_number(path);
	write_number(path, value);
	return old;
}
