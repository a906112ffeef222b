// SPDX-License-Identifier: MIT
/* Segments.  The memory past a segment's size has unspecified contents. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "window.h"

int segment_find(struct bpe_window *win, uint64_t rank, unsigned int nr, struct segment *seg)
{
	int member;

	*seg = (struct segment){ .window = win };
	if (!win)
		return fail(-EINVAL, "the window is null; get one with bpe_window_join()");
	member = member_find(win, rank);
	if (member < 0)
		return fail(-ESRCH,
			    "rank %" PRIu64 " has not joined the window; wait at a barrier first",
			    rank);
	if (nr >= win->shape.nr_segments)
		return fail(-ENOENT, "there is no segment %u: each rank has %u", nr,
			    win->shape.nr_segments);
	seg->index = (size_t)member * win->shape.nr_segments + nr;
	seg->extent = &win->extents[seg->index];
	seg->element_size = win->shape.element_sizes[nr];
	seg->limit = win->shape.max_bytes / seg->element_size;
	return 0;
}

static int load_size(const struct segment *seg, uint64_t *size)
{
	*size = atomic_load_explicit(&seg->extent->size, memory_order_acquire);
	return *size > seg->limit ? fail_damaged() : 0;
}

static uint64_t load_capacity(const struct segment *seg)
{
	return min_u64(atomic_load(&seg->extent->capacity), seg->limit);
}

int segment_lock(const struct segment *seg, uint64_t *size)
{
	int err = shared_lock(&seg->extent->lock);

	if (err)
		return err;
	err = load_size(seg, size);
	if (err)
		shared_unlock(&seg->extent->lock);
	return err;
}

/* Publishes @size, and with it all that was written below it. */
void segment_unlock(const struct segment *seg, uint64_t size)
{
	atomic_store_explicit(&seg->extent->size, size, memory_order_release);
	shared_unlock(&seg->extent->lock);
}

/* Makes room for @nr elements from index @at, which is within the limit.  Needs the lock. */
static int make_room(const struct segment *seg, uint64_t at, uint64_t nr)
{
	uint64_t capacity = load_capacity(seg);
	uint64_t grown = min_u64(capacity * 2, seg->limit);
	uint64_t unit = seg->element_size;

	if (nr > seg->limit - at)
		return fail(-EFBIG, "the segment would exceed its limit of %" PRIu64 " elements",
			    seg->limit);
	if (at + nr <= capacity)
		return 0;
	/* If doubling is not enough, or there is no memory for it, take just what is needed. */
	if (grown <= at + nr || slot_commit(seg, capacity * unit, grown * unit)) {
		int err = slot_commit(seg, capacity * unit, (at + nr) * unit);

		if (err)
			return err;
		grown = at + nr;
	}
	atomic_store(&seg->extent->capacity, grown);
	return 0;
}

/* Writes @nr elements, or zeros for a null @data, without publishing them.  Needs the lock. */
int segment_write(const struct segment *seg, uint64_t at, const void *data, uint64_t nr)
{
	uint64_t unit = seg->element_size;
	char *base;
	int err;

	if (!nr)
		return 0;
	err = make_room(seg, at, nr) ?: slot_map(seg, (at + nr) * unit, &base);
	if (err)
		return err;
	if (data)
		memmove(base + at * unit, data, nr * unit);
	else
		memset(base + at * unit, 0, nr * unit);
	return 0;
}

int segment_append(const struct segment *seg, const void *data, uint64_t nr, uint64_t *position)
{
	uint64_t size;
	int err = segment_lock(seg, &size);

	if (err)
		return err;
	err = segment_write(seg, size, data, nr);
	segment_unlock(seg, err ? size : size + nr);
	if (!err && position)
		*position = size;
	return err;
}

int bpe_window_append(struct bpe_window *window, uint64_t rank, unsigned int segment,
		      const void *data, size_t nr_elements, uint64_t *position)
{
	struct segment seg;

	if (!data && nr_elements)
		return fail(-EINVAL, "bpe_window_append() was passed a null pointer");
	return segment_find(window, rank, segment, &seg) ?:
	       segment_append(&seg, data, nr_elements, position);
}

int bpe_window_view(struct bpe_window *window, uint64_t rank, unsigned int segment,
		    struct bpe_view *view)
{
	struct bpe_view ours = {};
	struct segment seg;
	char *base = NULL;
	int err;

	if (!view)
		return fail(-EINVAL, "bpe_window_view() was passed a null pointer");
	err = struct_check(view) ?: segment_find(window, rank, segment, &seg) ?:
	      load_size(&seg, &ours.nr_elements);
	if (err)
		return err;
	/* Between the two loads, the segment may have been truncated and shrunk. */
	ours.capacity = load_capacity(&seg);
	if (ours.capacity < ours.nr_elements)
		ours.capacity = ours.nr_elements;
	if (ours.capacity)
		err = slot_map(&seg, ours.capacity * seg.element_size, &base);
	if (err)
		return err;
	ours.data = base;
	ours.element_size = seg.element_size;
	struct_export(view, &ours, sizeof(ours));
	return 0;
}

int bpe_window_reserve(struct bpe_window *window, uint64_t rank, unsigned int segment,
		       uint64_t capacity)
{
	struct segment seg;
	uint64_t size;
	int err = segment_find(window, rank, segment, &seg) ?: segment_lock(&seg, &size);

	if (err)
		return err;
	err = make_room(&seg, 0, capacity);
	segment_unlock(&seg, size);
	return err;
}

int bpe_window_resize(struct bpe_window *window, uint64_t rank, unsigned int segment,
		      uint64_t nr_elements)
{
	struct segment seg;
	uint64_t size;
	int err = segment_find(window, rank, segment, &seg) ?: segment_lock(&seg, &size);

	if (err)
		return err;
	if (nr_elements > size)
		err = segment_write(&seg, size, NULL, nr_elements - size);
	segment_unlock(&seg, err ? size : nr_elements);
	return err;
}

int bpe_window_shrink(struct bpe_window *window, uint64_t rank, unsigned int segment)
{
	struct segment seg;
	uint64_t size;
	int err = segment_find(window, rank, segment, &seg) ?: segment_lock(&seg, &size);

	if (err)
		return err;
	/* Lower the capacity first, so that dying here leaves no capacity without memory. */
	atomic_store(&seg.extent->capacity, size);
	err = slot_release(&seg, size * seg.element_size);
	segment_unlock(&seg, size);
	return err ? fail_errno(err, "cannot free the segment's spare memory") : 0;
}

/* Checks that the word of @width bytes at @offset is valid, and gives the segment's base. */
static int find_word(struct bpe_window *window, uint64_t rank, unsigned int segment,
		     uint64_t offset, unsigned int width, char **base)
{
	struct segment seg;
	uint64_t size;
	int err = segment_find(window, rank, segment, &seg) ?: load_size(&seg, &size);

	if (err)
		return err;
	if (offset % width)
		return fail(-EINVAL, "offset %" PRIu64 " is not a multiple of %u", offset, width);
	size *= seg.element_size;
	if (offset > size || width > size - offset)
		return fail(-ERANGE,
			    "the word at offset %" PRIu64 " is not within the segment's %" PRIu64
			    " bytes; resize it first", offset, size);
	return slot_map(&seg, offset + width, base);
}

int bpe_window_fetch_add32(struct bpe_window *window, uint64_t rank, unsigned int segment,
			   uint64_t offset, uint32_t value, uint32_t *old)
{
	char *base = NULL;
	int err = find_word(window, rank, segment, offset, sizeof(value), &base);

	if (err)
		return err;
	value = atomic_fetch_add((_Atomic uint32_t *)(base + offset), value);
	if (old)
		*old = value;
	return 0;
}

int bpe_window_fetch_add64(struct bpe_window *window, uint64_t rank, unsigned int segment,
			   uint64_t offset, uint64_t value, uint64_t *old)
{
	char *base = NULL;
	int err = find_word(window, rank, segment, offset, sizeof(value), &base);

	if (err)
		return err;
	value = atomic_fetch_add((_Atomic uint64_t *)(base + offset), value);
	if (old)
		*old = value;
	return 0;
}

int bpe_window_add32(struct bpe_window *window, uint64_t rank, unsigned int segment,
		     uint64_t offset, uint32_t value)
{
	return bpe_window_fetch_add32(window, rank, segment, offset, value, NULL);
}

int bpe_window_add64(struct bpe_window *window, uint64_t rank, unsigned int segment,
		     uint64_t offset, uint64_t value)
{
	return bpe_window_fetch_add64(window, rank, segment, offset, value, NULL);
}
