// SPDX-License-Identifier: MIT
#include <string.h>
#include <sys/mman.h>

#include "bits.h"
#include "packed.h"

#define WORD_BITS	32
/* Results of a longer text grow as they need to. */
#define MAX_EXPECTED	(2 * MiB)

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
	__le32 *at = reallocarray(words->at, cap + BITS_SLACK / sizeof(*at), sizeof(*at));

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

void packed_expect(struct packed *packed, uint64_t len)
{
	size_t size = MIN(MIN(len, MAX_EXPECTED) / 3 * packed->id_bits / 8, packed->max_size);
	size_t page = getpagesize(), skip;

	if (size < 16 * page || !resize(&packed->ids, size / sizeof(__le32)))
		return;
	/* Most texts fill this much, and one call costs less than a fault for each page. */
	skip = -(uintptr_t)packed->ids.at % page;
	madvise((uint8_t *)packed->ids.at + skip, size / 3 * 2, MADV_POPULATE_WRITE);
}

void packed_add_ids(struct packed *packed, const uint32_t *ids, size_t nr)
{
	size_t nr_words = howmany((packed->nr_tokens + nr) * packed->id_bits, WORD_BITS);

	if (!nr || !reserve(packed, &packed->ids, nr_words - packed->ids.nr))
		return;
	bits_put(packed->ids.at, packed->id_bits, packed->nr_tokens, ids, nr);
	packed->ids.nr = nr_words;
	packed->nr_tokens += nr;
}

void packed_add_entry(struct packed *packed, uint32_t entry)
{
	if (reserve(packed, &packed->entries, 1))
		packed->entries.at[packed->entries.nr++] = htole32(entry);
}

void packed_rewind(struct packed *packed, const struct packed *earlier)
{
	if (packed->dropped)
		return;
	packed->nr_tokens = earlier->nr_tokens;
	packed->entries.nr = earlier->entries.nr;
	packed->ids.nr = earlier->ids.nr;
}

struct packed *packed_finish(struct packed *packed)
{
	struct packed *result = NULL;

	/* Spare room is given back, so that the result takes what it is charged for. */
	if (!packed->dropped && resize(&packed->entries, packed->entries.nr) &&
	    resize(&packed->ids, packed->ids.nr))
		result = malloc(sizeof(*result));
	if (result) {
		bits_end(packed->ids.at, packed->id_bits, packed->nr_tokens);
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
