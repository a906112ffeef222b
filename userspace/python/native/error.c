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

/* Sets an attribute of an exception.  Pickling keeps it. */
int set_number(PyObject *error, const char *name, uint64_t value)
{
	PyObject *number = PyLong_FromUnsignedLongLong(value);
	int err = number ? PyObject_SetAttrString(error, name, number) : -1;

	Py_XDECREF(number);
	return err;
}

static PyObject *os_error(int err, PyObject *message, unsigned int reason)
{
	PyObject *error = PyObject_CallFunction(PyExc_OSError, "iO", -err, message);

	if (error && set_number(error, "reason", reason))
		Py_CLEAR(error);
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

/* Raises @error and drops the reference to it.  NULL means that an exception is set already. */
PyObject *error_set(PyObject *error)
{
	if (error) {
		PyErr_SetObject((PyObject *)Py_TYPE(error), error);
		Py_DECREF(error);
	}
	return NULL;
}

PyObject *error_raise(int err, const char *message, unsigned int reason)
{
	return error_set(error_new(err, message, reason));
}

/* An exception that is set already came from a callback, and is why the call failed. */
PyObject *error_raise_last(int err)
{
	if (PyErr_Occurred())
		return NULL;
	return error_raise(err, bpe_error_message(), bpe_error_reason());
}
