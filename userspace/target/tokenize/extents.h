/* SPDX-License-Identifier: MIT */
/* Extent lists.  The parser is pure: it sees bytes and keeps no state. */
#ifndef TARGET_EXTENTS_H
#define TARGET_EXTENTS_H

#include "target/base/util.h"

struct extent {
	uint64_t lba;
	uint64_t nr_blocks;
	uint64_t position;		/* blocks in the extents before this one */
};

struct extent_list {
	struct extent *extents;
	size_t nr;
	uint64_t nr_blocks;
};

/* The offset and size of a list, as the command's dwords state them. */
struct extent_claim {
	uint32_t offset;
	uint32_t nr_extents;
	uint32_t nr_blocks;
};

int extents_parse(const uint8_t *data, size_t len, const struct extent_claim *claim,
		  uint64_t ns_blocks, struct extent_list *list);
void extents_free(struct extent_list *list);
int extents_check_overlap(const struct extent_list *in, const struct extent_list *out);
struct extent extents_from(const struct extent_list *list, uint64_t position);

#endif /* TARGET_EXTENTS_H */
