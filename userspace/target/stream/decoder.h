/* SPDX-License-Identifier: MIT */
/* A bpe-decoder process, as the target sees it.  Nothing that it sends is trusted. */
#ifndef TARGET_DECODER_H
#define TARGET_DECODER_H

#include "target/decoder/channel.h"
#include "target/tokenize/medium.h"

/* The time that a decoder has to load its libraries and close its sandbox. */
#define DECODER_START_MS	20000

/* All zeros stand for no process. */
struct decoder {
	pid_t pid;			/* until it is reaped */
	int fd;				/* -1 once it is killed */
};

/* How long to wait for a decoder: until @give_up, and while the command of @medium goes on. */
struct decoder_wait {
	uint64_t give_up;		/* as from boottime_ms() */
	struct medium *medium;		/* may be NULL */
};

/* The path of the decoder that was built or installed with this program. */
const char *decoder_locate(void);
/* The process has the priority of the calling thread, and ends with that thread. */
int decoder_start(struct decoder *decoder, const char *path, const struct decoder_task *task);

/* Both fail with -EPIPE if the decoder has ended, with -ETIMEDOUT, or as the medium's check. */
int decoder_send(struct decoder *decoder, const void *buf, size_t len,
		 const struct decoder_wait *wait);
int decoder_receive(struct decoder *decoder, void *buf, size_t len,
		    const struct decoder_wait *wait);

/* Does not block. */
void decoder_kill(struct decoder *decoder);
/* Kills the process and collects it.  @options and the returned status are waitpid()'s. */
int decoder_reap(struct decoder *decoder, int options);

#endif /* TARGET_DECODER_H */
