// SPDX-License-Identifier: MIT
/* bpe attach, detach and stats: the commands that take a device. */
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bpe/admin.h>
#include <libnvme.h>

#include "cli.h"

/* As many vocabularies as fit in one page, which every controller can transfer. */
#define MAX_LISTED	(4096 / sizeof(struct bpe_nvme_vocab))

static const char attach_help[] =
"Usage: bpe attach [--extended-only] DEVICE\n"
"Allow tokenizing on the NVMe namespace DEVICE, such as /dev/nvme0n1, until it is\n"
"detached or goes away, and show what it offers.  Needs root.\n"
"\n"
"Attach only a device that implements Tokenize, such as bpe-target.  On any other\n"
"drive its opcode, 0xD5, may mean something else and destroy data.\n"
"\n"
"      --extended-only  refuse a device that does not itself say that it\n"
"                       implements Tokenize\n";

static const char detach_help[] =
"Usage: bpe detach DEVICE\n"
"Stop tokenizing on the NVMe namespace DEVICE.  Needs root.\n";

static const char stats_help[] =
"Usage: bpe stats DEVICE\n"
"Print the NVMe device's counters as 'name value' lines.  They cover all hosts\n"
"since the device started.  Needs root.\n";

struct device {
	const char *path;
	int fd;
	bool extended_only;
};

static int nvme_failure(const struct device *dev, const char *what, int ret)
{
	if (ret > 0)
		return failure("%s: cannot read %s: %s", dev->path, what,
			       nvme_status_to_string(ret, false));
	if (errno == ENOTTY || errno == EINVAL)
		return failure("%s is not an NVMe device; 'nvme list' shows them", dev->path);
	if (errno == EACCES || errno == EPERM)
		return failure("%s: no permission to read %s; run this as root", dev->path, what);
	return failure("%s: cannot read %s: %s", dev->path, what, strerror(errno));
}

static int identify(const struct device *dev, struct nvme_id_ctrl *ctrl)
{
	int ret = nvme_identify_ctrl(dev->fd, ctrl);

	return ret ? nvme_failure(dev, "Identify Controller", ret) : 0;
}

/* The vendor specific log pages have our layout only if Identify has our magic. */
static bool has_extended_form(const struct nvme_id_ctrl *ctrl, struct bpe_nvme_id *id)
{
	memcpy(id, (const char *)ctrl + BPE_NVME_ID_OFFSET, sizeof(*id));
	return !memcmp(id->magic, BPE_NVME_ID_MAGIC, sizeof(id->magic));
}

static void print_vocab(const struct bpe_nvme_vocab *vocab, bool is_default)
{
	fputs("  vocabulary ", stdout);
	for (size_t i = 0; i < sizeof(vocab->fingerprint); i++)
		printf("%02x", vocab->fingerprint[i]);
	putchar(' ');
	/* The name comes from the device, so keep control characters from the terminal. */
	for (size_t i = 0; i < sizeof(vocab->name) && vocab->name[i]; i++)
		putchar(vocab->name[i] >= ' ' && vocab->name[i] <= '~' ? vocab->name[i] : '?');
	printf(", %u ids%s\n", le32toh(vocab->nr_ids), is_default ? " (default)" : "");
}

static void print_vocabs(const struct device *dev, uint32_t total)
{
	struct bpe_nvme_vocab vocabs[MAX_LISTED] = {};
	uint32_t nr = total < MAX_LISTED ? total : MAX_LISTED;
	int ret;

	if (!nr)
		return;
	ret = nvme_get_log_simple(dev->fd, BPE_NVME_LOG_VOCABS, nr * sizeof(*vocabs), vocabs);
	if (ret) {
		nvme_failure(dev, "the list of vocabularies", ret);
		return;
	}
	for (uint32_t i = 0; i < nr; i++)
		print_vocab(&vocabs[i], i == 0);
	if (nr < total)
		printf("  and %u more\n", total - nr);
}

static int need_namespace(const struct device *dev)
{
	struct stat st;

	if (fstat(dev->fd, &st) || !S_ISBLK(st.st_mode))
		return failure("%s is not a block device; name a namespace, such as /dev/nvme0n1",
			       dev->path);
	return 0;
}

static int attach(const struct device *dev)
{
	struct nvme_id_ctrl ctrl = {};
	struct bpe_nvme_id id;
	bool extended;

	if (need_namespace(dev) || identify(dev, &ctrl))
		return EXIT_FAILURE;
	extended = has_extended_form(&ctrl, &id);
	if (!extended && dev->extended_only)
		return failure("%s: not attached: it does not say that it implements Tokenize",
			       dev->path);
	if (bpe_attach_namespace(dev->fd, &ctrl))
		return failure("%s: %s", dev->path, bpe_error_message());

	if (extended) {
		printf("%s: attached, extended form\n", dev->path);
		print_vocabs(dev, le32toh(id.nr_vocabs));
	} else {
		printf("%s: attached, base form only\n"
		       "  It does not say that it implements Tokenize, or with which vocabulary.\n"
		       "  If it does not, run 'bpe detach %s' now.\n", dev->path, dev->path);
	}
	return 0;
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

static int stats(const struct device *dev)
{
	struct bpe_nvme_counters log = {};
	struct nvme_id_ctrl ctrl = {};
	struct bpe_nvme_id id;
	int ret;

	if (identify(dev, &ctrl))
		return EXIT_FAILURE;
	if (!has_extended_form(&ctrl, &id))
		return failure("%s has no counters: it lacks the extended form", dev->path);
	ret = nvme_get_log_simple(dev->fd, BPE_NVME_LOG_COUNTERS, sizeof(log), &log);
	if (ret)
		return nvme_failure(dev, "the counters", ret);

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

static const struct option help_only[] = { { "help", no_argument, NULL, 'h' }, {} };

static const struct option attach_options[] = {
	{ "extended-only", no_argument, NULL, 'e' },
	{ "help", no_argument, NULL, 'h' },
	{}
};

static int with_device(int argc, char **argv, const struct option *options,
		       int (*action)(const struct device *dev))
{
	struct device dev = {};
	int status;

	while (next_option(argc, argv, ":h", options) == 'e')
		dev.extended_only = true;
	dev.path = operand(argc, argv);
	if (!dev.path)
		usage_error("name an NVMe namespace, such as /dev/nvme0n1");
	dev.fd = open(dev.path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (dev.fd < 0 && errno == EACCES)
		return failure("%s: permission denied; run this as root", dev.path);
	if (dev.fd < 0)
		return errno_failure(dev.path);
	status = action(&dev);
	close(dev.fd);
	return status;
}

static int run_attach(int argc, char **argv)
{
	return with_device(argc, argv, attach_options, attach);
}

static int run_detach(int argc, char **argv)
{
	return with_device(argc, argv, help_only, detach);
}

static int run_stats(int argc, char **argv)
{
	return with_device(argc, argv, help_only, stats);
}

const struct command attach_command = {
	.name = "attach",
	.summary = "allow tokenizing on an NVMe namespace",
	.help = attach_help,
	.run = run_attach,
};

const struct command detach_command = {
	.name = "detach",
	.summary = "stop tokenizing on an NVMe namespace",
	.help = detach_help,
	.run = run_detach,
};

const struct command stats_command = {
	.name = "stats",
	.summary = "print a device's traffic counters",
	.help = stats_help,
	.run = run_stats,
};
