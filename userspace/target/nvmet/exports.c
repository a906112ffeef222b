// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>

#include "binding.h"
#include "exports.h"
#include "target/base/log.h"

/* A backing that cannot be opened logs a line at each try. */
#define RETRY_MS	30000

/* One folder below namespaces/. */
struct export {
	LIST_ENTRY(export) link;
	uint32_t nsid;
	int watch;
	bool present;			/* the current scan has found the folder */
	bool toggled, revalidated;	/* `enable` or `revalidate_size` has been written */
	bool served;
	bool nvmet_has_open;		/* @binding was served, and has not been disabled since */
	struct binding binding;
	struct volume_ids ids;
	uint64_t retry_at;
};

struct pass {
	struct export_list *exports;
	struct scan *scan;
	bool serve;
};

void exports_take_event(struct export_list *exports, const struct inotify_event *event)
{
	struct export *export;

	LIST_FOREACH(export, exports, link) {
		if (export->watch != event->wd || !event->len)
			continue;
		export->toggled |= !strcmp(event->name, "enable");
		export->revalidated |= !strcmp(event->name, "revalidate_size");
	}
}

static void withdraw(struct export *export, struct target *target)
{
	if (!export->served)
		return;
	export->served = false;
	namespace_remove(target, export->nsid);
	log_line("namespace %u is no longer served", export->nsid);
}

static void offer(struct export *export, struct scan *scan, const struct binding *binding,
		  const struct volume_ids *ids)
{
	struct volume volume = {
		.path = binding->path,
		.nsid = export->nsid,
		.ids = *ids,
		.read_only = scan->target->options->read_only,
		.shared = true,
		.owner = { .confirm = binding_confirm, .release = free },
	};

	if (boottime_ms() < export->retry_at ||
	    !binding_check_backing(scan, binding, &volume.block_shift))
		return;
	volume.owner.arg = malloc(sizeof(*binding));
	if (volume.owner.arg)
		memcpy(volume.owner.arg, binding, sizeof(*binding));
	if (!volume.owner.arg || namespace_add(scan->target, &volume)) {
		free(volume.owner.arg);
		export->retry_at = boottime_ms() + RETRY_MS;
		scan->blocked = true;
		return;
	}
	export->served = true;
	export->nvmet_has_open = true;
	export->binding = *binding;
	export->ids = *ids;
	log_line("namespace %u is served from %s", export->nsid, binding->path);
}

/* Linux stops using every path whose size differs from the newest, so nvmet must go first. */
static void follow_size(const struct export *export, struct target *target)
{
	struct namespace *ns = namespace_get(&target->namespaces, export->nsid);

	namespace_resize(target, ns);
	if (export->revalidated || export->toggled)
		namespace_announce(target, export->nsid);
	namespace_put(ns);
}

/* nvmet opens its backing only when it is enabled, whatever happens to the path afterwards. */
static bool path_has_moved(const struct export *export, const struct binding *now)
{
	return export->nvmet_has_open && !strcmp(now->path, export->binding.path) &&
	       !memcmp(now->uuid, export->binding.uuid, sizeof(now->uuid)) &&
	       !same_file(&now->file, &export->binding.file);
}

static void follow(struct export *export, const char *folder, const struct pass *pass)
{
	struct scan *scan = pass->scan;
	struct volume_ids ids = { 0 };
	struct binding now;
	bool usable;
	int err;

	err = configfs_uuid(folder, "device_nguid", ids.nguid) ?: binding_read(folder, &now);
	if (err == -ENOENT || export->toggled) {
		export->nvmet_has_open = false;
		export->retry_at = 0;
	}
	usable = err != -ENOENT && scan_could_read(scan, folder, err) &&
		 binding_check_settings(scan, &now) && pass->serve;
	if (usable && path_has_moved(export, &now)) {
		binding_report_moved(scan, &now);
		usable = false;
	}
	if (!usable) {
		withdraw(export, scan->target);
		return;
	}

	memcpy(ids.uuid, now.uuid, sizeof(ids.uuid));
	if (!export->served) {
		offer(export, scan, &now, &ids);
	} else if (binding_equal(&now, &export->binding) && !memcmp(&ids, &export->ids, sizeof(ids))) {
		export->nvmet_has_open = true;
		follow_size(export, scan->target);
	} else {
		/* The next scan offers the new one, once commands have let go of the old. */
		withdraw(export, scan->target);
	}
}

static struct export *get_export(struct export_list *exports, uint32_t nsid)
{
	struct export *export;

	LIST_FOREACH(export, exports, link)
		if (export->nsid == nsid)
			return export;
	export = calloc(1, sizeof(*export));
	if (export) {
		export->nsid = nsid;
		LIST_INSERT_HEAD(exports, export, link);
	}
	return export;
}

static void visit_folder(void *arg, const char *folder, const char *name)
{
	const struct pass *pass = arg;
	/* nvmet also takes octal and hexadecimal names. */
	unsigned long nsid = strtoul(name, NULL, 0);
	struct export *export;
	bool enabled;
	int watch;

	if (!nsid || nsid >= NVME_NSID_ALL)
		return;
	watch = scan_watch(pass->scan, folder);
	/* Two names may give one number, but only one of those folders can be enabled. */
	if (!configfs_switch(folder, "enable", &enabled) && !enabled)
		return;
	export = get_export(pass->exports, nsid);
	if (!scan_could_read(pass->scan, folder, export ? 0 : -ENOMEM))
		return;
	export->toggled |= export->watch != watch;
	export->watch = watch;
	export->present = true;
	follow(export, folder, pass);
	export->toggled = false;
	export->revalidated = false;
}

void exports_follow(struct export_list *exports, struct scan *scan, bool serve)
{
	struct pass pass = { exports, scan, serve };
	struct export *export, *next;
	char folder[PATH_MAX];
	int err = configfs_path(folder, scan->subsystem, "namespaces");

	if (!err) {
		scan_watch(scan, folder);
		err = configfs_each(folder, visit_folder, &pass);
	}
	if (err != -ENOENT)
		scan_could_read(scan, folder, err);

	for (export = LIST_FIRST(exports); export; export = next) {
		next = LIST_NEXT(export, link);
		if (export->present) {
			export->present = false;
			continue;
		}
		withdraw(export, scan->target);
		LIST_REMOVE(export, link);
		free(export);
	}
}

void exports_free(struct export_list *exports)
{
	while (!LIST_EMPTY(exports)) {
		struct export *export = LIST_FIRST(exports);

		LIST_REMOVE(export, link);
		free(export);
	}
}
