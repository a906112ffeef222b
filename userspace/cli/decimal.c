// SPDX-License-Identifier: MIT
/* Writing ids as text, without a branch on their length. */
#include <endian.h>
#include <stdio.h>
#include <string.h>

#include "cli.h"

#define LONGEST_LINE	sizeof("4294967295\n")

/* The four decimal digits of each index, one in each byte, the first in the lowest byte. */
static uint32_t digits[10000];

static void fill_digits(void)
{
	for (uint32_t n = 0; n < ARRAY_SIZE(digits); n++)
		digits[n] = n / 1000 | (n / 100 % 10) << 8 | (n / 10 % 10) << 16 | (n % 10) << 24;
}

static char *put_line(char *pos, uint32_t id)
{
	unsigned int zeros;
	uint64_t word;

	if (id >= 100000000)
		return pos + snprintf(pos, LONGEST_LINE, "%u\n", id);
	word = digits[id / 10000] | (uint64_t)digits[id % 10000] << 32;
	/* The last digit stays, even if it is a zero. */
	zeros = __builtin_ctzll(word | 1ULL << 56) / 8;
	word = htole64((word | 0x3030303030303030) >> zeros * 8);
	memcpy(pos, &word, sizeof(word));
	pos += sizeof(word) - zeros;
	*pos = '\n';
	return pos + 1;
}

int write_decimal(struct output *out, const uint32_t *ids, size_t nr)
{
	if (!digits[1])
		fill_digits();
	while (nr) {
		size_t n = (sizeof(out->buffer) - out->len) / LONGEST_LINE;
		char *pos = out->buffer + out->len;

		n = n < nr ? n : nr;
		for (size_t i = 0; i < n; i++)
			pos = put_line(pos, ids[i]);
		out->len = pos - out->buffer;
		ids += n;
		nr -= n;
		if (nr && output_flush(out))
			return EXIT_FAILURE;
	}
	return 0;
}
