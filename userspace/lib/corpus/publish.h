/* SPDX-License-Identifier: MIT */
/* An output's final names: who holds them, and the move to them. */
#ifndef BPE_CORPUS_PUBLISH_H
#define BPE_CORPUS_PUBLISH_H

#include "checkpoint.h"

/* Fails if a file that @state may not replace has one of the final names. */
int publish_check(const struct partial *partial, const struct checkpoint *state);
/* Whether the final names hold what the run of @state finished; if so, updates @state. */
bool publish_recognise(const struct partial *partial, struct checkpoint *state);
/* Marks @state complete, durably.  Its files must be complete and durable. */
int publish_prepare(struct partial *partial, struct checkpoint *state);
/* Fails unless each file of a complete @state is there, under one name or the other. */
int publish_verify(const struct partial *partial, const struct checkpoint *state);
/* Moves the files that have not moved yet, and then drops the checkpoint. */
int publish(struct partial *partial, const struct checkpoint *state);
void publish_report(const struct partial *partial, const struct layout *layout,
		    void (*finished)(void *arg, const char *path), void *arg);

#endif /* BPE_CORPUS_PUBLISH_H */
