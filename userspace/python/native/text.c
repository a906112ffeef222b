// SPDX-License-Identifier: MIT
/* The bytes of a str or a bytes-like object, held in place while the GIL is released. */
#include "native.h"

static int not_text(PyObject *object)
{
	PyErr_Format(PyExc_TypeError, "a text is a str or a bytes-like object, not %R",
		     Py_TYPE(object));
	return -1;
}

static int get_view(Py_buffer *view, PyObject *object)
{
	PyObject *copy;
	int err;

	if (!PyObject_CheckBuffer(object))
		return not_text(object);
	if (PyObject_GetBuffer(object, view, PyBUF_FULL_RO))
		return -1;
	/* NumPy's arrays of strings have buffers too, of pointers or of UTF-32. */
	if (view->format && strpbrk(view->format, "Ouw")) {
		PyBuffer_Release(view);
		return not_text(object);
	}
	if (PyBuffer_IsContiguous(view, 'C'))
		return 0;

	PyBuffer_Release(view);
	copy = PyBytes_FromObject(object);
	if (!copy)
		return -1;
	err = PyObject_GetBuffer(copy, view, PyBUF_SIMPLE);
	Py_DECREF(copy);
	return err;
}

/* @text must not move until text_put(), which is harmless after a failure. */
int text_get(struct text *text, PyObject *object)
{
	text->str = NULL;
	text->view.obj = NULL;
	if (PyUnicode_Check(object)) {
		text->data = PyUnicode_AsUTF8AndSize(object, &text->len);
		if (!text->data)
			return -1;
		text->str = Py_NewRef(object);
		return 0;
	}
	if (get_view(&text->view, object))
		return -1;
	text->data = text->view.buf;
	text->len = text->view.len;
	return 0;
}

void text_put(struct text *text)
{
	Py_CLEAR(text->str);
	PyBuffer_Release(&text->view);
}

/* A copy of a text, as bytes. */
PyObject *text_bytes(PyObject *Py_UNUSED(module), PyObject *object)
{
	struct text text;
	PyObject *bytes;

	if (text_get(&text, object))
		return NULL;
	bytes = PyBytes_FromStringAndSize(text.data, text.len);
	text_put(&text);
	return bytes;
}
