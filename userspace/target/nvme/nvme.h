/* SPDX-License-Identifier: MIT */
/* Queue entries, which libnvme leaves to the kernel, and the limits that the target offers. */
#ifndef TARGET_NVME_H
#define TARGET_NVME_H

#include <linux/bpe_nvme.h>
#include <nvme/types.h>

#include "target/base/util.h"

#define TARGET_NVME_VERSION	0x10400		/* 1.4.0 */
#define TARGET_MDTS		6		/* log2 of 4 KiB pages */
#define MAX_TRANSFER		(4 * KiB << TARGET_MDTS)
#define MAX_CAPSULE_DATA	(16 * KiB)
#define MAX_QUEUE_SIZE		128
#define MAX_IO_QUEUES		16
#define MAX_ASYNC_EVENTS	4
#define DISCOVERY_NQN		"nqn.2014-08.org.nvmexpress.discovery"
#define MAX_NQN_LEN		223

#define SGL_IN_CAPSULE		0x01
#define SGL_TRANSPORT		0x5a

struct sgl {
	__le64	offset;
	__le32	len;
	__u8	reserved[3];
	__u8	type;
};

union sqe {
	struct {
		__u8	opcode;
		__u8	flags;
		__u16	command_id;
		union {
			__le32	nsid;
			__u8	fctype;
		};
		__le32	cdw2, cdw3;
		__le64	metadata;
		struct sgl sgl;
		__le32	cdw10, cdw11, cdw12, cdw13, cdw14, cdw15;
	};
	struct bpe_nvme_cmd tokenize;
	struct bpe_nvme_fetch fetch;
};

struct cqe {
	__le32	result[2];
	__le16	sq_head;
	__le16	sq_id;
	__u16	command_id;
	__le16	status;
};

_Static_assert(sizeof(union sqe) == 64 && sizeof(struct cqe) == 16, "queue entry sizes");
_Static_assert(2 * (sizeof(struct bpe_nvme_list) +
		    BPE_NVME_MAX_EXTENTS * sizeof(struct bpe_nvme_extent)) +
	       sizeof(struct bpe_nvme_params) <= MAX_TRANSFER, "the largest Tokenize must fit");

enum direction {
	DIR_NONE,
	DIR_FROM_HOST,
	DIR_TO_HOST,
	DIR_BOTH,
};

static inline enum direction sqe_direction(const union sqe *cmd)
{
	return (cmd->opcode == nvme_admin_fabrics ? cmd->fctype : cmd->opcode) & 3;
}

static inline bool sqe_is_auth(const union sqe *cmd)
{
	return cmd->opcode == nvme_admin_fabrics && (cmd->fctype == nvme_fabrics_type_auth_send ||
						     cmd->fctype == nvme_fabrics_type_auth_receive);
}

static inline uint64_t dwords_to_u64(__le32 low, __le32 high)
{
	return (uint64_t)le32toh(high) << 32 | le32toh(low);
}

uint16_t errno_to_status(int err);

#endif /* TARGET_NVME_H */
