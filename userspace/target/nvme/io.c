// SPDX-License-Identifier: MIT
/* The standard I/O commands. */
#include <errno.h>

#include "controller.h"

#define CDW12_DEALLOCATE	(1U << 25)
#define MAX_DISCARD		(256 * MiB)	/* each time that the range lock is taken */

static struct block_range command_range(const struct request *req)
{
	return (struct block_range){
		.lba = dwords_to_u64(req->cmd.cdw10, req->cmd.cdw11),
		.nr_blocks = (le32toh(req->cmd.cdw12) & 0xffff) + 1,
		.shared = req->cmd.opcode == nvme_cmd_read,
	};
}

static int access_blocks(struct request *req, const struct block_range *range)
{
	struct backing *backing = &req->ns->backing;

	switch (req->cmd.opcode) {
	case nvme_cmd_read:
		return backing_read(backing, range->lba, range->nr_blocks, req->data);
	case nvme_cmd_write:
		return backing_write(backing, range->lba, range->nr_blocks, req->data);
	case nvme_cmd_write_zeroes:
		return backing_zero(backing, range->lba, range->nr_blocks,
				    le32toh(req->cmd.cdw12) & CDW12_DEALLOCATE);
	default:
		return backing_discard(backing, range->lba, range->nr_blocks);
	}
}

/*
 * A host that lost this queue retries the command on another, and continues.  The check
 * under the lock keeps the original command from overwriting newer data.
 */
static int access_locked(struct request *req, struct block_range *range)
{
	struct range_lock *lock = &req->ns->backing.lock;
	int err;

	range_lock(lock, range);
	err = request_check(req);
	if (!err)
		err = access_blocks(req, range);
	range_unlock(lock, range);
	return err;
}

static int block_step(struct request *req, unsigned int thread __attribute__((unused)))
{
	struct block_range range = command_range(req);
	int err = access_locked(req, &range);

	return !err && request_is_durable(req) ? request_flush(req) : err;
}

/* Read, Write and Write Zeroes. */
static int block_execute(struct request *req)
{
	struct target *target = req->queue->target;
	const struct backing *backing = &req->ns->backing;
	struct block_range range = command_range(req);
	bool zeroes = req->cmd.opcode == nvme_cmd_write_zeroes;

	if (req->len != (zeroes ? 0 : range.nr_blocks << backing->block_shift))
		return -EBADMSG;
	if (!range_within(range.lba, range.nr_blocks, backing->nr_blocks))
		return -ERANGE;
	if (!range.shared && backing->read_only)
		return -EROFS;

	if (range.shared) {
		target->counters.read_cmds++;
		target->counters.read_bytes += req->len;
	} else if (!zeroes) {
		target->counters.write_cmds++;
		target->counters.write_bytes += req->len;
	}
	return request_defer(req, zeroes ? POOL_ZERO : POOL_IO, block_step);
}

static size_t dsm_nr_ranges(const struct request *req)
{
	return (le32toh(req->cmd.cdw10) & 0xff) + 1;
}

static int discard(struct request *req, uint64_t lba, uint64_t nr_blocks)
{
	uint64_t max_blocks = MAX_DISCARD >> req->ns->backing.block_shift;
	int err = 0;

	for (uint64_t done = 0; !err && done < nr_blocks; done += max_blocks) {
		struct block_range range = {
			.lba = lba + done,
			.nr_blocks = MIN(nr_blocks - done, max_blocks),
		};

		err = access_locked(req, &range);
	}
	return err;
}

static int dsm_step(struct request *req, unsigned int thread __attribute__((unused)))
{
	const struct nvme_dsm_range *ranges = req->data;

	for (size_t i = 0; i < dsm_nr_ranges(req); i++) {
		int err = discard(req, le64toh(ranges[i].slba), le32toh(ranges[i].nlb));

		if (err)
			return err;
	}
	return request_is_durable(req) ? request_flush(req) : 0;
}

static int dsm_execute(struct request *req)
{
	const struct backing *backing = &req->ns->backing;
	const struct nvme_dsm_range *ranges = req->data;

	if (req->len < dsm_nr_ranges(req) * sizeof(*ranges))
		return -EBADMSG;
	for (size_t i = 0; i < dsm_nr_ranges(req); i++)
		if (!range_within(le64toh(ranges[i].slba), le32toh(ranges[i].nlb),
				  backing->nr_blocks))
			return -ERANGE;

	/* The other attributes are hints. */
	if (!(le32toh(req->cmd.cdw11) & NVME_DSMGMT_AD))
		return 0;
	return backing->read_only ? -EROFS : request_defer(req, POOL_ZERO, dsm_step);
}

static bool is_ordinary_io(uint8_t opcode)
{
	return opcode != BPE_NVME_OPCODE && opcode != BPE_NVME_FETCH_OPCODE &&
	       opcode != BPE_NVME_FENCE_OPCODE;
}

int io_execute(struct request *req)
{
	struct target *target = req->queue->target;
	uint32_t nsid = le32toh(req->cmd.nsid);

	if (target->options->beside_nvmet && is_ordinary_io(req->cmd.opcode))
		return -EHOSTUNREACH;
	/* A Fence covers every namespace, and is still needed after its own has gone. */
	if (req->cmd.opcode == BPE_NVME_FENCE_OPCODE)
		return fence_execute(req);
	/* A Fetch is executed twice, and keeps the namespace that it found the first time. */
	if (!req->ns)
		req->ns = namespace_for_io(&target->namespaces, &req->queue->controller->view, nsid);
	if (!req->ns && !(nsid == NVME_NSID_ALL && req->cmd.opcode == nvme_cmd_flush))
		return -ENXIO;

	switch (req->cmd.opcode) {
	case nvme_cmd_flush:
		target->counters.flush_cmds++;
		return request_flush(req);
	case nvme_cmd_read:
	case nvme_cmd_write:
	case nvme_cmd_write_zeroes:
		return block_execute(req);
	case nvme_cmd_dsm:
		return dsm_execute(req);
	case BPE_NVME_OPCODE:
		return offload_execute(req);
	case BPE_NVME_FETCH_OPCODE:
		return fetch_execute(req);
	default:
		return -EOPNOTSUPP;
	}
}
