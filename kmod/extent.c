// SPDX-License-Identifier: GPL-2.0
/* Mapping ranges of a pinned file to blocks of the namespace. */
#include <linux/bio.h>
#include <linux/gfp.h>

#include "internal.h"

/* Shortens @range to its longest prefix whose state is @least or better. */
int bpe_extent_span(const struct bpe_file *f, struct bpe_range *range,
		    enum bpe_extent_state least, enum bpe_reason *why)
{
	struct bpe_extent ext;
	u64 done;
	int err;

	for (done = 0; done < range->len; done += ext.len) {
		err = bpe_iomap(f, range->pos + done, range->len - done, &ext, why);
		if (err)
			return err;
		if (ext.state < least)
			break;
	}
	range->len = done;
	return 0;
}

/* Maps a range that was found to be @least under the pin.  Fails if it has changed even so. */
static int bpe_extent_pinned(const struct bpe_file *f, loff_t pos, u64 len,
			     enum bpe_extent_state least, struct bpe_extent *ext,
			     enum bpe_reason *why)
{
	int err = bpe_iomap(f, pos, len, ext, why);

	if (err)
		return err;
	return ext->state < least ? bpe_fail(why, BPE_REASON_CHANGED) : 0;
}

static void bpe_list_add(struct bpe_nvme_list *list, u64 first, u64 nr_blocks, bool adjacent)
{
	u64 nr = le64_to_cpu(list->nr_extents);

	if (!adjacent)
		list->extents[nr++].start = cpu_to_le64(first);
	le64_add_cpu(&list->extents[nr - 1].nr_blocks, nr_blocks);
	le64_add_cpu(&list->nr_blocks, nr_blocks);
	list->nr_extents = cpu_to_le64(nr);
}

/**
 * bpe_extent_list() - list the logical blocks that hold a range
 * @f: the file
 * @range: shortened to what *@nr extents cover
 * @least: the state that all of it is known to have
 * @nr: the most extents to use; set to the number used
 * @list: the list to add them to, with zeroed room for *@nr more; or NULL to count them
 * @why: set to the reason for a failure
 *
 * Return: 0 or a negative errno.
 */
int bpe_extent_list(const struct bpe_file *f, struct bpe_range *range,
		    enum bpe_extent_state least, u32 *nr, struct bpe_nvme_list *list,
		    enum bpe_reason *why)
{
	u64 done, next = U64_MAX;
	struct bpe_extent ext;
	u32 used = 0;
	int err;

	for (done = 0; done < range->len; done += ext.len) {
		struct block_device *bdev = f->inode->i_sb->s_bdev;
		unsigned int shift = blksize_bits(bdev_logical_block_size(bdev));
		u64 base = get_start_sect(bdev) << SECTOR_SHIFT;
		u64 first, end;

		if (!IS_ALIGNED(base, 1U << shift))
			return bpe_fail(why, BPE_REASON_KERNEL);
		err = bpe_extent_pinned(f, range->pos + done, range->len - done, least, &ext, why);
		if (err)
			return err;
		first = (base + ext.addr) >> shift;
		end = ((base + ext.addr + ext.len - 1) >> shift) + 1;

		if (first != next) {
			if (used == *nr)
				break;
			used++;
		}
		if (list)
			bpe_list_add(list, first, end - first, first == next);
		next = end;
	}
	range->len = done;
	*nr = used;
	return 0;
}

static int bpe_block_io(struct block_device *bdev, u64 addr, struct page *page, enum req_op op)
{
	struct bio_vec vec;
	struct bio bio;
	int err;

	bio_init(&bio, bdev, &vec, 1, op);
	bio.bi_iter.bi_sector = addr >> SECTOR_SHIFT;
	__bio_add_page(&bio, page, bdev_logical_block_size(bdev), 0);
	err = submit_bio_wait(&bio);
	bio_uninit(&bio);
	return err;
}

/* Reads or writes a few bytes, bypassing the page cache because the pin holds its locks. */
static int bpe_extent_io(const struct bpe_file *f, loff_t pos, void *buf, size_t len, bool write,
			 enum bpe_reason *why)
{
	enum bpe_extent_state least = write ? BPE_EXTENT_OWN : BPE_EXTENT_SHARED;
	struct block_device *bdev = f->inode->i_sb->s_bdev;
	unsigned int size = bdev_logical_block_size(bdev);
	struct bpe_extent ext;
	struct page *page;
	int err = 0;

	page = alloc_pages(GFP_KERNEL, get_order(size));
	if (!page)
		return -ENOMEM;

	while (len && !err) {
		unsigned int skip = pos & (size - 1);
		size_t n = min_t(size_t, len, size - skip);

		err = bpe_extent_pinned(f, pos, n, least, &ext, why) ?:
		      bpe_block_io(bdev, ext.addr - skip, page, REQ_OP_READ);
		if (err)
			break;
		if (write) {
			memcpy(page_address(page) + skip, buf, n);
			err = bpe_block_io(bdev, ext.addr - skip, page, REQ_OP_WRITE);
		} else {
			memcpy(buf, page_address(page) + skip, n);
		}
		pos += n;
		buf += n;
		len -= n;
	}

	__free_pages(page, get_order(size));
	return err;
}

int bpe_extent_read(const struct bpe_file *f, loff_t pos, void *buf, size_t len,
		    enum bpe_reason *why)
{
	return bpe_extent_io(f, pos, buf, len, false, why);
}

/* The caller must have called bpe_pin_write() for the range. */
int bpe_extent_write(const struct bpe_file *f, loff_t pos, void *buf, size_t len,
		     enum bpe_reason *why)
{
	return bpe_extent_io(f, pos, buf, len, true, why);
}
