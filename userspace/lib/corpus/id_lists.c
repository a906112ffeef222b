// SPDX-License-Identifier: MIT
/* A stream whose rows are lists of ids, each with a loss mask if that was asked for. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "table.h"
#include "tokenizer/arrow_abi.h"

#define BLOCK_LEN	1024
#define CAUSE_SIZE	(TOK_MAX_KEY + 128)

/* Arrow's letters for booleans, and for the signed and unsigned integers of each width. */
#define ITEM_FORMATS	"bcCsSiIlL"

/**
 * struct column - a column of lists of integers
 * @name: its name
 * @index: its place among the stream's columns
 * @wide: its offsets have 64 bits
 * @fixed_len: the length of every list, or -1 if there are offsets
 * @item: one of ITEM_FORMATS
 * @limit: all items must be less than this
 */
struct column {
	const char *name;
	int64_t index;
	bool wide;
	int64_t fixed_len;
	char item;
	uint64_t limit;
};

/* The list in one row: @len of @items from @start on, which includes their offset. */
struct list {
	const struct ArrowArray *items;
	char format;
	int64_t start;
	int64_t len;
};

struct id_lists {
	struct run *run;
	struct column ids;
	struct column mask;	/* Its name is NULL if there is none. */
	uint64_t row;
};

static int fail_stream(struct run *run, int code)
{
	struct ArrowArrayStream *stream = run->options.stream;

	return fail(code > 0 ? -code : -EIO, "%s: %s", input_name(run->inputs),
		    stream->get_last_error(stream) ?: "it could not be read");
}

static bool parse_type(const struct ArrowSchema *type, struct column *column)
{
	const struct ArrowSchema *item = type->n_children == 1 ? type->children[0] : NULL;

	column->wide = !strcmp(type->format, "+L");
	column->fixed_len = -1;
	if (!strncmp(type->format, "+w:", 3))
		column->fixed_len = strtoll(type->format + 3, NULL, 10);
	if (!column->wide && column->fixed_len < 0 && strcmp(type->format, "+l") != 0)
		return false;
	if (!item || item->dictionary || strlen(item->format) != 1)
		return false;
	column->item = *item->format;
	return strchr(ITEM_FORMATS, column->item);
}

static int find_column(struct run *run, const struct ArrowSchema *schema, struct column *column)
{
	for (int64_t i = 0; !strcmp(schema->format, "+s") && i < schema->n_children; i++) {
		if (strcmp(schema->children[i]->name ?: "", column->name) != 0)
			continue;
		column->index = i;
		if (parse_type(schema->children[i], column))
			return 0;
		return fail(-EBADMSG, "%s: the column \"%s\" does not hold lists of integers",
			    input_name(run->inputs), column->name);
	}
	return fail(-EBADMSG, "%s: there is no column \"%s\"", input_name(run->inputs),
		    column->name);
}

static bool bit_at(const void *bits, int64_t i)
{
	return ((const uint8_t *)bits)[i / 8] >> (i % 8) & 1;
}

/* @i includes the array's offset. */
static bool is_null(const struct ArrowArray *array, int64_t i)
{
	return array->null_count && array->buffers[0] && !bit_at(array->buffers[0], i);
}

/* A negative number comes out larger than any id.  Arrow's buffers need not be aligned. */
static uint64_t integer_at(const void *values, char format, int64_t i)
{
	size_t place = strchr(ITEM_FORMATS, format) - ITEM_FORMATS, size;
	uint64_t value = 0;

	if (!place)
		return bit_at(values, i);
	size = 1UL << (place - 1) / 2;
	memcpy(&value, (const char *)values + i * size, size);
	return place % 2 && value >> (8 * size - 1) ? UINT64_MAX : value;
}

static uint64_t item_at(const struct list *list, int64_t i)
{
	i += list->start;
	return is_null(list->items, i) ? UINT64_MAX :
					 integer_at(list->items->buffers[1], list->format, i);
}

/* Returns false, and fills in @cause, if the row is bad. */
static bool get_list(const struct column *column, const struct ArrowArray *batch, int64_t row,
		     struct list *list, char *cause)
{
	const struct ArrowArray *array = batch->children[column->index];
	int64_t i = array->offset + batch->offset + row;
	char offsets = column->wide ? 'l' : 'i';

	if (is_null(batch, batch->offset + row) || is_null(array, i)) {
		snprintf(cause, CAUSE_SIZE, "the column \"%s\" is null", column->name);
		return false;
	}
	*list = (struct list){ array->children[0], column->item, i * column->fixed_len,
			       column->fixed_len };
	if (column->fixed_len < 0) {
		list->start = (int64_t)integer_at(array->buffers[1], offsets, i);
		list->len = (int64_t)integer_at(array->buffers[1], offsets, i + 1) - list->start;
	}
	list->start += list->items->offset;
	for (i = 0; i < list->len; i++) {
		if (item_at(list, i) < column->limit)
			continue;
		snprintf(cause, CAUSE_SIZE,
			 "item %" PRId64 " of the column \"%s\" is not from 0 to %" PRIu64, i,
			 column->name, column->limit - 1);
		return false;
	}
	return true;
}

static int write_ids(struct id_lists *lists, const uint32_t *ids, const uint8_t *mask, size_t nr)
{
	int err = commit_ids(lists->run, ids, nr);

	return err || !lists->mask.name ? err : output_mask(lists->run->output, mask, nr);
}

/* End-of-text is not part of the caller's list, so its mask is 0. */
static int write_delimiter(struct id_lists *lists, uint32_t id)
{
	return id == TOK_NO_ID ? 0 : write_ids(lists, &id, &(uint8_t){ 0 }, 1);
}

static int write_document(struct id_lists *lists, const struct list *ids, const struct list *mask)
{
	struct run *run = lists->run;
	uint32_t block[BLOCK_LEN], entry = 0;
	uint8_t bytes[BLOCK_LEN];
	int err;

	if (!ids->len && run_has_sequences(run))
		return commit_records(run, &entry, 1);
	err = write_delimiter(lists, run->before);
	for (int64_t done = 0; !err && done < ids->len; done += BLOCK_LEN) {
		int64_t nr = (int64_t)min_u64(BLOCK_LEN, ids->len - done);

		for (int64_t i = 0; i < nr; i++) {
			block[i] = item_at(ids, done + i);
			bytes[i] = mask->items ? item_at(mask, done + i) : 0;
		}
		err = write_ids(lists, block, bytes, nr);
	}
	entry = ids->len + (run->before != TOK_NO_ID) + (run->after != TOK_NO_ID);
	return err ?: write_delimiter(lists, run->after) ?: commit_records(run, &entry, 1);
}

static int enter_row(struct id_lists *lists, const struct ArrowArray *batch, int64_t row)
{
	struct list ids, mask = { 0 };
	char cause[CAUSE_SIZE];

	if (!get_list(&lists->ids, batch, row, &ids, cause) ||
	    (lists->mask.name && !get_list(&lists->mask, batch, row, &mask, cause)))
		return commit_bad_row(lists->run, cause);
	if (ids.len < 0 || ids.len > INT32_MAX - 2)
		return commit_bad_row(lists->run, "the list has too many ids");
	if (!lists->mask.name || mask.len == ids.len)
		return write_document(lists, &ids, &mask);
	snprintf(cause, sizeof(cause),
		 "there are %" PRId64 " ids, but the mask has %" PRId64 " items", ids.len, mask.len);
	return commit_bad_row(lists->run, cause);
}

/* A batch that has been released marks the end. */
static int enter_batch(struct id_lists *lists, const struct ArrowArray *batch)
{
	struct run *run = lists->run;
	int64_t nr = batch->release ? batch->length : 0;
	struct step step = {
		.mode = TOK_RECORD_FRAMED,
		.from = lists->row,
		.to = lists->row + nr,
		.last = !batch->release,
		.in_rows = true,
	};
	int err = commit_begin(run, &step);

	for (int64_t row = 0; !err && row < nr; row++)
		err = enter_row(lists, batch, row) ?: progress_tick(run);
	lists->row = step.to;
	return err ?: commit_end(run, &step);
}

static int read_schema(struct id_lists *lists)
{
	struct run *run = lists->run;
	struct ArrowSchema schema;
	int err = run->options.stream->get_schema(run->options.stream, &schema);

	if (err)
		return fail_stream(run, err);
	err = find_column(run, &schema, &lists->ids);
	if (!err && lists->mask.name)
		err = find_column(run, &schema, &lists->mask);
	schema.release(&schema);
	return err;
}

int enter_id_lists(struct run *run)
{
	struct id_lists lists = {
		.run = run,
		.ids = { .name = run->field, .limit = tok_vocab_info(run->vocab)->nr_ids },
		.mask = { .name = run->options.mask_field, .limit = 2 },
	};
	int err = read_schema(&lists);

	while (!err) {
		struct ArrowArray batch;

		err = run->options.stream->get_next(run->options.stream, &batch);
		if (err)
			return fail_stream(run, err);
		err = enter_batch(&lists, &batch);
		if (!batch.release)
			break;
		batch.release(&batch);
	}
	return err;
}
