// SPDX-License-Identifier: MIT
/* The encoder's shortcuts, each compared with its reference implementation. */
#include <kselftest_harness.h>

#undef ARRAY_SIZE
#include "tokenizer/encode/keys.h"
#include "tokenizer/model/normalize.h"
#include "tokenizer/split/masks_generic.h"
#include "tokenizer/base/rune.h"

static uint64_t range_plain(const uint8_t *block, uint8_t set, uint8_t lo, uint8_t hi)
{
	uint64_t mask = 0;

	/* The bytes after these are all zero. */
	for (int i = 0; i < 4; i++)
		mask |= (uint64_t)((block[i] | set) >= lo && (block[i] | set) <= hi) << i;
	return mask;
}

static bool same_masks(const struct tok_masks *a, const struct tok_masks *b)
{
	return !memcmp(a->class, b->class, sizeof(a->class)) && a->tail == b->tail &&
	       a->upper == b->upper && a->lower == b->lower && a->mark == b->mark &&
	       a->control == b->control;
}

TEST(letters_told_by_their_bytes_are_those_of_the_table)
{
	size_t nr_told = 0;

	for (uint32_t i = 0; i < (0xf0 - 0xcf) * 66 * 66; i++) {
		uint8_t block[64] = { 0xcf + i / 66 / 66, 0x7f + i / 66 % 66, 0x7f + i % 66 };
		struct tok_masks quick[2] = {}, slow[2] = {};

		if (classify_common(range_plain, block, 1, true, quick))
			continue;
		classify_wide(block, block + sizeof(block), 1, true, slow);
		ASSERT_TRUE(same_masks(quick, slow))
			TH_LOG("%02x %02x %02x", block[0], block[1], block[2]);
		nr_told++;
	}
	EXPECT_LT(30000, nr_told);
}

/* In a brief text, normalize.c looks every character up.  In a long one it skips some scripts. */
TEST(scripts_that_nfc_skips_need_nothing)
{
	/* The first sorts after every other mark, and the second composes with many. */
	static const uint32_t before[] = { 0x345, 'a' };
	struct tok_normalizer norm[2] = { 0 };
	uint8_t line[160];

	for (uint32_t i = 2 * 0x80; i < 2 * 0x10000; i++) {
		uint32_t code = i / 2;
		uint8_t *start = line + code % 64, *end = start + 1;
		struct tok_text brief, padded = { line, line + sizeof(line) };

		if (code - 0xd800 < 0x800)
			continue;
		memset(line, 'a', sizeof(line));
		end += rune_put(before[i % 2], end);
		end += rune_put(code, end);
		brief = (struct tok_text){ start, end };
		ASSERT_EQ(0, tok_normalize(&norm[0], &brief, REWRITE_NFC));
		ASSERT_EQ(0, tok_normalize(&norm[1], &padded, REWRITE_NFC));
		ASSERT_EQ(0, memcmp(padded.p + code % 64, brief.p, brief.end - brief.p))
			TH_LOG("U+%04X", code);
	}
	tok_normalizer_trim(&norm[0], 0);
	tok_normalizer_trim(&norm[1], 0);
}

TEST(keys_made_together_are_those_made_one_by_one)
{
	union short_key key[64];
	uint8_t text[64 * 40];
	uint32_t offset[64];
	uint16_t bound[65];
	unsigned int seed = 1;

	for (size_t round = 0; round < 640; round++) {
		size_t nr = 1 + round % 64;

		for (size_t i = 0; i < sizeof(text); i++)
			text[i] = rand_r(&seed);
		bound[0] = round % 5;
		for (size_t i = 0; i < nr; i++)
			bound[i + 1] = bound[i] + 1 + rand_r(&seed) % 20 + (i == round % 7) * 250;
		tok_make_keys(tok_best_isa(), text, bound, nr, 17, key, offset);
		for (size_t i = 0; i < nr; i++) {
			union short_key want = short_key(text + bound[i], bound[i + 1] - bound[i]);

			ASSERT_TRUE(same_key(&want, &key[i]));
			ASSERT_EQ(short_hash(want) >> 15 << SET_SHIFT, offset[i]);
		}
	}
}

TEST(a_key_is_not_that_of_a_longer_piece_that_ends_like_its_padding)
{
	uint8_t text[2 * SHORT_KEY_SIZE];

	for (size_t len = 1; len <= SHORT_MAX_LEN; len++) {
		union short_key key = short_key(memset(text, (int)len, sizeof(text)), len);

		for (size_t other = len + 1; other < sizeof(text); other++) {
			union short_key longer = short_key(text, other);

			ASSERT_FALSE(same_key(&key, &longer));
		}
	}
}

TEST(the_hash_of_padded_bytes_is_that_of_the_bytes)
{
	static const uint8_t text[] = "The quick brown fox jumps over the lazy dog";

	for (size_t len = 1; len < sizeof(text); len++)
		ASSERT_EQ(hash_bytes(text, len), hash_padded(text, len));
}

TEST(masks_are_made_and_listed_as_by_a_plain_loop)
{
	uint16_t ends[SPLIT_MAX_ENDS];
	uint8_t text[SPLIT_SLICE];
	unsigned int seed = 1;

	for (size_t len = 1; len <= SPLIT_SLICE; len += len < 130 ? 1 : 137) {
		uint64_t plain[SPLIT_BLOCKS + 1] = { 0 }, quick[SPLIT_BLOCKS + 1] = { 0 };
		uint8_t lowest = 1 + rand_r(&seed) % UINT8_MAX;
		size_t nr, next = 0;

		for (size_t i = 0; i < len; i++)
			text[i] = rand_r(&seed);
		tok_mask_from(TOK_ISA_PLAIN, text, len, lowest, plain);
		tok_mask_from(tok_best_isa(), text, len, lowest, quick);
		ASSERT_EQ(0, memcmp(plain, quick, sizeof(plain)));
		nr = tok_list_ends(quick, len, ends);
		for (size_t at = 1; at <= len; at++)
			if (at == len || text[at] >= lowest)
				ASSERT_EQ(at, ends[next++]);
		ASSERT_EQ(next, nr);
	}
}

TEST_HARNESS_MAIN
