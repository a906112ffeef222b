// SPDX-License-Identifier: MIT
/* libbpe's failures as Python's built-in exceptions, which need no help to be pickled. */
#include "native.h"

/* Returns true if the error is in what the caller passed, and not in the system. */
static bool is_bad_value(int err, unsigned int reason)
{
	if (err == -EBADMSG || err == -EILSEQ)
		return true;
	return !reason && (err == -EINVAL || err == -ERANGE);
}

static PyObject *os_error(int err, PyObject *message, unsigned int reason)
{
	PyObject *error, *code = PyLong_FromUnsignedLong(reason);

	if (!code)
		return NULL;
	error = PyObject_CallFunction(PyExc_OSError, "iO", -err, message);
	if (error && PyObject_SetAttrString(error, "reason", code))
		Py_CLEAR(error);
	Py_DECREF(code);
	return error;
}

PyObject *error_new(int err, const char *message, unsigned int reason)
{
	/* The message may quote a path or a file, and may be truncated inside a character. */
	PyObject *error, *text = PyUnicode_DecodeUTF8(message, strlen(message), "backslashreplace");

	if (!text)
		return NULL;
	if (err == -ENOMEM)
		error = PyObject_CallFunctionObjArgs(PyExc_MemoryError, text, NULL);
	else if (is_bad_value(err, reason))
		error = PyObject_CallFunctionObjArgs(PyExc_ValueError, text, NULL);
	else
		error = os_error(err, text, reason);
	Py_DECREF(text);
	return error;
}

PyObject *error_raise(int err, const char *message, unsigned int reason)
{
	PyObject *error = error_new(err, message, reason);

	if (error) {
		PyErr_SetObject((PyObject *)Py_TYPE(error), error);
		Py_DECREF(error);
	}
	return NULL;
}

/* An exception that is set already came from a callback, and is why the call failed. */
PyObject *error_raise_last(int err)
{
	if (PyErr_Occurred())
		return NULL;
	return error_raise(err, bpe_error_message(), bpe_error_reason());
}
