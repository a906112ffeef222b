// SPDX-License-Identifier: MIT
/*
 * The shuffle sorts the documents by a key that follows from the seed and their
 * number.  A document's data goes through the sort with it, so that files are read
 * in order, unless it is long enough to be worth a seek.
 */
#include <stdlib.h>
#include <string.h>

#include "../internal.h"
#include "shuffle.h"
#include "sort.h"

#define USUAL_MEMORY	(64 * MiB)

/* The unshuffled files.  A record of the sort has a document's data in this order. */
enum { IDS, MASK, ENTRIES, NR_SOURCES };

/* The start of a record: where a document's data lies in each of those files. */
struct place {
	uint64_t pos[NR_SOURCES];
	uint64_t len[NR_SOURCES];
};

/**
 * struct shuffle - a shuffle
 * @to: takes the documents
 * @sort: orders them
 * @sources: the unshuffled files
 * @scout: reads the entries ahead of @sources, to find where each document ends
 * @buffers: for those cursors
 * @chunk: ids or mask on their way to @to
 */
struct shuffle {
	struct writer *to;
	struct sort *sort;
	struct cursor sources[NR_SOURCES];
	struct cursor scout;
	char buffers[NR_SOURCES + 1][BUFFER_SIZE];
	char chunk[BUFFER_SIZE];
};

/*
 * Output number @nr of SplitMix64, counted from 0.  Each step can be undone, so no two
 * documents have the same key.  Users rely on this order: it must never change.
 */
static uint64_t key_of(uint64_t seed, uint64_t nr)
{
	uint64_t z = seed + (nr + 1) * UINT64_C(0x9e3779b97f4a7c15);

	z = (z ^ (z >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
	z = (z ^ (z >> 27)) * UINT64_C(0x94d049bb133111eb);
	return z ^ (z >> 31);
}

static int poll_caller(void *arg)
{
	const struct output_config *config = ((struct shuffle *)arg)->to->config;

	return config->poll ? config->poll(config->arg) : 0;
}

/* Moves @place on to the next document. */
static int find_next(struct shuffle *shuffle, struct place *place)
{
	const struct layout *layout = shuffle->to->layout;
	uint64_t left = cursor_left(&shuffle->sources[IDS]) / layout->id_size, nr_ids = 0;
	struct entry entry;

	for (int i = 0; i < NR_SOURCES; i++) {
		place->pos[i] += place->len[i];
		place->len[i] = 0;
	}
	do {
		int err = cursor_read(&shuffle->scout, &entry, sizeof(entry));

		if (err)
			return err;
		if (entry.nr_ids > left - nr_ids)
			return partial_file_damaged(shuffle->scout.file);
		nr_ids += entry.nr_ids;
		place->len[ENTRIES] += sizeof(entry);
	} while (!entry.last);
	place->len[IDS] = nr_ids * layout->id_size;
	place->len[MASK] = layout->has_mask ? nr_ids : 0;
	return 0;
}

static int add_document(struct shuffle *shuffle, const struct place *place, uint64_t key)
{
	uint64_t len = sizeof(*place) + place->len[IDS] + place->len[MASK] + place->len[ENTRIES];
	bool carried = len <= sort_max_record(shuffle->sort);
	char *record;
	int err = sort_add(shuffle->sort, key, carried ? len : sizeof(*place), &record);

	if (err)
		return err;
	record = mempcpy(record, place, sizeof(*place));
	for (int i = 0; !err && i < NR_SOURCES; i++) {
		struct cursor *source = &shuffle->sources[i];
		uint64_t end = place->pos[i] + place->len[i];

		if (carried) {
			err = cursor_read(source, record, place->len[i]);
			record += place->len[i];
		} else {
			cursor_seek(source, end, source->end - end);
		}
	}
	return err;
}

static int copy_data(struct shuffle *shuffle, struct cursor *from, bool is_mask)
{
	struct writer *to = shuffle->to;
	int err = 0;

	while (!err && cursor_left(from)) {
		size_t len = min_u64(cursor_left(from), sizeof(shuffle->chunk));

		err = cursor_read(from, shuffle->chunk, len);
		if (!err && is_mask)
			err = appender_add(writer_side(to, FILE_MASK), shuffle->chunk, len);
		else if (!err)
			err = writer_stored_ids(to, shuffle->chunk, len / to->totals.id_size);
		if (!err && cursor_left(from))
			err = poll_caller(shuffle);
	}
	return err;
}

static int copy_entries(struct writer *to, struct cursor *from)
{
	int err = 0;

	while (!err && cursor_left(from)) {
		struct entry entry;

		err = cursor_read(from, &entry, sizeof(entry));
		if (err)
			return err;
		to->document.input = entry.input;
		to->document.row = entry.row;
		err = entry.last ? writer_document(to, entry.nr_ids) :
				   writer_sequence(to, entry.nr_ids);
	}
	return err;
}

static int take_document(void *arg, char *record, size_t len)
{
	struct shuffle *shuffle = arg;
	struct cursor from[NR_SOURCES];
	struct place place;

	memcpy(&place, record, sizeof(place));
	record += sizeof(place);
	for (int i = 0; i < NR_SOURCES; i++) {
		if (len > sizeof(place)) {
			from[i] = (struct cursor){ .buf = record, .tail = place.len[i] };
			record += place.len[i];
		} else {
			from[i] = shuffle->sources[i];
			cursor_seek(&from[i], place.pos[i], place.len[i]);
		}
	}
	return copy_data(shuffle, &from[IDS], false) ?: copy_data(shuffle, &from[MASK], true) ?:
	       copy_entries(shuffle->to, &from[ENTRIES]);
}

static struct cursor read_whole(const struct partial_file *file, uint64_t size, char *buf)
{
	return (struct cursor){ .file = file, .end = size, .buf = buf, .size = BUFFER_SIZE };
}

static int add_all(struct shuffle *shuffle, struct writer *from)
{
	const struct appender *entries = writer_side(from, FILE_ENTRIES);
	const struct appender *mask = writer_side(from, FILE_MASK);
	const struct layout *layout = from->layout;
	char (*buf)[BUFFER_SIZE] = shuffle->buffers;
	struct place place = {};
	int err = 0;

	shuffle->sources[IDS] = read_whole(&from->tail, layout->tokens * layout->id_size, buf[IDS]);
	shuffle->sources[MASK] = read_whole(&mask->file, mask->size, buf[MASK]);
	shuffle->sources[ENTRIES] = read_whole(&entries->file, entries->size, buf[ENTRIES]);
	shuffle->scout = read_whole(&entries->file, entries->size, buf[NR_SOURCES]);

	for (uint64_t i = 0; !err && i < layout->documents; i++)
		err = poll_caller(shuffle) ?: find_next(shuffle, &place) ?:
		      add_document(shuffle, &place, key_of(layout->seed, i));
	if (!err && (cursor_left(&shuffle->sources[IDS]) || cursor_left(&shuffle->scout)))
		return partial_file_damaged(&entries->file);
	return err;
}

int shuffle_documents(struct writer *from, struct writer *to)
{
	struct shuffle *shuffle = malloc(sizeof(*shuffle));
	int err;

	if (!shuffle)
		return fail_no_memory();
	shuffle->to = to;
	shuffle->sort = sort_new(to->partial, to->config->shuffle_memory ?: USUAL_MEMORY,
				 poll_caller, shuffle);
	if (shuffle->sort)
		err = add_all(shuffle, from) ?: sort_finish(shuffle->sort, take_document);
	else
		err = fail_no_memory();
	sort_free(shuffle->sort);
	free(shuffle);
	return err;
}
