/* SPDX-License-Identifier: MIT */
/*
 * What bpe-target and a bpe-decoder say to each other, over a stream socket that is the
 * decoder's only file descriptor.  The target sends one task.  From then on the decoder sends
 * messages, and the target only answers those that ask for stored bytes.
 */
#ifndef TARGET_CHANNEL_H
#define TARGET_CHANNEL_H

#include <linux/bpe_nvme.h>

#include "macros.h"

#define CHANNEL_FD		0
/* Change this with the messages: an upgrade replaces the decoder under a running target. */
#define CHANNEL_VERSION		1
#define CHANNEL_MAX_READ	MiB
#define CHANNEL_MAX_CHUNK	(256 * MiB)	/* the target's MAX_RECORD_TEXT */

/* @memory is the limit in bytes.  The fields after it are those of struct bpe_nvme_params. */
struct decoder_task {
	uint32_t version;
	uint32_t codec;
	uint64_t memory;
	uint64_t file_size;
	uint64_t start;
	uint64_t stop;
	uint32_t record_mode;
	uint32_t key_len;
	uint8_t key[BPE_NVME_MAX_KEY];
};

enum message_type {
	/* The first message: the sandbox is closed.  @value says whether the codec is there. */
	MESSAGE_READY = 1,
	/* Asks for @len bytes at the offset @value.  The answer is a 64-bit count and the bytes. */
	MESSAGE_READ,
	/* @len bytes of text before the start were discarded. */
	MESSAGE_SKIPPED,
	/* A chunk of @len bytes follows, which holds whole records. */
	MESSAGE_CHUNK,
	MESSAGE_END,
	/* @value is an errno: EBADMSG for a bad file, E2BIG for too long a record, or another. */
	MESSAGE_FAILED,
};

struct message {
	uint32_t type;
	uint32_t len;
	uint64_t value;
};

#endif /* TARGET_CHANNEL_H */
