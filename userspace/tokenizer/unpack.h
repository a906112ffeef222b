/* SPDX-License-Identifier: MIT */
/*
 * A text that is read from start to end, and may be compressed with gzip or zstd.
 * The device and the host both use this, which is why they agree.
 */
#ifndef BPE_TOKENIZER_UNPACK_H
#define BPE_TOKENIZER_UNPACK_H

#include <sys/types.h>

#include "tokenizer.h"

enum tok_packing {
	TOK_PACKING_NONE,
	TOK_PACKING_GZIP,
	TOK_PACKING_ZSTD,
};

/* This many of a file's first bytes tell how it is compressed. */
#define TOK_PACKING_HEAD	4

/**
 * struct tok_packed - the stored bytes of a text
 * @packing: how they are compressed.  There may be several members or frames.
 * @max_window_log: the largest zstd window to allocate, as a power of two; 0 for any
 * @read: gives the next bytes: from 1 to @len, 0 at the end, or a negative errno
 * @arg: passed to @read
 */
struct tok_packed {
	enum tok_packing packing;
	unsigned int max_window_log;
	ssize_t (*read)(void *arg, void *buf, size_t len);
	void *arg;
};

struct tok_unpacker;

enum tok_packing tok_packing_of(const void *head, size_t len);
const char *tok_packing_name(enum tok_packing packing);

/* Reads nothing yet.  Returns NULL if there is no memory. */
struct tok_unpacker *tok_unpacker_new(const struct tok_packed *packed);
void tok_unpacker_free(struct tok_unpacker *unpacker);

/**
 * tok_unpack() - get the next bytes of the text, with any byte order mark
 * @unpacker: the text
 * @buf: where to put them
 * @len: the most to give, at least 1
 *
 * Stored bytes are asked for only while there is no text to give.
 *
 * Return: from 1 to @len, 0 at the end, or a negative errno: what the read callback
 * failed with, after which the call may be repeated; -EBADMSG if the data is corrupt;
 * -ENODATA if it is truncated; -EFBIG if it needs too large a window; or -ENOMEM.
 */
ssize_t tok_unpack(struct tok_unpacker *unpacker, void *buf, size_t len);

/* How many stored bytes have been decoded.  The callback may have given more. */
uint64_t tok_unpacker_consumed(const struct tok_unpacker *unpacker);

#endif /* BPE_TOKENIZER_UNPACK_H */
