/* SPDX-License-Identifier: MIT */
/*
 * One call of bpe_corpus().  Each input is opened as a source and divided into
 * parts, a back end tokenizes them, and the ledger enters them in order.
 *
 * All but part_encode() runs on the calling thread.
 */
#ifndef BPE_CORPUS_RUN_H
#define BPE_CORPUS_RUN_H

#include <limits.h>
#include <linux/bpe_nvme.h>

#include "../internal.h"
#include "output.h"

#define HEAD_SIZE	4096

/* This run's share of a file is the bytes from @begin to @end, as they are stored. */
struct input {
	char *path;
	bool is_pipe;		/* or anything else that can be read only once */
	uint64_t size;
	struct timespec mtime;
	uint64_t begin;
	uint64_t end;
};

enum packing {
	PACKING_NONE,
	PACKING_GZIP,
	PACKING_ZSTD,
};

/**
 * struct source - an open input.  Positions in its text do not count a BOM.
 * @input: which
 * @fd: its file
 * @dev: where that lies
 * @unpacker: gives the text after @head; NULL if the text can be read by position
 * @problem: why it is no text that we can use, or NULL
 * @mode: BPE_NVME_RECORD_*
 * @bom: bytes before the text
 * @len: of the text, without @unpacker
 * @end: of this run's share of the text, likewise
 * @head_len: bytes in @head
 * @head: the first bytes, unpacked
 */
struct source {
	const struct input *input;
	int fd;
	dev_t dev;
	struct unpacker *unpacker;
	const char *problem;
	unsigned int mode;
	size_t bom;
	uint64_t len;
	uint64_t end;
	size_t head_len;
	uint8_t head[HEAD_SIZE];
};

/**
 * struct step - how far a part takes the bookmark
 * @mode: as in struct source
 * @from: where in the text it starts
 * @to: and ends; the ends of a part of a file have yet to be moved to cuts
 * @stored: bytes of this run's share of the input that are then done
 * @last: the input ends with it
 */
struct step {
	unsigned int mode;
	uint64_t from;
	uint64_t to;
	uint64_t stored;
	bool last;
};

/**
 * struct part - work for one of the host's threads
 * @step: what it stands for
 * @problem: as in struct source; there is then no text
 * @input: the file that @fd is, or NULL if that is a copy
 * @data: the text, if it is in memory; the part's to free
 * @fd: otherwise the file that holds it, or -1; the part's to close
 * @offset: of the text in @fd
 * @len: of the text.  With @input that is all of the file's, and otherwise just @step's.
 * @lines_before: LFs in the input before this text, unless it is JSON lines
 * @cut_short: the text ends inside a stretch that is over the limit of max_uncut
 * @ids: the result
 * @entries: and its table of records, as a device would write it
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
	uint64_t nr_tokens;	/* that it has made */
};

struct run {
	/* Fixed before the first part. */
	const struct tok_vocab *vocab;
	struct bpe_corpus_options options;
	char prefix[PATH_MAX];
	char folder[PATH_MAX];	/* that holds the output */
	const char *field;
	unsigned int tok_flags;
	uint32_t before;	/* each document, or TOK_NO_ID */
	uint32_t after;
	struct input *inputs;
	size_t nr_inputs;
	size_t first_pipe;	/* or @nr_inputs */

	struct output *output;
	struct pool *pool;
	struct offload offload;
	struct bpe_corpus_status status;
	char why_host[sizeof(((struct bpe_corpus_status *)0)->why)];

	/* The ledger's. */
	struct bookmark at;
	struct bookmark saved;
	bool ahead;		/* the output holds more than @at says */
	bool skipping;		/* the rest of input @at.input is left out */
	bool stopped;		/* by the progress callback */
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
/* Fills in all but the text and the callbacks. */
struct tok_records run_records(const struct run *run, unsigned int mode);

/* inputs.c */
int inputs_list(struct run *run);
void inputs_free(struct run *run);
const char *input_name(const struct input *input);
bool input_has_changed(const struct input *input, int fd);
int fail_changed(const struct input *input);

/* shard.c */
int shard_select(struct run *run);
int shard_count_lines(struct run *run, uint64_t *nr);

/* lines.c: these count LFs.  The file is the current input or a copy, and @nr is added to. */
uint64_t lines_in(const void *text, size_t len);
int lines_in_file(struct run *run, int fd, uint64_t end, uint64_t *nr);

/* sniff.c */
enum packing sniff_packing(const uint8_t *head, size_t len);
/* Sets @problem, @mode and @bom from @head. */
void sniff_text(struct source *source, const struct bpe_corpus_options *options);

/* unpack.c: the first @source->head_len bytes have been read into @source->head. */
int unpacker_open(struct run *run, const struct source *source, struct unpacker **unpacker);
/* Gives less than @len only at the end. */
ssize_t unpacker_read(struct unpacker *unpacker, void *buf, size_t len);
uint64_t unpacker_consumed(const struct unpacker *unpacker);
void unpacker_close(struct unpacker *unpacker);

/* source.c */
int source_open(struct run *run, const struct input *input, struct source *source);
void source_read_ahead(const struct source *source);
void source_close(struct source *source);
/* For a source with no unpacker: the step of up to @len bytes at @from. */
struct step source_step(const struct source *source, uint64_t from, uint64_t len);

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

/* feed.c and chunks.c: give the pool a source's text from @from on. */
int feed_source(struct run *run, struct source *source, uint64_t from);
int feed_chunks(struct run *run, struct source *source, uint64_t from);
/* Passes over an input in its turn, and reports @problem unless that is NULL. */
int feed_nothing(struct run *run, const struct input *input, const char *problem);

/* device.c: advances @from.  Unless it sets @done, the host is to do the rest. */
int offload_source(struct run *run, const struct source *source, uint64_t *from, bool *done);

/* ledger.c */
void ledger_open(struct run *run);
/* Fails at the first bad record, unless those are skipped.  It changes nothing. */
int ledger_judge(struct run *run, const uint32_t *entries, size_t nr);
int ledger_begin(struct run *run, const struct step *step);
int ledger_ids(struct run *run, const uint32_t *ids, size_t nr);
int ledger_records(struct run *run, const uint32_t *entries, size_t nr);
int ledger_bad_file(struct run *run, const char *problem);
/* Fails at the part's document that is over the limit of max_uncut, or takes its ids back. */
int ledger_uncut(struct run *run, const struct part *part);
int ledger_end(struct run *run, const struct step *step);
int ledger_checkpoint(struct run *run);

/* progress.c */
void progress_start(struct run *run);
void progress_update(struct run *run);
/* Calls the progress callback, if it is time to. */
int progress_tick(struct run *run);

#endif /* BPE_CORPUS_RUN_H */
