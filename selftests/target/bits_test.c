// SPDX-License-Identifier: MIT
/* Packing ids of every width, against doing so a bit at a time. */
#include "kselftest_harness.h"
#include "target/tokenize/bits.h"

/* The harness ends its macros with a semicolon.  NOLINTBEGIN(bugprone-suspicious-semicolon) */

#define NR_IDS	100

static bool has_bits(const uint8_t *run, unsigned int width, const uint32_t *ids, size_t nr)
{
	for (size_t bit = 0; bit < nr * width + 32; bit++) {
		bool wanted = bit < nr * width && ids[bit / width] >> bit % width & 1;

		if ((run[bit / 8] >> bit % 8 & 1) != wanted)
			return false;
	}
	return true;
}

static bool gives_back(const uint8_t *run, unsigned int width, const uint32_t *ids, size_t first,
		       size_t nr, size_t size)
{
	uint8_t got[4 * NR_IDS + 1] = { 0 }, copied[sizeof(got)] = { 0 };
	uint8_t wanted[sizeof(got)] = { 0 };

	for (size_t i = 0; i < nr * size; i++)
		wanted[i] = ids[first + i / size] >> 8 * (i % size);
	bits_get(run, width, first, got, size, nr);
	bits_copy(ids + first, copied, size, nr);
	return !memcmp(wanted, got, sizeof(got)) && !memcmp(wanted, copied, sizeof(got));
}

TEST(ids_of_any_width_in_any_steps)
{
	unsigned int seed = 1;
	uint32_t ids[NR_IDS];

	for (unsigned int round = 0; round < 32 * 50; round++) {
		unsigned int width = round % 32 + 1;
		size_t nr = rand_r(&seed) % NR_IDS, size = (nr * width + 7) / 8 + BITS_SLACK;
		size_t first = rand_r(&seed) % (nr + 1), some = rand_r(&seed) % (nr - first + 1);
		uint8_t *run = memset(malloc(size), 0xff, size);

		for (size_t i = 0; i < nr; i++)
			ids[i] = ((uint32_t)rand_r(&seed) << 16 ^ rand_r(&seed)) >> (32 - width);
		for (size_t done = 0, step; done < nr; done += step) {
			step = rand_r(&seed) % (nr - done + 1);
			bits_put(run, width, done, ids + done, step);
		}
		bits_end(run, width, nr);
		ASSERT_TRUE(has_bits(run, width, ids, nr));
		ASSERT_TRUE(gives_back(run, width, ids, first, some, 4));
		ASSERT_TRUE(width > 16 || gives_back(run, width, ids, first, some, 2));
		free(run);
	}
}

/* NOLINTEND(bugprone-suspicious-semicolon) */

TEST_HARNESS_MAIN
