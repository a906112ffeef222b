// SPDX-License-Identifier: MIT
/* The ioctls of /dev/bpe. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <bpe/admin.h>

#include "internal.h"

#define MODULE_PATH	"/dev/bpe"

/* How long a caller that has no other back end waits for its turn. */
#define BUSY_WAIT_MS	30000
#define BUSY_PAUSE_MS	10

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
int module_decode(int module, struct bpe_decode *req, bool wait, struct tok_poll poll)
{
	return request(module, BPE_IOC_DECODE, req, &req->args, wait, poll);
}

static int administer(unsigned long cmd, struct bpe_attach *req)
{
	int err, module = module_open();

	if (module < 0)
		return module;
	err = module_call(module, cmd, req);
	close(module);
	if (err == -EPERM && !req->reason)
		return fail(err, "attaching and detaching need CAP_SYS_ADMIN; run this as root");
	return err ? fail_reason(err, req->reason, 0) : 0;
}

int bpe_attach_namespace(int fd, const void *identify)
{
	struct bpe_attach req = { .fd = fd };

	if (!identify)
		return fail(-EINVAL, "bpe_attach_namespace() needs the Identify Controller data");
	memcpy(req.id, (const char *)identify + BPE_NVME_ID_OFFSET, sizeof(req.id));
	return administer(BPE_IOC_ATTACH, &req);
}

int bpe_detach_namespace(int fd)
{
	struct bpe_attach req = { .fd = fd };

	return administer(BPE_IOC_DETACH, &req);
}
