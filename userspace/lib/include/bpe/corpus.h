/* SPDX-License-Identifier: MIT */
/* libbpe: many documents to training files.  The conventions of <bpe/bpe.h> hold. */
#ifndef BPE_CORPUS_H
#define BPE_CORPUS_H

#include <bpe/bpe.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * enum bpe_corpus_format - what to write
 * @BPE_CORPUS_MEGATRON: PREFIX.bin and PREFIX.idx.  A list of strings has a sequence for
 *	each item, and a text without ids has none.
 * @BPE_CORPUS_LLMC: PREFIX_000000.bin and so on, with one id before each document: the
 *	model's BOS if it has one, and otherwise end-of-text
 * @BPE_CORPUS_RAW: PREFIX.bin: ids alone, with end-of-text after each document
 * @BPE_CORPUS_NPY: PREFIX.npy: the same as a NumPy array
 */
enum bpe_corpus_format {
	BPE_CORPUS_MEGATRON	= 1,
	BPE_CORPUS_LLMC		= 2,
	BPE_CORPUS_RAW		= 3,
	BPE_CORPUS_NPY		= 4
};

/**
 * enum bpe_corpus_input - what the files hold
 * @BPE_INPUT_AUTO: a table or JSON lines if a field is given, and text if a separator
 *	is; otherwise as each file's name says, or else its first bytes
 * @BPE_INPUT_JSONL: a JSON object a line
 * @BPE_INPUT_TEXT: a document a file, or documents between separators
 * @BPE_INPUT_PARQUET: a document a row of a Parquet file
 * @BPE_INPUT_ARROW: a document a row of an Arrow IPC file or stream
 * @BPE_INPUT_CSV: a document a row of a CSV file that has a header
 */
enum bpe_corpus_input {
	BPE_INPUT_AUTO		= 0,
	BPE_INPUT_JSONL		= 1,
	BPE_INPUT_TEXT		= 2,
	BPE_INPUT_PARQUET	= 3,
	BPE_INPUT_ARROW		= 4,
	BPE_INPUT_CSV		= 5
};

/* Flags, beside BPE_NO_BOS, BPE_SPECIAL and BPE_STRICT. */
#define BPE_CORPUS_APPEND_EOD	(1U << 8)	/* Megatron: end-of-text after each document */
#define BPE_CORPUS_SKIP_BAD	(1U << 9)	/* count bad lines and files, and go on */
#define BPE_CORPUS_OVERWRITE	(1U << 10)	/* replace a finished or unfinished output */
#define BPE_CORPUS_RESUME	(1U << 11)	/* finish an unfinished one, if there is one */
#define BPE_CORPUS_EOS_AS_EOD	(1U << 12)	/* end-of-text is the EOS that the model declares */
#define BPE_CORPUS_DOCUMENTS	(1U << 13)	/* also write the table of documents */
#define BPE_CORPUS_SHUFFLE	(1U << 14)	/* put the documents in the order of the seed */
#define BPE_CORPUS_IDS		(1U << 15)	/* the stream's column holds lists of ids */

/* Arrow's C stream interface. */
struct ArrowArrayStream;

/**
 * struct bpe_corpus_status - how far a run has come
 * @size: sizeof(struct bpe_corpus_status), set by the caller
 * @documents: in the output
 * @tokens: ids in the output, BOS and end-of-text included
 * @skipped: bad lines and files
 * @text_bytes: input that is done, after decompression
 * @input_done: the same as it is stored
 * @input_total: what @input_done will reach, or 0 if that cannot be known
 * @input_resumed: what @input_done was when this call began
 * @device_bytes: text that the device tokenized in this call
 * @host_bytes: text that the host tokenized in this call
 * @link_bytes: data that this process read from and wrote to storage during this
 *	call and, if the device ran, what the module pre-wrote for all callers meanwhile;
 *	not commands or the journal.  UINT64_MAX if that is unknown.
 * @id_size: bytes in each id of the output
 * @eod: the id that divides documents, or BPE_NO_ID if the output has none
 * @reason: as in struct bpe_result
 * @nr_files: of the output
 * @why: why those back ends ran, in words
 * @declared_eos: the EOS that the model's folder or GGUF declares, or BPE_NO_ID
 * @notes: files that were left out of a data set's folder, such as its README
 */
struct bpe_corpus_status {
	size_t size;
	uint64_t documents;
	uint64_t tokens;
	uint64_t skipped;
	uint64_t text_bytes;
	uint64_t input_done;
	uint64_t input_total;
	uint64_t input_resumed;
	uint64_t device_bytes;
	uint64_t host_bytes;
	uint64_t link_bytes;
	uint32_t id_size;
	uint32_t eod;
	uint32_t reason;
	uint32_t nr_files;
	char why[256];
	uint32_t declared_eos;
	uint32_t notes;
};

/**
 * struct bpe_corpus_options - argument of bpe_corpus()
 * @size: sizeof(struct bpe_corpus_options)
 * @inputs: files, folders, or "-" for standard input.  A folder stands for the
 *	files below it in the order of their paths' bytes, except hidden ones, a
 *	data set's notes and this run's own output.  Files may be gzip or zstd.
 * @nr_inputs: how many
 * @prefix: the output's path without its ending
 * @field: the column or JSON member that holds the text; NULL for "text"
 * @separator: the bytes between documents of plain text, or NULL
 * @separator_len: from 1 to 128, with @separator
 * @eod: the end-of-text token, or its id in decimal; NULL for the model's
 * @file_tokens: ids in each llm.c file; 0 for 100,000,000
 * @format: enum bpe_corpus_format
 * @input: enum bpe_corpus_input
 * @flags: BPE_NO_BOS, BPE_SPECIAL, BPE_STRICT and BPE_CORPUS_*
 * @backend: enum bpe_backend
 * @threads: for the host; 0 for one on each CPU that the process may use
 * @shard: which of @nr_shards equal parts of the input to do, from 0
 * @nr_shards: 0 for no shards.  Otherwise "-SHARD-of-NR_SHARDS", with five digits
 *	each, is added to @prefix.  The shards' documents, joined in order, are
 *	those of one run.
 * @reserved: zero
 * @progress: called several times a second, or NULL.  It returns 0 to go on, or
 *	a negative errno to stop with, which leaves the run ready to resume.
 * @skipped: told "file:line: cause" or "file: row N: cause" for all that
 *	BPE_CORPUS_SKIP_BAD skips, or NULL
 * @finished: told the path of each file of the finished output, or NULL
 * @arg: passed to those three, which run on the calling thread
 * @max_uncut: the longest stretch of text with no place to cut it, such as a run
 *	of one letter, that the host tokenizes: at least 1 MiB, or 0 for 64 MiB.
 *	Each thread may need ten times that in memory.  A document with a longer
 *	stretch is bad input.
 * @stream: a table to read in place of @inputs, or NULL.  @field names its column.
 *	The caller releases it afterwards.
 * @mask_field: with BPE_CORPUS_IDS, the column that holds a loss mask for each list
 *	of ids, or NULL
 * @seed: with BPE_CORPUS_SHUFFLE, any number
 * @min_file_tokens: the fewest ids that an llm.c file may hold, or 0.  A shorter last
 *	file joins the one before it.
 */
struct bpe_corpus_options {
	size_t size;
	const char *const *inputs;
	size_t nr_inputs;
	const char *prefix;
	const char *field;
	const void *separator;
	size_t separator_len;
	const char *eod;
	uint64_t file_tokens;
	uint32_t format;
	uint32_t input;
	uint32_t flags;
	uint32_t backend;
	uint32_t threads;
	uint32_t shard;
	uint32_t nr_shards;
	uint32_t reserved;
	int (*progress)(void *arg, const struct bpe_corpus_status *status);
	void (*skipped)(void *arg, const char *message);
	void (*finished)(void *arg, const char *path);
	void *arg;
	uint64_t max_uncut;
	struct ArrowArrayStream *stream;
	const char *mask_field;
	uint64_t seed;
	uint64_t min_file_tokens;
};

/**
 * bpe_corpus() - tokenize documents into training files
 * @ctx: a context with a vocabulary
 * @options: what to read and write
 * @status: filled in, also after a failure; may be NULL
 *
 * Both back ends write the same bytes.  The files get their names only once all
 * are complete and durable.  Until then they lie in the folder PREFIX.partial,
 * from which BPE_CORPUS_RESUME goes on after any failure or crash.  A pipe is
 * tokenized again from its start.
 *
 * Return: 0 or a negative errno: -EEXIST if there is an output already, -EBUSY
 * if another run is writing it, -EBADMSG for bad input, -ENODATA if there is no
 * document, and -ESTALE if the run to resume had other inputs or options.
 */
int bpe_corpus(struct bpe_context *ctx, const struct bpe_corpus_options *options,
	       struct bpe_corpus_status *status);

/**
 * bpe_corpus_list() - name the files that bpe_corpus() would read
 * @ctx: a context with a vocabulary
 * @options: as for bpe_corpus().  The files of all shards are named.
 * @found: told each path in order.  It returns 0 to go on, or a negative errno.
 * @arg: passed to @found
 *
 * Return: 0 or a negative errno; -EINVAL if @options has a stream.
 */
int bpe_corpus_list(struct bpe_context *ctx, const struct bpe_corpus_options *options,
		    int (*found)(void *arg, const char *path), void *arg);

/* The header of every training file lies within this many bytes. */
#define BPE_CORPUS_HEAD_SIZE	4096

/**
 * struct bpe_corpus_file - where a training file's ids are
 * @size: sizeof(struct bpe_corpus_file), set by the caller
 * @format: enum bpe_corpus_format
 * @id_size: the bytes in each id, which is little-endian
 * @offset: where the first id begins
 * @nr_ids: how many ids the header or index declares, or BPE_TO_END for BPE_CORPUS_RAW
 * @is_signed: 1 if the ids have a signed type, otherwise 0
 * @reserved: zero
 */
struct bpe_corpus_file {
	size_t size;
	uint32_t format;
	uint32_t id_size;
	uint64_t offset;
	uint64_t nr_ids;
	uint32_t is_signed;
	uint32_t reserved;
};

/**
 * bpe_corpus_identify() - find out how to read a training file
 * @ctx: a context with a vocabulary
 * @path: the file's path, used only to find a Megatron .idx beside it; or NULL
 * @head: the file's first BPE_CORPUS_HEAD_SIZE bytes, or all of a shorter file
 * @len: their number
 * @file: filled in
 *
 * A file with neither a header nor an index is reported as BPE_CORPUS_RAW, with the
 * @file->id_size that bpe_corpus() uses for the vocabulary, though it could be anything.
 * Compare the file's size with @file, to tell if it is cut short.
 *
 * Return: 0 or a negative errno; -EBADMSG if the header or index is damaged, or is
 * not that of an array of ids.
 */
int bpe_corpus_identify(const struct bpe_context *ctx, const char *path, const void *head,
			size_t len, struct bpe_corpus_file *file);

#ifdef __cplusplus
}
#endif

#endif /* BPE_CORPUS_H */
