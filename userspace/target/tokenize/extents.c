// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <linux/bpe_nvme.h>

#include "extents.h"

static int parse_entries(const uint8_t *data, uint64_t ns_blocks, struct extent_list *list)
{
	uint64_t position = 0;

	for (size_t i = 0; i < list->nr; i++) {
		struct extent *extent = &list->extents[i];
		struct bpe_nvme_extent wire;

		memcpy(&wire, data + i * sizeof(wire), sizeof(wire));
		*extent = (struct extent){ le64toh(wire.start), le64toh(wire.nr_blocks), position };
		if (!extent->nr_blocks)
			return -EINVAL;
		if (!range_within(extent->lba, extent->nr_blocks, ns_blocks))
			return -ERANGE;
		if (!range_within(position, extent->nr_blocks, list->nr_blocks))
			return -EINVAL;
		position += extent->nr_blocks;
	}
	return position == list->nr_blocks ? 0 : -EINVAL;
}

/* Call extents_free() whatever this returns. */
int extents_parse(const uint8_t *data, size_t len, const struct extent_claim *claim,
		  uint64_t ns_blocks, struct extent_list *list)
{
	struct bpe_nvme_list head;

	*list = (struct extent_list){ .nr = claim->nr_extents, .nr_blocks = claim->nr_blocks };
	if (list->nr > BPE_NVME_MAX_EXTENTS ||
	    !range_within(claim->offset, sizeof(head) + list->nr * sizeof(head.extents[0]), len))
		return -EINVAL;

	memcpy(&head, data + claim->offset, sizeof(head));
	if (le64toh(head.nr_extents) != list->nr || le64toh(head.nr_blocks) != list->nr_blocks)
		return -EINVAL;

	list->extents = calloc(MAX(list->nr, 1), sizeof(*list->extents));
	if (!list->extents)
		return -ENOMEM;
	return parse_entries(data + claim->offset + sizeof(head), ns_blocks, list);
}

void extents_free(struct extent_list *list)
{
	free(list->extents);
	*list = (struct extent_list){ 0 };
}

static int compare_start(const void *left, const void *right)
{
	const struct extent *a = left, *b = right;

	return (a->lba > b->lba) - (a->lba < b->lba);
}

/* Extents that overlap compare equal. */
static int compare_blocks(const void *left, const void *right)
{
	const struct extent *a = left, *b = right;

	if (ranges_overlap(a->lba, a->nr_blocks, b->lba, b->nr_blocks))
		return 0;
	return compare_start(a, b);
}

/* Output extents may overlap neither each other nor the input. */
int extents_check_overlap(const struct extent_list *in, const struct extent_list *out)
{
	struct extent *sorted;
	bool overlap = false;

	if (!out->nr)
		return 0;
	sorted = calloc(out->nr, sizeof(*sorted));
	if (!sorted)
		return -ENOMEM;
	memcpy(sorted, out->extents, out->nr * sizeof(*sorted));
	qsort(sorted, out->nr, sizeof(*sorted), compare_start);

	for (size_t i = 1; i < out->nr && !overlap; i++)
		overlap = !compare_blocks(&sorted[i - 1], &sorted[i]);
	for (size_t i = 0; i < in->nr && !overlap; i++)
		overlap = bsearch(&in->extents[i], sorted, out->nr, sizeof(*sorted),
				  compare_blocks);
	free(sorted);
	return overlap ? -EINVAL : 0;
}

/* The rest of the extent that holds block @position of the list, which must exist. */
struct extent extents_from(const struct extent_list *list, uint64_t position)
{
	size_t low = 0, high = list->nr;
	const struct extent *extent;
	uint64_t skip;

	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;

		if (list->extents[middle].position <= position)
			low = middle;
		else
			high = middle;
	}
	extent = &list->extents[low];
	skip = position - extent->position;
	return (struct extent){ extent->lba + skip, extent->nr_blocks - skip, position };
}
