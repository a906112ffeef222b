// SPDX-License-Identifier: MIT
/* Compressed files, Parquet and Megatron's sequences on a real device, against the host. */
#include <endian.h>
#include <kselftest_harness.h>
#include <zlib.h>
#include <zstd.h>

#include "corpus_kit.h"

/* The harness ends its macros with a semicolon.  NOLINTBEGIN(bugprone-suspicious-semicolon) */

#define ODD_LINES	"\n{\"text\":\"\"}\n{\"text\":[\"a\",\"\",\"b c\"]}\n{\"text\":[]}\n{\"text\":1}\n"
/* This is not a multiple of a line's length, so members end anywhere. */
#define MEMBER_LEN	5001

static const struct bpe_corpus_options megatron = {
	.format = BPE_CORPUS_MEGATRON,
	.flags = BPE_CORPUS_APPEND_EOD | BPE_CORPUS_SKIP_BAD | BPE_NO_BOS,
	.threads = 1,
};

FIXTURE(corpus) {
	uint64_t max_request;
};

/* Short requests give a small file several parts. */
FIXTURE_SETUP(corpus)
{
	REQUIRE(EXTENDED_FORM);
	REQUIRE_ROOT();
	enter_folder();
	self->max_request = set_module_param("max_request", 16 * KIB);
}

FIXTURE_TEARDOWN(corpus)
{
	if (!self->max_request)
		return;
	set_module_param("max_request", self->max_request);
	attach_with_limits(0, 0);
	remove_folder();
}

/* Moves the file "plain" to @path, as many gzip members or zstd frames. */
static void pack(const char *path)
{
	FILE *in = fopen("plain", "r"), *out = fopen(path, "w");
	char text[MEMBER_LEN], frame[2 * MEMBER_LEN];
	size_t len;

	must(in && out);
	while ((len = fread(text, 1, sizeof(text), in))) {
		gzFile member;

		if (strstr(path, ".zst")) {
			len = ZSTD_compress(frame, sizeof(frame), text, len, 1);
			must(!ZSTD_isError(len) && fwrite(frame, len, 1, out) == 1);
			continue;
		}
		member = gzdopen(dup(fileno(out)), "w1");
		must(gzfwrite(text, len, 1, member) == 1 && gzclose(member) == Z_OK);
	}
	must(!fclose(in) && !fclose(out) && !unlink("plain"));
}

static void write_packed(const char *path, unsigned int nr_lines)
{
	append("plain", BOM, JSON_LINE, nr_lines / 2);
	append("plain", ODD_LINES, JSON_LINE, nr_lines / 2);
	append("plain", "{\"text\":\"no final newline\"}", "", 0);
	pack(path);
}

/* Makes one of the files of write_tables.py the only input. */
static void use_table(const char *name)
{
	char path[PATH_MAX], data[256 * KIB];
	ssize_t len;
	int fd;

	must(!nftw("in", remove_entry, 8, FTW_DEPTH | FTW_PHYS) && !mkdir("in", 0700));
	snprintf(path, sizeof(path), "%s/selftests/device/tables/%s", getenv("BPE_BUILD"), name);
	fd = open(path, O_RDONLY);
	len = read(fd, data, sizeof(data));
	must(len > 0 && len == stat_of(fd).st_size && !close(fd));
	snprintf(path, sizeof(path), "in/%s", name);
	fd = creat(path, 0600);
	put(fd, data, len, 0);
	close(fd);
}

static bool fails_as_the_host(struct bpe_corpus_options options)
{
	char message[1024];
	int err;

	options.flags |= BPE_CORPUS_OVERWRITE;
	err = corpus(options, BPE_BACKEND_HOST);
	snprintf(message, sizeof(message), "%s", bpe_error_message());
	return err == -EBADMSG && corpus(options, BPE_BACKEND_DEVICE) == err &&
	       !strcmp(message, bpe_error_message());
}

TEST_F(corpus, gzip_and_zstd_equal_the_hosts)
{
	struct bpe_corpus_options llmc = {
		.format = BPE_CORPUS_LLMC, .file_tokens = 4000, .nr_shards = 2,
		.flags = BPE_CORPUS_SKIP_BAD | BPE_CORPUS_DOCUMENTS | BPE_SPECIAL,
	};
	uint64_t before = le64toh(device_counters().text_bytes);

	write_packed("in/a.jsonl.gz", 300);
	write_packed("in/b.jsonl.zst", 100);
	append("plain", BOM, "", 0);
	pack("in/c.jsonl.gz");
	ASSERT_CORPUS(megatron, DEVICE);
	EXPECT_EQ(0, status.host_bytes);
	EXPECT_EQ(2, status.skipped);
	EXPECT_EQ(status.input_total, status.input_done);
	EXPECT_EQ(status.text_bytes, le64toh(device_counters().text_bytes) - before);
	ASSERT_TRUE(host_agrees(megatron));

	ASSERT_CORPUS(llmc, DEVICE);
	EXPECT_EQ(0, status.host_bytes);
	EXPECT_TRUE(host_agrees(llmc));
}

TEST_F(corpus, separators_in_a_compressed_file)
{
	struct bpe_corpus_options options = {
		.format = BPE_CORPUS_RAW, .separator = "\n\n", .separator_len = 2,
	};

	append("plain", BOM, PARAGRAPH "\n", 500);
	pack("in/a.txt.zst");
	ASSERT_CORPUS(options, DEVICE);
	EXPECT_EQ(0, status.host_bytes);
	EXPECT_TRUE(host_agrees(options));
}

TEST_F(corpus, errors_are_the_hosts)
{
	static const char *const paths[] = { "in/a.jsonl.gz", "in/a.jsonl.zst" };

	for (size_t i = 0; i < 2; i++) {
		int fd;

		write_packed(paths[i], 400);
		EXPECT_TRUE(fails_as_the_host((struct bpe_corpus_options){ .format = BPE_CORPUS_RAW }));
		fd = open(paths[i], O_RDWR);
		put(fd, "damage", 6, stat_of(fd).st_size);
		EXPECT_TRUE(fails_as_the_host(megatron));
		ASSERT_EQ(0, ftruncate(fd, stat_of(fd).st_size - 20));
		EXPECT_TRUE(fails_as_the_host(megatron));
		EXPECT_NE(NULL, strstr(bpe_error_message(), "truncated"));
		must(!close(fd) && !unlink(paths[i]));
	}
}

TEST_F(corpus, each_back_end_finishes_the_others_compressed_file)
{
	struct bpe_corpus_options options = megatron;

	write_packed("in/a.jsonl.gz", 1600);
	set_module_param("max_request", 64 * KIB);
	options.flags |= BPE_CORPUS_RESUME;
	options.prefix = "out";
	for (int device_first = 0; device_first < 2; device_first++) {
		/* With this many threads the host's parts are short. */
		options.threads = device_first ? 1 : 64;
		options.progress = stop_once_begun;
		ASSERT_EQ(-EINTR, corpus(options, device_first ? BPE_BACKEND_DEVICE :
								 BPE_BACKEND_HOST));
		options.progress = NULL;
		options.threads = 1;
		ASSERT_EQ(0, corpus(options, device_first ? BPE_BACKEND_HOST : BPE_BACKEND_DEVICE));
		EXPECT_LT(0, status.input_resumed);
		EXPECT_LT(0, device_first ? status.host_bytes : status.device_bytes);
		ASSERT_TRUE(host_agrees(megatron));
	}
}

/* The host reads the same rows as JSON lines, since a guest is slow to load Arrow. */
TEST_F(corpus, parquet_equals_the_same_rows_as_json_lines)
{
	use_table("strings.parquet");
	ASSERT_CORPUS(megatron, DEVICE);
	EXPECT_EQ(0, status.host_bytes);
	EXPECT_EQ(1, status.skipped);
	use_table("strings.jsonl");
	ASSERT_TRUE(host_agrees(megatron));

	use_table("lists.parquet");
	ASSERT_CORPUS(megatron, DEVICE);
	use_table("lists.jsonl");
	EXPECT_TRUE(host_agrees(megatron));
}

TEST_F(corpus, parquet_in_shards_resumed_and_damaged)
{
	struct bpe_corpus_options options = megatron;
	int fd;

	use_table("strings.parquet");
	options.flags |= BPE_CORPUS_DOCUMENTS;
	options.shard = 1;
	options.nr_shards = 3;
	ASSERT_CORPUS(options, DEVICE);
	EXPECT_GT(600, status.documents);
	ASSERT_TRUE(host_agrees(options));

	/* The null stops the device after some parts. */
	options = megatron;
	options.flags &= ~BPE_CORPUS_SKIP_BAD;
	EXPECT_TRUE(fails_as_the_host(options));
	options.flags |= BPE_CORPUS_SKIP_BAD | BPE_CORPUS_RESUME;
	options.prefix = "out";
	ASSERT_CORPUS(options, HOST);
	EXPECT_LT(0, status.input_resumed);
	options.flags ^= BPE_CORPUS_RESUME | BPE_CORPUS_OVERWRITE;
	ASSERT_TRUE(host_agrees(options));

	options = (struct bpe_corpus_options){ .format = BPE_CORPUS_RAW, .field = "absent" };
	EXPECT_TRUE(fails_as_the_host(options));
	options.field = NULL;
	fd = open("in/strings.parquet", O_RDWR);
	ASSERT_EQ(0, ftruncate(fd, stat_of(fd).st_size - 1));
	EXPECT_TRUE(fails_as_the_host(options));
	close(fd);
}

TEST_F(corpus, the_host_decodes_for_an_older_device)
{
	struct bpe_corpus_options options = megatron;
	int fd;

	/* Zeros after the members make the file large enough for the device. */
	write_packed("in/a.jsonl.gz", 100);
	fd = open("in/a.jsonl.gz", O_RDWR);
	fill(fd, 0, 64 * KIB, stat_of(fd).st_size);
	close(fd);
	ASSERT_CORPUS(options, AUTO);
	EXPECT_EQ(0, status.host_bytes);

	attach_as(0, 0, BPE_NVME_FEAT_STREAMS);
	options.flags |= BPE_CORPUS_OVERWRITE;
	EXPECT_EQ(-EOPNOTSUPP, corpus(options, BPE_BACKEND_DEVICE));
	ASSERT_CORPUS(options, AUTO);
	EXPECT_EQ(BPE_REASON_NO_FEATURE, status.reason);
	EXPECT_TRUE(host_agrees(options));
}

TEST_F(corpus, without_sequences_the_host_does_only_the_parts_that_have_them)
{
	append("in/a.jsonl", BOM "{\"text\":\"\"}\n", JSON_LINE, 600);
	append("in/a.jsonl", "{\"text\":[\"a\",\"b\"]}\n", JSON_LINE, 10);
	attach_as(0, 0, BPE_NVME_FEAT_SEQUENCES);
	ASSERT_CORPUS(megatron, DEVICE);
	EXPECT_EQ(16 * KIB, status.device_bytes);
	EXPECT_EQ(0, status.skipped);
	EXPECT_TRUE(host_agrees(megatron));
}

int main(int argc, char **argv)
{
	open_context();
	return test_harness_run(argc, argv);
}

/* NOLINTEND(bugprone-suspicious-semicolon) */
