// SPDX-License-Identifier: MIT
/* bpe_corpus() on a real device, with the host back end as the reference. */
#include <kselftest_harness.h>

#include "corpus_kit.h"

/* The harness ends its macros with a semicolon.  NOLINTBEGIN(bugprone-suspicious-semicolon) */

FIXTURE(corpus) {
	uint64_t max_request;
};

/* Short requests give a small file several parts. */
FIXTURE_SETUP(corpus)
{
	REQUIRE(EXTENDED_FORM);
	REQUIRE_ROOT();
	enter_folder();
	self->max_request = set_module_param("max_request", 32 * KIB);
}

FIXTURE_TEARDOWN(corpus)
{
	if (self->max_request)
		set_module_param("max_request", self->max_request);
	remove_folder();
}

TEST_F(corpus, every_format_equals_the_hosts)
{
	struct bpe_corpus_options options = { .file_tokens = 20000 };

	append("in/a.jsonl", BOM "\n{\"text\":\"\"}\n", JSON_LINE, 600);
	append("in/a.jsonl", "{\"text\":\"no final newline\"}", "", 0);
	append("in/b.txt", BOM, PARAGRAPH, 700);
	append("in/c.txt", BOM, "", 0);
	for (options.format = BPE_CORPUS_MEGATRON; options.format <= BPE_CORPUS_NPY;
	     options.format++) {
		options.flags = options.format == BPE_CORPUS_NPY ? BPE_NO_BOS | BPE_STRICT : 0;
		if (options.format != BPE_CORPUS_NPY)
			options.flags |= BPE_CORPUS_DOCUMENTS;
		if (options.format == BPE_CORPUS_RAW)
			options.flags |= BPE_CORPUS_SHUFFLE;
		ASSERT_CORPUS(options, DEVICE);
		EXPECT_EQ(603, status.documents);
		EXPECT_EQ(0, status.host_bytes);
		ASSERT_TRUE(host_agrees(options));
	}
}

TEST_F(corpus, separators_and_shards_equal_the_hosts)
{
	struct bpe_corpus_options options = {
		.format = BPE_CORPUS_MEGATRON, .flags = BPE_CORPUS_APPEND_EOD,
		.separator = "\n\n", .separator_len = 2, .nr_shards = 2,
	};
	uint64_t documents = 0;

	append("in/a.txt", BOM, PARAGRAPH, 200);
	append("in/a.txt", "A record longer than a part:", " %1$u", 15000);
	append("in/a.txt", "\r\n\r\n", PARAGRAPH, 200);
	for (; options.shard < options.nr_shards; options.shard++) {
		ASSERT_CORPUS(options, DEVICE);
		documents += status.documents;
		ASSERT_TRUE(host_agrees(options));
	}
	EXPECT_EQ(401, documents);
}

TEST_F(corpus, a_bad_line_stops_it_until_skipped)
{
	struct bpe_corpus_options options = { .format = BPE_CORPUS_RAW };

	append("in/a.jsonl", "\n", JSON_LINE, 700);
	append("in/a.jsonl", "{\"text\":7}\n", JSON_LINE, 10);
	ASSERT_EQ(-EBADMSG, corpus(options, BPE_BACKEND_DEVICE));
	EXPECT_STREQ("in/a.jsonl:702: the field \"text\" is not a string", bpe_error_message());

	options.flags = BPE_CORPUS_SKIP_BAD | BPE_CORPUS_RESUME;
	ASSERT_CORPUS(options, DEVICE);
	EXPECT_LT(0, status.input_resumed);
	EXPECT_EQ(1, status.skipped);
	EXPECT_TRUE(host_agrees(options));
}

TEST_F(corpus, the_host_does_what_the_device_cannot)
{
	struct bpe_corpus_options options = { .format = BPE_CORPUS_LLMC };

	append("in/a.txt", "short", "", 0);
	/* The device gets as far as the hole, in the middle of a document. */
	append("in/b.txt", "", PARAGRAPH, 1500);
	ASSERT_EQ(0, truncate("in/b.txt", 96 * KIB));
	ASSERT_EQ(-ENODATA, corpus(options, BPE_BACKEND_DEVICE));
	EXPECT_EQ(BPE_REASON_HOLE, status.reason);
	EXPECT_NE(NULL, strstr(bpe_error_message(), "in/b.txt: "));

	options.flags = BPE_CORPUS_OVERWRITE;
	ASSERT_CORPUS(options, AUTO);
	EXPECT_LT(0, status.host_bytes);
	EXPECT_NE(NULL, strstr(status.why, "hole"));
	EXPECT_TRUE(host_agrees(options));
}

/* The device would tokenize this stretch, and the output would depend on the back end. */
TEST_F(corpus, a_low_limit_on_text_without_a_cut_keeps_to_the_host)
{
	struct bpe_corpus_options options = {
		.format = BPE_CORPUS_MEGATRON, .flags = BPE_CORPUS_SKIP_BAD, .max_uncut = MIB,
	};

	append("in/a.txt", "", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", 40000);
	append("in/b.txt", "short", "", 0);
	EXPECT_EQ(-EOPNOTSUPP, corpus(options, BPE_BACKEND_DEVICE));
	ASSERT_CORPUS(options, AUTO);
	EXPECT_EQ(0, status.device_bytes);
	EXPECT_EQ(1, status.skipped);
	EXPECT_EQ(1, status.documents);
	EXPECT_TRUE(host_agrees(options));
}

TEST_F(corpus, the_host_finishes_the_devices_document)
{
	struct bpe_corpus_options options = {
		.format = BPE_CORPUS_LLMC, .flags = BPE_CORPUS_RESUME, .prefix = "out",
		.progress = stop_once_begun,
	};

	append("in/a.txt", BOM, PARAGRAPH, 1500);
	ASSERT_EQ(-EINTR, corpus(options, BPE_BACKEND_DEVICE));
	options.progress = NULL;
	options.flags |= BPE_STRICT;
	EXPECT_EQ(-ESTALE, corpus(options, BPE_BACKEND_HOST));
	options.flags &= ~BPE_STRICT;
	ASSERT_CORPUS(options, HOST);
	EXPECT_LT(0, status.input_resumed);
	EXPECT_LT(0, status.host_bytes);
	EXPECT_TRUE(host_agrees(options));
}

TEST_F(corpus, the_device_finishes_the_hosts_document)
{
	/* With this many threads the parts are short. */
	struct bpe_corpus_options options = {
		.format = BPE_CORPUS_MEGATRON, .flags = BPE_CORPUS_RESUME, .prefix = "out",
		.progress = stop_once_begun, .threads = 64,
	};

	append("in/a.txt", BOM, PARAGRAPH, 1500);
	ASSERT_EQ(-EINTR, corpus(options, BPE_BACKEND_HOST));
	options.progress = NULL;
	ASSERT_CORPUS(options, DEVICE);
	EXPECT_LT(0, status.input_resumed);
	EXPECT_LT(0, status.device_bytes);
	EXPECT_TRUE(host_agrees(options));
}

TEST_F(corpus, text_and_ids_stay_on_the_device)
{
	struct bpe_corpus_options options = { .format = BPE_CORPUS_RAW };
	struct bpe_nvme_counters before, after;
	uint64_t moved;
	int fd;

	set_module_param("max_request", self->max_request);
	append("in/a.jsonl", "", "{\"text\":\"%1$04000u\"}\n", 500);
	fd = open("in/a.jsonl", O_RDWR);
	uncache(fd);
	ASSERT_EQ(0, syncfs(fd));
	before = device_counters();
	ASSERT_CORPUS(options, AUTO);
	after = device_counters();
	EXPECT_EQ(0, status.host_bytes);
	/* The text is tokenized once. */
	EXPECT_GT(status.text_bytes * 11 / 10, after.text_bytes - before.text_bytes);
	EXPECT_GT(128 * KIB, after.read_bytes - before.read_bytes);

	/* link_bytes leaves out the journal, and metadata that is written in the background. */
	moved = after.read_bytes - before.read_bytes + after.write_bytes - before.write_bytes;
	EXPECT_GT(moved + 256 * KIB, status.link_bytes);
	EXPECT_LT(moved, status.link_bytes + 512 * KIB);
	close(fd);
}

int main(int argc, char **argv)
{
	open_context();
	return test_harness_run(argc, argv);
}

/* NOLINTEND(bugprone-suspicious-semicolon) */
