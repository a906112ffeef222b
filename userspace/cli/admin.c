// SPDX-License-Identifier: MIT
/* bpe detach, unfence and stats, and what they share with bpe attach. */
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "admin.h"

static const char detach_help[] =
"Usage: bpe detach DEVICE\n"
"Stop tokenizing on the NVMe namespace DEVICE.  Needs root.  Files that wait for a\n"
"fence stay locked, until DEVICE is attached again and answers it.\n";

static const char unfence_help[] =
"Usage: bpe unfence --server-is-gone [DEVICE]\n"
"Unlock the files on the NVMe namespace DEVICE that wait for a fence, or without\n"
"DEVICE those on namespaces that no longer exist.  Needs root.\n"
"\n"
"A file waits because a command that writes it was lost on its way to a bpe-target\n"
"beside nvmet.  The safe way out is to restart that bpe-target, which then answers.\n"
"\n"
"      --server-is-gone  vouch that the bpe-target process has exited and its I/O has\n"
"                        ended, or that its machine is off.  If it is only stalled\n"
"                        or cut off, it may later overwrite any file's data.\n";

static const char stats_help[] =
"Usage: bpe stats DEVICE\n"
"Print the NVMe device's counters as 'name value' lines.  They cover all hosts\n"
"since the device started.  Needs root.\n";

int device_open(struct device *dev, const char *path)
{
	if (!path)
		usage_error("name an NVMe namespace, such as /dev/nvme0n1");
	*dev = (struct device){ path, open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) };
	if (dev->fd < 0 && errno == EACCES)
		return failure("%s: permission denied; run this as root", path);
	return dev->fd < 0 ? errno_failure(path) : 0;
}

int need_namespace(const struct device *dev)
{
	struct stat st;

	if (fstat(dev->fd, &st) || !S_ISBLK(st.st_mode))
		return failure("%s is not a block device; name a namespace, such as /dev/nvme0n1",
			       dev->path);
	return 0;
}

int nvme_failure(const struct device *dev, const char *what, int error)
{
	if (error > 0)
		return failure("%s: cannot read %s: %s", dev->path, what,
			       nvme_status_to_string(error, false));
	if (error == -ENOTTY || error == -EINVAL)
		return failure("%s is not an NVMe device; 'nvme list' shows them", dev->path);
	if (error == -EACCES || error == -EPERM)
		return failure("%s: no permission to read %s; run this as root", dev->path, what);
	return failure("%s: cannot read %s: %s", dev->path, what, strerror(-error));
}

static int identify_failure(const struct device *dev, const struct controller *c)
{
	if (c->error == -EAGAIN && c->dir >= 0)
		return failure("%s: its path %s is down; check that server, and 'nvme list-subsys'",
			       dev->path, c->name);
	return nvme_failure(dev, "Identify Controller", c->error);
}

int need_all_identified(const struct device *dev, const struct controllers *list)
{
	for_each_controller(c, list)
		if (c->is_path && c->error)
			return identify_failure(dev, c);
	return 0;
}

int read_log(const struct device *dev, const struct controller *c, uint8_t page, void *log,
	     uint32_t len, const char *what)
{
	int ret = nvme_get_log_simple(c->fd, page, len, log);

	return ret ? nvme_failure(dev, what, ret < 0 ? -errno : ret) : 0;
}

static int detach(const struct device *dev)
{
	int err;

	if (need_namespace(dev))
		return EXIT_FAILURE;
	err = bpe_detach_namespace(dev->fd);
	if (err == -ENXIO)
		return failure("%s is not attached", dev->path);
	return err ? failure("%s: %s", dev->path, bpe_error_message()) : 0;
}

#define PRINT_COUNTER(log, name) printf(#name " %" PRIu64 "\n", (uint64_t)le64toh((log).name))

static int print_counters(const struct device *dev, const struct controller *c)
{
	struct bpe_nvme_counters log = {};

	if (read_log(dev, c, BPE_NVME_LOG_COUNTERS, &log, sizeof(log), "the counters"))
		return EXIT_FAILURE;
	PRINT_COUNTER(log, link_rx_bytes);
	PRINT_COUNTER(log, link_tx_bytes);
	PRINT_COUNTER(log, read_bytes);
	PRINT_COUNTER(log, write_bytes);
	PRINT_COUNTER(log, read_cmds);
	PRINT_COUNTER(log, write_cmds);
	PRINT_COUNTER(log, flush_cmds);
	PRINT_COUNTER(log, tokenize_cmds);
	PRINT_COUNTER(log, tokenize_errors);
	PRINT_COUNTER(log, text_bytes);
	PRINT_COUNTER(log, tokens);
	PRINT_COUNTER(log, tokenize_active);
	PRINT_COUNTER(log, fetch_cmds);
	PRINT_COUNTER(log, staged_bytes);
	return 0;
}

static int stats(const struct device *dev)
{
	const struct controller *ours;
	struct controllers list;
	int status;

	if (controllers_identify(&list, dev->fd))
		return EXIT_FAILURE;
	ours = controllers_offering(&list, true) ?: controllers_offering(&list, false);
	if (ours)
		status = print_counters(dev, ours);
	else
		status = need_all_identified(dev, &list) ?:
			 failure("%s has no counters: it lacks the extended form", dev->path);
	controllers_close(&list);
	return status;
}

static int release(int fd)
{
	int nr = bpe_unfence_namespace(fd);

	if (nr < 0)
		return failure("%s", bpe_error_message());
	if (nr)
		printf("released %d request%s without a fence\n", nr, nr == 1 ? "" : "s");
	else
		puts("no request waits for a fence there; one does so only after its command's deadline");
	return 0;
}

static int unfence(const struct device *dev)
{
	return need_namespace(dev) ?: release(dev->fd);
}

static int with_device(const char *path, int (*action)(const struct device *dev))
{
	struct device dev;
	int status;

	if (device_open(&dev, path))
		return EXIT_FAILURE;
	status = action(&dev);
	close(dev.fd);
	return status;
}

static const char *only_operand(int argc, char **argv)
{
	static const struct option options[] = { { "help", no_argument, NULL, 'h' }, {} };

	next_option(argc, argv, ":h", options);
	return operand(argc, argv);
}

static int run_detach(int argc, char **argv)
{
	return with_device(only_operand(argc, argv), detach);
}

static int run_stats(int argc, char **argv)
{
	return with_device(only_operand(argc, argv), stats);
}

static int run_unfence(int argc, char **argv)
{
	static const struct option options[] = {
		{ "server-is-gone", no_argument, NULL, 'g' },
		{ "help", no_argument, NULL, 'h' },
		{}
	};
	bool vouched = false;
	const char *path;

	while (next_option(argc, argv, ":h", options) == 'g')
		vouched = true;
	path = operand(argc, argv);
	if (!vouched)
		usage_error("restart bpe-target instead; or, only if it can never write again, add --server-is-gone");
	return path ? with_device(path, unfence) : release(-1);
}

const struct command detach_command = {
	.name = "detach",
	.summary = "stop tokenizing on an NVMe namespace",
	.help = detach_help,
	.run = run_detach,
};

const struct command unfence_command = {
	.name = "unfence",
	.summary = "unlock files that wait for a server that is gone",
	.help = unfence_help,
	.run = run_unfence,
};

const struct command stats_command = {
	.name = "stats",
	.summary = "print a device's traffic counters",
	.help = stats_help,
	.run = run_stats,
};
