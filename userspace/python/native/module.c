// SPDX-License-Identifier: MIT
/* The module: its types and constants. */
#include "native.h"

#include <bpe/corpus.h>
#include <bpe/queue.h>

#define CONSTANT(name)	{ #name, BPE_##name }

PyTypeObject *context_type, *ids_type, *decoder_type;
PyObject *too_long_type;
static PyTypeObject *tokenizer_type, *queue_type;

static const struct constant {
	const char *name;
	long value;
} constants[] = {
	CONSTANT(BACKEND_AUTO),
	CONSTANT(BACKEND_DEVICE),
	CONSTANT(BACKEND_HOST),
	CONSTANT(SPECIAL),
	CONSTANT(STRICT),
	CONSTANT(NO_BOS),
	CONSTANT(NO_ID),
	CONSTANT(PART_TEXT),
	CONSTANT(PART_MARKUP),
	CONSTANT(PART_RANGE),
	CONSTANT(CORPUS_MEGATRON),
	CONSTANT(CORPUS_LLMC),
	CONSTANT(CORPUS_RAW),
	CONSTANT(CORPUS_NPY),
	CONSTANT(CORPUS_APPEND_EOD),
	CONSTANT(CORPUS_SKIP_BAD),
	CONSTANT(CORPUS_OVERWRITE),
	CONSTANT(CORPUS_RESUME),
	CONSTANT(CORPUS_EOS_AS_EOD),
	CONSTANT(CORPUS_DOCUMENTS),
	CONSTANT(CORPUS_SHUFFLE),
	CONSTANT(CORPUS_IDS),
	CONSTANT(INPUT_AUTO),
	CONSTANT(INPUT_JSONL),
	CONSTANT(INPUT_TEXT),
	CONSTANT(INPUT_PARQUET),
	CONSTANT(INPUT_ARROW),
	CONSTANT(INPUT_CSV),
	CONSTANT(QUEUE_MAX_DEPTH),
	{}
};

static PyMethodDef functions[] = {
	{ "text_bytes", text_bytes, METH_O, NULL },
	{ "arrow_schema", arrow_schema, METH_O, NULL },
	{ "arrow_array", arrow_array, METH_O, NULL },
	{}
};

static PyModuleDef definition = {
	.m_base = PyModuleDef_HEAD_INIT,
	.m_name = "libbpe._native",
	.m_size = -1,
	.m_methods = functions,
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

static int add_exception(PyObject *module)
{
	static const char doc[] =
		"A prompt has `count` ids without its optional parts, which is over `max_tokens`.";

	too_long_type = PyErr_NewExceptionWithDoc("libbpe.PromptTooLongError", doc,
						  PyExc_ValueError, NULL);
	return PyModule_AddObjectRef(module, "PromptTooLongError", too_long_type);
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
	    add_type(module, &tokenizer_spec, &tokenizer_type) || tokenizer_init_constants() ||
	    add_type(module, &ids_spec, &ids_type) ||
	    add_type(module, &decoder_spec, &decoder_type) ||
	    add_type(module, &queue_spec, &queue_type) || add_exception(module) ||
	    add_constants(module))
		Py_CLEAR(module);
	return module;
}
