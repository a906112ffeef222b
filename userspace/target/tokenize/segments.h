/* SPDX-License-Identifier: MIT */
/* The segments that a window is made of.  The parser is pure. */
#ifndef TARGET_SEGMENTS_H
#define TARGET_SEGMENTS_H

#include "target/base/util.h"

struct segment {
	uint64_t position;		/* in the window */
	uint64_t offset;		/* in the input extents, or in the list's literals */
	uint32_t len;
	bool literal;
	bool markup;
};

struct segment_list {
	struct segment *at;
	size_t nr;
	uint64_t len;			/* of all segments together */
	uint8_t *literals;		/* a copy of the command's data, if a segment lies in it */
};

/* The array is at @offset in @data.  Call segments_free() whatever this returns. */
int segments_parse(const uint8_t *data, size_t len, uint32_t offset, uint32_t nr, uint64_t in_size,
		   struct segment_list *list);
void segments_free(struct segment_list *list);
/* The index of the segment that holds byte @position of the window, which must exist. */
size_t segments_find(const struct segment_list *list, uint64_t position);

#endif /* TARGET_SEGMENTS_H */
