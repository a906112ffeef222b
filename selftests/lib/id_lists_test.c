// SPDX-License-Identifier: MIT
/* bpe_corpus() with a stream whose rows are lists of ids, in each layout that Arrow has. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include <bpe/corpus.h>

#include "kselftest_harness.h"
#include "tokenizer/arrow_abi.h"

/* The harness ends its macros with a semicolon.  NOLINTBEGIN(bugprone-suspicious-semicolon) */

/* $BPE_VOCAB is GPT-2's. */
#define EOD	50256

/* Every column has four rows, of which the batch leaves out the first. */
struct column {
	const char *list;
	const char *item;
	const uint8_t *valid;
	const void *offsets;
	const void *values;
};

FIXTURE(lists)
{
	struct ArrowArrayStream stream;
	struct ArrowSchema types[2], item_types[2], *type_of[2], *item_type_of[2];
	struct ArrowArray arrays[2], items[2], *array_of[2], *items_of[2];
	const void *buffers[2][2], *item_buffers[2][2];
	bool given;

	struct bpe_context *ctx;
	struct bpe_corpus_options options;
	char folder[32], prefix[48];
};

static void release_schema(struct ArrowSchema *schema)
{
	schema->release = NULL;
}

static void release_array(struct ArrowArray *array)
{
	array->release = NULL;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema)
{
	FIXTURE_DATA(lists) *self = stream->private_data;

	*schema = (struct ArrowSchema){
		.format = "+s", .n_children = 2, .children = self->type_of,
		.release = release_schema,
	};
	return 0;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *array)
{
	FIXTURE_DATA(lists) *self = stream->private_data;

	*array = (struct ArrowArray){
		.length = 3, .offset = 1, .n_children = 2, .children = self->array_of,
		.release = self->given ? NULL : release_array,
	};
	self->given = true;
	return 0;
}

/* Each array of items starts at its second value. */
static int run(FIXTURE_DATA(lists) *self, struct column ids, struct column mask)
{
	for (int i = 0; i < 2; i++) {
		const struct column *column = i ? &mask : &ids;

		self->item_types[i] = (struct ArrowSchema){ .format = column->item };
		self->item_type_of[i] = &self->item_types[i];
		self->types[i] = (struct ArrowSchema){
			.format = column->list, .name = i ? "mask" : "ids",
			.n_children = 1, .children = &self->item_type_of[i],
		};
		self->type_of[i] = &self->types[i];
		self->item_buffers[i][1] = column->values;
		self->items[i] = (struct ArrowArray){
			.offset = 1, .buffers = self->item_buffers[i],
		};
		self->items_of[i] = &self->items[i];
		self->buffers[i][0] = column->valid;
		self->buffers[i][1] = column->offsets;
		self->arrays[i] = (struct ArrowArray){
			.length = 4, .null_count = -1, .buffers = self->buffers[i],
			.n_children = 1, .children = &self->items_of[i],
		};
		self->array_of[i] = &self->arrays[i];
	}
	self->given = false;
	return bpe_corpus(self->ctx, &self->options, NULL);
}

/* Removes the file. */
static bool file_is(const char *prefix, const char *ending, const void *expected, size_t len)
{
	char path[96], data[64];
	size_t got;
	FILE *file;

	snprintf(path, sizeof(path), "%s%s", prefix, ending);
	file = fopen(path, "rb");
	if (!file)
		return false;
	got = fread(data, 1, sizeof(data), file);
	fclose(file);
	unlink(path);
	return got == len && !memcmp(data, expected, len);
}

FIXTURE_SETUP(lists)
{
	struct bpe_options options = { .size = sizeof(options), .vocab = getenv("BPE_VOCAB") };

	ASSERT_EQ(0, bpe_open(&options, &self->ctx));
	snprintf(self->folder, sizeof(self->folder), "/tmp/bpe-lists-XXXXXX");
	ASSERT_NE(NULL, mkdtemp(self->folder));
	snprintf(self->prefix, sizeof(self->prefix), "%s/out", self->folder);
	self->stream = (struct ArrowArrayStream){
		.get_schema = get_schema, .get_next = get_next, .private_data = self,
	};
	self->options = (struct bpe_corpus_options){
		.size = sizeof(self->options), .prefix = self->prefix, .format = BPE_CORPUS_RAW,
		.flags = BPE_CORPUS_IDS, .stream = &self->stream, .field = "ids",
		.mask_field = "mask",
	};
}

FIXTURE_TEARDOWN(lists)
{
	bpe_close(self->ctx);
	EXPECT_EQ(0, rmdir(self->folder));
}

static const int32_t offsets[] = { 0, 1, 3, 3, 4 };
static const int64_t wide_offsets[] = { 0, 1, 3, 3, 4 };
static const struct column bits = { "+l", "b", NULL, offsets, "\x18" };

TEST_F(lists, offsets_and_widths)
{
	const struct column ids = { "+L", "l", NULL, wide_offsets, (int64_t[]){ -1, -1, 7, 8, 9 } };
	const uint16_t expected[] = { 7, 8, EOD, EOD, 9, EOD };

	ASSERT_EQ(0, run(self, ids, bits));
	EXPECT_TRUE(file_is(self->prefix, ".bin", expected, sizeof(expected)));
	EXPECT_TRUE(file_is(self->prefix, ".loss_mask", "\0\1\0\0\1\0", 6));
}

TEST_F(lists, fixed_length)
{
	const struct column ids = { "+w:1", "S", NULL, NULL, (uint16_t[]){ 0, 0, 40000, 8, 9 } };
	const struct column mask = { "+w:1", "c", NULL, NULL, "\2\2\1\0\1" };
	const uint16_t expected[] = { 40000, EOD, 8, EOD, 9, EOD };

	ASSERT_EQ(0, run(self, ids, mask));
	EXPECT_TRUE(file_is(self->prefix, ".bin", expected, sizeof(expected)));
	EXPECT_TRUE(file_is(self->prefix, ".loss_mask", "\1\0\0\0\1\0", 6));
}

TEST_F(lists, bad_rows)
{
	const int32_t good[] = { 0, 0, 7, 8, 9 };
	const struct {
		struct column ids;
		const char *message;
	} cases[] = {
		{ { "+l", "i", NULL, offsets, (int32_t[]){ 0, 0, 7, EOD + 1, 9 } },
		  "row 0: item 1" },
		{ { "+l", "s", NULL, offsets, (int16_t[]){ 0, 0, 7, 8, -32768 } },
		  "row 2: item 0" },
		{ { "+l", "i", (const uint8_t *)"\x0b", offsets, good }, "row 1: the column" },
		{ { "+w:1", "i", NULL, NULL, good }, "the mask has 2" },
		{ { "+l", "f", NULL, offsets, good }, "lists of integers" },
	};
	const uint16_t expected[] = { EOD, 9, EOD };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		EXPECT_EQ(-EBADMSG, run(self, cases[i].ids, bits));
		EXPECT_NE(NULL, strstr(bpe_error_message(), cases[i].message));
	}
	self->options.flags |= BPE_CORPUS_SKIP_BAD;
	ASSERT_EQ(0, run(self, cases[0].ids, bits));
	EXPECT_TRUE(file_is(self->prefix, ".bin", expected, sizeof(expected)));
	EXPECT_TRUE(file_is(self->prefix, ".loss_mask", "\0\1\0", 3));
}

/* NOLINTEND(bugprone-suspicious-semicolon) */

TEST_HARNESS_MAIN
