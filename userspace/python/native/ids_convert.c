// SPDX-License-Identifier: MIT
/* Any sequence or buffer of integers as ids.  No value is ever truncated. */
#include "native.h"

#include <ctype.h>

int id_convert(PyObject *object, uint32_t *id)
{
	int overflow;
	long long value = PyLong_AsLongLongAndOverflow(object, &overflow);

	*id = value;
	if (value >= 0 && value <= UINT32_MAX)
		return 0;
	if (!PyErr_Occurred())
		PyErr_Format(PyExc_ValueError, "%S is not an id", object);
	return -1;
}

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
static inline bool copy_items(struct ids *ids, const Py_buffer *view, Py_ssize_t size,
			      bool is_signed)
{
	Py_ssize_t stride = view->strides ? view->strides[0] : size;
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

/* With a constant size, each item is one load. */
static bool copy_row(struct ids *ids, const Py_buffer *view, bool is_signed)
{
	if (view->itemsize == 8)
		return copy_items(ids, view, 8, is_signed);
	if (view->itemsize == 4)
		return copy_items(ids, view, 4, is_signed);
	if (view->itemsize == 2)
		return copy_items(ids, view, 2, is_signed);
	return copy_items(ids, view, view->itemsize, is_signed);
}

/*
 * Returns false if an item is not a plain int or not a valid id.  Reading a plain int runs no
 * Python code, so the list cannot change meanwhile.
 */
static bool copy_list(uint32_t *id, PyObject *list, Py_ssize_t nr)
{
	for (Py_ssize_t i = 0; i < nr; i++) {
		PyObject *item = PyList_GetItem(list, i);
		size_t value = item && PyLong_CheckExact(item) ? PyLong_AsSize_t(item) : SIZE_MAX;

		if (value >= UINT32_MAX) {
			PyErr_Clear();
			return false;
		}
		id[i] = value;
	}
	return true;
}

/*
 * The three functions below are fast paths.  They return NULL with no exception set for any
 * other object and for any error, which from_iterable() then handles.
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

static struct ids *from_list(PyObject *list)
{
	struct ids *ids = ids_alloc(PyList_Size(list));

	if (ids && !copy_list(ids->id, list, ids->nr))
		Py_CLEAR(ids);
	PyErr_Clear();
	return ids;
}

/* A torch tensor has no buffer, but gives a NumPy array from whichever device it is on. */
static struct ids *from_tensor(PyObject *object)
{
	PyObject *on_cpu = PyObject_CallMethod(object, "cpu", NULL);
	PyObject *array = on_cpu ? PyObject_CallMethod(on_cpu, "numpy", NULL) : NULL;
	struct ids *ids = array ? from_buffer(array) : NULL;

	Py_XDECREF(array);
	Py_XDECREF(on_cpu);
	PyErr_Clear();
	return ids;
}

struct ids *ids_convert(PyObject *object)
{
	struct ids *ids = NULL;

	/* Python would make an integer of each byte, which is never what the caller wants. */
	if (PyUnicode_Check(object) || PyBytes_Check(object) || PyByteArray_Check(object)) {
		PyErr_Format(PyExc_TypeError,
			     "ids are integers, not %R; Ids.frombytes() reads packed ones",
			     Py_TYPE(object));
		return NULL;
	}
	if (PyList_CheckExact(object))
		ids = from_list(object);
	else if (PyObject_CheckBuffer(object))
		ids = from_buffer(object);
	else if (!PyTuple_Check(object))
		ids = from_tensor(object);
	return ids ?: from_iterable(object);
}

static bool hold_short_list(struct held_ids *held, PyObject *list)
{
	held->id = held->few;
	held->nr = Py_SIZE(list);
	return held->nr <= FEW_IDS && copy_list(held->few, list, held->nr);
}

/* Succeeds if the buffer is an array of uint32_t, as that of Ids is. */
static bool hold_buffer(struct held_ids *held, PyObject *object)
{
	Py_buffer *view = &held->view;

	if (PyObject_GetBuffer(object, view, PyBUF_RECORDS_RO)) {
		PyErr_Clear();
		view->obj = NULL;
		return false;
	}
	held->id = view->buf;
	held->nr = view->len / (Py_ssize_t)sizeof(uint32_t);
	if (integer_code(view) == 'I' && view->itemsize == sizeof(uint32_t) &&
	    PyBuffer_IsContiguous(view, 'C') && !((uintptr_t)view->buf % sizeof(uint32_t)))
		return true;
	PyBuffer_Release(view);
	return false;
}

/* As ids_convert(), but allocates nothing if it can.  @held must not move until held_ids_put(). */
int held_ids_get(struct held_ids *held, PyObject *object)
{
	held->copy = NULL;
	held->view.obj = NULL;
	if (PyList_CheckExact(object) ? hold_short_list(held, object) :
					PyObject_CheckBuffer(object) && hold_buffer(held, object))
		return 0;
	held->copy = ids_convert(object);
	if (!held->copy)
		return -1;
	held->id = held->copy->id;
	held->nr = held->copy->nr;
	return 0;
}

void held_ids_put(struct held_ids *held)
{
	Py_XDECREF((PyObject *)held->copy);
	if (held->view.obj)
		PyBuffer_Release(&held->view);
}
