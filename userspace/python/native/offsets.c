// SPDX-License-Identifier: MIT
/* Encoding with offsets, which count characters in a str. */
#include "native.h"

/* A place in valid UTF-8, and the number of characters before it. */
struct cursor {
	const char *text;
	size_t bytes;
	size_t chars;
};

static bool starts_char(char byte)
{
	return (byte & 0xc0) != 0x80;
}

/* Ids that share a character overlap, so the cursor may have to go back a little. */
static size_t chars_before(struct cursor *at, size_t offset)
{
	while (at->bytes < offset)
		at->chars += starts_char(at->text[at->bytes++]);
	while (at->bytes > offset)
		at->chars -= starts_char(at->text[--at->bytes]);
	return at->chars;
}

/* Needs no GIL. */
static void count_in_chars(const char *text, struct bpe_span *span, size_t nr)
{
	struct cursor at = { .text = text };

	for (size_t i = 0; i < nr; i++) {
		if (!span[i].end)
			continue;
		span[i].start = chars_before(&at, span[i].start);
		span[i].end = chars_before(&at, span[i].end);
	}
}

PyObject *encode_offsets(struct bpe_context *ctx, PyObject *object,
			 struct bpe_encode_options *options)
{
	struct bpe_result result = { .size = sizeof(result) };
	struct bpe_span *spans;
	PyObject *ids;
	struct text text;
	struct gil gil;
	uint32_t *id;
	bool wide;
	int err;

	if (text_get(&text, object))
		return NULL;
	wide = text.str && PyUnicode_GetLength(text.str) != text.len;
	options->check = gil_check;
	options->check_arg = &gil;

	gil_release(&gil);
	err = bpe_encode_offsets(ctx, text.data, text.len, options, &id, &spans, &result);
	if (!err && wide)
		count_in_chars(text.data, spans, result.nr_tokens);
	gil_take(&gil);
	text_put(&text);
	if (err)
		return error_raise_last(err);
	ids = ids_adopt(id, result.nr_tokens, bpe_free);
	if (ids)
		((struct ids *)ids)->spans = spans;
	else
		bpe_free(spans);
	return ids;
}

/* Most ids start where the one before ends, and then the two pairs share that int. */
PyObject *spans_to_list(const struct bpe_span *span, Py_ssize_t nr)
{
	PyObject *list = PyList_New(nr), *end = NULL;

	for (Py_ssize_t i = 0; list && i < nr; i++) {
		PyObject *start, *pair;

		start = i && span[i].start == span[i - 1].end ? Py_NewRef(end) :
								PyLong_FromSize_t(span[i].start);
		end = PyLong_FromSize_t(span[i].end);
		pair = start && end ? PyTuple_Pack(2, start, end) : NULL;
		Py_XDECREF(start);
		Py_XDECREF(end);
		/* A pair of ints is part of no cycle, so the collector need not visit it. */
		if (pair)
			PyObject_GC_UnTrack(pair);
		if (!pair || PyList_SetItem(list, i, pair))
			Py_CLEAR(list);
	}
	return list;
}
