/* SPDX-License-Identifier: MIT */
/*
 * Bytes to token ids and back.  This is the tokenizer's whole interface; it is
 * internal to the project, and programs use <bpe/bpe.h>.
 *
 * Functions that return int give 0 or a negative errno.  None prints or aborts.
 */
#ifndef BPE_TOKENIZER_H
#define BPE_TOKENIZER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define TOK_FINGERPRINT_SIZE	16
#define TOK_NO_ID		UINT32_MAX

/* How far tok_find_cut() looks to either side of a position. */
#define TOK_CUT_CONTEXT		1024
#define TOK_NO_CUT		SIZE_MAX

enum tok_flags {
	TOK_SPECIAL	= 1 << 0,	/* match special tokens in the text */
	TOK_NO_BOS	= 1 << 1,	/* drop the BOS, and any EOS, that the model would add */
	TOK_FROM_CUT	= 1 << 2,	/* the text continues an earlier part */
	TOK_TO_CUT	= 1 << 3,	/* a later part continues the text */
	TOK_STRICT	= 1 << 4,	/* match no control token; not with TOK_SPECIAL */
	TOK_PARTS	= 1 << 5,	/* for finding cuts: the text is for tok_encode_parts() */
	TOK_AT_SEAMS	= 1 << 6,	/* for finding cuts: more of them, but not the protocol's */
};

/* Immutable once loaded, so any number of threads may share one. */
struct tok_vocab;

/* A word cache and scratch space: for one thread at a time, and worth keeping. */
struct tok_encoder;

struct tok_error {
	char msg[512];
};

/**
 * struct tok_vocab_info - what callers may know of a vocabulary
 * @fingerprint: hash of everything that decides the ids and of nothing else,
 *	such as the file's layout; never all zero.  It is part of the protocol.
 * @nr_ids: one more than the largest id
 * @bos: the id that the model puts before a text, or TOK_NO_ID
 * @eos: the id that the model puts after a text, or TOK_NO_ID
 */
struct tok_vocab_info {
	uint8_t fingerprint[TOK_FINGERPRINT_SIZE];
	uint32_t nr_ids;
	uint32_t bos;
	uint32_t eos;
};

#define TOK_MAX_STOP_IDS	32

/**
 * struct tok_declared - what a model declares beside its ids.  It is no part of the fingerprint.
 * @nr_ids: the padded number of ids that the model can give, or 0 if it is not declared.  It
 *	may be lower than the vocabulary's own.
 * @eos: the model's EOS, whether or not it is put after a text, or TOK_NO_ID
 * @nr_stop: the number of @stop ids
 * @stop: the ids that end generation
 */
struct tok_declared {
	uint32_t nr_ids;
	uint32_t eos;
	uint32_t nr_stop;
	uint32_t stop[TOK_MAX_STOP_IDS];
};

/* A growing array.  Start it zeroed, set @nr to 0 to reuse it, free() @id. */
struct tok_ids {
	uint32_t *id;
	size_t nr;
	size_t cap;
};

/* Makes room for @more ids, on huge pages if that is many. */
int tok_ids_reserve(struct tok_ids *out, size_t more);

int tok_vocab_load(const char *path, struct tok_vocab **vocab, struct tok_error *err);
/* The same, but a folder's side files are ignored. */
int tok_vocab_load_alone(const char *path, struct tok_vocab **vocab, struct tok_error *err);
/* As tok_vocab_load(), but a compiled file is copied, so it may be overwritten afterwards. */
int tok_vocab_load_unmapped(const char *path, struct tok_vocab **vocab, struct tok_error *err);
/* Loads the contents of a vocabulary that is a single file.  @data is not used afterwards. */
int tok_vocab_load_bytes(const void *data, size_t size, struct tok_vocab **vocab,
			 struct tok_error *err);
/*
 * The bytes of a compiled vocabulary, which tok_vocab_load() takes; free() @data.
 * Fails with -EEXIST if @dest, which may be NULL, is one of the files it is made from.
 * Unless @sample_len is 0, it also holds a cache of the pieces of @sample, for encoders to copy.
 */
int tok_vocab_export(const char *path, const char *dest, const void *sample, size_t sample_len,
		     void **data, size_t *size, struct tok_error *err);
void tok_vocab_free(struct tok_vocab *vocab);
const struct tok_vocab_info *tok_vocab_info(const struct tok_vocab *vocab);
const struct tok_declared *tok_vocab_declared(const struct tok_vocab *vocab);

/* The bytes that @id stands for, or NULL if the vocabulary has no such id. */
const void *tok_token_bytes(const struct tok_vocab *vocab, uint32_t id, size_t *len);

/*
 * Spells @id as tokenizer.json does, and as Hugging Face's id_to_token() gives it.  Returns the
 * length of the whole name and stores at most @size bytes of it, with no NUL, or returns -ENOENT.
 */
ssize_t tok_token_name(const struct tok_vocab *vocab, uint32_t id, char *name, size_t size);
/*
 * As Hugging Face's token_to_id(), or TOK_NO_ID.  An added token is found by its content, which is
 * its name unless the normalizer changes it.
 */
uint32_t tok_token_id(const struct tok_vocab *vocab, const char *name, size_t len);
/* Whether @id is an added token that is flagged as special. */
bool tok_token_is_special(const struct tok_vocab *vocab, uint32_t id);

/* Where a decoder is in a text.  Start it zeroed, and then set @skip_special if it is wanted. */
struct tok_decoder {
	bool skip_special;
	bool has_token;
	bool in_text;
	bool owes_space;
	uint32_t nr_stripped;
};

/*
 * The bytes that the next id adds to a text, as the vocabulary's own decoder gives them.  They
 * last as long as @vocab, and may end inside a character.  A skipped special token, an id in a
 * gap and an id in the model's padded range give no bytes.  Returns NULL for an id beyond those.
 */
const void *tok_decode(const struct tok_vocab *vocab, struct tok_decoder *dec, uint32_t id,
		       size_t *len);

/* A growing text.  Start it zeroed, set @len to 0 to reuse it, free() @data. */
struct tok_bytes {
	char *data;
	size_t len;
	size_t cap;
};

/*
 * Appends what tok_decode() gives for each id, and a NUL that @out->len does not count.  Returns
 * how many ids it took, which is less than @nr if tok_decode() refuses the next, or -ENOMEM.
 */
ssize_t tok_decode_many(const struct tok_vocab *vocab, struct tok_decoder *dec, const uint32_t *ids,
			size_t nr, struct tok_bytes *out);

/* Returns NULL when out of memory.  @vocab must outlive the encoder. */
struct tok_encoder *tok_encoder_new(const struct tok_vocab *vocab);
void tok_encoder_free(struct tok_encoder *enc);
/* Keeps the caches from growing past @size bytes in all. */
void tok_encoder_limit(struct tok_encoder *enc, size_t size);

/* Where the encoders of one vocabulary, on several threads, pass on the pieces that they merged. */
struct tok_news;

/* Returns NULL when out of memory. */
struct tok_news *tok_news_new(void);
void tok_news_free(struct tok_news *news);
/* Forgets all, so that another vocabulary's encoders may use it.  None may be using it now. */
void tok_news_clear(struct tok_news *news);
/* Gives @enc's new pieces and takes the others'.  @thread is below TOK_MAX_THREADS. */
void tok_news_exchange(struct tok_news *news, struct tok_encoder *enc, unsigned int thread);

/* Asked during long work whether to go on.  @fn returns 0, or a negative errno to stop with. */
struct tok_poll {
	int (*fn)(void *arg);
	void *arg;
};

/* A poll is asked at least this often, in ms, while its thread waits for others. */
#define TOK_POLL_MS	100

/*
 * @poll runs on the thread that uses the encoder, after every few thousand ids
 * and inside a long stretch without a cut.  Once it has failed it must keep
 * failing.  One without @fn is never asked.
 */
void tok_encoder_set_poll(struct tok_encoder *enc, struct tok_poll poll);

/*
 * Appends the ids of @text to @out, on the calling thread.  Reads only @len bytes.
 * NFC and prefix spaces can make more ids than there are bytes.  What the vocabulary
 * has no token for becomes its unknown token, or without one is left out.  Fails
 * with -E2BIG if a split pattern that has no tuned splitter backtracks too much,
 * and with -EILSEQ at a byte that UTF-8 never uses if the model has no id for it.
 * Fails with -EINVAL if @flags has TOK_PARTS, or both TOK_SPECIAL and TOK_STRICT.
 */
int tok_encode(struct tok_encoder *enc, const void *text, size_t len, unsigned int flags,
	       struct tok_ids *out);

/* The bytes of a text from @start up to @end. */
struct tok_range {
	size_t start;
	size_t end;
};

/*
 * As tok_encode(), and sets @spans to an array with a span for each id that was appended; free()
 * it.  They are Hugging Face's offsets, in bytes, before a post-processor trims them: whole
 * characters of @text, or 0 to 0 for a BOS or an EOS.
 */
int tok_encode_offsets(struct tok_encoder *enc, const void *text, size_t len, unsigned int flags,
		       struct tok_ids *out, struct tok_range **spans);

/**
 * struct tok_part - one stretch of a prompt, which ends where the next begins
 * @offset: where it begins in the text.  The first begins at 0, and a part may be empty.
 * @markup: control tokens may match in it
 * @start: set to the number of ids that the call gave before the one that holds the byte
 *	at @offset.  If no id holds that byte, the next id counts, or the end before any EOS.
 *	As in Hugging Face's offsets, an added token holds the white space that it strips, and
 *	a prefix space counts as part of the byte after it.
 */
struct tok_part {
	size_t offset;
	bool markup;
	size_t start;
};

/*
 * As tok_encode(), but a control token matches only where it lies wholly inside markup.
 * A control token is an added token, special or not, that is more than white space.
 * Fails with -EINVAL if @flags has TOK_SPECIAL or TOK_STRICT, or if @parts are not in order
 * from 0 to at most @len.
 */
int tok_encode_parts(struct tok_encoder *enc, const void *text, size_t len, struct tok_part *parts,
		     size_t nr_parts, unsigned int flags, struct tok_ids *out);

/**
 * tok_find_cut() - find where a text can be split without changing its ids
 * @vocab: the vocabulary
 * @text: a window on the text
 * @len: bytes in the window
 * @from: where in the window to start looking
 * @flags: TOK_SPECIAL or TOK_STRICT as for encoding, or TOK_PARTS for a cut that holds
 *	whichever parts are markup; TOK_FROM_CUT if text precedes the window, and
 *	TOK_TO_CUT if text follows it; TOK_AT_SEAMS if no other party has to find the same cut
 *
 * Encoding the bytes before a cut with TOK_TO_CUT and those after it with
 * TOK_FROM_CUT gives the ids of one pass.  Whether a position is a cut depends
 * only on the TOK_CUT_CONTEXT bytes to either side, so parties that see
 * different windows agree.  With TOK_FROM_CUT, @from must be at least
 * TOK_CUT_CONTEXT; with TOK_TO_CUT, the last TOK_CUT_CONTEXT positions are not
 * examined.  The two ends of the whole text are not reported as cuts.
 *
 * Return: the first cut at or after @from, or TOK_NO_CUT.
 */
size_t tok_find_cut(const struct tok_vocab *vocab, const void *text, size_t len, size_t from,
		    unsigned int flags);

/*
 * As tok_find_cut(), but the last cut after position @after and at or before
 * @upto.  The window starts at a cut or at the start of the text.
 */
size_t tok_find_last_cut(const struct tok_vocab *vocab, const void *text, size_t len, size_t after,
			 size_t upto, unsigned int flags);

/**
 * struct tok_stream - a text of any size, encoded in bounded memory
 * @read: fills up to @len bytes; returns how many, 0 at the end, or -errno
 * @write: takes the next ids, in order; a negative return stops the stream
 * @arg: passed to both, which run on the calling thread only
 * @flags: as for tok_encode()
 * @max_span: the longest stretch without one of the protocol's cuts that may be held in
 *	memory, or 0 for no limit.  A longer one fails with -E2BIG.
 * @span_exceeded: set if that is why the stream failed; may be NULL
 */
struct tok_stream {
	ssize_t (*read)(void *arg, void *buf, size_t len);
	int (*write)(void *arg, const uint32_t *ids, size_t nr);
	void *arg;
	unsigned int flags;
	size_t max_span;
	bool *span_exceeded;
};

/*
 * Uses up to @nr_enc threads, one for each encoder; a short text starts none.
 * The first encoder's poll stops them all, and the others have none.
 */
int tok_encode_stream(struct tok_encoder *const *enc, unsigned int nr_enc,
		      const struct tok_stream *stream);

#endif /* BPE_TOKENIZER_H */
