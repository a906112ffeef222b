/* SPDX-License-Identifier: MIT */
/*
 * What libbpe's files share.  Only public functions begin with "bpe_": the
 * static library hides every other symbol.
 *
 * Whoever first meets an error describes it with fail(), and its callers pass
 * the number on.
 */
#ifndef BPE_INTERNAL_H
#define BPE_INTERNAL_H

#include <pthread.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/types.h>

#include <bpe/bpe.h>
#include <linux/bpe.h>

#include "tokenizer/records.h"
#include "tokenizer/workers.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "results are used as arrays of ids");

#define ARRAY_SIZE(a)	(sizeof(a) / sizeof((a)[0]))
#define container_of(p, type, member) ((type *)((char *)(p) - offsetof(type, member)))
#define KiB		(UINT64_C(1) << 10)
#define MiB		(UINT64_C(1) << 20)

#define ID_SIZE		sizeof(uint32_t)
#define HEADER_SIZE	sizeof(uint32_t)
/* Below this, a trip to the device takes longer than the host does. */
#define AUTO_MIN_LEN	(64 * KiB)

struct bpe_context {
	struct tok_vocab *vocab;	/* or NULL */
	char *scratch_dir;		/* or NULL */
	/* Idle encoders.  Exchanged without a lock, so a fork finds none held. */
	_Atomic(struct tok_encoder *) encoders[TOK_MAX_THREADS];
};

enum text_kind {
	TEXT_MEMORY,
	TEXT_FILE,
	TEXT_STREAM,	/* can be read only once */
};

struct text {
	enum text_kind kind;
	const char *data;	/* memory */
	int fd;			/* file, stream */
	dev_t dev;		/* file */
	struct timespec ctime;	/* file */
	uint64_t offset;	/* file */
	uint64_t len;		/* memory, file */
	bool bounded;		/* file: what follows @len is not part of it */
};

/* One text on its way to ids. */
struct job {
	struct bpe_context *ctx;
	struct bpe_encode_options options;
	struct text text;
	const char *spool_dir;	/* where a text that is no file goes for the device */

	/* The ids go to @sink; without one they are only counted. */
	bpe_sink_fn sink;
	void *arg;
	bool sink_failed;
	/* What a device or the host may fill instead of calling @sink, or NULL. */
	struct result_file *file;
	struct tok_ids *array;

	int stopped;		/* what options.check stopped the job with, or 0 */
	uint64_t checked_ms;	/* when that was last asked, or 0 */

	/* Its nr_tokens counts the ids delivered so far. */
	struct bpe_result result;
};

/* A seekable file that takes a count at @offset and the ids after it. */
struct result_file {
	int fd;
	uint64_t offset;
	enum {
		COUNT_OLD,	/* must be voided before any id is written without it */
		COUNT_VOID,
		COUNT_WRITTEN,	/* by the device, with the ids */
	} count;
};

/* An unnamed file on the device, one caller's from scratch_get() to scratch_put(). */
struct scratch {
	int fd;
	/* The rest is private to scratch.c. */
	const struct bpe_context *owner;
	dev_t dev;
	bool busy;
	struct scratch *next;
};

/* What bpe_error_message() and bpe_error_reason() report. */
struct failure {
	char message[1024];
	unsigned int reason;
};

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

/* @unit is a power of two. */
static inline uint64_t round_up(uint64_t n, uint64_t unit)
{
	return (n + unit - 1) & ~(unit - 1);
}

/* error.c: each records a failure and returns @err, a negative errno. */
int fail(int err, const char *fmt, ...) __attribute__((format(printf, 2, 3)));
int fail_errno(int err, const char *fmt, ...) __attribute__((format(printf, 2, 3)));
int fail_reason(int err, unsigned int reason, unsigned int nvme_status);
int fail_no_memory(void);
/* Puts "@path: " before the failure that was recorded last. */
int fail_in(int err, const char *path);
/* These carry a failure from one thread to another. */
void failure_save(struct failure *failure);
int failure_restore(int err, const struct failure *failure);

/* abi.c */
int struct_import(void *ours, size_t size, const void *theirs);
int struct_check(const void *theirs);
void struct_export(void *theirs, const void *ours, size_t size);

/* io.c: plain negative errnos, which the caller describes.  Offset -1 is the file position. */
ssize_t read_some(int fd, void *buf, size_t len, off_t offset);
int read_all(int fd, void *buf, size_t len, off_t offset);
int write_all(int fd, const void *buf, size_t len, off_t offset);

/* text.c */
int text_from_fd(struct text *text, int fd);
int text_set_range(struct text *text, uint64_t offset, uint64_t len);
bool text_has_changed(const struct text *text);
bool text_is_cached(const struct text *text);
ssize_t text_read(const struct text *text, void *buf, size_t len, uint64_t pos);

/* context.c */
int need_vocab(const struct bpe_context *ctx);

/* job.c */
int job_init(struct job *job, struct bpe_context *ctx, const struct bpe_encode_options *options,
	     const struct bpe_result *result);
int job_check(struct job *job);
struct tok_poll job_poll(struct job *job);
ssize_t job_read(struct job *job, void *buf, size_t len, uint64_t pos);
int job_deliver(struct job *job, const uint32_t *ids, size_t nr);
void job_choose(struct job *job);
bool job_host_can_stand_in(const struct job *job);
int job_fall_back(struct job *job, int err);
int job_run(struct job *job);

/* result_file.c */
int result_file_check(const struct job *job, int fd, struct stat *out);
int result_file_begin(struct job *job, struct result_file *file);
int result_file_void(struct result_file *file);
int result_file_end(const struct job *job);
int result_file_trim(const struct job *job, off_t old_size);

/* thread.c */
unsigned int nr_cpus(void);
uint64_t now_ms(void);
/* Describes @err, unless it is 0, as a failure to start a thread. */
int fail_thread(int err);
int thread_start(pthread_t *thread, void *(*fn)(void *arg), void *arg);

/* encode.c: a sink that fills a struct tok_ids. */
int append_ids(void *arg, const uint32_t *ids, size_t nr);

/* host.c */
int fail_tokenizer(int err);
int host_encode(struct job *job);
void host_release(struct bpe_context *ctx);

/* device.c */
void device_describe(const struct job *job, const struct text *text, struct bpe_tokenize *req);
int device_encode(struct job *job);

/* module.c */
int module_open(void);
int module_call(int module, unsigned long cmd, void *arg);
int module_query(int module, int fd, struct bpe_query *query);
int module_tokenize(int module, struct bpe_tokenize *req, bool wait, struct tok_poll poll);

/* scratch.c */
int scratch_get(const struct bpe_context *ctx, int module, dev_t dev, const char *near,
		struct scratch **scratch);
void scratch_put(struct scratch *scratch, bool reuse);
void scratch_release(const struct bpe_context *ctx);

/* disk.c */
bool same_disk(dev_t a, dev_t b);
bool nvme_node_serves(dev_t node, dev_t dev);

#endif /* BPE_INTERNAL_H */
