// SPDX-License-Identifier: MIT
/*
 * The rows of an ArrowArrayStream as frames.  Its arrays come from the caller's own
 * process and do not give the sizes of their buffers, so they are trusted.
 */
#include <stdio.h>

#include "tokenizer/arrow_abi.h"
#include "tokenizer/base/util.h"
#include "tokenizer/records/columns_stream.h"

/* A string view holds a text of up to this length itself. */
#define VIEW_INLINE	12

struct stream_cursor {
	struct tok_cursor cursor;
	struct ArrowArrayStream *stream;
	struct ArrowSchema schema;
	int64_t column;		/* or -1 if the stream's arrays are the column */
	struct ArrowArray batch;
	int64_t at;		/* the next row of @batch */
	bool ended;
};

static bool is_one_of(const char *format, const char *letters)
{
	return format[0] && !format[1] && strchr(letters, format[0]);
}

static bool is_string(const char *format)
{
	return is_one_of(format, "uUzZn") || (format[0] == 'v' && is_one_of(format + 1, "uz"));
}

static bool is_list(const char *format)
{
	return format[0] == '+' && (is_one_of(format + 1, "lL") || !strncmp(format, "+w:", 3) ||
				    (format[1] == 'v' && is_one_of(format + 2, "lL")));
}

static bool holds_text(const struct ArrowSchema *type, bool may_be_list)
{
	if (type->dictionary)
		return holds_text(type->dictionary, may_be_list);
	if (may_be_list && is_list(type->format))
		return holds_text(type->children[0], false);
	return is_string(type->format);
}

static const char *type_in_words(const struct ArrowSchema *type)
{
	const char *format = type->format;

	if (type->dictionary)
		return type_in_words(type->dictionary);
	if (is_one_of(format, "cCsSiIlLefg") || format[0] == 'd')
		return "numbers";
	if (is_list(format))
		return "lists of other values";
	if (format[0] == 't')
		return "dates or times";
	if (format[0] == 'b')
		return "booleans";
	return strcmp(format, "+s") ? "values of another type" : "structs";
}

static bool is_null(const struct ArrowArray *array, int64_t i)
{
	const uint8_t *valid = array->null_count ? array->buffers[0] : NULL;

	return valid && !(valid[i / 8] >> i % 8 & 1);
}

/* Element @i of an array of integers whose type is Arrow's @letter. */
static int64_t integer_at(const void *buffer, char letter, int64_t i)
{
	const uint8_t *bytes = buffer;

	switch (letter) {
	case 'c':
	case 'C':
		return bytes[i];
	case 's':
	case 'S':
		return bytes[2 * i] | bytes[2 * i + 1] << 8;
	case 'i':
	case 'I':
		return load_le32(bytes + 4 * i);
	default:
		return load_le64(bytes + 8 * i);
	}
}

static int add_value(struct tok_frames *frames, const struct ArrowSchema *type,
		     const struct ArrowArray *array, int64_t i);

static int add_view(struct tok_frames *frames, const struct ArrowArray *array, int64_t i)
{
	const uint8_t *view = (const uint8_t *)array->buffers[1] + 16 * i;
	const uint8_t *text = view + 4;
	uint32_t len = load_le32(view);

	if (len > VIEW_INLINE)
		text = (const uint8_t *)array->buffers[2 + load_le32(view + 8)] +
		       load_le32(view + 12);
	return tok_frames_add(frames, TOK_FRAME_STRING, text, len);
}

static int add_string(struct tok_frames *frames, char width, const struct ArrowArray *array,
		      int64_t i)
{
	int64_t start = integer_at(array->buffers[1], width, i);
	int64_t len = integer_at(array->buffers[1], width, i + 1) - start;

	return tok_frames_add(frames, TOK_FRAME_STRING,
			      len ? (const uint8_t *)array->buffers[2] + start : NULL, len);
}

static int add_list(struct tok_frames *frames, const struct ArrowSchema *type,
		    const struct ArrowArray *array, int64_t i)
{
	char width = strchr(type->format, 'L') ? 'l' : 'i';
	size_t start = frames->len;
	int64_t item, end;
	int ret;

	if (type->format[1] == 'w') {
		int64_t size = strtoll(type->format + 3, NULL, 10);

		item = i * size;
		end = item + size;
	} else {
		item = integer_at(array->buffers[1], width, i);
		end = type->format[1] == 'v' ? item + integer_at(array->buffers[2], width, i) :
					       integer_at(array->buffers[1], width, i + 1);
	}
	ret = tok_frames_add(frames, TOK_FRAME_LIST, NULL, 0);
	for (; !ret && item < end; item++)
		ret = add_value(frames, type->children[0], array->children[0], item);
	if (!ret)
		tok_frames_end_list(frames, start);
	return ret;
}

static int add_value(struct tok_frames *frames, const struct ArrowSchema *type,
		     const struct ArrowArray *array, int64_t i)
{
	char letter = type->format[0];

	i += array->offset;
	if (letter == 'n' || is_null(array, i))
		return tok_frames_add(frames, TOK_FRAME_NULL, NULL, 0);
	if (type->dictionary)
		return add_value(frames, type->dictionary, array->dictionary,
				 integer_at(array->buffers[1], letter, i));
	if (letter == '+')
		return add_list(frames, type, array, i);
	if (letter == 'v')
		return add_view(frames, array, i);
	return add_string(frames, letter == 'U' || letter == 'Z' ? 'l' : 'i', array, i);
}

static int add_row(struct stream_cursor *self, struct tok_frames *frames)
{
	const struct ArrowArray *batch = &self->batch;
	int64_t i = self->at++;

	if (self->column < 0)
		return add_value(frames, &self->schema, batch, i);
	i += batch->offset;
	if (is_null(batch, i))
		return tok_frames_add(frames, TOK_FRAME_NULL, NULL, 0);
	return add_value(frames, self->schema.children[self->column],
			 batch->children[self->column], i);
}

static int stream_failed(struct ArrowArrayStream *stream, int code, struct tok_error *err)
{
	const char *message = stream->get_last_error(stream);

	return tok_fail(err, code > 0 ? -code : -EIO, "%s", message ?: strerror(code));
}

static void release_batch(struct stream_cursor *self)
{
	if (self->batch.release)
		self->batch.release(&self->batch);
	self->batch = (struct ArrowArray){};
	self->at = 0;
}

static int stream_next(struct tok_cursor *cursor, struct tok_frames *frames, struct tok_error *err)
{
	struct stream_cursor *self = container_of(cursor, struct stream_cursor, cursor);

	while (!self->ended && self->at >= self->batch.length) {
		struct ArrowArray batch = {};
		int code;

		release_batch(self);
		code = self->stream->get_next(self->stream, &batch);
		if (code)
			return stream_failed(self->stream, code, err);
		self->batch = batch;
		self->ended = !batch.release;
	}
	if (self->ended)
		return 0;
	return add_row(self, frames) ? tok_fail(err, -ENOMEM, "out of memory") : 1;
}

static void stream_close(struct tok_cursor *cursor)
{
	struct stream_cursor *self = container_of(cursor, struct stream_cursor, cursor);

	release_batch(self);
	self->schema.release(&self->schema);
	free(self);
}

/* Ends the message in @err with the names of the columns. */
static int fail_with_columns(const struct ArrowSchema *schema, struct tok_error *err)
{
	for (int64_t i = 0; i < schema->n_children; i++) {
		size_t len = strlen(err->msg);

		snprintf(err->msg + len, sizeof(err->msg) - len, "%s\"%s\"",
			 i ? ", " : "; the columns are ", schema->children[i]->name ?: "");
	}
	return -EBADMSG;
}

static int find_column(struct stream_cursor *self, const char *name, struct tok_error *err)
{
	const struct ArrowSchema *schema = &self->schema;
	int found = 0;

	self->column = -1;
	if (strcmp(schema->format, "+s")) {
		if (holds_text(schema, true))
			return 0;
		return tok_fail(err, -EBADMSG, "it holds %s, not text", type_in_words(schema));
	}
	for (int64_t i = 0; i < schema->n_children; i++) {
		if (!strcmp(schema->children[i]->name ?: "", name)) {
			self->column = i;
			found++;
		}
	}
	if (found != 1)
		tok_error_set(err, "there is %s column \"%s\"", found ? "more than one" : "no",
			      name);
	else if (!holds_text(schema->children[self->column], true))
		tok_error_set(err, "the column \"%s\" holds %s, not text", name,
			      type_in_words(schema->children[self->column]));
	else
		return 0;
	/* A stream of just this column may have been chosen from a table that has others. */
	return found == 1 && schema->n_children == 1 ? -EBADMSG : fail_with_columns(schema, err);
}

int tok_stream_cursor(struct ArrowArrayStream *stream, const char *column,
		      struct tok_cursor **cursor, struct tok_error *err)
{
	struct stream_cursor *self;
	int ret;

	if (!stream->release)
		return tok_fail(err, -EINVAL, "the stream has been released");
	self = calloc(1, sizeof(*self));
	if (!self)
		return tok_fail(err, -ENOMEM, "out of memory");
	self->cursor = (struct tok_cursor){ .next = stream_next, .close = stream_close };
	self->stream = stream;
	ret = stream->get_schema(stream, &self->schema);
	if (ret) {
		free(self);
		return stream_failed(stream, ret, err);
	}
	ret = find_column(self, column, err);
	if (ret)
		stream_close(&self->cursor);
	else
		*cursor = &self->cursor;
	return ret;
}
