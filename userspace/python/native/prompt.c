// SPDX-License-Identifier: MIT
/* A tuple of parts as a struct bpe_prompt, which holds their texts and files while libbpe works. */
#include "native.h"

#include <fcntl.h>
#include <unistd.h>

/* The items of a part's _bpe_part, which _parts.py has checked. */
enum { FIELD_KIND, FIELD_OPTIONAL, FIELD_SOURCE, FIELD_OFFSET, FIELD_LENGTH, NR_FIELDS };

/* A file that one or more ranges name. */
struct prompt_file {
	PyObject *name;		/* for errors: the path or the fd, as the caller gave it */
	PyObject *encoded;	/* the path's bytes, or NULL */
	const char *path;	/* in @encoded */
	size_t first_part;
	int fd;
	bool ours;		/* @fd has to be closed */
};

struct held_part {
	struct text text;
	struct prompt_file *file;
};

static void close_files(struct prompt *prompt)
{
	for (size_t i = 0; i < prompt->nr_files; i++) {
		if (prompt->files[i].ours)
			close(prompt->files[i].fd);
		prompt->files[i].ours = false;
	}
}

/* Harmless for a prompt that is zeroed, or that prompt_get() failed to fill. */
void prompt_put(struct prompt *prompt)
{
	close_files(prompt);
	for (size_t i = 0; i < prompt->nr_files; i++) {
		Py_XDECREF(prompt->files[i].name);
		Py_XDECREF(prompt->files[i].encoded);
	}
	for (size_t i = 0; i < prompt->bpe.nr_parts; i++)
		text_put(&prompt->held[i].text);
	PyMem_Free(prompt->parts);
	PyMem_Free(prompt->held);
	PyMem_Free(prompt->files);
	PyMem_Free(prompt->bpe.starts);
	*prompt = (struct prompt){};
}

static int describe_file(struct prompt_file *file, PyObject *source)
{
	if (!PyUnicode_Check(source) && !PyBytes_Check(source)) {
		file->fd = PyObject_AsFileDescriptor(source);
		file->name = file->fd < 0 ? NULL : PyLong_FromLong(file->fd);
		return file->name ? 0 : -1;
	}
	file->name = Py_NewRef(source);
	if (!PyUnicode_FSConverter(source, &file->encoded))
		return -1;
	file->path = PyBytes_AsString(file->encoded);
	return 0;
}

/* @known maps each source that an earlier part named to its index in prompt->files. */
static struct prompt_file *find_file(struct prompt *prompt, size_t i, PyObject *source,
				     PyObject *known)
{
	PyObject *index = PyDict_GetItemWithError(known, source);
	struct prompt_file *file;
	int err;

	if (index)
		return &prompt->files[PyLong_AsSize_t(index)];
	index = PyErr_Occurred() ? NULL : PyLong_FromSize_t(prompt->nr_files);
	if (!index)
		return NULL;
	file = &prompt->files[prompt->nr_files++];
	*file = (struct prompt_file){ .first_part = i };
	err = describe_file(file, source) || PyDict_SetItem(known, source, index);
	Py_DECREF(index);
	return err ? NULL : file;
}

static int hold_text(struct prompt *prompt, size_t i, PyObject *object)
{
	struct text *text = &prompt->held[i].text;

	if (text_get(text, object))
		return -1;
	prompt->parts[i].text = text->data;
	prompt->parts[i].len = text->len;
	return 0;
}

static int hold_fields(struct prompt *prompt, size_t i, PyObject *fields, PyObject *known)
{
	PyObject *source = PyTuple_GetItem(fields, FIELD_SOURCE);
	PyObject *length = PyTuple_GetItem(fields, FIELD_LENGTH);
	struct bpe_part *part = &prompt->parts[i];

	part->kind = PyLong_AsUnsignedLong(PyTuple_GetItem(fields, FIELD_KIND));
	part->flags = PyTuple_GetItem(fields, FIELD_OPTIONAL) == Py_True ? BPE_PART_OPTIONAL : 0;
	if (part->kind != BPE_PART_RANGE)
		return PyErr_Occurred() ? -1 : hold_text(prompt, i, source);
	part->offset = PyLong_AsUnsignedLongLong(PyTuple_GetItem(fields, FIELD_OFFSET));
	part->len = length == Py_None ? BPE_TO_END : PyLong_AsUnsignedLongLong(length);
	if (PyErr_Occurred())
		return -1;
	prompt->held[i].file = find_file(prompt, i, source, known);
	return prompt->held[i].file ? 0 : -1;
}

static int hold_part(struct prompt *prompt, size_t i, PyObject *object, PyObject *known)
{
	static PyObject *attribute;
	PyObject *fields;
	int err = -1;

	prompt->parts[i].size = sizeof(prompt->parts[i]);
	if (PyUnicode_Check(object) || PyObject_CheckBuffer(object))
		return hold_text(prompt, i, object);
	attribute = attribute ?: PyUnicode_InternFromString("_bpe_part");
	if (!attribute)
		return -1;
	fields = PyObject_GetAttr(object, attribute);
	if (fields && PyTuple_Check(fields) && PyTuple_Size(fields) == NR_FIELDS) {
		err = hold_fields(prompt, i, fields, known);
	} else {
		PyErr_Clear();
		PyErr_Format(PyExc_TypeError,
			     "part %zu is %R, and not a Markup, Text, Range, str or bytes", i,
			     Py_TYPE(object));
	}
	Py_XDECREF(fields);
	return err;
}

/*
 * The tuple @parts keeps its open files alive, so hold it for as long as their own fds are in use.
 * Call prompt_put() afterwards, even if this fails.
 */
int prompt_get(struct prompt *prompt, PyObject *parts, uint64_t max_tokens)
{
	size_t nr = PyTuple_Size(parts);
	PyObject *known;
	int err = 0;

	*prompt = (struct prompt){
		.bpe = { .size = sizeof(prompt->bpe), .max_tokens = max_tokens },
		.parts = PyMem_Calloc(nr, sizeof(*prompt->parts)),
		.held = PyMem_Calloc(nr, sizeof(*prompt->held)),
		.files = PyMem_New(struct prompt_file, nr),
	};
	prompt->bpe.starts = PyMem_New(uint64_t, nr);
	if (!prompt->parts || !prompt->held || !prompt->files || !prompt->bpe.starts) {
		PyErr_NoMemory();
		return -1;
	}
	prompt->bpe.parts = prompt->parts;
	prompt->bpe.nr_parts = nr;
	known = PyDict_New();
	if (!known)
		return -1;
	for (size_t i = 0; !err && i < nr; i++)
		err = hold_part(prompt, i, PyTuple_GetItem(parts, i), known);
	Py_DECREF(known);
	return err;
}

/*
 * Needs no GIL.  With @duplicate, the caller's fds are duplicated so that it may close them.
 * Returns 0, or a negative errno for prompt_error().
 */
int prompt_open(struct prompt *prompt, bool duplicate)
{
	/* This comes first, since a file that is opened here could take a closed fd's number. */
	for (size_t i = 0; i < prompt->nr_files; i++) {
		struct prompt_file *file = &prompt->files[i];

		if (!file->path && fcntl(file->fd, F_GETFD) < 0) {
			prompt->unopened = file;
			return -errno;
		}
	}
	for (size_t i = 0; i < prompt->nr_files; i++) {
		struct prompt_file *file = &prompt->files[i];

		/* Without O_NONBLOCK, a FIFO would wait for its writer, only to be refused. */
		if (file->path)
			file->fd = TEMP_FAILURE_RETRY(open(file->path, O_RDONLY | O_NONBLOCK |
							   O_NOCTTY | O_CLOEXEC));
		else if (duplicate)
			file->fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
		if (file->fd < 0) {
			prompt->unopened = file;
			return -errno;
		}
		file->ours = file->path || duplicate;
	}
	for (size_t i = 0; i < prompt->bpe.nr_parts; i++)
		if (prompt->held[i].file)
			prompt->parts[i].fd = prompt->held[i].file->fd;
	return 0;
}

/* libbpe knows no paths, but begins a message about one part with "part N: ". */
static const struct prompt_file *file_named_in(const struct prompt *prompt, const char *message)
{
	size_t i;

	if (strncmp(message, "part ", 5))
		return NULL;
	i = strtoul(message + 5, NULL, 10);
	return i < prompt->bpe.nr_parts ? prompt->held[i].file : NULL;
}

static PyObject *too_long_error(const struct prompt *prompt, const char *message, uint64_t count)
{
	PyObject *error = PyObject_CallFunction(too_long_type, "s", message);

	if (error && (set_number(error, "count", count) ||
		      set_number(error, "max_tokens", prompt->bpe.max_tokens)))
		Py_CLEAR(error);
	return error;
}

/* As error_new(), for a failure of prompt_open() or of libbpe.  @count is for -EMSGSIZE. */
PyObject *prompt_error(const struct prompt *prompt, int err, const char *message,
		       unsigned int reason, uint64_t count)
{
	const struct prompt_file *file;
	char unopened[128];
	PyObject *error;

	if (err == -EMSGSIZE && prompt->bpe.max_tokens && count > prompt->bpe.max_tokens)
		return too_long_error(prompt, message, count);
	if (prompt->unopened) {
		snprintf(unopened, sizeof(unopened), "part %zu: %s", prompt->unopened->first_part,
			 strerror(-err));
		message = unopened;
		reason = 0;
	}
	file = file_named_in(prompt, message);
	error = error_new(err, message, reason);
	if (error && file && PyErr_GivenExceptionMatches(error, PyExc_OSError) &&
	    PyObject_SetAttrString(error, "filename", file->name))
		Py_CLEAR(error);
	return error;
}

/* Takes ownership of @id, as ids_adopt() does. */
PyObject *prompt_result(const struct prompt *prompt, uint32_t *id, size_t nr)
{
	PyObject *ids = ids_adopt(id, nr, bpe_free);
	PyObject *starts = ids ? PyTuple_New(prompt->bpe.nr_parts) : NULL;

	for (size_t i = 0; starts && i < prompt->bpe.nr_parts; i++) {
		uint64_t start = prompt->bpe.starts[i];
		PyObject *item = start == BPE_DROPPED ? Py_NewRef(Py_None) :
							PyLong_FromUnsignedLongLong(start);

		if (!item || PyTuple_SetItem(starts, i, item))
			Py_CLEAR(starts);
	}
	if (starts)
		((struct ids *)ids)->starts = starts;
	else
		Py_CLEAR(ids);
	return ids;
}

PyObject *context_encode_parts(PyObject *self, PyObject *args)
{
	struct bpe_result result = { .size = sizeof(result) };
	struct bpe_encode_options options;
	unsigned long long max_tokens;
	PyObject *parts, *ids = NULL;
	struct prompt prompt;
	uint32_t *id = NULL;
	struct gil gil;
	int err;

	if (!PyArg_ParseTuple(args, "O!O&K", &PyTuple_Type, &parts, options_convert, &options,
			      &max_tokens))
		return NULL;
	if (prompt_get(&prompt, parts, max_tokens))
		goto put_prompt;
	options.check = gil_check;
	options.check_arg = &gil;

	gil_release(&gil);
	err = prompt_open(&prompt, false) ?:
	      bpe_encode_parts(context_of(self), &prompt.bpe, &options, &id, &result);
	if (!err)
		close_files(&prompt);
	gil_take(&gil);
	if (!err)
		ids = prompt_result(&prompt, id, result.nr_tokens);
	else if (!PyErr_Occurred())
		error_set(prompt_error(&prompt, err, bpe_error_message(), bpe_error_reason(),
				       result.nr_tokens));
put_prompt:
	prompt_put(&prompt);
	return ids;
}
