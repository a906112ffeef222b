// SPDX-License-Identifier: MIT
/*
 * Every id of a corpus passes through here twice.  A group of eight ids fills whole bytes, so
 * for the widths that real vocabularies have, all shifts inside a group are constants.
 */
#include <endian.h>
#include <string.h>

#include "bits.h"

#define GROUP	8
#define INLINE	inline __attribute__((always_inline))

static INLINE void store(uint8_t *to, uint64_t bits)
{
	bits = htole64(bits);
	memcpy(to, &bits, sizeof(bits));
}

static INLINE void put_one(uint8_t *run, uint64_t bit, uint64_t id)
{
	store(run + bit / 8, (run[bit / 8] & ((1U << bit % 8) - 1)) | id << bit % 8);
}

static INLINE void put_group(uint8_t *restrict to, unsigned int width, const uint32_t *ids)
{
	uint64_t bits = 0;

	if (width == 16) {
		for (size_t i = 0; i < GROUP; i++)
			memcpy(to + 2 * i, &(uint16_t){ htole16(ids[i]) }, 2);
		return;
	}
#pragma GCC unroll 8
	for (unsigned int i = 0; i < GROUP; i++) {
		unsigned int shift = i * width % 64;

		bits |= (uint64_t)ids[i] << shift;
		if (shift + width < 64)
			continue;
		store(to, bits);
		to += sizeof(bits);
		bits = (uint64_t)ids[i] >> (64 - shift);
	}
	store(to, bits);
}

static INLINE void put_ids(uint8_t *run, unsigned int width, uint64_t at, const uint32_t *ids,
			   uint64_t end)
{
	for (; at < end && at % GROUP; at++)
		put_one(run, at * width, *ids++);
	for (; end - at >= GROUP; at += GROUP, ids += GROUP)
		put_group(run + at / GROUP * width, width, ids);
	for (; at < end; at++)
		put_one(run, at * width, *ids++);
}

void bits_put(void *run, unsigned int width, uint64_t first, const uint32_t *ids, size_t nr)
{
	if (width == 16)
		put_ids(run, 16, first, ids, first + nr);
	else if (width == 17)
		put_ids(run, 17, first, ids, first + nr);
	else if (width == 18)
		put_ids(run, 18, first, ids, first + nr);
	else
		put_ids(run, width, first, ids, first + nr);
}

void bits_end(void *run, unsigned int width, uint64_t nr)
{
	put_one(run, nr * width, 0);
}

static INLINE void get_one(const uint8_t *run, unsigned int width, uint64_t bit, uint8_t *to,
			   size_t size)
{
	uint64_t bits;

	memcpy(&bits, run + bit / 8, sizeof(bits));
	bits = htole64(le64toh(bits) >> bit % 8 & ((UINT64_C(1) << width) - 1));
	memcpy(to, &bits, size);
}

static INLINE void get_ids(const uint8_t *run, unsigned int width, uint64_t at, uint8_t *to,
			   size_t size, uint64_t end)
{
	for (; at < end && at % GROUP; at++, to += size)
		get_one(run, width, at * width, to, size);
	for (; end - at >= GROUP; at += GROUP) {
		const uint8_t *group = run + at / GROUP * width;

#pragma GCC unroll 8
		for (size_t i = 0; i < GROUP; i++, to += size)
			get_one(group, width, i * width, to, size);
	}
	for (; at < end; at++, to += size)
		get_one(run, width, at * width, to, size);
}

void bits_get(const void *run, unsigned int width, uint64_t first, void *to, size_t size, size_t nr)
{
	if (width == 8 * size)
		memcpy(to, (const uint8_t *)run + first * size, nr * size);
	else if (size == 2)
		get_ids(run, width, first, to, 2, first + nr);
	else if (width == 16)
		get_ids(run, 16, first, to, 4, first + nr);
	else if (width == 17)
		get_ids(run, 17, first, to, 4, first + nr);
	else if (width == 18)
		get_ids(run, 18, first, to, 4, first + nr);
	else
		get_ids(run, width, first, to, 4, first + nr);
}

void bits_copy(const uint32_t *ids, void *to, size_t size, size_t nr)
{
	uint8_t *bytes = to;
	size_t i = 0;

	if (size == sizeof(*ids) && BYTE_ORDER == LITTLE_ENDIAN) {
		memcpy(to, ids, nr * size);
		return;
	}
	for (; size == 2 && nr - i >= GROUP; i += GROUP)
		put_group(bytes + i * size, 16, ids + i);
	for (; i < nr; i++)
		memcpy(bytes + i * size, &(uint32_t){ htole32(ids[i]) }, size);
}
