// SPDX-License-Identifier: MIT
/*
 * bpe_corpus() with Python's callbacks.  An exception, from one of them or from
 * a signal handler, stays set and stops the run at its next report of progress.
 */
#include "native.h"

#include <bpe/corpus.h>

#define FIELD(name)	#name, (unsigned long long)status->name

struct run {
	struct gil gil;
	struct stream stream;
	PyObject *progress, *skipped, *finished;
};

static PyObject *status_dict(const struct bpe_corpus_status *status)
{
	return Py_BuildValue("{sK sK sK sK sK sK sK sK sK sK sK sK sK sK sK sy}",
			     FIELD(documents), FIELD(tokens), FIELD(skipped), FIELD(text_bytes),
			     FIELD(input_done), FIELD(input_total), FIELD(input_resumed),
			     FIELD(device_bytes), FIELD(host_bytes), FIELD(link_bytes),
			     FIELD(id_size), FIELD(eod), FIELD(declared_eos), FIELD(notes),
			     FIELD(reason), "why", status->why);
}

static int on_progress(void *arg, const struct bpe_corpus_status *status)
{
	struct run *run = arg;
	int err;

	gil_take(&run->gil);
	if (!PyErr_Occurred() && !PyErr_CheckSignals())
		Py_XDECREF(PyObject_CallFunction(run->progress, "N", status_dict(status)));
	err = PyErr_Occurred() ? -EINTR : 0;
	gil_release(&run->gil);
	return err;
}

static void call_with_text(struct run *run, PyObject *callback, const char *text)
{
	gil_take(&run->gil);
	if (!PyErr_Occurred())
		Py_XDECREF(PyObject_CallFunction(callback, "N", PyUnicode_DecodeFSDefault(text)));
	gil_release(&run->gil);
}

static void on_skipped(void *arg, const char *message)
{
	struct run *run = arg;

	if (run->skipped != Py_None)
		call_with_text(run, run->skipped, message);
}

static void on_finished(void *arg, const char *path)
{
	struct run *run = arg;

	call_with_text(run, run->finished, path);
}

/* The strings still belong to the tuple.  Free the array with PyMem_Free(). */
static const char **path_array(PyObject *tuple)
{
	Py_ssize_t nr = PyTuple_Size(tuple);
	const char **paths = PyMem_Calloc(nr, sizeof(*paths));

	if (!paths)
		return (void *)PyErr_NoMemory();
	for (Py_ssize_t i = 0; i < nr; i++) {
		if (!PyArg_Parse(PyTuple_GetItem(tuple, i), "y", &paths[i])) {
			PyMem_Free(paths);
			return NULL;
		}
	}
	return paths;
}

static int parse(PyObject *args, PyObject *keywords, struct bpe_corpus_options *to,
		 PyObject **inputs)
{
	static char *names[] = {
		"inputs", "prefix", "field", "separator", "eod", "file_tokens", "format", "input",
		"options", "shard", "progress", "skipped", "finished", "max_uncut", "stream",
		"mask_field", "seed", "min_file_tokens", NULL
	};
	struct bpe_encode_options options;
	unsigned long long file_tokens, max_uncut, seed, min_file_tokens;
	struct run *run = to->arg;
	Py_ssize_t separator_len;
	PyObject *stream;

	if (!PyArg_ParseTupleAndKeywords(args, keywords, "O!yzz#zKIIO&(II)OOOKOzKK", names,
					 &PyTuple_Type, inputs, &to->prefix, &to->field,
					 &to->separator, &separator_len, &to->eod, &file_tokens,
					 &to->format, &to->input, options_convert, &options,
					 &to->shard, &to->nr_shards, &run->progress, &run->skipped,
					 &run->finished, &max_uncut, &stream, &to->mask_field,
					 &seed, &min_file_tokens))
		return -1;
	to->nr_inputs = PyTuple_Size(*inputs);
	to->separator_len = separator_len;
	to->file_tokens = file_tokens;
	to->max_uncut = max_uncut;
	to->seed = seed;
	to->min_file_tokens = min_file_tokens;
	to->flags = options.flags;
	to->backend = options.backend;
	to->threads = options.threads;
	if (stream == Py_None)
		return 0;
	to->stream = stream_get(&run->stream, stream, &run->gil);
	return to->stream ? 0 : -1;
}

PyObject *context_corpus(PyObject *self, PyObject *args, PyObject *keywords)
{
	struct bpe_corpus_status status = { .size = sizeof(status) };
	struct run run = {};
	struct bpe_corpus_options options = {
		.size = sizeof(options),
		.progress = on_progress,
		.skipped = on_skipped,
		.finished = on_finished,
		.arg = &run,
	};
	const char **paths;
	PyObject *inputs;
	int err;

	if (parse(args, keywords, &options, &inputs))
		return NULL;
	paths = path_array(inputs);
	if (!paths)
		return NULL;
	options.inputs = paths;

	gil_release(&run.gil);
	err = bpe_corpus(context_of(self), &options, &status);
	gil_take(&run.gil);
	PyMem_Free(paths);
	return err || PyErr_Occurred() ? error_raise_last(err) : status_dict(&status);
}

static int on_found(void *arg, const char *path)
{
	on_finished(arg, path);
	return gil_check(&((struct run *)arg)->gil);
}

PyObject *context_corpus_list(PyObject *self, PyObject *args)
{
	/* This format needs no end-of-text token, which a model may lack. */
	struct bpe_corpus_options to = { .size = sizeof(to), .format = BPE_CORPUS_MEGATRON };
	struct run run = {};
	const char **paths;
	PyObject *inputs;
	int err;

	if (!PyArg_ParseTuple(args, "O!ysO", &PyTuple_Type, &inputs, &to.prefix, &to.field,
			      &run.finished))
		return NULL;
	paths = path_array(inputs);
	if (!paths)
		return NULL;
	to.inputs = paths;
	to.nr_inputs = PyTuple_Size(inputs);

	gil_release(&run.gil);
	err = bpe_corpus_list(context_of(self), &to, on_found, &run);
	gil_take(&run.gil);
	PyMem_Free(paths);
	return err ? error_raise_last(err) : Py_NewRef(Py_None);
}
