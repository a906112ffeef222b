/* SPDX-License-Identifier: MIT */
/*
 * A model's folder, read as transformers' AutoTokenizer reads it.  The side files and the
 * tokenizer class decide a tokenizer.json, which is written in memory and given to the reader
 * of that format.  The long lists of tokens and merges are passed by reference.
 */
#ifndef BPE_TOK_FOLDER_H
#define BPE_TOK_FOLDER_H

#include <stdio.h>

#include "read_hf.h"
#include "spm.h"

enum side_file {
	TOKENIZER_CONFIG,
	MODEL_CONFIG,
	GENERATION_CONFIG,
	SPECIAL_TOKENS_MAP,
	ADDED_TOKENS,
	NR_SIDE_FILES,
};

/* The tokens that every class can name, in the order in which they get ids. */
enum named_token {
	BOS_TOKEN,
	EOS_TOKEN,
	UNK_TOKEN,
	SEP_TOKEN,
	PAD_TOKEN,
	CLS_TOKEN,
	MASK_TOKEN,
	NR_NAMED,
};

/* What a class makes of the vocabulary and the merges. */
enum class_pipeline {
	PIPELINE_UNSUPPORTED,
	PIPELINE_FILE,		/* it keeps what the file says */
	PIPELINE_BYTE_LEVEL,
	PIPELINE_CLIP,
	PIPELINE_LLAMA,
	PIPELINE_GEMMA,
};

/* What a class puts around a text. */
enum class_template {
	TEMPLATE_FILE,		/* what tokenizer.json says, or else as TEMPLATE_CONFIG */
	TEMPLATE_CONFIG,	/* what add_bos_token and add_eos_token say */
	TEMPLATE_CLS_SEP,
	TEMPLATE_BOS_EOS,
	TEMPLATE_WHISPER,
};

enum class_flags {
	CLASS_NFC		= 1 << 0,
	CLASS_PREFIX_SPACE	= 1 << 1,	/* add_prefix_space is on by default */
	CLASS_DIGITS		= 1 << 2,	/* it splits off each digit first */
	CLASS_MASK_LSTRIP	= 1 << 3,	/* a plain mask token takes the space before it */
	CLASS_RESETS_SPECIAL	= 1 << 4,	/* it adds the special tokens again, without flags */
	CLASS_READDS_SPECIAL	= 1 << 5,	/* it adds them again as they were named */
	CLASS_NO_PAIR		= 1 << 6,	/* it does not find vocab.json and merges.txt */
	CLASS_WRAPS_NAMED	= 1 << 7,	/* its BOS, EOS and unknown token are never plain */
	CLASS_INFILLS		= 1 << 8,	/* CodeLlama: more tokens, a BOS, and no "legacy" */
};

/**
 * struct tokenizer_class - one of transformers' tokenizer classes, or several that agree
 * @names: their names without "Tokenizer" and "Fast", each followed by a space
 * @model_types: the values of config.json's model_type that imply it, each followed by a space
 * @pipeline: what it builds
 * @regex: the split pattern, as a JSON string, or NULL for ByteLevel's own
 * @template: what it puts around a text
 * @flags: bits of enum class_flags
 * @token: the default of each named token; "" if the class says that there is none
 */
struct tokenizer_class {
	const char *names;
	const char *model_types;
	enum class_pipeline pipeline;
	const char *regex;
	enum class_template template;
	unsigned int flags;
	const char *token[NR_NAMED];
};

/**
 * struct folder_token - a token as a side file or tokenizer.json gives it
 * @str: its text, or NULL for no token
 * @len: bytes in @str
 * @flags: bits of enum tok_added_flags
 * @plain: it was given as a string, without flags
 * @config_object: it was given as an object in tokenizer_config.json
 * @states_normalized: TOK_ADDED_NORMALIZED was given, and does not follow from being special
 * @special_by_default: it is special only because the class has it as a default
 * @batch: which of the class's calls to add tokens brought it in
 * @id: its id, once that is known
 */
struct folder_token {
	const char *str;
	uint32_t len;
	unsigned int flags;
	bool plain;
	bool config_object;
	bool states_normalized;
	bool special_by_default;
	unsigned int batch;
	uint32_t id;
};

/* Tokens in the order of their arrival, which can also be found by their text. */
struct token_list {
	struct folder_token *token;
	uint32_t nr;
	uint32_t *slot;
	unsigned int order;
};

/**
 * struct folder - a folder while it is read
 * @model: the result
 * @err: why it failed
 * @path: the vocabulary's main file, or after a failure the file that is at fault
 * @dir_len: the length of the folder's part of @path, with its last slash
 * @name: the folder as the user named it
 * @side: each side file, or a JSON null if it is absent or unused
 * @file: tokenizer.json, or a JSON null if the vocabulary is in another format
 * @spm: the SentencePiece model, or NULL
 * @vocab: an object that gives each token's id
 * @merges: an array of merges
 * @class: the tokenizer class
 * @named: the named tokens
 * @added: the added tokens that result
 * @owned: the pointers to free() at the end
 * @nr_owned: how many there are
 */
struct folder {
	struct tok_model *model;
	struct tok_error *err;
	char *path;
	size_t dir_len;
	const char *name;
	const struct json *side[NR_SIDE_FILES];
	const struct json *file;
	const struct spm *spm;
	const struct json *vocab;
	const struct json *merges;
	const struct tokenizer_class *class;
	struct folder_token named[NR_NAMED];
	struct token_list added;
	struct tok_buffer owned;
	size_t nr_owned;
};

static inline const struct json *folder_setting(const struct folder *f, const char *key)
{
	return tok_json_get(f->side[TOKENIZER_CONFIG], key);
}

/* Unlike tok_json_get(), tells a member that is null from one that is absent. */
static inline bool has_member(const struct json *object, const char *key)
{
	return tok_json_get(object, key) != tok_json_get(&(struct json){ 0 }, key);
}

/* folder_files.c: returns zeroed memory that lasts as long as @f, or NULL. */
void *tok_folder_alloc(struct folder *f, size_t nr, size_t size);
/* Parses @text, which is rewritten.  @root lasts as long as @f. */
int tok_folder_parse(struct folder *f, char *text, size_t len, const struct json **root);
void tok_folder_release(struct folder *f);
int tok_folder_read_sides(struct folder *f);
/* Reads the merges.txt that belongs to the vocab.json at @f->path. */
int tok_folder_read_merges(struct folder *f);
/* Makes @file the one that the message names, and returns @ret. */
int tok_folder_blame(struct folder *f, enum side_file file, int ret);
/* Completes a message that names what cannot be reproduced, and returns -EOPNOTSUPP. */
int tok_folder_refuse(struct folder *f, enum side_file file);

#define folder_invalid(f, file, ...)	tok_folder_blame(f, file, invalid(f, __VA_ARGS__))
#define folder_unsupported(f, file, ...) \
	(tok_error_set((f)->err, __VA_ARGS__), tok_folder_refuse(f, file))

/* folder_class.c: sets @f->class.  @byte_level says whether tokenizer.json has a ByteLevel. */
int tok_folder_choose_class(struct folder *f, bool byte_level);

/* folder_list.c: a list that holds at most @room tokens. */
int tok_list_init(struct folder *f, struct token_list *list, size_t room);
/* The last token that was added with this text, or NULL. */
struct folder_token *tok_list_find(const struct token_list *list, const char *str, size_t len);
void tok_list_add(struct token_list *list, const struct folder_token *token);

/* folder_tokens.c: fills in @f->named and @f->added. */
int tok_folder_add_tokens(struct folder *f);

/* folder_ids.c: gives each of @f->added its id. */
int tok_folder_number_tokens(struct folder *f);
/* Takes back changes to tokenizer.json's flags that cannot change an id, only the fingerprint. */
void tok_folder_keep_flags(struct folder *f);
/* The id of a token in @f->added or @f->vocab, or TOK_NO_ID. */
uint32_t tok_folder_id(const struct folder *f, const char *str);

/* folder_spm.c: makes @f->vocab and @f->merges from @f->spm. */
int tok_folder_convert_spm(struct folder *f);

/* folder_write.c: writes the tokenizer.json, without its "vocab" and "merges". */
int tok_folder_write(struct folder *f, FILE *out);

/* folder_declared.c: fills in the model's declared data. */
void tok_folder_declare(struct folder *f);

#endif /* BPE_TOK_FOLDER_H */
