// SPDX-License-Identifier: MIT
/*
 * Queue: a struct bpe_queue that owns each request's texts and fds until libbpe is
 * done with them, whatever becomes of the task that asked.  The GIL is its lock,
 * which is enough because nothing uses the queue across a release of the GIL.
 */
#include "native.h"

#include <fcntl.h>
#include <unistd.h>

#include <bpe/queue.h>

/* A request's tag is the index of its slot. */
struct slot {
	struct slot *next_free;
	struct text text;
	struct prompt prompt;
	int fd;
	bool count;
};

struct queue {
	PyObject ob_base;
	PyObject *context;
	struct bpe_queue *queue;	/* NULL once it is closed */
	struct slot *slots, *free;
	unsigned int depth;
};

static void slot_put(struct queue *self, struct slot *slot)
{
	text_put(&slot->text);
	prompt_put(&slot->prompt);
	if (slot->fd >= 0)
		close(slot->fd);
	slot->fd = -1;
	slot->next_free = self->free;
	self->free = slot;
}

static int slots_init(struct queue *self, unsigned int depth)
{
	self->slots = PyMem_Calloc(depth, sizeof(*self->slots));
	if (!self->slots) {
		PyErr_NoMemory();
		return -1;
	}
	self->depth = depth;
	for (unsigned int i = 0; i < depth; i++) {
		self->slots[i].fd = -1;
		slot_put(self, &self->slots[i]);
	}
	return 0;
}

static PyObject *queue_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords))
{
	struct bpe_queue_options options = { .size = sizeof(options) };
	struct queue *self;
	PyObject *context;
	int err;

	if (!PyArg_ParseTuple(args, "O!II", context_type, &context, &options.depth,
			      &options.threads))
		return NULL;
	self = (struct queue *)PyType_GenericAlloc(type, 0);
	if (!self)
		return NULL;
	self->context = Py_NewRef(context);
	err = bpe_queue_open(context_of(context), &options, &self->queue);
	if (err)
		error_raise_last(err);
	if (err || slots_init(self, options.depth))
		Py_CLEAR(self);
	return (PyObject *)self;
}

static void close_queue(struct queue *self)
{
	struct bpe_queue *queue = self->queue;
	struct gil gil;

	if (!queue)
		return;
	self->queue = NULL;
	gil_release(&gil);
	bpe_queue_close(queue);
	gil_take(&gil);
	for (unsigned int i = 0; i < self->depth; i++)
		slot_put(self, &self->slots[i]);
}

static PyObject *queue_close(PyObject *object, PyObject *Py_UNUSED(args))
{
	close_queue((struct queue *)object);
	Py_RETURN_NONE;
}

static void queue_dealloc(PyObject *object)
{
	struct queue *self = (struct queue *)object;

	close_queue(self);
	PyMem_Free(self->slots);
	Py_DECREF(self->context);
	free_object(object);
}

static struct queue *queue_if_open(PyObject *object)
{
	struct queue *self = (struct queue *)object;

	if (self->queue)
		return self;
	PyErr_SetString(PyExc_ValueError, "the queue is closed");
	return NULL;
}

static PyObject *int_or_error(int ret)
{
	return ret < 0 ? error_raise_last(ret) : PyLong_FromLong(ret);
}

static PyObject *queue_fileno(PyObject *object, PyObject *Py_UNUSED(args))
{
	struct queue *self = queue_if_open(object);

	return self ? int_or_error(bpe_queue_fd(self->queue)) : NULL;
}

static int hold_text(struct slot *slot, PyObject *text, struct bpe_request *request)
{
	if (text_get(&slot->text, text))
		return -1;
	request->text = slot->text.data;
	request->len = slot->text.len;
	return 0;
}

/* The text starts at the file position, as in bpe_encode_fd(). libbpe refuses a stream. */
static int hold_file(struct slot *slot, PyObject *file, struct bpe_request *request)
{
	off_t position;
	int fd;

	if (!PyArg_Parse(file, "i", &fd))
		return -1;
	slot->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (slot->fd < 0) {
		PyErr_SetFromErrno(PyExc_OSError);
		return -1;
	}
	position = lseek(slot->fd, 0, SEEK_CUR);
	request->input = BPE_FROM_FILE;
	request->in_fd = slot->fd;
	request->in_offset = Py_MAX(position, 0);
	request->len = BPE_TO_END;
	return 0;
}

static struct slot *slot_get(PyObject *object)
{
	struct queue *self = queue_if_open(object);
	struct slot *slot;

	if (!self)
		return NULL;
	slot = self->free;
	if (!slot)
		return (struct slot *)error_raise(-EAGAIN, "the queue is full", 0);
	self->free = slot->next_free;
	return slot;
}

/* Returns the request's tag.  If it fails, it frees the slot. */
static PyObject *post(struct queue *self, struct slot *slot, struct bpe_request *request,
		      const struct bpe_encode_options *options)
{
	int ret;

	request->tag = slot - self->slots;
	request->flags = options->flags;
	request->backend = options->backend;
	request->output = slot->count ? BPE_OUTPUT_COUNT : BPE_OUTPUT_IDS;
	ret = bpe_queue_submit(self->queue, request, 1);
	if (ret > 0)
		return PyLong_FromUnsignedLongLong(request->tag);
	if (request->input == BPE_FROM_PARTS)
		error_set(prompt_error(&slot->prompt, ret, bpe_error_message(), bpe_error_reason(),
				       0));
	else
		error_raise_last(ret);
	slot_put(self, slot);
	return NULL;
}

static PyObject *submit(PyObject *object, PyObject *args,
			int (*hold)(struct slot *, PyObject *, struct bpe_request *))
{
	struct bpe_request request = { .size = sizeof(request) };
	struct queue *self = (struct queue *)object;
	struct bpe_encode_options options;
	struct slot *slot;
	PyObject *source;
	int count;

	if (!PyArg_ParseTuple(args, "OO&p", &source, options_convert, &options, &count))
		return NULL;
	slot = slot_get(object);
	if (!slot)
		return NULL;
	slot->count = count;
	if (!hold(slot, source, &request))
		return post(self, slot, &request, &options);
	slot_put(self, slot);
	return NULL;
}

static PyObject *queue_submit_text(PyObject *object, PyObject *args)
{
	return submit(object, args, hold_text);
}

static PyObject *queue_submit_fd(PyObject *object, PyObject *args)
{
	return submit(object, args, hold_file);
}

static int hold_prompt(struct prompt *prompt, PyObject *parts, uint64_t max_tokens)
{
	struct gil gil;
	int err;

	if (prompt_get(prompt, parts, max_tokens))
		return -1;
	if (!prompt->nr_files)
		return 0;
	gil_release(&gil);
	err = prompt_open(prompt, true);
	gil_take(&gil);
	if (err)
		error_set(prompt_error(prompt, err, "", 0, 0));
	return err ? -1 : 0;
}

/* The slot is taken last, because another thread may close the queue while files are opened. */
static PyObject *queue_submit_parts(PyObject *object, PyObject *args)
{
	struct bpe_request request = { .size = sizeof(request), .input = BPE_FROM_PARTS };
	struct bpe_encode_options options;
	unsigned long long max_tokens;
	struct prompt prompt;
	struct slot *slot;
	PyObject *parts;

	if (!PyArg_ParseTuple(args, "O!O&K", &PyTuple_Type, &parts, options_convert, &options,
			      &max_tokens))
		return NULL;
	slot = hold_prompt(&prompt, parts, max_tokens) ? NULL : slot_get(object);
	if (!slot) {
		prompt_put(&prompt);
		return NULL;
	}
	slot->count = false;
	slot->prompt = prompt;
	request.prompt = &slot->prompt.bpe;
	return post((struct queue *)object, slot, &request, &options);
}

/* Returns the ids, their number or an exception, so a request is answered even without memory. */
static PyObject *outcome(const struct slot *slot, const struct bpe_completion *done)
{
	const struct prompt *prompt = slot->prompt.parts ? &slot->prompt : NULL;
	PyObject *result;

	if (prompt && done->error)
		result = prompt_error(prompt, done->error, done->message, done->reason,
				      done->nr_tokens);
	else if (prompt)
		result = prompt_result(prompt, done->ids, done->nr_tokens);
	else if (done->error)
		result = error_new(done->error, done->message, done->reason);
	else if (slot->count)
		result = PyLong_FromUnsignedLongLong(done->nr_tokens);
	else
		result = ids_adopt(done->ids, done->nr_tokens, bpe_free);
	if (result)
		return result;
	PyErr_Clear();
	return PyObject_CallNoArgs(PyExc_MemoryError);
}

static PyObject *queue_collect(PyObject *object, PyObject *Py_UNUSED(args))
{
	struct queue *self = queue_if_open(object);
	struct bpe_completion done = { .size = sizeof(done) };
	PyObject *result;
	int ret;

	if (!self)
		return NULL;
	ret = bpe_queue_collect(self->queue, &done, 1, 0);
	if (ret < 0)
		return error_raise_last(ret);
	if (!ret)
		Py_RETURN_NONE;
	result = outcome(&self->slots[done.tag], &done);
	slot_put(self, &self->slots[done.tag]);
	return Py_BuildValue("KN", (unsigned long long)done.tag, result);
}

static PyObject *queue_cancel(PyObject *object, PyObject *args)
{
	struct queue *self = queue_if_open(object);
	unsigned long long tag;

	if (!self || !PyArg_ParseTuple(args, "K", &tag))
		return NULL;
	return int_or_error(bpe_queue_cancel(self->queue, tag, 0));
}

static PyMethodDef methods[] = {
	{ "fileno", queue_fileno, METH_NOARGS, NULL },
	{ "submit_text", queue_submit_text, METH_VARARGS, NULL },
	{ "submit_fd", queue_submit_fd, METH_VARARGS, NULL },
	{ "submit_parts", queue_submit_parts, METH_VARARGS, NULL },
	{ "collect", queue_collect, METH_NOARGS, NULL },
	{ "cancel", queue_cancel, METH_VARARGS, NULL },
	{ "close", queue_close, METH_NOARGS, NULL },
	{}
};

static PyType_Slot slots[] = {
	{ Py_tp_new, queue_new },
	{ Py_tp_dealloc, queue_dealloc },
	{ Py_tp_methods, methods },
	{}
};

PyType_Spec queue_spec = {
	.name = "libbpe._native.Queue",
	.basicsize = sizeof(struct queue),
	.flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
	.slots = slots,
};
