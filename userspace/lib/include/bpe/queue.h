/* SPDX-License-Identifier: MIT */
/*
 * libbpe's queue: many requests in flight from one event loop, on the device
 * and on the host.  The conventions of <bpe/bpe.h> hold, except that some
 * functions return a count.  See Documentation/queue.rst.
 */
#ifndef BPE_QUEUE_H
#define BPE_QUEUE_H

#include <bpe/bpe.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Any number of threads may share a queue.  It belongs to the process that
 * opened it: a forked child may close its copy, which leaves the parent's
 * requests alone, and gets -ECHILD from every other call.
 */
struct bpe_queue;
struct bpe_prompt;
struct bpe_window;

#define BPE_QUEUE_MAX_DEPTH	4096

/**
 * struct bpe_queue_options - argument of bpe_queue_open()
 * @size: sizeof(struct bpe_queue_options)
 * @depth: the number of descriptors, up to BPE_QUEUE_MAX_DEPTH; 64 by default
 * @threads: the most requests that the host tokenizes at once, each on one
 *	thread; by default one for each CPU
 */
struct bpe_queue_options {
	size_t size;
	uint32_t depth;
	uint32_t threads;
};

/**
 * enum bpe_input - where a request's text is
 * @BPE_FROM_MEMORY: at @text
 * @BPE_FROM_FILE: in the regular file @in_fd, at @in_offset
 * @BPE_FROM_PARTS: in the parts of @prompt.  The output is not BPE_OUTPUT_FILE.
 */
enum bpe_input {
	BPE_FROM_MEMORY		= 0,
	BPE_FROM_FILE		= 1,
	BPE_FROM_PARTS		= 2
};

/**
 * enum bpe_output - where a request's ids go
 * @BPE_OUTPUT_IDS: into an array that the completion hands over
 * @BPE_OUTPUT_FILE: into the regular file @out_fd at @out_offset, as a 32-bit
 *	count and then the 32-bit ids, little-endian
 * @BPE_OUTPUT_COUNT: nowhere; they are only counted
 */
enum bpe_output {
	BPE_OUTPUT_IDS		= 0,
	BPE_OUTPUT_FILE		= 1,
	BPE_OUTPUT_COUNT	= 2
};

/**
 * struct bpe_request - one text to tokenize
 * @size: sizeof(struct bpe_request)
 * @tag: any value; the completion carries it
 * @flags: BPE_SPECIAL or BPE_STRICT, and BPE_NO_BOS
 * @backend: enum bpe_backend
 * @input: enum bpe_input
 * @output: enum bpe_output
 * @text: with BPE_FROM_MEMORY, any bytes
 * @len: the text's length.  For a file, BPE_TO_END is the rest of it.
 * @in_fd: with BPE_FROM_FILE, open for reading
 * @out_fd: with BPE_OUTPUT_FILE, another file, open for writing without O_APPEND
 * @in_offset: where the text starts in @in_fd
 * @out_offset: where the result starts in @out_fd
 * @counter_window: NULL, or the token window that holds a counter.  If the request
 *	succeeds, its number of ids is added to the counter atomically, once,
 *	before the completion can be collected.
 * @counter_rank: the counter's rank, as for bpe_window_add32()
 * @counter_offset: the counter's offset in its segment, in bytes
 * @counter_segment: the counter's segment
 * @counter_bits: 32 or 64; the sum wraps
 * @prompt: with BPE_FROM_PARTS, as for bpe_encode_parts() of <bpe/prompt.h>
 *
 * The struct is copied.  @text, the fds and the token window are not: keep
 * them valid, and the text unchanged, until the completion is collected or the
 * queue is closed.  File positions are neither used nor moved.
 *
 * @prompt and its array of parts are copied too.  Their texts and fds are not, nor is
 * the array of starts, which is filled in before the completion can be collected.
 */
struct bpe_request {
	size_t size;
	uint64_t tag;
	uint32_t flags;
	uint32_t backend;
	uint32_t input;
	uint32_t output;
	const void *text;
	uint64_t len;
	int32_t in_fd;
	int32_t out_fd;
	uint64_t in_offset;
	uint64_t out_offset;
	struct bpe_window *counter_window;
	uint64_t counter_rank;
	uint64_t counter_offset;
	uint32_t counter_segment;
	uint32_t counter_bits;
	const struct bpe_prompt *prompt;
};

/**
 * struct bpe_completion - how a request ended
 * @size: sizeof(struct bpe_completion), set by the caller
 * @tag: the tag of the request
 * @error: 0 or a negative errno
 * @reason: the enum bpe_reason of <linux/bpe.h> for @error, or for why the host
 *	was used instead of a device; otherwise 0
 * @nr_tokens: the number of ids; 0 after a failure, except that with -EMSGSIZE it is
 *	that of the prompt which is over its max_tokens
 * @ids: with BPE_OUTPUT_IDS, an array to pass to bpe_free().  NULL otherwise and
 *	after a failure, and perhaps if it is empty.
 * @backend: BPE_BACKEND_DEVICE or BPE_BACKEND_HOST: the last one that was tried
 * @reserved: zero
 * @message: for people: what failed, or else why that back end ran
 */
struct bpe_completion {
	size_t size;
	uint64_t tag;
	int32_t error;
	uint32_t reason;
	uint64_t nr_tokens;
	uint32_t *ids;
	uint32_t backend;
	uint32_t reserved;
	char message[256];
};

/**
 * bpe_queue_open() - make a queue and its fixed pool of descriptors
 * @ctx: a context, which must outlive the queue
 * @options: or NULL for the defaults
 * @queue: gets the queue
 *
 * Needs neither the module nor a device.  The queue's threads block all signals.
 *
 * Return: 0 or a negative errno.
 */
int bpe_queue_open(struct bpe_context *ctx, const struct bpe_queue_options *options,
		   struct bpe_queue **queue);

/**
 * bpe_queue_fd() - get the fd to wait on with poll() or epoll
 * @queue: the queue
 *
 * It is readable exactly while a completion can be collected.  Do not read,
 * write or close it.  With EPOLLET, collect until none is left.
 *
 * Return: the fd, or a negative errno.
 */
int bpe_queue_fd(const struct bpe_queue *queue);

/**
 * bpe_queue_submit() - post requests, without waiting for any to be tokenized
 * @queue: the queue
 * @requests: an array, all of one size
 * @nr: how many
 *
 * Each posted request takes a descriptor and has exactly one completion.  The
 * call stops at the first request that finds no descriptor or is malformed.
 * That one and the rest have no effect.
 *
 * Return: how many were posted.  If the first was not, a negative errno:
 * -EAGAIN means that no descriptor is free.
 */
int bpe_queue_submit(struct bpe_queue *queue, const struct bpe_request *requests, size_t nr);

/**
 * bpe_queue_collect() - take completions, oldest first, and free their descriptors
 * @queue: the queue
 * @completions: an array to fill.  Only the first needs its size set.
 * @nr: its length
 * @timeout_ms: how long to wait for the first: 0 not at all, negative for ever
 *
 * Return: how many were taken, which is 0 if the time ran out; or a negative
 * errno, -EINTR if a signal handler ran during the wait.
 */
int bpe_queue_collect(struct bpe_queue *queue, struct bpe_completion *completions, size_t nr,
		      int timeout_ms);

#define BPE_QUEUE_CANCEL_ALL	(1U << 0)	/* cancel regardless of tag; @tag must be zero */

/**
 * bpe_queue_cancel() - cancel requests that have not started
 * @queue: the queue
 * @tag: the tag of the requests to cancel
 * @flags: zero or BPE_QUEUE_CANCEL_ALL
 *
 * They complete with -ECANCELED, and have changed no file or counter.  The
 * others continue.  Either way the completion has to be collected.
 *
 * Return: how many were cancelled, or a negative errno.
 */
int bpe_queue_cancel(struct bpe_queue *queue, uint64_t tag, unsigned int flags);

/**
 * bpe_queue_close() - free a queue, with or without requests in flight
 * @queue: one that no other thread is using, or NULL
 *
 * Drops waiting requests and uncollected completions, and waits for the queue's
 * threads to stop.  Afterwards no text, fd or token window of a request is used.
 * An output file whose completion was not collected may hold part of a result.
 */
void bpe_queue_close(struct bpe_queue *queue);

#ifdef __cplusplus
}
#endif

#endif /* BPE_QUEUE_H */
