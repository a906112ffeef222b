// SPDX-License-Identifier: MIT
/* Context: a struct bpe_context, and the methods that need only its vocabulary. */
#include "native.h"

static PyObject *context_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords))
{
	struct bpe_options options = { .size = sizeof(options) };
	struct context *self;
	struct gil gil;
	int err;

	if (!PyArg_ParseTuple(args, "yy", &options.vocab, &options.scratch_dir))
		return NULL;
	if (!*options.scratch_dir)
		options.scratch_dir = NULL;
	self = (struct context *)PyType_GenericAlloc(type, 0);
	if (!self)
		return NULL;

	gil_release(&gil);
	err = bpe_open(&options, &self->ctx);
	gil_take(&gil);
	if (err) {
		/* A truncated or unsupported vocabulary also raises ValueError. */
		error_raise_last(err == -ENODATA || err == -EOPNOTSUPP ? -EINVAL : err);
		Py_CLEAR(self);
	}
	return (PyObject *)self;
}

static void context_dealloc(PyObject *self)
{
	bpe_close(context_of(self));
	free_object(self);
}

static PyObject *context_info(PyObject *self, PyObject *Py_UNUSED(args))
{
	struct bpe_vocab_info info = { .size = sizeof(info) };
	int err = bpe_get_vocab_info(context_of(self), &info);

	if (err)
		return error_raise_last(err);
	return Py_BuildValue("y#III", info.fingerprint, (Py_ssize_t)sizeof(info.fingerprint),
			     info.nr_ids, info.bos, info.eos);
}

static PyObject *context_decode(PyObject *self, PyObject *object)
{
	struct ids *ids = ids_convert(object);
	PyObject *bytes;
	struct gil gil;
	size_t len;
	char *text;
	int err;

	if (!ids)
		return NULL;
	gil_release(&gil);
	err = bpe_decode(context_of(self), ids->id, ids->nr, 0, &text, &len);
	gil_take(&gil);
	Py_DECREF(ids);
	if (err)
		return error_raise_last(err);
	bytes = PyBytes_FromStringAndSize(text, len);
	bpe_free(text);
	return bytes;
}

static PyObject *context_token_bytes(PyObject *self, PyObject *args)
{
	const char *bytes;
	long long id;
	size_t len;
	int err;

	if (!PyArg_ParseTuple(args, "L", &id))
		return NULL;
	if (id < 0 || id > UINT32_MAX)
		return PyErr_Format(PyExc_ValueError, "%lld is not an id", id);
	err = bpe_token_bytes(context_of(self), id, &bytes, &len);
	return err ? error_raise_last(err) : PyBytes_FromStringAndSize(bytes, len);
}

static PyMethodDef methods[] = {
	{ "info", context_info, METH_NOARGS, NULL },
	{ "encode", (void *)context_encode, METH_FASTCALL, NULL },
	{ "encode_fd", context_encode_fd, METH_VARARGS, NULL },
	{ "encode_batch", context_encode_batch, METH_VARARGS, NULL },
	{ "encode_parts", context_encode_parts, METH_VARARGS, NULL },
	{ "decode", context_decode, METH_O, NULL },
	{ "token_bytes", context_token_bytes, METH_VARARGS, NULL },
	{ "corpus", (void *)context_corpus, METH_VARARGS | METH_KEYWORDS, NULL },
	{}
};

static PyType_Slot slots[] = {
	{ Py_tp_new, context_new },
	{ Py_tp_dealloc, context_dealloc },
	{ Py_tp_methods, methods },
	{}
};

PyType_Spec context_spec = {
	.name = "libbpe._native.Context",
	.basicsize = sizeof(struct context),
	.flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
	.slots = slots,
};
