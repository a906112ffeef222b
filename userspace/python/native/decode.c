// SPDX-License-Identifier: MIT
/* Ids back to text: all at once, or one at a time with libbpe.Decoder. */
#include "native.h"

/* Decoding fewer ids takes far less time than winning the GIL back from a busy thread. */
#define MIN_IDS_WITHOUT_GIL	4096

struct decoder {
	PyObject ob_base;
	PyObject *context;
	struct bpe_decoder *bpe;
};

static struct decoder *decoder_of(PyObject *self)
{
	return (struct decoder *)self;
}

/* The result is bytes if @errors is NULL, and otherwise a str. */
PyObject *decode_ids(struct bpe_context *ctx, PyObject *object, bool skip, const char *errors)
{
	struct held_ids ids;
	PyObject *result;
	struct gil gil;
	size_t len;
	char *text;
	int err;

	if (held_ids_get(&ids, object))
		return NULL;
	if (ids.nr >= MIN_IDS_WITHOUT_GIL)
		gil_release(&gil);
	err = bpe_decode(ctx, ids.id, ids.nr, skip ? BPE_DECODE_SKIP_SPECIAL : 0, &text, &len);
	if (ids.nr >= MIN_IDS_WITHOUT_GIL)
		gil_take(&gil);
	held_ids_put(&ids);
	if (err)
		return error_raise_last(err);
	result = errors ? str_from_utf8(text, len, errors) : PyBytes_FromStringAndSize(text, len);
	bpe_free(text);
	return result;
}

PyObject *token_bytes(struct bpe_context *ctx, PyObject *object)
{
	const char *bytes;
	uint32_t id;
	size_t len;
	int err;

	if (id_convert(object, &id))
		return NULL;
	err = bpe_token_bytes(ctx, id, &bytes, &len);
	return err ? error_raise_last(err) : PyBytes_FromStringAndSize(bytes, len);
}

PyObject *context_decoder(PyObject *self, PyObject *args)
{
	struct decoder *decoder;
	int skip, err;

	if (!PyArg_ParseTuple(args, "p:decoder", &skip))
		return NULL;
	decoder = (struct decoder *)PyType_GenericAlloc(decoder_type, 0);
	if (!decoder)
		return NULL;
	decoder->context = Py_NewRef(self);
	err = bpe_decoder_open(context_of(self), skip ? BPE_DECODE_SKIP_SPECIAL : 0, &decoder->bpe);
	if (err) {
		error_raise_last(err);
		Py_CLEAR(decoder);
	}
	return (PyObject *)decoder;
}

static void decoder_dealloc(PyObject *self)
{
	bpe_decoder_close(decoder_of(self)->bpe);
	Py_DECREF(decoder_of(self)->context);
	free_object(self);
}

static PyObject *decoder_step(PyObject *self, PyObject *object)
{
	const char *text;
	uint32_t id;
	size_t len;
	int err;

	if (id_convert(object, &id))
		return NULL;
	err = bpe_decoder_next(decoder_of(self)->bpe, id, &text, &len);
	return err ? error_raise_last(err) : str_from_utf8(text, len, "strict");
}

static PyObject *decoder_finish(PyObject *self, PyObject *Py_UNUSED(args))
{
	const char *text;
	size_t len;
	int err = bpe_decoder_finish(decoder_of(self)->bpe, &text, &len);

	return err ? error_raise_last(err) : PyUnicode_DecodeUTF8(text, len, NULL);
}

static PyMethodDef methods[] = {
	{ "step", decoder_step, METH_O,
	  "The text that the next id adds.  A character waits for the id that ends it." },
	{ "finish", decoder_finish, METH_NOARGS,
	  "End the text and be ready for another.  Gives U+FFFD if it ended inside a character." },
	{}
};

static PyType_Slot slots[] = {
	{ Py_tp_doc, "Decodes a text an id at a time.  Tokenizer.decoder() makes one." },
	{ Py_tp_dealloc, decoder_dealloc },
	{ Py_tp_methods, methods },
	{}
};

PyType_Spec decoder_spec = {
	.name = "libbpe.Decoder",
	.basicsize = sizeof(struct decoder),
	.flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
	.slots = slots,
};
