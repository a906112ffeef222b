// SPDX-License-Identifier: MIT
/*
 * A host that knows only the base form, on libnvme and without the module.  It
 * names only blocks of a file that it made, and never lets the page cache see them.
 */
#include <endian.h>
#include <fcntl.h>
#include <libnvme.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <bpe/bpe.h>
#include <linux/bpe_nvme.h>

#include "kselftest_harness.h"

#define PAGE		4096
#define NR_PAGES	33	/* the text, and 128 KiB for the result */
#define OLD_BYTE	0xa5
#define STATUS_MASK	0x7ff

static const char text[] = "Hello, world! Grüße, 世界. It's 2026.<|endoftext|>\n";

FIXTURE(base) {
	int dev, file;
	__u32 nsid, page_blocks;
	__u64 lba[NR_PAGES], nr_blocks;
	uint8_t *buf;
	bool extended;
	struct nvme_passthru_cmd cmd;
	__le64 lists[2 * (2 + NR_PAGES)];
};

static const char *env_or(const char *name, const char *fallback)
{
	const char *value = getenv(name);

	return value ? value : fallback;
}

/* Where the file system starts on @disk in bytes, or -1 if it is on another disk. */
static long long partition_start(dev_t fs, dev_t disk)
{
	char path[96], want[32], line[32] = "";
	const char *names[] = { "../dev", "start" };

	if (fs == disk)
		return 0;
	snprintf(want, sizeof(want), "%u:%u\n", major(disk), minor(disk));
	for (int i = 0; i < 2; i++) {
		FILE *file;
		bool ok;

		snprintf(path, sizeof(path), "/sys/dev/block/%u:%u/%s", major(fs), minor(fs),
			 names[i]);
		file = fopen(path, "r");
		if (!file)
			return -1;
		ok = fgets(line, sizeof(line), file);
		fclose(file);
		if (!ok || (!i && strcmp(line, want)))
			return -1;
	}
	return strtoll(line, NULL, 10) * 512;
}

/* The byte offset in the file system of a page that is plainly written, or -1. */
static long long locate_page(int fd, __u64 offset)
{
	struct fiemap *map = calloc(1, sizeof(*map) + sizeof(map->fm_extents[0]));
	const struct fiemap_extent *found;
	long long at = -1;

	if (!map)
		return -1;
	*map = (struct fiemap){ .fm_start = offset, .fm_length = PAGE, .fm_extent_count = 1 };
	found = map->fm_extents;
	if (!ioctl(fd, FS_IOC_FIEMAP, map) && map->fm_mapped_extents == 1 &&
	    !(found->fe_flags & ~FIEMAP_EXTENT_LAST) && found->fe_logical <= offset &&
	    found->fe_logical + found->fe_length >= offset + PAGE)
		at = found->fe_physical + offset - found->fe_logical;
	free(map);
	return at;
}

FIXTURE_SETUP(base)
{
	struct nvme_id_ctrl ctrl;
	struct stat dev, file;
	long long start;
	int block_size;

	if (!getenv("BPE_TEST_DIR") || !getenv("BPE_VOCAB"))
		SKIP(return, "needs BPE_TEST_DIR and BPE_VOCAB");
	self->dev = open(env_or("BPE_TEST_DEV", "/dev/nvme0n1"), O_RDONLY);
	self->file = open(env_or("BPE_TEST_DIR", "."), O_TMPFILE | O_RDWR | O_DIRECT, 0600);
	ASSERT_TRUE(self->dev >= 0 && self->file >= 0);
	/* To any other device the opcode may mean anything. */
	ASSERT_EQ(0, nvme_identify_ctrl(self->dev, &ctrl));
	ASSERT_EQ(0, strncmp(ctrl.mn, "bpe-target ", 11));
	self->extended = !memcmp(ctrl.vs, BPE_NVME_ID_MAGIC, 8);

	ASSERT_EQ(0, nvme_get_nsid(self->dev, &self->nsid));
	ASSERT_EQ(0, ioctl(self->dev, BLKSSZGET, &block_size));
	ASSERT_EQ(0, ioctl(self->dev, BLKGETSIZE64, &self->nr_blocks));
	self->nr_blocks /= block_size;
	self->page_blocks = PAGE / block_size;
	ASSERT_EQ(0, fstat(self->dev, &dev) || fstat(self->file, &file));
	start = partition_start(file.st_dev, dev.st_rdev);
	ASSERT_GE(start, 0);

	ASSERT_EQ(0, posix_memalign((void **)&self->buf, PAGE, NR_PAGES * PAGE));
	memset(self->buf, OLD_BYTE, NR_PAGES * PAGE);
	memcpy(self->buf, text, sizeof(text));
	ASSERT_EQ(NR_PAGES * PAGE, pwrite(self->file, self->buf, NR_PAGES * PAGE, 0));
	ASSERT_EQ(0, fsync(self->file));
	for (int i = 0; i < NR_PAGES; i++) {
		long long at = locate_page(self->file, i * PAGE);

		ASSERT_GE(at, 0) {
			TH_LOG("page %d is not a plain written extent", i);
		}
		self->lba[i] = (start + at) / block_size;
	}
}

FIXTURE_TEARDOWN(base)
{
	free(self->buf);
	close(self->file);
	close(self->dev);
}

/* Page 0 is the input, and the @nr_out pages after it are the output, an extent each. */
static void prepare(FIXTURE_DATA(base) *self, __u32 nr_out)
{
	__le64 *word = self->lists;

	for (__u32 page = 0; page <= nr_out; page++) {
		if (page < 2) {
			*word++ = htole64(page ? nr_out : 1);
			*word++ = htole64((page ? nr_out : 1) * self->page_blocks);
		}
		*word++ = htole64(self->lba[page]);
		*word++ = htole64(self->page_blocks);
	}
	self->cmd = (struct nvme_passthru_cmd){
		.opcode = 0xd5, .nsid = self->nsid,
		.addr = (uintptr_t)self->lists, .data_len = (word - self->lists) * sizeof(*word),
		.cdw10 = 0, .cdw11 = 32, .cdw12 = 1, .cdw13 = nr_out,
		.cdw14 = self->page_blocks, .cdw15 = nr_out * self->page_blocks,
	};
}

/* Returns the status, and leaves the file's contents in the buffer. */
static int submit(FIXTURE_DATA(base) *self)
{
	int status = nvme_submit_io_passthru(self->dev, &self->cmd, NULL);

	if (status < 0 || pread(self->file, self->buf, NR_PAGES * PAGE, 0) != NR_PAGES * PAGE)
		return -1;
	return status & STATUS_MASK;
}

static bool filled_with(const uint8_t *bytes, size_t len, uint8_t value)
{
	return bytes[0] == value && !memcmp(bytes, bytes + 1, len - 1);
}

TEST_F(base, gives_the_hosts_ids)
{
	const __le32 *result = (const __le32 *)(self->buf + PAGE);
	const struct bpe_options options = {
		.size = sizeof(options), .vocab = getenv("BPE_VOCAB"),
	};
	const struct bpe_encode_options how = {
		.size = sizeof(how), .flags = BPE_SPECIAL, .backend = BPE_BACKEND_HOST,
	};
	struct bpe_result host = { .size = sizeof(host) };
	struct bpe_context *ctx;
	uint32_t *ids;
	size_t size;

	prepare(self, NR_PAGES - 2);
	ASSERT_EQ(0, submit(self));
	EXPECT_EQ(0, self->cmd.result);
	ASSERT_EQ(0, bpe_open(&options, &ctx));
	ASSERT_EQ(0, bpe_encode(ctx, text, strlen(text), &how, &ids, &host));
	ASSERT_EQ(host.nr_tokens, le32toh(result[0]));
	for (size_t i = 0; i < host.nr_tokens; i++)
		EXPECT_EQ(ids[i], le32toh(result[1 + i]));
	bpe_free(ids);
	bpe_close(ctx);

	size = (1 + host.nr_tokens) * sizeof(*result);
	EXPECT_TRUE(filled_with(self->buf + PAGE + size, (NR_PAGES - 2) * PAGE - size, 0));
	EXPECT_TRUE(filled_with(self->buf + (NR_PAGES - 1) * PAGE, PAGE, OLD_BYTE));
	EXPECT_STREQ(text, (char *)self->buf);
}

TEST_F(base, every_field_is_checked)
{
	__u32 *dwords[] = {
		&self->cmd.cdw2, &self->cmd.cdw3, &self->cmd.cdw10, &self->cmd.cdw11,
		&self->cmd.cdw12, &self->cmd.cdw13, &self->cmd.cdw14, &self->cmd.cdw15,
	};
	const int list_heads[] = { 0, 1, 4, 5 };

	/* A base-only device ignores or misreads the first three. */
	for (size_t i = self->extended ? 0 : 3; i < ARRAY_SIZE(dwords); i++) {
		prepare(self, 1);
		*dwords[i] += 8;
		EXPECT_EQ(NVME_SC_INVALID_FIELD, submit(self));
	}
	for (size_t i = 0; i < ARRAY_SIZE(list_heads); i++) {
		prepare(self, 1);
		self->lists[list_heads[i]] ^= htole64(2);
		EXPECT_EQ(NVME_SC_INVALID_FIELD, submit(self));
	}
	for (int first_block = 2; first_block <= 6; first_block += 4) {
		prepare(self, 1);
		self->lists[first_block] = htole64(self->nr_blocks);
		EXPECT_EQ(NVME_SC_LBA_RANGE, submit(self));
	}
	EXPECT_TRUE(filled_with(self->buf + PAGE, (NR_PAGES - 1) * PAGE, OLD_BYTE));
}

TEST_F(base, too_small_writes_nothing)
{
	/* Without a NUL the text fills its page, and makes 2,048 ids or more. */
	for (int i = 0; i < PAGE; i++)
		self->buf[i] = "1,"[i % 2];
	ASSERT_EQ(PAGE, pwrite(self->file, self->buf, PAGE, 0));
	prepare(self, 1);
	EXPECT_EQ(self->extended ? BPE_NVME_SC_TOO_SMALL : 0, submit(self));
	EXPECT_TRUE(filled_with(self->buf + PAGE, (NR_PAGES - 1) * PAGE, OLD_BYTE));
}

TEST_HARNESS_MAIN
