// SPDX-License-Identifier: MIT
/* Context: a struct bpe_context, and the methods that need only its vocabulary. */
#include "native.h"

static PyObject *context_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords))
{
	struct bpe_options options = { .size = sizeof(options) };
	struct context *self;
	int in_memory, err;
	const char *source;
	Py_ssize_t len;
	struct gil gil;

	if (!PyArg_ParseTuple(args, "y#yp", &source, &len, &options.scratch_dir, &in_memory))
		return NULL;
	if (in_memory) {
		options.vocab_data = source;
		options.vocab_size = len;
	} else if (strlen(source) == (size_t)len) {
		options.vocab = source;
	} else {
		return PyErr_Format(PyExc_ValueError, "the path has a null byte");
	}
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
	PyObject *stop_ids;

	if (err)
		return error_raise_last(err);
	stop_ids = ids_copy(info.stop_ids, info.nr_stop_ids);
	return Py_BuildValue("y#IIIIN", info.fingerprint, (Py_ssize_t)sizeof(info.fingerprint),
			     info.nr_ids, info.bos, info.eos, info.declared_eos, stop_ids);
}

static PyObject *context_id_to_token(PyObject *self, PyObject *object)
{
	PyObject *token;
	uint32_t id;
	size_t len;
	char *name;
	int err;

	if (id_convert(object, &id))
		return NULL;
	err = bpe_id_to_token(context_of(self), id, &name, &len);
	if (err)
		return err == -ERANGE ? Py_NewRef(Py_None) : error_raise_last(err);
	token = PyUnicode_DecodeUTF8(name, len, "replace");
	bpe_free(name);
	return token;
}

static PyObject *context_token_to_id(PyObject *self, PyObject *args)
{
	const char *name;
	PyObject *token;
	Py_ssize_t len;
	uint32_t id;
	int err;

	if (!PyArg_ParseTuple(args, "U:token_to_id", &token))
		return NULL;
	name = PyUnicode_AsUTF8AndSize(token, &len);
	if (!name)
		return NULL;
	err = bpe_token_to_id(context_of(self), name, len, &id);
	if (err)
		return err == -ENOENT ? Py_NewRef(Py_None) : error_raise_last(err);
	return PyLong_FromUnsignedLong(id);
}

static PyMethodDef methods[] = {
	{ "info", context_info, METH_NOARGS, NULL },
	{ "encode_fd", context_encode_fd, METH_VARARGS, NULL },
	{ "encode_batch", context_encode_batch, METH_VARARGS, NULL },
	{ "encode_parts", context_encode_parts, METH_VARARGS, NULL },
	{ "decoder", context_decoder, METH_VARARGS, NULL },
	{ "id_to_token", context_id_to_token, METH_O, NULL },
	{ "token_to_id", context_token_to_id, METH_VARARGS, NULL },
	{ "corpus", (void *)context_corpus, METH_VARARGS | METH_KEYWORDS, NULL },
	{ "corpus_list", context_corpus_list, METH_VARARGS, NULL },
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
