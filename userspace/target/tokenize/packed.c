// SPDX-License-Identifier: MIT
#include <string.h>

#include "packed.h"

#define WORD_BITS	32

void packed_begin(struct packed *packed, uint32_t nr_ids, bool has_records, uint64_t max_size)
{
	*packed = (struct packed){
		.nr_ids = nr_ids,
		.id_bits = nr_ids > 1 ? WORD_BITS - __builtin_clz(nr_ids - 1) : 1,
		.has_records = has_records,
		/* The offset of a Fetch has 32 bits. */
		.max_size = MIN(max_size, UINT32_MAX),
	};
}

void packed_drop(struct packed *packed)
{
	free(packed->entries.at);
	free(packed->ids.at);
	memset(packed, 0, sizeof(*packed));
	packed->dropped = true;
}

uint64_t packed_size(const struct packed *packed)
{
	return sizeof(struct bpe_nvme_staged) +
	       (packed->entries.nr + packed->ids.nr) * sizeof(__le32);
}

static bool resize(struct words *words, size_t cap)
{
	__le32 *at = reallocarray(words->at, MAX(cap, 1), sizeof(*at));

	if (at) {
		words->at = at;
		words->cap = cap;
	}
	return at;
}

/* Makes room for @more words, or else drops the result. */
static bool reserve(struct packed *packed, struct words *words, size_t more)
{
	size_t need = words->nr + more;

	if (packed->dropped)
		return false;
	if (packed_size(packed) + more * sizeof(__le32) <= packed->max_size &&
	    (need <= words->cap || resize(words, MAX(need, 2 * words->cap))))
		return true;
	packed_drop(packed);
	return false;
}

void packed_add_ids(struct packed *packed, const uint32_t *ids, size_t nr)
{
	unsigned int id_bits = packed->id_bits, nr_pending = packed->nr_pending;
	uint64_t pending = packed->pending;
	struct words *words = &packed->ids;

	if (!reserve(packed, words, (nr_pending + nr * id_bits) / WORD_BITS))
		return;
	for (size_t i = 0; i < nr; i++) {
		pending |= (uint64_t)ids[i] << nr_pending;
		nr_pending += id_bits;
		if (nr_pending >= WORD_BITS) {
			words->at[words->nr++] = htole32(pending);
			pending >>= WORD_BITS;
			nr_pending -= WORD_BITS;
		}
	}
	packed->pending = pending;
	packed->nr_pending = nr_pending;
	packed->nr_tokens += nr;
}

static void add_word(struct packed *packed, struct words *words, uint32_t word)
{
	if (reserve(packed, words, 1))
		words->at[words->nr++] = htole32(word);
}

void packed_add_entry(struct packed *packed, uint32_t entry)
{
	add_word(packed, &packed->entries, entry);
}

void packed_rewind(struct packed *packed, const struct packed *earlier)
{
	if (packed->dropped)
		return;
	packed->nr_tokens = earlier->nr_tokens;
	packed->entries.nr = earlier->entries.nr;
	packed->ids.nr = earlier->ids.nr;
	packed->pending = earlier->pending;
	packed->nr_pending = earlier->nr_pending;
}

struct packed *packed_finish(struct packed *packed)
{
	struct packed *result = NULL;

	if (packed->nr_pending)
		add_word(packed, &packed->ids, packed->pending);
	/* Spare room is given back, so that the result takes what it is charged for. */
	if (!packed->dropped && resize(&packed->entries, packed->entries.nr) &&
	    resize(&packed->ids, packed->ids.nr))
		result = malloc(sizeof(*result));
	if (result) {
		*result = *packed;
		*packed = (struct packed){ 0 };
	}
	packed_drop(packed);
	return result;
}

void packed_free(struct packed *packed)
{
	if (packed)
		packed_drop(packed);
	free(packed);
}

void packed_read(const struct packed *packed, uint64_t offset, void *buf, size_t len)
{
	const struct bpe_nvme_staged head = {
		.nr_tokens = htole32(packed->nr_tokens),
		.nr_entries = htole32(packed->entries.nr),
		.id_bits = htole32(packed->id_bits),
	};
	const struct {
		const void *bytes;
		size_t size;
	} sections[] = {
		{ &head, sizeof(head) },
		{ packed->entries.at, packed->entries.nr * sizeof(__le32) },
		{ packed->ids.at, packed->ids.nr * sizeof(__le32) },
	};

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		size_t skip = MIN(offset, sections[i].size);
		size_t step = MIN(len, sections[i].size - skip);

		buf = mempcpy(buf, (const uint8_t *)sections[i].bytes + skip, step);
		offset -= skip;
		len -= step;
	}
	memset(buf, 0, len);
}

void packed_get_ids(const struct packed *packed, uint64_t first, uint32_t *ids, size_t nr)
{
	unsigned int id_bits = packed->id_bits;
	uint64_t bit = first * id_bits, mask = (UINT64_C(1) << id_bits) - 1;

	for (size_t i = 0; i < nr; i++, bit += id_bits) {
		uint64_t low = le32toh(packed->ids.at[bit / WORD_BITS]);
		uint64_t high = le32toh(packed->ids.at[(bit + id_bits - 1) / WORD_BITS]);

		ids[i] = (high << WORD_BITS | low) >> bit % WORD_BITS & mask;
	}
}
