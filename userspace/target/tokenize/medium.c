// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>

#include "medium.h"

/* @len bytes that begin @skip bytes into blocks that are adjacent on the device. */
struct piece {
	uint64_t lba;
	size_t nr_blocks;
	size_t skip;
	size_t len;
};

static struct piece first_piece(const struct medium *medium, const struct extent_list *list,
				uint64_t offset, size_t len)
{
	unsigned int shift = medium->block_shift;
	struct extent extent = extents_from(list, offset >> shift);
	size_t block_size = (size_t)1 << shift;
	struct piece piece = { .lba = extent.lba, .skip = offset & (block_size - 1) };

	piece.nr_blocks = MIN(extent.nr_blocks,
			      howmany(MIN(piece.skip + len, MEDIUM_BUFFER_SIZE), block_size));
	piece.len = MIN(len, (piece.nr_blocks << shift) - piece.skip);
	return piece;
}

/* Whether the device can use @buf itself, and the medium's buffer is not needed. */
static bool fits_blocks(const struct medium *medium, const struct piece *piece, const void *buf)
{
	return piece->len == piece->nr_blocks << medium->block_shift &&
	       !((uintptr_t)buf % BUFFER_ALIGNMENT);
}

static int read_piece(struct medium *medium, const struct piece *piece, void *buf)
{
	int err;

	if (fits_blocks(medium, piece, buf))
		return medium->ops->read(medium, piece->lba, piece->nr_blocks, buf);
	err = medium->ops->read(medium, piece->lba, piece->nr_blocks, medium->buf);
	if (!err)
		memcpy(buf, medium->buf + piece->skip, piece->len);
	return err;
}

int medium_read(struct medium *medium, const struct extent_list *list, uint64_t offset,
		void *buf, size_t len)
{
	if (!range_within(offset, len, list->nr_blocks << medium->block_shift))
		return -EFAULT;

	for (size_t done = 0; done < len;) {
		struct piece piece = first_piece(medium, list, offset + done, len - done);
		int err = read_piece(medium, &piece, (uint8_t *)buf + done);

		if (err)
			return err;
		done += piece.len;
	}
	/*
	 * Blocks read after the deadline may belong to another file, so not even their
	 * token count may be returned.
	 */
	return medium->ops->check(medium);
}

/* Fills the medium's buffer with @buf, and with the existing bytes of any partial blocks. */
static int merge_piece(struct medium *medium, const struct piece *piece, const void *buf)
{
	size_t last = piece->nr_blocks - 1, size = piece->nr_blocks << medium->block_shift;
	int err = 0;

	if (piece->skip)
		err = medium->ops->read(medium, piece->lba, 1, medium->buf);
	if (!err && piece->skip + piece->len < size && (last || !piece->skip))
		err = medium->ops->read(medium, piece->lba + last, 1,
					medium->buf + (last << medium->block_shift));
	memcpy(medium->buf + piece->skip, buf, piece->len);
	return err;
}

/*
 * The check and the write are under one lock.  However long this thread stalls between
 * them, anyone who is given the blocks after the deadline accesses them after this
 * write.
 */
static int write_piece(struct medium *medium, const struct piece *piece, const void *buf)
{
	int err = 0;

	medium->ops->lock(medium, piece->lba, piece->nr_blocks);
	if (!fits_blocks(medium, piece, buf)) {
		err = merge_piece(medium, piece, buf);
		buf = medium->buf;
	}
	if (!err)
		err = medium->ops->check(medium);
	if (!err)
		err = medium->ops->write(medium, piece->lba, piece->nr_blocks, buf);
	medium->ops->unlock(medium);
	return err;
}

/* Writes in ascending order, and changes no other byte. */
int medium_write(struct medium *medium, const struct extent_list *list, uint64_t offset,
		 const void *buf, size_t len)
{
	if (!range_within(offset, len, list->nr_blocks << medium->block_shift))
		return -EFAULT;

	for (size_t done = 0; done < len;) {
		struct piece piece = first_piece(medium, list, offset + done, len - done);
		int err = write_piece(medium, &piece, (const uint8_t *)buf + done);

		if (err)
			return err;
		done += piece.len;
	}
	return 0;
}
