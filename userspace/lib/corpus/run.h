/* SPDX-License-Identifier: MIT */
/*
 * One call of bpe_corpus().  Each input is opened by a reader and divided into
 * parts, a back end tokenizes them, and commit.c adds them to the output in order.
 *
 * All but part_encode() runs on the calling thread.
 */
#ifndef BPE_CORPUS_RUN_H
#define BPE_CORPUS_RUN_H

#include <limits.h>
#include <linux/bpe_nvme.h>

#include "../internal.h"
#include "output.h"
#include "tokenizer/unpack.h"

#define HEAD_SIZE	4096

/*
 * This run's share of a file is the bytes from @begin to @end, as they are stored.
 * Of a table it is the rows from @first_row up to @end_row, which is UINT64_MAX for all.
 */
struct input {
	char *path;
	bool is_pipe;		/* or anything else that can be read only once */
	uint64_t size;
	struct timespec mtime;
	uint64_t begin;
	uint64_t end;
	uint64_t first_row;
	uint64_t end_row;
	size_t rank;		/* its place from 1 in a saved data set's list of files, or 0 */
};

/**
 * struct reader - an open input.  Positions in its text do not count a BOM.
 * @input: the input
 * @fd: its file
 * @dev: the file system that holds it
 * @unpacker: gives the text after @head; NULL if the text can be read by position
 * @packing: how the whole file is compressed
 * @table: BPE_INPUT_PARQUET, BPE_INPUT_ARROW or BPE_INPUT_CSV, or 0 if it is not a table
 * @problem: why it cannot be used, or NULL
 * @mode: BPE_NVME_RECORD_*, unless it is a table
 * @bom: bytes before the text
 * @len: the length of the text, if there is no @unpacker
 * @end: the end of this run's share of the text, likewise
 * @head_len: bytes in @head
 * @head: the first bytes, unpacked
 */
struct reader {
	const struct input *input;
	int fd;
	dev_t dev;
	struct unpacker *unpacker;
	enum tok_packing packing;
	enum bpe_corpus_input table;
	const char *problem;
	unsigned int mode;
	size_t bom;
	uint64_t len;
	uint64_t end;
	size_t head_len;
	uint8_t head[HEAD_SIZE];
};

/**
 * struct step - how far a part advances the position in the input
 * @mode: as in struct reader
 * @from: where in the text it starts
 * @to: where it ends; the ends of a part of a file have yet to be moved to cuts
 * @stored: bytes of this run's share of the input that are then done
 * @last: the input ends with it
 * @in_rows: the input is a table, so @from and @to are the numbers of rows in the file
 * @text_bytes: with @in_rows, the length of the text in those rows
 */
struct step {
	unsigned int mode;
	uint64_t from;
	uint64_t to;
	uint64_t stored;
	bool last;
	bool in_rows;
	uint64_t text_bytes;
};

static inline uint64_t step_text_bytes(const struct step *step)
{
	return step->in_rows ? step->text_bytes : step->to - step->from;
}

/**
 * struct part - work for one of the host's threads
 * @step: what it stands for
 * @problem: as in struct reader; there is then no text
 * @input: the file that @fd is, or NULL if that is a copy
 * @data: the text, if it is in memory; the part frees it
 * @fd: otherwise the file that holds it, or -1; the part closes it
 * @offset: of the text in @fd
 * @len: of the text.  With @input that is all of the file's, and otherwise just @step's.
 * @lines_before: LFs in the input before this text, unless it is JSON lines
 * @cut_short: the text ends inside a stretch that is over the limit of max_uncut
 * @ids: the result
 * @entries: its table of records, as a device would write it
 * @uncut: the document after those of @entries is over that limit.  It has the last of @ids.
 * @uncut_pos: where in the text that record starts or, without records, a place in its stretch
 * @err: a negative errno, which nobody has described yet
 * @read_failed: @err is from reading
 * @hand_over: empties @ids and @entries, when they hold more than @limit
 * @limit: see @hand_over
 * @poll: fails once the result is no longer wanted
 */
struct part {
	struct step step;
	const char *problem;
	const struct input *input;
	uint8_t *data;
	int fd;
	uint64_t offset;
	uint64_t len;
	uint64_t lines_before;
	bool cut_short;

	struct tok_ids ids;
	struct tok_ids entries;
	bool uncut;
	uint64_t uncut_pos;
	int err;
	bool read_failed;
	int (*hand_over)(struct part *part);
	size_t limit;
	struct tok_poll poll;
};

/* What a run knows of the device. */
struct offload {
	int module;		/* or -1 */
	bool given_up;
	uint64_t part_len;
	uint64_t nr_tokens;	/* ids that it has written */
};

struct run {
	/* Fixed before the first part. */
	const struct tok_vocab *vocab;
	const char *vocab_path;	/* or NULL */
	struct tok_vocab *old_vocab;	/* @vocab, if the run had to load it itself */
	struct bpe_corpus_options options;
	char prefix[PATH_MAX];
	char folder[PATH_MAX];	/* the one that holds the output */
	const char *field;
	bool old_rules;		/* The run resumes one that 0.1.0 began, and keeps its rules. */
	unsigned int tok_flags;
	uint32_t before;	/* the id before each document, or TOK_NO_ID */
	uint32_t after;
	struct input *inputs;
	size_t nr_inputs;
	size_t first_pipe;	/* or @nr_inputs */

	struct output *output;
	struct pool *pool;
	struct offload offload;
	struct bpe_corpus_status status;
	char why_host[sizeof(((struct bpe_corpus_status *)0)->why)];

	/* These belong to commit.c. */
	struct input_position at;
	struct input_position saved;
	bool ahead;		/* the output holds more than @at says */
	bool skipping;		/* the rest of input @at.input is left out */
	bool stopped;		/* the progress callback stopped the run */
	bool in_rows;		/* input @at.input is a table */
	bool first_row_known;
	uint64_t first_row;	/* records of that input that belong to earlier shards */
	uint64_t inputs_done;	/* bytes of the inputs before @at.input */
	uint64_t checkpoint_ms;

	uint64_t progress_ms;
	uint64_t storage_bytes;	/* of the process, when the run began */
	uint64_t filled_bytes;	/* of the module, likewise */
};

/* options.c */
int run_configure(struct run *run, struct bpe_context *ctx,
		  const struct bpe_corpus_options *options);
void run_identity(const struct run *run, uint8_t identity[16]);
/* Whether Megatron's rules for lists and empty texts apply. */
bool run_has_sequences(const struct run *run);
/* Fills in all but the text and the callbacks. */
struct tok_records run_records(const struct run *run, unsigned int mode);

/* rules.c: lists the inputs and chooses the marks, as 0.1.0 did if that began the run. */
int run_choose_rules(struct run *run);

/* named.c */
int inputs_list(struct run *run);

/* inputs.c */
/* Empties the list, which may then be made again. */
void inputs_free(struct run *run);
const char *input_name(const struct input *input);
bool input_has_changed(const struct input *input, int fd);
int fail_changed(const struct input *input);

/* shard.c */
int shard_select(struct run *run);

/* lines.c: these count LFs.  The file is the current input or a copy, and @nr is added to. */
uint64_t lines_in(const void *text, size_t len);
int lines_in_file(struct run *run, int fd, uint64_t end, uint64_t *nr);

/* unpack.c: the first @reader->head_len bytes have been read into @reader->head. */
int unpacker_open(struct run *run, struct reader *reader);
/* Gives less than @len only at the end. */
ssize_t unpacker_read(struct unpacker *unpacker, void *buf, size_t len);
uint64_t unpacker_consumed(const struct unpacker *unpacker);
void unpacker_close(struct unpacker *unpacker);

/* reader.c */
int reader_open(struct run *run, const struct input *input, struct reader *reader);
void reader_read_ahead(const struct reader *reader);
void reader_close(struct reader *reader);
/* For a reader with no unpacker: its text, and the step of up to @len bytes at @from. */
struct source reader_source(const struct reader *reader);
struct step reader_step(const struct reader *reader, uint64_t from, uint64_t len);

/* part.c */
void part_encode(struct part *part, const struct run *run, struct tok_encoder *enc);

/* pool.c */
int pool_open(struct run *run);
size_t pool_part_len(const struct pool *pool);
/* Takes over @part's text, even if it fails.  It may enter earlier parts. */
int pool_add(struct pool *pool, struct part *part);
/* Enters all parts, unless one has failed before. */
int pool_drain(struct pool *pool);
void pool_close(struct pool *pool);

/* feed.c and chunks.c: give the pool a reader's text from @from on. */
int feed_reader(struct run *run, struct reader *reader, uint64_t from);
int feed_chunks(struct run *run, struct reader *reader, uint64_t from);
/* Passes over an input in its turn, and reports @problem unless that is NULL. */
int feed_nothing(struct run *run, const struct input *input, const char *problem);

/* device.c: advances @from.  Unless it sets @done, the host is to do the rest. */
int offload_reader(struct run *run, const struct reader *reader, uint64_t *from, bool *done);

/* commit.c */
void commit_open(struct run *run);
/* Fails at the first bad record, unless those are skipped.  It changes nothing. */
int commit_judge(struct run *run, const uint32_t *entries, size_t nr);
int commit_begin(struct run *run, const struct step *step);
int commit_ids(struct run *run, const uint32_t *ids, size_t nr);
int commit_records(struct run *run, const uint32_t *entries, size_t nr);
/* Takes the place of the entry for a table's next row. */
int commit_bad_row(struct run *run, const char *cause);
int commit_bad_file(struct run *run, const char *problem);
/* Fails at the part's document that is over the limit of max_uncut, or takes its ids back. */
int commit_uncut(struct run *run, const struct part *part);
int commit_end(struct run *run, const struct step *step);
int commit_checkpoint(struct run *run);

/* progress.c */
void progress_start(struct run *run);
void progress_update(struct run *run);
/* Calls the progress callback, if it is time to. */
int progress_tick(struct run *run);

#endif /* BPE_CORPUS_RUN_H */
