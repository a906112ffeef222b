/* SPDX-License-Identifier: MIT */
/*
 * libbpe: text to token ids and back, on the NVMe device that stores the text
 * or on the host.
 *
 * A function that returns int gives 0 or a negative errno, and on failure
 * bpe_error_message() says what happened.  None prints or aborts.
 *
 * A struct begins with its size, which the caller sets, and grows only at its
 * end.  Zero is the default of every option.  An option that this version of
 * the library does not know gives -E2BIG unless it is zero.
 */
#ifndef BPE_BPE_H
#define BPE_BPE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A vocabulary, caches and scratch files.  Any number of threads may share one. */
struct bpe_context;

/**
 * struct bpe_options - argument of bpe_open()
 * @size: sizeof(struct bpe_options)
 * @vocab: a vocabulary file, a model's folder, or an org/model in Hugging Face's cache.
 *	Without one, only a device can encode, with its default vocabulary, and
 *	nothing can be decoded.
 * @scratch_dir: a directory on the device for scratch files.  The default is
 *	$BPE_SCRATCH_DIR, and then the input's own directory and its parents.
 * @vocab_data: in place of @vocab, the contents of a vocabulary that is a single file.
 *	They are not used after bpe_open() returns.
 * @vocab_size: their length in bytes
 */
struct bpe_options {
	size_t size;
	const char *vocab;
	const char *scratch_dir;
	const void *vocab_data;
	size_t vocab_size;
};

/**
 * enum bpe_backend - where a text is tokenized
 * @BPE_BACKEND_AUTO: on the device if the text lies there, the device has the same
 *	vocabulary, and that spares the link or the host's CPU.  On the host otherwise,
 *	and after any failure of the device.  Documentation/offload.rst has the rules.
 * @BPE_BACKEND_DEVICE: on the device, or not at all
 * @BPE_BACKEND_HOST: in this process
 */
enum bpe_backend {
	BPE_BACKEND_AUTO	= 0,
	BPE_BACKEND_DEVICE	= 1,
	BPE_BACKEND_HOST	= 2
};

#define BPE_SPECIAL	(1U << 0)	/* match special tokens; otherwise they are text */
#define BPE_NO_BOS	(1U << 1)	/* drop the BOS, and any EOS, that the model would add */
#define BPE_STRICT	(1U << 2)	/* match no control token, for untrusted text */

/**
 * struct bpe_encode_options - how to encode one text
 * @size: sizeof(struct bpe_encode_options)
 * @flags: BPE_SPECIAL or BPE_STRICT, and BPE_NO_BOS
 * @backend: enum bpe_backend
 * @threads: the most threads that the host may use for a long text, including the
 *	calling one; with 0 or 1 none is started.  They are kept for a second, in
 *	case another call follows, but end before a fork and in bpe_close().
 * @reserved: zero
 * @check: NULL, or called on the calling thread about ten times a second while a
 *	call works or waits for its input.  It returns 0 to go on, or a negative
 *	errno for the call to stop with.  Signals by themselves stop no call: have
 *	the handler set a flag that this reads.  It is not called while a device
 *	works on up to 64 MiB of text, or while a write to the output blocks.
 * @check_arg: passed to @check
 */
struct bpe_encode_options {
	size_t size;
	uint32_t flags;
	uint32_t backend;
	uint32_t threads;
	uint32_t reserved;
	int (*check)(void *arg);
	void *check_arg;
};

/**
 * struct bpe_result - what a successful call did
 * @size: sizeof(struct bpe_result), set by the caller
 * @nr_tokens: the number of ids
 * @backend: BPE_BACKEND_DEVICE or BPE_BACKEND_HOST
 * @reason: if the host took over from a device that refused or failed, the
 *	enum bpe_reason of <linux/bpe.h>; otherwise 0
 * @why: why that back end ran, in words
 */
struct bpe_result {
	size_t size;
	uint64_t nr_tokens;
	uint32_t backend;
	uint32_t reason;
	char why[256];
};

/**
 * struct bpe_vocab_info - facts about a vocabulary
 * @size: sizeof(struct bpe_vocab_info), set by the caller
 * @fingerprint: the hash by which devices know it
 * @nr_ids: one more than the largest id
 * @bos: the id that the model puts before a text, or BPE_NO_ID
 * @eos: the id that the model puts after a text, or BPE_NO_ID.  Most models put
 *	none, though they have an id that ends generation.
 * @reserved: zero
 * @declared_eos: the id that the model's files name as its EOS, or BPE_NO_ID
 * @nr_stop_ids: the number of @stop_ids; 0 if the model's files name none
 * @stop_ids: the ids that end generation, which last as long as the context
 */
struct bpe_vocab_info {
	size_t size;
	uint8_t fingerprint[16];
	uint32_t nr_ids;
	uint32_t bos;
	uint32_t eos;
	uint32_t reserved;
	uint32_t declared_eos;
	uint32_t nr_stop_ids;
	const uint32_t *stop_ids;
};

/**
 * struct bpe_span - the part of a text that an id stands for
 * @start: the offset of its first byte
 * @end: the offset after its last byte
 */
struct bpe_span {
	size_t start;
	size_t end;
};

#define BPE_NO_ID	0xffffffffU

/* As a length: the rest of a file. */
#define BPE_TO_END	UINT64_MAX

/**
 * typedef bpe_sink_fn - takes the next ids of a text, on the calling thread
 * @arg: the caller's pointer
 * @ids: valid until it returns
 * @nr_ids: at least 1
 *
 * Return: 0 to go on, or a negative errno for bpe_encode_fd() to stop with.
 */
typedef int (*bpe_sink_fn)(void *arg, const uint32_t *ids, size_t nr_ids);

/**
 * bpe_open() - make a context
 * @options: or NULL for the defaults
 * @ctx: gets the context
 *
 * Needs neither the module nor a device.  A forked child may go on using the
 * context, and gets scratch files of its own.
 *
 * Return: 0 or a negative errno.
 */
int bpe_open(const struct bpe_options *options, struct bpe_context **ctx);

/**
 * bpe_close() - free a context and its scratch files
 * @ctx: one that no other thread is using, or NULL
 */
void bpe_close(struct bpe_context *ctx);

/**
 * bpe_get_vocab_info() - describe a context's vocabulary
 * @ctx: the context
 * @info: filled in
 *
 * Return: 0 or a negative errno.
 */
int bpe_get_vocab_info(const struct bpe_context *ctx, struct bpe_vocab_info *info);

/**
 * bpe_compile() - put a vocabulary in a form that bpe_open() loads in milliseconds
 * @vocab: as for bpe_open()
 * @dest: the path that the caller will save it under, or NULL; it is not written
 * @data: gets the compiled file's bytes; bpe_free() them
 * @size: gets their number
 *
 * Save them in a new file and rename() that into place, since bpe_open() maps the
 * file.  It fails with -ESTALE if @vocab is still there but has changed.
 *
 * Return: 0 or a negative errno; -EEXIST if @dest is a file that it is made from.
 */
int bpe_compile(const char *vocab, const char *dest, void **data, size_t *size);

#define BPE_MAX_SAMPLE	(64 << 20)

/**
 * bpe_compile_with_sample() - compile a vocabulary, and store the words of a text in it
 * @vocab: as for bpe_compile()
 * @dest: as for bpe_compile()
 * @sample: a few megabytes of plain text, like that which will be tokenized
 * @sample_len: its bytes, at most %BPE_MAX_SAMPLE; 0 gives what bpe_compile() gives
 * @data: as for bpe_compile()
 * @size: as for bpe_compile()
 *
 * A new process then tokenizes similar text faster, with the same ids.  Whoever can read
 * the result can read words of the sample.
 *
 * Return: as bpe_compile(); -EFBIG if the sample is too long.
 */
int bpe_compile_with_sample(const char *vocab, const char *dest, const void *sample,
			    size_t sample_len, void **data, size_t *size);

/**
 * bpe_encode() - tokenize a text in memory
 * @ctx: the context
 * @text: any bytes, NUL included
 * @len: how many
 * @options: or NULL for the defaults
 * @ids: gets an array to pass to bpe_free(), which may be NULL if it is empty;
 *	or NULL, to count only
 * @result: gets the number of ids
 *
 * A device needs the text copied to it, which takes a scratch directory and is
 * slower than the host.  BPE_BACKEND_AUTO does that only without a vocabulary.
 *
 * Return: 0 or a negative errno.
 */
int bpe_encode(struct bpe_context *ctx, const void *text, size_t len,
	       const struct bpe_encode_options *options, uint32_t **ids, struct bpe_result *result);

/**
 * bpe_encode_offsets() - tokenize a text in memory, and say where each id lies in it
 * @ctx: a context with a vocabulary
 * @text: any bytes, NUL included
 * @len: how many
 * @options: or NULL for the defaults.  The work is done on the host, by the calling thread.
 * @ids: gets the ids that bpe_encode() gives, to pass to bpe_free()
 * @offsets: gets a span for each id, to pass to bpe_free()
 * @result: gets the number of ids
 *
 * The spans are Hugging Face's offsets, counted in bytes, before any trim_offsets.  Each
 * is whole characters of @text, so ids that share a character overlap.  A BOS or an EOS
 * that the model adds has the span from 0 to 0.
 *
 * Return: 0 or a negative errno; -EINVAL for BPE_BACKEND_DEVICE.
 */
int bpe_encode_offsets(struct bpe_context *ctx, const void *text, size_t len,
		       const struct bpe_encode_options *options, uint32_t **ids,
		       struct bpe_span **offsets, struct bpe_result *result);

/**
 * bpe_encode_batch() - tokenize many texts in memory
 * @ctx: the context
 * @nr: the number of texts, and of entries in each of the four arrays
 * @texts: the texts
 * @lens: their lengths in bytes
 * @options: or NULL for the defaults.  Its threads share the texts among them.
 * @ids: gets each text's ids, as from bpe_encode()
 * @nr_ids: gets their numbers
 *
 * Return: 0 or a negative errno.  After a failure every entry of @ids is NULL, and
 * the message says which text failed.
 */
int bpe_encode_batch(struct bpe_context *ctx, size_t nr, const void *const *texts,
		     const size_t *lens, const struct bpe_encode_options *options, uint32_t **ids,
		     size_t *nr_ids);

/**
 * bpe_encode_fd() - tokenize a file or stream of any size in bounded memory
 * @ctx: the context
 * @fd: the text, from the file position to the end.  A regular file's position
 *	does not move.
 * @options: or NULL for the defaults
 * @sink: gets each id once, in order; or NULL, to count only
 * @arg: passed to @sink
 * @result: filled in; may be NULL
 *
 * Return: 0 or a negative errno.  @sink may have had some ids before a failure.
 */
int bpe_encode_fd(struct bpe_context *ctx, int fd, const struct bpe_encode_options *options,
		  bpe_sink_fn sink, void *arg, struct bpe_result *result);

/**
 * bpe_encode_to_fd() - tokenize a file or stream into another
 * @ctx: the context
 * @in_fd: the text, as for bpe_encode_fd()
 * @out_fd: gets a 32-bit count and then the 32-bit ids, little-endian, at its
 *	file position, which moves past them
 * @options: or NULL for the defaults
 * @result: filled in; may be NULL
 *
 * If both files lie on one namespace, the device writes the ids in place and
 * the host neither reads nor checks them.  As with write(), a closed pipe raises
 * SIGPIPE, and the output is not synced unless it was opened with O_DSYNC.  A
 * crash before it is synced can leave the count without all of its ids.
 *
 * Return: 0 or a negative errno; -EOVERFLOW if the count does not fit.
 */
int bpe_encode_to_fd(struct bpe_context *ctx, int in_fd, int out_fd,
		     const struct bpe_encode_options *options, struct bpe_result *result);

#define BPE_DECODE_BYTES	(1U << 0)	/* hand out bytes at once, UTF-8 or not */
#define BPE_DECODE_SKIP_SPECIAL	(1U << 1)	/* leave out special tokens, such as the BOS */

/**
 * bpe_decode() - turn ids back into bytes
 * @ctx: a context with a vocabulary
 * @ids: the ids
 * @nr_ids: how many
 * @flags: BPE_DECODE_SKIP_SPECIAL, or zero for special tokens to come out as their text
 * @text: gets the bytes and a NUL after them, to pass to bpe_free()
 * @len: gets their number, without that NUL
 *
 * The ids are a whole text: the space that a SentencePiece-style model puts
 * before one is left out, unless a token such as BOS comes before it.  An id that
 * the model has only as padding gives no text.
 *
 * Return: 0 or a negative errno; -ERANGE if the vocabulary lacks an id.
 */
int bpe_decode(const struct bpe_context *ctx, const uint32_t *ids, size_t nr_ids,
	       unsigned int flags, char **text, size_t *len);

/**
 * bpe_token_bytes() - look up one id
 * @ctx: a context with a vocabulary
 * @id: the id
 * @bytes: gets its bytes, which last as long as @ctx and need not be whole UTF-8
 * @len: gets their number
 *
 * Return: 0 or a negative errno; -ERANGE if the vocabulary lacks @id.
 */
int bpe_token_bytes(const struct bpe_context *ctx, uint32_t id, const char **bytes, size_t *len);

/**
 * bpe_id_to_token() - spell an id as tokenizer.json does
 * @ctx: a context with a vocabulary
 * @id: the id
 * @token: gets the spelling and a NUL after it, to pass to bpe_free()
 * @len: gets its length, without that NUL
 *
 * Return: 0 or a negative errno; -ERANGE if the vocabulary lacks @id.
 */
int bpe_id_to_token(const struct bpe_context *ctx, uint32_t id, char **token, size_t *len);

/**
 * bpe_token_to_id() - find a token by its spelling in tokenizer.json
 * @ctx: a context with a vocabulary
 * @token: the spelling, such as ``<|im_end|>``
 * @len: its length in bytes
 * @id: gets the id, or BPE_NO_ID
 *
 * Return: 0 or a negative errno; -ENOENT if the vocabulary has no such token.
 */
int bpe_token_to_id(const struct bpe_context *ctx, const char *token, size_t len, uint32_t *id);

/* Decodes a text an id at a time, as a model generates it.  For one thread at a time. */
struct bpe_decoder;

/**
 * bpe_decoder_open() - make a decoder
 * @ctx: a context with a vocabulary, which must outlive the decoder
 * @flags: any of BPE_DECODE_BYTES and BPE_DECODE_SKIP_SPECIAL
 * @decoder: gets the decoder, at the start of a text
 *
 * Return: 0 or a negative errno.
 */
int bpe_decoder_open(const struct bpe_context *ctx, unsigned int flags,
		     struct bpe_decoder **decoder);

/**
 * bpe_decoder_next() - decode the next id of a text
 * @decoder: the decoder
 * @id: the id
 * @text: gets what it adds to the text, and a NUL after that; valid until the
 *	decoder's next call
 * @len: gets the number of bytes, without that NUL; may be 0
 *
 * @text is valid UTF-8.  A character that @id only begins is kept for the id
 * that ends it, and bytes that are not valid UTF-8 become U+FFFD.  Otherwise
 * the parts add up to what bpe_decode() gives.
 *
 * Return: 0 or a negative errno; -ERANGE if the vocabulary lacks @id.  After a
 * failure the decoder is as it was.
 */
int bpe_decoder_next(struct bpe_decoder *decoder, uint32_t id, const char **text, size_t *len);

/**
 * bpe_decoder_next_ids() - decode the next ids of a text, which is quicker than one by one
 * @decoder: the decoder
 * @ids: the ids
 * @nr_ids: how many
 * @text: gets all that bpe_decoder_next() would give for them, and a NUL after
 *	that; valid until the decoder's next call
 * @len: gets the number of bytes, without that NUL; may be 0
 *
 * Return: 0 or a negative errno; -ERANGE if the vocabulary lacks an id.  After a
 * failure the decoder is as it was.
 */
int bpe_decoder_next_ids(struct bpe_decoder *decoder, const uint32_t *ids, size_t nr_ids,
			 const char **text, size_t *len);

/**
 * bpe_decoder_finish() - end a text, and be ready for another
 * @decoder: the decoder
 * @text: gets U+FFFD if the text ended inside a character, otherwise ""
 * @len: gets the number of bytes
 *
 * Return: 0 or a negative errno.
 */
int bpe_decoder_finish(struct bpe_decoder *decoder, const char **text, size_t *len);

/**
 * bpe_decoder_close() - free a decoder
 * @decoder: that, or NULL
 */
void bpe_decoder_close(struct bpe_decoder *decoder);

/**
 * bpe_free() - free an array or a string that the library returned
 * @ptr: that, or NULL
 */
void bpe_free(void *ptr);

/**
 * bpe_error_message() - why this thread's last call failed, and what to do
 *
 * Return: one line without a newline, valid until the thread's next call.
 */
const char *bpe_error_message(void);

/**
 * bpe_error_reason() - why the module refused this thread's last failed call
 *
 * Return: an enum bpe_reason of <linux/bpe.h>; 0 if the errno says it all.
 */
unsigned int bpe_error_reason(void);

/**
 * bpe_version() - the library's version
 *
 * Return: a string such as "1.2.3".
 */
const char *bpe_version(void);

#ifdef __cplusplus
}
#endif

#endif /* BPE_BPE_H */
