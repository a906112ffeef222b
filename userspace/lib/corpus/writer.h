/* SPDX-License-Identifier: MIT */
/*
 * A corpus's files while they grow.  The calls do what those of output.h with the
 * same names do, but trust their arguments.  After a failure, only close the writer.
 */
#ifndef BPE_CORPUS_WRITER_H
#define BPE_CORPUS_WRITER_H

#include "buffered.h"

/**
 * struct writer - one set of files
 * @partial: their folder
 * @config: gives the inputs' names
 * @layout: what they hold.  Its count of ids leaves out @buffer, and its sizes in
 *	bytes are those of the last writer_flush().
 * @totals: counts @buffer too
 * @document: the one that has not ended, as far as its sequences have
 * @tail: the file that takes the next id, which is never a full one, if it is open
 * @sides: the files from FILE_INDEX on; those that @layout has no use for stay closed
 * @buffer: ids in their final width, on their way to @tail
 */
struct writer {
	struct partial *partial;
	const struct output_config *config;
	struct layout *layout;
	struct output_totals totals;
	struct {
		uint64_t input;
		uint64_t row;
		uint64_t tokens;
		uint64_t sequences;
	} document;
	struct partial_file tail;
	struct appender sides[FILE_END - FILE_INDEX];
	union {
		uint16_t narrow[BUFFER_SIZE / sizeof(uint16_t)];
		uint32_t wide[BUFFER_SIZE / sizeof(uint32_t)];
	} buffer;
};

static inline struct appender *writer_side(struct writer *writer, uint32_t file)
{
	return &writer->sides[file - FILE_INDEX];
}

/* Opens no file yet.  NULL if there is no memory. */
struct writer *writer_new(struct partial *partial, const struct output_config *config,
			  struct layout *layout, uint64_t open_tokens);
/* Brings the files, new or old, to what the layout says. */
int writer_open(struct writer *writer);
/* Closes the files, and leaves the totals. */
void writer_close(struct writer *writer);
void writer_free(struct writer *writer);

int writer_ids(struct writer *writer, const uint32_t *ids, size_t nr);
/* For ids that have their final width already. */
int writer_stored_ids(struct writer *writer, const void *ids, size_t nr);
int writer_tail(struct writer *writer, struct output_tail *tail);
/* Fails, harmlessly, unless @nr ids can have been written at the tail. */
int writer_check_advance(const struct writer *writer, uint64_t nr);
int writer_advance(struct writer *writer, uint64_t nr);

/* Takes back the open document, but leaves the files as long as they are. */
int writer_drop_open(struct writer *writer);
/* Cuts the files of ids to what the layout says. */
int writer_cut(struct writer *writer);

/* Hands all buffers to the files. */
int writer_flush(struct writer *writer);
int writer_sync(struct writer *writer);
/* Gives the flushed files their final bytes, durably. */
int writer_seal(struct writer *writer);

/* documents.c */
int writer_sequence(struct writer *writer, uint64_t nr_ids);
int writer_document(struct writer *writer, uint64_t nr_ids);
void documents_drop_open(struct writer *writer);
/* Adds the arrays of Megatron's index that follow from the lengths.  It may be repeated. */
int documents_complete_index(struct writer *writer);

#endif /* BPE_CORPUS_WRITER_H */
