/* SPDX-License-Identifier: MIT */
/* The handler for the steps of streams.  It knows neither the transport nor the backing. */
#ifndef TARGET_STEP_H
#define TARGET_STEP_H

#include "encoders.h"
#include "streams.h"
#include "target/tokenize/tokenize.h"

/* What the steps of all hosts share. */
struct decoding {
	const struct job_device *dev;
	const char *program;		/* the path of bpe-decoder */
	uint64_t memory;		/* for each decoder */
	unsigned int timeout_ms;	/* for a decoder to give text */
	struct streams streams;
	struct encoders encoders;
};

/*
 * Runs the step @job on the calling thread.  Beyond the errors of tokenize(), it fails with
 * -EUCLEAN for a bad file, -ECHILD if the decoder has failed, and as streams_take() does.
 */
int stream_step(struct decoding *decoding, const void *host, const struct job *job,
		struct medium *medium, struct tokenize_outcome *outcome);

#endif /* TARGET_STEP_H */
