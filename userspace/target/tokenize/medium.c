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

int medium_check(void *arg)
{
	struct medium *medium = arg;

	return medium->ops->check(medium);
}

void gather_begin(struct gather *gather, struct medium *medium)
{
	gather->medium = medium;
	gather->nr = 0;
	gather->buffered = 0;
}

int gather_end(struct gather *gather)
{
	struct medium *medium = gather->medium;
	int err = gather->nr ? medium->ops->read(medium, gather->reads, gather->nr) : 0;

	for (size_t i = 0; !err && i < gather->nr; i++)
		if (gather->copies[i].len)
			memcpy(gather->copies[i].to, gather->copies[i].from, gather->copies[i].len);
	gather_begin(gather, medium);
	/*
	 * Blocks read after the deadline may belong to another file, so not even their
	 * token count may be returned.
	 */
	return err ?: medium->ops->check(medium);
}

static int gather_piece(struct gather *gather, const struct piece *piece, void *buf)
{
	struct medium *medium = gather->medium;
	bool in_place = fits_blocks(medium, piece, buf);
	size_t room = in_place ? 0 : piece->nr_blocks << medium->block_shift;
	uint8_t *blocks;

	if (gather->nr == MAX_PARALLEL_READS || gather->buffered + room > MEDIUM_BUFFER_SIZE) {
		int err = gather_end(gather);

		if (err)
			return err;
	}
	blocks = in_place ? buf : medium->buf + gather->buffered;
	gather->reads[gather->nr] = (struct block_read){ piece->lba, piece->nr_blocks, blocks };
	gather->copies[gather->nr].to = buf;
	gather->copies[gather->nr].from = blocks + piece->skip;
	gather->copies[gather->nr].len = in_place ? 0 : piece->len;
	gather->buffered += room;
	gather->nr++;
	return 0;
}

int gather_add(struct gather *gather, const struct extent_list *list, uint64_t offset, void *buf,
	       size_t len)
{
	if (!range_within(offset, len, list->nr_blocks << gather->medium->block_shift))
		return -EFAULT;

	for (size_t done = 0; done < len;) {
		struct piece piece = first_piece(gather->medium, list, offset + done, len - done);
		int err = gather_piece(gather, &piece, (uint8_t *)buf + done);

		if (err)
			return err;
		done += piece.len;
	}
	return 0;
}

/* Reads block @index of @piece to its place in the medium's buffer. */
static int read_block(struct medium *medium, const struct piece *piece, size_t index)
{
	const struct block_read read = {
		.lba = piece->lba + index,
		.nr_blocks = 1,
		.buf = medium->buf + (index << medium->block_shift),
	};

	return medium->ops->read(medium, &read, 1);
}

/* Fills the medium's buffer with @buf, and with the existing bytes of any partial blocks. */
static int merge_piece(struct medium *medium, const struct piece *piece, const void *buf)
{
	size_t last = piece->nr_blocks - 1, size = piece->nr_blocks << medium->block_shift;
	int err = 0;

	if (piece->skip)
		err = read_block(medium, piece, 0);
	if (!err && piece->skip + piece->len < size && (last || !piece->skip))
		err = read_block(medium, piece, last);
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
