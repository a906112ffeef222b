// SPDX-License-Identifier: MIT
#include <errno.h>
#include <openssl/sha.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <xxhash.h>

#include "nvmet.h"
#include "subsystem.h"
#include "target/base/log.h"
#include "watchdog.h"

/* Writes to configfs cause a scan at once.  This is for backings, and for what is retried. */
#define SCAN_INTERVAL_MS	1000
/* A shell's `>` reports a change before it writes as well as after. */
#define SETTLE_US		2000

/* The fence's id stands for the sidecars' locks, so it names this machine and the subsystem. */
static void become_sidecar(struct target *target)
{
	struct {
		char machine_id[32];
		char host[HOST_NAME_MAX + 1];	/* clones of one image may share a machine id */
		char nqn[MAX_NQN_LEN + 1];
	} name = { 0 };
	uint8_t hash[SHA256_DIGEST_LENGTH];

	read_small_file("/etc/machine-id", name.machine_id, sizeof(name.machine_id));
	gethostname(name.host, sizeof(name.host));
	snprintf(name.nqn, sizeof(name.nqn), "%s", target->options->beside_nvmet);
	SHA256((const uint8_t *)&name, sizeof(name), hash);
	sidecar_init(target, hash);
}

/*
 * Fence may vouch for an earlier sidecar only once that has exited, so each holds a lock.  The
 * lock is on the root of configfs, which outlasts the subsystem's folder and nvmet itself, at
 * a byte that stands for the subsystem.  A folder takes only shared locks, so we take one and
 * then look for another.
 */
static int claim_subsystem(struct nvmet *nvmet)
{
	const struct options *options = nvmet->target->options;
	struct flock lock = {
		.l_type = F_RDLCK,
		.l_start = (off_t)(XXH3_64bits(options->nqn, strlen(options->nqn)) >> 2),
		.l_len = 1,
	};
	char folder[PATH_MAX];

	if (configfs_path(folder, options->nvmet_root, ".."))
		return fail("--nvmet-root is too long");
	nvmet->claim = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (nvmet->claim < 0)
		return fail("%s: %m; run `modprobe nvmet`, mount configfs, and set up the subsystem first",
			    options->nvmet_root);
	if (fcntl(nvmet->claim, F_OFD_SETLK, &lock))
		return fail("cannot lock %s: %m", folder);
	lock.l_type = F_WRLCK;
	if (fcntl(nvmet->claim, F_OFD_GETLK, &lock))
		return fail("cannot lock %s: %m", folder);
	if (lock.l_type != F_UNLCK)
		return fail("another bpe-target runs beside %s, or has not yet exited; stop that first",
			    options->nqn);
	return 0;
}

static void follow_settings(struct nvmet *nvmet, struct scan *scan)
{
	bool usable = subsystem_follow(scan);

	if (usable)
		subsystem_admit_hosts(scan);
	else
		secrets_replace(&scan->target->secrets, NULL, false);
	exports_follow(&nvmet->exports, scan, usable);
}

/* Fails if a setting is in the way. */
static int scan_once(struct nvmet *nvmet)
{
	char *findings = NULL;
	size_t len;
	struct scan scan = {
		.target = nvmet->target,
		.subsystem = nvmet->subsystem,
		.inotify = nvmet->inotify,
		.findings = open_memstream(&findings, &len),
	};

	if (!scan.findings)
		return fail("out of memory");
	follow_settings(nvmet, &scan);
	fclose(scan.findings);
	scan_log_new(findings ?: "", nvmet->findings ?: "");
	free(nvmet->findings);
	nvmet->findings = findings;
	return scan.blocked ? -1 : 0;
}

static void take_events(struct nvmet *nvmet)
{
	_Alignas(struct inotify_event) char buf[4 * KiB];
	const struct inotify_event *event;
	ssize_t len;

	while ((len = read(nvmet->inotify, buf, sizeof(buf))) > 0) {
		for (ssize_t at = 0; at < len; at += (ssize_t)(sizeof(*event) + event->len)) {
			event = (const void *)(buf + at);
			exports_take_event(&nvmet->exports, event);
		}
	}
}

static void *watch(void *arg)
{
	struct nvmet *nvmet = arg;
	struct pollfd fds[] = {
		{ .fd = nvmet->stop, .events = POLLIN },
		{ .fd = nvmet->inotify, .events = POLLIN },
	};

	pthread_setname_np(pthread_self(), "nvmet-settings");
	watchdog_start();
	for (;;) {
		watchdog_feed(fence_longest_write_ms(&nvmet->target->sidecar.fence));
		poll(fds, ARRAY_SIZE(fds), SCAN_INTERVAL_MS);
		if (fds[0].revents)
			return NULL;
		if (fds[1].revents)
			usleep(SETTLE_US);
		take_events(nvmet);
		scan_once(nvmet);
	}
}

int nvmet_start(struct nvmet *nvmet, struct target *target)
{
	const struct options *options = target->options;

	*nvmet = (struct nvmet){ .target = target, .claim = -1, .stop = -1 };
	nvmet->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	if (nvmet->inotify < 0)
		return fail("cannot watch nvmet's settings: %m; raise fs.inotify.max_user_instances");
	nvmet->stop = eventfd(0, EFD_CLOEXEC);
	if (nvmet->stop < 0)
		return fail("cannot watch nvmet's settings: %m");
	if (snprintf(nvmet->subsystem, sizeof(nvmet->subsystem), "%s/subsystems/%s",
		     options->nvmet_root, options->beside_nvmet) >= PATH_MAX)
		return fail("--nvmet-root is too long");
	/* This keeps the secrets out of core dumps, and from the debuggers of the same user. */
	if (prctl(PR_SET_DUMPABLE, 0))
		return fail("cannot turn core dumps off: %m");
	/* It is sent if a backing is opened during the instant for which we hold a lease. */
	signal(SIGIO, SIG_IGN);

	become_sidecar(target);
	if (claim_subsystem(nvmet) || scan_once(nvmet))
		return -1;
	if (LIST_EMPTY(&nvmet->exports))
		log_line("warning: %s has no enabled namespace yet", options->beside_nvmet);
	errno = pthread_create(&nvmet->thread, NULL, watch, nvmet);
	nvmet->running = !errno;
	return nvmet->running ? 0 : fail("cannot start threads: %m");
}

void nvmet_stop(struct nvmet *nvmet)
{
	if (nvmet->running) {
		eventfd_write(nvmet->stop, 1);
		pthread_join(nvmet->thread, NULL);
	}
	exports_free(&nvmet->exports);
	free(nvmet->findings);
	close(nvmet->stop);
	close(nvmet->inotify);
	close(nvmet->claim);
}
