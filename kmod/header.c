// SPDX-License-Identifier: GPL-2.0
/*
 * The count at the start of a result, when the module writes it.
 *
 * It is invalidated before any id is written, and set after the last.  A device's
 * cache may make those writes durable in any order, so for a synchronous output
 * the file is synced between the steps.  Then no crash leaves a count without
 * its ids.
 */
#include "internal.h"

static bool bpe_has_header(const struct bpe_request *req)
{
	return !(req->args.flags & (BPE_F_NO_HEADER | BPE_F_COUNT_ONLY));
}

bool bpe_header_is_synced(const struct bpe_request *req)
{
	return bpe_has_header(req) && bpe_file_is_sync(&req->out);
}

/* A cache flush is not enough, since the journal may not yet hold the newly prepared blocks. */
int bpe_header_sync(const struct bpe_request *req)
{
	struct bpe_range room = bpe_result_room(req);

	if (!bpe_header_is_synced(req))
		return 0;
	return vfs_fsync_range(req->out.file, room.pos, bpe_range_end(room) - 1, true);
}

static int bpe_header_write(struct bpe_request *req, u32 count, enum bpe_reason *why)
{
	__le32 header = cpu_to_le32(count);
	int err = bpe_file_check_writable(&req->out, why);

	if (err)
		return err;
	req->pin.written = true;
	return bpe_extent_write(&req->out, req->room.pos, &header, sizeof(header), why);
}

/* Before this or bpe_header_commit(), call bpe_pin_write() for at least the header. */
int bpe_header_invalidate(struct bpe_request *req, enum bpe_reason *why)
{
	if (!bpe_has_header(req))
		return 0;
	return bpe_header_write(req, BPE_NVME_NO_RESULT, why) ?: bpe_header_sync(req);
}

int bpe_header_commit(struct bpe_request *req, u32 count, enum bpe_reason *why)
{
	if (!bpe_has_header(req))
		return 0;
	return bpe_header_sync(req) ?: bpe_header_write(req, count, why);
}

/*
 * Called when only the first @prepared bytes of the room can be written.  If the
 * file goes on after those, preparing may overwrite the ids of an older result.
 */
int bpe_header_before_prepare(struct bpe_request *req, u64 prepared, enum bpe_reason *why)
{
	if (!bpe_has_header(req) || prepared < BPE_NVME_HEADER_SIZE ||
	    req->room.pos + prepared >= i_size_read(req->out.inode))
		return 0;
	return bpe_pin_write(req, BPE_NVME_HEADER_SIZE) ?: bpe_header_invalidate(req, why);
}
