/* SPDX-License-Identifier: GPL-2.0 */
/* Everything that differs between kernels, or that they do not publish. */
#ifndef BPE_COMPAT_H
#define BPE_COMPAT_H

#include <linux/blk-mq.h>
#include <linux/nvme.h>
#include <linux/uio.h>

#ifndef ITER_SOURCE
#define ITER_SOURCE	WRITE
#define ITER_DEST	READ
#endif

/* The NVMe driver exports this, but declares it in a private header. */
void nvme_init_request(struct request *req, struct nvme_command *cmd);

/*
 * How the driver's struct nvme_request begins.  No build checks this, so
 * nvme.c checks what it can on every command.
 */
struct bpe_nvme_request {
	struct nvme_command	*cmd;
	union nvme_result	result;
	u8			genctr;
	u8			retries;
	u8			flags;
	u16			status;
};

#endif /* BPE_COMPAT_H */
