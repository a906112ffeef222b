// SPDX-License-Identifier: MIT
/* Many texts in one call, without the GIL. */
#include "native.h"

/* The arrays of bpe_encode_batch(), and the objects that keep its texts alive. */
struct batch {
	size_t nr;
	struct text *held;
	const void **texts;
	size_t *lens;
	uint32_t **ids;
	size_t *nr_ids;
};

static int batch_fill(struct batch *batch, PyObject *texts)
{
	size_t nr = PyTuple_Size(texts);

	batch->held = PyMem_Calloc(nr, sizeof(*batch->held));
	batch->texts = PyMem_Calloc(nr, sizeof(*batch->texts));
	batch->lens = PyMem_Calloc(nr, sizeof(*batch->lens));
	batch->ids = PyMem_Calloc(nr, sizeof(*batch->ids));
	batch->nr_ids = PyMem_Calloc(nr, sizeof(*batch->nr_ids));
	if (!batch->held || !batch->texts || !batch->lens || !batch->ids || !batch->nr_ids) {
		PyErr_NoMemory();
		return -1;
	}
	batch->nr = nr;
	for (size_t i = 0; i < nr; i++) {
		if (text_get(&batch->held[i], PyTuple_GetItem(texts, i)))
			return -1;
		batch->texts[i] = batch->held[i].data;
		batch->lens[i] = batch->held[i].len;
	}
	return 0;
}

static void batch_free(struct batch *batch)
{
	for (size_t i = 0; i < batch->nr; i++) {
		text_put(&batch->held[i]);
		bpe_free(batch->ids[i]);
	}
	PyMem_Free(batch->held);
	PyMem_Free(batch->texts);
	PyMem_Free(batch->lens);
	PyMem_Free(batch->ids);
	PyMem_Free(batch->nr_ids);
}

static PyObject *take_results(struct batch *batch)
{
	PyObject *list = PyList_New(batch->nr);

	for (size_t i = 0; list && i < batch->nr; i++) {
		PyObject *ids = ids_adopt(batch->ids[i], batch->nr_ids[i], bpe_free);

		batch->ids[i] = NULL;
		if (!ids || PyList_SetItem(list, i, ids))
			Py_CLEAR(list);
	}
	return list;
}

PyObject *context_encode_batch(PyObject *self, PyObject *args)
{
	struct bpe_encode_options options;
	PyObject *texts, *list = NULL;
	struct batch batch = {};
	struct gil gil;
	int err;

	if (!PyArg_ParseTuple(args, "O!O&", &PyTuple_Type, &texts, options_convert, &options))
		return NULL;
	options.check = gil_check;
	options.check_arg = &gil;
	if (!batch_fill(&batch, texts)) {
		gil_release(&gil);
		err = bpe_encode_batch(context_of(self), batch.nr, batch.texts, batch.lens, &options,
				       batch.ids, batch.nr_ids);
		gil_take(&gil);
		list = err ? error_raise_last(err) : take_results(&batch);
	}
	batch_free(&batch);
	return list;
}
