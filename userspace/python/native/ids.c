// SPDX-License-Identifier: MIT
/* libbpe.Ids: an array of ids whose length is fixed, so that its buffer never moves. */
#include "native.h"

#define ID_SIZE		((Py_ssize_t)sizeof(uint32_t))
#define MAX_COPIED	4096
#define MAX_SHOWN	32
/* Enough for the largest vocabularies in use. */
#define NR_SHARED	(1U << 19)

/* The int of each id that has been in a list.  Sharing them is quicker and saves memory. */
static PyObject *shared_ints[NR_SHARED];

static struct ids *ids_of(PyObject *self)
{
	return (struct ids *)self;
}

/* Frees @id if it fails. */
static struct ids *ids_wrap(uint32_t *id, Py_ssize_t nr, void (*release)(void *id))
{
	struct ids *ids = PyObject_New(struct ids, ids_type);

	if (!ids) {
		release(id);
		return NULL;
	}
	ids->id = id;
	ids->nr = nr;
	ids->release = release;
	ids->starts = NULL;
	ids->offsets = NULL;
	ids->spans = NULL;
	return ids;
}

struct ids *ids_alloc(Py_ssize_t nr)
{
	uint32_t *id = PyMem_New(uint32_t, nr);

	return id ? ids_wrap(id, nr, PyMem_Free) : (struct ids *)PyErr_NoMemory();
}

PyObject *ids_copy(const void *id, Py_ssize_t nr)
{
	struct ids *ids = ids_alloc(nr);

	if (ids && nr)
		memcpy(ids->id, id, nr * ID_SIZE);
	return (PyObject *)ids;
}

/*
 * Takes ownership of @id, even on failure.  A short array is copied to drop its spare
 * capacity, since a program may keep millions of them.
 */
PyObject *ids_adopt(uint32_t *id, size_t nr, void (*release)(void *id))
{
	PyObject *ids;

	if (nr > MAX_COPIED)
		return (PyObject *)ids_wrap(id, nr, release);
	ids = ids_copy(id, nr);
	release(id);
	return ids;
}

static PyObject *ids_new(PyTypeObject *Py_UNUSED(type), PyObject *args, PyObject *keywords)
{
	static char *names[] = { "", NULL };
	PyObject *source = NULL;

	if (!PyArg_ParseTupleAndKeywords(args, keywords, "|O:Ids", names, &source))
		return NULL;
	return (PyObject *)(source ? ids_convert(source) : ids_alloc(0));
}

static void ids_dealloc(PyObject *self)
{
	ids_of(self)->release(ids_of(self)->id);
	Py_XDECREF(ids_of(self)->starts);
	Py_XDECREF(ids_of(self)->offsets);
	bpe_free(ids_of(self)->spans);
	free_object(self);
}

static Py_ssize_t ids_length(PyObject *self)
{
	return ids_of(self)->nr;
}

static PyObject *id_to_int(uint32_t id)
{
	if (id >= NR_SHARED)
		return PyLong_FromUnsignedLong(id);
	if (!shared_ints[id])
		shared_ints[id] = PyLong_FromUnsignedLong(id);
	Py_XINCREF(shared_ints[id]);
	return shared_ints[id];
}

static PyObject *ids_item(PyObject *self, Py_ssize_t i)
{
	if (i < 0 || i >= ids_of(self)->nr)
		return PyErr_Format(PyExc_IndexError, "Ids index out of range");
	return PyLong_FromUnsignedLong(ids_of(self)->id[i]);
}

static PyObject *ids_slice(const struct ids *ids, PyObject *slice)
{
	Py_ssize_t start, stop, step;
	struct ids *part;

	if (PySlice_Unpack(slice, &start, &stop, &step))
		return NULL;
	part = ids_alloc(PySlice_AdjustIndices(ids->nr, &start, &stop, step));
	for (Py_ssize_t i = 0; part && i < part->nr; i++)
		part->id[i] = ids->id[start + i * step];
	return (PyObject *)part;
}

static PyObject *ids_subscript(PyObject *self, PyObject *key)
{
	Py_ssize_t i;

	if (PySlice_Check(key))
		return ids_slice(ids_of(self), key);
	i = PyNumber_AsSsize_t(key, PyExc_IndexError);
	if (i == -1 && PyErr_Occurred())
		return NULL;
	return ids_item(self, i < 0 ? i + ids_of(self)->nr : i);
}

static PyObject *first_as_list(PyObject *self, Py_ssize_t nr)
{
	PyObject *list = PyList_New(nr);

	for (Py_ssize_t i = 0; list && i < nr; i++) {
		PyObject *id = id_to_int(ids_of(self)->id[i]);

		if (!id || PyList_SetItem(list, i, id))
			Py_CLEAR(list);
	}
	return list;
}

static PyObject *ids_tolist(PyObject *self, PyObject *Py_UNUSED(args))
{
	return first_as_list(self, ids_of(self)->nr);
}

static PyObject *ids_tobytes(PyObject *self, PyObject *Py_UNUSED(args))
{
	return PyBytes_FromObject(self);
}

static PyObject *ids_frombytes(PyObject *Py_UNUSED(type), PyObject *args)
{
	PyObject *ids = NULL;
	Py_buffer view;

	if (!PyArg_ParseTuple(args, "y*:frombytes", &view))
		return NULL;
	if (view.len % ID_SIZE)
		PyErr_Format(PyExc_ValueError, "%zd bytes are not whole 32-bit ids", view.len);
	else
		ids = ids_copy(view.buf, view.len / ID_SIZE);
	PyBuffer_Release(&view);
	return ids;
}

static PyObject *ids_starts(PyObject *self, void *Py_UNUSED(closure))
{
	return ids_of(self)->starts ? Py_NewRef(ids_of(self)->starts) : PyTuple_New(0);
}

static PyObject *ids_dropped(PyObject *self, void *Py_UNUSED(closure))
{
	PyObject *starts = ids_of(self)->starts, *dropped;
	Py_ssize_t nr_parts = starts ? PyTuple_Size(starts) : 0, nr = 0;

	for (Py_ssize_t i = 0; i < nr_parts; i++)
		nr += PyTuple_GetItem(starts, i) == Py_None;
	dropped = PyTuple_New(nr);
	for (Py_ssize_t i = nr_parts - 1; dropped && nr; i--) {
		PyObject *index;

		if (PyTuple_GetItem(starts, i) != Py_None)
			continue;
		index = PyLong_FromSsize_t(i);
		if (!index || PyTuple_SetItem(dropped, --nr, index))
			Py_CLEAR(dropped);
	}
	return dropped;
}

static PyObject *ids_offsets(PyObject *self, void *Py_UNUSED(closure))
{
	struct ids *ids = ids_of(self);
	PyObject *list;

	if (ids->offsets || !ids->spans)
		return Py_NewRef(ids->offsets ?: Py_None);
	list = spans_to_list(ids->spans, ids->nr);
	/* Making the list can start the collector, which may let another thread in. */
	if (list && !ids->offsets)
		ids->offsets = Py_NewRef(list);
	return list;
}

/* The pickle's state is a prompt's tuple of starts, or a text's list of offsets. */
static PyObject *ids_reduce(PyObject *self, PyObject *Py_UNUSED(args))
{
	PyObject *frombytes = PyObject_GetAttrString((PyObject *)ids_type, "frombytes");
	PyObject *starts = ids_of(self)->starts;

	if (!frombytes)
		return NULL;
	return Py_BuildValue("N(N)N", frombytes, PyBytes_FromObject(self),
			     starts ? Py_NewRef(starts) : ids_offsets(self, NULL));
}

static PyObject *ids_setstate(PyObject *self, PyObject *state)
{
	PyObject **member = PyList_Check(state) ? &ids_of(self)->offsets : &ids_of(self)->starts;

	if ((!PyTuple_Check(state) && !PyList_Check(state)) || *member)
		return PyErr_Format(PyExc_TypeError, "the state is a tuple or a list, and is set once");
	*member = Py_NewRef(state);
	Py_RETURN_NONE;
}

/* NumPy uses the buffer, but libraries such as datasets recognize an array by this method. */
static PyObject *ids_array(PyObject *self, PyObject *args, PyObject *keywords)
{
	static char *names[] = { "dtype", "copy", NULL };
	PyObject *dtype = Py_None, *copy = Py_None, *numpy, *array;

	if (!PyArg_ParseTupleAndKeywords(args, keywords, "|OO:__array__", names, &dtype, &copy))
		return NULL;
	numpy = PyImport_ImportModule("numpy");
	if (!numpy)
		return NULL;
	array = PyObject_CallMethod(numpy, copy == Py_True ? "array" : "asarray", "NO",
				    PyMemoryView_FromObject(self), dtype);
	Py_DECREF(numpy);
	return array;
}

static PyObject *ids_compare(PyObject *self, PyObject *other, int op)
{
	const struct ids *a = ids_of(self), *b = ids_of(other);
	PyObject *ours, *result;

	if (op != Py_EQ && op != Py_NE)
		Py_RETURN_NOTIMPLEMENTED;
	if (Py_IS_TYPE(other, ids_type)) {
		bool equal = a->nr == b->nr && !memcmp(a->id, b->id, a->nr * ID_SIZE);

		return PyBool_FromLong(equal == (op == Py_EQ));
	}
	if (!PyList_Check(other) && !PyTuple_Check(other))
		Py_RETURN_NOTIMPLEMENTED;
	ours = PyList_Check(other) ? ids_tolist(self, NULL) : PySequence_Tuple(self);
	if (!ours)
		return NULL;
	result = PyObject_RichCompare(ours, other, op);
	Py_DECREF(ours);
	return result;
}

static PyObject *ids_repr(PyObject *self)
{
	Py_ssize_t nr = ids_of(self)->nr;
	PyObject *repr, *list = first_as_list(self, Py_MIN(nr, MAX_SHOWN));

	if (!list)
		return NULL;
	if (nr > MAX_SHOWN)
		repr = PyUnicode_FromFormat("<Ids %R and %zd more>", list, nr - MAX_SHOWN);
	else
		repr = PyUnicode_FromFormat("Ids(%R)", list);
	Py_DECREF(list);
	return repr;
}

/* The buffer is writable, because PyTorch warns about read-only ones. */
static int ids_get_buffer(PyObject *self, Py_buffer *view, int flags)
{
	struct ids *ids = ids_of(self);

	if (PyBuffer_FillInfo(view, self, ids->id, ids->nr * ID_SIZE, 0, flags))
		return -1;
	/* PyBuffer_FillInfo() has pointed view->strides, if requested, at this member. */
	view->itemsize = ID_SIZE;
	if (view->format)
		view->format = "I";
	if (view->shape)
		view->shape = &ids->nr;
	return 0;
}

static PyMethodDef methods[] = {
	{ "tolist", ids_tolist, METH_NOARGS, "The ids as a list of int." },
	{ "tobytes", ids_tobytes, METH_NOARGS, "The ids as 32-bit words in this machine's order." },
	{ "frombytes", ids_frombytes, METH_VARARGS | METH_CLASS, "The reverse of tobytes()." },
	{ "__array__", (void *)ids_array, METH_VARARGS | METH_KEYWORDS, NULL },
	{ "__reduce__", ids_reduce, METH_NOARGS, NULL },
	{ "__setstate__", ids_setstate, METH_O, NULL },
	{}
};

static PyGetSetDef attributes[] = {
	{ "starts", ids_starts, NULL,
	  "For each part of a prompt, the index of the id that holds its first byte, or None.", NULL },
	{ "offsets", ids_offsets, NULL,
	  "The start and end of each id in the text, or None without offsets=True.", NULL },
	{ "dropped", ids_dropped, NULL, "The indexes of the parts that were dropped.", NULL },
	{}
};

static PyType_Slot slots[] = {
	{ Py_tp_doc, "Unsigned 32-bit token ids.  numpy.asarray() takes them without a copy." },
	{ Py_tp_new, ids_new },
	{ Py_tp_dealloc, ids_dealloc },
	{ Py_tp_methods, methods },
	{ Py_tp_getset, attributes },
	{ Py_tp_repr, ids_repr },
	{ Py_tp_richcompare, ids_compare },
	{ Py_tp_iter, PySeqIter_New },
	{ Py_sq_length, ids_length },
	{ Py_sq_item, ids_item },
	{ Py_mp_subscript, ids_subscript },
	{ Py_bf_getbuffer, ids_get_buffer },
	{}
};

PyType_Spec ids_spec = {
	.name = "libbpe.Ids",
	.basicsize = sizeof(struct ids),
	.flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
	.slots = slots,
};
