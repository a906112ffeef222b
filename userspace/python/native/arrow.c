// SPDX-License-Identifier: MIT
/*
 * The Field and Array of _arrow.py as capsules of Arrow's C structs.  Everything is copied, so
 * that any thread may release them without the GIL.
 */
#include "native.h"

/* Each struct has room for the pointers to its buffers and children, which are never more. */
#define MAX_BUFFERS	3
#define MAX_CHILDREN	2

#define ARROW_FLAG_NULLABLE	2

struct schema_parts {
	struct ArrowSchema *children[MAX_CHILDREN], child[MAX_CHILDREN];
	char *name, *format;
};

struct array_parts {
	struct ArrowArray *children[MAX_CHILDREN], child[MAX_CHILDREN];
	const void *buffers[MAX_BUFFERS];
};

static int no_memory(void)
{
	PyErr_NoMemory();
	return -1;
}

static int check_size(PyObject *tuple, Py_ssize_t most)
{
	if (PyTuple_Size(tuple) <= most)
		return 0;
	PyErr_SetString(PyExc_ValueError, "too many buffers or children");
	return -1;
}

static void schema_release(struct ArrowSchema *schema)
{
	struct schema_parts *parts = schema->private_data;

	for (int i = 0; i < MAX_CHILDREN; i++)
		if (parts->child[i].release)
			parts->child[i].release(&parts->child[i]);
	free(parts->name);
	free(parts->format);
	free(parts);
	schema->release = NULL;
}

/* Like array_fill(), this leaves what it has made to be released, even if it fails. */
static int schema_fill(struct ArrowSchema *schema, PyObject *field)
{
	struct schema_parts *parts;
	const char *name, *format;
	PyObject *children;

	if (!PyArg_Parse(field, "(ssO!)", &name, &format, &PyTuple_Type, &children) ||
	    check_size(children, MAX_CHILDREN))
		return -1;
	parts = calloc(1, sizeof(*parts));
	if (!parts)
		return no_memory();
	parts->name = strdup(name);
	parts->format = strdup(format);
	*schema = (struct ArrowSchema){
		.format = parts->format,
		.name = parts->name,
		.flags = ARROW_FLAG_NULLABLE,
		.n_children = PyTuple_Size(children),
		.children = parts->children,
		.release = schema_release,
		.private_data = parts,
	};
	if (!parts->name || !parts->format)
		return no_memory();
	for (int i = 0; i < schema->n_children; i++) {
		parts->children[i] = &parts->child[i];
		if (schema_fill(&parts->child[i], PyTuple_GetItem(children, i)))
			return -1;
	}
	return 0;
}

static void schema_free(PyObject *capsule)
{
	struct ArrowSchema *schema = PyCapsule_GetPointer(capsule, "arrow_schema");

	if (schema->release)
		schema->release(schema);
	free(schema);
}

static void array_release(struct ArrowArray *array)
{
	struct array_parts *parts = array->private_data;

	for (int i = 0; i < MAX_CHILDREN; i++)
		if (parts->child[i].release)
			parts->child[i].release(&parts->child[i]);
	for (int i = 0; i < MAX_BUFFERS; i++)
		free((void *)parts->buffers[i]);
	free(parts);
	array->release = NULL;
}

static int copy_buffer(const void **to, PyObject *object)
{
	Py_buffer view;
	void *copy;

	if (object == Py_None)
		return 0;
	if (PyObject_GetBuffer(object, &view, PyBUF_SIMPLE))
		return -1;
	copy = malloc(view.len + 1);
	if (copy)
		*to = memcpy(copy, view.buf, view.len);
	PyBuffer_Release(&view);
	return copy ? 0 : no_memory();
}

static int array_fill(struct ArrowArray *array, PyObject *tuple)
{
	PyObject *buffers, *children;
	struct array_parts *parts;
	Py_ssize_t length, nulls;

	if (!PyArg_Parse(tuple, "(nnO!O!)", &length, &nulls, &PyTuple_Type, &buffers,
			 &PyTuple_Type, &children) ||
	    check_size(buffers, MAX_BUFFERS) || check_size(children, MAX_CHILDREN))
		return -1;
	parts = calloc(1, sizeof(*parts));
	if (!parts)
		return no_memory();
	*array = (struct ArrowArray){
		.length = length,
		.null_count = nulls,
		.n_buffers = PyTuple_Size(buffers),
		.n_children = PyTuple_Size(children),
		.buffers = parts->buffers,
		.children = parts->children,
		.release = array_release,
		.private_data = parts,
	};
	for (int i = 0; i < array->n_buffers; i++)
		if (copy_buffer(&parts->buffers[i], PyTuple_GetItem(buffers, i)))
			return -1;
	for (int i = 0; i < array->n_children; i++) {
		parts->children[i] = &parts->child[i];
		if (array_fill(&parts->child[i], PyTuple_GetItem(children, i)))
			return -1;
	}
	return 0;
}

static void array_free(PyObject *capsule)
{
	struct ArrowArray *array = PyCapsule_GetPointer(capsule, "arrow_array");

	if (array->release)
		array->release(array);
	free(array);
}

/* A capsule of a zeroed struct, which @data gets. */
static PyObject *capsule_new(size_t size, const char *name, PyCapsule_Destructor destroy,
			     void **data)
{
	PyObject *capsule;

	*data = calloc(1, size);
	capsule = *data ? PyCapsule_New(*data, name, destroy) : PyErr_NoMemory();
	if (!capsule)
		free(*data);
	return capsule;
}

PyObject *arrow_schema(PyObject *Py_UNUSED(module), PyObject *field)
{
	void *to;
	PyObject *capsule = capsule_new(sizeof(struct ArrowSchema), "arrow_schema", schema_free, &to);

	if (capsule && schema_fill(to, field))
		Py_CLEAR(capsule);
	return capsule;
}

PyObject *arrow_array(PyObject *Py_UNUSED(module), PyObject *tuple)
{
	void *to;
	PyObject *capsule = capsule_new(sizeof(struct ArrowArray), "arrow_array", array_free, &to);

	if (capsule && array_fill(to, tuple))
		Py_CLEAR(capsule);
	return capsule;
}
