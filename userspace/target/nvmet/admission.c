// SPDX-License-Identifier: MIT
/* The hosts that nvmet admits.  A host whose settings cannot be read is left out. */
#include <errno.h>
#include <openssl/crypto.h>
#include <string.h>

#include "subsystem.h"

#define MAX_SECRET_TEXT	256

struct host_list {
	struct scan *scan;
	struct known_host *hosts;
};

/*
 * A kernel without authentication has no such attribute.  Neither has a host that is being
 * removed, which must not pass for one that needs no secret.
 */
static int read_secret(const char *host, const char *name, char text[MAX_SECRET_TEXT])
{
	struct stat before, after;
	int err;

	if (lstat(host, &before))
		return -errno;
	err = configfs_text(host, name, text, MAX_SECRET_TEXT);
	if (err != -ENOENT)
		return err;
	*text = '\0';
	if (access(host, F_OK) || lstat(host, &after) || !same_file(&before, &after))
		return -ENOENT;
	return 0;
}

static void admit_host(void *arg, const char *host, const char *nqn)
{
	char own[MAX_SECRET_TEXT], ours[MAX_SECRET_TEXT];
	struct host_list *list = arg;
	const char *problem;
	int err;

	scan_watch(list->scan, host);
	err = read_secret(host, "dhchap_key", own) ?: read_secret(host, "dhchap_ctrl_key", ours);
	problem = err ? strerror(-err) : secrets_add(&list->hosts, nqn, own, ours);
	OPENSSL_cleanse(own, sizeof(own));
	OPENSSL_cleanse(ours, sizeof(ours));
	if (problem && err != -ENOENT)
		scan_warn(list->scan, "warning: %s is not admitted, since its secrets cannot be used: %s",
			  nqn, problem);
}

void subsystem_admit_hosts(struct scan *scan)
{
	struct host_list list = { .scan = scan };
	char folder[PATH_MAX];
	bool any_host = false;
	int err;

	err = configfs_path(folder, scan->subsystem, "allowed_hosts");
	if (!err) {
		scan_watch(scan, folder);
		err = configfs_switch(scan->subsystem, "attr_allow_any_host", &any_host) ?:
		      configfs_each(folder, admit_host, &list);
	}
	if (!scan_could_read(scan, scan->subsystem, err))
		any_host = false;
	if (any_host)
		scan_warn(scan, "warning: nvmet admits any host, so whoever can connect here has access to every block");
	secrets_replace(&scan->target->secrets, list.hosts, any_host);
}
