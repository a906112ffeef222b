// SPDX-License-Identifier: MIT
/* One text, from memory or from a file, to its ids or their number. */
#include "native.h"

/* The host encodes this many bytes in less time than it takes to pass the GIL to and fro. */
#define MAX_LEN_WITH_GIL	4096

struct collector {
	uint32_t *id;
	size_t nr, cap;
};

/* An "O&" converter from (flags, backend, threads), which _options.py has checked. */
int options_convert(PyObject *tuple, void *arg)
{
	struct bpe_encode_options *options = arg;
	uint32_t *const fields[] = { &options->flags, &options->backend, &options->threads };

	*options = (struct bpe_encode_options){ .size = sizeof(*options) };
	for (size_t i = 0; i < sizeof(fields) / sizeof(*fields); i++) {
		PyObject *item = PyTuple_GetItem(tuple, i);

		if (!item)
			return 0;
		*fields[i] = PyLong_AsUnsignedLong(item);
	}
	return !PyErr_Occurred();
}

PyObject *encode_text(struct bpe_context *ctx, PyObject *object,
		      struct bpe_encode_options *options, bool count)
{
	struct bpe_result result;
	uint32_t *id = NULL;
	struct text text;
	struct gil gil;
	bool is_brief;
	int err;

	if (text_get(&text, object))
		return NULL;
	result.size = sizeof(result);
	is_brief = text.len <= MAX_LEN_WITH_GIL && options->backend != BPE_BACKEND_DEVICE;
	if (!is_brief) {
		options->check = gil_check;
		options->check_arg = &gil;
		gil_release(&gil);
	}
	err = bpe_encode(ctx, text.data, text.len, options, count ? NULL : &id, &result);
	if (!is_brief)
		gil_take(&gil);
	text_put(&text);
	if (err)
		return error_raise_last(err);
	if (count)
		return PyLong_FromUnsignedLongLong(result.nr_tokens);
	return ids_adopt(id, result.nr_tokens, bpe_free);
}

static int collect(void *arg, const uint32_t *id, size_t nr)
{
	struct collector *all = arg;

	if (nr > all->cap - all->nr) {
		size_t cap = all->cap + all->cap / 2 + nr;
		uint32_t *grown = reallocarray(all->id, cap, sizeof(*id));

		if (!grown)
			return -ENOMEM;
		all->id = grown;
		all->cap = cap;
	}
	memcpy(all->id + all->nr, id, nr * sizeof(*id));
	all->nr += nr;
	return 0;
}

PyObject *context_encode_fd(PyObject *self, PyObject *args)
{
	struct bpe_result result = { .size = sizeof(result) };
	struct bpe_encode_options options;
	struct collector all = {};
	int fd, count, err;
	struct gil gil;

	if (!PyArg_ParseTuple(args, "iO&p", &fd, options_convert, &options, &count))
		return NULL;
	options.check = gil_check;
	options.check_arg = &gil;
	gil_release(&gil);
	err = bpe_encode_fd(context_of(self), fd, &options, count ? NULL : collect, &all, &result);
	gil_take(&gil);
	if (err) {
		free(all.id);
		return error_raise_last(err);
	}
	if (count)
		return PyLong_FromUnsignedLongLong(result.nr_tokens);
	return ids_adopt(all.id, all.nr, free);
}
