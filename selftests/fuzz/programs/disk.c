// SPDX-License-Identifier: MIT
#include <errno.h>

#include "disk.h"
#include "fuzz.h"

#define to_disk(m)	container_of(m, struct disk, medium)

static bool covers(const struct extent *extent, uint64_t lba, size_t nr_blocks)
{
	return lba >= extent->lba && (u128)lba + nr_blocks <= extent->lba + extent->nr_blocks;
}

static bool listed(const struct extent_list *list, uint64_t lba, size_t nr_blocks)
{
	for (size_t i = 0; i < list->nr; i++)
		if (covers(&list->extents[i], lba, nr_blocks))
			return true;
	return false;
}

static int next_status(struct disk *disk)
{
	return disk->fail_at && ++disk->nr_calls >= disk->fail_at ? -EIO : 0;
}

/* Output is read only to change a part of a block, which needs the lock. */
static int disk_read(struct medium *medium, const struct block_read *reads, size_t nr)
{
	unsigned int shift = medium->block_shift;
	struct disk *disk = to_disk(medium);
	int err = next_status(disk);

	REQUIRE(nr && nr <= MAX_PARALLEL_READS);
	for (const struct block_read *r = reads; r < reads + nr; r++) {
		REQUIRE(r->nr_blocks && !((uintptr_t)r->buf % (1U << shift)));
		REQUIRE(listed(&disk->job->in, r->lba, r->nr_blocks) ||
			covers(&disk->locked, r->lba, r->nr_blocks));
		if (!err)
			memcpy(r->buf, disk->bytes + (r->lba << shift), r->nr_blocks << shift);
	}
	return err;
}

static int disk_write(struct medium *medium, uint64_t lba, size_t nr_blocks, const void *buf)
{
	struct disk *disk = to_disk(medium);
	int err = next_status(disk);

	REQUIRE(nr_blocks && listed(&disk->job->out, lba, nr_blocks));
	REQUIRE(covers(&disk->locked, lba, nr_blocks) && disk->checked);
	if (!err)
		memcpy(disk->bytes + (lba << medium->block_shift), buf,
		       nr_blocks << medium->block_shift);
	return err;
}

static void disk_lock(struct medium *medium, uint64_t lba, size_t nr_blocks)
{
	struct disk *disk = to_disk(medium);

	REQUIRE(!disk->locked.nr_blocks && listed(&disk->job->out, lba, nr_blocks));
	disk->locked = (struct extent){ .lba = lba, .nr_blocks = nr_blocks };
	disk->checked = false;
}

static void disk_unlock(struct medium *medium)
{
	struct disk *disk = to_disk(medium);

	REQUIRE(disk->locked.nr_blocks);
	disk->locked.nr_blocks = 0;
}

static int disk_check(struct medium *medium)
{
	struct disk *disk = to_disk(medium);
	int err = next_status(disk);

	disk->checked = !err;
	return err;
}

const struct medium_ops disk_ops = {
	.read = disk_read,
	.write = disk_write,
	.lock = disk_lock,
	.unlock = disk_unlock,
	.check = disk_check,
};

uint8_t *disk_gather(const struct disk *disk, const struct extent_list *list)
{
	unsigned int shift = disk->medium.block_shift;
	uint8_t *bytes = calloc((list->nr_blocks << shift) + 1, 1), *to = bytes;

	REQUIRE(bytes);
	for (size_t i = 0; i < list->nr; i++)
		to = mempcpy(to, disk->bytes + (list->extents[i].lba << shift),
			     list->extents[i].nr_blocks << shift);
	return bytes;
}
