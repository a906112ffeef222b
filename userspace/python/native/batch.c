// SPDX-License-Identifier: MIT
/* Many texts on several threads.  No thread outlives the call, so a fork finds none. */
#include "native.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

#define MAX_THREADS		256
/* Less text than this does not repay starting a thread. */
#define BYTES_PER_THREAD	(32 << 10)
#define CHECK_INTERVAL_MS	100

struct item {
	struct text text;
	uint32_t *id;
	size_t nr_ids;
};

struct batch {
	struct bpe_context *ctx;
	struct bpe_encode_options options;
	struct item *items;
	size_t nr, bytes;
	atomic_size_t next;
	/* The thread that holds Python's state, and alone uses @gil and @checked_ms. */
	pthread_t caller;
	struct gil gil;
	int64_t checked_ms;
	/* The thread that sets @err fills in the rest, which is read after the joins. */
	atomic_int err;
	unsigned int reason;
	char message[1024];
};

static bool claim_failure(struct batch *batch, int err)
{
	int none = 0;

	return atomic_compare_exchange_strong(&batch->err, &none, err);
}

static int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

/* A signal, or a failure on any thread, stops the texts of all threads. */
static int check_batch(void *arg)
{
	struct batch *batch = arg;

	if (pthread_equal(pthread_self(), batch->caller) &&
	    llabs(now_ms() - batch->checked_ms) >= CHECK_INTERVAL_MS) {
		batch->checked_ms = now_ms();
		if (gil_check(&batch->gil))
			claim_failure(batch, -EINTR);
	}
	return batch->err;
}

/* Returns whether to go on. */
static bool encode_next(struct batch *batch)
{
	struct bpe_result result = { .size = sizeof(result) };
	size_t i = batch->next++;
	struct item *item;
	int err;

	if (i >= batch->nr || check_batch(batch))
		return false;
	item = &batch->items[i];
	err = bpe_encode(batch->ctx, item->text.data, item->text.len, &batch->options, &item->id,
			 &result);
	item->nr_ids = result.nr_tokens;
	if (err && claim_failure(batch, err)) {
		batch->reason = bpe_error_reason();
		snprintf(batch->message, sizeof(batch->message), "text %zu: %s", i,
			 bpe_error_message());
	}
	return !err;
}

static void *work(void *batch)
{
	while (encode_next(batch))
		;
	return NULL;
}

/* Returns how many started: the others' share falls to them and to the caller. */
static size_t start_workers(struct batch *batch, pthread_t *workers, size_t wanted)
{
	sigset_t all, old;
	size_t nr = 0;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	while (nr < wanted && !pthread_create(&workers[nr], NULL, work, batch))
		nr++;
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return nr;
}

static void join_worker(struct batch *batch, pthread_t worker)
{
	struct timespec until;

	do {
		int64_t ms = now_ms() + CHECK_INTERVAL_MS;

		check_batch(batch);
		until = (struct timespec){ ms / 1000, ms % 1000 * 1000000 };
	} while (pthread_timedjoin_np(worker, NULL, &until) == ETIMEDOUT);
}

static void run(struct batch *batch)
{
	size_t threads = Py_MIN(batch->options.threads, MAX_THREADS), nr_workers = 0;
	size_t useful = Py_MIN(Py_MIN(threads, batch->nr), batch->bytes / BYTES_PER_THREAD);
	pthread_t workers[MAX_THREADS];

	batch->caller = pthread_self();
	batch->checked_ms = now_ms();
	batch->options.check = check_batch;
	batch->options.check_arg = batch;
	gil_release(&batch->gil);
	/* With fewer texts than threads, libbpe spreads each long text over the spare ones. */
	batch->options.threads = threads / Py_MAX(batch->nr, 1);
	if (useful > 1)
		nr_workers = start_workers(batch, workers, useful - 1);
	work(batch);
	while (nr_workers)
		join_worker(batch, workers[--nr_workers]);
	gil_take(&batch->gil);
}

static int get_texts(struct batch *batch, PyObject *texts)
{
	for (size_t i = 0; i < batch->nr; i++) {
		if (text_get(&batch->items[i].text, PyTuple_GetItem(texts, i)))
			return -1;
		batch->bytes += batch->items[i].text.len;
	}
	return 0;
}

static PyObject *take_results(struct batch *batch)
{
	PyObject *list;

	if (PyErr_Occurred())
		return NULL;
	if (batch->err)
		return error_raise(batch->err, batch->message, batch->reason);
	list = PyList_New(batch->nr);
	for (size_t i = 0; list && i < batch->nr; i++) {
		struct item *item = &batch->items[i];
		PyObject *ids = ids_adopt(item->id, item->nr_ids, bpe_free);

		item->id = NULL;
		if (!ids || PyList_SetItem(list, i, ids))
			Py_CLEAR(list);
	}
	return list;
}

PyObject *context_encode_batch(PyObject *self, PyObject *args)
{
	struct batch batch = { .ctx = context_of(self) };
	PyObject *texts, *list = NULL;

	if (!PyArg_ParseTuple(args, "O!O&", &PyTuple_Type, &texts, options_convert, &batch.options))
		return NULL;
	batch.nr = PyTuple_Size(texts);
	batch.items = PyMem_Calloc(batch.nr, sizeof(*batch.items));
	if (!batch.items)
		return PyErr_NoMemory();

	if (!get_texts(&batch, texts)) {
		run(&batch);
		list = take_results(&batch);
	}
	for (size_t i = 0; i < batch.nr; i++) {
		text_put(&batch.items[i].text);
		bpe_free(batch.items[i].id);
	}
	PyMem_Free(batch.items);
	return list;
}
