// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>

#include "subsystem.h"

/* Servers that share a subsystem divide the low ids among them, so we take the highest. */
#define WANTED_IDS	4096
#define MIN_IDS		16

static bool exists(struct scan *scan)
{
	const struct options *options = scan->target->options;

	if (!access(scan->subsystem, F_OK))
		return true;
	if (errno != ENOENT)
		return scan_could_read(scan, scan->subsystem, -errno);
	scan_refuse(scan, "nvmet has no subsystem %s. To list those that it has, run:",
		    options->beside_nvmet);
	scan_advise(scan, "ls @/subsystems", options->nvmet_root);
	return false;
}

static bool choose_ids(struct scan *scan, struct identity *identity)
{
	uint32_t min, max;

	if (!scan_could_read(scan, scan->subsystem,
			     configfs_number(scan->subsystem, "attr_cntlid_min", &min) ?:
			     configfs_number(scan->subsystem, "attr_cntlid_max", &max)))
		return false;
	if (max <= MAX_CONTROLLER_ID - MIN_IDS) {
		identity->first_controller_id = MAX(max, MAX_CONTROLLER_ID - WANTED_IDS) + 1;
		identity->last_controller_id = MAX_CONTROLLER_ID;
		return true;
	}
	if (min > MIN_IDS) {
		identity->first_controller_id = min > WANTED_IDS ? min - WANTED_IDS : 1;
		identity->last_controller_id = min - 1;
		return true;
	}
	scan_refuse(scan, "nvmet's controller ids, %u to %u, would overlap ours. Run as root:", min,
		    max);
	scan_advise(scan, "echo 32767 > @/attr_cntlid_max", scan->subsystem);
	return false;
}

static bool is_off(struct scan *scan, const char *name, const char *problem)
{
	bool on;

	if (!scan_could_read(scan, scan->subsystem, configfs_switch(scan->subsystem, name, &on)))
		return false;
	if (on) {
		scan_refuse(scan, "%s. Disconnect the subsystem's hosts, and run as root:", problem);
		scan_advise(scan, "echo 0 > @/@", scan->subsystem, name);
	}
	return !on;
}

static bool read_names(struct scan *scan, struct identity *identity)
{
	return scan_could_read(scan, scan->subsystem,
			       configfs_text(scan->subsystem, "attr_serial", identity->serial,
					     sizeof(identity->serial)) ?:
			       configfs_text(scan->subsystem, "attr_model", identity->model,
					     sizeof(identity->model)));
}

static void warn_of_tls(void *arg, const char *port, const char *name)
{
	struct scan *scan = arg;
	char security[32], links[PATH_MAX], link[PATH_MAX];

	if (configfs_text(port, "addr_tsas", security, sizeof(security)) ||
	    strncmp(security, "tls", 3) != 0 || configfs_path(links, port, "subsystems") ||
	    configfs_path(link, links, scan->target->options->beside_nvmet) || access(link, F_OK))
		return;
	scan_warn(scan, "warning: nvmet's port %s uses TLS, but our path has none: it is not encrypted, and asks for no TLS key",
		  name);
}

bool subsystem_follow(struct scan *scan)
{
	struct identity identity = { 0 };
	char ports[PATH_MAX];
	bool usable;

	if (!exists(scan))
		return false;
	scan_watch(scan, scan->subsystem);
	usable = read_names(scan, &identity);
	usable &= choose_ids(scan, &identity);
	usable &= is_off(scan, "passthru/enable",
			 "nvmet passes commands through to a controller, and has no backing to share");
	usable &= is_off(scan, "attr_pi_enable",
			 "nvmet offers protection information, which we would neither check nor write");
	if (!configfs_path(ports, scan->target->options->nvmet_root, "ports"))
		configfs_each(ports, warn_of_tls, scan);
	if (usable)
		sidecar_set_identity(scan->target, &identity);
	return usable;
}
