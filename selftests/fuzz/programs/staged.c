// SPDX-License-Identifier: MIT
#include "staged.h"

static void put_bits(uint8_t *bytes, size_t *position, uint32_t value, unsigned int nr_bits)
{
	for (unsigned int i = 0; i < nr_bits; i++, ++*position)
		bytes[*position / 8] |= (value >> i & 1) << *position % 8;
}

uint8_t *staged_bytes(const struct plain_result *plain, size_t *size)
{
	uint8_t *bytes = calloc(4 + plain->nr_entries + plain->nr_tokens, 4);
	unsigned int id_bits = 1;
	size_t position = 0;

	REQUIRE(bytes);
	while (UINT64_C(1) << id_bits < plain->nr_ids)
		id_bits++;
	put_bits(bytes, &position, plain->nr_tokens, 32);
	put_bits(bytes, &position, plain->nr_entries, 32);
	put_bits(bytes, &position, id_bits, 32);
	put_bits(bytes, &position, 0, 32);
	for (size_t i = 0; i < plain->nr_entries; i++)
		put_bits(bytes, &position, plain->entries[i], 32);
	for (size_t i = 0; i < plain->nr_tokens; i++)
		put_bits(bytes, &position, plain->ids[i], id_bits);
	*size = howmany(position, 32) * 4;
	return bytes;
}

struct packed *staged_pack(const struct plain_result *plain, bool has_records, size_t step)
{
	struct packed packed, *result;

	packed_begin(&packed, plain->nr_ids, has_records, UINT64_MAX);
	for (size_t i = 0; i < plain->nr_entries; i++)
		packed_add_entry(&packed, plain->entries[i]);
	for (size_t i = 0; i < plain->nr_tokens; i += step)
		packed_add_ids(&packed, plain->ids + i, MIN(step, plain->nr_tokens - i));
	result = packed_finish(&packed);
	REQUIRE(result);
	return result;
}
