/* SPDX-License-Identifier: MIT */
/* The record from which a run resumes.  Documentation/resume.rst gives its bytes. */
#ifndef BPE_CORPUS_CHECKPOINT_H
#define BPE_CORPUS_CHECKPOINT_H

#include "partial.h"

/**
 * struct checkpoint - the state of a run
 * @identity: as in struct output_config
 * @layout: what the files hold
 * @open_tokens: as in struct output_totals
 * @at: how much input that is
 * @min_file_tokens: as in struct output_config.  It binds only once @complete.
 * @replace: the run was told to overwrite
 * @complete: the files lack only their final names
 * @stamp: with @complete, a hash of their sizes and times, by which to know them again
 */
struct checkpoint {
	uint8_t identity[16];
	struct layout layout;
	uint64_t open_tokens;
	struct input_position at;
	uint64_t min_file_tokens;
	bool replace;
	bool complete;
	uint64_t stamp;
};

/* The data that @state describes must be durable already. */
int checkpoint_save(struct partial *partial, const struct checkpoint *state);
int checkpoint_load(const struct partial *partial, struct checkpoint *state);
bool checkpoint_same_run(const struct checkpoint *saved, const struct checkpoint *wanted);

/* A copy that stays with a finished file, where the file system allows. */
void checkpoint_attach(int fd, const struct checkpoint *state);
bool checkpoint_attached(int dir, const char *name, struct checkpoint *state);

#endif /* BPE_CORPUS_CHECKPOINT_H */
