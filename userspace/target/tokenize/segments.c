// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>

#include <linux/bpe_nvme.h>

#include "segments.h"

#define KNOWN_FLAGS	(BPE_NVME_SEG_LITERAL | BPE_NVME_SEG_MARKUP)

static int parse_segment(const uint8_t *entry, size_t data_len, uint64_t in_size,
			 struct segment *segment)
{
	struct bpe_nvme_segment wire;
	uint32_t flags;

	memcpy(&wire, entry, sizeof(wire));
	flags = le32toh(wire.flags);
	segment->offset = le64toh(wire.offset);
	segment->len = le32toh(wire.len);
	segment->literal = flags & BPE_NVME_SEG_LITERAL;
	segment->markup = flags & BPE_NVME_SEG_MARKUP;
	if (flags & ~KNOWN_FLAGS || !segment->len ||
	    !range_within(segment->offset, segment->len, segment->literal ? data_len : in_size))
		return -EINVAL;
	return 0;
}

int segments_parse(const uint8_t *data, size_t len, uint32_t offset, uint32_t nr, uint64_t in_size,
		   struct segment_list *list)
{
	const size_t entry_size = sizeof(struct bpe_nvme_segment);
	bool has_literals = false;

	*list = (struct segment_list){ 0 };
	if (!nr)
		return offset ? -EINVAL : 0;
	if (nr > BPE_NVME_MAX_SEGMENTS || offset % 8 || !range_within(offset, nr * entry_size, len))
		return -EINVAL;
	list->at = calloc(nr, sizeof(*list->at));
	if (!list->at)
		return -ENOMEM;

	for (; list->nr < nr; list->nr++) {
		struct segment *segment = &list->at[list->nr];
		int err = parse_segment(data + offset + list->nr * entry_size, len, in_size,
					segment);

		if (err)
			return err;
		segment->position = list->len;
		list->len += segment->len;
		has_literals |= segment->literal;
	}
	if (!has_literals)
		return 0;
	list->literals = malloc(len);
	if (!list->literals)
		return -ENOMEM;
	memcpy(list->literals, data, len);
	return 0;
}

void segments_free(struct segment_list *list)
{
	free(list->at);
	free(list->literals);
	*list = (struct segment_list){ 0 };
}

static int compare_position(const void *key, const void *member)
{
	uint64_t position = *(const uint64_t *)key;
	const struct segment *segment = member;

	return position < segment->position ? -1 : position - segment->position >= segment->len;
}

size_t segments_find(const struct segment_list *list, uint64_t position)
{
	const struct segment *found = bsearch(&position, list->at, list->nr, sizeof(*found),
					      compare_position);

	return found - list->at;
}
