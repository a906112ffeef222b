// SPDX-License-Identifier: MIT
/*
 * An external merge sort.  Each time the memory is full, its records go to a file as
 * one sorted batch.  Batches are merged into longer ones, as many at a time as the
 * memory has buffers for, until one last merge can take them all.
 *
 * In a file, a batch is its size in 8 bytes and then each record after its header.
 */
#include <stdlib.h>
#include <string.h>

#include "../internal.h"
#include "buffered.h"
#include "sort.h"

/* A merge reads this much of a batch at a time, and no record is longer. */
#define MAX_BLOCK	(256 * KiB)
#define MIN_BLOCKS	4
#define MAX_WAYS	255

/* @offset is the record's place in memory, and means nothing in a file. */
struct header {
	uint64_t key;
	uint32_t len;
	uint32_t offset;
};

/* A batch that is being merged, and the header of its next record. */
struct way {
	struct header next;
	struct cursor cursor;
};

/**
 * struct sort - a sort
 * @partial: the folder for its files
 * @poll: see sort_new()
 * @arg: likewise
 * @memory: records from its start, and their headers from its end.  A merge divides
 *	it into blocks: one for each way, and one for the record that is next.
 * @size: of @memory
 * @block: the size of a block
 * @used: bytes of records in @memory
 * @nr: their number
 * @nr_batches: in @to
 * @to: the file that takes batches
 * @from: the file that is being merged
 * @ways: of a merge
 * @heap: the ways that have records left, with the lowest key first
 */
struct sort {
	struct partial *partial;
	int (*poll)(void *arg);
	void *arg;
	char *memory;
	size_t size;
	size_t block;
	size_t used;
	size_t nr;
	uint64_t nr_batches;
	struct appender to;
	struct partial_file from;
	struct way ways[MAX_WAYS];
	struct way *heap[MAX_WAYS];
};

static struct header *headers(const struct sort *sort)
{
	return (struct header *)(sort->memory + sort->size) - sort->nr;
}

static int by_key(const void *a, const void *b)
{
	uint64_t x = ((const struct header *)a)->key, y = ((const struct header *)b)->key;

	return (x > y) - (x < y);
}

static int start_batch(struct sort *sort, uint64_t size)
{
	int err = sort->to.file.fd < 0 ? partial_file_temporary(sort->partial, &sort->to.file) : 0;

	sort->nr_batches++;
	return err ?: appender_add(&sort->to, &size, sizeof(size));
}

/* With no @take, the record goes to the batch that was started last. */
static int put(struct sort *sort, const struct header *header, char *record, sort_take_fn take)
{
	int err = sort->poll(sort->arg);

	if (err || take)
		return err ?: take(sort->arg, record, header->len);
	return appender_add(&sort->to, header, sizeof(*header)) ?:
	       appender_add(&sort->to, record, header->len);
}

static int empty_memory(struct sort *sort, sort_take_fn take)
{
	struct header *header = headers(sort);
	int err = take ? 0 : start_batch(sort, sort->used + sort->nr * sizeof(*header));

	qsort(header, sort->nr, sizeof(*header), by_key);
	for (size_t i = 0; !err && i < sort->nr; i++)
		err = put(sort, &header[i], sort->memory + header[i].offset, take);
	sort->used = 0;
	sort->nr = 0;
	return err;
}

int sort_add(struct sort *sort, uint64_t key, size_t len, char **record)
{
	if (sort->used + len + (sort->nr + 1) * sizeof(struct header) > sort->size) {
		int err = empty_memory(sort, NULL);

		if (err)
			return err;
	}
	sort->nr++;
	*headers(sort) = (struct header){ key, len, sort->used };
	*record = sort->memory + sort->used;
	sort->used += len;
	return 0;
}

static void sift_down(struct way **heap, size_t nr, size_t at)
{
	struct way *way = heap[at];

	for (size_t child; (child = 2 * at + 1) < nr; at = child) {
		child += child + 1 < nr && heap[child + 1]->next.key < heap[child]->next.key;
		if (way->next.key < heap[child]->next.key)
			break;
		heap[at] = heap[child];
	}
	heap[at] = way;
}

static int read_header(const struct sort *sort, struct way *way)
{
	int err = cursor_read(&way->cursor, &way->next, sizeof(way->next));

	return err || way->next.len <= sort->block ? err : partial_file_damaged(&sort->from);
}

/* Opens the @nr batches at @pos, which it advances, and adds up their sizes. */
static int open_ways(struct sort *sort, size_t nr, uint64_t *pos, uint64_t *total)
{
	for (size_t i = 0; i < nr; i++) {
		struct way *way = &sort->ways[i];
		uint64_t size;
		int err = partial_file_read(&sort->from, &size, sizeof(size), *pos);

		if (err)
			return err;
		way->cursor = (struct cursor){
			.file = &sort->from,
			.buf = sort->memory + (i + 1) * sort->block,
			.size = sort->block,
		};
		cursor_seek(&way->cursor, *pos + sizeof(size), size);
		err = read_header(sort, way);
		if (err)
			return err;
		sort->heap[i] = way;
		*pos += sizeof(size) + size;
		*total += size;
	}
	for (size_t i = nr / 2; i--;)
		sift_down(sort->heap, nr, i);
	return 0;
}

static int merge(struct sort *sort, size_t nr, uint64_t *pos, sort_take_fn take)
{
	uint64_t total = 0;
	int err = open_ways(sort, nr, pos, &total);

	if (!err && !take)
		err = start_batch(sort, total);
	while (!err && nr) {
		struct way *way = sort->heap[0];

		err = cursor_read(&way->cursor, sort->memory, way->next.len) ?:
		      put(sort, &way->next, sort->memory, take);
		if (cursor_left(&way->cursor))
			err = err ?: read_header(sort, way);
		else
			sort->heap[0] = sort->heap[--nr];
		sift_down(sort->heap, nr, 0);
	}
	return err;
}

/* Goes through all batches once.  If one merge takes them all, none is left. */
static int merge_all(struct sort *sort, sort_take_fn take)
{
	size_t max = min_u64(sort->size / sort->block - 1, MAX_WAYS);
	uint64_t nr = sort->nr_batches, pos = 0;
	int err = appender_flush(&sort->to);

	sort->from = sort->to.file;
	sort->to.file.fd = -1;
	sort->to.size = 0;
	sort->nr_batches = 0;
	for (uint64_t done = 0; !err && done < nr; done += max)
		err = merge(sort, min_u64(nr - done, max), &pos, nr <= max ? take : NULL);
	partial_file_close(&sort->from);
	return err;
}

int sort_finish(struct sort *sort, sort_take_fn take)
{
	int err = empty_memory(sort, sort->nr_batches ? NULL : take);

	while (!err && sort->nr_batches)
		err = merge_all(sort, take);
	return err;
}

size_t sort_max_record(const struct sort *sort)
{
	return sort->block;
}

struct sort *sort_new(struct partial *partial, size_t memory, int (*poll)(void *arg), void *arg)
{
	struct sort *sort = calloc(1, sizeof(*sort));

	if (!sort)
		return NULL;
	sort->partial = partial;
	sort->poll = poll;
	sort->arg = arg;
	sort->size = memory - memory % sizeof(struct header);
	sort->block = min_u64(sort->size / MIN_BLOCKS, MAX_BLOCK);
	sort->to.file.fd = -1;
	sort->memory = malloc(sort->size);
	if (sort->memory)
		return sort;
	free(sort);
	return NULL;
}

void sort_free(struct sort *sort)
{
	if (!sort)
		return;
	partial_file_close(&sort->to.file);
	free(sort->memory);
	free(sort);
}
