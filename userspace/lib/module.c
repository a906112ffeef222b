// SPDX-License-Identifier: MIT
/* The ioctls of /dev/bpe. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bpe/admin.h>

#include "internal.h"

#define MODULE_PATH	"/dev/bpe"

/* How long a caller that has no other back end waits for its turn. */
#define BUSY_WAIT_MS	30000
#define BUSY_PAUSE_MS	10
#define FENCE_PAUSE_MS	100

/* Opened for each call, so that an idle program does not keep the module loaded. */
int module_open(void)
{
	int fd = open(MODULE_PATH, O_RDWR | O_CLOEXEC);

	if (fd >= 0)
		return fd;
	if (errno == ENOENT || errno == ENODEV || errno == ENXIO)
		return fail(-ENODEV, "there is no " MODULE_PATH
			    "; load the module with 'modprobe bpe'");
	if (errno == EACCES)
		return fail(-EACCES, "no permission to open " MODULE_PATH
			    "; ask an administrator for read and write access to it");
	return fail_errno(-errno, "cannot open " MODULE_PATH);
}

/* Returns a plain negative errno, which the caller describes. */
int module_call(int module, unsigned long cmd, void *arg)
{
	return TEMP_FAILURE_RETRY(ioctl(module, cmd, arg)) ? -errno : 0;
}

int module_query(int module, int fd, struct bpe_query *query)
{
	int err;

	*query = (struct bpe_query){ .fd = fd };
	err = module_call(module, BPE_IOC_QUERY, query);
	return err ? fail_reason(err, query->reason, 0) : 0;
}

/* @query lacks the feature that @what needs.  A module that has that feature knows @flag. */
int fail_older_than(const struct bpe_query *query, uint32_t flag, const char *what)
{
	if (!(query->tokenize_flags & flag))
		return fail_because(-EOPNOTSUPP, BPE_REASON_NO_FEATURE,
				    "the bpe module is too old for %s; update it, or use the host back end",
				    what);
	return fail_because(-EOPNOTSUPP, BPE_REASON_NO_FEATURE,
			    "the device is too old for %s; update it and attach it again, or use the host back end",
			    what);
}

/* The same for a feature that came with ids in memory. */
int fail_too_old(const struct bpe_query *query, const char *what)
{
	return fail_older_than(query, BPE_F_TO_MEMORY, what);
}

/* @req is, or lies in, @arg. */
static int request(int module, unsigned long cmd, void *arg, struct bpe_tokenize *req, bool wait,
		   struct tok_poll poll)
{
	const struct bpe_tokenize asked = *req;

	for (unsigned int waited = 0;; waited += BUSY_PAUSE_MS) {
		int err = poll.fn ? poll.fn(poll.arg) : 0;

		if (err)
			return err;
		err = module_call(module, cmd, arg);
		if (!err)
			return 0;
		if (req->reason != BPE_REASON_TOO_MANY || !wait || waited >= BUSY_WAIT_MS)
			return fail_reason(err, req->reason, req->nvme_status);
		usleep(BUSY_PAUSE_MS * 1000);
		*req = asked;
	}
}

/* With @wait it waits for a turn if the user has too many requests, until @poll fails. */
int module_tokenize(int module, struct bpe_tokenize *req, bool wait, struct tok_poll poll)
{
	return request(module, BPE_IOC_TOKENIZE, req, req, wait, poll);
}

/* The same, and it also waits for one of the device's decoders. */
int module_decode(int module, struct bpe_decode_file *req, bool wait, struct tok_poll poll)
{
	return request(module, BPE_IOC_DECODE, req, &req->args, wait, poll);
}

/*
 * Whether @fd is an output that stays locked until its device answers a fence.  A write or
 * an unlink would wait for that, and nothing could interrupt it.
 */
bool module_has_locked(int fd)
{
	int module = open(MODULE_PATH, O_RDWR | O_CLOEXEC);
	struct bpe_query query = { .fd = fd };

	if (module < 0)
		return false;
	module_call(module, BPE_IOC_QUERY, &query);
	close(module);
	return query.features & BPE_QUERY_UNFENCED;
}

/* Fails only if @poll does. */
int module_await_fence(int fd, struct tok_poll poll)
{
	int err = 0;

	while (!err && module_has_locked(fd)) {
		usleep(FENCE_PAUSE_MS * 1000);
		err = poll.fn ? poll.fn(poll.arg) : 0;
	}
	return err;
}

/* @reason lies in @arg. */
static int administer(unsigned long cmd, void *arg, const uint32_t *reason)
{
	int err, module = module_open();

	if (module < 0)
		return module;
	err = module_call(module, cmd, arg);
	close(module);
	if (err == -EPERM && !*reason)
		return fail(err, "%s CAP_SYS_ADMIN; run this as root",
			    cmd == BPE_IOC_UNFENCE ? "releasing a file needs" :
						     "attaching and detaching need");
	if (err == -ENOTTY)
		return fail_because(-EOPNOTSUPP, BPE_REASON_NO_FEATURE,
				    "the bpe module is too old for a device beside nvmet; update it");
	return err ? fail_reason(err, *reason, 0) : 0;
}

int bpe_attach_controllers(int fd, const void *identify, const int *controllers, size_t nr,
			   unsigned int flags)
{
	struct bpe_attach_paths req = { .flags = flags, .nr_controllers = nr, .args.fd = fd };
	struct stat st;

	if (!identify)
		return fail(-EINVAL, "attaching needs the Identify Controller data");
	if (flags & ~(BPE_ATTACH_F_AUTO | BPE_ATTACH_F_WITHDRAW))
		return fail(-EINVAL, "bpe_attach_controllers() was passed an unknown flag");
	if (nr > BPE_MAX_CONTROLLERS || (nr && !controllers))
		return fail(-EINVAL, "bpe_attach_controllers() needs an array of at most %d controllers",
			    BPE_MAX_CONTROLLERS);
	memcpy(req.args.id, (const char *)identify + BPE_NVME_ID_OFFSET, sizeof(req.args.id));
	if (!nr && !flags)
		return administer(BPE_IOC_ATTACH, &req.args, &req.args.reason);
	if (!fstat(fd, &st))
		disk_uuid(st.st_rdev, req.uuid);
	for (size_t i = 0; i < nr; i++)
		req.controllers[i] = controllers[i];
	return administer(BPE_IOC_ATTACH_PATHS, &req, &req.args.reason);
}

int bpe_attach_namespace(int fd, const void *identify)
{
	return bpe_attach_controllers(fd, identify, NULL, 0, 0);
}

int bpe_detach_namespace(int fd)
{
	struct bpe_attach req = { .fd = fd };

	return administer(BPE_IOC_DETACH, &req, &req.reason);
}

int bpe_unfence_namespace(int fd)
{
	struct bpe_unfence req = { .fd = fd };

	return administer(BPE_IOC_UNFENCE, &req, &req.reason) ?: (int)req.released;
}
