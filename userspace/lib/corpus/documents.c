// SPDX-License-Identifier: MIT
/*
 * Where documents and sequences begin and end.  That goes to Megatron's index and
 * the table of documents or, while the ids wait for the shuffle, to a list of entries.
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "../internal.h"
#include "writer.h"

#define TABLE_HEADER	"file,row,position,length\n"

static int add_entry(struct writer *writer, uint64_t nr_ids, bool last)
{
	const struct entry entry = {
		.nr_ids = nr_ids,
		.row = writer->document.row,
		.input = writer->document.input,
		.last = last,
	};

	return appender_add(writer_side(writer, FILE_ENTRIES), &entry, sizeof(entry));
}

static int add_sequence(struct writer *writer, uint64_t nr_ids)
{
	uint32_t length = nr_ids;

	writer->document.tokens += nr_ids;
	writer->document.sequences++;
	if (!format_uses(writer->layout, FILE_INDEX))
		return 0;
	writer->layout->sequences++;
	return appender_add(writer_side(writer, FILE_INDEX), &length, sizeof(length));
}

int writer_sequence(struct writer *writer, uint64_t nr_ids)
{
	int err = add_sequence(writer, nr_ids);

	return err || !writer->layout->unshuffled ? err : add_entry(writer, nr_ids, false);
}

/* CSV takes any byte between quotes, and a quote if it is doubled. */
static int add_quoted(struct appender *table, const char *text)
{
	int err = appender_add(table, "\"", 1);

	for (const char *quote; !err && (quote = strchr(text, '"')); text = quote + 1)
		err = appender_add(table, text, quote + 1 - text) ?: appender_add(table, "\"", 1);
	return err ?: appender_add(table, text, strlen(text)) ?: appender_add(table, "\"", 1);
}

static int add_row(struct writer *writer)
{
	const struct output_config *config = writer->config;
	struct appender *table = writer_side(writer, FILE_TABLE);
	char numbers[3 * sizeof(",18446744073709551615")];
	int len, err = table->size ? 0 : appender_add(table, TABLE_HEADER, strlen(TABLE_HEADER));

	len = snprintf(numbers, sizeof(numbers), ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 "\n",
		       writer->document.row, writer->totals.tokens - writer->totals.open_tokens,
		       writer->document.tokens);
	return err ?: add_quoted(table, config->input_name(config->arg, writer->document.input)) ?:
	       appender_add(table, numbers, len);
}

static int add_count(struct writer *writer)
{
	const struct count count = { writer->layout->documents, writer->document.sequences };

	return appender_add(writer_side(writer, FILE_COUNTS), &count, sizeof(count));
}

int writer_document(struct writer *writer, uint64_t nr_ids)
{
	struct layout *layout = writer->layout;
	int err = nr_ids || layout->old_rules ? add_sequence(writer, nr_ids) : 0;

	if (!err && layout->unshuffled)
		err = add_entry(writer, nr_ids, true);
	if (!err && writer->document.sequences != 1 && format_uses(layout, FILE_COUNTS))
		err = add_count(writer);
	if (!err && format_uses(layout, FILE_TABLE))
		err = add_row(writer);
	writer->totals.documents = ++layout->documents;
	writer->totals.open_tokens -= writer->document.tokens;
	writer->document.tokens = 0;
	writer->document.sequences = 0;
	return err;
}

void documents_drop_open(struct writer *writer)
{
	struct appender *entries = writer_side(writer, FILE_ENTRIES);
	struct layout *layout = writer->layout;

	if (layout->unshuffled)
		appender_rewind(entries,
				entries->size - writer->document.sequences * sizeof(struct entry));
	if (format_uses(layout, FILE_INDEX)) {
		layout->sequences -= writer->document.sequences;
		appender_rewind(writer_side(writer, FILE_INDEX),
				format_growing_size(layout, FILE_INDEX));
	}
	writer->document.tokens = 0;
	writer->document.sequences = 0;
}

/* No ids are buffered any more, so the cursor borrows their buffer. */
static struct cursor read_side(struct writer *writer, uint32_t file, uint64_t from)
{
	const struct appender *side = writer_side(writer, file);

	return (struct cursor){
		.file = &side->file,
		.pos = from,
		.end = side->size,
		.buf = (char *)&writer->buffer,
		.size = sizeof(writer->buffer),
	};
}

/* Each sequence's offset in the file of ids. */
static int add_offsets(struct writer *writer, struct appender *index)
{
	struct cursor lengths = read_side(writer, FILE_INDEX, INDEX_HEADER_SIZE);
	const struct layout *layout = writer->layout;
	uint64_t offset = 0;

	while (cursor_left(&lengths)) {
		uint32_t length;
		int err = cursor_read(&lengths, &length, sizeof(length)) ?:
			  appender_add(index, &offset, sizeof(offset));

		if (err)
			return err;
		offset += (uint64_t)length * layout->id_size;
	}
	return offset == layout->tokens * layout->id_size ? 0 : partial_file_damaged(&index->file);
}

/* Each document's first sequence, and then the number of sequences. */
static int add_starts(struct writer *writer, struct appender *index)
{
	struct cursor counts = read_side(writer, FILE_COUNTS, 0);
	struct count next = { .document = UINT64_MAX };
	uint64_t start = 0;
	int err = appender_add(index, &start, sizeof(start));

	for (uint64_t i = 0; !err && i < writer->layout->documents; i++) {
		if ((!i || next.document < i) && cursor_left(&counts))
			err = cursor_read(&counts, &next, sizeof(next));
		start += next.document == i ? next.sequences : 1;
		err = err ?: appender_add(index, &start, sizeof(start));
	}
	if (!err && (start != writer->layout->sequences || cursor_left(&counts)))
		return partial_file_damaged(&index->file);
	return err;
}

int documents_complete_index(struct writer *writer)
{
	struct appender *index = writer_side(writer, FILE_INDEX);

	return add_offsets(writer, index) ?: add_starts(writer, index) ?: appender_flush(index);
}
