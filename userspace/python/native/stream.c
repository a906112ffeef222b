// SPDX-License-Identifier: MIT
/*
 * The Batches of _arrow.py as an ArrowArrayStream.  libbpe reads it on the calling thread, so
 * an exception stays set, as one from a callback does, and is raised once the run has stopped.
 */
#include "native.h"

/* Moves the struct out of a capsule, whose reference this drops.  NULL is passed on. */
static void take(PyObject *capsule, const char *name, void *to, size_t size)
{
	void *from = capsule ? PyCapsule_GetPointer(capsule, name) : NULL;

	memset(to, 0, size);
	if (from) {
		memcpy(to, from, size);
		memset(from, 0, size);
	}
	Py_XDECREF(capsule);
}

static int leave(struct stream *stream)
{
	int err = PyErr_Occurred() ? ECANCELED : 0;

	gil_release(stream->gil);
	return err;
}

static int get_schema(struct ArrowArrayStream *arrow, struct ArrowSchema *schema)
{
	struct stream *stream = arrow->private_data;

	gil_take(stream->gil);
	if (!PyErr_Occurred())
		take(PyObject_CallNoArgs(stream->schema), "arrow_schema", schema, sizeof(*schema));
	return leave(stream);
}

static int get_next(struct ArrowArrayStream *arrow, struct ArrowArray *array)
{
	struct stream *stream = arrow->private_data;

	gil_take(stream->gil);
	if (!PyErr_Occurred())
		take(PyIter_Next(stream->arrays), "arrow_array", array, sizeof(*array));
	return leave(stream);
}

static const char *get_last_error(struct ArrowArrayStream *Py_UNUSED(arrow))
{
	return "Python raised an exception";
}

static void release(struct ArrowArrayStream *arrow)
{
	arrow->release = NULL;
}

/* @source is Batches, or a capsule, which releases its own stream.  It must outlive the result. */
struct ArrowArrayStream *stream_get(struct stream *stream, PyObject *source, struct gil *gil)
{
	if (!PyTuple_Check(source))
		return PyCapsule_GetPointer(source, "arrow_array_stream");
	*stream = (struct stream){
		.arrow = { get_schema, get_next, get_last_error, release, stream },
		.gil = gil,
	};
	if (!PyArg_ParseTuple(source, "OO", &stream->schema, &stream->arrays))
		return NULL;
	return &stream->arrow;
}
