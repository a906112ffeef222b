/* SPDX-License-Identifier: MIT */
/* The inside of bpe-decoder.  Functions that can fail return 0 or a negative errno. */
#ifndef TARGET_DECODE_H
#define TARGET_DECODE_H

#include <sys/types.h>

#include "channel.h"

/* The socket buffers a chunk of this size, so the next is decoded while that is tokenized. */
#define CHUNK_SIZE	(256 * KiB)

/* These four end the process if the target has gone. */
void channel_receive(void *buf, size_t len);
void channel_tell(enum message_type type, uint32_t len, uint64_t value);
/* Fails with -E2BIG if the chunk is too long. */
int channel_send_chunk(const void *chunk, size_t len);
/* Gets from 1 to @len stored bytes, which lie within the file.  It may wait for a later step. */
size_t channel_read(uint64_t offset, void *buf, size_t len);

int decode_text(const struct decoder_task *task);
int decode_rows(const struct decoder_task *task);

#endif /* TARGET_DECODE_H */
