/* SPDX-License-Identifier: MIT */
/*
 * A corpus's output: its files while they grow, the checkpoint from which a run
 * resumes, and the move to their final names.  It reads no input.
 *
 * For one thread.  Failures are described with fail().
 */
#ifndef BPE_CORPUS_OUTPUT_H
#define BPE_CORPUS_OUTPUT_H

#include <stdbool.h>

#include <bpe/corpus.h>

struct output;

/**
 * struct output_config - what to write
 * @prefix: with the shard's part of the name
 * @format: the layout
 * @nr_ids: of the vocabulary, which decides how wide an id is
 * @file_tokens: ids in each llm.c file, or 0 for the default
 * @min_file_tokens: as in struct bpe_corpus_options.  A run may resume with another.
 * @seed: of the shuffle
 * @shuffle_memory: bytes that the shuffle sorts at a time, or 0 for the default
 * @shuffle: output_finish() puts the documents in the order of @seed
 * @table: write the table of documents
 * @mask: write a loss mask, which output_mask() supplies
 * @may_be_empty: an output with no ids has no files.  Without this it is an error.
 * @read_once: an input cannot be read again, so no checkpoint may cover all of them
 * @old_rules: the run has a checkpoint of version 1, and ends as bpe 0.1.0 would end it
 * @overwrite: replace what is there
 * @resume: go on from the last checkpoint, if there is one
 * @identity: a hash of all else that decides the bytes.  A run resumes only with the same.
 * @input_name: with @table, gives the name of an input by its index
 * @poll: called often during the shuffle, or NULL.  It returns 0 to go on, or
 *	describes and returns a failure, which leaves the run ready to resume.
 * @arg: passed to those two
 */
struct output_config {
	const char *prefix;
	enum bpe_corpus_format format;
	uint32_t nr_ids;
	uint64_t file_tokens;
	uint64_t min_file_tokens;
	uint64_t seed;
	size_t shuffle_memory;
	bool shuffle;
	bool table;
	bool mask;
	bool may_be_empty;
	bool read_once;
	bool old_rules;
	bool overwrite;
	bool resume;
	uint8_t identity[16];
	const char *(*input_name)(void *arg, uint64_t input);
	int (*poll)(void *arg);
	void *arg;
};

/**
 * struct input_position - how much input the output holds; stored with a checkpoint
 * @input: the index of the first input that is not done
 * @offset: its text is done up to the first cut at or after this
 * @records: that this run has seen of it, for line numbers
 * @skipped: as in struct bpe_corpus_status
 * @text_bytes: likewise
 * @input_done: likewise
 */
struct input_position {
	uint64_t input;
	uint64_t offset;
	uint64_t records;
	uint64_t skipped;
	uint64_t text_bytes;
	uint64_t input_done;
};

/* @open_tokens are the last of @tokens, whose document has not ended yet. */
struct output_totals {
	uint64_t documents;
	uint64_t tokens;
	uint64_t open_tokens;
	uint32_t id_size;
	uint32_t nr_files;
};

/**
 * struct output_tail - where a device may put the next ids
 * @fd: a file that is open for reading and writing, which the output closes
 * @offset: of the next id.  Whatever lies beyond the ids is scratch space.
 * @room: ids that belong in this file, or UINT64_MAX.  More may be written, but
 *	the host then has to move them.
 */
struct output_tail {
	int fd;
	uint64_t offset;
	uint64_t room;
};

/* Whether @path is, or lies in, something that a run with @prefix makes, for any shard. */
bool output_owns(const char *prefix, const char *path);

/*
 * Whether @prefix has a checkpoint of version 1 or, with no checkpoint, a finished
 * output from one.  If so, gives that run's @identity.  It locks and changes nothing.
 */
bool output_has_old_run(const char *prefix, enum bpe_corpus_format format, uint8_t identity[16]);

/* @at is zeroed for a new run.  A finished run resumes too: its @at->input is UINT64_MAX. */
int output_open(const struct output_config *config, struct input_position *at,
		struct output **output);
const struct output_totals *output_totals(const struct output *output);
/* Returns the fd of an unnamed file.  It lies beside the output, since /tmp may be in memory. */
int output_temporary(struct output *output);

/* Appends ids, in a buffered way. */
int output_ids(struct output *output, const uint32_t *ids, size_t nr);
/* Appends to the loss mask, which must have a 0 or 1 for each id by the next checkpoint. */
int output_mask(struct output *output, const uint8_t *mask, size_t nr);
/* Says where the document that ends next is from: an input's index, and a row from 0. */
void output_origin(struct output *output, uint64_t input, uint64_t row);
/*
 * Makes a sequence of the first @nr_ids ids that belong to none yet, unless that
 * is 0.  Its document goes on, and must end before the next checkpoint.  Only
 * Megatron's index shows sequences.
 */
int output_sequence(struct output *output, uint64_t nr_ids);
/* The same, but the document then ends.  With @old_rules, 0 ids make a sequence too. */
int output_document(struct output *output, uint64_t nr_ids);

/*
 * Takes back the ids and sequences that belong to no document.  If the last checkpoint
 * covers any of them, @at is the position before them, for a new one; otherwise NULL.
 */
int output_drop_open(struct output *output, const struct input_position *at);

int output_tail(struct output *output, struct output_tail *tail);
/* Appends the @nr ids that were written at the tail, whose fd is then no longer valid. */
int output_advance(struct output *output, uint64_t nr);

/* Now and then, starts to sync the ids in the background.  The next checkpoint reports an error. */
void output_sync_early(struct output *output);

/* Makes all so far durable.  A document may be open. */
int output_checkpoint(struct output *output, const struct input_position *at);
/*
 * Completes the files, gives them their names, and tells @finished, unless NULL, each
 * path.  -ENODATA if there are no ids, or fewer than @min_file_tokens.
 */
int output_finish(struct output *output, const struct input_position *at,
		  void (*finished)(void *arg, const char *path), void *arg);
/* Leaves an unfinished output to be resumed, or removes it if it has no checkpoint. */
void output_close(struct output *output);

#endif /* BPE_CORPUS_OUTPUT_H */
