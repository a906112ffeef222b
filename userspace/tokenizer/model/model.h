/* SPDX-License-Identifier: MIT */
/*
 * The contents of a vocabulary, independent of its file format.  A reader fills in a
 * model, and the fingerprint and the encoder's tables are made from the model alone.
 *
 * In the tokenizer, a "word" is a token that merging can produce or start from, as
 * opposed to an added token or a fallback byte.
 */
#ifndef BPE_TOK_MODEL_H
#define BPE_TOK_MODEL_H

#include "charsmap.h"
#include "decoding.h"
#include "forms.h"

#define ID_BITS		21
#define RANK_BITS	22
#define MAX_IDS		(1U << ID_BITS)
#define MAX_MERGES	((1U << RANK_BITS) - 1)
#define MAX_TOKEN_LEN	UINT16_MAX
#define MAX_NAME_LEN	(SPACE_MARK_LEN * MAX_TOKEN_LEN)
#define MAX_POOL	(1U << 26)
#define MAX_STEPS	16
#define MAX_AFFIX	8
#define MAX_SUFFIX	32

/* A loop that fills a table prefetches slots this many entries ahead. */
#define FETCH_AHEAD	16

/* SentencePiece's spelling of a space, U+2581. */
#define SPACE_MARK	"\xe2\x96\x81"
#define SPACE_MARK_LEN	3
#define SPACE_MARK_CODE	0x2581

/* The split pattern of the ByteLevel pre-tokenizer. */
#define BYTE_LEVEL_REGEX \
	"'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"

/* What becomes of a step's matches.  These values are hashed into the fingerprint. */
enum tok_behavior {
	TOK_SPLIT_ISOLATED,
	TOK_SPLIT_REMOVED,
	TOK_SPLIT_MERGED_WITH_PREVIOUS,
	TOK_SPLIT_MERGED_WITH_NEXT,
	TOK_SPLIT_CONTIGUOUS,
};

/* Hugging Face's Split.  @regex is spelled as in tokenizer.json, and is the model's own copy. */
struct tok_step {
	char *regex;
	enum tok_behavior behavior;
	bool invert;
};

/*
 * Which stretches of text, between added tokens, get a space put before them.
 * These values are hashed into the fingerprint.
 */
enum tok_prefix {
	TOK_PREFIX_NONE,
	TOK_PREFIX_ALWAYS,	/* all: the Prepend normalizer, and GGUF's add_space_prefix */
	TOK_PREFIX_MISSING,	/* those that do not start with one */
	TOK_PREFIX_FIRST,	/* likewise, but only at the start of the text */
};

/* These values are stored in compiled vocabularies. */
enum tok_token_kind {
	TOK_TOKEN_UNUSED,	/* a gap in the ids */
	TOK_TOKEN_WORD,		/* merging or a look-up may yield it */
	TOK_TOKEN_LITERAL,	/* only an added token or the BOS yields it */
	TOK_TOKEN_BYTE,		/* <0x41>, stored as that byte; for byte fallback */
};

/* Every @offset below is into the model's pool. */
struct tok_token {
	uint32_t offset;
	uint16_t len;
	uint8_t kind;
	bool before_prefix;	/* only for 0.1.0, which decodes compiled vocabularies by it */
};

/*
 * A slot of the hash table from bytes to id, free if @len is 0.  @head is the
 * first eight bytes.  @whole says that a piece or a fragment of just these bytes is this token.
 */
struct tok_word {
	uint64_t head;
	uint64_t offset : 26;
	uint64_t len : 16;
	uint64_t id : ID_BITS;
	uint64_t whole : 1;
};

struct tok_merge {
	uint32_t left;
	uint32_t right;
	uint32_t id;
};

/* These values are hashed into the fingerprint. */
enum tok_added_flags {
	TOK_ADDED_SPECIAL	= 1 << 0,
	TOK_ADDED_NORMALIZED	= 1 << 1,	/* matched in the second pass */
	TOK_ADDED_LSTRIP	= 1 << 2,	/* takes the white space before it */
	TOK_ADDED_RSTRIP	= 1 << 3,	/* takes the white space after it */
	TOK_ADDED_SINGLE_WORD	= 1 << 4,	/* only where no word character adjoins */
};

struct tok_added {
	uint32_t offset;
	uint32_t len;
	uint32_t id;
	uint32_t flags;
};

struct tok_affix {
	uint32_t id[MAX_AFFIX];
	unsigned int nr;
};

/**
 * struct tok_model - a BPE model
 * @chars: merging starts from characters, as in SentencePiece, and not from bytes.  SPACE_MARK
 *	and a space then count as the same character, which words and steps store as a space:
 *	see tok_unmark().  A character that is not a word becomes its TOK_TOKEN_BYTE tokens, or
 *	failing that @unk.  Every step must decide its matches from single characters.
 * @real_spaces: with @chars, a space and SPACE_MARK are two characters after all, and steps may
 *	be any patterns.  This is classic BPE.  A @prefix is SPACE_MARK.
 * @nfc: text is normalized to NFC, and to nothing else
 * @forms: any other sequence of normalizers: see forms.h
 * @written_forms: the sequence as the file has it, if @nfc or @forms is a shorter one that gives
 *	the same text; otherwise 0.  Only offsets can tell the two apart.
 * @charsmap: SentencePiece's normalizer, or NULL.  It needs @marks_early, and no other normalizer.
 * @suffix: merging starts from a piece's last symbol with these bytes after it
 * @suffix_len: their number, usually 0
 * @marks_early: the normalizer, not the pre-tokenizer, replaces spaces by SPACE_MARK, so
 *	normalized added tokens do not tell the two apart either
 * @prefix: where a space is put before text
 * @step: the split steps, if any.  Each splits the pieces that the previous one made.
 * @nr_spelled: how many of the last steps come after ByteLevel.  They see each byte as the
 *	character that tokenizer.json spells it with.
 * @ignore_merges: a piece that is a word is not merged
 * @unk: the id for text that has no token, or TOK_NO_ID to drop such text
 * @fuse_unk: consecutive @unk ids are collapsed into one
 * @bos: the id put before a text, or TOK_NO_ID
 * @eos: the id put after every text, or TOK_NO_ID; most models define an EOS but do not add it
 * @after_bos: further ids between @bos and the text
 * @after_eos: further ids after @eos
 * @decoding: how ids become text again
 * @declared: what the model declares beside its ids.  Set it after tok_model_alloc().
 * @lossy: some text has no token, and becomes @unk or is dropped; set by tok_model_finish()
 * @byte_id: each byte's word, or with @chars its byte token, or TOK_NO_ID; set by
 *	tok_model_finish()
 * @pool: the bytes of all tokens
 * @token: indexed by id
 * @word: the tokens of kind TOK_TOKEN_WORD, in 1 << @word_order slots
 * @merge: the merges, lowest rank first.  If a pair is listed twice, the later one counts.
 * @added: tokens matched in the text before it is split
 * @origins: where readers record their files, if the model is to be saved; or NULL
 */
struct tok_model {
	bool chars;
	bool real_spaces;
	bool nfc;
	bool marks_early;
	uint32_t forms;
	uint32_t written_forms;
	struct tok_charsmap *charsmap;
	uint8_t suffix[MAX_SUFFIX];
	unsigned int suffix_len;
	enum tok_prefix prefix;
	struct tok_step step[MAX_STEPS];
	unsigned int nr_steps;
	unsigned int nr_spelled;
	bool ignore_merges;
	bool fuse_unk;
	uint32_t unk;
	uint32_t bos;
	uint32_t eos;
	struct tok_affix after_bos;
	struct tok_affix after_eos;
	struct tok_decoding decoding;
	struct tok_declared declared;
	bool lossy;
	uint32_t byte_id[256];

	uint8_t *pool;
	size_t pool_len;
	size_t pool_cap;
	struct tok_token *token;
	uint32_t nr_ids;
	struct tok_word *word;
	unsigned int word_order;
	struct tok_merge *merge;
	uint32_t nr_merges;
	struct tok_added *added;
	uint32_t nr_added;
	struct tok_origins *origins;
};

/* Upper bounds on what a reader will add.  Every id is below @ids. */
struct tok_model_size {
	size_t ids;
	size_t bytes;
	size_t merges;
	size_t added;
};

/* Sets @unk, @bos, @eos and @declared.eos to TOK_NO_ID, and leaves the other settings alone. */
int tok_model_alloc(struct tok_model *model, const struct tok_model_size *size,
		    struct tok_error *err);
void tok_model_release(struct tok_model *model);
/* Appends @bytes to the pool, which may move. */
int tok_model_pool_add(struct tok_model *model, const void *bytes, size_t len, uint32_t *offset,
		       struct tok_error *err);
int tok_model_add_token(struct tok_model *model, uint32_t id, const void *bytes, size_t len,
			enum tok_token_kind kind, struct tok_error *err);
/*
 * tok_model_add_token() in two steps, which is faster for many tokens.  No word can be
 * looked up until tok_model_index_words() has run.
 */
int tok_model_put_token(struct tok_model *model, uint32_t id, const void *bytes, size_t len,
			enum tok_token_kind kind, struct tok_error *err);
int tok_model_index_words(struct tok_model *model, struct tok_error *err);
/* @bytes are as the file has them, with any SPACE_MARK.  Set the model's settings first. */
int tok_model_add_added(struct tok_model *model, uint32_t id, const void *bytes, size_t len,
			unsigned int flags, struct tok_error *err);
int tok_model_add_step(struct tok_model *model, const char *regex, enum tok_behavior behavior,
		       bool invert, struct tok_error *err);

/* Copies @len bytes with a space for each SPACE_MARK, and returns how many.  @out may be @in. */
size_t tok_unmark(const void *in, size_t len, void *out);
/* The first SPACE_MARK from @p on, or NULL. */
const uint8_t *tok_find_mark(const uint8_t *p, const uint8_t *end);

/* Makes the checks that all formats need, and sorts @added by pass and then by bytes. */
int tok_model_finish(struct tok_model *model, struct tok_error *err);
/* The part of tok_model_finish() that does not write to @model->token. */
int tok_model_check(struct tok_model *model, struct tok_error *err);
void tok_model_fingerprint(const struct tok_model *model, uint8_t out[TOK_FINGERPRINT_SIZE]);

/* Reads a tokenizer.json.  @text has a NUL at @len, and is overwritten. */
int tok_read_hf(struct tok_model *model, char *text, size_t len, struct tok_error *err);

static inline bool model_has_id(const struct tok_model *model, uint32_t id)
{
	return id < model->nr_ids && model->token[id].kind != TOK_TOKEN_UNUSED;
}

static inline bool model_has_bytes(const struct tok_model *model, const uint8_t *p, size_t len)
{
	for (size_t i = 0; i < len; i++)
		if (model->byte_id[p[i]] == TOK_NO_ID)
			return false;
	return true;
}

/* Whether SPACE_MARK and a space count as the same character. */
static inline bool model_marks(const struct tok_model *model)
{
	return model->chars && !model->real_spaces;
}

/* Whether pieces are divided further where no merge joins two characters: see words.h. */
static inline bool model_has_boundaries(const struct tok_model *model)
{
	return model->chars && !model->suffix_len;
}

/* What the normalizer does, as bits of enum tok_rewrite. */
static inline unsigned int model_rewrites(const struct tok_model *model)
{
	return (model->nfc ? REWRITE_NFC : 0) | (model->marks_early ? REWRITE_UNMARK : 0) |
	       (model->prefix == TOK_PREFIX_ALWAYS ? REWRITE_PREFIX : 0) |
	       (model->real_spaces ? REWRITE_MARKED : 0) | model->forms << REWRITE_FORMS_SHIFT;
}

/* Decodes the byte-level spelling @str.  Returns its size, or 0 if it is invalid or too long. */
size_t tok_unspell(const char *str, size_t len, uint8_t *out);

static inline struct tok_word *word_home(const struct tok_model *model, uint64_t hash)
{
	return &model->word[hash >> (64 - model->word_order)];
}

/* The slot that holds these bytes, or the free one where they belong.  @len is not 0. */
static inline struct tok_word *word_find(const struct tok_model *model, uint64_t hash,
					 const uint8_t *bytes, size_t len)
{
	size_t mask = ((size_t)1 << model->word_order) - 1;
	size_t i = word_home(model, hash) - model->word;
	uint64_t head = load_head(bytes, len);

	for (;; i = (i + 1) & mask) {
		struct tok_word *word = &model->word[i];

		if (!word->len)
			return word;
		if (word->head == head && word->len == len &&
		    (len <= 8 || !memcmp(model->pool + word->offset + 8, bytes + 8, len - 8)))
			return word;
	}
}

static inline struct tok_word *word_slot(const struct tok_model *model, const uint8_t *bytes,
					 size_t len)
{
	return word_find(model, hash_bytes(bytes, len), bytes, len);
}

/* Whether a piece of the word's bytes, which is not a fragment, is this token. */
static inline bool word_is_piece(const struct tok_model *model, const struct tok_word *word)
{
	return word->whole || (model->ignore_merges && word->len);
}

static inline uint32_t word_id(const struct tok_model *model, const uint8_t *bytes, size_t len)
{
	const struct tok_word *word = len ? word_slot(model, bytes, len) : NULL;

	return word && word->len ? (uint32_t)word->id : TOK_NO_ID;
}

/* The word for the @len bytes of one symbol and the model's suffix, or TOK_NO_ID. */
uint32_t tok_final_word(const struct tok_model *model, const uint8_t *symbol, size_t len);

#endif /* BPE_TOK_MODEL_H */
