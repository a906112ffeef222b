/* SPDX-License-Identifier: MIT */
/*
 * libbpe._native: what the package cannot do in Python.  _native.pyi gives each
 * method's arguments.  Unless a comment says otherwise a function needs the
 * GIL, and fails by setting an exception and returning NULL or -1.
 */
#ifndef NATIVE_H
#define NATIVE_H

#include <patchlevel.h>

/* Buffers joined the stable ABI in 3.11. */
#if PY_VERSION_HEX >= 0x030b0000
#define Py_LIMITED_API	0x030b0000
#endif
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <bpe/bpe.h>
#include <bpe/prompt.h>

#include "tokenizer/arrow_abi.h"

/* module.c */
extern PyTypeObject *context_type, *ids_type, *decoder_type;
extern PyObject *too_long_type;

void free_object(PyObject *self);

/* error.c */
int set_number(PyObject *error, const char *name, uint64_t value);
PyObject *error_set(PyObject *error);
PyObject *error_new(int err, const char *message, unsigned int reason);
PyObject *error_raise(int err, const char *message, unsigned int reason);
PyObject *error_raise_last(int err);

/* gil.c: after gil_release(), only gil_take() and gil_check() may be called. */
struct gil {
	PyThreadState *thread;
};

void gil_release(struct gil *gil);
void gil_take(struct gil *gil);
int gil_check(void *gil);

/* text.c */
struct text {
	const char *data;
	Py_ssize_t len;
	PyObject *str;		/* owns @data, unless @view does */
	Py_buffer view;
};

int text_get(struct text *text, PyObject *object);
void text_put(struct text *text);
PyObject *text_bytes(PyObject *module, PyObject *object);

/* str.c */
PyObject *str_from_utf8(const char *text, size_t len, const char *errors);

/* ids.c */
struct ids {
	PyObject ob_base;
	uint32_t *id;
	Py_ssize_t nr;
	void (*release)(void *id);
	PyObject *starts;	/* a tuple for a prompt, and otherwise NULL */
	PyObject *offsets;	/* @spans as a list, once it has been asked for */
	struct bpe_span *spans;	/* one for each id if offsets were asked for, and otherwise NULL */
};

extern PyType_Spec ids_spec;

struct ids *ids_alloc(Py_ssize_t nr);
PyObject *ids_copy(const void *id, Py_ssize_t nr);
PyObject *ids_adopt(uint32_t *id, size_t nr, void (*release)(void *id));

/* ids_convert.c */
#define FEW_IDS	64

/* Ids that are only read.  @id points into @few, @view or @copy. */
struct held_ids {
	const uint32_t *id;
	Py_ssize_t nr;
	struct ids *copy;
	Py_buffer view;
	uint32_t few[FEW_IDS];
};

int held_ids_get(struct held_ids *held, PyObject *object);
void held_ids_put(struct held_ids *held);
int id_convert(PyObject *object, uint32_t *id);
struct ids *ids_convert(PyObject *object);

/* context.c */
struct context {
	PyObject ob_base;
	struct bpe_context *ctx;
};

extern PyType_Spec context_spec;

static inline struct bpe_context *context_of(PyObject *self)
{
	return ((struct context *)self)->ctx;
}

/* encode.c */
int options_convert(PyObject *tuple, void *arg);
PyObject *encode_text(struct bpe_context *ctx, PyObject *object,
		      struct bpe_encode_options *options, bool count);
PyObject *context_encode_fd(PyObject *self, PyObject *args);

/* offsets.c */
PyObject *encode_offsets(struct bpe_context *ctx, PyObject *object,
			 struct bpe_encode_options *options);
PyObject *spans_to_list(const struct bpe_span *span, Py_ssize_t nr);

/* decode.c */
extern PyType_Spec decoder_spec;

PyObject *decode_ids(struct bpe_context *ctx, PyObject *object, bool skip, const char *errors);
PyObject *token_bytes(struct bpe_context *ctx, PyObject *object);
PyObject *context_decoder(PyObject *self, PyObject *args);

/* tokenizer.c */
extern PyType_Spec tokenizer_spec;

int tokenizer_init_constants(void);

/* batch.c */
PyObject *context_encode_batch(PyObject *self, PyObject *args);

/* prompt.c */
struct prompt {
	struct bpe_prompt bpe;
	struct bpe_part *parts;
	struct held_part *held;		/* one for each part */
	struct prompt_file *files;
	size_t nr_files;
	struct prompt_file *unopened;	/* the file that prompt_open() failed on */
};

int prompt_get(struct prompt *prompt, PyObject *parts, uint64_t max_tokens);
int prompt_open(struct prompt *prompt, bool duplicate);
void prompt_put(struct prompt *prompt);
PyObject *prompt_result(const struct prompt *prompt, uint32_t *id, size_t nr);
PyObject *prompt_error(const struct prompt *prompt, int err, const char *message,
		       unsigned int reason, uint64_t count);
PyObject *context_encode_parts(PyObject *self, PyObject *args);

/* arrow.c */
PyObject *arrow_schema(PyObject *module, PyObject *field);
PyObject *arrow_array(PyObject *module, PyObject *tuple);

/* stream.c */
struct stream {
	struct ArrowArrayStream arrow;
	PyObject *schema, *arrays;	/* borrowed from the Batches */
	struct gil *gil;
};

struct ArrowArrayStream *stream_get(struct stream *stream, PyObject *source, struct gil *gil);

/* corpus.c */
PyObject *context_corpus(PyObject *self, PyObject *args, PyObject *keywords);
PyObject *context_corpus_list(PyObject *self, PyObject *args);

/* queue.c */
extern PyType_Spec queue_spec;

#endif /* NATIVE_H */
