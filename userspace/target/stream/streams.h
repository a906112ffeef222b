/* SPDX-License-Identifier: MIT */
/* The streams of all hosts, in a fixed number of places that hosts and users share fairly. */
#ifndef TARGET_STREAMS_H
#define TARGET_STREAMS_H

#include <pthread.h>

#include "decoder.h"
#include "target/tokenize/job.h"

/* Records from a decoder, of which the first @done bytes have been yielded. */
struct chunk {
	uint8_t *data;
	size_t len, done;
};

enum stream_state {
	STREAM_FREE,		/* its last decoder may not be reaped yet */
	STREAM_IDLE,
	STREAM_RUNNING,		/* a step has it */
};

struct stream {
	/* The lock protects these. */
	enum stream_state state;
	const void *host;
	uint64_t ns;			/* as in struct job_device */
	uint32_t user;
	struct vocab *vocab;		/* a reference, which keeps it for the next steps */
	uint8_t handle[BPE_NVME_HANDLE_SIZE];
	uint64_t serial;		/* a later stream has a higher one */
	uint64_t idle_since;
	uint64_t reserved;		/* bytes for a long chunk */
	uint64_t ticket;		/* its place in the queue for those, or 0 */

	/* These belong to the step that has the stream, and otherwise the lock protects them. */
	struct decoder decoder;
	struct decoder_task task;
	struct message pending;		/* what the last step had to leave, or zeros */
	struct chunk chunk;
	uint64_t skipped;
	uint64_t stalled_ms;		/* time in steps since the decoder last gave text */
	uint64_t next_offset, position, text_bytes;
	bool at_end;
};

struct streams {
	pthread_mutex_t lock;
	struct stream *places;
	size_t nr_places;
	unsigned int expiry_ms;
	uint64_t nr_opened, nr_tickets;
};

int streams_init(struct streams *streams, size_t nr_places, unsigned int expiry_ms);
void streams_destroy(struct streams *streams);

/*
 * Takes the stream that the step @job goes on with, or else a place without a decoder.  Fails
 * with -EBADR if there is no such stream, -EBUSY if there is no place, and -EINVAL if the
 * step's handle is in use.
 */
int streams_take(struct streams *streams, const void *host, const struct job *job,
		 struct stream **stream);
/* Ends a step.  Without @keep the stream is dropped. */
void streams_put(struct streams *streams, struct stream *stream, bool keep);

/*
 * Reserves memory for a long chunk, of which all streams together may hold MAX_RECORD_TEXT bytes.
 * It does not wait: a stream that is refused tries again, and keeps its place in the queue.
 */
bool streams_reserve(struct streams *streams, struct stream *stream, uint64_t bytes);
void streams_unreserve(struct streams *streams, struct stream *stream);

/* These never wait for a decoder. */
int streams_fetch(struct streams *streams, const void *host, uint64_t ns, const uint8_t *handle,
		  bool release, struct bpe_nvme_progress *progress);
void streams_drop_host(struct streams *streams, const void *host);
void streams_drop_namespace(struct streams *streams, uint64_t ns);
void streams_expire(struct streams *streams, uint64_t now);

#endif /* TARGET_STREAMS_H */
