// SPDX-License-Identifier: MIT
/* Any sequence or buffer of integers as new Ids.  No value is ever truncated. */
#include "native.h"

#include <ctype.h>

static struct ids *from_iterable(PyObject *object)
{
	/* Copy to a tuple, since an item's __index__() could change a list. */
	PyObject *items = PySequence_Tuple(object);
	struct ids *ids;

	if (!items)
		return NULL;
	ids = ids_alloc(PyTuple_Size(items));
	for (Py_ssize_t i = 0; ids && i < ids->nr; i++) {
		PyObject *item = PyTuple_GetItem(items, i);
		int overflow;
		long long value = PyLong_AsLongLongAndOverflow(item, &overflow);

		if (value >= 0 && value <= UINT32_MAX) {
			ids->id[i] = value;
			continue;
		}
		if (!PyErr_Occurred())
			PyErr_Format(PyExc_ValueError, "%S, at index %zd, is not an id", item, i);
		Py_CLEAR(ids);
	}
	Py_DECREF(items);
	return ids;
}

/* Returns the struct module's format code for a 1-D array of native-endian integers, or else 0. */
static char integer_code(const Py_buffer *view)
{
	const char *format = view->format ?: "B";

	format += strspn(format, PY_LITTLE_ENDIAN ? "@=<" : "@=>");
	if (view->ndim != 1 || view->itemsize > 8 || strlen(format) != 1)
		return 0;
	return strchr("bBhHiIlLqQnN", *format) ? *format : 0;
}

/* Returns false if a value is not a valid id. */
static bool copy_row(struct ids *ids, const Py_buffer *view, bool is_signed)
{
	Py_ssize_t size = view->itemsize, stride = view->strides ? view->strides[0] : size;
	uint64_t max = Py_MIN(UINT64_MAX >> (64 - 8 * size + is_signed), UINT32_MAX);

	for (Py_ssize_t i = 0; i < ids->nr; i++) {
		uint64_t value = 0;

		memcpy((char *)&value + (PY_LITTLE_ENDIAN ? 0 : 8 - size),
		       (char *)view->buf + i * stride, size);
		if (value > max)
			return false;
		ids->id[i] = value;
	}
	return true;
}

/*
 * The fast path.  It returns NULL with no exception set for any other buffer and for any
 * error, which from_iterable() then handles.
 */
static struct ids *from_buffer(PyObject *object)
{
	struct ids *ids = NULL;
	Py_buffer view;
	char code;

	if (!PyObject_GetBuffer(object, &view, PyBUF_RECORDS_RO)) {
		code = integer_code(&view);
		if (code)
			ids = ids_alloc(view.len / view.itemsize);
		if (ids && !copy_row(ids, &view, !!islower(code)))
			Py_CLEAR(ids);
		PyBuffer_Release(&view);
	}
	PyErr_Clear();
	return ids;
}

struct ids *ids_convert(PyObject *object)
{
	struct ids *ids;

	/* Python would make an integer of each byte, which is never what the caller wants. */
	if (PyUnicode_Check(object) || PyBytes_Check(object) || PyByteArray_Check(object)) {
		PyErr_Format(PyExc_TypeError,
			     "ids are integers, not %R; Ids.frombytes() reads packed ones",
			     Py_TYPE(object));
		return NULL;
	}
	ids = PyObject_CheckBuffer(object) ? from_buffer(object) : NULL;
	return ids ?: from_iterable(object);
}
