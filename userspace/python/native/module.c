// SPDX-License-Identifier: MIT
/* The module: its types and constants. */
#include "native.h"

#include <bpe/corpus.h>
#include <bpe/queue.h>

#define CONSTANT(name)	{ #name, BPE_##name }

PyTypeObject *context_type, *ids_type;
static PyTypeObject *queue_type;

static const struct constant {
	const char *name;
	long value;
} constants[] = {
	CONSTANT(BACKEND_AUTO),
	CONSTANT(BACKEND_DEVICE),
	CONSTANT(BACKEND_HOST),
	CONSTANT(SPECIAL),
	CONSTANT(NO_BOS),
	CONSTANT(NO_ID),
	CONSTANT(CORPUS_MEGATRON),
	CONSTANT(CORPUS_LLMC),
	CONSTANT(CORPUS_RAW),
	CONSTANT(CORPUS_NPY),
	CONSTANT(CORPUS_APPEND_EOD),
	CONSTANT(CORPUS_SKIP_BAD),
	CONSTANT(CORPUS_OVERWRITE),
	CONSTANT(CORPUS_RESUME),
	CONSTANT(INPUT_AUTO),
	CONSTANT(INPUT_JSONL),
	CONSTANT(INPUT_TEXT),
	CONSTANT(QUEUE_MAX_DEPTH),
	{}
};

static PyModuleDef definition = {
	.m_base = PyModuleDef_HEAD_INIT,
	.m_name = "libbpe._native",
	.m_size = -1,
};

/* Each instance of a type that was made at run time holds a reference to it. */
void free_object(PyObject *self)
{
	PyTypeObject *type = Py_TYPE(self);

	PyObject_Free(self);
	Py_DECREF(type);
}

static int add_type(PyObject *module, PyType_Spec *spec, PyTypeObject **type)
{
	*type = (PyTypeObject *)PyType_FromSpec(spec);
	return *type ? PyModule_AddType(module, *type) : -1;
}

static int add_constants(PyObject *module)
{
	for (const struct constant *constant = constants; constant->name; constant++)
		if (PyModule_AddIntConstant(module, constant->name, constant->value))
			return -1;
	return PyModule_AddStringConstant(module, "VERSION", bpe_version());
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
	PyObject *module = PyModule_Create(&definition);

	if (!module)
		return NULL;
	if (add_type(module, &context_spec, &context_type) ||
	    add_type(module, &ids_spec, &ids_type) ||
	    add_type(module, &queue_spec, &queue_type) || add_constants(module))
		Py_CLEAR(module);
	return module;
}
