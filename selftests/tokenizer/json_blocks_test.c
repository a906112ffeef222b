// SPDX-License-Identifier: MIT
/* JSON strings in blocks, with each instruction set.  A character at a time is the reference. */
#include "tokenizer/records/records_json.h"

#include "kselftest_harness.h"

/* The harness ends its macros with a semicolon.  NOLINTBEGIN(bugprone-suspicious-semicolon) */

#define BLOCK		8UL
#define MAX_LEN		400
#define NR_STRINGS	30000

static const char *const valid[] = {
	"a", " ", "!", "n", "u", "/", "\x7f", "words of some length ", "\\\\", "\\\\\\\\", "\\\"",
	"\\/", "\\b", "\\f", "\\n", "\\r", "\\t", "\\u00e9", "\\ud83d\\ude00", "\xc3\xa9",
	"\xe4\xb8\xad", "\xf0\x9f\x98\x80", "\xed\x9f\xbf", "\xf4\x8f\xbf\xbf",
};

static const char *const invalid[] = {
	"\\", "\"", "\n", "\x1f", "\\ud83d", "\\u12", "\x80", "\x80\x80\x80\x80\x80", "\xc3",
	"\xe4\xb8", "\xf0\x9f\x98", "\xc0\x80", "\xe0\x9f\xbf", "\xed\xa0\x80", "\xf0\x8f\xbf\xbf",
	"\xf4\x90\x80\x80", "\xff",
};

struct outcome {
	enum tok_record_kind error, flaw;
	uint64_t pos;
	size_t len;
	uint8_t text[2 * MAX_LEN];
};

static int read_text(void *text, uint64_t pos, void *buf, size_t len)
{
	memcpy(buf, (const char *)text + pos, len);
	return 0;
}

/* The buffers are on the heap and no larger than promised, for AddressSanitizer. */
static void unescape(char *text, size_t len, enum tok_isa isa, size_t size, size_t room,
		     struct outcome *got)
{
	const struct tok_records records = { .len = len, .read = read_text, .arg = text };
	struct tok_string str = { .buf = malloc(room + STRING_SLACK), .room = room };
	struct tok_reader rd = {
		.records = &records, .isa = isa, .limit = len,
		.area = malloc(READER_AREA(size, BLOCK)), .size = size, .block = BLOCK,
	};

	tok_reader_seek(&rd, 0);
	got->len = 0;
	do {
		got->error = tok_read_string(&rd, &str);
		memcpy(got->text + got->len, str.buf, str.len);
		got->len += str.len;
	} while (!got->error && !str.closed);
	got->flaw = str.flaw;
	got->pos = reader_pos(&rd);
	free(rd.area);
	free(str.buf);
}

/* Most strings use only some of the pieces, so that blocks are not ended early all the time. */
static size_t make_string(unsigned int *seed, char *text)
{
	size_t len = rand_r(seed) % MAX_LEN;
	unsigned int allowed = rand_r(seed) | 1;
	char *end = text;

	while (end < text + len) {
		size_t i = rand_r(seed) % ARRAY_SIZE(valid);

		if (rand_r(seed) % 300 == 0)
			end = stpcpy(end, invalid[rand_r(seed) % ARRAY_SIZE(invalid)]);
		else if (rand_r(seed) % 600 == 0)
			end += sprintf(end, "\\%c", rand_r(seed) % 256);
		else if (allowed >> i & 1)
			end = stpcpy(end, valid[i]);
	}
	return stpcpy(end, "\", \"and more than a block follows\": \"\\n\"}") - text;
}

TEST(blocks_give_what_characters_do)
{
	unsigned int seed = 1, nr_good = 0;
	struct outcome wanted, got;
	char text[2 * MAX_LEN];

	for (int i = 0; i < NR_STRINGS; i++) {
		size_t len = make_string(&seed, text);
		size_t size = 40 + rand_r(&seed) % MAX_LEN, room = 20 + rand_r(&seed) % MAX_LEN;

		/* No block fits in so little room. */
		unescape(text, len, TOK_ISA_PLAIN, sizeof(text), 1, &wanted);
		nr_good += !wanted.error && !wanted.flaw;
		for (enum tok_isa isa = TOK_ISA_PLAIN; isa <= tok_best_isa(); isa++) {
			unescape(text, len, isa, size, room, &got);
			ASSERT_EQ(wanted.error, got.error);
			ASSERT_EQ(wanted.flaw, got.flaw);
			ASSERT_EQ(wanted.pos, got.pos);
			ASSERT_TRUE(wanted.flaw || (wanted.len == got.len &&
						    !memcmp(wanted.text, got.text, got.len)));
		}
	}
	EXPECT_LT(NR_STRINGS / 2, nr_good);
	EXPECT_GT(NR_STRINGS - NR_STRINGS / 10, nr_good);
}

/* NOLINTEND(bugprone-suspicious-semicolon) */

TEST_HARNESS_MAIN
