// SPDX-License-Identifier: MIT
/*
 * The base class of libbpe.Tokenizer.  It has the methods whose work can take less time than a
 * call of a function that is written in Python.
 */
#include "native.h"

#define MAX_PARAMETERS	7

struct tokenizer {
	PyObject ob_base;
	PyObject *context;	/* NULL until _bind() */
	uint32_t backend;
	bool has_bos;
};

/* The first parameter is required, and the others are keywords only. */
struct signature {
	const char *method;
	const char *names[MAX_PARAMETERS + 1];
	PyObject *interned[MAX_PARAMETERS + 1];
};

enum { ARG_TEXT, ARG_BOS, ARG_SPECIAL, ARG_STRICT, ARG_BACKEND, ARG_THREADS, ARG_OFFSETS };
enum { ARG_IDS, ARG_SKIP_SPECIAL, ARG_ERRORS };
enum { ENCODE, COUNT, DECODE, DECODE_BYTES, TOKEN_BYTES, NR_SIGNATURES };

static struct signature signatures[NR_SIGNATURES] = {
	[ENCODE] = {
		"encode",
		.names = { "text", "bos", "special", "strict", "backend", "threads", "offsets" },
	},
	[COUNT] = { "count", .names = { "text", "bos", "special", "strict", "backend", "threads" } },
	[DECODE] = { "decode", .names = { "ids", "skip_special", "errors" } },
	[DECODE_BYTES] = { "decode_bytes", .names = { "ids", "skip_special" } },
	[TOKEN_BYTES] = { "token_bytes", .names = { "id" } },
};

static PyObject *one;

int tokenizer_init_constants(void)
{
	for (struct signature *sig = signatures; sig < signatures + NR_SIGNATURES; sig++) {
		for (size_t i = 0; sig->names[i]; i++) {
			sig->interned[i] = PyUnicode_InternFromString(sig->names[i]);
			if (!sig->interned[i])
				return -1;
		}
	}
	one = PyLong_FromLong(1);
	return one ? 0 : -1;
}

static struct tokenizer *tokenizer_of(PyObject *self)
{
	return (struct tokenizer *)self;
}

/* A keyword that is written in the caller's source is interned, so its address finds it. */
static int find_parameter(const struct signature *sig, PyObject *keyword)
{
	for (int i = 0; sig->interned[i]; i++)
		if (keyword == sig->interned[i])
			return i;
	for (int i = 0; sig->names[i]; i++)
		if (!PyUnicode_CompareWithASCIIString(keyword, sig->names[i]))
			return i;
	return -1;
}

/*
 * Puts each argument in its parameter's place in @arg, which holds the defaults, and returns the
 * context.  That is a new reference, since another thread may call __init__() again meanwhile.
 * The stable ABI has no parser for METH_FASTCALL, so this one repeats Python's own messages.
 */
static PyObject *begin_call(PyObject *self, const struct signature *sig, PyObject *const *args,
			    Py_ssize_t nr_args, PyObject *keywords, PyObject **arg)
{
	Py_ssize_t nr_keywords = keywords ? Py_SIZE(keywords) : 0;

	if (nr_args > 1)
		return PyErr_Format(PyExc_TypeError,
				    "Tokenizer.%s() takes 2 positional arguments but %zd were given",
				    sig->method, nr_args + 1);
	arg[0] = nr_args ? args[0] : NULL;
	for (Py_ssize_t i = 0; i < nr_keywords; i++) {
		PyObject *keyword = PyTuple_GetItem(keywords, i);
		int at = find_parameter(sig, keyword);

		if (at < 0 || (!at && nr_args))
			return PyErr_Format(PyExc_TypeError, "Tokenizer.%s() got %s argument %R",
					    sig->method,
					    at ? "an unexpected keyword" : "multiple values for",
					    keyword);
		arg[at] = args[nr_args + i];
	}
	if (!arg[0])
		return PyErr_Format(PyExc_TypeError,
				    "Tokenizer.%s() missing 1 required positional argument: '%s'",
				    sig->method, sig->names[0]);
	if (!tokenizer_of(self)->context)
		return PyErr_Format(PyExc_AttributeError,
				    "the tokenizer has no vocabulary: Tokenizer.__init__() has not run");
	return Py_NewRef(tokenizer_of(self)->context);
}

static bool is_host(PyObject *backend)
{
	return PyUnicode_CheckExact(backend) && !PyUnicode_CompareWithASCIIString(backend, "host");
}

/* Whether the options are the common ones, which are plainly valid. */
static bool are_usual(const struct tokenizer *tokenizer, PyObject *const *arg)
{
	PyObject *bos = arg[ARG_BOS], *special = arg[ARG_SPECIAL], *strict = arg[ARG_STRICT];

	return (bos == Py_None || bos == Py_False || (bos == Py_True && tokenizer->has_bos)) &&
	       PyBool_Check(special) && PyBool_Check(strict) &&
	       (special == Py_False || strict == Py_False) && arg[ARG_THREADS] == one &&
	       (arg[ARG_BACKEND] == Py_None || is_host(arg[ARG_BACKEND]));
}

/* Any other options are left to _options.py, which checks them for every other call too. */
static int get_options(PyObject *self, PyObject *const *arg, struct bpe_encode_options *options)
{
	const struct tokenizer *tokenizer = tokenizer_of(self);
	PyObject *defaults, *tuple;
	bool converted;

	if (are_usual(tokenizer, arg)) {
		*options = (struct bpe_encode_options){
			.size = sizeof(*options),
			.flags = (arg[ARG_BOS] == Py_False ? BPE_NO_BOS : 0) |
				 (arg[ARG_SPECIAL] == Py_True ? BPE_SPECIAL : 0) |
				 (arg[ARG_STRICT] == Py_True ? BPE_STRICT : 0),
			.backend = arg[ARG_BACKEND] == Py_None ? tokenizer->backend :
								 BPE_BACKEND_HOST,
			.threads = 1,
		};
		return 0;
	}
	defaults = PyObject_GetAttrString(self, "_defaults");
	if (!defaults)
		return -1;
	tuple = PyObject_CallMethod(defaults, "options", "OOOOO", arg[ARG_BOS], arg[ARG_SPECIAL],
				    arg[ARG_STRICT], arg[ARG_BACKEND], arg[ARG_THREADS]);
	converted = tuple && options_convert(tuple, options);
	Py_XDECREF(tuple);
	Py_DECREF(defaults);
	return converted ? 0 : -1;
}

static int is_true(PyObject *object)
{
	return object == Py_False ? 0 : PyObject_IsTrue(object);
}

static PyObject *encode_or_count(PyObject *self, PyObject *const *args, Py_ssize_t nr_args,
				 PyObject *keywords, bool count)
{
	PyObject *arg[] = { NULL, Py_None, Py_False, Py_False, Py_None, one, Py_False };
	PyObject *context, *result = NULL;
	struct bpe_encode_options options;
	int offsets;

	context = begin_call(self, &signatures[count ? COUNT : ENCODE], args, nr_args, keywords, arg);
	if (!context)
		return NULL;
	offsets = get_options(self, arg, &options) ?: is_true(arg[ARG_OFFSETS]);
	if (offsets > 0)
		result = encode_offsets(context_of(context), arg[ARG_TEXT], &options);
	else if (!offsets)
		result = encode_text(context_of(context), arg[ARG_TEXT], &options, count);
	Py_DECREF(context);
	return result;
}

static PyObject *tokenizer_encode(PyObject *self, PyObject *const *args, Py_ssize_t nr_args,
				  PyObject *keywords)
{
	return encode_or_count(self, args, nr_args, keywords, false);
}

static PyObject *tokenizer_count(PyObject *self, PyObject *const *args, Py_ssize_t nr_args,
				 PyObject *keywords)
{
	return encode_or_count(self, args, nr_args, keywords, true);
}

static PyObject *decode_as(PyObject *self, PyObject *const *args, Py_ssize_t nr_args,
			   PyObject *keywords, bool bytes)
{
	PyObject *arg[] = { NULL, Py_False, NULL };
	const char *errors = bytes ? NULL : "replace";
	PyObject *context, *result = NULL;
	int skip;

	context = begin_call(self, &signatures[bytes ? DECODE_BYTES : DECODE], args, nr_args,
			     keywords, arg);
	if (!context)
		return NULL;
	skip = is_true(arg[ARG_SKIP_SPECIAL]);
	if (skip >= 0 && (!arg[ARG_ERRORS] || PyArg_Parse(arg[ARG_ERRORS], "z:decode", &errors)))
		result = decode_ids(context_of(context), arg[ARG_IDS], skip, errors);
	Py_DECREF(context);
	return result;
}

static PyObject *tokenizer_decode(PyObject *self, PyObject *const *args, Py_ssize_t nr_args,
				  PyObject *keywords)
{
	return decode_as(self, args, nr_args, keywords, false);
}

static PyObject *tokenizer_decode_bytes(PyObject *self, PyObject *const *args, Py_ssize_t nr_args,
					PyObject *keywords)
{
	return decode_as(self, args, nr_args, keywords, true);
}

static PyObject *tokenizer_token_bytes(PyObject *self, PyObject *const *args, Py_ssize_t nr_args,
				       PyObject *keywords)
{
	PyObject *id = NULL, *bytes;
	PyObject *context = begin_call(self, &signatures[TOKEN_BYTES], args, nr_args, keywords, &id);

	if (!context)
		return NULL;
	bytes = token_bytes(context_of(context), id);
	Py_DECREF(context);
	return bytes;
}

static PyObject *tokenizer_bind(PyObject *self, PyObject *args)
{
	struct tokenizer *tokenizer = tokenizer_of(self);
	PyObject *context, *old = tokenizer->context;
	int backend, has_bos;

	if (!PyArg_ParseTuple(args, "O!ip", context_type, &context, &backend, &has_bos))
		return NULL;
	tokenizer->context = Py_NewRef(context);
	tokenizer->backend = backend;
	tokenizer->has_bos = has_bos;
	Py_XDECREF(old);
	Py_RETURN_NONE;
}

static void tokenizer_dealloc(PyObject *self)
{
	PyTypeObject *type = Py_TYPE(self);
	/* The collector tracks the instances of a subclass, so free_object() does not suit them. */
	freefunc release = PyType_GetSlot(type, Py_tp_free);

	Py_XDECREF(tokenizer_of(self)->context);
	release(self);
	Py_DECREF(type);
}

static const char encode_doc[] =
"encode($self, text, *, bos=None, special=False, strict=False, backend=None, threads=1,"
" offsets=False)\n--\n\n"
"Tokenize a str or any bytes on the calling thread, without the GIL unless it is short.\n"
"\n"
"bos=None follows the model, False drops its BOS and any EOS, and True raises ValueError\n"
"if it has no BOS.  With `special`, the text of a special token gives that token.  Added\n"
"tokens that are not marked special, such as Qwen's <tool_call>, match even without it, so\n"
"give untrusted text `strict`, which matches no control token.  A long text is divided among\n"
"`threads` threads; None means one for each CPU.\n"
"\n"
"With `offsets`, the result's `offsets` has the start and end of each id, in characters for\n"
"a str and otherwise in bytes.  The host finds them, on one thread.";

static const char count_doc[] =
"count($self, text, *, bos=None, special=False, strict=False, backend=None, threads=1)\n--\n\n"
"The number of ids that encode() would give.";

static const char decode_doc[] =
"decode($self, ids, *, skip_special=False, errors='replace')\n--\n\n"
"The text of ids, which may be a NumPy or torch array.  `errors` is as for bytes.decode().\n"
"\n"
"Special tokens come out as their text, unless `skip_special` leaves them out.";

static const char decode_bytes_doc[] =
"decode_bytes($self, ids, *, skip_special=False)\n--\n\n"
"The bytes of ids, whether or not they are UTF-8.";

static const char token_bytes_doc[] =
"token_bytes($self, id)\n--\n\n"
"The bytes of one id, which need not be whole characters.";

#define METHOD(name) \
	{ #name, (void *)tokenizer_##name, METH_FASTCALL | METH_KEYWORDS, name##_doc }

static PyMethodDef methods[] = {
	METHOD(encode),
	METHOD(count),
	METHOD(decode),
	METHOD(decode_bytes),
	METHOD(token_bytes),
	{ "_bind", tokenizer_bind, METH_VARARGS, NULL },
	{}
};

static PyType_Slot slots[] = {
	{ Py_tp_dealloc, tokenizer_dealloc },
	{ Py_tp_methods, methods },
	{}
};

PyType_Spec tokenizer_spec = {
	.name = "libbpe._native.TokenizerBase",
	.basicsize = sizeof(struct tokenizer),
	.flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_BASETYPE,
	.slots = slots,
};
