// SPDX-License-Identifier: MIT
/* bpe attach: find the paths that offer Tokenize, and tell the module. */
#include <endian.h>
#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "admin.h"

/* As many vocabularies as fit in one page, which every controller can transfer. */
#define MAX_LISTED	(4096 / sizeof(struct bpe_nvme_vocab))

static const char help[] =
"Usage: bpe attach [--extended-only] DEVICE\n"
"   or: bpe attach --auto [DEVICE]\n"
"Allow tokenizing on the NVMe namespace DEVICE, such as /dev/nvme0n1, until it is\n"
"detached or goes away, and show what it offers.  Needs root.  Beside another\n"
"target, only the paths that offer Tokenize are used: attach again after connecting\n"
"a new one, unless udev does.\n"
"\n"
"Attach only a device that implements Tokenize, such as bpe-target.  On any other\n"
"drive its opcode, 0xD5, may mean something else and destroy data.\n"
"\n"
"      --extended-only  refuse a device that does not itself say that it\n"
"                       implements Tokenize\n"
"      --auto           for udev: skip such a device silently, and also one that has\n"
"                       been detached.  DEVICE may be a controller, for all of its\n"
"                       namespaces.  The default is every namespace on a fabric.\n";

enum mode { ANY_FORM, EXTENDED_ONLY, AUTO };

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

static void print_vocabs(const struct device *dev, const struct controller *c, uint32_t total)
{
	struct bpe_nvme_vocab vocabs[MAX_LISTED] = {};
	uint32_t nr = total < MAX_LISTED ? total : MAX_LISTED;

	if (!nr || read_log(dev, c, BPE_NVME_LOG_VOCABS, vocabs, nr * sizeof(*vocabs),
			    "the list of vocabularies"))
		return;
	/* The list may have shrunk since Identify was read. */
	for (uint32_t i = 0; i < nr && vocabs[i].nr_ids; i++)
		print_vocab(&vocabs[i], i == 0);
	if (nr < total)
		printf("  and %u more\n", total - nr);
}

/* The module keeps one description of a device, so it can use only the paths that share it. */
static bool is_usable(const struct controller *c, const struct bpe_nvme_id *chosen)
{
	struct bpe_nvme_id id;

	if (!c->is_path || !controller_offers(c, &id))
		return false;
	id.nr_vocabs = chosen->nr_vocabs;
	return !memcmp(&id, chosen, sizeof(id));
}

/*
 * Fills in @dirs, and returns their number.  That is 0 for a device that serves the whole
 * subsystem, whose later controllers can then be used without attaching again.
 */
static size_t list_usable(const struct controllers *list, const struct bpe_nvme_id *id,
			  int dirs[BPE_MAX_CONTROLLERS])
{
	bool shared = le32toh(id->features) & BPE_NVME_FEAT_FENCE;
	struct bpe_nvme_id other;
	size_t nr = 0;

	for_each_controller(c, list) {
		shared |= c->is_path && !c->error && !controller_offers(c, &other);
		if (c->dir >= 0 && is_usable(c, id) && nr < BPE_MAX_CONTROLLERS)
			dirs[nr++] = c->dir;
	}
	return shared ? nr : 0;
}

static void print_paths(const struct controllers *list, const struct bpe_nvme_id *id)
{
	struct bpe_nvme_id other;

	for_each_controller(c, list) {
		if (!c->is_path)
			continue;
		printf("  path %s %s\n", c->name,
		       is_usable(c, id) ? "offers Tokenize" :
		       c->error ? "is not used: it does not answer" :
		       controller_offers(c, &other) ? "is not used: it leads to another bpe-target" :
						      "carries only ordinary I/O");
	}
}

static int attach_extended(const struct device *dev, const struct controllers *list,
			   const struct controller *ours, enum mode mode)
{
	int err, dirs[BPE_MAX_CONTROLLERS];
	struct bpe_nvme_id id;
	bool old_module;
	size_t nr;

	controller_offers(ours, &id);
	nr = list_usable(list, &id, dirs);
	err = bpe_attach_controllers(dev->fd, &ours->identify, dirs, nr,
				     mode == AUTO ? BPE_ATTACH_F_AUTO : 0);
	old_module = err && bpe_error_reason() == BPE_REASON_NO_FEATURE;
	if (mode == AUTO && (old_module || (err && bpe_error_reason() == BPE_REASON_NOT_ATTACHED)))
		return 0;
	if (old_module)
		err = bpe_attach_namespace(dev->fd, &ours->identify);
	if (err)
		return failure("%s: %s", dev->path, bpe_error_message());

	printf("%s: attached, extended form%s\n", dev->path,
	       le32toh(id.features) & BPE_NVME_FEAT_READ_ONLY ? ", writes no output" : "");
	if (old_module)
		puts("  The bpe module is too old to choose a path or to write through this device.\n"
		     "  Requests may fail until it is updated.");
	else if (nr)
		print_paths(list, &id);
	print_vocabs(dev, ours, le32toh(id.nr_vocabs));
	return 0;
}

/*
 * No path offers Tokenize, so one that did has reconnected to another server, if it answers.
 * This fails for the many disks that were never attached, which is no error.
 */
static void withdraw_paths(const struct device *dev, const struct controllers *list)
{
	int dirs[BPE_MAX_CONTROLLERS];
	size_t nr = 0;

	for_each_controller(c, list)
		if (c->dir >= 0 && !c->error && nr < BPE_MAX_CONTROLLERS)
			dirs[nr++] = c->dir;
	bpe_attach_controllers(dev->fd, &list->all->identify, dirs, nr, BPE_ATTACH_F_WITHDRAW);
}

static int attach_base(const struct device *dev, const struct controllers *list, enum mode mode)
{
	const struct controller *other = controllers_offering(list, false);

	if (other)
		return failure("%s: not attached: %s offers Tokenize, but is not a path to it, since the kernel runs without NVMe multipath; boot with nvme_core.multipath=Y",
			       dev->path, other->name);
	if (need_all_identified(dev, list))
		return EXIT_FAILURE;
	if (mode == EXTENDED_ONLY)
		return failure("%s: not attached: it does not say that it implements Tokenize",
			       dev->path);
	if (bpe_attach_namespace(dev->fd, &list->all->identify))
		return failure("%s: %s", dev->path, bpe_error_message());
	printf("%s: attached, base form only\n"
	       "  It does not say that it implements Tokenize, or with which vocabulary.\n"
	       "  If it does not, run 'bpe detach %s' now.\n", dev->path, dev->path);
	return 0;
}

static int attach(const char *path, enum mode mode)
{
	const struct controller *ours;
	struct controllers list;
	struct device dev;
	int status;

	if (device_open(&dev, path))
		return EXIT_FAILURE;
	status = need_namespace(&dev) ?: controllers_identify(&list, dev.fd);
	if (!status) {
		ours = controllers_offering(&list, true);
		if (ours) {
			status = attach_extended(&dev, &list, ours, mode);
		} else {
			withdraw_paths(&dev, &list);
			status = mode == AUTO ? 0 : attach_base(&dev, &list, mode);
		}
		controllers_close(&list);
	}
	close(dev.fd);
	return status;
}

/* Attaches the namespaces that have a controller whose sysfs directory matches @controller. */
static int attach_all(const char *controller)
{
	char pattern[2 * PATH_MAX], path[PATH_MAX];
	glob_t disks, found;
	int status = 0;

	if (glob("/sys/block/nvme*", 0, NULL, &disks))
		return 0;
	for (size_t i = 0; i < disks.gl_pathc; i++) {
		const char *name = basename(disks.gl_pathv[i]);

		/* A path, nvmeXcYnZ, has no device node.  Only fabrics have a "reconnect_delay". */
		snprintf(pattern, sizeof(pattern), "%s/device/{,../}%s/reconnect_delay",
			 disks.gl_pathv[i], controller);
		if (strchr(name, 'c') || glob(pattern, GLOB_BRACE, NULL, &found))
			continue;
		globfree(&found);
		snprintf(path, sizeof(path), "/dev/%s", name);
		status |= attach(path, AUTO);
	}
	globfree(&disks);
	return status;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		{ "extended-only", no_argument, NULL, 'e' },
		{ "auto", no_argument, NULL, 'a' },
		{ "help", no_argument, NULL, 'h' },
		{}
	};
	enum mode mode = ANY_FORM;
	char dir[PATH_MAX];
	const char *path;
	struct stat st;
	int opt;

	while ((opt = next_option(argc, argv, ":h", options)) != -1)
		mode = opt == 'a' || mode == AUTO ? AUTO : EXTENDED_ONLY;
	path = operand(argc, argv);
	if (mode == AUTO && !path)
		return attach_all("nvme*");
	if (mode == AUTO && !stat(path, &st) && S_ISCHR(st.st_mode) && sysfs_dir_of(&st, dir) &&
	    !strncmp(basename(dir), "nvme", strlen("nvme")))
		return attach_all(basename(dir));
	return attach(path, mode);
}

const struct command attach_command = {
	.name = "attach",
	.summary = "allow tokenizing on an NVMe namespace",
	.help = help,
	.run = run,
};
