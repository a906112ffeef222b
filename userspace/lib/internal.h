/* SPDX-License-Identifier: MIT */
/*
 * What libbpe's files share.  Only public functions begin with "bpe_": the
 * static library hides every other symbol.
 *
 * Every call that encodes is a job: a source of text, a back end that tokenizes
 * it, and a sink for the ids.  Documentation/architecture.rst has the picture.
 *
 * The function that first meets an error describes it with fail(), and its
 * callers pass the number on.
 */
#ifndef BPE_INTERNAL_H
#define BPE_INTERNAL_H

#include <pthread.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/types.h>

#include <bpe/bpe.h>
#include <linux/bpe.h>

#include "macros.h"
#include "tokenizer/records.h"
#include "tokenizer/workers.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "results are used as arrays of ids");

#define ID_SIZE		sizeof(uint32_t)
#define HEADER_SIZE	sizeof(uint32_t)

/* The most text in a request whose ids come to the host.  It bounds memory and scratch files. */
#define MAX_FETCHED_LEN	(16 * MiB)
/* The most text that the module tokenizes in one pass for an output that it has to prepare. */
#define MAX_STAGED_LEN	(64 * MiB)

struct bpe_context {
	struct tok_vocab *vocab;	/* or NULL */
	char *vocab_path;		/* or NULL */
	char *scratch_dir;		/* or NULL */
	/* Idle encoders.  They are exchanged without a lock, so a fork cannot leave one locked. */
	_Atomic(struct tok_encoder *) encoders[TOK_MAX_THREADS];
	/* See density.c.  Both are 0 until a text has been seen. */
	_Atomic uint32_t density, deviation;
	_Atomic uint32_t nr_samplings;	/* of the page cache, by auto.c */
};

enum source_kind {
	SOURCE_MEMORY,
	SOURCE_FILE,
	SOURCE_STREAM,	/* can be read only once */
	SOURCE_PROMPT,
};

/* Where a text comes from.  Each comment names the kinds that use the member. */
struct source {
	enum source_kind kind;
	const char *data;	/* memory */
	int fd;			/* file, stream */
	dev_t dev;		/* file */
	struct timespec ctime;	/* file */
	uint64_t offset;	/* file */
	uint64_t len;		/* memory, file, prompt */
	struct prompt *prompt;	/* prompt: see parts.h */
	bool bounded;		/* file: what follows @len is not part of the text */
};

/* A seekable file that takes a count at @offset and the ids after it. */
struct result_file {
	int fd;
	uint64_t offset;
	enum {
		COUNT_OLD,	/* It must be invalidated before any id is written. */
		COUNT_INVALID,
		COUNT_WRITTEN,	/* The device wrote it, with the ids. */
	} count;
};

/**
 * struct sink - where ids go
 * @write: takes the next ids; NULL if they are only counted
 * @arg: passed to @write
 * @file: a file that the device may write itself in place of calling @write, or NULL
 * @array: an array that the host may fill itself in place of calling @write, or NULL
 */
struct sink {
	bpe_sink_fn write;
	void *arg;
	struct result_file *file;
	struct tok_ids *array;
};

/* One text on its way to ids. */
struct job {
	struct bpe_context *ctx;
	struct bpe_encode_options options;
	struct source source;
	struct sink sink;
	struct tok_encoder *encoder;	/* one that this thread has already, or NULL */
	const char *spool_dir;	/* where a text that is not in a file is copied for the device */

	bool sink_failed;
	bool too_long;		/* the prompt is over max_tokens; result.nr_tokens has its count */
	int stopped;		/* the error with which options.check stopped the job, or 0 */
	uint64_t checked_ms;	/* when options.check was last called, or 0 */
	/* Its nr_tokens counts the ids delivered so far. */
	struct bpe_result result;
};

struct choice {
	enum bpe_backend backend;
	const char *why;
};

/* What a reason code says about the request that failed with it. */
enum reason_trait {
	/* The module refused before anything was written, so a scratch file or parts may work. */
	REASON_IS_REFUSAL	= 1 << 0,
	/* The cause lies in this file or this moment, so the next file is worth trying. */
	REASON_IS_LOCAL		= 1 << 1,
	/* The output may have been prepared for more ids than the text has. */
	REASON_MAY_OVERSHOOT	= 1 << 2,
	/* A request with less text may work. */
	REASON_WANTS_LESS	= 1 << 3,
};

/* An unnamed file on the device.  One caller has it from scratch_get() to scratch_put(). */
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

/* @unit is a power of two. */
static inline uint64_t round_up(uint64_t n, uint64_t unit)
{
	return (n + unit - 1) & ~(unit - 1);
}

/* error.c: each of these records a failure and returns @err, a negative errno. */
int fail(int err, const char *fmt, ...) __attribute__((format(printf, 2, 3)));
int fail_errno(int err, const char *fmt, ...) __attribute__((format(printf, 2, 3)));
int fail_reason(int err, unsigned int reason, unsigned int nvme_status);
int fail_because(int err, unsigned int reason, const char *fmt, ...)
	__attribute__((format(printf, 3, 4)));
int fail_no_memory(void);
int fail_bad_result(void);
/* Puts "@path: " before the failure that was recorded last. */
int fail_in(int err, const char *path);
/* These carry a failure from one thread to another. */
void failure_save(struct failure *failure);
int failure_restore(int err, const struct failure *failure);

/* reason.c: the message is NULL for a reason that is newer than the library. */
const char *reason_message(unsigned int reason);
bool reason_has(unsigned int reason, unsigned int traits);

/* abi.c */
int struct_import(void *ours, size_t size, const void *theirs);
int struct_check(const void *theirs);
void struct_export(void *theirs, const void *ours, size_t size);

/* io.c: these return plain errnos, which the caller describes.  Offset -1 is the file position. */
ssize_t read_some(int fd, void *buf, size_t len, off_t offset);
int read_all(int fd, void *buf, size_t len, off_t offset);
int write_all(int fd, const void *buf, size_t len, off_t offset);

/* source.c */
int check_readable(int fd);
struct source source_from_memory(const void *text, size_t len);
int source_from_fd(struct source *source, int fd);
int source_set_range(struct source *source, uint64_t offset, uint64_t len);
bool source_has_changed(const struct source *source);
ssize_t source_read(const struct source *source, void *buf, size_t len, uint64_t pos);

/* cache.c */
bool page_is_cached(int fd, uint64_t pos);

/* density.c */
void density_learn(struct bpe_context *ctx, uint64_t len, uint64_t nr_ids);
uint64_t density_likely_ids(const struct bpe_context *ctx, uint64_t len);
uint64_t density_most_ids(const struct bpe_context *ctx, uint64_t len);
uint64_t packed_size(const struct bpe_context *ctx, uint64_t nr_ids);

/* sink.c: append_ids() is the write function of an array. */
int append_ids(void *arg, const uint32_t *ids, size_t nr);
struct sink sink_to_array(struct tok_ids *array);

/* sink_file.c */
int result_file_check(const struct job *job, int fd, struct stat *out);
void result_file_attach(struct job *job, struct result_file *file);
int result_file_invalidate(struct result_file *file);
int result_file_end(const struct job *job);
int result_file_trim(const struct job *job, off_t old_size);
off_t result_file_size(const struct job *job);
int write_result(int fd, const void *buf, size_t len, off_t offset);

/* context.c */
int need_vocab(const struct bpe_context *ctx);

/* encoders.c */
struct tok_encoder *encoder_get(struct bpe_context *ctx);
void encoder_put(struct bpe_context *ctx, struct tok_encoder *enc);

/* decode.c */
int decode_append(const struct tok_vocab *vocab, struct tok_decoder *dec, const uint32_t *ids,
		  size_t nr_ids, struct tok_bytes *out);

/* token.c */
int fail_unknown_id(uint32_t id);

/* job.c: what the back ends use of a job. */
int job_init(struct job *job, struct bpe_context *ctx, const struct bpe_encode_options *options,
	     const struct bpe_result *result);
int job_check(struct job *job);
struct tok_poll job_poll(struct job *job);
ssize_t job_read(struct job *job, void *buf, size_t len, uint64_t pos);
int job_deliver(struct job *job, const uint32_t *ids, size_t nr);
bool job_may_fall_back(const struct job *job);
int job_tokenize(struct job *job, int module, struct bpe_tokenize *req);
unsigned int tok_flags_of(unsigned int flags);
int fail_tokenizer(int err);

/* auto.c */
struct choice choose_for_job(const struct job *job);
struct choice choose_for_corpus(enum bpe_backend asked, uint64_t len);

/* backend.c */
void job_choose(struct job *job);
int job_fall_back(struct job *job, int err);
int job_run_on_host(struct job *job);
int job_run_on_device(struct job *job);
int job_run(struct job *job);

/* thread.c */
unsigned int nr_cpus(void);
uint64_t now_ms(void);
/* Describes @err, unless it is 0, as a failure to start a thread. */
int fail_thread(int err);
int thread_start(pthread_t *thread, void *(*fn)(void *arg), void *arg);

/* host.c */
int host_encode(struct job *job);

/* device.c */
int device_encode(struct job *job);

/* staged.c */
int check_ids(const struct bpe_context *ctx, const uint32_t *ids, size_t nr);
int staged_prepare(const struct job *job, struct bpe_tokenize *req, struct tok_ids *array,
		   uint64_t limit);
int staged_accept(const struct job *job, struct bpe_tokenize *req, int err, struct tok_ids *array,
		  uint64_t limit);
int staged_request(struct job *job, int module, struct bpe_tokenize *req, struct tok_ids *array,
		   uint64_t limit);

/* ioctl.c */
struct bpe_tokenize ioctl_request(const struct tok_vocab *vocab, const struct source *source,
				  unsigned int flags);
void ioctl_set_output(struct bpe_tokenize *req, int fd, uint64_t offset, unsigned int flags);
void ioctl_set_part(struct bpe_tokenize *req, uint64_t pos, uint64_t len);
void ioctl_set_records(struct bpe_tokenize *req, const struct tok_records *records);

/* module.c */
int module_open(void);
int module_call(int module, unsigned long cmd, void *arg);
bool module_has_locked(int fd);
int module_await_fence(int fd, struct tok_poll poll);
int module_query(int module, int fd, struct bpe_query *query);
int fail_older_than(const struct bpe_query *query, uint32_t flag, const char *what);
int fail_too_old(const struct bpe_query *query, const char *what);
int module_tokenize(int module, struct bpe_tokenize *req, bool wait, struct tok_poll poll);
int module_decode(int module, struct bpe_decode_file *req, bool wait, struct tok_poll poll);

/* scratch.c */
int scratch_get(const struct bpe_context *ctx, int module, dev_t dev, const char *near,
		struct scratch **scratch);
void scratch_put(struct scratch *scratch, bool reuse);
void scratch_release(const struct bpe_context *ctx);

/* disk.c */
void disk_uuid(dev_t dev, uint8_t uuid[16]);
bool same_disk(dev_t a, dev_t b);
bool nvme_node_serves(dev_t node, dev_t dev);

#endif /* BPE_INTERNAL_H */
